//! The machine-readable form, which notebook tests compare. It is a stored format: see `docs/displays.md`.

use serde_json::{Value as Json, json};

use super::excerpt::unravel;
use super::facts::{Names, Summary};
use super::stats::Block;
use crate::Tensor;
use crate::render::draw::number::Value;

/// The MIME type of a display's machine-readable form.
pub const TENSOR_MIME: &str = "application/vnd.tensorbook.tensor+json";

/// How much of a tensor a record holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Full,
    /// For one of many tensors: fewer values, and one block.
    Brief,
}

pub(crate) fn document(view: &str, labels: Vec<String>, tensors: Vec<Json>) -> String {
    let mut document = json!({"version": 1, "view": view, "labels": labels});
    document["tensors"] = Json::Array(tensors);
    document.to_string()
}

/// The record of a tensor that has not been summarised yet.
pub(crate) fn record_of(tensor: &Tensor) -> Json {
    record(&Summary::new(tensor, Names::default()), Detail::Full)
}

pub(crate) fn record(summary: &Summary, detail: Detail) -> Json {
    let (tensor, stats) = (summary.tensor(), &summary.stats);
    let shape = tensor.shape();
    let mut record = json!({
        "name": tensor.name(),
        "dtype": tensor.dtype().name(),
        "shape": *shape,
        "strides": *tensor.strides(),
        "offset": tensor.offset(),
        "device": tensor.device().to_string(),
        "requires_grad": tensor.requires_grad(),
    });
    if tensor.numel() <= if detail == Detail::Full { 512 } else { 8 } {
        let indices: Vec<_> = (0..tensor.numel()).map(|flat| unravel(flat, &shape)).collect();
        record["values"] = summary.source.values(&indices).into_iter().map(number).collect();
        return record;
    }

    let block = |block: &Block| {
        let mut fields =
            json!({"start": block.start, "len": block.len, "hash": format!("{:016x}", block.hash)});
        if tensor.dtype().is_float() {
            fields["norm"] = number(Value::Double(block.norm));
            fields["projection"] = number(Value::Double(block.projection));
        }
        fields
    };
    record["block_shape"] = json!(summary.source.shape());
    record["blocks"] = match detail {
        Detail::Full => stats.blocks.iter().map(block).collect(),
        Detail::Brief => stats.blocks.iter().copied().reduce(Block::join).iter().map(block).collect(),
    };
    let finite = stats.finite.as_ref();
    record["stats"] = json!({
        "min": finite.map(|finite| number(finite.min)),
        "max": finite.map(|finite| number(finite.max)),
        "mean": finite.map(|finite| number(Value::Double(finite.mean))),
        "nan": stats.nan.map_or(0, |tally| tally.count),
        "inf": stats.inf.map_or(0, |tally| tally.count),
    });
    record
}

/// A number, or a string where a front end written in JavaScript would damage one.
fn number(value: Value) -> Json {
    match value {
        Value::Bool(value) => u8::from(value).into(),
        Value::Int(value) if value.unsigned_abs() <= 1 << 53 => value.into(),
        Value::Int(value) => value.to_string().into(),
        _ if !value.to_f64().is_finite() => value.exact().to_lowercase().into(),
        // By way of its shortest spelling, so that 0.1 is not stored as 0.10000000149011612.
        Value::Single(_) => value.exact().parse::<f64>().expect("a float's own spelling parses").into(),
        Value::Double(value) => value.into(),
    }
}

//! The machine-readable form, which notebook tests compare. It is a stored format: see `docs/displays.md`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use super::digest::{Digest, Moments};
use super::excerpt::unravel;
use super::facts::{Names, Summary};
use super::stats::RunDigest;
use crate::render::draw::number::ExactValue;
use crate::{DType, Tensor};

/// The MIME type of a display's machine-readable form.
pub const TENSOR_MIME: &str = "application/vnd.tensorbook.tensor+json";

/// How much of a tensor a record holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Full,
    /// For one of many tensors: fewer values, one block and longer segments.
    Brief,
}

pub(crate) fn document(view: &str, labels: Vec<String>, tensors: Vec<Json>) -> String {
    let mut document = json!({"version": 2, "view": view, "labels": labels});
    document["tensors"] = Json::Array(tensors);
    document.to_string()
}

/// The record of a tensor that has not been summarised yet.
pub(crate) fn record_of(tensor: &Tensor) -> Json {
    record(&Summary::new(tensor, Names::default()), Detail::Full)
}

pub(crate) fn record(summary: &Summary, detail: Detail) -> Json {
    let (tensor, stats) = (summary.tensor(), &summary.stats);
    if tensor.dtype().is_complex() {
        let mut parts = record(&Summary::new(&tensor.detach().view_as_real(), Names::default()), detail);
        parts["name"] = tensor.name().into();
        parts["dtype"] = tensor.dtype().name().into();
        parts["requires_grad"] = tensor.requires_grad().into();
        return parts;
    }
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

    let block = |block: &RunDigest| {
        let mut fields =
            json!({"start": block.start, "len": block.len, "hash": format!("{:016x}", block.hash)});
        if tensor.dtype().is_float() {
            fields["norm"] = number(ExactValue::Double(block.norm));
            fields["projection"] = number(ExactValue::Double(block.projection));
        }
        fields
    };
    record["block_shape"] = json!(summary.source.shape());
    record["blocks"] = match detail {
        Detail::Full => stats.blocks.iter().map(block).collect(),
        Detail::Brief => stats.blocks.iter().copied().reduce(RunDigest::join).iter().map(block).collect(),
    };
    if let Some(digest) = &stats.digest {
        record["digest"] = digest_record(digest, tensor.dtype(), detail);
    }
    let finite = stats.finite.as_ref();
    record["stats"] = json!({
        "min": finite.map(|finite| number(finite.min)),
        "max": finite.map(|finite| number(finite.max)),
        "mean": finite.map(|finite| number(ExactValue::Double(finite.mean))),
        "nan": stats.nan.map_or(0, |tally| tally.count),
        "inf": stats.inf.map_or(0, |tally| tally.count),
    });
    record
}

fn digest_record(digest: &Digest, dtype: DType, detail: Detail) -> Json {
    let Digest { plan, segments, columns } = digest;
    // Enough of each sum to show far less than the dtype's noise.
    let width = match dtype.size() {
        2 => 4,
        4 => 5,
        _ => 7,
    };
    let sums = |parts: &[Moments], scale: f64, with_sizes: bool| {
        let field = |sum: fn(&Moments) -> f64| packed(parts.iter().map(|part| sum(part) / scale), width);
        let mut fields = json!({});
        fields["norms"] = field(|part| part.squares.sqrt());
        fields["projections"] = field(|part| part.projection);
        if with_sizes {
            fields["sizes"] = field(|part| part.sizes);
        }
        fields
    };
    let (joined, sampled) = if detail == Detail::Full { (1, 32) } else { (segments[0].len().div_ceil(8), 8) };
    let levels = plan.levels.iter().zip(segments).map(|(level, segments)| {
        let parts: Vec<Moments> = segments.chunks(joined).map(|parts| parts.iter().copied().sum()).collect();
        let mut fields = sums(&parts, level.scale, plan.sums_sizes);
        if level.ceiling.is_finite() {
            fields["ceiling"] = level.ceiling.into();
            fields["strays"] = level.strays.into();
        }
        fields
    });
    let mut record = json!({"width": width, "segment": plan.segment * joined});
    record["sample"] = packed(plan.sample.iter().copied().take(sampled), 8);
    record["levels"] = levels.collect();
    if detail == Detail::Full && !columns.is_empty() {
        record["columns"] = sums(columns, plan.levels[0].scale, false);
    }
    record
}

/// The leading `width` bytes of each number, in base64: a third of the room that decimals take.
fn packed(numbers: impl Iterator<Item = f64>, width: usize) -> Json {
    let mut bytes = Vec::new();
    for number in numbers {
        bytes.extend_from_slice(&number.to_be_bytes()[..width]);
    }
    BASE64_STANDARD.encode(bytes).into()
}

/// A number, or a string where a front end written in JavaScript would damage one.
fn number(value: ExactValue) -> Json {
    match value {
        ExactValue::Bool(value) => u8::from(value).into(),
        ExactValue::Int(value) if value.unsigned_abs() <= 1 << 53 => value.into(),
        ExactValue::Int(value) => value.to_string().into(),
        _ if !value.to_f64().is_finite() => value.exact().to_lowercase().into(),
        // By way of its shortest spelling, so that 0.1 is not stored as 0.10000000149011612.
        ExactValue::Single(_) => value.exact().parse::<f64>().expect("a float's own spelling parses").into(),
        ExactValue::Double(value) => value.into(),
        ExactValue::Complex(..) => unreachable!("a record holds the parts of complex values"),
    }
}

//! The machine-readable form: what it lets pass and what it catches.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use tensorbook::prelude::*;

use crate::support::{json as form, noise};

fn blocks(tensor: &Tensor) -> Vec<Json> {
    form(tensor)["tensors"][0]["blocks"].as_array().unwrap().clone()
}

/// The starts of the blocks that differ, as notebooks saved with version 1 compare them.
fn changed_blocks(old: &Tensor, new: &Tensor) -> Vec<u64> {
    let differs = |(old, new): &(Json, Json)| {
        let number = |block: &Json, field| block[field].as_f64().unwrap_or(0.0);
        let moved = |field| (number(old, field) - number(new, field)).abs() > 1e-5 * number(old, "norm");
        old["hash"] != new["hash"] || moved("norm") || moved("projection")
    };
    blocks(old)
        .into_iter()
        .zip(blocks(new))
        .filter(differs)
        .map(|(old, _)| old["start"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_small_tensor_carries_its_values() {
    let x = Tensor::new([[0.1f32, f32::NAN], [f32::NEG_INFINITY, 2.0]]).t().named("x");
    let expected = json!({"version": 2, "view": "card", "labels": [], "tensors": [{
        "name": "x", "dtype": "f32", "shape": [2, 2], "strides": [1, 2], "offset": 0, "device": "cpu",
        "requires_grad": false, "values": [0.1, "-inf", "nan", 2.0],
    }]});
    assert_eq!(form(&x), expected);
    assert_eq!(
        form(&Tensor::new([i64::MAX, -5]))["tensors"][0]["values"],
        json!(["9223372036854775807", -5])
    );
}

/// Saved notebooks hold these numbers: if they change, so must the version.
#[test]
fn the_digest_is_a_stored_format() {
    let ramp = Tensor::arange(3000);
    assert_eq!(blocks(&ramp), [json!({"start": 0, "len": 3000, "hash": "d32839777a5deb8e"})]);
    let projection = blocks(&ramp.to(DType::F64))[0]["projection"].as_f64().unwrap();
    assert!((projection + 111_792.319_929_8).abs() < 1e-6, "{projection}");
}

/// The numbers in a field of a digest.
fn unpacked(digest: &Json, field: &Json) -> Vec<f64> {
    let bytes = BASE64_STANDARD.decode(field.as_str().unwrap()).unwrap();
    let number = |bytes: &[u8]| f64::from_be_bytes(std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)));
    bytes.chunks(digest["width"].as_u64().unwrap() as usize).map(number).collect()
}

#[test]
fn levels_and_columns_hold_the_norms_of_their_elements() {
    let scores = noise(&[3000, 30], 5).to(DType::F64);
    let masked = scores.masked_fill(&scores.gt(-0.5), f64::MIN / 1e6);
    for device in [Device::Cpu, Device::Sim(0)] {
        let digest = &form(&masked.to(device))["tensors"][0]["digest"];
        let small = masked.masked_fill(&masked.lt(-2.0), 0.0).to_vec::<f64>();
        let segments = small.chunks(digest["segment"].as_u64().unwrap() as usize);
        let norms = segments.map(|segment| segment.iter().map(|x| x * x).sum::<f64>().sqrt());
        let stored = Tensor::new(unpacked(digest, &digest["levels"][1]["norms"]));
        assert!((stored - Tensor::new(norms.collect::<Vec<_>>())).abs().max().item::<f64>() < 1e-10);

        let digest = &form(&scores.to(device))["tensors"][0]["digest"];
        let stored = Tensor::new(unpacked(digest, &digest["columns"]["norms"]));
        assert!((stored - (&scores * &scores).sum_dim(0).sqrt()).abs().max().item::<f64>() < 1e-10);
    }
}

#[test]
fn the_fullest_digest_is_under_10_kb() {
    let scales = Tensor::from_fn([64], |at| [6e4, 10.0, 1e-3][at[0] % 3]);
    for dtype in [DType::BF16, DType::F32, DType::F64] {
        let form = form(&((noise(&[4096, 64], 6) * 0.1 + 1.0) * &scales).to(dtype));
        assert_eq!(form["tensors"][0]["digest"]["levels"].as_array().unwrap().len(), 3);
        assert!(form.to_string().len() < 10_000, "{}", form.to_string().len());
    }
}

#[test]
fn rounding_noise_passes() {
    let x = noise(&[700, 700], 1);
    let nudged =
        x.iter::<f32>().zip(noise(&[700, 700], 2).iter::<f32>()).map(|(x, by)| x * (1.0 + by * 1e-6));
    assert_eq!(changed_blocks(&x, &Tensor::from_vec(nudged.collect::<Vec<_>>(), [700, 700])), [0u64; 0]);
}

#[test]
fn one_changed_element_is_found_in_its_block() {
    for dtype in [DType::F32, DType::F16, DType::I64, DType::U8, DType::Bool] {
        let old = Tensor::ones([300, 300]).to(dtype);
        for place in [0, 45_678, 89_999] {
            let new = old.clone();
            new.flatten().slice(s![place]).fill_(0);
            assert_eq!(changed_blocks(&old, &new), [place / 16_384 * 16_384], "{dtype}");
        }
    }
}

#[test]
fn permutations_and_moved_nans_are_caught() {
    let x = noise(&[64, 1024], 3);
    let swapped = x.clone();
    swapped.slice(s![1..3]).copy_(x.slice(s![1..3]).flip(0));
    assert_eq!(changed_blocks(&x, &swapped), [0]);

    let with = |place: usize, value: f32| {
        let x = Tensor::zeros([2000]);
        x.slice(s![place]).fill_(value);
        x
    };
    for (place, value) in [(6, f32::NAN), (5 + 1024, f32::NAN), (5, f32::INFINITY), (5, 0.0)] {
        assert_eq!(changed_blocks(&with(5, f32::NAN), &with(place, value)), [0]);
    }
}

#[test]
fn the_digest_follows_logical_order() {
    let view = noise(&[300, 200], 4).t().flip(0);
    assert_eq!(blocks(&view), blocks(&view.contiguous()));
}

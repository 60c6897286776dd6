//! Models' folders, shards, gzip, IDX, and what `NamedTensors` can do.

use std::fs;
use std::io::Write;
use std::path::Path;

use tensorbook::prelude::*;

use crate::assert_says;
use crate::peer::TENSORS;

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn load(folder: &Path, file: &str, content: &[u8]) -> tensorbook::Result<NamedTensors> {
    fs::write(folder.join(file), content)?;
    Tensor::load_multi(folder.join(file))
}

#[test]
fn shards_load_by_their_index_or_their_folder() {
    let whole = Tensor::load_multi(TENSORS.folder.join("whole")).unwrap();
    let sharded = TENSORS.folder.join("sharded");
    assert!(sharded.read_dir().unwrap().count() > 2);
    for path in [
        sharded.join("model.safetensors.index.json"),
        sharded.clone(),
        TENSORS.folder.join("sharded-pickles"),
    ] {
        let (all, file) = (Tensor::load_multi(&path).unwrap(), TensorFile::open(&path).unwrap());
        assert_eq!(all.len(), whole.len());
        for (name, tensor) in &whole {
            assert!(all[name] == *tensor && file.get(name).unwrap() == *tensor, "{name}");
        }
    }
}

#[test]
fn a_broken_checkpoint_is_refused_by_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert_says(Tensor::load_multi(folder), "no weights");
    let shard = "model-00001-of-00002.safetensors";
    Tensor::save_multi([("a", Tensor::eye(2))], folder.join(shard)).unwrap();
    assert_says(Tensor::load_multi(folder), "not the index");
    let index =
        |text: &str| load(folder, "model.safetensors.index.json", text.replace("SHARD", shard).as_bytes());
    assert_eq!(index("\u{feff}\r\n{\r\n \"weight_map\": {\"a\": \"SHARD\"}}").unwrap().names(), ["a"]);
    for (text, cause) in [
        (
            r#"{"weight_map": {"a": "SHARD", "b": "second.safetensors"}}"#,
            "shard second.safetensors: No such file",
        ),
        (r#"{"weight_map": {"a": "SHARD", "b": "SHARD"}}"#, "lists `b`"),
        (r#"{"weight_map": {"a": "../SHARD"}}"#, "outside the folder"),
        (r#"{"weight_map": {"a": "SHA"#, "no index"),
        (r#"{"n_layer": 12}"#, "weight_map"),
    ] {
        assert_says(index(text), cause);
    }
    let other = folder.join("other");
    fs::create_dir(&other).unwrap();
    Tensor::eye(2).save(other.join("a.pt")).unwrap();
    assert_eq!(Tensor::load(&other).unwrap(), Tensor::eye(2));
    Tensor::eye(2).save(other.join("b.pt")).unwrap();
    assert_says(Tensor::load(&other), "both a.pt and b.pt");
}

#[test]
fn gzipped_files_read_like_plain_ones() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // Two members, as `cat` and bgzip make.
    let table = [gzip(b"BMI,age\n1,2\n"), gzip(b"3,4\n")].concat();
    assert_eq!(load(folder, "t.csv.gz", &table).unwrap()["t"], Tensor::new([[1, 2], [3, 4]]));
    assert_eq!(Csv::new().columns(["age"]).load(folder.join("t.csv.gz")).unwrap(), Tensor::new([[2], [4]]));
    assert_says(load(folder, "cut.gz", &table[..table.len() - 3]), "cut short or damaged");
    assert_says(load(folder, "twice.gz", &gzip(&table)), "twice");
}

#[test]
fn idx_files_load_with_their_shape_and_type() {
    let folder = tempfile::tempdir().unwrap();
    let idx = |content: &[u8]| load(folder.path(), "x", content).map(|all| all["x"].shallow_clone());
    let images = [0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 0, 10, 200, 255];
    for content in [images.to_vec(), gzip(&images)] {
        let loaded = idx(&content).unwrap();
        assert_eq!((loaded.dtype(), loaded), (DType::U8, Tensor::new([[[0, 10]], [[200, 255]]])));
    }
    assert_eq!(idx(&[0, 0, 0x0b, 1, 0, 0, 0, 1, 0xff, 0xfe]).unwrap(), Tensor::new([-2]));
    assert_eq!(idx(&[0, 0, 0x0d, 1, 0, 0, 0, 1, 0x3f, 0xc0, 0, 0]).unwrap(), Tensor::new([1.5]));
    assert_says(idx(&images[..19]), "cut short");
    assert_says(idx(&images[..9]), "cut short");
    assert_says(idx(&[&images[..], &[0]].concat()), "too many");
    assert_says(idx(b"\0\0\0\x18ftypheic"), "HEIC");
    assert_says(idx(b"RIFF\x10\0\0\0WEBPVP8 "), "WebP");
}

#[test]
fn a_clone_is_a_snapshot_and_a_prefix_is_a_view() {
    let all =
        NamedTensors::from_iter(["h.1.w", "h.10.w", "h.1.mlp.w"].map(|name| (name, Tensor::zeros([1]))));
    let (snapshot, view) = (all.clone(), all.prefix("h.1."));
    assert_eq!(view.names(), ["w", "mlp.w"]);
    view["w"].fill_(7);
    assert_eq!([&all, &snapshot].map(|named| named["h.1.w"].item::<f32>()), [7.0, 0.0]);
    assert!(std::panic::catch_unwind(|| all.prefix("h.2")).is_err());
}

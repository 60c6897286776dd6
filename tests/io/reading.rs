//! Files that the other libraries wrote.

use tensorbook::prelude::*;

use crate::peer::{IMAGES, TENSORS};
use crate::{assert_says, message};

#[test]
fn every_sample_loads_as_its_own_library_reads_it() {
    assert!(TENSORS.files.len() > 10);
    for (file, records) in &TENSORS.files {
        let all = Tensor::load_multi(TENSORS.folder.join(file)).unwrap();
        let mut names = all.names();
        names.sort_unstable();
        assert_eq!(names, Vec::from_iter(records.keys()), "{file}");
        for (name, record) in records {
            let place = format!("{file}: {name}");
            record.assert_is(&all[name], 0.0, &place);
            assert!(all[name].numel() == 0 || *all[name].strides() == *record.strides, "{place}");
            for (other, other_record) in records.iter().filter(|_| !file.ends_with(".safetensors")) {
                let is_shared =
                    other == name || (record.storage.is_some() && record.storage == other_record.storage);
                assert_eq!(all[name].shares_storage(&all[other]), is_shared, "{place} and {other}");
            }
        }
    }
}

#[test]
fn images_load_as_pillow_reads_them() {
    assert!(IMAGES.files.len() > 5);
    for (file, records) in &IMAGES.files {
        // JPEG leaves the rounding to the decoder.
        let tolerance = if file.ends_with(".jpg") { 3.0 } else { 0.0 };
        let record = records.values().next().unwrap();
        record.assert_is(&Tensor::load(IMAGES.folder.join(file)).unwrap(), tolerance, file);
    }
}

#[test]
fn an_image_is_resized_as_pillow_does() {
    let load = |file: &str| Tensor::load(IMAGES.folder.join("resized").join(file)).unwrap();
    for size in [[7, 9], [50, 11]] {
        let (ours, theirs) = (load("noise.png").resize_image(size), load(&format!("{}.png", size[0])));
        assert_eq!(ours.dtype(), DType::U8);
        ours.assert_close_with(&theirs, 0.0, 1.0);
    }
}

#[test]
fn a_file_is_listed_in_its_order_and_read_by_name() {
    let file = TensorFile::open(TENSORS.folder.join("views.pth")).unwrap();
    let listed: Vec<_> =
        file.descriptors().into_iter().map(|one| (one.name.unwrap(), one.shape.to_vec())).collect();
    assert_eq!(listed[..2], [("base".into(), vec![4, 6]), ("slice".into(), vec![3, 2])]);
    assert_eq!(file.get("slice").unwrap().to_vec::<i64>(), [8, 10, 14, 16, 20, 22]);
    assert_says(file.get("slise"), r#"the names are ["slice""#);
    assert_says(Tensor::load(TENSORS.folder.join("views.pth")), "4 tensors");
    let checkpoint = Tensor::load_multi(TENSORS.folder.join("checkpoint.pt")).unwrap();
    assert_says(checkpoint.get("0.weight"), r#"the nearest names are ["model.0.weight""#);
}

#[test]
fn what_no_dtype_can_hold_is_named_and_stops_nothing_else() {
    let odd = TENSORS.folder.join("odd");
    for (file, name, cause) in [
        ("mixed.npz", "words", "strings"),
        ("mixed.pt", "conjugated", "resolve_conj"),
        ("mixed.pt", "sparse", "no dense tensor"),
        ("mixed.pt", "array", "numpy"),
        ("mixed.pt", "negated", "resolve_neg"),
        ("mixed.safetensors", "nibbles", "F4"),
    ] {
        let all = Tensor::load_multi(odd.join(file)).unwrap();
        assert_eq!(all.names(), ["x"]);
        assert_says(all.get(name), cause);
        assert!(format!("{all:?}").contains("Left out"));
    }
    for (file, cause) in
        [("objects.npy", "never loaded"), ("records.npy", "structured"), ("huge.npy", "too large")]
    {
        let message = message(Tensor::load_multi(odd.join(file)));
        assert!(message.contains(file) && message.contains(cause), "{message}");
    }
}

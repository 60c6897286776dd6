//! Files that we wrote, as the other libraries read them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tensorbook::prelude::*;

use crate::{assert_says, peer};

fn samples() -> NamedTensors {
    let base = Tensor::arange_step(-11.5, 12.5, 1.0).reshape([4, 6]);
    let mut all = NamedTensors::default();
    for dtype in DType::REAL {
        all.insert(&format!("a.{dtype}"), &Tensor::arange(6).reshape([2, 3]).to(dtype));
    }
    let complex = Tensor::complex(&base, base.flip(1));
    all.insert("a.c64", &complex);
    all.insert("a.c128", &complex.to(DType::C128).t());
    all.insert("base", &base);
    all.insert("slice", &base.slice(s![1.., 2..;2]));
    all.insert("transposed", &base.t());
    all.insert("expanded", &base.slice(s![0]).expand([2, 6]));
    all.insert("flipped", &base.flip(1));
    all.insert("flipped row", &base.slice(s![..1]).flip(0));
    all.insert("größe", &Tensor::new(f64::NEG_INFINITY));
    all.insert("empty", &Tensor::zeros([0, 3]));
    all
}

#[test]
fn their_own_libraries_read_what_we_save() {
    let folder = tempfile::tempdir().unwrap();
    let all = samples();
    let suits = |file: &str, tensor: &Tensor| {
        !matches!((file, tensor.dtype()), ("all.npz", DType::BF16) | ("all.safetensors", DType::C128))
    };
    let sets = ["all.npz", "all.safetensors", "all.pt", "all.ot"];
    for file in sets {
        Tensor::save_multi(all.iter().filter(|(_, tensor)| suits(file, tensor)), folder.path().join(file))
            .unwrap();
    }
    let lone = all["slice"].to(DType::F64).t();
    let singles =
        ["npy", "npz", "safetensors", "pth", "ot", "csv", "tsv", "txt"].map(|format| format!("one.{format}"));
    singles.iter().for_each(|file| lone.save(folder.path().join(file)).unwrap());

    let read = peer::run("TORCH_PYTHON", "describe", folder.path());
    for file in sets {
        let ours = Tensor::load_multi(folder.path().join(file)).unwrap();
        let saved: Vec<_> = all.iter().filter(|(_, tensor)| suits(file, tensor)).collect();
        assert_eq!(ours.names(), Vec::from_iter(saved.iter().map(|(name, _)| *name)));
        for (name, tensor) in saved {
            read[file][name].assert_is(tensor, 0.0, &format!("{file}: {name}"));
            read[file][name].assert_is(&ours[name], 0.0, &format!("{file}: {name}, loaded again"));
        }
    }
    for view in ["slice", "transposed", "expanded"] {
        assert_eq!(read["all.pt"][view].storage, read["all.pt"]["base"].storage);
        assert_eq!(read["all.pt"][view].strides, *all[view].strides());
    }
    for file in &singles {
        let record = read[file].values().next().unwrap();
        record.assert_is(&lone, 0.0, file);
        record.assert_is(&Tensor::load(folder.path().join(file)).unwrap(), 0.0, file);
    }
}

#[test]
fn pillow_reads_our_pixels() {
    let folder = tempfile::tempdir().unwrap();
    let pixels = Tensor::arange(24).to(DType::U8).reshape([2, 4, 3]);
    pixels.save(folder.path().join("a.png")).unwrap();
    peer::run("TEST_PYTHON", "describe", folder.path())["a.png"]["a"].assert_is(&pixels, 0.0, "a.png");
}

#[test]
fn large_tensors_come_back_whole_and_a_slice_saves_only_its_part() {
    let folder = tempfile::tempdir().unwrap();
    let large = Tensor::arange(700_001);
    for file in ["a.npy", "a.npz", "a.safetensors", "a.PT"].map(|file| folder.path().join(file)) {
        large.save(&file).unwrap();
        assert!(Tensor::load(&file).unwrap().to_bytes() == large.to_bytes());
        large.slice(s![5000..5002]).save(&file).unwrap();
        assert_eq!(Tensor::load(&file).unwrap().to_vec::<i64>(), [5000, 5001]);
        assert!(file.metadata().unwrap().len() < 2000);
    }
}

#[test]
fn a_failed_save_leaves_the_old_file_and_a_good_one_keeps_its_link_and_mode() {
    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real.npz"), folder.path().join("link.npz"));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o660)).unwrap();
    symlink(&real, &link).unwrap();
    let x = Tensor::ones([2]);

    assert_says(Tensor::save_multi([("x", &x), ("y", &x.to(DType::BF16))], &link), "`y`: NumPy has no bf16");
    assert_says(Tensor::save_multi([("x", &x), ("x", &x)], &link), "two tensors are named `x`");
    assert_says(Tensor::save_multi([("x", &x), ("y", &x)], folder.path().join("a.npy")), "one tensor, not 2");
    assert_says(x.save(folder.path().join("a.dat")), "must name a format");
    assert_says(x.save(folder.path().join("no/a.npy")), "does not exist");
    assert_eq!((fs::read(&real).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"old".to_vec(), 2));

    x.save(&link).unwrap();
    assert!(link.is_symlink() && Tensor::load(&real).is_ok());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o660);
}

#[test]
#[allow(unsafe_code)]
fn a_mapped_tensor_can_be_written_and_outlives_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let large = Tensor::arange(200_001);
    for path in ["a.npy", "a.npz", "a.safetensors", "a.pt"].map(|file| folder.path().join(file)) {
        Tensor::save_multi([("a", &large)], &path).unwrap();
        // SAFETY: the file is only ever replaced.
        let all = unsafe { TensorFile::open(&path).unwrap().load_mapped() }.unwrap();
        assert!(all["a"].raw_storage().owner::<memmap2::MmapMut>().is_some());
        all["a"].slice(s![0]).fill_(7);
        assert!(Tensor::load(&path).unwrap() == large);
        Tensor::ones([1]).save(&path).unwrap();
        assert!(all["a"].get::<i64>([0]) == 7 && all["a"].slice(s![1..]) == large.slice(s![1..]));
    }
}

//! Files that are cut, damaged or lying.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use tensorbook::Result;
use tensorbook::prelude::*;

use crate::assert_says;
use crate::peer::{IMAGES, TENSORS};

fn load(bytes: &[u8]) -> Result<NamedTensors> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes)?;
    Tensor::load_multi(file)
}

fn npy(header: &str) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &[0; 8]].concat()
}

fn safetensors(header: &str) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 8]].concat()
}

fn checkpoint(pickle: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [("a/data.pkl", pickle), ("a/data/0", &[0; 8])] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A vector of `size` elements on a storage of `count`.
fn pickled_tensor(count: u8, size: u8) -> Vec<u8> {
    let storage =
        b"ctorch._utils\n_rebuild_tensor_v2\n((\x8c\x07storagectorch\nFloatStorage\n\x8c\x010\x8c\x03cpuK";
    [storage, &[count][..], b"tQK\x00K", &[size], b"\x85K\x01\x85\x89}tR."].concat()
}

#[test]
fn lies_are_refused_by_name() {
    assert!(load(&checkpoint(&pickled_tensor(2, 2))).is_ok());
    let array = |shape: &str| npy(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"));
    let doubling = [b"]q\x00".as_slice(), &b"h\x00\x86q\x00".repeat(100), b"."].concat();
    for (bytes, cause) in [
        (array("(1000000, 1000000)"), "needs 4000000000000 bytes, and 8 are there"),
        (array("(4294967296, 4294967296)"), "elements"),
        (array("(-1,)"), "header is malformed"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "header claims"),
        (b"\xff\xff\xff\xff\0\0\0\0{}".to_vec(), "header claims"),
        (safetensors(r#"{"a":{"dtype":"F32","shape":[9],"data_offsets":[0,8]}}"#), "header is malformed"),
        (safetensors(r#"{"a":{"dtype":"F32","shape":[9],"data_offsets":[0,36]}}"#), "cut short"),
        (checkpoint(&pickled_tensor(2, 3)), "outside a storage"),
        (checkpoint(&pickled_tensor(200, 200)), "cut short"),
        (checkpoint(&doubling), "repeats itself"),
        (checkpoint(&[b")".as_slice(), &[0x85; 100_000], b"."].concat()), "nested more than"),
        (checkpoint(b"\x8d\xff\xff\xff\xff\xff\xff\xff\x7f"), "cut short"),
        (b"\x80\x04].".to_vec(), "not one that torch.save wrote"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "Git LFS"),
        (b"\x00\x01\x02".to_vec(), "not an npy"),
        (Vec::new(), "empty"),
    ] {
        assert_says(load(&bytes), cause);
    }
}

#[test]
fn a_pickled_call_is_not_made_and_a_cycle_ends() {
    let folder = tempfile::tempdir().unwrap();
    let made = folder.path().join("made");
    let name = made.to_str().unwrap();
    let call = [b"cos\nmkdir\n\x8c", &[name.len() as u8][..], name.as_bytes(), b"\x85R."].concat();
    assert!(load(&checkpoint(&call)).unwrap().is_empty() && !made.exists());
    assert!(load(&checkpoint(b"]q\x00h\x00a.")).unwrap().is_empty());
}

fn binary_samples() -> Vec<(&'static str, Vec<u8>)> {
    let all = [&*TENSORS, &*IMAGES]
        .into_iter()
        .flat_map(|set| set.files.keys().map(|file| (file, set.folder.join(file))));
    all.filter(|(file, _)| !file.ends_with(".txt"))
        .map(|(file, path)| (file.as_str(), fs::read(path).unwrap()))
        .collect()
}

#[test]
fn a_cut_file_never_loads() {
    for (file, bytes) in binary_samples() {
        // The last bytes of an image hold no pixels.
        for len in (10..bytes.len() - 24).step_by(bytes.len() / 40) {
            assert!(load(&bytes[..len]).is_err(), "{file} cut to {len} of {} bytes", bytes.len());
        }
    }
}

#[test]
fn a_flipped_bit_in_an_archive_is_found_but_listing_reads_no_data() {
    let folder = tempfile::tempdir().unwrap();
    for path in ["a.npz", "a.pt"].map(|file| folder.path().join(file)) {
        Tensor::zeros([1 << 20]).save(&path).unwrap();
        let mut bytes = fs::read(&path).unwrap();
        bytes[3 << 20] ^= 1;
        fs::write(&path, bytes).unwrap();
        assert_says(TensorFile::open(&path).unwrap().load(), "checksum");
    }
    assert_says(Tensor::load(Path::new("/dev/null")), "not a regular file");
}

/// Set `TENSORBOOK_FUZZ_ROUNDS` for a longer run. The legacy sample reaches the pickle past any checksum.
#[test]
fn mutated_files_never_panic() {
    let rounds = std::env::var("TENSORBOOK_FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let mut samples = binary_samples();
    samples.push(("table", "Title\n\"a\";b;\r\n1.234,5;(2 %);\n# é\n-3e5;NA;\n".into()));
    samples.push(("spaced table", ",0,1\n a b\n1 2.5\n\n3,5 4\n".into()));
    let mut archive =
        zip::ZipArchive::new(fs::File::open(TENSORS.folder.join("checkpoint.pt")).unwrap()).unwrap();
    let mut pickle = Vec::new();
    std::io::copy(&mut archive.by_name("checkpoint/data.pkl").unwrap(), &mut pickle).unwrap();
    samples.push(("pickle", pickle));

    for (name, original) in samples {
        for seed in 0..rounds {
            let bytes = mutated(&original, &mut fastrand::Rng::with_seed(seed));
            let bytes = if name == "pickle" { checkpoint(&bytes) } else { bytes };
            assert!(std::panic::catch_unwind(|| load(&bytes).map(drop)).is_ok(), "{name}, seed {seed}");
        }
    }
}

fn mutated(original: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        let (at, from) = (random.usize(..bytes.len()), random.usize(..original.len()));
        match random.u8(..5) {
            0 => bytes[at] = random.u8(..),
            1 => bytes[at] = original[from],
            2 => bytes[at..].iter_mut().take(random.usize(1..9)).for_each(|byte| *byte = 0xff),
            3 => drop(bytes.remove(at)),
            _ => drop(bytes.splice(at..at, original[from..].iter().copied().take(random.usize(1..20)))),
        }
    }
    bytes
}

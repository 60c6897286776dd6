//! Runs peer.py, and compares tensors with what it read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;
use tensorbook::prelude::*;

#[derive(Deserialize)]
pub struct Record {
    dtype: String,
    shape: Vec<usize>,
    pub strides: Vec<isize>,
    /// An address, for PyTorch's tensors.
    pub storage: Option<u64>,
    values: Vec<String>,
}

/// The records of each file, by name.
pub type Described = BTreeMap<String, BTreeMap<String, Record>>;

pub struct Samples {
    pub folder: PathBuf,
    pub files: Described,
}

pub static TENSORS: LazyLock<Samples> = LazyLock::new(|| samples("TORCH_PYTHON", "tensors"));
pub static IMAGES: LazyLock<Samples> = LazyLock::new(|| samples("TEST_PYTHON", "images"));

fn samples(python: &str, kind: &str) -> Samples {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("io-{kind}"));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    Samples { files: run(python, kind, &folder), folder }
}

pub fn run(python: &str, command: &str, folder: &Path) -> Described {
    let python = std::env::var(python).unwrap_or_else(|_| panic!("{python} is not set: source tests/env.sh"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/io/peer.py");
    let output = Command::new(python).args([script, command]).arg(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

impl Record {
    pub fn assert_is(&self, tensor: &Tensor, tolerance: f64, place: &str) {
        let dtype = match self.dtype.as_str() {
            "uint16" => "i32".into(),
            "uint32" | "uint64" => "i64".into(),
            name if name.starts_with("float8") => "bf16".into(),
            name => {
                name.replace("complex", "c").replace("float", "f").replace("uint", "u").replace("int", "i")
            }
        };
        assert_eq!((tensor.dtype().name(), &*tensor.shape()), (&*dtype, &*self.shape), "{place}");
        let tensor = if tensor.dtype().is_complex() { &tensor.view_as_real() } else { tensor };
        for (index, (ours, theirs)) in tensor.to_vec::<f64>().into_iter().zip(&self.values).enumerate() {
            let theirs: f64 = theirs.parse().unwrap();
            let is_same = ours.total_cmp(&theirs).is_eq()
                || (ours.is_nan() && theirs.is_nan())
                || (ours - theirs).abs() <= tolerance;
            assert!(is_same, "{place}, element {index}: {ours} is not {theirs}");
        }
    }
}

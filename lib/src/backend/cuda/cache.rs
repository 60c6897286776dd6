//! Compiled kernels on disk. The cache only saves time, so its own failures are ignored.
//!
//! An entry is the key (the compiler, its options and the source), the cubin, and a checksum of the cubin.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Once;

/// About 100 MB.
const MAX_ENTRIES: usize = 4000;
const EXTENSION: &str = "kernel";

fn folder() -> Option<PathBuf> {
    crate::base::cache::folder("cuda").ok()
}

fn digest(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes)
}

fn file_name(key: &str) -> String {
    format!("{:016x}.{EXTENSION}", digest(key.as_bytes()))
}

pub(super) fn load(key: &str) -> Option<Vec<u8>> {
    let entry = fs::read(folder()?.join(file_name(key))).ok()?;
    let (cubin, checksum) = entry.strip_prefix(key.as_bytes())?.split_last_chunk()?;
    (digest(cubin) == u64::from_le_bytes(*checksum)).then(|| cubin.to_vec())
}

pub(super) fn store(key: &str, cubin: &[u8]) {
    static PRUNED: Once = Once::new();
    let Some(folder) = folder() else { return };
    PRUNED.call_once(|| _ = prune(&folder));
    // The checksum spares a rename: a reader that meets half an entry compiles the kernel itself.
    let entry = [key.as_bytes(), cubin, &digest(cubin).to_le_bytes()].concat();
    let _ = fs::write(folder.join(file_name(key)), entry);
}

/// Removes the oldest entries past the limit.
fn prune(folder: &Path) -> io::Result<()> {
    let dated = |entry: fs::DirEntry| {
        entry.path().extension().filter(|extension| *extension == EXTENSION)?;
        Some((entry.metadata().ok()?.modified().ok()?, entry.path()))
    };
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(dated).collect();
    entries.sort();
    entries.iter().rev().skip(MAX_ENTRIES).try_for_each(|(_, path)| fs::remove_file(path))
}

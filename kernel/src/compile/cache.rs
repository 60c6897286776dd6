//! Compiled cells on disk, shared by all of a user's kernels. It holds code, never results.
//!
//! An entry is `KEY.json`, a type's text, or a cell with its `UNIT.so`. Files arrive by rename, so
//! kernels need no lock.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Compiled;
use super::folders::{by_age, touch};
use crate::user_cache;

/// Past this, the entries that were used least recently go.
const SIZE_LIMIT: u64 = 256 << 20;
const PUTS_PER_SWEEP: usize = 256;

pub struct Cache {
    folder: PathBuf,
    /// The installation's entries, which all its users read and none writes.
    warmed: PathBuf,
}

impl Cache {
    pub fn open(warmed: PathBuf) -> Result<Self> {
        Ok(Self { folder: user_cache::folder("cells")?, warmed })
    }

    pub fn get(&self, key: &str) -> Option<Compiled> {
        self.find(|folder| {
            let mut compiled: Compiled = read(folder, key)?;
            if let Some(path) = &mut compiled.library {
                *path = library(folder, &compiled.unit);
                // A crash of the machine can leave a renamed file empty.
                (path.metadata().ok()?.len() > 0).then(|| drop(touch(path)))?;
            }
            Some(compiled)
        })
    }

    /// Stores an entry, and moves its library into the cache.
    pub fn put(&self, key: &str, compiled: &mut Compiled) -> Result<()> {
        if let Some(path) = &mut compiled.library {
            let stored = library(&self.folder, &compiled.unit);
            fs::rename(&path, &stored)?;
            *path = stored;
        }
        self.write(key, compiled)
    }

    pub fn get_type(&self, key: &str) -> Option<String> {
        self.find(|folder| read(folder, key))
    }

    pub fn put_type(&self, key: &str, type_text: &str) -> Result<()> {
        self.write(key, &type_text)
    }

    fn find<T>(&self, look_in: impl Fn(&Path) -> Option<T>) -> Option<T> {
        look_in(&self.folder).or_else(|| look_in(&self.warmed))
    }

    fn write(&self, key: &str, value: &impl Serialize) -> Result<()> {
        let draft = self.folder.join(uuid::Uuid::new_v4().to_string());
        fs::write(&draft, serde_json::to_vec(value)?)?;
        fs::rename(draft, entry(&self.folder, key))?;
        // Keys are evenly spread, so this needs no counter that kernels would have to share.
        if usize::from_str_radix(&key[..4], 16)?.is_multiple_of(PUTS_PER_SWEEP) {
            let folder = self.folder.clone();
            std::thread::spawn(move || sweep(&folder, SIZE_LIMIT));
        }
        Ok(())
    }
}

fn entry(folder: &Path, key: &str) -> PathBuf {
    folder.join(key).with_extension("json")
}

fn library(folder: &Path, unit: &str) -> PathBuf {
    folder.join(unit).with_extension("so")
}

fn read<T: DeserializeOwned>(folder: &Path, key: &str) -> Option<T> {
    let entry = entry(folder, key);
    let _ = touch(&entry);
    serde_json::from_slice(&fs::read(entry).ok()?).ok()
}

fn sweep(folder: &Path, limit: u64) {
    let mut total = 0;
    for (_, entry) in by_age(folder) {
        total += entry.metadata().map_or(0, |file| file.len().next_multiple_of(4096));
        if total > limit {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn a_sweep_keeps_the_most_recently_used() {
        let folder = tempfile::tempdir().unwrap();
        for age in 0..5 {
            let file = fs::File::create(folder.path().join(age.to_string())).unwrap();
            file.set_len(4096).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_mins(age + 1)).unwrap();
        }
        touch(&folder.path().join("4")).unwrap();
        sweep(folder.path(), 2 * 4096);
        let left: Vec<_> = by_age(folder.path()).into_iter().map(|(_, entry)| entry.file_name()).collect();
        assert_eq!(left, ["4", "0"]);
    }
}

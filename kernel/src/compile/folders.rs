//! Keeping the user's cache small, and each kernel's scratch space in it.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tempfile::TempDir;

use crate::user_cache;

/// Marks a file or folder as just used.
pub fn touch(path: &Path) -> std::io::Result<()> {
    File::open(path)?.set_modified(SystemTime::now())
}

/// The entries of a folder with the time since each was used, most recent first.
pub fn by_age(folder: &Path) -> Vec<(Duration, fs::DirEntry)> {
    let aged = |entry: fs::DirEntry| {
        Some((entry.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default(), entry))
    };
    let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().filter_map(aged).collect();
    entries.sort_by_key(|(age, _)| *age);
    entries
}

/// Removes the subfolders that have not been used for a month, or for a day if `keep` others have been since.
pub fn remove_unused(folder: &Path, keep: usize) {
    const DAY: Duration = Duration::from_hours(24);
    for (rank, (age, entry)) in by_age(folder).into_iter().enumerate() {
        if age > 30 * DAY || (rank >= keep && age > DAY) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Temporary files. The kernel holds a lock on the folder, so the next one can tell if it was left behind.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let parent = user_cache::folder("scratch")?;
        for (age, entry) in by_age(&parent) {
            // A folder that is brand new may not have its lock yet.
            if age > Duration::from_mins(1)
                && File::open(entry.path()).is_ok_and(|left| left.try_lock().is_ok())
            {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let folder = TempDir::with_prefix_in("", parent)?;
        let lock = File::open(&folder)?;
        // Some network file systems have no locks. Then nobody can take this one either.
        let _ = lock.try_lock();
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn folder(&self) -> Result<TempDir> {
        // The user may have cleared the cache under a running kernel.
        DirBuilder::new().recursive(true).mode(0o700).create(self.path())?;
        Ok(TempDir::with_prefix_in("", self.path())?)
    }
}

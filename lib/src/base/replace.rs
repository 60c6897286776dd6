//! Writing a file in one step, or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::error::{Result, ensure};
use super::host::check_interrupt;

/// The most that is written between two looks for an interrupt.
const CHUNK_BYTES: usize = 8 << 20;
/// The most that one wait for the disk covers, since no interrupt ends that.
const SYNC_BYTES: usize = 128 << 20;

/// Gives `path` the content that `write` produces. If that fails or is interrupted, or the process is killed, an
/// old file stays as it was.
pub(crate) fn replace_file(path: &Path, write: &dyn Fn(&mut BufWriter<Draft>) -> Result<()>) -> Result<()> {
    // A link stays a link.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    ensure!(folder.is_dir(), "the folder {} does not exist", folder.display());
    let old = fs::metadata(&path).ok();
    ensure!(old.as_ref().is_none_or(fs::Metadata::is_file), "it is not a regular file");
    let old = old.map(|old| old.permissions());
    ensure!(!old.as_ref().is_some_and(Permissions::readonly), "the file is read-only");

    let fill = |file: &File| -> Result<()> {
        let mut sink = BufWriter::new(Draft { file, replaces: old.is_some(), unsynced: 0 });
        write(&mut sink)?;
        sink.flush()?;
        if let Some(old) = &old {
            file.set_permissions(old.clone())?;
            // The old content may go only once the new is on the disk.
            file.sync_data()?;
        }
        check_interrupt();
        Ok(())
    };
    let permissions = old.clone().unwrap_or(Permissions::from_mode(0o666));
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let draft = match rustix::fs::open(folder, flags, Mode::from_raw_mode(permissions.mode())) {
        // The file has no name until it is complete, so a killed save leaves nothing behind.
        Ok(unnamed) => {
            let file = File::from(unnamed);
            fill(&file)?;
            let source = format!("/proc/self/fd/{}", file.as_raw_fd());
            let link =
                |name: &Path| Ok(rustix::fs::linkat(CWD, &source, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
            tempfile::Builder::new().make_in(folder, link)?.into_temp_path()
        }
        // Some file systems, such as NFS, have no unnamed files.
        Err(_) => {
            let named = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
            fill(named.as_file())?;
            named.into_temp_path()
        }
    };
    Ok(draft.persist(path).map_err(|failure| failure.error)?)
}

/// The temporary file that a save writes. An interrupt unwinds out of a write, which removes it.
pub(crate) struct Draft<'a> {
    file: &'a File,
    replaces: bool,
    unsynced: usize,
}

impl Write for Draft<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_interrupt();
        if self.replaces && self.unsynced >= SYNC_BYTES {
            self.file.sync_data()?;
            self.unsynced = 0;
        }
        let count = self.file.write(&bytes[..bytes.len().min(CHUNK_BYTES)])?;
        self.unsynced += count;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Draft<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

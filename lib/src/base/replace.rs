//! Writing a file in one step, or not at all.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::error::{Result, ensure};

/// Gives `path` the content that `write` produces. If that fails or the process is killed, an old file stays
/// as it was.
pub(crate) fn replace_file(path: &Path, write: &dyn Fn(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    // A link stays a link.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    ensure!(folder.is_dir(), "the folder {} does not exist", folder.display());
    let old = fs::metadata(&path).ok();
    ensure!(old.as_ref().is_none_or(fs::Metadata::is_file), "it is not a regular file");
    let old = old.map(|old| old.permissions());
    ensure!(!old.as_ref().is_some_and(Permissions::readonly), "the file is read-only");

    let fill = |file: &File| -> Result<()> {
        let mut sink = BufWriter::new(file);
        write(&mut sink)?;
        sink.flush()?;
        if let Some(old) = &old {
            file.set_permissions(old.clone())?;
            // The old content may go only once the new is on the disk.
            file.sync_data()?;
        }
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

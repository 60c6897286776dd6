//! Completion and documentation.
//!
//! An index of the library and the notebook answers at once. The rest goes to evcxr, which wraps rust-analyzer.
//! That takes seconds to start and 600 MB, so it is a process of its own that starts on first use and stops
//! when idle.

mod complete;
pub mod document;
pub mod index;
mod locals;
pub mod messages;
mod site;
mod tokens;
mod types;

use std::fs;
use std::io::BufReader;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::Pid;
use tempfile::TempDir;

use crate::compile::{Scratch, Toolchain};
use crate::installation::Installation;
use crate::interrupt::kill_group;
use crate::protocol;
pub use complete::{completions, documented_names};
use index::Index;
use messages::{Answer, Question};
pub use site::Site;
pub use tokens::Tokens;
pub use types::type_of;

pub const NO_STD_SOURCE: &str = "completing std and dependencies needs the source of std: run `rustup component add rust-src`, or set RUST_SRC_PATH";
const IDLE_LIMIT: Duration = Duration::from_mins(10);
const ANSWER_LIMIT: Duration = Duration::from_mins(2);

type Order = (Question, Sender<Result<Answer>>);

#[derive(Clone)]
pub struct Assist {
    orders: Sender<Order>,
    index_file: PathBuf,
    library: Arc<OnceLock<Index>>,
}

impl Assist {
    pub fn new(installation: Installation, toolchain: Toolchain, scratch: Arc<Scratch>) -> Self {
        let (orders, ordered) = mpsc::channel();
        let index_file = installation.api_index();
        std::thread::spawn(move || serve(&ordered, || Server::start(&installation, &toolchain, &scratch)));
        Self { orders, index_file, library: Arc::default() }
    }

    /// The index that `install` made. Without it, only the notebook's own names are known.
    pub fn library(&self) -> &Index {
        let read = || serde_json::from_slice(&fs::read(&self.index_file).ok()?).ok();
        self.library.get_or_init(|| read().unwrap_or_default())
    }

    /// Asks evcxr. `None` if it is not ready within `patience`; it then goes on getting ready.
    pub fn ask(&self, question: Question, patience: Duration) -> Result<Option<Answer>> {
        let (reply, answer) = mpsc::channel();
        self.orders.send((question, reply))?;
        answer.recv_timeout(patience).ok().transpose()
    }
}

fn serve(orders: &Receiver<Order>, start: impl Fn() -> Result<Server>) {
    let mut idle = None;
    // An answer that came too late is there when the key is pressed again.
    let mut latest: Option<(Question, Answer)> = None;
    loop {
        match orders.recv_timeout(IDLE_LIMIT) {
            Ok(order) => {
                // Those who asked while it was busy have stopped waiting.
                let (question, reply) = orders.try_iter().last().unwrap_or(order);
                if let Some((_, answer)) = latest.as_ref().filter(|(asked, _)| *asked == question) {
                    let _ = reply.send(Ok(answer.clone()));
                    continue;
                }
                let answer = idle.take().map_or_else(&start, Ok).and_then(|mut server: Server| {
                    let answer = server.ask(&question)?;
                    idle = Some(server);
                    answer.map_err(|why| anyhow!(why))
                });
                latest = answer.as_ref().ok().map(|answer| (question, answer.clone()));
                let _ = reply.send(answer);
            }
            Err(RecvTimeoutError::Timeout) => idle = None,
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

struct Server {
    process: Child,
    socket: BufReader<UnixStream>,
    _folder: TempDir,
}

impl Server {
    fn start(installation: &Installation, toolchain: &Toolchain, scratch: &Scratch) -> Result<Self> {
        let program = installation.assist();
        ensure!(
            program.exists(),
            "completion of std and dependencies was left out of this build: run ./install.sh"
        );
        let std_source = toolchain.std_source().context(NO_STD_SOURCE)?;
        let folder = scratch.folder()?;
        let project = make_workspace(folder.path(), installation)?;
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(ANSWER_LIMIT))?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [toolchain.sysroot.join("bin")].into_iter().chain(std::env::split_paths(&path)),
        )?;
        let has_cc = std::env::split_paths(&path).any(|programs| programs.join("cc").exists());
        let linking = if has_cc { None } else { Some(link_without_cc(folder.path(), toolchain)?) };
        let process = Command::new(program)
            .envs([
                ("EVCXR_TMPDIR", &project),
                ("EVCXR_CONFIG_DIR", &project),
                ("RUST_SRC_PATH", &std_source),
            ])
            .env("PATH", path)
            .envs(linking.into_iter().flatten())
            // evcxr loads one library as it starts, whose relative path to std is wrong after it has been moved.
            .env("LD_LIBRARY_PATH", toolchain.shared_std.parent().context("a file has a folder")?)
            .current_dir(&project)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { process, socket: BufReader::new(socket), _folder: folder })
    }

    fn ask(&mut self, question: &Question) -> Result<Result<Answer, String>> {
        protocol::send(self.socket.get_ref(), question)?;
        protocol::receive(&mut self.socket).context("the completion process gave no answer")
    }
}

/// Returns the folder for evcxr's package, in a workspace of its own: cargo would else look for one above it.
fn make_workspace(folder: &Path, installation: &Installation) -> Result<PathBuf> {
    fs::write(folder.join("Cargo.toml"), "workspace = { members = ['project'], resolver = '3' }")?;
    // With the versions that the library was built with, cargo has nothing to look up.
    fs::write(folder.join("Cargo.lock"), fs::read(installation.source().join("Cargo.lock"))?)?;
    let project = folder.join("project");
    fs::create_dir(&project)?;
    Ok(project)
}

/// The environment in which evcxr links its one library by LLD alone, since a wheel's user may have no C compiler.
/// The system's libraries stand as empty files: the process that loads it has them already.
fn link_without_cc(folder: &Path, toolchain: &Toolchain) -> Result<[(String, PathBuf); 2]> {
    for library in ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"] {
        fs::write(folder.join(format!("lib{library}.so")), "")?;
    }
    // rustc tells the kind of a linker by its name.
    let script = folder.join("rust-lld");
    fs::write(&script, "#!/bin/sh\nexec \"$TENSORBOOK_LINKER\" \"$@\" -L \"${0%/*}\"\n")?;
    fs::set_permissions(&script, PermissionsExt::from_mode(0o700))?;
    let variable = format!("CARGO_TARGET_{}_LINKER", toolchain.host.to_uppercase().replace('-', "_"));
    Ok([(variable, script), ("TENSORBOOK_LINKER".to_owned(), toolchain.linker.clone())])
}

impl Drop for Server {
    fn drop(&mut self) {
        kill_group(Pid::from_child(&self.process));
        let _ = self.process.wait();
    }
}

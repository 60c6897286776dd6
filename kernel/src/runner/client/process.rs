//! A kernel's process, with its ports, connection file and log.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jupyter_protocol::{ConnectionInfo, Transport};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use super::KernelSpec;

const LOG: &str = "kernel.log";
const LOG_LINES_SHOWN: usize = 20;

/// Dropping it kills the kernel and whatever that started.
pub struct Process {
    child: Child,
    pub connection: ConnectionInfo,
    private: TempDir,
}

impl Process {
    pub fn spawn(spec: &KernelSpec, folder: &Path) -> Result<Self> {
        let connection = ConnectionInfo {
            ip: Ipv4Addr::LOCALHOST.to_string(),
            transport: Transport::TCP,
            shell_port: reserve_port()?,
            iopub_port: reserve_port()?,
            stdin_port: reserve_port()?,
            control_port: reserve_port()?,
            hb_port: reserve_port()?,
            key: uuid::Uuid::new_v4().to_string(),
            signature_scheme: "hmac-sha256".into(),
            kernel_name: Some(spec.name.clone()),
        };
        // The key lets its holder run code, so only the user may read it.
        let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let private =
            tempfile::Builder::new().prefix("tensorbook-test-").permissions(owner_only).tempdir()?;
        let connection_file = private.path().join("connection.json");
        fs::write(&connection_file, serde_json::to_vec(&connection)?)?;
        let log = File::create(private.path().join(LOG))?;

        let mut command = spec.command(&connection_file)?;
        command.current_dir(folder).env("JPY_PARENT_PID", std::process::id().to_string()).process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child =
            command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self { child, connection, private })
    }

    /// Fails, with the end of the kernel's log, if it has exited.
    pub fn ensure_alive(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let log = fs::read(self.private.path().join(LOG))?;
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        bail!(
            "the kernel died ({status})\n{}",
            lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
        )
    }

    pub fn wait_for_exit(&mut self, patience: Duration) {
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only when nothing is left to stop.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

/// A free port that stays free until the kernel binds it.
///
/// A port whose connection was closed from its own side lingers in TIME_WAIT. The system then hands it to
/// nobody who asks for any free port, such as a parallel run, but lets a server bind it by number.
fn reserve_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot find a free port")?;
    let address = listener.local_addr()?;
    let _client = TcpStream::connect(address)?;
    drop(listener.accept()?);
    Ok(address.port())
}

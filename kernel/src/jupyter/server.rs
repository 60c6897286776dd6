//! Binds the five sockets, and serves heartbeat and control beside the shell.

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jupyter_protocol::ConnectionInfo;
use rustix::process::{Pid, getppid, test_kill_process};
use serde_json::{Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::Language;
use super::iopub::Publisher;
use super::shell::Shell;
use super::wire::Session;
use crate::interrupt::Interrupt;

/// A stalled subscriber loses messages past this many, and holds up nobody else.
const IOPUB_BACKLOG: i32 = 100_000;

/// Serves `language` until a client shuts the kernel down, which calls `clean_up` and ends the process.
pub fn serve(
    connection_file: &Path,
    language: impl Language,
    interrupt: Interrupt,
    clean_up: impl Fn() + Clone + Send + 'static,
) -> Result<()> {
    let connection = read_connection(connection_file)
        .with_context(|| format!("cannot use the connection file {}", connection_file.display()))?;
    let context = zmq::Context::new();
    let bind = |kind, url: String| -> Result<zmq::Socket> {
        let socket = context.socket(kind)?;
        match kind {
            zmq::XPUB => socket.set_xpub_verbose(true).and(socket.set_sndhwm(IOPUB_BACKLOG))?,
            // A client that reconnects keeps its identity.
            zmq::ROUTER => socket.set_router_handover(true).and(socket.set_sndhwm(0))?,
            _ => {}
        }
        socket.bind(&url).with_context(|| format!("cannot listen on {url}"))?;
        Ok(socket)
    };
    let session = Session::new(&connection.key);
    let publisher = Publisher::start(&context, bind(zmq::XPUB, connection.iopub_url())?, &session)?;
    let shell = bind(zmq::ROUTER, connection.shell_url())?;
    let stdin = bind(zmq::ROUTER, connection.stdin_url())?;

    let heartbeat = bind(zmq::ROUTER, connection.hb_url())?;
    thread::spawn(move || zmq::proxy(&heartbeat, &heartbeat));

    let stop = {
        let interrupt = interrupt.clone();
        move || {
            interrupt.raise();
            // ZeroMQ's own thread needs a moment to write out the last messages.
            thread::sleep(Duration::from_millis(10));
            clean_up();
            std::process::exit(0)
        }
    };
    watch_signals(interrupt.clone(), stop.clone())?;
    watch_parent(stop.clone());
    let control = Control {
        socket: bind(zmq::ROUTER, connection.control_url())?,
        session: session.clone(),
        publisher: publisher.clone(),
        info: json!(language.info()),
        interrupt: interrupt.clone(),
    };
    let stop_from_control = stop.clone();
    thread::spawn(move || control.serve().map(|()| stop_from_control()));

    let mut shell = Shell::new(&context, shell, stdin, session, publisher, language, interrupt)?;
    shell.serve().map(|()| stop())
}

fn read_connection(path: &Path) -> Result<ConnectionInfo> {
    let connection: ConnectionInfo = serde_json::from_slice(&std::fs::read(path)?)?;
    let scheme = &connection.signature_scheme;
    ensure!(
        connection.key.is_empty() || scheme == "hmac-sha256",
        "only hmac-sha256 is supported, not {scheme}"
    );
    Ok(connection)
}

/// Waits until a socket can be read, and says which can.
pub(super) fn wait<const N: usize>(sockets: [&zmq::Socket; N]) -> Result<[bool; N]> {
    let mut items = sockets.map(|socket| socket.as_poll_item(zmq::POLLIN));
    match zmq::poll(&mut items, -1) {
        Ok(_) | Err(zmq::Error::EINTR) => Ok(items.map(|item| item.is_readable())),
        Err(error) => Err(error.into()),
    }
}

fn watch_signals(interrupt: Interrupt, stop: impl Fn() + Send + 'static) -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        for signal in &mut signals {
            if signal == SIGINT { interrupt.raise() } else { stop() }
        }
    });
    Ok(())
}

fn watch_parent(stop: impl Fn() + Send + 'static) {
    let parent = std::env::var("JPY_PARENT_PID").ok().and_then(|pid| Pid::from_raw(pid.parse().ok()?));
    // A parent that has ended but was not reaped still exists, but its children have a new one.
    let own_parent = getppid();
    let exists = move |pid| match own_parent == Some(pid) {
        true => getppid() == own_parent,
        false => test_kill_process(pid) != Err(rustix::io::Errno::SRCH),
    };
    // In a container the parent may not be visible at all.
    if let Some(parent) = parent.filter(|&pid| exists(pid)) {
        thread::spawn(move || {
            while exists(parent) {
                thread::sleep(Duration::from_secs(1));
            }
            stop();
        });
    }
}

struct Control {
    socket: zmq::Socket,
    session: Session,
    publisher: Publisher,
    info: Value,
    interrupt: Interrupt,
}

impl Control {
    /// Returns when the kernel is to shut down.
    fn serve(&self) -> Result<()> {
        loop {
            let Some(request) = self.session.receive_request(&self.socket) else { continue };
            self.publisher.busy(&request);
            let content = match request.kind() {
                "kernel_info_request" => self.info.clone(),
                "interrupt_request" => {
                    self.interrupt.raise();
                    json!({ "status": "ok" })
                }
                "shutdown_request" => shutdown_reply(&request.content),
                other => unsupported(other),
            };
            self.session.answer(&self.socket, &request, content)?;
            self.publisher.idle(&request);
            if request.kind() == "shutdown_request" {
                return Ok(());
            }
        }
    }
}

pub(super) fn shutdown_reply(request: &Value) -> Value {
    json!({ "status": "ok", "restart": request["restart"] == true })
}

pub(super) fn unsupported(kind: &str) -> Value {
    refusal(format!("this kernel does not support {kind}"))
}

pub(super) fn refusal(why: String) -> Value {
    json!({ "status": "error", "ename": "BadRequest", "evalue": why, "traceback": [] })
}

//! A Jupyter client for any kernel: it starts one, runs code on it and stops it.

mod process;
mod spec;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::jupyter::wire::{Message, Session};
use process::Process;
pub use spec::KernelSpec;

/// How long a wait for a message may go without a look at the process and the clock.
const POLL_MILLISECONDS: i64 = 20;
/// ZeroMQ's default of 100 would be most of our kernel's start-up time.
const RECONNECT_MILLISECONDS: i32 = 1;
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(3);

static STOPPED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Makes Ctrl-C end every run. Kernels have process groups of their own, so it would leave them behind.
pub fn stop_on_signals() -> Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&STOPPED))?;
    }
    Ok(())
}

fn ensure_not_stopped() -> Result<()> {
    ensure!(!STOPPED.load(Ordering::Relaxed), "the run was interrupted");
    Ok(())
}

/// How an execution ended.
pub struct Reply {
    pub execution_count: Option<u64>,
    pub error: Option<String>,
}

/// A running kernel. After an error from any method it is fit only to be dropped.
pub struct Kernel {
    language: String,
    session: Session,
    shell: zmq::Socket,
    control: zmq::Socket,
    iopub: zmq::Socket,
    is_idle: bool,
    process: Process,
}

enum Incoming {
    Shell(Message),
    IoPub(Message),
}

impl Kernel {
    /// Starts a kernel in `folder`, and waits until no output of it can be missed.
    pub fn start(spec: KernelSpec, folder: &Path, timeout: Duration) -> Result<Self> {
        ensure_not_stopped()?;
        let start = || -> Result<Self> {
            let mut kernel = Self::connect(Process::spawn(&spec, folder)?, spec.spec.language.clone())?;
            kernel.wait_until_ready(timeout)?;
            Ok(kernel)
        };
        start().with_context(|| format!("cannot start the kernel `{}`", spec.name))
    }

    pub fn language(&self) -> &str {
        &self.language
    }

    /// Runs a cell, and hands each of its IOPub messages to `on_output`.
    pub fn execute(
        &mut self,
        code: &str,
        timeout: Duration,
        on_output: impl FnMut(Message) -> Result<()>,
    ) -> Result<Reply> {
        self.request_execution(code, false, timeout, on_output)
    }

    /// Runs code that leaves no output and takes no execution count.
    pub fn execute_silently(&mut self, code: &str, timeout: Duration) -> Result<Reply> {
        self.request_execution(code, true, timeout, |_| Ok(()))
    }

    fn connect(process: Process, language: String) -> Result<Self> {
        let context = zmq::Context::new();
        let open = |kind, url: String| -> Result<zmq::Socket> {
            let socket = context.socket(kind)?;
            socket.set_linger(0)?;
            socket.set_reconnect_ivl(RECONNECT_MILLISECONDS)?;
            // A publisher drops what a full subscriber cannot take.
            socket.set_rcvhwm(0)?;
            socket.connect(&url)?;
            Ok(socket)
        };
        let connection = &process.connection;
        let iopub = open(zmq::SUB, connection.iopub_url())?;
        iopub.set_subscribe(b"")?;
        let shell = open(zmq::DEALER, connection.shell_url())?;
        let control = open(zmq::DEALER, connection.control_url())?;
        Ok(Self {
            language,
            session: Session::new(&connection.key),
            shell,
            control,
            iopub,
            is_idle: false,
            process,
        })
    }

    /// A subscription takes effect some time after it is made: ask until IOPub has been heard too.
    fn wait_until_ready(&mut self, timeout: Duration) -> Result<()> {
        let start = Instant::now();
        let (mut answered, mut subscribed) = (false, false);
        self.send("kernel_info_request", json!({}))?;
        while !(answered && subscribed) {
            match self.receive(start, timeout)? {
                Some(Incoming::Shell(_)) => answered = true,
                Some(Incoming::IoPub(_)) => subscribed = true,
                None if answered => drop(self.send("kernel_info_request", json!({}))?),
                None => {}
            }
        }
        self.is_idle = true;
        Ok(())
    }

    fn request_execution(
        &mut self,
        code: &str,
        silent: bool,
        timeout: Duration,
        mut on_output: impl FnMut(Message) -> Result<()>,
    ) -> Result<Reply> {
        let start = Instant::now();
        let request = json!({
            "code": code,
            "silent": silent,
            "store_history": !silent,
            "user_expressions": {},
            "allow_stdin": false,
            "stop_on_error": false,
        });
        let id = self.send("execute_request", request)?;
        let is_ours = |message: &Message| message.parent["msg_id"] == id;
        let (mut reply, mut output_ended) = (Value::Null, false);
        self.is_idle = false;
        while reply.is_null() || !output_ended {
            match self.receive(start, timeout)? {
                Some(Incoming::Shell(message)) if is_ours(&message) => reply = message.content,
                Some(Incoming::IoPub(message))
                    if is_ours(&message) || message.kind() == "update_display_data" =>
                {
                    output_ended |= message.content["execution_state"] == "idle";
                    on_output(message)?;
                }
                _ => {}
            }
        }
        self.is_idle = true;
        let error = reply["evalue"].as_str().unwrap_or("the kernel gave no reason");
        let error = (reply["status"] != "ok").then(|| error.to_owned());
        Ok(Reply { execution_count: reply["execution_count"].as_u64(), error })
    }

    /// Sends a request on the shell channel, and returns its id.
    fn send(&self, kind: &str, content: Value) -> Result<Value> {
        let message = self.session.message(kind, content);
        self.session.send(&self.shell, &message)?;
        Ok(message.header["msg_id"].clone())
    }

    /// The next message, or `None` after a short silence.
    fn receive(&mut self, start: Instant, timeout: Duration) -> Result<Option<Incoming>> {
        ensure_not_stopped()?;
        ensure!(start.elapsed() < timeout, "timed out after {} s", timeout.as_secs_f64());
        let mut items = [self.iopub.as_poll_item(zmq::POLLIN), self.shell.as_poll_item(zmq::POLLIN)];
        match zmq::poll(&mut items, POLL_MILLISECONDS) {
            Ok(_) if items[0].is_readable() => Ok(Some(Incoming::IoPub(self.session.receive(&self.iopub)?))),
            Ok(_) if items[1].is_readable() => Ok(Some(Incoming::Shell(self.session.receive(&self.shell)?))),
            Ok(_) | Err(zmq::Error::EINTR) => self.process.ensure_alive().map(|()| None),
            Err(error) => Err(error.into()),
        }
    }
}

impl Drop for Kernel {
    /// Lets a healthy kernel clean up after itself, before its process is dropped.
    fn drop(&mut self) {
        let request = self.session.message("shutdown_request", json!({ "restart": false }));
        if self.is_idle && self.session.send(&self.control, &request).is_ok() {
            self.process.wait_for_exit(SHUTDOWN_PATIENCE);
        }
    }
}

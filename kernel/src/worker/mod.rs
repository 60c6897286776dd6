//! The process that runs cells and holds their variables.

mod comms;
mod farewell;
mod flood;
mod printed;
mod pump;

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{self, Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal};

use crate::interrupt::{Interrupt, kill_group};
use crate::jupyter::Frontend;
use crate::protocol::{self, Command, Job, Report, Stop};
use crate::source::Units;
pub use farewell::Farewell;
pub use flood::Flood;
use pump::{News, Pump, Target};

/// How long an interrupted cell may take to stop before the user is told.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Worker {
    process: Child,
    socket: UnixStream,
    news: Receiver<News>,
    target: Arc<Mutex<Target>>,
}

/// The worker is gone, and all variables with it.
#[derive(Debug)]
pub enum Death {
    /// The user interrupted twice.
    Killed,
    /// It ended by itself, in the way described.
    Crashed(String),
}

impl Worker {
    /// `units` translates the places that the worker's threads name on stderr.
    pub fn start(program: &Path, units: Units, farewell: &Farewell) -> Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut process = process::Command::new(program)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;
        farewell.attach(socket.try_clone()?);
        let (send_news, news) = mpsc::channel();
        let target = Arc::<Mutex<Target>>::default();
        let pump = Pump::new(&mut process, socket.try_clone()?, target.clone(), units, send_news)?;
        std::thread::spawn(|| pump.run());
        Ok(Self { process, socket, news, target })
    }

    /// Does a job. Its output goes to `frontend`, as does that of threads which it leaves running.
    pub fn run(&mut self, job: Job, frontend: &Frontend, interrupt: &Interrupt) -> Result<Report, Death> {
        *self.target.lock().unwrap() = Target { frontend: Some(frontend.clone()), is_running: true };
        self.send(&Command::Job(job));
        let mut interrupted_at = None;
        let mut has_warned = false;
        loop {
            let news = self.news.recv_timeout(Duration::from_millis(20));
            let answer = match news {
                Ok(News::Done(mut report)) => {
                    if interrupted_at.is_some() {
                        report.stop = Some(Stop::Interrupted);
                    }
                    return Ok(report);
                }
                Ok(News::Input(request)) => Some(frontend.input(request, interrupt).map(|line| line + "\n")),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return Err(Death::Crashed(self.cause_of_death())),
            };
            match (interrupt.count(), interrupted_at) {
                (0, _) => {}
                (_, None) => {
                    self.send(&Command::Interrupt);
                    interrupted_at = Some(Instant::now());
                }
                // An impatient double click must not cost the variables of a cell that is about to stop.
                (_, Some(at)) if at.elapsed() < PATIENCE => {}
                (1, _) if has_warned => {}
                (1, _) => {
                    has_warned = true;
                    frontend.notice(
                        "The cell has not stopped yet: it is in code that cannot be interrupted. \
                         Interrupt again to end it, which loses all variables.",
                    );
                }
                _ => return Err(Death::Killed),
            }
            if let Some(line) = answer {
                self.send(&Command::Acknowledge(line));
            }
        }
    }

    /// Does a job that prints nothing and ends at once.
    pub fn ask(&mut self, job: Job) -> Option<Report> {
        self.send(&Command::Job(job));
        self.news.iter().find_map(|news| if let News::Done(report) = news { Some(report) } else { None })
    }

    /// Drops all variables, newest first, and ends the worker. What destructors print goes to `frontend`.
    pub fn close(mut self, frontend: &Frontend) {
        self.target.lock().unwrap().frontend = Some(frontend.clone());
        farewell::hang_up(&self.socket);
        self.cause_of_death();
        // The pump hangs up when it has published the last text.
        while self.news.recv_timeout(PATIENCE).is_ok() {}
    }

    /// Whether the worker has ended between cells, and how.
    pub fn death(&mut self) -> Option<Death> {
        self.process.try_wait().ok()?.map(|_| Death::Crashed(self.cause_of_death()))
    }

    fn send(&self, command: &Command) {
        // If the worker is gone, the pump hangs up, and that is where it is noticed.
        let _ = protocol::send(&self.socket, command);
    }

    fn cause_of_death(&mut self) -> String {
        kill_group(Pid::from_child(&self.process));
        let Ok(status) = self.process.wait() else { return "ended".to_owned() };
        match status.signal().and_then(Signal::from_named_raw) {
            Some(Signal::ABORT) => "aborted".to_owned(),
            Some(Signal::SEGV | Signal::BUS) => "made an invalid memory access".to_owned(),
            Some(Signal::KILL) => "was killed, perhaps for lack of memory".to_owned(),
            _ => format!("ended with {status}"),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.cause_of_death();
    }
}

//! The one owner of output order: a thread that reads the worker's stdout, stderr and events.
//!
//! The worker flushes, sends an event and waits. Emptying both pipes before handling the event
//! therefore puts it after all that was printed before it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jupyter_protocol::InputRequest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::comms::OpenComms;
use super::flood::Flood;
use super::printed::{Piece, Printed};
use crate::jupyter::{Frontend, Stdio};
use crate::protocol::{self, Command, Event, Forms, Report};
use crate::source::Units;
use crate::text::Utf8Stream;

/// Text is held this long, so that a loop of prints makes few messages.
const BATCH: Duration = Duration::from_millis(30);
/// Or until there are this many bytes of it.
const MAX_BATCH: usize = 1 << 20;

/// Text that a widget holds back is cut after about this many bytes.
const MAX_HELD: usize = 1 << 16;

/// Where output goes.
#[derive(Default)]
pub struct Target {
    pub frontend: Option<Frontend>,
    pub is_running: bool,
}

pub enum News {
    Input(InputRequest),
    Done(Report),
}

pub struct Pump {
    stdout: Pipe,
    stderr: Pipe,
    events: BufReader<UnixStream>,
    target: Arc<Mutex<Target>>,
    units: Units,
    news: Sender<News>,
    /// Keeps this worker's display ids apart from those of earlier workers in the same notebook.
    display_prefix: String,
    printed: Printed,
    /// Of stdout and stderr, since a job last started or ended.
    floods: [Flood; 2],
    was_running: bool,
    prompt: Option<InputRequest>,
    /// What `evcxr_display` has printed, once the last expression is being shown.
    result: Option<Forms>,
    comms: OpenComms,
    /// What has been printed while a widget holds it back.
    held: Option<String>,
}

impl Pump {
    pub fn new(
        worker: &mut Child,
        events: UnixStream,
        target: Arc<Mutex<Target>>,
        units: Units,
        news: Sender<News>,
    ) -> Result<Self> {
        Ok(Self {
            stdout: Pipe::new(worker.stdout.take().context("stdout is piped")?.into()),
            stderr: Pipe::new(worker.stderr.take().context("stderr is piped")?.into()),
            events: BufReader::new(events),
            target,
            units,
            news,
            display_prefix: uuid::Uuid::new_v4().to_string(),
            printed: Printed::default(),
            floods: [Stdio::Stdout, Stdio::Stderr].map(Flood::new),
            was_running: false,
            prompt: None,
            result: None,
            comms: OpenComms::default(),
            held: None,
        })
    }

    /// Returns when the worker has ended.
    pub fn run(mut self) {
        while self.step().is_ok() {}
        self.publish_text(true);
        self.floods.iter_mut().for_each(Flood::restart);
    }

    fn step(&mut self) -> Result<()> {
        let mut due = None;
        loop {
            let wait = due.map(|due: Instant| due.saturating_duration_since(Instant::now()));
            if wait == Some(Duration::ZERO) || self.stdout.bytes.len() + self.stderr.bytes.len() > MAX_BATCH {
                self.publish_text(false);
                return Ok(());
            }
            if self.wait_for_event(wait)? {
                let event = protocol::receive(&mut self.events)?;
                return self.handle(event);
            }
            due.get_or_insert_with(|| {
                Instant::now() + self.floods.iter().map(Flood::pause).fold(BATCH, Duration::max)
            });
        }
    }

    /// Reads the pipes as they fill, and says whether an event has arrived.
    fn wait_for_event(&mut self, timeout: Option<Duration>) -> Result<bool> {
        if !self.events.buffer().is_empty() {
            return Ok(true);
        }
        let mut watched = vec![PollFd::new(self.events.get_ref(), PollFlags::IN)];
        let pipes = [&self.stdout, &self.stderr].into_iter().filter(|pipe| pipe.is_open);
        watched.extend(pipes.map(|pipe| PollFd::new(&pipe.file, PollFlags::IN)));
        let timeout = timeout.map(Timespec::try_from).transpose()?;
        rustix::io::retry_on_intr(|| poll(&mut watched, timeout.as_ref()))?;
        let has_event = !watched[0].revents().is_empty();
        self.stdout.drain();
        self.stderr.drain();
        Ok(has_event)
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        self.publish_text(matches!(event, Event::Done(_) | Event::HoldPrinted(_)));
        if matches!(event, Event::Done(_) | Event::ClearOutput { .. }) {
            self.floods.iter_mut().for_each(Flood::restart);
            self.was_running &= !matches!(event, Event::Done(_));
        }
        let mut target = self.target.lock().unwrap();
        let mut answer = None;
        match (event, &target.frontend) {
            (Event::Done(mut report), _) => {
                let printed_result = self.result.take().filter(|forms| !forms.is_empty());
                report.result = report.result.map(|forms| self.with_cell_lines(forms)).or(printed_result);
                target.is_running = false;
                return Ok(self.news.send(News::Done(report))?);
            }
            (Event::Input, _) if target.is_running => {
                let request =
                    self.prompt.take().unwrap_or(InputRequest { prompt: String::new(), password: false });
                return Ok(self.news.send(News::Input(request))?);
            }
            (Event::Presenting, _) => self.result = Some(Forms::new()),
            (Event::Display { id, forms, update }, Some(frontend)) => {
                let (id, forms) = (format!("{}-{id}", self.display_prefix), self.with_cell_lines(forms));
                if update { frontend.update_display(&id, forms) } else { frontend.display(Some(&id), forms) }
            }
            (Event::ClearOutput { wait }, Some(frontend)) => frontend.clear_output(wait),
            (Event::Comm(event), Some(frontend)) => self.comms.forward(event, frontend),
            (Event::HoldPrinted(hold), _) => {
                answer = std::mem::replace(&mut self.held, hold.then(String::new))
            }
            _ => {}
        }
        Ok(protocol::send(self.events.get_ref(), &Command::Acknowledge(answer))?)
    }

    /// A profile or a graph names places in generated code.
    fn with_cell_lines(&self, forms: Forms) -> Forms {
        forms.into_iter().map(|(mime, content)| (mime, self.units.translate(&content))).collect()
    }

    fn publish_text(&mut self, is_end: bool) {
        let (stdout, stderr) = (self.stdout.take(is_end), self.stderr.take(is_end));
        if let Some(held) = &mut self.held {
            if held.len() <= MAX_HELD {
                *held += &(stdout + &self.units.translate(&stderr));
            }
            if held.len() > MAX_HELD {
                held.truncate(held.floor_char_boundary(MAX_HELD));
                *held += "… (cut at 64 KiB)";
            }
            return;
        }
        let pieces = self.printed.split(&stdout, is_end);
        let Some(frontend) = self.target.lock().unwrap().frontend.clone() else {
            // Only a worker that fails to start prints before its first job.
            return eprint!("{stdout}{stderr}");
        };
        if !self.was_running && self.target.lock().unwrap().is_running {
            self.was_running = true;
            self.floods.iter_mut().for_each(Flood::restart);
        }
        for piece in pieces {
            match (piece, &mut self.result) {
                (Piece::Text(text), _) => self.floods[0].print(&frontend, &self.units.translate(&text)),
                (Piece::Prompt(request), _) => self.prompt = Some(request),
                (Piece::Content(mime, content), Some(result))
                    if result.iter().all(|(seen, _)| *seen != mime) =>
                {
                    result.push((mime, content));
                }
                // A second block of one type is a second thing to show, and the last is the result.
                (Piece::Content(mime, content), Some(result)) => {
                    frontend.display(None, std::mem::replace(result, vec![(mime, content)]));
                }
                (Piece::Content(mime, content), None) => frontend.display(None, vec![(mime, content)]),
            }
        }
        if !stderr.is_empty() {
            self.floods[1].print(&frontend, &self.units.translate(&stderr));
        }
    }
}

struct Pipe {
    file: File,
    is_open: bool,
    bytes: Vec<u8>,
    decoder: Utf8Stream,
}

impl Pipe {
    fn new(descriptor: OwnedFd) -> Self {
        rustix::io::ioctl_fionbio(&descriptor, true).expect("a pipe can be non-blocking");
        Self { file: descriptor.into(), is_open: true, bytes: Vec::new(), decoder: Utf8Stream::default() }
    }

    /// Reads what is in the pipe. The limit, above any pipe's size, keeps a tireless printer from starving events.
    fn drain(&mut self) {
        const LIMIT: usize = 1 << 20;
        self.is_open = match (&self.file).take(LIMIT as u64).read_to_end(&mut self.bytes) {
            Ok(count) => count == LIMIT,
            Err(error) => error.kind() == io::ErrorKind::WouldBlock,
        };
    }

    fn take(&mut self, is_end: bool) -> String {
        self.drain();
        self.decoder.decode(&std::mem::take(&mut self.bytes), is_end)
    }
}

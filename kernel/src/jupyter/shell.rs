//! Requests on the shell channel.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use jupyter_protocol::{
    CompleteRequest, ExecuteInput, ExecuteRequest, InspectRequest, IsCompleteReply, IsCompleteRequest,
};
use serde_json::{Map, Value, json};

use super::comms::{Comms, is_move};
use super::frontend::mime_bundle;
use super::history::History;
use super::iopub::Publisher;
use super::server::{refusal, shutdown_reply, unsupported, wait};
use super::wire::{Message, Session};
use super::{CommEvent, Completeness, Completions, Deferred, Frontend, Language};
use crate::interrupt::Interrupt;

const FINISHED: &str = "inproc://finished";
/// After an error, requests that arrive within this many milliseconds of each other count as queued.
const QUEUE_GAP: i64 = 10;

pub struct Shell<L> {
    context: zmq::Context,
    socket: zmq::Socket,
    /// Deferred work sends its request back here, with the reply as its content.
    finished: zmq::Socket,
    stdin: Arc<Mutex<zmq::Socket>>,
    session: Session,
    publisher: Publisher,
    language: L,
    interrupt: Interrupt,
    history: History,
    comms: Comms,
    /// Requests that were waiting when a cell failed.
    behind_error: VecDeque<Message>,
    /// A request that was read while looking for more moves.
    behind_moves: Option<Message>,
}

enum Reply {
    Now(Value),
    Later(Deferred<Value>),
}

impl<L: Language> Shell<L> {
    pub fn new(
        context: &zmq::Context,
        socket: zmq::Socket,
        stdin: zmq::Socket,
        session: Session,
        publisher: Publisher,
        language: L,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let finished = context.socket(zmq::PULL)?;
        finished.bind(FINISHED)?;
        Ok(Self {
            context: context.clone(),
            socket,
            finished,
            stdin: Arc::new(Mutex::new(stdin)),
            session,
            comms: Comms::new(publisher.clone()),
            publisher,
            language,
            interrupt,
            history: History::default(),
            behind_error: VecDeque::new(),
            behind_moves: None,
        })
    }

    /// Returns when the kernel is to shut down.
    pub fn serve(&mut self) -> Result<()> {
        loop {
            let is_aborted = !self.behind_error.is_empty();
            let Some(request) = self.next_request()? else { continue };
            self.publisher.busy(&request);
            let reply = match request.kind() {
                // With an `execution_count`, JupyterLab would mark the cell as run.
                "execute_request" if is_aborted => Ok(Reply::Now(json!({ "status": "aborted" }))),
                _ => self.handle(&request),
            };
            match reply.unwrap_or_else(|error| Reply::Now(refusal(error.to_string()))) {
                Reply::Now(content) => self.finish(&request, content)?,
                Reply::Later(work) => self.defer(request.clone(), work)?,
            }
            if request.kind() == "shutdown_request" {
                return Ok(());
            }
        }
    }

    fn next_request(&mut self) -> Result<Option<Message>> {
        if let Some(request) = self.behind_error.pop_front().or_else(|| self.behind_moves.take()) {
            return Ok(Some(request));
        }
        let [has_request, has_finished] = wait([&self.socket, &self.finished])?;
        if has_finished {
            let request = self.session.receive(&self.finished)?;
            self.finish(&request, request.content.clone())?;
        }
        Ok(has_request.then(|| self.session.receive_request(&self.socket)).flatten())
    }

    fn finish(&self, request: &Message, content: Value) -> Result<()> {
        self.session.answer(&self.socket, request, content)?;
        self.publisher.idle(request);
        Ok(())
    }

    fn defer(&self, request: Message, work: Deferred<Value>) -> Result<()> {
        let socket = self.context.socket(zmq::PUSH)?;
        socket.connect(FINISHED)?;
        let session = self.session.clone();
        std::thread::spawn(move || session.send(&socket, &Message { content: work(), ..request }));
        Ok(())
    }

    fn handle(&mut self, request: &Message) -> Result<Reply> {
        let content = request.content.clone();
        Ok(match request.kind() {
            "execute_request" => Reply::Now(self.execute(request)?),
            "complete_request" => {
                let CompleteRequest { code, cursor_pos } = serde_json::from_value(content)?;
                let work = self.language.complete(&code, byte_offset(&code, cursor_pos));
                Reply::Later(Box::new(move || complete_reply(&code, work())))
            }
            "inspect_request" => {
                let InspectRequest { code, cursor_pos, .. } = serde_json::from_value(content)?;
                let work = self.language.inspect(&code, byte_offset(&code, cursor_pos));
                Reply::Later(Box::new(move || {
                    let forms = work();
                    let (found, data) = (forms.is_some(), mime_bundle(forms.unwrap_or_default()));
                    json!({ "status": "ok", "found": found, "data": data, "metadata": {} })
                }))
            }
            "is_complete_request" => {
                let IsCompleteRequest { code } = serde_json::from_value(content)?;
                Reply::Now(match self.language.completeness(&code) {
                    Completeness::Incomplete => json!(IsCompleteReply::incomplete("    ".to_owned())),
                    status => json!({ "status": status }),
                })
            }
            "history_request" => {
                let history = self.history.query(&serde_json::from_value(content)?);
                Reply::Now(json!({ "status": "ok", "history": history }))
            }
            "kernel_info_request" => Reply::Now(json!(self.language.info())),
            "comm_info_request" => Reply::Now(self.comms.info(content["target_name"].as_str())),
            "comm_msg" | "comm_close" => {
                self.pass_to_widgets(request);
                Reply::Now(Value::Null)
            }
            "comm_open" => {
                self.publisher.publish(
                    request,
                    "comm_close",
                    json!({ "comm_id": content["comm_id"], "data": {} }),
                );
                Reply::Now(Value::Null)
            }
            "shutdown_request" => Reply::Now(shutdown_reply(&content)),
            other => Reply::Now(unsupported(other)),
        })
    }

    /// Delivers `first` together with the moves that are waiting behind it, so that only the last is drawn.
    fn pass_to_widgets(&mut self, first: &Message) {
        let mut later = Vec::new();
        while is_move(first) && self.behind_error.is_empty() && self.socket.poll(zmq::POLLIN, 0) == Ok(1) {
            match self.session.receive_request(&self.socket) {
                Some(message) if is_move(&message) => later.push(message),
                other => {
                    self.behind_moves = other;
                    break;
                }
            }
        }
        later.iter().for_each(|message| self.publisher.busy(message));
        let events = [first].into_iter().chain(&later).filter_map(|message| self.comms.receive(message));
        self.deliver(events.collect(), later.last().unwrap_or(first));
        later.iter().for_each(|message| self.publisher.idle(message));
    }

    fn deliver(&mut self, events: Vec<CommEvent>, request: &Message) {
        if !events.is_empty() {
            self.interrupt.reset();
            let frontend = self.frontend(request);
            self.language.deliver(events, &frontend);
        }
    }

    fn frontend(&self, request: &Message) -> Frontend {
        let (publisher, comms) = (Some(self.publisher.clone()), Some(self.comms.clone()));
        Frontend { request: Arc::new(request.clone()), publisher, stdin: None, comms }
    }

    fn execute(&mut self, message: &Message) -> Result<Value> {
        let defaults = json!({ "silent": false, "store_history": true, "user_expressions": {} });
        let request: ExecuteRequest = serde_json::from_value(merged(defaults, message.content.clone()))?;
        let number = (request.store_history && !request.silent).then_some(self.history.count() + 1);
        let count = number.unwrap_or(self.history.count());
        let frontend = Frontend {
            publisher: (!request.silent).then(|| self.publisher.clone()),
            stdin: request.allow_stdin.then(|| (self.session.clone(), self.stdin.clone())),
            ..self.frontend(message)
        };
        let outdated = self.comms.outdated_by(message).into_iter().map(|id| CommEvent::Close { id });
        self.deliver(outdated.collect(), message);
        self.interrupt.reset();
        frontend.publish(
            "execute_input",
            ExecuteInput { code: request.code.clone(), execution_count: count.into() },
        );

        let outcome =
            self.language.execute(&request.code, number, &frontend).map(|forms| forms.map(mime_bundle));
        if number.is_some() {
            let text = outcome.iter().flatten().find_map(|data| data["text/plain"].as_str());
            self.history.record(request.code, text.map(str::to_owned));
        }
        match outcome {
            Ok(result) => {
                if let Some(data) = result {
                    let content = json!({ "execution_count": count, "data": data, "metadata": {} });
                    frontend.publish("execute_result", content);
                }
                let expressions = request.user_expressions.into_iter().flatten();
                let values: Map<_, _> =
                    expressions.map(|(name, code)| (name, self.evaluate(&code))).collect();
                Ok(
                    json!({ "status": "ok", "execution_count": count, "user_expressions": values, "payload": [] }),
                )
            }
            Err(error) => {
                frontend.publish("error", &error);
                // Before the reply, so that a request sent in answer to it is never taken for a queued one.
                while request.stop_on_error
                    && !request.silent
                    && self.socket.poll(zmq::POLLIN, QUEUE_GAP) == Ok(1)
                {
                    self.behind_error.extend(self.session.receive_request(&self.socket));
                }
                Ok(merged(json!({ "status": "error", "execution_count": count }), json!(error)))
            }
        }
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        match self.language.execute(expression, None, &Frontend::silent()) {
            Ok(forms) => {
                json!({ "status": "ok", "data": mime_bundle(forms.unwrap_or_default()), "metadata": {} })
            }
            Err(error) => merged(json!({ "status": "error" }), json!(error)),
        }
    }
}

fn merged(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}

/// Jupyter counts code points.
fn byte_offset(code: &str, cursor: usize) -> usize {
    code.char_indices().nth(cursor).map_or(code.len(), |(offset, _)| offset)
}

fn complete_reply(code: &str, Completions { replaces, matches }: Completions) -> Value {
    let [start, end] =
        [replaces.start, replaces.end].map(|at| code[..code.floor_char_boundary(at)].chars().count());
    let kinds =
        matches.iter().map(|(text, kind)| json!({ "start": start, "end": end, "text": text, "type": kind }));
    json!({
        "status": "ok",
        "matches": matches.iter().map(|(text, _)| text).collect::<Vec<_>>(),
        "cursor_start": start,
        "cursor_end": end,
        "metadata": { "_jupyter_types_experimental": kinds.collect::<Vec<_>>() },
    })
}

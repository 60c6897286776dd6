//! The IOPub socket, and the one thread that owns it.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use jupyter_protocol::{IoPubWelcome, Status};
use serde::Serialize;
use serde_json::json;

use super::wire::{Message, Session};

const QUEUE: &str = "inproc://iopub";

/// Publishes from any thread, in the order of the calls.
#[derive(Clone)]
pub struct Publisher {
    session: Session,
    queue: Arc<Mutex<zmq::Socket>>,
}

impl Publisher {
    pub fn start(context: &zmq::Context, iopub: zmq::Socket, session: &Session) -> Result<Self> {
        let (queue, queued) = (context.socket(zmq::PUSH)?, context.socket(zmq::PULL)?);
        queued.bind(QUEUE)?;
        queue.connect(QUEUE)?;
        let own_session = session.clone();
        std::thread::spawn(move || forward(&queued, &iopub, &own_session));
        Ok(Self { session: session.clone(), queue: Arc::new(Mutex::new(queue)) })
    }

    pub fn publish(&self, request: &Message, kind: &str, content: impl Serialize) {
        self.send(&self.message(request, kind, content));
    }

    /// A message to publish as an effect of `request`.
    pub fn message(&self, request: &Message, kind: &str, content: impl Serialize) -> Message {
        Message { route: vec![kind.into()], ..self.session.reply(request, kind, json!(content)) }
    }

    pub fn send(&self, message: &Message) {
        let queue = self.queue.lock().expect("sending does not panic");
        if let Err(error) = self.session.send(&queue, message) {
            eprintln!("tensorbook: cannot publish {}: {error}", message.kind());
        }
    }

    pub fn busy(&self, request: &Message) {
        self.publish(request, "status", Status::busy());
    }

    pub fn idle(&self, request: &Message) {
        self.publish(request, "status", Status::idle());
    }
}

fn forward(queued: &zmq::Socket, iopub: &zmq::Socket, session: &Session) -> Result<()> {
    loop {
        let [subscribed, has_message] = super::server::wait([iopub, queued])?;
        if subscribed && let [1, topic @ ..] = iopub.recv_bytes(0)?.as_slice() {
            let welcome = IoPubWelcome::new(String::from_utf8_lossy(topic).into_owned());
            let message = session.message("iopub_welcome", json!(welcome));
            session.send(iopub, &Message { route: vec![topic.to_vec()], ..message })?;
        }
        if has_message {
            iopub.send_multipart(queued.recv_multipart(0)?, 0)?;
        }
    }
}

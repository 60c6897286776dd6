//! Signed messages on ZeroMQ sockets, for kernels and clients alike.

use anyhow::{Context, Result, bail};
use hmac::{Hmac, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

/// The version of the messaging specification that is implemented.
pub const PROTOCOL_VERSION: &str = "5.5";
const DELIMITER: &[u8] = b"<IDS|MSG>";

/// One message. Headers stay JSON, so that a reply echoes fields that we do not know.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// Routing identities, or the topic on IOPub.
    pub route: Vec<Vec<u8>>,
    pub header: Value,
    pub parent: Value,
    /// Null stands for none.
    pub metadata: Value,
    pub content: Value,
    pub buffers: Vec<Vec<u8>>,
}

impl Message {
    /// The `msg_type`.
    pub fn kind(&self) -> &str {
        self.header["msg_type"].as_str().unwrap_or_default()
    }
}

/// One end of a conversation: it names, signs and checks messages.
#[derive(Clone)]
pub struct Session {
    id: String,
    /// `None` when the connection file has an empty key, which turns signing off.
    mac: Option<Hmac<Sha256>>,
}

impl Session {
    pub fn new(key: &str) -> Self {
        let mac =
            (!key.is_empty()).then(|| Hmac::new_from_slice(key.as_bytes()).expect("any key length fits"));
        Self { id: uuid::Uuid::new_v4().to_string(), mac }
    }

    /// A message with a fresh header, and no parent or route.
    pub fn message(&self, kind: &str, content: Value) -> Message {
        let header = json!({
            "msg_id": uuid::Uuid::new_v4().to_string(),
            "session": self.id,
            "username": "tensorbook",
            "date": chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true),
            "msg_type": kind,
            "version": PROTOCOL_VERSION,
        });
        Message { header, parent: json!({}), content, ..Message::default() }
    }

    /// A message that answers `request` and is routed to its sender.
    pub fn reply(&self, request: &Message, kind: &str, content: Value) -> Message {
        Message {
            route: request.route.clone(),
            parent: request.header.clone(),
            ..self.message(kind, content)
        }
    }

    pub fn send(&self, socket: &zmq::Socket, message: &Message) -> Result<()> {
        let body = [
            serde_json::to_vec(&message.header)?,
            serde_json::to_vec(&message.parent)?,
            if message.metadata.is_null() { b"{}".to_vec() } else { serde_json::to_vec(&message.metadata)? },
            serde_json::to_vec(&message.content)?,
        ];
        let signature = self.digest(&body).map(|mac| hex::encode(mac.finalize().into_bytes()));
        let envelope = [DELIMITER.to_vec(), signature.unwrap_or_default().into_bytes()];
        let frames = message.route.iter().chain(&envelope).chain(&body).chain(&message.buffers);
        Ok(socket.send_multipart(frames, 0)?)
    }

    /// Waits for one message. A malformed or wrongly signed one is an error, and is consumed.
    pub fn receive(&self, socket: &zmq::Socket) -> Result<Message> {
        let mut route = socket.recv_multipart(0)?;
        let delimiter =
            route.iter().position(|frame| frame == DELIMITER).context("message has no delimiter")?;
        let frames = route.split_off(delimiter);
        let [_, signature, header, parent, metadata, content, buffers @ ..] = frames.as_slice() else {
            bail!("message has too few frames");
        };
        if let Some(mac) = self.digest(&frames[2..6])
            && mac.verify_slice(&hex::decode(signature).unwrap_or_default()).is_err()
        {
            bail!("message has a wrong signature");
        }
        Ok(Message {
            route,
            header: serde_json::from_slice(header)?,
            parent: serde_json::from_slice(parent)?,
            metadata: serde_json::from_slice(metadata).unwrap_or_default(),
            content: serde_json::from_slice(content)?,
            buffers: buffers.to_vec(),
        })
    }

    /// Like [`Self::receive`], for a server, which drops what it cannot trust.
    pub fn receive_request(&self, socket: &zmq::Socket) -> Option<Message> {
        self.receive(socket).inspect_err(|error| eprintln!("tensorbook: dropped a message: {error}")).ok()
    }

    /// Sends the reply that a request calls for. Other messages get none.
    pub fn answer(&self, socket: &zmq::Socket, request: &Message, content: Value) -> Result<()> {
        match request.kind().strip_suffix("_request") {
            Some(name) => self.send(socket, &self.reply(request, &format!("{name}_reply"), content)),
            None => Ok(()),
        }
    }

    fn digest(&self, body: &[Vec<u8>]) -> Option<Hmac<Sha256>> {
        self.mac.clone().map(|mac| body.iter().fold(mac, Mac::chain_update))
    }
}

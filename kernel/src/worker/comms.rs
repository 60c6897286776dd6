//! The worker's widgets: messages for them, and closing them when the worker ends.

use std::collections::HashMap;

use super::Worker;
use crate::interrupt::Interrupt;
use crate::jupyter::Frontend;
use crate::protocol::{CommEvent, Job};

impl Worker {
    /// Hands events to the widgets, and waits for their answers.
    pub fn deliver(&mut self, events: Vec<CommEvent>, frontend: &Frontend, interrupt: &Interrupt) {
        let last_cell = self.target.lock().unwrap().frontend.clone();
        if self.run(Job::Comms(events), frontend, interrupt).is_err() {
            // A widget has no output for errors, so it is the next cell that finds the worker gone and says so.
            self.cause_of_death();
        }
        // Threads that the last cell left running go on printing there.
        self.target.lock().unwrap().frontend = last_cell;
    }
}

/// The comms that one worker has open, each with the client that it was opened for.
#[derive(Default)]
pub(super) struct OpenComms(HashMap<String, Frontend>);

impl OpenComms {
    pub fn forward(&mut self, event: CommEvent, frontend: &Frontend) {
        match &event {
            CommEvent::Open { id, .. } => drop(self.0.insert(id.clone(), frontend.clone())),
            CommEvent::Close { id } => drop(self.0.remove(id)),
            CommEvent::Message { .. } => {}
        }
        frontend.comm(event);
    }
}

impl Drop for OpenComms {
    fn drop(&mut self) {
        for (id, frontend) in self.0.drain() {
            frontend.comm(CommEvent::Close { id });
        }
    }
}

//! Starts the next cell's compiler while this cell's is at work.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::pipeline::{Entry, Pipeline, Recipe};
use crate::memory;

/// A waiting rustc takes more memory than all the rest of an idle kernel, so it waits only while someone is working.
const PATIENCE: Duration = Duration::from_mins(5);
/// It gives way as soon as less than this is free.
const MEMORY_NEEDED: usize = 1 << 30;
const MEMORY_CHECKS: Duration = Duration::from_secs(1);

pub struct Standby {
    orders: Sender<Recipe>,
    pipelines: Receiver<Result<Pipeline>>,
}

impl Standby {
    pub fn start() -> Self {
        let ((orders, ordered), (deliver, pipelines)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || supply(&ordered, &deliver));
        Self { orders, pipelines }
    }

    pub fn take(&self, recipe: &Recipe) -> Result<Pipeline> {
        self.orders.send(recipe.clone())?;
        self.pipelines.recv()?
    }
}

/// Cells with and without line tables need a compiler each.
const VARIANTS: usize = 2;

fn supply(orders: &Receiver<Recipe>, deliver: &Sender<Result<Pipeline>>) {
    // Each with what it was started for, oldest first.
    let mut waiting: Vec<(String, Pipeline)> = Vec::new();
    let mut last_order = Instant::now();
    loop {
        let recipe = match orders.recv_timeout(if waiting.is_empty() { Duration::MAX } else { MEMORY_CHECKS })
        {
            Ok(recipe) => recipe,
            Err(RecvTimeoutError::Timeout) => {
                if last_order.elapsed() > PATIENCE
                    || memory::available_bytes().is_some_and(|free| free < MEMORY_NEEDED)
                {
                    waiting.clear();
                }
                continue;
            }
            Err(RecvTimeoutError::Disconnected) => return,
        };
        last_order = Instant::now();
        let start = || Pipeline::start(&recipe, Entry::Included);
        let identity = format!("{} {:?}", recipe.identity(), recipe.environment);
        let ready = waiting.extract_if(.., |(made_for, _)| *made_for == identity).next();
        let ready = ready.map(|(_, pipeline)| pipeline).filter(Pipeline::is_intact);
        if deliver.send(ready.map_or_else(start, Ok)).is_ok() {
            waiting.extend(start().map(|pipeline| (identity, pipeline)));
            waiting.drain(..waiting.len().saturating_sub(VARIANTS));
        }
    }
}

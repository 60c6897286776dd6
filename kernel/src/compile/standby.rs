//! Starts the next cell's compiler while this cell's is at work.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use anyhow::Result;

use super::pipeline::{Entry, Pipeline, Recipe};

/// A waiting rustc takes more memory than all the rest of an idle kernel, so it does not wait long.
const PATIENCE: Duration = Duration::from_millis(750);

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

fn supply(orders: &Receiver<Recipe>, deliver: &Sender<Result<Pipeline>>) {
    let mut waiting: Option<(String, Pipeline)> = None;
    loop {
        let recipe = match orders.recv_timeout(if waiting.is_some() { PATIENCE } else { Duration::MAX }) {
            Ok(recipe) => recipe,
            Err(RecvTimeoutError::Timeout) => {
                waiting = None;
                continue;
            }
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let start = || Pipeline::start(&recipe, Entry::Included);
        let identity = format!("{} {:?}", recipe.identity(), recipe.environment);
        let ready =
            waiting.take().filter(|(made_for, pipeline)| *made_for == identity && pipeline.is_intact());
        if deliver.send(ready.map_or_else(start, |(_, pipeline)| Ok(pipeline))).is_ok() {
            waiting = start().ok().map(|pipeline| (identity, pipeline));
        }
    }
}

//! The user's requests to stop, counted since the current request began.

use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard};

use rustix::process::{Pid, Signal, kill_process_group};

#[derive(Clone, Default)]
pub struct Interrupt(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    count: usize,
    victim: Option<Pid>,
}

impl Interrupt {
    pub fn raise(&self) {
        let mut state = self.state();
        state.count += 1;
        state.victim.inspect(|&group| kill_group(group));
    }

    pub fn reset(&self) {
        self.state().count = 0;
    }

    pub fn count(&self) -> usize {
        self.state().count
    }

    /// Fails with [`Interrupted`] if the user has asked to stop.
    pub fn check(&self) -> Result<(), Interrupted> {
        if self.count() == 0 { Ok(()) } else { Err(Interrupted) }
    }

    /// Runs `wait`, during which an interrupt kills the process group that `child` leads.
    pub fn supervise<T>(
        &self,
        child: &mut Child,
        wait: impl FnOnce(&mut Child) -> T,
    ) -> Result<T, Interrupted> {
        let group = Pid::from_child(child);
        self.state().victim = Some(group);
        if self.count() > 0 {
            kill_group(group);
        }
        let result = wait(child);
        self.state().victim = None;
        self.check().map(|()| result)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

/// Kills a process group, which may have ended already.
pub fn kill_group(leader: Pid) {
    let _ = kill_process_group(leader, Signal::KILL);
}

#[derive(Debug)]
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the cell was interrupted")
    }
}

impl std::error::Error for Interrupted {}

//! Where a tensor's memory lives.

use std::fmt;

/// A place that holds tensors and computes on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Device {
    /// Main memory and the CPU's cores.
    #[default]
    Cpu,
    /// A simulated accelerator, with its own memory and queue.
    Sim(usize),
    /// An NVIDIA GPU.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.pad("cpu"),
            Self::Sim(ordinal) => f.pad(&format!("sim:{ordinal}")),
            Self::Cuda(ordinal) => f.pad(&format!("cuda:{ordinal}")),
        }
    }
}

//! Streams, events, counters and settings of the devices that have their own memory and queue.
//!
//! An op on such a device returns as soon as its work is queued. Reading a value waits for it.
//!
//! ```
//! use tensorbook::prelude::*;
//!
//! let device = Device::Sim(0);
//! let x = Tensor::ones([256]).to(device);
//! assert_eq!(x.to_vec::<f32>().len(), 256);
//! assert_eq!(device.stats()?.downloaded_bytes, 1024);
//! # Ok::<(), tensorbook::Error>(())
//! ```

pub mod cuda;
pub(crate) mod device;
mod stream;
mod transfer;

use std::sync::Once;
use std::time::Duration;

pub use stream::{Event, Stream};

pub use crate::backend::accelerator::Stats;
use crate::backend::{self, accelerator, sim};
use crate::base::error::ensure;
use crate::{Device, Result};

/// Waits for every device in use, and returns the first failure of their queued work. It starts no device.
pub fn synchronize_all() -> Result<()> {
    backend::synchronize_busy()
}

impl Device {
    /// The first CUDA device if it can be used, else the CPU. If there is a GPU that cannot, it says why once.
    pub fn best() -> Self {
        static WARNED: Once = Once::new();
        let Err(error) = backend::cuda::start(0) else { return Self::Cuda(0) };
        if !backend::cuda::is_absent() {
            WARNED.call_once(|| eprintln!("Device::best() is the CPU, because {error}"));
        }
        Self::Cpu
    }

    /// Whether tensors can be put on this device. If not, [`synchronize`](Self::synchronize) says why.
    pub fn is_available(self) -> bool {
        backend::of(self).is_ok()
    }

    /// Waits until all the device's streams are done, and returns the first failure of their work.
    pub fn synchronize(self) -> Result<()> {
        backend::of(self)?.synchronize()
    }

    /// The device's counters of memory, launches and transfers. The CPU has none.
    pub fn stats(self) -> Result<Stats> {
        Ok(backend::accelerator(self)?.stats())
    }

    /// Starts the peak, and the counts of launches and transfers, afresh.
    pub fn reset_stats(self) -> Result<()> {
        backend::accelerator(self).map(accelerator::Accelerator::reset_stats)
    }

    /// Waits for the device, and frees the memory that is cached for later tensors.
    pub fn empty_cache(self) -> Result<()> {
        backend::accelerator(self)?.empty_cache()
    }

    /// Limits the bytes that tensors may take. A simulated device starts with 2 GiB, a GPU with all it has.
    pub fn set_capacity(self, nbytes: usize) -> Result<()> {
        backend::accelerator(self)?.set_capacity(nbytes)
    }

    /// Limits how fast a simulated device copies to and from the host. It starts at `12e9`.
    pub fn set_transfer_speed(self, bytes_per_second: f64) -> Result<()> {
        let is_positive = bytes_per_second > 0.0;
        ensure!(is_positive, "a transfer speed must be above 0, not {bytes_per_second}");
        sim::adjust(self, &|speeds| speeds.bytes_per_second = bytes_per_second)
    }

    /// Makes each kernel of a simulated device take at least this long. It starts at zero.
    pub fn set_kernel_time(self, least: Duration) -> Result<()> {
        sim::adjust(self, &|speeds| speeds.kernel_time = least)
    }
}

//! Streams and events.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::backend;
use crate::backend::accelerator::{Accelerator, DeviceStream, Marker};
use crate::base::error::ensure;
use crate::{Device, Result};

/// A queue of work on a device, which runs beside the device's other streams.
///
/// Streams cannot race. Work that touches a tensor waits, on the device, for the work of other streams that
/// it conflicts with.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let copies = Stream::new(Device::Sim(0))?;
/// let x = copies.run(|| Tensor::arange(3).to_async(Device::Sim(0)));
/// assert_eq!(x.flip(0).to_vec::<i64>(), [2, 1, 0]);
/// # Ok::<(), tensorbook::Error>(())
/// ```
pub struct Stream {
    device: &'static Accelerator,
    stream: Arc<DeviceStream>,
}

impl Stream {
    /// A stream that starts after the work that the device's default stream holds now.
    pub fn new(device: Device) -> Result<Self> {
        Self::open(device, None)
    }

    /// As [`new`](Self::new), with a name for timelines.
    pub fn named(device: Device, name: &str) -> Result<Self> {
        Self::open(device, Some(name))
    }

    fn open(device: Device, name: Option<&str>) -> Result<Self> {
        let device = backend::accelerator(device)?;
        Ok(Self { device, stream: device.open_stream(name)? })
    }

    /// The device that it belongs to.
    pub fn device(&self) -> Device {
        self.stream.device
    }

    /// Runs `body`, and queues here what this thread does on the device meanwhile.
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        let _entered = self.stream.enter();
        body()
    }

    /// Marks the end of the work queued here so far.
    pub fn record_event(&self) -> Result<Event> {
        Event::record(self.device, &self.stream)
    }

    /// Holds this stream's later work back until `event` has happened. The host does not wait.
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        event.check_is_on(self.device())?;
        self.stream.queue.wait_for(&event.marker)
    }

    /// Waits until the work queued here is done.
    pub fn synchronize(&self) -> Result<()> {
        self.device.block_on("synchronize", &|| self.stream.queue.drain())
    }
}

/// The work still queued goes on, and the default stream waits for it.
impl Drop for Stream {
    fn drop(&mut self) {
        // This fails only on a device that has stopped for good, which its next use reports.
        let _ = self.device.close_stream(&self.stream);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.stream.name.as_ref().map(|name| format!("{name:?} ")).unwrap_or_default();
        write!(f, "Stream({name}on {})", self.device())
    }
}

/// A point in a stream. It happens when the work queued before it is done.
#[derive(Clone)]
pub struct Event {
    device: &'static Accelerator,
    marker: Arc<dyn Marker>,
}

impl Device {
    /// Marks the end of the work queued so far on this thread's current stream.
    pub fn record_event(self) -> Result<Event> {
        let device = backend::accelerator(self)?;
        Event::record(device, &device.current_stream())
    }
}

impl Event {
    fn record(device: &'static Accelerator, stream: &DeviceStream) -> Result<Self> {
        Ok(Self { device, marker: stream.queue.mark(true)? })
    }

    /// Whether it has happened. This never waits.
    pub fn query(&self) -> bool {
        self.marker.is_reached()
    }

    /// Waits until it has happened.
    pub fn synchronize(&self) -> Result<()> {
        self.device.block_on("wait for event", &|| self.marker.wait())
    }

    /// Waits for both events, and gives the time on the device from this one to `end`; zero if `end` came first.
    pub fn elapsed_time(&self, end: &Self) -> Result<Duration> {
        end.check_is_on(self.device.device)?;
        self.device.block_on("wait for event", &|| self.marker.wait().and_then(|()| end.marker.wait()))?;
        end.marker.since(&*self.marker)
    }

    fn check_is_on(&self, device: Device) -> Result<()> {
        let own = self.device.device;
        ensure!(own == device, "the event is on {own}, not {device}; wait for it with synchronize()");
        Ok(())
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event(on {})", self.device.device)
    }
}

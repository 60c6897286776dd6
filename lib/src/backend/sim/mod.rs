//! A simulated accelerator: the CPU's kernels behind real queues, on memory that the host cannot read.
//!
//! Like a GPU, it has one engine for kernels and one for each direction of copy, which work at the same time.
#![allow(unsafe_code)]

mod queue;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use queue::SimQueue;

use super::accelerator::{
    Accelerator, Direction, Driver, Queue, Region, Slot, Transfer, Work, accesses, concrete, lock, pinned,
};
use super::cpu::Cpu;
use super::{Array, Backend, Kernel, Operand};
use crate::base::error::bail;
use crate::base::host::{Interrupted, interrupt_requested};
use crate::{DType, Device, Error, Layout, Result, Scalar, Storage};

const COUNT: usize = 8;
const DEFAULT_CAPACITY: usize = 2 << 30;
/// How often a simulated delay looks for an interrupt.
const NAP: Duration = Duration::from_millis(20);

static DEVICES: [Slot; COUNT] = [const { Slot::new() }; COUNT];

pub(crate) fn start(ordinal: usize) -> Result<&'static Accelerator> {
    let device = Device::Sim(ordinal);
    let Some(slot) = DEVICES.get(ordinal) else {
        bail!("there is no {device}; the simulated devices are sim:0 to sim:{}", COUNT - 1)
    };
    slot.get_or_start(|| {
        let hardware = Hardware { device, ..Hardware::default() };
        Accelerator::new(device, Box::new(Sim(Arc::new(hardware))), DEFAULT_CAPACITY)
    })
}

pub(crate) fn started() -> impl Iterator<Item = &'static Accelerator> {
    DEVICES.iter().filter_map(Slot::get)
}

/// Changes how slow a simulated device is, once the work already queued has run.
pub(crate) fn adjust(device: Device, change: &dyn Fn(&mut Speeds)) -> Result<()> {
    let Device::Sim(ordinal) = device else { bail!("only a Device::Sim has a speed to set, not {device}") };
    let accelerator = start(ordinal)?;
    accelerator.wait_until_idle()?;
    change(&mut lock(&concrete::<Sim>(&*accelerator.driver).0.speeds));
    Ok(())
}

/// The least time that work takes.
#[derive(Clone, Copy)]
pub(crate) struct Speeds {
    pub bytes_per_second: f64,
    pub kernel_time: Duration,
}

impl Default for Speeds {
    fn default() -> Self {
        // About what PCIe 3.0 x16 delivers.
        Self { bytes_per_second: 12e9, kernel_time: Duration::ZERO }
    }
}

/// What the queues of one device share.
#[derive(Default)]
struct Hardware {
    device: Device,
    speeds: Mutex<Speeds>,
    kernel_engine: Mutex<()>,
    copy_engines: [Mutex<()>; 2],
    fault: Mutex<Option<Error>>,
}

impl Hardware {
    /// # Safety
    /// Both ranges must be valid, and free of other writers.
    unsafe fn copy(&self, Transfer { direction, host, device, nbytes }: Transfer) {
        let (source, target) = if direction == Direction::Upload { (host, device) } else { (device, host) };
        let seconds = nbytes as f64 / lock(&self.speeds).bytes_per_second;
        let least = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        // SAFETY: the caller's promise, and the host's memory is not the device's.
        let copy =
            || unsafe { std::ptr::copy_nonoverlapping(source as *const u8, target as *mut u8, nbytes) };
        occupy(&self.copy_engines[direction as usize], least, copy);
    }

    fn run(&self, kernel: &Kernel, operands: &[Queued]) {
        let operands: Vec<Operand> = operands.iter().map(Queued::operand).collect();
        let least = lock(&self.speeds).kernel_time;
        occupy(&self.kernel_engine, least, || {
            let outcome = catch_unwind(AssertUnwindSafe(|| Cpu.launch(kernel, &operands)));
            if let Err(cause) = outcome.unwrap_or_else(|payload| Err(cause_of(&*payload))) {
                lock(&self.fault).get_or_insert(super::accelerator::fault(self.device, kernel.op(), cause));
            }
        });
    }
}

fn cause_of(panic: &(dyn Any + Send)) -> Error {
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    Error::new(if panic.is::<Interrupted>() {
        "it was interrupted"
    } else {
        message.unwrap_or("it panicked")
    })
}

/// Does `work` on an engine, and keeps that busy for `least` unless the user interrupts.
fn occupy(engine: &Mutex<()>, least: Duration, work: impl FnOnce()) {
    let (_engine, start) = (lock(engine), Instant::now());
    work();
    while let Some(left) = least.checked_sub(start.elapsed())
        && !interrupt_requested()
    {
        std::thread::sleep(left.min(NAP));
    }
}

/// An operand in a queue. As on a GPU it is a bare address, so a dropped tensor is freed at once.
enum Queued {
    Array(Storage, DType, Layout),
    Scalar(Scalar),
}

impl Queued {
    fn new(operand: &Operand) -> Self {
        match *operand {
            Operand::Scalar(value) => Self::Scalar(value),
            Operand::Array(Array { storage, dtype, layout }) => {
                let (address, nbytes) = (storage.as_ptr(), storage.nbytes());
                // SAFETY: the queue contract; only the queued kernel sees this storage.
                let alias = unsafe { Storage::from_owner(address, nbytes, Device::Cpu, true, Box::new(())) };
                Self::Array(alias, dtype, layout.clone())
            }
        }
    }

    fn operand(&self) -> Operand<'_> {
        match self {
            Self::Array(storage, dtype, layout) => Operand::Array(Array { storage, dtype: *dtype, layout }),
            Self::Scalar(value) => Operand::Scalar(*value),
        }
    }
}

struct Sim(Arc<Hardware>);

impl Driver for Sim {
    fn name(&self) -> &str {
        "simulated accelerator"
    }

    fn total_memory(&self) -> Option<usize> {
        None
    }

    fn allocate(&self, nbytes: usize) -> Result<Option<Region>> {
        pinned::host_region(nbytes).map(Some)
    }

    fn default_queue(&self) -> Result<Box<dyn Queue>> {
        self.new_queue()
    }

    fn new_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(SimQueue::spawn(self.0.clone())?))
    }

    fn launch(&self, device: &'static Accelerator, kernel: &Kernel, operands: &[Operand]) -> Result<()> {
        let arrays = operands.iter().filter(|operand| operand.storage().is_some()).map(Operand::array);
        let nbytes =
            arrays.map(|array| array.layout.numel() * array.dtype.size()).fold(0, usize::saturating_add);
        let (work, storages) = (Work::Kernel(kernel.name().into()), accesses(operands, kernel.outputs()));
        device.submit(work, &storages, &mut |queue| {
            let (kernel, operands) = (kernel.clone(), operands.iter().map(Queued::new).collect::<Vec<_>>());
            concrete::<SimQueue>(queue).push_kernel(nbytes, move |hardware| hardware.run(&kernel, &operands))
        })
    }

    fn take_fault(&self) -> Result<()> {
        lock(&self.0.fault).take().map_or(Ok(()), Err)
    }
}

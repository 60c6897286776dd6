//! A GPU's context, and the memory, streams and events in it.
//!
//! It is the device's primary context, and the default stream is the legacy one, so that tensors and the order
//! of work are shared with other CUDA libraries in the process.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags, CUresult};
use cudarc::driver::{DriverError, result as cu};

use super::libraries::driver_function;
use crate::backend::accelerator::{Direction, Marker, Queue, Region, Transfer, concrete};
use crate::{Device, Error, Result};

/// A handle of the driver's.
#[derive(Clone, Copy)]
pub(super) struct Handle<T>(pub T);

// SAFETY: the driver's handles may be used from any thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

#[derive(Clone, Copy)]
pub(super) struct Context {
    pub device: Device,
    raw: Handle<sys::CUcontext>,
}

impl Context {
    pub fn retain(device: Device, raw: sys::CUdevice) -> Result<Self> {
        // SAFETY: the driver gave `raw`. The context is never released.
        let raw = unsafe { cu::primary_ctx::retain(raw) }.map_err(|error| explain(device, error))?;
        Ok(Self { device, raw: Handle(raw) })
    }

    /// Calls the driver with this as the thread's context. The earlier one comes back afterwards, since it is
    /// also PyTorch's current device.
    pub fn call<R>(&self, call: impl FnOnce() -> Result<R, DriverError>) -> Result<R> {
        struct Pushed;
        impl Drop for Pushed {
            fn drop(&mut self) {
                // SAFETY: it takes off the context that was pushed below.
                unsafe { sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) };
            }
        }
        // SAFETY: the context lives for good.
        let pushed = unsafe { sys::cuCtxPushCurrent_v2(self.raw.0) }.result().map(|()| Pushed);
        pushed.and_then(|_pushed| call()).map_err(|error| explain(self.device, error))
    }

    /// Device memory, or `None` if there is too little.
    pub fn allocate(self, nbytes: usize) -> Result<Option<Region>> {
        // SAFETY: kernels may read uninitialised device memory; they just get unspecified values.
        let address = self.call(|| match unsafe { cu::malloc_sync(nbytes) } {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            outcome => outcome.map(Some),
        })?;
        Ok(address.map(|address| {
            // SAFETY: a region is dropped once, when no work needs it.
            self.region(address as usize, nbytes, |address| unsafe { cu::free_sync(address as u64) })
        }))
    }

    /// Zeroed main memory that every GPU can reach, at the same address as the host.
    pub fn allocate_page_locked(self, nbytes: usize) -> Result<Region> {
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the new memory has `nbytes`.
        let address = self.call(|| unsafe {
            cu::malloc_host(nbytes, flags).inspect(|address| address.cast::<u8>().write_bytes(0, nbytes))
        })?;
        // SAFETY: a region is dropped once, when no work needs it.
        Ok(self.region(address as usize, nbytes, |address| unsafe { cu::free_host(address as *mut c_void) }))
    }

    fn region(self, address: usize, nbytes: usize, free: Free) -> Region {
        Region { address, nbytes, _owner: Box::new(Resource { context: self, handle: address, free }) }
    }
}

type Free = fn(usize) -> Result<(), DriverError>;

/// Something of the driver's that is given back when this is dropped.
struct Resource {
    context: Context,
    handle: usize,
    free: Free,
}

impl Drop for Resource {
    fn drop(&mut self) {
        // This fails only in a context that has stopped for good.
        let _ = self.context.call(|| (self.free)(self.handle));
    }
}

#[cold]
pub(super) fn explain(device: Device, error: DriverError) -> Error {
    use CUresult::*;
    let advice = match error.0 {
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ASSERT => {
            "; a kernel has crashed, so the driver refuses this GPU until the program or notebook restarts. \
             Tensors on other devices are intact"
        }
        CUDA_ERROR_OUT_OF_MEMORY => "; drop some tensors and call empty_cache(), or close other programs",
        _ => "",
    };
    let text = error.error_string().unwrap_or_default().to_string_lossy();
    Error::new(format!("{device}: {text} ({:?}){advice}", error.0)).with_kind(crate::ErrorKind::Device)
}

pub(super) struct CudaStream(Resource);

impl CudaStream {
    pub fn legacy_default(context: Context) -> Self {
        Self(Resource { context, handle: 0, free: |_| Ok(()) })
    }

    pub fn new(context: Context) -> Result<Self> {
        let handle = context.call(|| cu::stream::create(cu::stream::StreamKind::NonBlocking))? as usize;
        // SAFETY: it is destroyed once, and the driver lets its work finish.
        Ok(Self(Resource { context, handle, free: |stream| unsafe { cu::stream::destroy(stream as _) } }))
    }

    pub fn raw(&self) -> sys::CUstream {
        self.0.handle as _
    }
}

impl Queue for CudaStream {
    unsafe fn copy(&self, Transfer { direction, host, device, nbytes }: Transfer) -> Result<()> {
        let (host, device) = (host as *mut c_void, device as u64);
        // SAFETY: the caller's promise.
        self.0.context.call(|| unsafe {
            match direction {
                Direction::Upload => sys::cuMemcpyHtoDAsync_v2(device, host, nbytes, self.raw()).result(),
                Direction::Download => sys::cuMemcpyDtoHAsync_v2(host, device, nbytes, self.raw()).result(),
            }
        })
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let context = self.0.context;
        let flags =
            if timed { CUevent_flags::CU_EVENT_DEFAULT } else { CUevent_flags::CU_EVENT_DISABLE_TIMING };
        let handle = context.call(|| cu::event::create(flags))? as usize;
        // SAFETY: it is destroyed once, and the driver lets those who wait for it finish.
        let free = |event| unsafe { cu::event::destroy(event as _) };
        let event = CudaEvent(Resource { context, handle, free });
        // SAFETY: both handles are alive.
        context.call(|| unsafe { cu::event::record(event.raw(), self.raw()) })?;
        Ok(Arc::new(event))
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        let event = concrete::<CudaEvent>(&**marker).raw();
        // SAFETY: both handles are alive.
        self.0.context.call(|| unsafe { sys::cuStreamWaitEvent(self.raw(), event, 0).result() })
    }

    fn drain(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.0.context.call(|| unsafe { cu::stream::synchronize(self.raw()) })
    }
}

struct CudaEvent(Resource);

impl CudaEvent {
    fn raw(&self) -> sys::CUevent {
        self.0.handle as _
    }
}

impl Marker for CudaEvent {
    fn is_reached(&self) -> bool {
        // SAFETY: the event is alive.
        let state = self.0.context.call(|| Ok(unsafe { sys::cuEventQuery(self.raw()) }));
        // After a crash nothing runs any more.
        state != Ok(CUresult::CUDA_ERROR_NOT_READY)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        self.0.context.call(|| unsafe { cu::event::synchronize(self.raw()) })
    }

    fn since(&self, earlier: &dyn Marker) -> Result<Duration> {
        type Elapsed = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult;
        let (start, mut milliseconds) = (concrete::<Self>(earlier).raw(), 0.0);
        // SAFETY: that is the function's type, and both events are alive.
        self.0.context.call(|| unsafe {
            // cudarc binds the `_v2` form, which drivers before 12.8 lack.
            let elapsed = driver_function::<Elapsed>("cuEventElapsedTime");
            let missing = DriverError(CUresult::CUDA_ERROR_NOT_SUPPORTED);
            elapsed.ok_or(missing)?(&mut milliseconds, start, self.raw()).result()
        })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

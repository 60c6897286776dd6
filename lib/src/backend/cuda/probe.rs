//! Proves that a GPU works before anything relies on it.

use super::compiler::compiler;
use super::context::{Context, CudaStream};
use super::function::{Function, Geometry};
use crate::Result;
use crate::backend::accelerator::Queue;
use crate::base::error::ensure;

const SOURCE: &str = r#"extern "C" __global__ void probe(unsigned* word) { *word = 6 * 7; }"#;

/// Compiles and runs one kernel. It goes past the cache, which could hide a broken NVRTC.
pub(super) fn run(context: Context, architecture: i32) -> Result<()> {
    let function = Function::load(context, &compiler()?.compile(SOURCE, architecture, &[])?, c"probe")?;
    let (memory, stream) = (context.allocate_page_locked(size_of::<u32>())?, CudaStream::new(context)?);
    let mut address = memory.address;
    // SAFETY: the kernel takes that one pointer, to a zeroed `u32`, which is read only once it has run.
    let word = unsafe {
        function.launch(&stream, Geometry::new(1, 1), &mut [(&raw mut address).cast()])?;
        stream.drain()?;
        (address as *const u32).read_volatile()
    };
    ensure!(word == 42, "a test kernel gave a wrong result");
    Ok(())
}

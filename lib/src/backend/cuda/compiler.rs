//! Turns CUDA C into machine code with NVRTC.

use std::ffi::{CStr, CString};

use cudarc::nvrtc::{result as nvrtc, sys};

use super::cache;
use super::libraries::{self, NVRTC, Problem, Version};
use crate::base::error::bail;
use crate::{Error, Result};

/// Loads NVRTC, and checks that the driver, if there is one, can run what it makes.
pub(crate) fn version() -> Result<Version, Problem> {
    NVRTC.load()?;
    let mut version = Version(0, 0);
    // SAFETY: the library is loaded.
    unsafe { sys::nvrtcVersion(&mut version.0, &mut version.1) };
    let fix = || format!("take it off the library path, and {}", NVRTC.installation());
    match libraries::driver() {
        _ if version.0 < 12 => Err(Problem::new(format!("NVRTC {version} is older than 12.0"), fix())),
        Ok(driver) if driver.0 < version.0 => {
            Err(Problem::new(format!("NVRTC {version} is too new for a driver for CUDA {driver}"), fix()))
        }
        _ => Ok(version),
    }
}

/// The newest architecture that NVRTC knows and that a GPU of this capability runs, such as 86 for 8.6.
pub(crate) fn architecture(capability: i32) -> Result<i32, Problem> {
    let (version, mut count) = (version()?, 0);
    // SAFETY: the library is loaded, and the list has the length that it asks for.
    let known = unsafe {
        sys::nvrtcGetNumSupportedArchs(&mut count);
        let mut known = vec![0; count as usize];
        sys::nvrtcGetSupportedArchs(known.as_mut_ptr());
        known
    };
    let runnable = known.iter().filter(|&&known| known / 10 == capability / 10 && known <= capability);
    runnable.max().copied().ok_or_else(|| {
        let fix = match known.iter().all(|&known| known > capability) {
            true => "use NVRTC 12 in its place: `pip install nvidia-cuda-nvrtc-cu12`".into(),
            false => format!("update it: {}", NVRTC.installation()),
        };
        Problem::new(format!("NVRTC {version} cannot compile for sm_{capability}"), fix)
    })
}

/// The cubin of `source`, from the cache on disk if it is there.
pub(crate) fn compile(source: &str, architecture: i32, options: &[&str]) -> Result<Vec<u8>> {
    let target = format!("-arch=sm_{architecture}");
    let options = [&[&target, "-std=c++17"], options].concat();
    let key = format!("// NVRTC {} {}\n{source}", version()?, options.join(" "));
    if let Some(cubin) = cache::load(&key) {
        return Ok(cubin);
    }
    let source = CString::new(source).map_err(|_| Error::new("the source holds a NUL character"))?;
    let cubin = Program::new(&source)?.build(&options)?;
    cache::store(&key, &cubin);
    Ok(cubin)
}

struct Program(sys::nvrtcProgram);

impl Program {
    fn new(source: &CStr) -> Result<Self> {
        nvrtc::create_program(source, Some(c"kernel.cu")).map(Self).map_err(failure)
    }

    fn build(&self, options: &[&str]) -> Result<Vec<u8>> {
        // SAFETY: the program is alive, and the buffer has the size that NVRTC asks for.
        unsafe {
            if nvrtc::compile_program(self.0, options).is_err() {
                let log = nvrtc::get_program_log(self.0).map_err(failure)?;
                let log = CStr::from_bytes_until_nul(bytemuck::cast_slice(&log)).unwrap_or_default();
                bail!("NVRTC could not compile the kernel:\n{}", log.to_string_lossy().trim_end());
            }
            let mut size = 0;
            sys::nvrtcGetCUBINSize(self.0, &mut size).result().map_err(failure)?;
            let mut cubin = vec![0u8; size];
            sys::nvrtcGetCUBIN(self.0, cubin.as_mut_ptr().cast()).result().map_err(failure)?;
            Ok(cubin)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is not used again.
        let _ = unsafe { nvrtc::destroy_program(self.0) };
    }
}

fn failure(error: nvrtc::NvrtcError) -> Error {
    Error::new(format!("NVRTC failed ({:?})", error.0))
}

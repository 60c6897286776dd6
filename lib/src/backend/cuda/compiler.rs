//! Turns CUDA C into machine code with NVRTC.

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use cudarc::nvrtc::sys::{nvrtcProgram, nvrtcResult};

use super::cache;
use super::libraries::{self, Loaded, NVRTC, OLDEST_GPU, Problem, Version};
use crate::base::error::bail;
use crate::{Error, Result};

type Text = *const c_char;
/// The functions that give the size of one of a program's outputs, and the output.
type Output = (
    unsafe extern "C" fn(nvrtcProgram, *mut usize) -> nvrtcResult,
    unsafe extern "C" fn(nvrtcProgram, *mut u8) -> nvrtcResult,
);

/// One version of NVRTC.
pub(super) struct Compiler {
    pub version: Version,
    pub file: PathBuf,
    architectures: Vec<i32>,
    create:
        unsafe extern "C" fn(*mut nvrtcProgram, Text, Text, c_int, *const Text, *const Text) -> nvrtcResult,
    compile: unsafe extern "C" fn(nvrtcProgram, c_int, *const Text) -> nvrtcResult,
    destroy: unsafe extern "C" fn(*mut nvrtcProgram) -> nvrtcResult,
    log: Output,
    cubin: Output,
}

/// The first that knows every GPU here, or else the one that knows most. A failure is not remembered.
pub(super) fn compiler() -> Result<&'static Compiler, Problem> {
    static CHOSEN: OnceLock<Compiler> = OnceLock::new();
    if let Some(compiler) = CHOSEN.get() {
        return Ok(compiler);
    }
    let gpus = libraries::capabilities();
    let (mut partial, mut most_known) = (None, 0);
    let found = NVRTC.find(|library| {
        let compiler = Compiler::bind(&library)?;
        let known = gpus.iter().filter(|&&gpu| compiler.architecture(gpu).is_some()).count();
        let Some(&unknown) =
            gpus.iter().find(|&&gpu| gpu >= OLDEST_GPU && compiler.architecture(gpu).is_none())
        else {
            return Ok(compiler);
        };
        let refusal = compiler.refusal(unknown);
        if known > most_known {
            (partial, most_known) = (Some(compiler), known);
        }
        Err(refusal)
    });
    let chosen = found.or_else(|problem| partial.ok_or(problem))?;
    Ok(CHOSEN.get_or_init(|| chosen))
}

/// What to compile for, for a GPU of this capability.
pub(crate) fn architecture(capability: i32) -> Result<i32, Problem> {
    if capability < OLDEST_GPU {
        let cause = format!("CUDA 12 supports no GPU before sm_{OLDEST_GPU}, and this is sm_{capability}");
        return Err(Problem::new(cause, "use the CPU, or Device::Sim(0)"));
    }
    let compiler = compiler()?;
    let unknown = || Problem::new(compiler.refusal(capability), NVRTC.installation() + ", then restart");
    compiler.architecture(capability).ok_or_else(unknown)
}

/// The cubin of `source`, from the cache on disk if it is there.
pub(crate) fn compile(source: &str, architecture: i32, options: &[&str]) -> Result<Vec<u8>> {
    let compiler = compiler()?;
    let key = format!("// NVRTC {} sm_{architecture} {}\n{source}", compiler.version, options.join(" "));
    if let Some(cubin) = cache::load(&key) {
        return Ok(cubin);
    }
    let cubin = compiler.compile(source, architecture, options)?;
    cache::store(&key, &cubin);
    Ok(cubin)
}

impl Compiler {
    fn bind(library: &Loaded) -> Result<Self, String> {
        type Numbers = unsafe extern "C" fn(*mut c_int) -> nvrtcResult;
        type Pair = unsafe extern "C" fn(*mut c_int, *mut c_int) -> nvrtcResult;
        let (mut version, mut count) = (Version(0, 0), 0);
        // SAFETY: the types are those of nvrtc.h, and the list has the length that NVRTC asks for.
        unsafe {
            let ask_version = library.function::<Pair>("nvrtcVersion")?;
            ask_version(&mut version.0, &mut version.1);
            library.function::<Numbers>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.function::<Numbers>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            Ok(Self {
                version,
                file: libraries::origin(ask_version as _),
                architectures,
                create: library.function("nvrtcCreateProgram")?,
                compile: library.function("nvrtcCompileProgram")?,
                destroy: library.function("nvrtcDestroyProgram")?,
                log: (library.function("nvrtcGetProgramLogSize")?, library.function("nvrtcGetProgramLog")?),
                cubin: (library.function("nvrtcGetCUBINSize")?, library.function("nvrtcGetCUBIN")?),
            })
        }
    }

    /// The newest architecture that it knows and that a GPU of this capability runs, such as 86 for 8.6.
    fn architecture(&self, capability: i32) -> Option<i32> {
        let known = self.architectures.iter().copied();
        known.filter(|known| known / 10 == capability / 10 && *known <= capability).max()
    }

    fn refusal(&self, capability: i32) -> String {
        format!("NVRTC {} ({}) cannot compile for sm_{capability}", self.version, self.file.display())
    }

    pub fn compile(&self, source: &str, architecture: i32, options: &[&str]) -> Result<Vec<u8>> {
        let c_string =
            |text: &str| CString::new(text).map_err(|_| Error::new("the source holds a NUL character"));
        let (source, target) = (c_string(source)?, format!("-arch=sm_{architecture}"));
        let options = [&[&target, "-std=c++17"], options].concat();
        let options = options.into_iter().map(c_string).collect::<Result<Vec<_>>>()?;
        let options: Vec<Text> = options.iter().map(|option| option.as_ptr()).collect();

        let mut program = null_mut();
        // SAFETY: the texts outlive the program, which is used only between its creation and its destruction.
        let (status, output) = unsafe {
            check((self.create)(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null()))?;
            let status = check((self.compile)(program, options.len() as c_int, options.as_ptr()));
            let output = read(program, if status.is_ok() { self.cubin } else { self.log });
            (self.destroy)(&mut program);
            (status, output?)
        };
        if status.is_err() {
            let log = CStr::from_bytes_until_nul(&output).unwrap_or_default().to_string_lossy();
            bail!("NVRTC could not compile the kernel:\n{}", log.trim_end());
        }
        Ok(output)
    }
}

/// # Safety
/// The program is alive, and of the same NVRTC as the functions.
unsafe fn read(program: nvrtcProgram, (size_of, copy): Output) -> Result<Vec<u8>> {
    let mut size = 0;
    // SAFETY: the caller's promise, and the buffer has the size that NVRTC asks for.
    unsafe {
        check(size_of(program, &mut size))?;
        let mut output = vec![0; size];
        check(copy(program, output.as_mut_ptr()))?;
        Ok(output)
    }
}

fn check(status: nvrtcResult) -> Result<()> {
    status.result().map_err(|error| Error::new(format!("NVRTC failed ({:?})", error.0)))
}

//! Finds and loads the driver, NVRTC and cuBLAS.
//!
//! cudarc asks the system's loader for a library by name, and panics if that fails. Opening a file by its path
//! first makes the loader answer with that file.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fmt};

use cudarc::driver::sys::{self, CUresult};

use crate::Error;

/// The major versions of CUDA that work, the preferred first.
const MAJORS: [i32; 2] = [13, 12];
const OLDEST: Version = Version(12, 0);

/// Why CUDA cannot be used.
#[derive(Clone)]
pub(crate) struct Problem {
    pub cause: String,
    pub fix: String,
    /// Whether this is just a machine without a GPU.
    pub is_absence: bool,
}

impl Problem {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into(), is_absence: false }
    }

    fn absence(cause: &str, fix: &str) -> Self {
        Self { is_absence: true, ..Self::new(cause, fix) }
    }
}

impl From<Problem> for Error {
    fn from(Problem { cause, fix, .. }: Problem) -> Self {
        Self::new(format!("{cause}; {fix}"))
    }
}

/// A major and a minor version of CUDA.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub i32, pub i32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Starts the driver, and gives the newest CUDA that it supports.
pub(crate) fn driver() -> Result<Version, Problem> {
    static DRIVER: OnceLock<Result<Version, Problem>> = OnceLock::new();
    DRIVER.get_or_init(start_driver).clone()
}

fn start_driver() -> Result<Version, Problem> {
    const INSTEAD: &str = "without a GPU, Device::Sim(0) behaves like one";
    const UPDATE: &str = "install NVIDIA's driver 525 or later";
    // SAFETY: this runs the initialisers of NVIDIA's library.
    if !unsafe { sys::is_culib_present() } {
        let fix = format!("with an NVIDIA GPU, install its driver (in Docker, pass --gpus all); {INSTEAD}");
        return Err(Problem::absence("no NVIDIA driver (libcuda.so.1) was found", &fix));
    }
    let mut code = 0;
    // SAFETY: the library is there, and every driver has these two functions.
    let started = unsafe { (sys::cuDriverGetVersion(&mut code), sys::cuInit(0)).1 };
    let version = Version(code / 1000, code % 1000 / 10);
    match started {
        CUresult::CUDA_SUCCESS if version >= OLDEST => Ok(version),
        CUresult::CUDA_SUCCESS => {
            Err(Problem::new(format!("the driver supports CUDA {version}, but {OLDEST} is needed"), UPDATE))
        }
        CUresult::CUDA_ERROR_NO_DEVICE => Err(Problem::absence(
            "the NVIDIA driver sees no GPU",
            &format!("check nvidia-smi and CUDA_VISIBLE_DEVICES; {INSTEAD}"),
        )),
        CUresult::CUDA_ERROR_STUB_LIBRARY => Err(Problem::new(
            "libcuda.so is the toolkit's stub, not a driver",
            "take the stubs folder out of LD_LIBRARY_PATH",
        )),
        error => Err(Problem::new(
            format!("the NVIDIA driver did not start ({error:?})"),
            "check that nvidia-smi works; after a driver update, reboot",
        )),
    }
}

/// A function that only some drivers have, or that cudarc binds in a form that needs a newer one.
///
/// # Safety
/// The driver has started, and `F` is the function's type.
pub(super) unsafe fn driver_function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller's promise; the library is never unloaded.
    unsafe { sys::culib().get::<F>(name.as_bytes()).ok().map(|function| *function) }
}

/// A library that comes apart from the driver.
pub(crate) struct Library {
    pub title: &'static str,
    file: &'static str,
    package: &'static str,
    /// Its folder in pip's packages for CUDA 12.
    pip_folder: &'static str,
    is_present: unsafe fn() -> bool,
    origin: OnceLock<String>,
}

pub(crate) static NVRTC: Library = Library {
    title: "NVRTC",
    file: "libnvrtc.so",
    package: "nvidia-cuda-nvrtc",
    pip_folder: "cuda_nvrtc",
    is_present: cudarc::nvrtc::sys::is_culib_present,
    origin: OnceLock::new(),
};

pub(crate) static CUBLAS: Library = Library {
    title: "cuBLAS",
    file: "libcublas.so",
    package: "nvidia-cublas",
    pip_folder: "cublas",
    is_present: cudarc::cublas::sys::is_culib_present,
    origin: OnceLock::new(),
};

impl Library {
    /// Makes cudarc's bindings of the library usable, and says where it is. A failure is not remembered.
    pub fn load(&self) -> Result<&str, Problem> {
        if let Some(origin) = self.origin.get() {
            return Ok(origin);
        }
        let folders = self.folders();
        let files = usable_majors().flat_map(|major| {
            folders.iter().map(move |folder| folder.join(format!("{}.{major}", self.file)))
        });
        let opened = files.filter(|file| file.is_file()).find(open).map(|file| file.display().to_string());
        // SAFETY: this runs the initialisers of NVIDIA's library.
        if !unsafe { (self.is_present)() } {
            let cause = format!("{} ({}.{}) was not found", self.title, self.file, preferred_major());
            return Err(Problem::new(cause, self.installation()));
        }
        Ok(self.origin.get_or_init(|| opened.unwrap_or_else(|| "the system's library path".into())))
    }

    /// How to get a version that suits the driver.
    pub fn installation(&self) -> String {
        let suffix = if preferred_major() == 12 { "-cu12" } else { "" };
        format!(
            "run `pip install {}{suffix}`, or set CUDA_HOME to a CUDA {} toolkit",
            self.package,
            preferred_major()
        )
    }

    fn folders(&self) -> Vec<PathBuf> {
        let toolkits = |roots: Vec<OsString>| {
            roots.into_iter().flat_map(|root| ["lib64", "lib"].map(|lib| PathBuf::from(&root).join(lib)))
        };
        let chosen = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).collect();
        let wheels = python_path().into_iter().flat_map(|site| {
            ["cu13", self.pip_folder].map(|name| site.join("nvidia").join(name).join("lib"))
        });
        let all = toolkits(chosen)
            .chain(wheels)
            .chain(toolkits(vec!["/usr/local/cuda".into(), "/opt/cuda".into()]));
        // A relative folder would load code from wherever the notebook happens to be.
        all.filter(|folder| folder.is_absolute()).collect()
    }
}

/// Code built for a major version needs a driver of at least that version.
fn usable_majors() -> impl Iterator<Item = i32> {
    let newest = driver().map_or(i32::MAX, |version| version.0);
    MAJORS.into_iter().filter(move |major| *major <= newest)
}

fn preferred_major() -> i32 {
    usable_majors().next().unwrap_or(OLDEST.0)
}

/// Where the `python3` on PATH finds its packages.
fn python_path() -> Vec<PathBuf> {
    let output =
        Command::new("python3").args(["-c", "import sys; print(*sys.path, sep=':', end='')"]).output();
    env::split_paths(&OsString::from_vec(output.map(|output| output.stdout).unwrap_or_default())).collect()
}

/// Loads a library for good.
#[expect(clippy::ptr_arg, reason = "it is the predicate of a `find`")]
fn open(file: &PathBuf) -> bool {
    // SAFETY: this runs the initialisers of NVIDIA's library.
    CString::new(file.clone().into_os_string().into_vec())
        .is_ok_and(|file| !unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_LAZY) }.is_null())
}

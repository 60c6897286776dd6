//! Finds and loads the driver, NVRTC and cuBLAS.
//!
//! cudarc can only ask the system's loader for a library by name, which may answer with any version. So the
//! functions of NVRTC and cuBLAS are taken from the file that is chosen here, with cudarc's types.

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fmt};

use cudarc::driver::sys::{self, CUresult};

use super::{Description, count};
use crate::Error;

/// The major versions of CUDA that work, the preferred first, each with the oldest GPU that it supports.
const MAJORS: [(i32, i32); 2] = [(13, 75), (12, OLDEST_GPU)];
pub(super) const OLDEST_GPU: i32 = 50;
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
    title: &'static str,
    file: &'static str,
    /// How the file starts that it loads by name, though the system's loader may not know its folder.
    companion: &'static str,
    package: &'static str,
    /// Its folder in pip's packages for CUDA 12.
    pip_folder: &'static str,
}

pub(crate) static NVRTC: Library = Library {
    title: "NVRTC",
    file: "libnvrtc.so",
    companion: "libnvrtc-builtins.so",
    package: "nvidia-cuda-nvrtc",
    pip_folder: "cuda_nvrtc",
};

pub(crate) static CUBLAS: Library = Library {
    title: "cuBLAS",
    file: "libcublas.so",
    companion: "libcublasLt.so",
    package: "nvidia-cublas",
    pip_folder: "cublas",
};

/// One file of a [`Library`]. It stays loaded for good.
pub(super) struct Loaded {
    library: &'static libloading::Library,
    file: PathBuf,
}

impl Loaded {
    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise; the library is never unloaded.
        let function = unsafe { self.library.get::<F>(name.as_bytes()) };
        function.map(|function| *function).map_err(|_| format!("{} has no {name}", self.file.display()))
    }
}

/// The file that a function of a loaded library is in.
pub(super) fn origin(function: *const c_void) -> PathBuf {
    // SAFETY: zeros are a valid `Dl_info`. After a success it has the name of a loaded file.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(function, &mut found) == 0 {
            return PathBuf::new();
        }
        OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into()
    }
}

impl Library {
    /// What `bind` makes of the first file that suits the driver and the GPUs, and that it accepts.
    pub(super) fn find<T>(&self, mut bind: impl FnMut(Loaded) -> Result<T, String>) -> Result<T, Problem> {
        let (folders, mut refusal) = (self.folders(), None);
        for major in usable_majors() {
            let name = PathBuf::from(format!("{}.{major}", self.file));
            for file in folders.iter().map(|folder| folder.join(&name)).filter(|file| file.is_file()) {
                self.load_companions(&file, major);
                match open(&file).and_then(&mut bind) {
                    Ok(bound) => return Ok(bound),
                    Err(cause) => _ = refusal.get_or_insert(cause),
                }
            }
            // By its name alone, the system's loader looks for it.
            match open(&name).map(&mut bind) {
                Ok(Ok(bound)) => return Ok(bound),
                Ok(Err(cause)) => _ = refusal.get_or_insert(cause),
                Err(_) => {}
            }
        }
        let absence = || format!("{} ({}.{}) was not found", self.title, self.file, preferred_major());
        Err(Problem::new(refusal.unwrap_or_else(absence), self.installation()))
    }

    fn load_companions(&self, file: &Path, major: i32) {
        let start = format!("{}.{major}", self.companion);
        let neighbours = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten();
        for neighbour in neighbours.flatten() {
            if neighbour.file_name().as_bytes().starts_with(start.as_bytes()) {
                // If it is needed, its absence shows as the library's own failure.
                let _ = open(&neighbour.path());
            }
        }
    }

    /// How to get a version that suits the driver and the GPUs.
    pub fn installation(&self) -> String {
        let major = preferred_major();
        let package = match major {
            12 => format!("{}-cu12", self.package),
            _ => self.package.to_owned(),
        };
        format!("run `pip install --upgrade {package}`, or set CUDA_HOME to a CUDA {major} toolkit")
    }

    fn folders(&self) -> Vec<PathBuf> {
        let in_toolkit = |root: OsString| ["lib64", "lib"].map(|lib| Path::new(&root).join(lib));
        let mut folders = Vec::new();
        folders.extend(["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).flat_map(in_toolkit));
        folders.extend(env::split_paths(&env::var_os("LD_LIBRARY_PATH").unwrap_or_default()));
        folders.extend(env::var_os("CONDA_PREFIX").into_iter().flat_map(in_toolkit));
        for site in python_path() {
            folders.extend(["cu13", self.pip_folder].map(|name| site.join("nvidia").join(name).join("lib")));
        }
        folders.extend(["/usr/local/cuda", "/opt/cuda"].map(OsString::from).into_iter().flat_map(in_toolkit));
        // A relative folder would load code from wherever the notebook happens to be.
        folders.retain(|folder| folder.is_absolute());
        folders
    }
}

/// The capability of each GPU, such as 86 for 8.6.
pub(super) fn capabilities() -> Vec<i32> {
    (0..count()).filter_map(|ordinal| Some(Description::of(ordinal).ok()?.capability)).collect()
}

/// Those that the driver runs and that support a GPU here. One that supports them all comes first.
fn usable_majors() -> Vec<i32> {
    let (newest, gpus) = (driver().map_or(i32::MAX, |version| version.0), capabilities());
    let left_out = |oldest: i32| gpus.iter().filter(|&&capability| capability < oldest).count();
    let mut majors = MAJORS.to_vec();
    majors.retain(|&(major, oldest)| major <= newest && (gpus.is_empty() || left_out(oldest) < gpus.len()));
    majors.sort_by_key(|&(_, oldest)| left_out(oldest));
    majors.into_iter().map(|(major, _)| major).collect()
}

fn preferred_major() -> i32 {
    usable_majors().first().copied().unwrap_or(OLDEST.0)
}

/// Where the `python3` on PATH finds its packages.
fn python_path() -> Vec<PathBuf> {
    let output =
        Command::new("python3").args(["-c", "import sys; print(*sys.path, sep=':', end='')"]).output();
    env::split_paths(&OsString::from_vec(output.map(|output| output.stdout).unwrap_or_default())).collect()
}

fn open(file: &Path) -> Result<Loaded, String> {
    // SAFETY: this runs the initialisers of NVIDIA's library.
    match unsafe { libloading::Library::new(file) } {
        Ok(library) => Ok(Loaded { library: Box::leak(Box::new(library)), file: file.to_owned() }),
        Err(error) => {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Err(format!("{} did not load ({cause})", file.display()))
        }
    }
}

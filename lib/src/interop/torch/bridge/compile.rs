//! Compiles the bridge, once for each libtorch and compiler.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::locate::{Installation, Problem};
use crate::Result;
use crate::base::cache;
use crate::base::error::ensure;
use crate::base::host::{Bundle, check_interrupt, host};

const HEADER: &str = include_str!("bridge.h");
const FLAGS: [&str; 7] = ["-std=c++20", "-O2", "-DNDEBUG", "-w", "-fPIC", "-fvisibility=hidden", "-shared"];

pub(super) const TENSORS: Part = Part { name: "tensors", source: include_str!("tensors.cpp") };
pub(super) const MODELS: Part = Part { name: "models", source: include_str!("models.cpp") };

/// One source file of the bridge, which becomes one shared library.
pub(super) struct Part {
    name: &'static str,
    source: &'static str,
}

pub(super) struct Compiler {
    program: OsString,
    pub version: String,
}

impl Compiler {
    pub fn find() -> Result<Self, Problem> {
        let program = env::var_os("CXX").filter(|program| !program.is_empty()).unwrap_or("c++".into());
        let output = Command::new(&program).arg("--version").output().map_err(|error| Problem {
            what: format!(
                "the bridge to libtorch needs a C++ compiler, and {program:?} did not run: {error}"
            ),
            fix: "install g++ or clang++ with C++20, or set CXX to one",
        })?;
        let version = String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned();
        Ok(Self { program, version })
    }
}

impl Part {
    /// The shared library, from the cache or newly compiled.
    pub fn compiled_for(&self, torch: &Installation) -> Result<PathBuf> {
        let compiler = Compiler::find()?;
        let folder = cache::folder(&self.folder_name(torch, &compiler)?)?;
        let library = folder.join("bridge.so");
        if !library.exists() {
            let _notice = Notice::show("Compiling the bridge to libtorch, once for this version of it…");
            let _lock = lock(&folder)?;
            if !library.exists() {
                self.compile(torch, &compiler, &library)?;
            }
        }
        Ok(library)
    }

    pub fn is_compiled(&self, torch: &Installation, compiler: &Compiler) -> bool {
        let folder = self.folder_name(torch, compiler).and_then(|name| Ok(cache::path(&name)?));
        folder.is_ok_and(|folder| folder.join("bridge.so").exists())
    }

    /// A bridge misbehaves on any libtorch but its own, so the name covers all that went into it.
    fn folder_name(&self, torch: &Installation, compiler: &Compiler) -> Result<String> {
        let library = torch.libraries.join("libtorch_cpu.so").metadata()?;
        let mut key = DefaultHasher::new();
        (&torch.libraries, library.len(), library.mtime(), &compiler.version).hash(&mut key);
        (HEADER, self.source, FLAGS).hash(&mut key);
        Ok(format!("torch/{}-{:016x}", self.name, key.finish()))
    }

    fn compile(&self, torch: &Installation, compiler: &Compiler, library: &Path) -> Result<()> {
        let [header, source, log, draft] =
            ["bridge.h", "bridge.cpp", "log.txt", "draft.so"].map(|name| library.with_file_name(name));
        fs::write(header, HEADER)?;
        fs::write(&source, self.source)?;
        let mut command = Command::new(&compiler.program);
        command.args(FLAGS).arg("-isystem").arg(&torch.headers).arg(&source).arg("-o").arg(&draft);
        command.arg("-L").arg(&torch.libraries).args(["-ltorch_cpu", "-lc10"]);
        let mut running = Running(command.stdin(Stdio::null()).stderr(File::create(&log)?).spawn()?);
        let status = poll(|| Ok(running.0.try_wait()?))?;
        ensure!(
            status.success(),
            "{} could not compile the bridge to libtorch; CXX names another compiler. {} says: {}",
            compiler.version,
            log.display(),
            fs::read_to_string(&log)?.lines().find(|line| line.contains("error")).unwrap_or("no error")
        );
        Ok(fs::rename(draft, library)?)
    }
}

/// Waits for any other process that is compiling into the folder.
fn lock(folder: &Path) -> Result<File> {
    let file = File::create(folder.join("lock"))?;
    // Some network file systems have no locks.
    poll(|| Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(())))?;
    Ok(file)
}

/// Asks until there is an answer, or an interrupt.
fn poll<T>(mut ask: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    loop {
        if let Some(answer) = ask()? {
            return Ok(answer);
        }
        check_interrupt();
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// A process that does not outlive an interrupt.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A line that a notebook shows until it is dropped, leaving no output behind.
struct Notice;

impl Notice {
    /// The ids of users' displays count up from zero.
    const ID: u64 = u64::MAX;

    fn show(text: &str) -> Self {
        match host() {
            Some(host) => host.display(Self::ID, Bundle::text(text)),
            None => eprintln!("{text}"),
        }
        Self
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        if let Some(host) = host() {
            host.update_display(Self::ID, Bundle::default());
        }
    }
}

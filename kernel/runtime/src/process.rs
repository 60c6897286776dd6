//! The worker's dealings with the operating system: loading code, signals and standard input.
#![allow(unsafe_code)]

use std::collections::{BTreeSet, VecDeque};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::io::{self, Read};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

use crate::protocol::{ENTRY, Event};
use crate::{Flow, channel};

static CELLS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Loads a cell. What it exports becomes visible to later cells: its functions, and its statics in place of theirs.
pub fn load_cell(path: &Path, has_exports: bool) -> fn() -> Flow {
    CELLS.lock().unwrap().insert(path.to_owned());
    let library = open(path, if has_exports { RTLD_GLOBAL } else { RTLD_LOCAL });
    // SAFETY: the kernel generated the entry with this signature, and compiled it with our rustc.
    *unsafe { library.get(ENTRY) }.expect("a cell exports its entry")
}

pub fn load_dependencies(path: &Path) {
    open(path, RTLD_GLOBAL);
}

/// A library is never closed: stored values point to its code and strings.
fn open(path: &Path, visibility: c_int) -> ManuallyDrop<Library> {
    // SAFETY: running the user's code, initialisers included, is what this process is for.
    match unsafe { Library::open(Some(path), RTLD_NOW | visibility) } {
        Ok(library) => ManuallyDrop::new(library),
        Err(error) => {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            panic!("the compiled code cannot be loaded: {cause}")
        }
    }
}

/// Where the calls on this thread's stack return to, innermost first.
pub fn return_addresses() -> Vec<usize> {
    let mut addresses = [std::ptr::null_mut(); 512];
    // SAFETY: the length is the array's.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), addresses.len() as c_int) };
    addresses[..count as usize].iter().map(|address| address.addr()).collect()
}

/// The cell's library that a call is in, if it is in one, and the call's address in that file.
pub fn call_in_cell(return_address: usize) -> Option<(PathBuf, u64)> {
    let call = return_address - 1;
    // SAFETY: zeros are a valid `Dl_info`, and on success its name is a C string.
    let (name, base) = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(std::ptr::without_provenance(call), &mut info) != 0).then_some(())?;
        (CStr::from_ptr(info.dli_fname), info.dli_fbase.addr())
    };
    let library = PathBuf::from(OsStr::from_bytes(name.to_bytes()));
    CELLS.lock().unwrap().contains(&library).then(|| (library, (call - base) as u64))
}

/// Takes the kernel's socket from standard input, where programs that a cell starts would read it.
pub fn take_socket() -> io::Result<UnixStream> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let null = File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and no `OwnedFd` stands for descriptor 0.
    unsafe { libc::dup2(null.as_raw_fd(), libc::STDIN_FILENO) };
    Ok(socket.into())
}

/// Unlike ignoring the signal, a handler is not inherited by the programs that a cell starts.
pub fn survive_interrupt_signal() {
    extern "C" fn ignore(_: c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGINT, ignore as extern "C" fn(c_int) as libc::sighandler_t) };
}

/// Signals the worker and the programs that cells started.
pub fn signal_group(signal: c_int) {
    // SAFETY: no memory is involved, and the kernel gave the worker a process group of its own.
    unsafe { libc::kill(0, signal) };
}

pub fn flush_c_streams() {
    // SAFETY: a null stream means all streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

pub fn set_env(name: &str, value: &str) {
    // SAFETY: no cell is running, and Rust's own readers of the environment take a lock.
    unsafe { std::env::set_var(name, value) };
}

/// Stands in for libc's `read`, so that `std::io::stdin` asks the front end for a line.
///
/// # Safety
/// `buffer` must be valid for `count` bytes of writes.
#[unsafe(no_mangle)]
unsafe extern "C" fn read(descriptor: c_int, buffer: *mut c_void, count: usize) -> isize {
    static UNREAD: Mutex<VecDeque<u8>> = Mutex::new(VecDeque::new());
    if descriptor != libc::STDIN_FILENO {
        // SAFETY: the caller's promise is the system call's.
        return unsafe { libc::syscall(libc::SYS_read, descriptor, buffer, count) } as isize;
    }
    let mut unread = UNREAD.lock().unwrap();
    if unread.is_empty() {
        unread.extend(channel::send(&Event::Input).unwrap_or_default().bytes());
    }
    let mut bytes = vec![0; count.min(unread.len())];
    unread.read_exact(&mut bytes).expect("no more than is unread");
    // SAFETY: `bytes` is no longer than `count`.
    unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), buffer.cast(), bytes.len()) };
    bytes.len() as isize
}

//! Runs one top-level statement, on variables that stay at their homes.
//!
//! Rust has no way to give a name to a place on the heap, but a closure has: inside it, a captured variable's
//! name means the place that a pointer leads to. So a statement is a closure over stand-ins, local copies of its
//! variables, and before it is called its pointers into the stand-ins are redirected to the homes.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Range;

use crate::flow::{self, Flow, Stopped};
use crate::{frame, interrupt, store};

thread_local! {
    /// The addresses of each stand-in of the next statement, with its binding.
    static STAND_INS: RefCell<Vec<(Range<usize>, usize)>> = const { RefCell::new(Vec::new()) };
    static HAS_COMPLETED: Cell<bool> = const { Cell::new(false) };
}

/// Ends a statement. One that returns in another way has met a `return`, which ends the cell.
#[inline(never)]
pub fn completed() -> Flow {
    HAS_COMPLETED.set(true);
    Ok(())
}

/// Starts a statement that has no stand-ins, and so needs no closure.
#[inline(never)]
pub fn start(position: usize) {
    flow::set_statement(position);
    interrupt::check_turn();
}

/// Announces the copy of a variable that the next statement's closure may capture.
#[inline(never)]
pub extern "C" fn stand_in(binding: usize, copy: *const ()) {
    STAND_INS.with_borrow_mut(|all| all.push((copy.addr()..copy.addr() + store::size(binding), binding)));
}

/// Captured by value, this makes a closure too large for registers. rustc would promise LLVM that references
/// passed in registers do not overlap, and a variable may overlap with a borrow of it or a raw pointer to it.
pub struct Ballast(pub [usize; 3]);

/// A closure that is called once, through a function that is compiled once.
pub(crate) struct Erased {
    call: unsafe fn(*mut ()) -> Flow,
    captures: *mut (),
    size: usize,
}

impl Erased {
    #[inline(always)]
    pub(crate) fn new<F: FnOnce() -> Flow>(closure: &mut ManuallyDrop<F>) -> Self {
        /// # Safety
        /// `closure` points to an `F` that nothing else uses or drops.
        unsafe fn call<F: FnOnce() -> Flow>(closure: *mut ()) -> Flow {
            // SAFETY: the caller's promise.
            unsafe { std::ptr::read(closure as *const F)() }
        }
        Self { call: call::<F>, captures: &raw mut *closure as *mut (), size: size_of::<F>() }
    }

    /// # Safety
    /// The closure still exists, and has not been called.
    pub(crate) unsafe fn call(&self) -> Flow {
        // SAFETY: the caller's promise.
        unsafe { (self.call)(self.captures) }
    }
}

/// Runs the statement at `position`, and catches its panic.
///
/// # Safety
/// Each stand-in has the bytes of its variable, and nothing else borrows it.
#[inline(always)]
pub unsafe fn run<F: FnOnce() -> Flow>(position: usize, statement: F) -> Flow {
    // SAFETY: the caller's promise, and the closure is given up.
    unsafe { run_erased(position, &Erased::new(&mut ManuallyDrop::new(statement))) }
}

/// Gives a statement its type: a closure that runs once.
#[inline(always)]
pub fn once<F: FnOnce() -> Flow>(statement: F) -> F {
    statement
}

/// Like [`run`], inside [`frame::on_own_stack`], which it leaves without dropping the stand-ins.
///
/// # Safety
/// As for [`run`].
#[inline(always)]
pub unsafe fn run_and_leave<F: FnOnce() -> Flow>(position: usize, statement: F) -> ! {
    // SAFETY: the caller's promise.
    frame::leave(unsafe { run(position, statement) })
}

/// It is `extern "C"` so that cells know that it does not unwind, and compile no code to drop the stand-ins.
///
/// # Safety
/// As for [`run`] and [`Erased::call`].
#[inline(never)]
#[allow(improper_ctypes_definitions)]
unsafe extern "C" fn run_erased(position: usize, statement: &Erased) -> Flow {
    flow::set_statement(position);
    let stand_ins = STAND_INS.take();
    for index in 0..statement.size / size_of::<usize>() {
        // SAFETY: the word lies inside the closure. A capture by reference is one such word. The read is volatile
        // since the word may be padding.
        unsafe {
            let word = statement.captures.cast::<[u8; size_of::<usize>()]>().add(index);
            let pointer = usize::from_ne_bytes(word.read_volatile());
            if let Some((copy, binding)) = stand_ins.iter().find(|(copy, _)| copy.contains(&pointer)) {
                word.cast::<*mut u8>().write_unaligned(store::address(*binding).add(pointer - copy.start));
            }
        }
    }
    flow::guard(|| {
        interrupt::check_turn();
        HAS_COMPLETED.set(false);
        // SAFETY: the caller's promise.
        unsafe { statement.call() }?;
        if HAS_COMPLETED.get() { Ok(()) } else { Err(Stopped) }
    })
}

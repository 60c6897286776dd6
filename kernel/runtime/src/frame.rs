//! A stack of its own for a statement whose borrows outlive it.
//!
//! In `let r = &make();` the temporary lives as long as `r`. So the statement is suspended before its end, with
//! its frame intact, and goes on to drop its temporaries only when the kernel says that nothing borrows them.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr;

use memmap2::{MmapMut, MmapOptions};

use crate::flow::{Flow, Stopped};
use crate::interrupt::{self, STACK};
use crate::protocol::VariableId;
use crate::statement::Erased;
use crate::store;

const GUARD_SIZE: usize = 1 << 16;

/// Invariant: it stays in its box, since a context points into itself.
struct Frame {
    stack: MmapMut,
    inside: MaybeUninit<libc::ucontext_t>,
    outside: MaybeUninit<libc::ucontext_t>,
    work: *const Erased,
    has_stopped: bool,
    /// While it is suspended, the variable that it is dropped with.
    holder: Option<VariableId>,
}

thread_local! {
    static RUNNING: Cell<*mut Frame> = const { Cell::new(ptr::null_mut()) };
    static SUSPENDED: RefCell<BTreeMap<VariableId, Box<Frame>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Runs `work` until it calls [`leave`] or [`suspend`].
#[inline(always)]
pub fn on_own_stack<F: FnOnce() -> Flow>(work: F) -> Flow {
    start(&Erased::new(&mut ManuallyDrop::new(work)))
}

#[inline(never)]
fn start(work: &Erased) -> Flow {
    extern "C" fn entry() {
        // SAFETY: `start` has just been given this closure, and waits for it.
        leave(unsafe { (*(*RUNNING.get()).work).call() })
    }
    let stack = MmapOptions::new().len(STACK).stack().no_reserve_swap().map_anon();
    let stack = stack.unwrap_or_else(|error| panic!("no memory for a statement's stack: {error}"));
    let (inside, outside) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
    let mut frame = Box::new(Frame { stack, inside, outside, work, has_stopped: false, holder: None });
    // SAFETY: the calls are in the order that POSIX gives, on a mapping that lives as long as the context.
    unsafe {
        let (context, stack) = (frame.inside.as_mut_ptr(), frame.stack.as_mut_ptr().cast());
        libc::mprotect(stack, GUARD_SIZE, libc::PROT_NONE);
        libc::getcontext(context);
        (*context).uc_stack = libc::stack_t { ss_sp: stack, ss_flags: 0, ss_size: STACK };
        libc::makecontext(context, entry, 0);
    }
    enter(frame)
}

fn enter(frame: Box<Frame>) -> Flow {
    let outer_end = interrupt::swap_stack_end(frame.stack.as_ptr().addr());
    let frame = Box::into_raw(frame);
    RUNNING.set(frame);
    // SAFETY: `inside` is new or suspended. When this returns, the code on that stack has stopped using the frame.
    let mut frame = unsafe {
        libc::swapcontext((*frame).outside.as_mut_ptr(), (*frame).inside.as_ptr());
        Box::from_raw(frame)
    };
    interrupt::swap_stack_end(outer_end);
    let flow = if frame.has_stopped { Err(Stopped) } else { Ok(()) };
    if let Some(holder) = frame.holder.take() {
        SUSPENDED.with_borrow_mut(|frames| frames.insert(holder, frame));
    }
    flow
}

fn switch_out(has_stopped: bool, holder: Option<VariableId>) {
    let frame = RUNNING.get();
    // SAFETY: generated code gets here only inside `on_own_stack`, so `enter` waits in `outside`.
    unsafe {
        ((*frame).has_stopped, (*frame).holder) = (has_stopped, holder);
        libc::swapcontext((*frame).inside.as_mut_ptr(), (*frame).outside.as_ptr());
    }
}

/// Ends the running frame. What is left on its stack is not dropped.
#[inline(never)]
pub fn leave(flow: Flow) -> ! {
    switch_out(flow.is_err(), None);
    unreachable!("a frame that has ended is not entered again")
}

/// Lets the cell go on, and returns when the variable of `binding` is dropped.
#[inline(never)]
pub fn suspend(binding: usize) {
    switch_out(false, Some(store::id_of(binding)));
}

/// Drops the temporaries that a variable holds, if it holds any.
pub(crate) fn finish(holder: VariableId) -> Flow {
    SUSPENDED.with_borrow_mut(|frames| frames.remove(&holder)).map_or(Ok(()), enter)
}

pub(crate) fn holders() -> Vec<VariableId> {
    SUSPENDED.with_borrow(|frames| frames.keys().copied().collect())
}

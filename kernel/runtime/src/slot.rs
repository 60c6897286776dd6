//! How generated code gets at a variable. `kernel/src/cell/generate` shows the code that calls this.
//!
//! The contract of every `unsafe fn` here starts with this: `T` is the variable's type, apart from lifetimes,
//! and rustc has checked those in the cell as the user wrote it.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use tensorbook::prelude::Tensor;

pub use crate::store::handle;
use crate::store::{self, TypeFacts};

/// A binding's number, with its type.
pub struct Slot<T>(usize, PhantomData<fn(T) -> T>);

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

/// The slot of a binding. A statement that would store a borrow in it does not compile.
///
/// The kernel reads `T` from the result's declaration in the cell's MIR, so the call must stay there.
#[inline(never)]
pub fn variable_slot<T: 'static>(binding: usize) -> Slot<T> {
    Slot(binding, PhantomData)
}

/// The slot of a variable that the kernel knows already.
#[inline(always)]
pub fn earlier_slot<T: 'static>(binding: usize) -> Slot<T> {
    Slot(binding, PhantomData)
}

/// The same slot, with lifetimes that are unrelated to the first one's.
#[macro_export]
macro_rules! unbounded {
    ($slot:ident) => {{
        let fresh = $slot.retyped();
        $crate::types_only! { $slot.has_type_of(&unsafe { fresh.copy() }); }
        fresh
    }};
}

/// Code that takes part in type inference. Since it is unreachable, it has no part in borrow checking.
#[macro_export]
macro_rules! types_only {
    ($($code:tt)*) => { if false { loop {} $($code)* } };
}

/// Has rustc check that a variable could be used here, with no effect on the checking of other code.
#[macro_export]
macro_rules! probe {
    ($variable:expr $(; $refill:expr)*) => {
        if let ::core::option::Option::Some(never) = $crate::slot::never() {
            $($refill = $crate::slot::unreachable();)*
            let _used = &$variable;
            match never {}
        }
    };
}

#[inline(always)]
pub fn never() -> Option<std::convert::Infallible> {
    None
}

/// A value of any type, for code that is checked and never run.
pub fn unreachable<T>() -> T {
    unreachable!()
}

#[inline(always)]
fn facts<T>() -> TypeFacts {
    // `TypeId::of` would demand `'static` of a value that may borrow.
    let is_tensor = typeid::of::<T>() == const { TypeId::of::<Tensor>() };
    TypeFacts { name: type_name::<T>(), layout: const { Layout::new::<T>() }, is_tensor }
}

impl<T> Slot<T> {
    #[inline(always)]
    pub fn retyped<U>(self) -> Slot<U> {
        Slot(self.0, PhantomData)
    }

    pub fn has_type_of(self, _value: &T) {}

    /// Panics if the stored value has another type.
    #[inline(always)]
    pub fn verify(self) {
        store::verify(self.0, &facts::<T>());
    }

    #[inline(always)]
    pub fn address(self) -> *mut T {
        store::address(self.0).cast()
    }

    /// A copy of the variable's bytes.
    ///
    /// # Safety
    /// The variable has a value, and the copy is never dropped.
    #[inline(always)]
    pub unsafe fn copy(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::read(store::address(self.0) as *const T) }
    }

    /// Moves the value out. With `keeps_handle`, a tensor variable stays as it is.
    ///
    /// # Safety
    /// The variable has a value.
    #[inline(always)]
    pub unsafe fn take(self, keeps_handle: bool) -> T {
        // SAFETY: the caller's promise, and the store gives up its value next.
        let value = std::mem::ManuallyDrop::new(unsafe { self.copy() });
        store::vacate(self.0, keeps_handle);
        std::mem::ManuallyDrop::into_inner(value)
    }

    /// Records that fields have been moved out: from now on, the variable is dropped by passing it to `drop_rest`.
    ///
    /// # Safety
    /// `drop_rest` forgets those fields.
    #[inline(always)]
    pub unsafe fn set_partial<F: Fn(T) + Copy>(self, _drop_rest: F) {
        /// # Safety
        /// `value` points to a `T` that is not used again.
        unsafe fn destructor<T, F: Fn(T)>(value: *mut u8) {
            const { assert!(size_of::<F>() == 0) };
            // SAFETY: the caller's promise, and `set_partial` was given an `F`, which has no bytes.
            unsafe { std::mem::zeroed::<F>()(value.cast::<T>().read()) }
        }
        // SAFETY: the caller's promise.
        unsafe { store::set_destructor(self.0, destructor::<T, F>) }
    }

    /// # Safety
    /// The variable is new, or its value has been taken.
    #[inline(always)]
    pub unsafe fn put(self, value: T) {
        /// # Safety
        /// As for `drop_in_place`.
        unsafe fn destructor<T>(value: *mut u8) {
            // SAFETY: the caller's promise.
            unsafe { value.cast::<T>().drop_in_place() }
        }
        let value = std::mem::ManuallyDrop::new(value);
        // SAFETY: the home is for a `T`, and gets one at once.
        unsafe {
            store::fill(self.0, &facts::<T>(), destructor::<T>)
                .cast::<std::mem::ManuallyDrop<T>>()
                .write(value)
        }
    }
}

/// Stands for a move out of a variable, or out of a part of it, that the statement fills again.
///
/// # Safety
/// The user's code moves from `place` here, and only [`refill`] assigns to it.
#[inline(always)]
pub unsafe fn move_out<T>(binding: usize, part: u32, place: &T) -> T {
    store::set_missing(binding, part, true);
    // SAFETY: the store now knows that the place does not own a value.
    unsafe { std::ptr::read(place) }
}

/// Stands for `place = value`.
///
/// # Safety
/// `place` is that part of that variable.
#[inline(always)]
pub unsafe fn refill<T>(place: *mut T, binding: usize, part: u32, value: T) {
    // SAFETY: the place owns a value unless `move_out` has taken it.
    unsafe { if store::set_missing(binding, part, false) { place.write(value) } else { *place = value } }
}

/// Runs the destructor of a borrower whose owner the next statement changes.
#[inline(never)]
pub fn end(binding: usize) -> crate::Flow {
    crate::guard(|| {
        store::drop_value(store::id_of(binding));
        Ok(())
    })
}

/// Gives up a variable whose destructor must not run, since what it borrowed may be gone.
#[inline(never)]
pub fn abandon(binding: usize) {
    if store::exists(binding) {
        store::vacate(binding, false);
    }
}

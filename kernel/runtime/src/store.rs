//! The notebook's variables between cells.
//!
//! A cell numbers its bindings. It moves a variable out with [`load`], announces each `let` with
//! [`bound`], and hands values back with [`keep_variable`]. A tensor is shared instead of moved, so the
//! store has it whatever the cell does with its own handle.

use std::any::{Any, TypeId, type_name};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use tensorbook::prelude::Tensor;

use crate::protocol::{BindingState, Held, TensorFacts};

struct Stored {
    value: Box<dyn Any>,
    type_name: &'static str,
}

#[derive(Default)]
struct Store {
    values: BTreeMap<String, Stored>,
    /// For each name that the running cell has touched, its latest binding.
    latest: BTreeMap<&'static str, usize>,
}

thread_local! {
    // Values need not be `Send`: all cells run on one thread. Their destructors are users' code, so
    // they are dropped only after the borrow has ended.
    static STORE: RefCell<Store> = RefCell::default();
}

/// Moves a variable into the cell.
#[inline(always)]
#[allow(unsafe_code)]
pub fn load<T: 'static>(binding: usize, name: &'static str) -> T {
    let value = take(binding, name, TypeId::of::<T>());
    // SAFETY: `take` has checked that the box holds a `T`.
    *unsafe { Box::from_raw(value.cast::<T>()) }
}

#[inline(never)]
fn take(binding: usize, name: &'static str, type_id: TypeId) -> *mut () {
    match rebind(binding, name, None) {
        Some(Stored { value, .. }) if (*value).type_id() == type_id => Box::into_raw(value).cast(),
        _ => missing(name),
    }
}

/// Gives the cell another handle to a tensor variable.
pub fn load_tensor(binding: usize, name: &'static str) -> Tensor {
    STORE.with_borrow_mut(|store| {
        store.latest.insert(name, binding);
        let tensor = store.values.get(name).and_then(|stored| stored.value.downcast_ref::<Tensor>());
        tensor.unwrap_or_else(|| missing(name)).shallow_clone()
    })
}

/// Records that a `let` has run, which ends the earlier variable of that name.
#[inline(always)]
#[allow(unsafe_code)]
pub fn bound<T>(binding: usize, name: &'static str, value: &T) {
    // `Any` would demand `'static` of a value that may borrow.
    let is_tensor = typeid::of::<T>() == TypeId::of::<Tensor>();
    // SAFETY: `Tensor` has no lifetime parameter, so an equal id means that `T` is `Tensor`.
    let tensor = if is_tensor { Some(unsafe { &*(value as *const T as *const Tensor) }) } else { None };
    share(binding, name, tensor);
}

#[inline(never)]
fn share(binding: usize, name: &'static str, tensor: Option<&Tensor>) {
    rebind(
        binding,
        name,
        tensor.map(|tensor| Stored {
            value: Box::new(tensor.shallow_clone()),
            type_name: type_name::<Tensor>(),
        }),
    );
}

/// Stores a binding's value, unless a later binding has taken its name.
///
/// The kernel reads `T` from the result's declaration in the cell's MIR, so the call must stay there.
#[inline(never)]
pub fn keep_variable<T: 'static>(binding: usize, value: T) -> PhantomData<T> {
    keep_stored(binding, Some(Stored { value: Box::new(value), type_name: type_name::<T>() }));
    PhantomData
}

/// Makes `drop(tensor)` free the notebook's handle too.
pub fn release(binding: usize, tensor: Tensor) -> Tensor {
    keep_stored(binding, None);
    tensor
}

#[inline(never)]
fn keep_stored(binding: usize, value: Option<Stored>) {
    let name = STORE.with_borrow(|store| store.latest.iter().find(|(_, b)| **b == binding).map(|(n, _)| *n));
    if let Some(name) = name {
        rebind(binding, name, value);
    }
}

#[inline(never)]
fn rebind(binding: usize, name: &'static str, value: Option<Stored>) -> Option<Stored> {
    STORE.with_borrow_mut(|store| {
        store.latest.insert(name, binding);
        match value {
            Some(value) => store.values.insert(name.to_owned(), value),
            None => store.values.remove(name),
        }
    })
}

#[cold]
#[inline(never)]
fn missing(name: &str) -> ! {
    panic!("the type of `{name}` has changed since it was stored: run the cell that makes it again")
}

pub(crate) fn forget(name: &str) {
    STORE.with_borrow_mut(|store| store.values.remove(name));
}

pub(crate) fn visit(visit: &mut dyn FnMut(&str, &dyn Any)) {
    STORE.with_borrow(|store| store.values.iter().for_each(|(name, stored)| visit(name, &*stored.value)));
}

/// Ends a cell's bindings, and says what became of each.
pub(crate) fn finish_cell() -> Vec<BindingState> {
    STORE.with_borrow_mut(|store| {
        let state = |(name, binding)| {
            let held = match store.values.get(name) {
                None => Held::Nothing,
                Some(stored) if stored.value.is::<Tensor>() => Held::Tensor,
                Some(stored) => Held::Value(stored.type_name.to_owned()),
            };
            BindingState { binding, held }
        };
        std::mem::take(&mut store.latest).into_iter().map(state).collect()
    })
}

pub(crate) fn describe_tensors() -> Vec<TensorFacts> {
    STORE.with_borrow(|store| {
        let tensors: Vec<(&String, &Tensor)> = store
            .values
            .iter()
            .filter_map(|(name, stored)| Some((name, stored.value.downcast_ref()?)))
            .collect();
        let describe = |&(name, tensor): &(&String, &Tensor)| TensorFacts {
            name: name.clone(),
            shape: format!("{:?}", tensor.shape()),
            strides: format!("{:?}", tensor.strides()),
            dtype: tensor.dtype().to_string(),
            device: tensor.device().to_string(),
            bytes: tensor.nbytes(),
            shares_with: tensors
                .iter()
                .filter(|(other_name, other)| *other_name != name && other.shares_storage(tensor))
                .map(|(other_name, _)| (*other_name).clone())
                .collect(),
        };
        tensors.iter().map(describe).collect()
    })
}

//! The notebook's variables. Each has a home on the heap, which stays at one address until it is dropped.
//!
//! A cell numbers its bindings, and the kernel says which variable each number means. Values need not be
//! `Send`, since all cells run on one thread.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;

use tensorbook::prelude::Tensor;

use crate::protocol::{Held, TensorFacts, VariableId};

/// What the store knows of a variable's type.
#[derive(Clone, Copy)]
pub struct TypeFacts {
    pub name: &'static str,
    pub layout: Layout,
    pub is_tensor: bool,
}

/// Invariant: while `is_full` and no part is missing, `address` holds a value of the type that `destructor` can drop.
struct Home {
    address: *mut u8,
    facts: TypeFacts,
    destructor: unsafe fn(*mut u8),
    is_full: bool,
    /// A bit for each part that is moved out at the moment.
    missing_parts: u64,
}

impl Home {
    fn is_whole(&self) -> bool {
        self.is_full && self.missing_parts == 0
    }

    fn tensor(&self) -> Option<&Tensor> {
        // SAFETY: the invariant, and the type is `Tensor`.
        (self.is_whole() && self.facts.is_tensor).then(|| unsafe { &*self.address.cast::<Tensor>() })
    }
}

#[derive(Default)]
struct Store {
    homes: BTreeMap<VariableId, Home>,
    /// The latest variable of each name.
    named: BTreeMap<String, VariableId>,
    /// The running cell's bindings.
    bindings: Vec<(VariableId, String)>,
}

thread_local! {
    // Destructors are users' code, so they run only after a borrow of this has ended.
    static STORE: RefCell<Store> = RefCell::default();
}

fn with_home<R>(binding: usize, work: impl FnOnce(&mut Home) -> R) -> R {
    STORE.with_borrow_mut(|Store { homes, bindings, .. }| {
        let (id, name) = &bindings[binding];
        work(homes.get_mut(id).unwrap_or_else(|| panic!("`{name}` has no value")))
    })
}

pub(crate) fn start_cell(bindings: Vec<(VariableId, String)>) {
    STORE.with_borrow_mut(|store| store.bindings = bindings);
}

pub(crate) fn id_of(binding: usize) -> VariableId {
    STORE.with_borrow(|store| store.bindings[binding].0)
}

/// Panics unless the compiler finds an earlier variable's type to be what it was when the value was stored.
#[inline(never)]
pub fn verify(binding: usize, facts: &TypeFacts) {
    // A closure's name has the closures around it, which differ from cell to cell.
    let plain = |facts: &TypeFacts| (facts.name.replace("::{{closure}}", ""), facts.layout);
    if with_home(binding, |home| plain(&home.facts) != plain(facts)) {
        let name = STORE.with_borrow(|store| store.bindings[binding].1.clone());
        panic!("the type of `{name}` has changed since it was stored: run the cell that makes it again");
    }
}

/// It is `extern "C"` so that cells know that it does not unwind.
#[inline(never)]
pub extern "C" fn address(binding: usize) -> *mut u8 {
    with_home(binding, |home| home.address)
}

/// Another handle to a tensor variable.
pub fn handle(binding: usize) -> Tensor {
    with_home(binding, |home| home.tensor().expect("the kernel knows it to be a tensor").shallow_clone())
}

pub(crate) fn exists(binding: usize) -> bool {
    STORE.with_borrow(|store| store.homes.contains_key(&store.bindings[binding].0))
}

pub(crate) fn size(binding: usize) -> usize {
    with_home(binding, |home| home.facts.layout.size())
}

/// Records that the value has been moved out. With `keeps_handle`, a tensor leaves a second handle behind.
#[inline(never)]
pub fn vacate(binding: usize, keeps_handle: bool) {
    with_home(binding, |home| match home.tensor().filter(|_| keeps_handle).map(Tensor::shallow_clone) {
        // SAFETY: the home has room for a `Tensor`, and the one that was there has a new owner.
        Some(handle) => unsafe { home.address.cast::<Tensor>().write(handle) },
        None => home.is_full = false,
    });
}

/// Returns a variable's home, empty, and counts it as full.
///
/// # Safety
/// The caller must write a value there at once, of the type that `facts` and `destructor` are for.
#[inline(never)]
pub unsafe fn fill(binding: usize, facts: &TypeFacts, destructor: unsafe fn(*mut u8)) -> *mut u8 {
    STORE.with_borrow_mut(|Store { homes, named, bindings }| {
        let (id, name) = &bindings[binding];
        let home = homes.entry(*id).or_insert_with(|| {
            named.insert(name.clone(), *id);
            Home {
                address: allocate(facts.layout),
                facts: *facts,
                destructor,
                is_full: false,
                missing_parts: 0,
            }
        });
        if home.is_full && home.facts.is_tensor {
            // SAFETY: this is the handle that `vacate` left.
            unsafe { home.address.cast::<Tensor>().drop_in_place() };
        }
        (home.is_full, home.destructor) = (true, destructor);
        home.address
    })
}

/// Records whether a part of a variable is moved out, and returns whether it was.
#[inline(never)]
pub fn set_missing(binding: usize, part: u32, is_missing: bool) -> bool {
    with_home(binding, |home| {
        let was_missing = home.missing_parts >> part & 1 == 1;
        home.missing_parts = home.missing_parts & !(1 << part) | u64::from(is_missing) << part;
        was_missing
    })
}

/// # Safety
/// `destructor` must be sound for the variable as it will be when it is dropped.
#[inline(never)]
pub unsafe fn set_destructor(binding: usize, destructor: unsafe fn(*mut u8)) {
    with_home(binding, |home| home.destructor = destructor);
}

/// The allocator takes no empty layout.
fn room_for(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().max(1), layout.align()).expect("a type's layout is valid")
}

fn allocate(layout: Layout) -> *mut u8 {
    // SAFETY: the size is not zero.
    let address = unsafe { alloc::alloc(room_for(layout)) };
    if address.is_null() {
        alloc::handle_alloc_error(layout);
    }
    address
}

/// Drops a variable's value, if it has a whole one. Its home stays.
pub(crate) fn drop_value(id: VariableId) {
    let whole = STORE.with_borrow_mut(|store| {
        let home = store.homes.get_mut(&id).filter(|home| home.is_whole())?;
        home.is_full = false;
        Some((home.destructor, home.address))
    });
    if let Some((destructor, address)) = whole {
        // SAFETY: the invariant held, and the home now counts as empty.
        unsafe { destructor(address) };
    }
}

/// Frees a variable's home, without dropping what it holds.
pub(crate) fn free(id: VariableId) {
    if let Some(home) = STORE.with_borrow_mut(|store| store.homes.remove(&id)) {
        // SAFETY: `allocate` made it with this layout, and the kernel has ended all that borrowed it.
        unsafe { alloc::dealloc(home.address, room_for(home.facts.layout)) };
    }
}

pub(crate) fn ids() -> Vec<VariableId> {
    STORE.with_borrow(|store| store.homes.keys().copied().collect())
}

impl Store {
    fn tensors(&self) -> impl Iterator<Item = (&String, &Tensor)> {
        self.named.iter().filter_map(|(name, id)| Some((name, self.homes.get(id)?.tensor()?)))
    }
}

pub(crate) fn visit_tensors(visit: &mut dyn FnMut(&str, &dyn Any)) {
    STORE.with_borrow(|store| store.tensors().for_each(|(name, tensor)| visit(name, tensor)));
}

/// Ends a cell's bindings, and says what each holds. One that never had a value has `None`.
pub(crate) fn finish_cell() -> Vec<Option<Held>> {
    STORE.with_borrow_mut(|Store { homes, bindings, .. }| {
        let held = |home: &Home| Held {
            type_name: home.facts.name.to_owned(),
            is_tensor: home.facts.is_tensor,
            has_value: home.is_whole(),
        };
        bindings.drain(..).map(|(id, _)| homes.get(&id).map(held)).collect()
    })
}

pub(crate) fn describe_tensors() -> Vec<TensorFacts> {
    STORE.with_borrow(|store| {
        let describe = |(name, tensor): (&String, &Tensor)| TensorFacts {
            name: name.clone(),
            shape: format!("{:?}", tensor.shape()),
            strides: format!("{:?}", tensor.strides()),
            dtype: tensor.dtype().to_string(),
            device: tensor.device().to_string(),
            bytes: tensor.nbytes(),
            shares_with: store
                .tensors()
                .filter(|(other_name, other)| *other_name != name && other.shares_storage(tensor))
                .map(|(other_name, _)| other_name.clone())
                .collect(),
        };
        store.tensors().map(describe).collect()
    })
}

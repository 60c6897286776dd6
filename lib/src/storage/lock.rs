//! Taking the locks of storages without deadlock.

use std::cell::RefCell;
use std::sync::atomic::Ordering;
use std::sync::{PoisonError, RwLockReadGuard, RwLockWriteGuard};

use smallvec::SmallVec;

use super::Storage;
use crate::Result;
use crate::base::error::{bail, ensure};

/// What is done with a storage. Writing sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Write,
    Read,
}

/// A held lock. Poison is ignored: bytes have no invariant that a panic could break.
enum Guard<'a> {
    Read {
        _held: RwLockReadGuard<'a, ()>,
    },
    Write {
        _held: RwLockWriteGuard<'a, ()>,
    },
    /// This thread has the storage on loan for reading already.
    Lent,
}

thread_local! {
    /// The storages that this thread has lent to closures that are still running.
    static LOANS: RefCell<Vec<(u64, Access)>> = const { RefCell::new(Vec::new()) };
}

impl<'a> Guard<'a> {
    /// The lock, if nothing stands in the way.
    #[inline(always)]
    fn if_free(storage: &'a Storage, access: Access) -> Option<Self> {
        let lock = &storage.0.lock;
        match access {
            Access::Read => Some(Self::Read { _held: lock.try_read().ok()? }),
            Access::Write if storage.is_writable() => Some(Self::writing(storage, lock.try_write().ok()?)),
            Access::Write => None,
        }
    }

    fn new(storage: &'a Storage, access: Access) -> Result<Self> {
        if let Some(guard) = Self::if_free(storage, access) {
            return Ok(guard);
        }
        let lock = &storage.0.lock;
        lock.clear_poison();
        if is_lent(storage, access)? {
            return Ok(Self::Lent);
        }
        if access == Access::Read {
            return Ok(Self::Read { _held: lock.read().unwrap_or_else(PoisonError::into_inner) });
        }
        ensure!(storage.is_writable(), "this tensor's memory is read-only; clone() makes a writable copy");
        Ok(Self::writing(storage, lock.write().unwrap_or_else(PoisonError::into_inner)))
    }

    #[inline(always)]
    fn writing(storage: &Storage, _held: RwLockWriteGuard<'a, ()>) -> Self {
        // The lock is exclusive, so this needs no atomic addition.
        storage.0.version.store(storage.version() + 1, Ordering::Relaxed);
        Self::Write { _held }
    }
}

/// Whether this thread's own loan covers `access`. One that conflicts with it would wait for ever.
#[cold]
fn is_lent(storage: &Storage, access: Access) -> Result<bool> {
    let loan = LOANS.with_borrow(|loans| loans.iter().find(|(id, _)| *id == storage.id()).copied());
    match (loan, access) {
        (None, _) => Ok(false),
        (Some((_, Access::Read)), Access::Read) => Ok(true),
        _ => bail!("this tensor's memory is lent out as a slice; use the tensor after that closure returns"),
    }
}

/// The owner, boxed, of main memory that a device may be copying to or from.
pub(crate) trait InFlight: std::any::Any + Send + Sync {
    /// Waits until the host may access the memory.
    fn settle(&self, access: Access) -> Result<()>;
}

impl Storage {
    /// Waits for the copies in flight that conflict with `access`. Only pinned memory has any.
    #[inline]
    pub(crate) fn settle(&self, access: Access) -> Result<()> {
        self.owner::<Box<dyn InFlight>>().map_or(Ok(()), |owner| owner.settle(access))
    }
}

/// The locks of one op.
pub(crate) struct Locks<'a> {
    guards: SmallVec<[Guard<'a>; 4]>,
}

impl<'a> Locks<'a> {
    /// Locks each storage, for writing if it is wanted both ways.
    #[inline]
    pub fn new(wanted: impl Iterator<Item = (&'a Storage, Access)> + Clone) -> Result<Self> {
        Self::take(wanted, true)
    }

    /// As [`new`](Self::new), for a copy that a device will itself order after the copies in flight.
    pub fn for_queueing(wanted: impl Iterator<Item = (&'a Storage, Access)> + Clone) -> Result<Self> {
        Self::take(wanted, false)
    }

    #[inline]
    fn take(wanted: impl Iterator<Item = (&'a Storage, Access)> + Clone, settled: bool) -> Result<Self> {
        let mut locks = Self { guards: SmallVec::new() };
        // Locks that are all free can be taken in any order, since nothing waits.
        let mut written = None;
        for (storage, access) in wanted.clone() {
            if written != Some(storage.id()) {
                match Guard::if_free(storage, access) {
                    Some(guard) => locks.guards.push(guard),
                    None => {
                        locks.wait_in_order(wanted.clone().collect())?;
                        break;
                    }
                }
                written = written.or((access == Access::Write).then_some(storage.id()));
            }
        }
        for (storage, access) in wanted.filter(|_| settled) {
            storage.settle(access)?;
        }
        Ok(locks)
    }

    /// Starts again in order of id, so that two ops never wait for each other.
    #[cold]
    fn wait_in_order(&mut self, mut wanted: Vec<(&'a Storage, Access)>) -> Result<()> {
        self.guards.clear();
        wanted.sort_unstable_by_key(|(storage, access)| (storage.id(), *access));
        wanted.dedup_by_key(|(storage, _)| storage.id());
        for (storage, access) in wanted {
            self.guards.push(Guard::new(storage, access)?);
        }
        Ok(())
    }
}

/// A lock held while the caller's code runs.
pub(crate) struct Loan<'a> {
    _guard: Guard<'a>,
}

impl<'a> Loan<'a> {
    pub fn new(storage: &'a Storage, access: Access) -> Result<Self> {
        let _guard = Guard::new(storage, access)?;
        storage.settle(access)?;
        LOANS.with_borrow_mut(|loans| loans.push((storage.id(), access)));
        Ok(Self { _guard })
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        LOANS.with_borrow_mut(Vec::pop);
    }
}

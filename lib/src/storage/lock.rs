//! Taking the locks of storages without deadlock.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::Storage;
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::base::host::check_interrupt;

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
    /// This thread has the storage borrowed for reading already.
    Lent,
}

thread_local! {
    /// The storages that this thread has lent to closures that are still running.
    static BORROWED: RefCell<Vec<(u64, Access)>> = const { RefCell::new(Vec::new()) };
}

/// How long a reader lets waiting writers go first. The limit keeps a reader that they wait for from deadlock.
const WRITERS_FIRST: Duration = Duration::from_millis(50);
/// The longest sleep between two tries for a lock.
const LONGEST_NAP: Duration = Duration::from_millis(2);

impl<'a> Guard<'a> {
    /// The lock, if nothing stands in the way.
    #[inline(always)]
    fn if_free(storage: &'a Storage, access: Access) -> Option<Self> {
        match access {
            Access::Read if storage.keeper().0.writers.load(Ordering::Relaxed) > 0 => None,
            Access::Write if !storage.is_writable() => None,
            _ => Self::try_lock(storage.keeper(), access),
        }
    }

    #[inline(always)]
    fn try_lock(keeper: &'a Storage, access: Access) -> Option<Self> {
        if access == Access::Read {
            return Some(Self::Read { _held: keeper.0.lock.try_read().ok()? });
        }
        let _held = keeper.0.lock.try_write().ok()?;
        // The lock is exclusive, so this needs no atomic addition.
        keeper.0.version.store(keeper.0.version.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        Some(Self::Write { _held })
    }

    fn new(storage: &'a Storage, access: Access) -> Result<Self> {
        if let Some(guard) = Self::if_free(storage, access) {
            return Ok(guard);
        }
        if is_lent(storage, access)? {
            return Ok(Self::Lent);
        }
        ensure!(
            access == Access::Read || storage.is_writable(),
            "this tensor's memory is read-only; clone() makes a writable copy"
        );
        Ok(Self::wait(storage.keeper(), access))
    }

    /// Tries again and again, since a blocking wait could not be interrupted.
    #[cold]
    fn wait(keeper: &'a Storage, access: Access) -> Self {
        let (start, writers) = (Instant::now(), &keeper.0.writers);
        let _waiting = (access == Access::Write).then(|| WaitingWriter::new(writers));
        loop {
            keeper.0.lock.clear_poison();
            let waited = start.elapsed();
            let gives_way =
                access == Access::Read && writers.load(Ordering::Relaxed) > 0 && waited < WRITERS_FIRST;
            if !gives_way && let Some(guard) = Self::try_lock(keeper, access) {
                return guard;
            }
            check_interrupt();
            if waited < Duration::from_micros(100) {
                std::thread::yield_now();
            } else {
                std::thread::sleep(LONGEST_NAP.min(waited / 8));
            }
        }
    }
}

/// Counts a writer as waiting until it is dropped.
struct WaitingWriter<'a>(&'a AtomicU32);

impl<'a> WaitingWriter<'a> {
    fn new(writers: &'a AtomicU32) -> Self {
        writers.fetch_add(1, Ordering::Relaxed);
        Self(writers)
    }
}

impl Drop for WaitingWriter<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Whether this thread's own borrow covers `access`. One that conflicts with it would wait for ever.
#[cold]
fn is_lent(storage: &Storage, access: Access) -> Result<bool> {
    let guard = BORROWED
        .with_borrow(|borrowed| borrowed.iter().find(|(id, _)| *id == storage.keeper().id()).copied());
    match (guard, access) {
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
        self.keeper().owner::<Box<dyn InFlight>>().map_or(Ok(()), |owner| owner.settle(access))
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
            if written != Some(storage.keeper().id()) {
                match Guard::if_free(storage, access) {
                    Some(guard) => locks.guards.push(guard),
                    None => {
                        locks.wait_in_order(wanted.clone().collect())?;
                        break;
                    }
                }
                written = written.or((access == Access::Write).then_some(storage.keeper().id()));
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
        wanted.sort_unstable_by_key(|(storage, access)| (storage.keeper().id(), *access));
        wanted.dedup_by_key(|(storage, _)| storage.keeper().id());
        for (storage, access) in wanted {
            self.guards.push(Guard::new(storage, access)?);
        }
        Ok(())
    }
}

/// A lock held while the caller's code runs.
pub(crate) struct SliceGuard<'a> {
    _guard: Guard<'a>,
}

impl<'a> SliceGuard<'a> {
    pub fn new(storage: &'a Storage, access: Access) -> Result<Self> {
        let _guard = Guard::new(storage, access)?;
        storage.settle(access)?;
        BORROWED.with_borrow_mut(|borrowed| borrowed.push((storage.keeper().id(), access)));
        Ok(Self { _guard })
    }
}

impl Drop for SliceGuard<'_> {
    fn drop(&mut self) {
        BORROWED.with_borrow_mut(Vec::pop);
    }
}

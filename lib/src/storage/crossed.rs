//! Memory that has crossed to or from another library, and so may arrive a second time.
//!
//! Two storages over the same bytes must take one lock, or safe code could hold `&` and `&mut` to them at once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::{Memory, Storage};
use crate::Device;

type Start = (Device, usize);
/// The end of each range of addresses, by its start.
type Ranges = BTreeMap<Start, (usize, Weak<Crossed>)>;

fn ranges() -> MutexGuard<'static, Ranges> {
    static RANGES: Mutex<Ranges> = Mutex::new(BTreeMap::new());
    RANGES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A range of addresses that another library knows. It is listed while this lives.
pub(super) struct Crossed {
    start: Start,
    /// The storage whose lock and version serve the whole range.
    pub keeper: Storage,
}

impl Crossed {
    /// The listed range that covers the memory, or else a new one under the lock of `keeper`.
    fn covering(
        address: *mut u8,
        nbytes: usize,
        device: Device,
        keeper: impl FnOnce() -> Storage,
    ) -> Arc<Self> {
        let (start, end) = ((device, address.addr()), address.addr() + nbytes);
        let mut ranges = ranges();
        if let Some((_, (known_end, known))) = ranges.range((device, 0)..=start).next_back()
            && end <= *known_end
            && let Some(known) = known.upgrade()
        {
            return known;
        }
        let crossed = Arc::new(Self { start, keeper: keeper() });
        ranges.insert(start, (end, Arc::downgrade(&crossed)));
        crossed
    }
}

impl Drop for Crossed {
    fn drop(&mut self) {
        let mut ranges = ranges();
        // A newer range may have taken this place in the list.
        if ranges.get(&self.start).is_some_and(|(_, listed)| listed.strong_count() == 0) {
            ranges.remove(&self.start);
        }
    }
}

/// Keeps a storage alive for another library, and recognisable if that gives it back.
pub(crate) struct Export {
    _range: Option<Arc<Crossed>>,
    _storage: Storage,
}

impl Storage {
    pub(crate) fn export(&self) -> Export {
        let is_unlisted = self.0.crossed.is_none() && self.nbytes() > 0;
        let list = || Crossed::covering(self.as_ptr(), self.nbytes(), self.device(), || self.clone());
        Export { _range: is_unlisted.then(list), _storage: self.clone() }
    }

    /// Makes a storage that was just adopted share its lock with all others over the same memory.
    pub(crate) fn imported(mut self) -> Self {
        if self.nbytes() > 0 {
            let keeper = || Self::new(Memory::Inline(Default::default()), 0, Device::Cpu);
            let crossed = Crossed::covering(self.as_ptr(), self.nbytes(), self.device(), keeper);
            triomphe::Arc::get_mut(&mut self.0).expect("the storage is new").crossed = Some(crossed);
        }
        self
    }

    /// The storage whose lock and version this one uses: itself, unless it was imported.
    #[inline(always)]
    pub(super) fn keeper(&self) -> &Self {
        self.0.crossed.as_ref().map_or(self, |crossed| &crossed.keeper)
    }
}

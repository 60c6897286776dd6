//! The inverse of a layout: which elements read a slot of the storage.

use crate::Layout;

/// The search for one slot's readers gives up after this many steps. Only heavy overlaps come near it.
const MAX_STEPS: usize = 20_000;

/// The elements that read one slot.
#[derive(Default)]
pub(crate) struct Readers {
    pub count: usize,
    /// The index of one of them.
    pub example: Option<Vec<usize>>,
    /// Whether there may be more than `count`.
    pub incomplete: bool,
}

impl Readers {
    pub fn may_exist(&self) -> bool {
        self.count > 0 || self.incomplete
    }
}

pub(crate) fn readers(layout: &Layout, slot: usize) -> Readers {
    if layout.numel() == 0 || !layout.span().contains(&slot) {
        return Readers::default();
    }
    let mut axes: Vec<usize> = (0..layout.ndim()).filter(|&axis| layout.strides()[axis] != 0).collect();
    axes.sort_by_key(|&axis| std::cmp::Reverse(layout.strides()[axis].unsigned_abs()));
    let mut search = Search { layout, index: vec![0; layout.ndim()], steps: 0, found: Readers::default() };
    search.descend(&axes, slot - layout.span().start);
    let repeats: usize = layout.axes().filter(|&(_, stride)| stride == 0).map(|(len, _)| len).product();
    Readers { count: search.found.count * repeats, ..search.found }
}

struct Search<'a> {
    layout: &'a Layout,
    index: Vec<usize>,
    steps: usize,
    found: Readers,
}

impl Search<'_> {
    /// Finds every way to move `distance` slots up from the lowest along `axes`, longest stride first.
    fn descend(&mut self, axes: &[usize], distance: usize) {
        let Some((&axis, rest)) = axes.split_first() else {
            if distance == 0 {
                self.found.count += 1;
                self.found.example.get_or_insert_with(|| self.index.clone());
            }
            return;
        };
        let (shape, strides) = (self.layout.shape(), self.layout.strides());
        let reach: usize = rest.iter().map(|&axis| (shape[axis] - 1) * strides[axis].unsigned_abs()).sum();
        let (last, stride) = (shape[axis] - 1, strides[axis].unsigned_abs());
        for moves in distance.saturating_sub(reach).div_ceil(stride)..=last.min(distance / stride) {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                self.found.incomplete = true;
                return;
            }
            self.index[axis] = if strides[axis] < 0 { last - moves } else { moves };
            self.descend(rest, distance - moves * stride);
        }
    }
}

/// How many distinct slots the elements lie in, unless they overlap and are too many to walk.
pub(crate) fn slots_used(layout: &Layout) -> Option<usize> {
    let (shape, strides): (Vec<usize>, Vec<isize>) =
        layout.axes().map(|(len, stride)| (if stride == 0 { len.min(1) } else { len }, stride)).unzip();
    let distinct = Layout::new(&shape, &strides, layout.offset()).ok()?;
    if distinct.numel() == 0 || distinct.is_nested() {
        return Some(distinct.numel());
    }
    (distinct.numel() <= 1 << 18).then(|| {
        let mut slots: Vec<usize> =
            distinct.indices().map(|position| distinct.slot(&position.index)).collect();
        slots.sort_unstable();
        slots.dedup();
        slots.len()
    })
}

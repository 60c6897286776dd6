//! Which elements are shown when there is no room for all.

/// Indices along one axis, with `None` where some are left out.
pub(crate) type Picks = Vec<Option<usize>>;

/// All of `0..len` if that is at most `most`; otherwise `most` of them, from the two ends.
pub(crate) fn ends(len: usize, most: usize) -> Picks {
    let most = most.max(1);
    if len <= most {
        return (0..len).map(Some).collect();
    }
    (0..most.div_ceil(2)).map(Some).chain([None]).chain((len - most / 2..len).map(Some)).collect()
}

/// The rising `indices`, with a gap wherever some of `0..len` are left out.
pub(crate) fn with_gaps(indices: impl IntoIterator<Item = usize>, len: usize) -> Picks {
    let (mut picks, mut next) = (Vec::new(), 0);
    for index in indices {
        if index > next {
            picks.push(None);
        }
        picks.push(Some(index));
        next = index + 1;
    }
    if next < len {
        picks.push(None);
    }
    picks
}

/// The index of the element at row-major position `flat`.
pub(crate) fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (place, &size) in index.iter_mut().zip(shape).rev() {
        (*place, flat) = (flat % size, flat / size);
    }
    index
}

/// A shape seen as a stack of matrices over its last two axes. A vector is one row.
#[derive(Clone)]
pub(crate) struct Stack {
    rank: usize,
    leading: Vec<usize>,
    pub rows: usize,
    pub cols: usize,
}

impl Stack {
    pub fn new(shape: &[usize]) -> Self {
        let (leading, rows, cols) = match shape {
            [] => (shape, 1, 1),
            [cols] => (&[][..], 1, *cols),
            [leading @ .., rows, cols] => (leading, *rows, *cols),
        };
        Self { rank: shape.len(), leading: leading.to_vec(), rows, cols }
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The sizes of the axes before the last two.
    pub fn leading(&self) -> &[usize] {
        &self.leading
    }

    /// The number of matrices.
    pub fn facets(&self) -> usize {
        self.leading.iter().product()
    }

    /// The index in the whole shape of an element of one matrix.
    pub fn index(&self, facet: usize, row: usize, col: usize) -> Vec<usize> {
        let mut index = unravel(facet, &self.leading);
        index.extend(&[row, col][2 - self.rank.min(2)..]);
        index
    }

    /// Such as `[1, 0, :, :]`; nothing when the shape has no leading axes.
    pub fn caption(&self, facet: usize) -> Option<String> {
        let leading: String =
            unravel(facet, &self.leading).iter().map(|index| format!("{index}, ")).collect();
        (self.rank > 2).then(|| format!("[{leading}:, :]"))
    }
}

/// The matrices, rows and columns chosen from a stack.
pub(crate) struct Excerpt {
    pub stack: Stack,
    pub facets: Picks,
    pub rows: Picks,
    pub cols: Picks,
}

impl Excerpt {
    const MAX_FACETS: usize = 24;

    /// At most `cells` elements of a shape that has some, and at most `rows` by `cols` of each matrix.
    pub fn new(shape: &[usize], cells: usize, rows: usize, cols: usize) -> Self {
        let stack = Stack::new(shape);
        let per_facet = (cells / stack.facets().min(2)).max(1);
        let cols = stack.cols.min(cols).min((per_facet / stack.rows.min(per_facet.isqrt())).max(1));
        let rows = stack.rows.min(rows).min(per_facet / cols);
        let facets = (cells / (rows * cols)).min(Self::MAX_FACETS);
        Self {
            facets: ends(stack.facets(), facets),
            rows: ends(stack.rows, rows),
            cols: ends(stack.cols, cols),
            stack,
        }
    }

    /// Every element of a shape that has some.
    pub fn whole(shape: &[usize]) -> Self {
        let stack = Stack::new(shape);
        let all = |len| ends(len, len);
        Self { facets: all(stack.facets()), rows: all(stack.rows), cols: all(stack.cols), stack }
    }

    /// The indices of the chosen elements, in row-major order.
    pub fn indices(&self) -> Vec<Vec<usize>> {
        let mut indices = Vec::new();
        for &facet in self.facets.iter().flatten() {
            for &row in self.rows.iter().flatten() {
                indices.extend(self.cols.iter().flatten().map(|&col| self.stack.index(facet, row, col)));
            }
        }
        indices
    }

    /// A sentence on what is left out, if anything is.
    pub fn omission(&self) -> Option<String> {
        let Self { stack, facets, rows, cols } = self;
        let across = if stack.rank == 1 { "elements" } else { "columns" };
        let axes =
            [(facets, stack.facets(), "slices"), (rows, stack.rows, "rows"), (cols, stack.cols, across)];
        let parts: Vec<String> = (axes.iter().filter(|(picks, ..)| picks.contains(&None)))
            .map(|(picks, len, noun)| {
                format!(
                    "{} of {} {noun}",
                    picks.iter().flatten().count(),
                    crate::render::draw::number::grouped(*len)
                )
            })
            .collect();
        (!parts.is_empty()).then(|| format!("Showing {}.", parts.join(", ")))
    }
}

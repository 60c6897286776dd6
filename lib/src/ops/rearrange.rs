//! einops' notation for splitting, reordering and merging axes.

use smallvec::SmallVec;

use crate::base::error::{OrPanic, bail, ensure};
use crate::layout::{Dims, Reshape, View};
use crate::{Layout, Result, Tensor};

const ELLIPSIS: &str = "...";

/// One side of a pattern.
#[derive(Default)]
struct Side<'a> {
    /// A name, or the ellipsis with the number of one of its axes.
    axes: SmallVec<[(&'a str, usize); 8]>,
    /// How many of the axes make up each axis of the tensor.
    groups: SmallVec<[usize; 8]>,
}

/// The three steps that a pattern takes.
struct Steps {
    split: Dims<usize>,
    order: Dims<usize>,
    merged: Dims<usize>,
}

impl Tensor {
    /// Splits, reorders and merges axes by a pattern in einops' notation: a view wherever strides allow.
    ///
    /// Parentheses group names into one axis, `1` is an axis of size 1, and `...` is all the axes that are not named.
    /// `sizes` gives those that the shape leaves open.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let x = Tensor::zeros([2, 5, 12]);
    /// assert_eq!(x.rearrange("b t (h d) -> b h t d", [("h", 3)]).shape(), [2, 3, 5, 4]);
    /// assert_eq!(x.rearrange("... c -> c (...)", []).shape(), [12, 10]);
    /// ```
    #[track_caller]
    pub fn rearrange<const N: usize>(&self, pattern: &str, sizes: [(&str, usize); N]) -> Self {
        self.rearranged(pattern, &sizes)
    }

    #[track_caller]
    fn rearranged(&self, pattern: &str, sizes: &[(&str, usize)]) -> Self {
        const OP: &str = "rearrange";
        let shape = self.dims();
        let steps = Steps::new(pattern, shape, sizes);
        let Steps { split, order, merged } =
            steps.map_err(|error| error.context(format_args!("{pattern:?} on shape {shape:?}"))).or_panic(OP);
        if self.is_recorded() {
            return self.with_shape(OP, &split).viewed(OP, View::Permute(&&*order)).with_shape(OP, &merged);
        }
        // With no gradient to record, the steps between need no tensors of their own.
        let arranged = || {
            let moved = self.layout().view(View::Reshape(&&*split))?.view(View::Permute(&&*order))?;
            if let Reshape::View(layout) = moved.reshape(&&*merged)? {
                return self.try_alias(layout, true);
            }
            let copy = self.blank(&merged, self.dtype())?;
            copy.try_alias(Layout::contiguous(moved.shape())?, false)?.assign(self.operand_with(&moved))?;
            Ok(copy)
        };
        arranged().or_panic(OP)
    }
}

impl Steps {
    fn new(pattern: &str, shape: &[usize], sizes: &[(&str, usize)]) -> Result<Self> {
        let sides = pattern.split_once('>').and_then(|(left, right)| Some((left.strip_suffix('-')?, right)));
        let Some((left, right)) = sides else { bail!("there is no `->`") };
        let mut before = Side::parse(left, 0)?;
        let (named, rank) = (before.groups.len(), shape.len());
        let unnamed = rank.saturating_sub(named);
        if left.contains('.') {
            before = Side::parse(left, unnamed)?;
        }
        ensure!(before.groups.len() == rank, "the left side has {} axes, not {rank}", before.groups.len());
        ensure!(left.contains('.') == right.contains('.'), "`...` must be on both sides or on neither");
        let after = Side::parse(right, unnamed)?;
        if let Some((name, _)) = sizes.iter().find(|(name, _)| !before.axes.contains(&(name, 0))) {
            bail!("a size is given for `{name}`, which is not on the left side");
        }
        if let Some((name, _)) = before.axes.iter().find(|axis| !after.axes.contains(axis)) {
            bail!("`{name}` is only on the left side; to drop an axis, reduce or select it first");
        }
        let mut order = Dims::new();
        for axis in &after.axes {
            let Some(source) = before.axes.iter().position(|known| known == axis) else {
                bail!("`{}` is only on the right side; write 1 for a new axis, and expand that", axis.0)
            };
            order.push(source);
        }
        let split = before.sizes(shape, sizes)?;
        let mut moved = order.iter().map(|&axis| split[axis]);
        let mut merged = Dims::new();
        for &count in &after.groups {
            merged.push(moved.by_ref().take(count).fold(1, usize::saturating_mul));
        }
        Ok(Self { split, order, merged })
    }
}

impl<'a> Side<'a> {
    /// An ellipsis stands for `unnamed` axes.
    fn parse(text: &'a str, unnamed: usize) -> Result<Self> {
        let (mut side, mut rest, mut is_in_group) = (Self::default(), text.trim_start(), false);
        while let Some(first) = rest.chars().next() {
            let name_len =
                rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(rest.len());
            let len =
                if rest.starts_with(ELLIPSIS) { ELLIPSIS.len() } else { name_len.max(first.len_utf8()) };
            let token = &rest[..len];
            rest = rest[len..].trim_start();
            match token {
                "(" if !is_in_group => {
                    side.groups.push(0);
                    is_in_group = true;
                }
                ")" if is_in_group => is_in_group = false,
                "(" | ")" => bail!("parentheses must come in pairs, and not inside one another"),
                "1" if is_in_group => {}
                "1" => side.groups.push(0),
                ELLIPSIS => (0..unnamed).try_for_each(|number| side.add((token, number), is_in_group))?,
                _ if first.is_alphabetic() || first == '_' => side.add((token, 0), is_in_group)?,
                _ => bail!(
                    "`{token}` is not a name; give a size other than 1 a name, and list it in the sizes"
                ),
            }
        }
        ensure!(!is_in_group, "a parenthesis is never closed");
        Ok(side)
    }

    fn add(&mut self, axis: (&'a str, usize), is_in_group: bool) -> Result<()> {
        ensure!(!self.axes.contains(&axis), "`{}` is on one side twice", axis.0);
        ensure!(self.axes.len() < crate::layout::MAX_RANK, "there are too many axes");
        self.axes.push(axis);
        match self.groups.last_mut() {
            Some(count) if is_in_group => *count += 1,
            _ => self.groups.push(1),
        }
        Ok(())
    }

    /// The size of each named axis.
    fn sizes(&self, shape: &[usize], given: &[(&str, usize)]) -> Result<Dims<usize>> {
        let given = |name: &str| given.iter().find(|(known, _)| *known == name).map(|&(_, size)| size);
        let mut sizes = Dims::new();
        for (axis, (&count, &total)) in self.groups.iter().zip(shape).enumerate() {
            let names = || self.axes[sizes.len()..][..count].iter().map(|&(name, _)| name);
            let known = names().filter_map(given).fold(1, usize::saturating_mul);
            let mut open = names().filter(|name| given(name).is_none());
            let fits = match (open.next(), open.next()) {
                (Some(a), Some(b)) => {
                    bail!("the sizes of `{a}` and `{b}` are both open; give one, as in [({a:?}, 2)]")
                }
                (Some(_), None) => known > 0 && total.is_multiple_of(known),
                (None, _) => known == total,
            };
            ensure!(
                fits,
                "axis {axis} has size {total}, but the pattern makes it {}{known}",
                if count > 1 { "a multiple of " } else { "" }
            );
            let group: Dims<usize> =
                names().map(|name| given(name).unwrap_or_else(|| total / known)).collect();
            sizes.extend(group);
        }
        Ok(sizes)
    }
}

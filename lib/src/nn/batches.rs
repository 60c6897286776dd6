//! Cuts a data set into batches.

use std::ops::Range;

use crate::ops::random::{next_key, seed_key};
use crate::{Tensor, Tensors};

/// Batches of `size` rows of tensors that have equally many. The last may be smaller.
///
/// ```
/// # use tensorbook::prelude::*;
/// let (images, labels) = (Tensor::randn([100, 8]), Tensor::randint(0, 10, [100]));
/// for [x, y] in nn::batches([&images, &labels], 32).shuffled() {
///     assert_eq!(x.size(0), y.size(0));
/// }
/// ```
#[track_caller]
pub fn batches<const N: usize>(tensors: [&Tensor; N], size: usize) -> Batches<N> {
    Batches(Rows::new(&tensors, size))
}

/// An iterator over batches, which [`batches`] makes. They are views, unless they are shuffled.
#[must_use]
pub struct Batches<const N: usize>(Rows);

struct Rows {
    tensors: Vec<Tensor>,
    order: Option<Tensor>,
    size: usize,
    /// The places in the order that are still to come.
    left: Range<usize>,
}

impl<const N: usize> Batches<N> {
    /// In a new random order, from the stream that [`manual_seed`](crate::manual_seed) starts.
    pub fn shuffled(self) -> Self {
        Self(self.0.shuffled(next_key()))
    }

    /// In the order that `seed` alone decides. With the epoch as the seed, `skip` resumes within an epoch.
    pub fn shuffled_with(self, seed: u64) -> Self {
        Self(self.0.shuffled(seed_key(seed)))
    }

    /// Without a last batch that is smaller than the others.
    pub fn drop_last(mut self) -> Self {
        self.0.left.end -= self.0.left.len() % self.0.size;
        self
    }
}

impl Rows {
    #[track_caller]
    fn new(tensors: &dyn Tensors, size: usize) -> Self {
        let tensors = crate::ops::argument::tensor_list(tensors);
        let shapes: Vec<_> = tensors.iter().map(|tensor| tensor.dims()).collect();
        let rows = shapes.first().and_then(|shape| shape.first());
        let Some(&rows) = rows.filter(|_| shapes.iter().all(|shape| shape.first() == rows)) else {
            panic!("batches: shapes {shapes:?} do not have one number of rows")
        };
        assert!(size > 0, "batches: the size must be 1 or more");
        Self {
            tensors: tensors.into_iter().map(Tensor::shallow_clone).collect(),
            order: None,
            size,
            left: 0..rows,
        }
    }

    fn shuffled(self, key: u64) -> Self {
        Self { order: Some(Tensor::permutation(self.tensors[0].dims()[0], key)), ..self }
    }

    /// Passes `skipped` batches, and takes the places of the next.
    fn advance(&mut self, skipped: usize) -> Option<Range<usize>> {
        let start = self.left.start.saturating_add(skipped.saturating_mul(self.size)).min(self.left.end);
        self.left.start = start.saturating_add(self.size).min(self.left.end);
        (start < self.left.end).then_some(start..self.left.start)
    }

    fn batch(&self, tensor: usize, places: &Range<usize>) -> Tensor {
        let tensor = &self.tensors[tensor];
        match &self.order {
            Some(order) => {
                tensor.index_select(0, order.narrow(0, places.start, places.len()).to(tensor.device()))
            }
            None => tensor.narrow(0, places.start, places.len()),
        }
    }
}

impl<const N: usize> Iterator for Batches<N> {
    type Item = [Tensor; N];

    fn next(&mut self) -> Option<Self::Item> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        let places = self.0.advance(skipped)?;
        Some(std::array::from_fn(|tensor| self.0.batch(tensor, &places)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.0.left.len().div_ceil(self.0.size);
        (count, Some(count))
    }
}

impl<const N: usize> ExactSizeIterator for Batches<N> {}

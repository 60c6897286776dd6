//! Iteration over every index of a shape.

use super::{Dims, Shape};

/// An index, and where it stands in the nesting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// One coordinate for each axis.
    pub index: Shape,
    /// How many of the last axes end with this element: the brackets that close after it when printed.
    pub closed: usize,
}

/// The indices of a shape in row-major order.
#[derive(Clone, Debug)]
pub struct Indices {
    shape: Dims<usize>,
    next: Dims<usize>,
    remaining: usize,
}

impl Indices {
    pub(crate) fn new(shape: &[usize]) -> Self {
        Self { shape: shape.into(), next: Dims::from_elem(0, shape.len()), remaining: shape.iter().product() }
    }
}

impl Iterator for Indices {
    type Item = Position;

    fn next(&mut self) -> Option<Position> {
        self.remaining = self.remaining.checked_sub(1)?;
        let mut position = Position { index: Shape::from(&*self.next), closed: 0 };
        for (at, &size) in self.next.iter_mut().zip(&self.shape).rev() {
            *at += 1;
            if *at < size {
                break;
            }
            *at = 0;
            position.closed += 1;
        }
        Some(position)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Indices {}

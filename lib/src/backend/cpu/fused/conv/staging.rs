//! Copies a block of images so that what one tap reads, for all the block's outputs, is one dense run.
//!
//! A channel is copied once for each tap across, padded and at the windows' stride. Taps above one another share a
//! copy, and start at different rows of it. So a 3x3 kernel takes 3 copies, which stay in cache, and not 9.

use std::ops::Range;

use crate::backend::cpu::fused::Real;
use crate::backend::cpu::fused::sampling::{Sampling, Tap};
use crate::backend::cpu::view::{View, ViewMut};
use crate::backend::cpu::workspace::odd_lines;

/// Taps that are more rows apart than this do not share a copy.
const MOST_SHARED_ROWS: usize = 256;

pub struct Staging<'a> {
    down: &'a Sampling,
    across: &'a Sampling,
    /// The input row that each set of copies starts at.
    tops: Vec<isize>,
    /// For each tap down, its set of copies and its first row there.
    places: Vec<[usize; 2]>,
    /// How many more rows a copy has than the block has outputs.
    extra_rows: usize,
}

/// The outputs that are computed together. Their order in a run is row, image, column.
#[derive(Clone)]
pub struct Region {
    pub images: usize,
    pub rows: Range<usize>,
}

impl<'a> Staging<'a> {
    pub fn new([down, across]: &'a [Sampling; 2]) -> Self {
        let (mut tops, mut places) = (Vec::<isize>::new(), Vec::new());
        for tap in &down.taps {
            let distance = |top: isize| (tap.start - top) as usize;
            let can_share = |&top: &isize| {
                distance(top).is_multiple_of(down.stride) && distance(top) / down.stride <= MOST_SHARED_ROWS
            };
            let set = tops.iter().rposition(can_share).unwrap_or(tops.len());
            if set == tops.len() {
                tops.push(tap.start);
            }
            places.push([set, distance(tops[set]) / down.stride]);
        }
        let extra_rows = places.iter().map(|place| place[1]).max().unwrap_or(0);
        Self { down, across, tops, places, extra_rows }
    }

    /// How many copies there are of each channel.
    pub fn copies(&self) -> usize {
        self.tops.len() * self.across.taps.len()
    }

    /// The length of a run.
    pub fn run_len(&self, region: &Region) -> usize {
        region.rows.len() * region.images * self.across.output
    }

    fn copy_len(&self, region: &Region) -> usize {
        ((region.rows.len() + self.extra_rows) * region.images * self.across.output).next_multiple_of(16)
    }

    /// The room that one channel takes.
    pub fn channel_len<T>(&self, region: &Region) -> usize {
        odd_lines::<T>(self.copies() * self.copy_len(region))
    }

    /// For each channel and tap, the offset of its weight and the start of its run.
    pub fn steps<T>(&self, region: &Region, channels: usize, weight_stride: usize) -> Vec<[usize; 2]> {
        let (copy_len, channel_len) = (self.copy_len(region), self.channel_len::<T>(region));
        let (row_len, copies) = (region.images * self.across.output, self.across.taps.len());
        let mut steps = Vec::with_capacity(channels * self.places.len() * copies);
        for channel in 0..channels {
            for (vertical, [set, row]) in self.down.taps.iter().zip(&self.places) {
                for (copy, tap) in self.across.taps.iter().enumerate() {
                    let start = channel * channel_len + (set * copies + copy) * copy_len + row * row_len;
                    steps.push([channel * weight_stride + vertical.weight + tap.weight, start]);
                }
            }
        }
        steps
    }

    /// Writes the padding. It is in the same places for all channels, so once is enough for a region.
    pub fn pad<T: Real>(&self, buffer: &mut [T], region: &Region) {
        let rows = region.rows.len() + self.extra_rows;
        let is_inside = |axis: &Sampling, start: isize, count| axis.inside(start, count).0.len() == count;
        let rows_inside =
            self.tops.iter().all(|&top| is_inside(self.down, self.first_row(top, region), rows));
        if !rows_inside
            || !self.across.taps.iter().all(|tap| is_inside(self.across, tap.start, self.across.output))
        {
            buffer.fill(T::default());
        }
    }

    fn first_row(&self, top: isize, region: &Region) -> isize {
        top + (region.rows.start * self.down.stride) as isize
    }

    /// The rows of the images that a region reads.
    pub fn source<'b, T>(&self, region: &Region, images: View<'b, T, 4>) -> View<'b, T, 4> {
        let row = |tap: &Tap, output: usize| {
            (tap.start + (output * self.down.stride) as isize).clamp(0, self.down.input as isize - 1) as usize
        };
        let (first, last) = (&self.down.taps[0], &self.down.taps[self.down.taps.len() - 1]);
        images.narrow(2, row(first, region.rows.start)..row(last, region.rows.end - 1) + 1)
    }

    /// Copies from the region's images, `[images, channels, height, width]`, to a padded buffer.
    pub fn fill<T: Real>(&self, buffer: &mut [T], region: &Region, images: View<T, 4>) {
        let Self { down, across, .. } = self;
        let shape = [images.shape()[1], region.rows.len() + self.extra_rows, region.images, across.output];
        let strides = [self.channel_len::<T>(region), region.images * across.output, across.output, 1];
        let mut start = 0;
        for &top in &self.tops {
            let (rows, first_row) = down.inside(self.first_row(top, region), shape[1]);
            let lines = images.swap(0, 1).swap(1, 2).sample(1, first_row, down.stride, rows.len());
            for tap in &across.taps {
                let (cols, first_col) = across.inside(tap.start, across.output);
                let source = lines.sample(3, first_col, across.stride, cols.len());
                let target = ViewMut::with_strides(&mut buffer[start..], shape, strides);
                target.narrow(1, rows.clone()).narrow(3, cols).copy_from(source);
                start += self.copy_len(region);
            }
        }
    }
}

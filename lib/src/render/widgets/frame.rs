//! What the viewer draws of a tensor. A frame's cost depends on the screen, and not on the tensor's size.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::base::error::ensure;
use crate::render::draw::color::Scale;
use crate::render::draw::number::Format;
use crate::render::print_options;
use crate::render::summary::source::Source;
use crate::{Layout, Result, Tensor};

const MAX_CELLS: usize = 1 << 20;
const MAX_NUMBERS: usize = 4096;

/// The part of a tensor that is in view.
#[derive(Deserialize)]
pub(super) struct Window {
    /// Where it lies on the axes that are not drawn. It has an entry for every axis.
    index: Vec<usize>,
    rows: Run,
    cols: Run,
    /// Whether the cells have room for their numbers.
    numbers: bool,
    /// Whether the colours span only the values in view.
    local_scale: bool,
}

/// Cells along one side of the picture. Each stands for `step` elements, and shows the first.
#[derive(Clone, Copy, Deserialize)]
struct Run {
    /// `None` for a side that a vector or a scalar has no axis for.
    axis: Option<usize>,
    start: usize,
    step: usize,
    count: usize,
}

impl Run {
    fn check(&self, shape: &[usize]) -> Result<()> {
        let len = self.axis.map_or(1, |axis| shape.get(axis).copied().unwrap_or(0));
        let last = self.count.saturating_sub(1).saturating_mul(self.step).saturating_add(self.start);
        ensure!(self.count > 0 && self.step > 0 && last < len, "the view lies outside shape {shape:?}");
        Ok(())
    }

    /// The cell that holds the element at `index`.
    fn cell(&self, index: &[usize]) -> Option<usize> {
        let cell = self.axis.map_or(0, |axis| index[axis]).checked_sub(self.start)? / self.step;
        (cell < self.count).then_some(cell)
    }
}

/// An element that shows at any zoom, since sampling would miss it.
pub(super) struct Landmark {
    pub index: Vec<usize>,
    pub value: f64,
}

impl Window {
    /// The frame's description, and the place in its palette of each cell's colour. Of the landmarks in one
    /// cell, the last shows.
    pub fn draw(&self, tensor: &Tensor, scale: &Scale, landmarks: &[Landmark]) -> Result<(Json, Vec<u8>)> {
        let Self { rows, cols, .. } = *self;
        let source = Source::new(&self.cells(tensor)?);
        let mut places = Vec::with_capacity(rows.count * cols.count);
        let across: Vec<usize> = (0..cols.count).map(|col| source.flat(&[0, col])).collect();
        for row in 0..rows.count {
            let start = source.flat(&[row, 0]);
            places.extend(across.iter().map(|col| start + col));
        }
        let mut values = source.gather(&places);

        let mut nans = Vec::new();
        for Landmark { index, value } in landmarks.iter().filter(|mark| self.is_in_plane(&mark.index)) {
            let Some((row, col)) = rows.cell(index).zip(cols.cell(index)) else { continue };
            values[row * cols.count + col] = *value;
            if value.is_nan() {
                nans.push([row, col]);
            }
        }

        let finite = values.iter().copied().filter(|value| value.is_finite());
        let extent = || finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let scale =
            self.local_scale.then(extent).flatten().map_or(*scale, |extent| Scale::new(extent, None, None));
        let frame = json!({
            "palette": scale.palette().iter().map(|color| color.0).collect::<Vec<_>>(),
            "ends": [scale.spell(scale.low), scale.spell(scale.high)],
            "numbers": (self.numbers && values.len() <= MAX_NUMBERS).then(|| numbers(&source)),
            "nans": nans,
        });
        Ok((frame, values.iter().map(|&value| scale.level(value)).collect()))
    }

    /// A view with one element for each cell.
    fn cells(&self, tensor: &Tensor) -> Result<Tensor> {
        let (shape, runs) = (tensor.dims(), [self.rows, self.cols]);
        check_index(&self.index, shape)?;
        let (mut first, mut strides) = (self.index.clone(), [0; 2]);
        for (run, stride) in runs.iter().zip(&mut strides) {
            run.check(shape)?;
            let Some(axis) = run.axis else { continue };
            first[axis] = run.start;
            if run.count > 1 {
                *stride = tensor.layout().strides()[axis] * run.step as isize;
            }
        }
        let counts = runs.map(|run| run.count);
        ensure!(counts[0].saturating_mul(counts[1]) <= MAX_CELLS, "a frame has at most {MAX_CELLS} cells");
        tensor.try_alias(Layout::new(&counts, &strides, tensor.layout().slot(&first))?, false)
    }

    fn is_in_plane(&self, index: &[usize]) -> bool {
        let is_drawn = |axis| [self.rows.axis, self.cols.axis].contains(&Some(axis));
        (0..index.len()).all(|axis| is_drawn(axis) || index[axis] == self.index[axis])
    }
}

pub(super) fn check_index(index: &[usize], shape: &[usize]) -> Result<()> {
    let is_inside = index.len() == shape.len() && index.iter().zip(shape).all(|(at, len)| at < len);
    ensure!(is_inside, "index {index:?} lies outside shape {shape:?}");
    Ok(())
}

fn numbers(cells: &Source) -> Vec<String> {
    let indices: Vec<Vec<usize>> = cells.tensor.indices().map(|position| position.index.to_vec()).collect();
    let values = cells.values(&indices);
    let format = Format::new(&values, print_options().precision);
    values.into_iter().map(|value| format.spell(value)).collect()
}

//! Random chains of views, held against a model that lists the slot of every element.

use std::collections::HashSet;
use std::panic::catch_unwind;

use fastrand::Rng;
use tensorbook::layout::{Index, Reshape};
use tensorbook::prelude::*;

/// A tensor without strides.
#[derive(Clone)]
struct Model {
    shape: Vec<usize>,
    /// The slot of each element, in row-major order.
    slots: Vec<usize>,
}

fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |outer, &size| {
        outer.iter().flat_map(|index| (0..size).map(move |at| [&index[..], &[at]].concat())).collect()
    })
}

impl Model {
    /// A model of `shape` whose element at each index is this one's at `source(index)`.
    fn remapped(&self, shape: Vec<usize>, source: impl Fn(Vec<usize>) -> Vec<usize>) -> Self {
        let position =
            |index: Vec<usize>| index.iter().zip(&self.shape).fold(0, |flat, (at, size)| flat * size + at);
        Self {
            slots: indices(&shape).into_iter().map(|index| self.slots[position(source(index))]).collect(),
            shape,
        }
    }

    fn repeats(&self) -> bool {
        self.slots.iter().collect::<HashSet<_>>().len() < self.slots.len()
    }

    /// Whether some strides give these slots: they must be those of the first step along each axis.
    fn has_strides(&self) -> bool {
        let slot = |position: usize| self.slots[position] as isize;
        let stride = |axis: usize| slot(self.shape[axis + 1..].iter().product()) - slot(0);
        indices(&self.shape).iter().enumerate().all(|(position, index)| {
            let moved = index
                .iter()
                .enumerate()
                .filter(|(_, at)| **at > 0)
                .map(|(axis, &at)| at as isize * stride(axis));
            slot(position) == slot(0) + moved.sum::<isize>()
        })
    }
}

fn with(values: &[usize], change: impl FnOnce(&mut Vec<usize>)) -> Vec<usize> {
    let mut values = values.to_vec();
    change(&mut values);
    values
}

fn random_shape(numel: usize, rng: &mut Rng) -> Vec<usize> {
    let (mut shape, mut left) = (vec![1; rng.usize(..2)], numel);
    while left > 1 && shape.len() < 4 {
        let factors: Vec<usize> = (2..=left).filter(|factor| left % factor == 0).collect();
        shape.push(factors[rng.usize(..factors.len())]);
        left /= shape[shape.len() - 1];
    }
    shape.push(left);
    rng.shuffle(&mut shape);
    shape
}

/// Applies one random view to both, unless the one drawn does not apply.
fn step(tensor: &Tensor, model: &Model, rng: &mut Rng) -> Option<(Tensor, Model)> {
    let (shape, rank) = (&model.shape, model.shape.len());
    if rank == 0 || rng.u8(..8) == 0 {
        let (axis, size) = (rng.usize(..=rank), rng.usize(1..3));
        let wider = with(shape, |shape| shape.insert(axis, size));
        let model = model.remapped(wider, |index| with(&index, |index| _ = index.remove(axis)));
        return (rank < 6).then(|| (tensor.unsqueeze(axis).expand(&model.shape), model));
    }
    let (axis, other) = (rng.usize(..rank), rng.usize(..rank));
    let size = shape[axis];
    Some(match rng.u8(..7) {
        0 => {
            let swap = |values: &[usize]| with(values, |values| values.swap(axis, other));
            (tensor.transpose(axis, other), model.remapped(swap(shape), |index| swap(&index)))
        }
        1 => (
            tensor.flip(axis),
            model.remapped(shape.clone(), |index| with(&index, |index| index[axis] = size - 1 - index[axis])),
        ),
        2 => {
            let (start, end, step) = (
                rng.usize(..=size / 3),
                rng.usize(size - size / 3..=size + 1),
                [-3, -1, 1, 2][rng.usize(..4)],
            );
            let mut positions: Vec<usize> = (start..end.min(size)).collect();
            if step < 0 {
                positions.reverse();
            }
            let positions: Vec<usize> = positions.into_iter().step_by(isize::unsigned_abs(step)).collect();
            let mut indices: Vec<Index> = s![..].repeat(axis);
            indices.extend(s![start..end; step]);
            let narrower = with(shape, |shape| shape[axis] = positions.len());
            (
                tensor.slice(indices),
                model.remapped(narrower, |index| with(&index, |index| index[axis] = positions[index[axis]])),
            )
        }
        3 if size > 0 => {
            let (at, lower) = (rng.usize(..size), with(shape, |shape| _ = shape.remove(axis)));
            (
                tensor.select(axis, at as isize - size as isize),
                model.remapped(lower, |index| with(&index, |index| index.insert(axis, at))),
            )
        }
        4 if size > 0 && rank < 5 => {
            let (len, step) = (rng.usize(1..=size.min(3)), rng.usize(1..4));
            let windows = [with(shape, |shape| shape[axis] = (size - len) / step + 1), vec![len]].concat();
            let source = |index: Vec<usize>| {
                with(&index[..rank], |outer| outer[axis] = outer[axis] * step + index[rank])
            };
            (tensor.unfold(axis, len, step), model.remapped(windows, source))
        }
        5 if axis < other => {
            let rest = with(shape, |shape| _ = (shape.remove(other), shape.remove(axis)));
            let source = |mut index: Vec<usize>| {
                let at = index.pop().unwrap();
                index.insert(axis, at);
                with(&index, |index| index.insert(other, at + 1))
            };
            let diagonal = [rest, vec![size.min(shape[other].saturating_sub(1))]].concat();
            (tensor.diagonal(1, axis, other), model.remapped(diagonal, source))
        }
        _ => {
            let reshaped = Model { shape: random_shape(model.slots.len(), rng), slots: model.slots.clone() };
            let is_view = matches!(tensor.layout().reshape(&reshaped.shape), Ok(Reshape::View(_)));
            assert_eq!(is_view, reshaped.has_strides(), "{:?} to {:?}", tensor.layout(), reshaped.shape);
            assert_eq!(tensor.reshape(&reshaped.shape).to_vec::<usize>(), model.slots);
            (is_view.then(|| tensor.view(&reshaped.shape))?, reshaped)
        }
    })
}

/// A storage whose every slot holds its own number, and a random view of it.
fn chain(dtype: DType, tracked: bool, rng: &mut Rng) -> (Tensor, Tensor, Model) {
    let numel = [12, 24, 36, 60, 120][rng.usize(..5)];
    let base = Tensor::arange(numel).to(dtype);
    let base = if tracked { base.with_grad() } else { base };
    let shape = random_shape(numel, rng);
    let mut view = (base.view(&shape), Model { shape, slots: (0..numel).collect() });
    for _ in 0..rng.usize(1..7) {
        view = step(&view.0, &view.1, rng).unwrap_or(view);
    }
    (base, view.0, view.1)
}

fn cases() -> impl Iterator<Item = Rng> {
    (0..1500).map(Rng::with_seed)
}

#[test]
fn a_view_reads_what_the_model_does() {
    for mut rng in cases() {
        let dtype = DType::ALL[rng.usize(1..10)];
        let (base, view, model) = chain(dtype, false, &mut rng);
        assert_eq!(
            (view.shape().to_vec(), view.to_vec::<usize>()),
            (model.shape.clone(), model.slots.clone())
        );
        assert!(view.shares_storage(&base));
        assert_eq!(view.layout().repeats_slots(), model.repeats());
        assert_eq!(view.is_contiguous(), model.slots.windows(2).all(|pair| pair[1] == pair[0] + 1));
        assert_eq!(view.clone().to_vec::<usize>(), model.slots);
        assert_eq!(view.to(DType::I64).sum().item::<usize>(), model.slots.iter().sum::<usize>());
        assert_eq!(view.maximum(&view).to_vec::<usize>(), model.slots);
        for (position, (index, value)) in view.indexed_iter::<usize>().enumerate().take(5) {
            assert_eq!((value, view.get::<usize>(&index)), (model.slots[position], value));
        }
    }
}

#[test]
fn a_write_reads_its_source_first_and_touches_only_its_slots() {
    for mut rng in cases() {
        let (base, target, model) = chain(DType::I64, false, &mut rng);
        let axes: Vec<usize> = (0..target.ndim()).filter(|_| rng.bool()).collect();
        let source = target.flip(axes);
        let mut expected: Vec<usize> = base.to_vec();
        if model.repeats() {
            assert!(catch_unwind(|| target.add_(&source)).is_err());
        } else {
            model.slots.iter().zip(source.iter::<usize>()).for_each(|(&slot, value)| expected[slot] += value);
            target.add_(&source);
        }
        assert_eq!(base.to_vec::<usize>(), expected);
    }
}

#[test]
fn a_gradient_returns_to_the_slots_that_were_read() {
    for mut rng in cases() {
        let (base, view, model) = chain(DType::F32, true, &mut rng);
        let weights: Vec<f32> = model.slots.iter().map(|_| rng.i8(..).into()).collect();
        let mut expected = vec![0.0; base.numel()];
        model.slots.iter().zip(&weights).for_each(|(&slot, weight)| expected[slot] += weight);
        view.backward_with(&Tensor::from_vec(weights, view.shape()));
        assert_eq!(base.grad().unwrap().to_vec::<f32>(), expected);
    }
}

#[test]
fn any_strides_are_accepted_exactly_when_they_fit() {
    for mut rng in cases() {
        let shape: Vec<usize> = (0..rng.usize(..4)).map(|_| rng.usize(..4)).collect();
        let strides: Vec<isize> = shape.iter().map(|_| rng.isize(-6..7)).collect();
        let (base, offset) = (Tensor::arange(20), rng.isize(0..20));
        let slot = |index: &Vec<usize>| {
            offset + index.iter().zip(&strides).map(|(&at, stride)| at as isize * stride).sum::<isize>()
        };
        let slots: Vec<isize> = indices(&shape).iter().map(slot).collect();
        let view = catch_unwind(|| base.as_strided(&shape, &strides, offset));
        assert_eq!(view.is_ok(), slots.iter().all(|slot| (0..20).contains(slot)));
        if let Ok(view) = view {
            assert_eq!(view.to_vec::<isize>(), slots);
            assert_eq!(
                view.layout().repeats_slots(),
                slots.iter().collect::<HashSet<_>>().len() < slots.len()
            );
        }
    }
}

#[test]
fn transposes_of_every_width_and_element_size_are_right() {
    let rng = &mut Rng::with_seed(0);
    for dtype in [DType::U8, DType::I16, DType::F32, DType::F64] {
        for _ in 0..40 {
            let (rows, cols) = (rng.usize(1..[8, 40, 300][rng.clone().usize(..3)]), rng.usize(1..70));
            let value = |row: usize, col: usize| (row * 7 + col * 13) % 251;
            let matrix = Tensor::from_fn([rows, cols], |i| value(i[0], i[1])).to(dtype);
            let expected: Vec<usize> =
                (0..cols).flat_map(|col| (0..rows).map(move |row| value(row, col))).collect();
            assert_eq!(matrix.t().contiguous().to_vec::<usize>(), expected, "{dtype} [{rows}, {cols}]");
        }
    }
}

#[test]
fn extreme_sizes_and_strides_are_errors_or_harmless() {
    let extremes = [isize::MIN, -(1 << 40), -1, 0, 1, 3, 1 << 40, isize::MAX];
    for mut rng in cases() {
        let mut pick = || extremes[rng.usize(..extremes.len())];
        let (a, b, c, d) = (pick(), pick(), pick(), pick());
        let base = Tensor::arange(6);
        let views: [&(dyn Fn() -> Tensor + std::panic::RefUnwindSafe); 7] = [
            &|| base.as_strided([a, b], [c, d], 0).flip([0, 1]).t().diagonal(a, 0, 1),
            &|| base.as_strided([1, 3], [a, 2], 0).slice(s![..;b, c..d]).unsqueeze(0).reshape([-1]),
            &|| base.expand([a, b, 6]).narrow(0, c, d),
            &|| base.reshape([a, b, c]),
            &|| base.unfold(0, a, b).slice(s![c..=d]),
            &|| base.as_strided([0, a], [b, c], d).select(1, -1).sum_keepdim(0),
            &|| base.view([2, 3]).tril(a).roll(b, 1).pad([c.min(9), d.min(9)]),
        ];
        for view in views {
            match catch_unwind(view) {
                Ok(view) => assert!(view.layout().check_fits(view.storage().numel()).is_ok()),
                Err(panic) => {
                    assert!(!crate::message_of(panic).contains("attempt to"), "overflow with {a} {b} {c} {d}")
                }
            }
        }
    }
}

#[test]
fn rearrange_is_a_view_where_strides_allow() {
    let x = Tensor::arange(24).reshape([2, 4, 3]);
    let split = x.rearrange("b (h p) w -> b p h w", [("p", 2)]);
    assert!(split.strides() == [12, 3, 6, 1] && split.shares_storage(&x));
    assert!(split.rearrange("b p h w -> (b h p) w", []).shares_storage(&x));
    assert!(!x.rearrange("b h w -> b (w h)", []).shares_storage(&x));
}

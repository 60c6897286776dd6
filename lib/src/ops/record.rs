//! How an op puts its result in the graph.

use std::cell::Cell;

use smallvec::SmallVec;

use crate::Tensor;
use crate::base::scoped::Restore;
use crate::tensor::graph::{Backward, Derivative, Node, RECORDING, Rule, Saved};

thread_local! {
    /// Whether ops on this thread look for new NaNs.
    pub(crate) static DETECTING: Cell<bool> = const { Cell::new(false) };
}

/// The values that the derivative of one input reads, as bits.
pub(crate) type Needs = u8;

pub(crate) const RESULT: Needs = 1 << 7;

/// The [`Needs`] of a derivative that reads one input.
pub(crate) const fn input(number: usize) -> Needs {
    1 << number
}

/// Stops recording until the guard is dropped.
pub(crate) fn pause_recording() -> Restore {
    Restore::set(&RECORDING, false)
}

impl Tensor {
    /// Whether an op on this tensor is recorded now.
    #[inline]
    pub(crate) fn is_recorded(&self) -> bool {
        self.requires_grad() && RECORDING.get()
    }

    /// Makes this new tensor the result of `op`, if any input is tracked.
    ///
    /// `needs` has an entry for each input, or is empty if no derivative reads a value. A derivative must be made of
    /// recorded ops, so that it has a gradient in turn.
    #[track_caller]
    #[inline]
    pub(crate) fn record<'a>(
        self,
        op: &'static str,
        inputs: &[impl Copy + Into<Option<&'a Tensor>>],
        needs: &[Needs],
        derivative: impl Fn(&Backward, usize) -> Tensor + Send + Sync + 'static,
    ) -> Self {
        let inputs = inputs.iter().map(|&input| input.into());
        if DETECTING.get() {
            self.check_for_new_nan(op, &inputs.clone().flatten().collect::<Vec<_>>());
        }
        if inputs.clone().flatten().any(Self::is_recorded) && self.dtype().is_inexact() {
            self.attach(op, &inputs.collect::<SmallVec<[_; 5]>>(), needs, Box::new(derivative));
        }
        self
    }

    #[track_caller]
    fn attach(
        &self,
        op: &'static str,
        inputs: &[Option<&Tensor>],
        needs: &[Needs],
        derivative: Box<Derivative>,
    ) {
        let nodes: SmallVec<[_; 3]> = inputs.iter().map(|input| input.and_then(Self::node)).collect();
        let needed =
            nodes.iter().zip(needs).filter(|(node, _)| node.is_some()).fold(0, |all, (_, needs)| all | needs);
        let kept_inputs =
            inputs.iter().enumerate().take(7).filter(|(number, _)| needed & input(*number) != 0);
        let kept = kept_inputs.filter_map(|(number, value)| Some((Some(number), (*value)?)));
        let kept = kept.chain((needed & RESULT != 0).then_some((None, self)));
        let saved = kept.map(|(input, value)| Saved {
            input,
            value: value.detach(),
            version: value.raw_storage().version(),
        });
        self.set_node(Some(Node::new(
            Some(op),
            self,
            nodes,
            Some(Rule { saved: saved.collect(), derivative }),
        )));
    }

    /// Records a copy, whose gradient needs only to be converted back.
    #[track_caller]
    pub(crate) fn record_copy(self, op: &'static str, source: &Self) -> Self {
        self.record(op, &[source], &[], |backward, _| backward.grad.shallow_clone())
    }

    #[cold]
    #[track_caller]
    pub(crate) fn check_for_new_nan(&self, op: &str, inputs: &[&Tensor]) {
        if let Some(index) = self.first_nan()
            && inputs.iter().all(|input| input.first_nan().is_none())
        {
            let inputs: Vec<_> = inputs.iter().map(|input| input.describe()).collect();
            panic!(
                "detect_anomaly: {op} made a NaN at index {index:?} of its result, from {} without any, at {}",
                inputs.join(" and "),
                std::panic::Location::caller()
            );
        }
    }

    /// The index of the first NaN.
    pub(crate) fn first_nan(&self) -> Option<Vec<usize>> {
        let _quiet = Restore::set(&DETECTING, false);
        self.dtype().is_inexact().then(|| self.isnan().first_true()).flatten()
    }

    /// The index of the first element of a mask that is set.
    pub(crate) fn first_true(&self) -> Option<Vec<usize>> {
        self.any().item::<bool>().then(|| self.unravel(self.argmax().item()))
    }

    /// The index of the element at a row-major position.
    pub(crate) fn unravel(&self, mut position: usize) -> Vec<usize> {
        let mut index = self.dims().to_vec();
        for size in index.iter_mut().rev() {
            (*size, position) = (position % *size, position / *size);
        }
        index
    }
}

//! The gradient of every view, and of writes through views.
//!
//! A view and its source are two layouts over one memory. So a gradient is written into zeroed memory through
//! one layout and read back through the other, whichever op made the view.

use std::sync::Arc;

use smallvec::smallvec;

use super::record::pause_recording;
use crate::base::error::OrPanic;
use crate::layout::View;
use crate::tensor::graph::{Backward, Node, Rule};
use crate::{Layout, Tensor};

/// Two layouts over one imagined memory.
#[derive(Clone)]
pub(super) struct Window {
    from: Layout,
    to: Layout,
}

impl Window {
    /// The window from a view's own layout back to that of a source of this shape.
    pub fn of_view(source_shape: &[usize], view: View) -> crate::Result<Self> {
        let to = Layout::contiguous(source_shape)?;
        Ok(Self { from: to.view(view)?, to })
    }

    /// The window between two layouts over the same storage.
    pub fn between(from: &Layout, to: &Layout) -> Self {
        let starts =
            [from, to].into_iter().filter(|layout| layout.numel() > 0).map(|layout| layout.span().start);
        let start = starts.min().unwrap_or(0);
        let shifted = |layout: &Layout| layout.at_offset(layout.offset().saturating_sub(start));
        Self { from: shifted(from), to: shifted(to) }
    }

    fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone() }
    }

    /// Adds up `values` in the slots of one layout, and reads those of the other. It is its own adjoint, reversed.
    pub fn carry(&self, values: &Tensor) -> Tensor {
        let Self { from, to } = self;
        if from.is_contiguous() && to.is_contiguous() && from.span() == to.span() {
            return values.reshaped("view", &to.shape());
        }
        let carried = {
            let _paused = pause_recording();
            let memory = values.new_zeros(from.span().end.max(to.span().end));
            let through = |layout: &Layout| memory.try_alias(layout.clone(), false).or_panic("backward");
            add_through(&through(from), values);
            through(to)
        };
        let back = self.reversed();
        carried.record("view", &[values], &[], move |backward, _| back.carry(backward.grad))
    }
}

/// Adds `values` to a target in which several elements may share a slot.
fn add_through(target: &Tensor, values: &Tensor) {
    let layout = target.layout();
    if layout.numel() == 0 {
        return;
    }
    if layout.is_nested() {
        target.add_(values);
    } else if let Some(axis) = layout.axes().position(|(size, stride)| size > 1 && stride == 0) {
        add_through(&target.select(axis, 0), &values.sum_dim(axis));
    } else {
        // Taking the shortest axis that helps a position at a time leaves few, large additions.
        let moving = || (0..layout.ndim()).filter(|&axis| layout.shape()[axis] > 1);
        let helps = |&axis: &usize| layout.pick(moving().filter(|&other| other != axis)).is_nested();
        let axis =
            moving().min_by_key(|axis| (!helps(axis), layout.shape()[*axis])).expect("some axis moves");
        (0..layout.shape()[axis])
            .for_each(|at| add_through(&target.select(axis, at), &values.select(axis, at)));
    }
}

impl Tensor {
    /// The node of this view, as part of what its base now holds.
    #[track_caller]
    pub(crate) fn node_within(&self, base: &Tensor) -> Arc<Node> {
        let window = Window::between(self.layout(), base.layout());
        let derivative = Box::new(move |backward: &Backward, _| window.carry(backward.grad));
        Node::new(Some("view"), self, smallvec![base.node()], Some(Rule { saved: smallvec![], derivative }))
    }

    /// Panics unless a write to this tensor can be recorded.
    #[track_caller]
    pub(super) fn check_rewritable(&self, op: &str) {
        let base = self.base().unwrap_or(self);
        assert!(
            !(base.requires_grad() && base.is_leaf()),
            "{op}: {} was made with_grad(), so it cannot change while ops are recorded. To update it, use \
             no_grad(|| ..); to compute from it, use the op without the underscore",
            base.describe()
        );
        assert!(
            !base.layout().repeats_slots(),
            "{op}: a gradient cannot pass through a write to a view of a broadcast; clone() it first"
        );
    }

    /// Records that this tensor now holds `value`, whose node was taken before the write.
    #[track_caller]
    pub(super) fn record_write(&self, op: &'static str, value: Option<Arc<Node>>) {
        let base = self.base().unwrap_or(self);
        let window = (self.layout() != base.layout()).then(|| Window::between(base.layout(), self.layout()));
        let derivative = Box::new(move |Backward { grad, .. }: &Backward, input| match (input, &window) {
            (0, None) => grad.zeros_like(),
            (0, Some(window)) => {
                let written = window.reversed().carry(&grad.new_full(window.to.shape(), 1));
                grad.masked_fill(&written.ne(0), 0)
            }
            (_, None) => grad.shallow_clone(),
            (_, Some(window)) => window.carry(grad),
        });
        // Where everything is overwritten by a tracked value, the old history has no part to play.
        let old = base.node().filter(|_| self.layout() != base.layout() || value.is_none());
        let rule = Rule { saved: smallvec![], derivative };
        base.rewrite_node(Node::new(Some(op), base, smallvec![old, value], Some(rule)));
    }
}

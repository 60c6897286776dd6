//! Sends a gradient from a node to all that it came from.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use crate::Tensor;
use crate::base::profiler::BackwardOf;
use crate::base::scoped::Restore;
use crate::ops::record::DETECTING;
use crate::tensor::graph::{Backward, Node, RECORDING, Rule};

/// What a pass does with the graph.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Graph {
    /// Frees saved values as it goes.
    Release,
    Retain,
    /// Keeps it, and records the pass in it.
    Extend,
}

/// The gradients of the `wanted` nodes, or else of those that store one.
///
/// A node is newer than its inputs, so taking the newest first finds each gradient complete, without recursion.
#[track_caller]
pub(super) fn propagate(
    root: Arc<Node>,
    seed: Tensor,
    graph: Graph,
    wanted: Option<&[Arc<Node>]>,
) -> Vec<(Arc<Node>, Tensor)> {
    let detecting = DETECTING.get();
    let _mode = (Restore::set(&RECORDING, graph == Graph::Extend), Restore::set(&DETECTING, false));
    let oldest_wanted = wanted.and_then(|wanted| wanted.iter().map(|node| node.number).min()).unwrap_or(0);
    let seed = conform(seed, &root);
    let mut pending = BTreeMap::from([(root.number, (root, seed))]);
    let mut found = Vec::new();
    while let Some((number, (node, grad))) = pending.pop_last() {
        crate::base::host::check_interrupt();
        let grad = super::custom::run_hooks(&node, grad);
        // Nodes are numbered as they are made, so nothing that is wanted lies behind the oldest wanted one.
        let leads_to_wanted = wanted.is_none() || number > oldest_wanted;
        if node.op.is_some() && leads_to_wanted {
            let rule = usable_rule(&node);
            let _profiled = BackwardOf::start(node.op.unwrap_or_default(), node.location);
            for (at, input) in node.inputs.iter().enumerate() {
                let Some(input) = input.as_ref().filter(|input| input.number >= oldest_wanted) else {
                    continue;
                };
                let part = conform(
                    (rule.derivative)(&Backward { grad: &grad, node: &node, rule: &rule }, at),
                    input,
                );
                if detecting {
                    check_for_nan(&node, &part);
                }
                match pending.entry(input.number) {
                    Entry::Vacant(entry) => _ = entry.insert((input.clone(), part)),
                    Entry::Occupied(mut entry) => add(&mut entry.get_mut().1, part, graph),
                }
            }
            if graph == Graph::Release && !rule.saved.is_empty() {
                node.state().rule = None;
            }
        }
        let is_wanted = match wanted {
            Some(wanted) => wanted.iter().any(|wanted| Arc::ptr_eq(wanted, &node)),
            None => node.op.is_none() || node.state().retains_grad,
        };
        if is_wanted {
            found.push((node, grad));
        }
    }
    found
}

/// Undoes the broadcast, promotion or transfer that an op applied to its input.
fn conform(gradient: Tensor, node: &Node) -> Tensor {
    if *gradient.dims() == *node.shape && gradient.dtype() == node.dtype && gradient.device() == node.device {
        return gradient;
    }
    let gradient = if node.dtype.is_complex() { gradient } else { gradient.real() };
    gradient.sum_to(&node.shape).to(node.dtype).to(node.device)
}

fn add(total: &mut Tensor, part: Tensor, graph: Graph) {
    if graph != Graph::Extend && total.is_unique() && total.layout().is_dense() {
        total.add_(part);
    } else {
        *total = &*total + part;
    }
}

#[track_caller]
fn usable_rule(node: &Node) -> Arc<Rule> {
    let (op, location) = (node.op.unwrap_or_default(), node.location);
    let Some(rule) = node.state().rule.clone() else {
        panic!(
            "backward: an earlier backward released the values that {op} saved at {location}. Compute the \
             result again, use backward_retain for the earlier pass, or detach what is carried between steps"
        )
    };
    for saved in &rule.saved {
        assert!(
            saved.value.raw_storage().version() == saved.version,
            "backward: the gradient of {op} at {location} needs its {}, {}, which has since been changed in \
             place. Change a clone() of it, or make the change after backward",
            if saved.input.is_some() { "input" } else { "result" },
            saved.value.describe()
        );
    }
    rule
}

#[track_caller]
fn check_for_nan(node: &Node, gradient: &Tensor) {
    if let Some(index) = gradient.first_nan() {
        let (op, location) = (node.op.unwrap_or_default(), node.location);
        panic!("detect_anomaly: the gradient of {op} at {location} made a NaN at index {index:?}");
    }
}

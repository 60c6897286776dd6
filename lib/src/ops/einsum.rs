//! Einstein summation, as views, sums and matrix products.

use std::collections::BTreeMap;

use super::Tensors;
use super::argument::{check_devices, tensor_list};
use crate::base::error::{OrPanic, bail, ensure};
use crate::{Result, Tensor};

/// The name of an axis. Those of an ellipsis sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// So many axes from the end of the ellipsis, negated.
    Ellipsis(isize),
    Letter(char),
}

/// A tensor with a name for each axis.
struct Term {
    tensor: Tensor,
    labels: Vec<Label>,
}

impl Tensor {
    /// Sums products over the axes that an equation names, as NumPy and PyTorch do. Operands are contracted from
    /// left to right.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let (q, k) = (Tensor::ones([2, 5, 8]), Tensor::ones([2, 7, 8]));
    /// assert_eq!(Tensor::einsum("...qd,...kd->...qk", [&q, &k]).shape(), [2, 5, 7]);
    /// ```
    #[track_caller]
    pub fn einsum(equation: &str, operands: impl Tensors) -> Self {
        Self::contracted(equation, &operands)
    }

    #[track_caller]
    fn contracted(equation: &str, operands: &dyn Tensors) -> Self {
        let operands = tensor_list(operands);
        check_devices("einsum", operands.iter().copied());
        let (mut terms, output) = parse(equation, &operands)
            .map_err(|error| error.context(format_args!("{equation:?}")))
            .or_panic("einsum");
        let dtype =
            operands.iter().fold(operands[0].dtype(), |dtype, operand| dtype.promote(operand.dtype()));
        let mut result = terms.remove(0).without_repeats();
        for (at, next) in terms.iter().enumerate() {
            let needed: Vec<Label> =
                terms[at + 1..].iter().flat_map(|term| &term.labels).chain(&output).copied().collect();
            result = result.times(next.without_repeats(), &needed);
        }
        result.summed(|label| output.contains(label)).arranged(&output).to(dtype)
    }
}

fn parse(equation: &str, operands: &[&Tensor]) -> Result<(Vec<Term>, Vec<Label>)> {
    let equation: String = equation.split_whitespace().collect();
    let (inputs, output) =
        equation.split_once("->").map_or((&*equation, None), |(inputs, output)| (inputs, Some(output)));
    let inputs: Vec<&str> = inputs.split(',').collect();
    ensure!(
        inputs.len() == operands.len(),
        "it names {} operands, but there are {}",
        inputs.len(),
        operands.len()
    );
    let (mut terms, mut uses) = (Vec::new(), BTreeMap::<Label, (usize, usize)>::new());
    for (text, operand) in inputs.into_iter().zip(operands) {
        let shape = operand.dims();
        let labels = labels_of(text, shape.len().saturating_sub(text.replace("...", "").len()))?;
        ensure!(
            labels.len() == shape.len(),
            "{text:?} does not name the {} axes of shape {shape:?}",
            shape.len()
        );
        for (at, (label, &size)) in labels.iter().zip(shape).enumerate() {
            let (count, known) = uses.entry(*label).or_insert((0, size));
            let first_here = labels.iter().position(|other| other == label).unwrap_or(at);
            let fits = (size == *known || size == 1 || *known == 1) && size == shape[first_here];
            ensure!(
                fits,
                "axis {at} of {text:?}, shape {shape:?}, has size {size}, but its label has size {known} before it"
            );
            (*count, *known) = (*count + 1, if size == 1 { *known } else { size });
        }
        terms.push(Term { tensor: operand.shallow_clone(), labels });
    }
    let is_ellipsis = |label: &Label| matches!(label, Label::Ellipsis(_));
    let Some(output) = output else {
        let kept = uses.iter().filter(|(label, (count, _))| *count == 1 || is_ellipsis(label));
        return Ok((terms, kept.map(|(label, _)| *label).collect()));
    };
    let output = labels_of(output, uses.keys().filter(|label| is_ellipsis(label)).count())?;
    for (at, label) in output.iter().enumerate() {
        if let (Label::Letter(letter), true) =
            (label, !uses.contains_key(label) || output[..at].contains(label))
        {
            bail!("{letter:?} must be in an operand, and once at most in the result");
        }
    }
    Ok((terms, output))
}

/// The labels of one term, where an ellipsis stands for `unnamed` axes.
fn labels_of(text: &str, unnamed: usize) -> Result<Vec<Label>> {
    let (before, unnamed, after) =
        text.split_once("...").map_or((text, 0, ""), |(before, after)| (before, unnamed, after));
    if let Some(odd) = before.chars().chain(after.chars()).find(|letter| !letter.is_ascii_alphabetic()) {
        bail!("{odd:?} is not a letter, or the one \"...\" of its term");
    }
    let ellipsis = (-(unnamed as isize)..0).map(Label::Ellipsis);
    Ok(before.chars().map(Label::Letter).chain(ellipsis).chain(after.chars().map(Label::Letter)).collect())
}

impl Term {
    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|other| other == label)
    }

    fn size(&self, label: &Label) -> usize {
        self.axis(label).map_or(1, |axis| self.tensor.dims()[axis])
    }

    /// Takes the diagonal of axes with one label.
    fn without_repeats(&self) -> Self {
        let mut term = Self { tensor: self.tensor.shallow_clone(), labels: self.labels.clone() };
        let repeat = |term: &Self| {
            term.labels
                .iter()
                .enumerate()
                .find_map(|(at, label)| Some((term.axis(label).filter(|first| *first < at)?, at)))
        };
        while let Some((first, second)) = repeat(&term) {
            term.tensor = term.tensor.diagonal(0, first, second);
            let label = term.labels.remove(second);
            term.labels.remove(first);
            term.labels.push(label);
        }
        term
    }

    /// Sums over the axes that are not to be kept.
    #[track_caller]
    fn summed(&self, keep: impl Fn(&Label) -> bool) -> Self {
        let dropped: Vec<usize> = (0..self.labels.len()).filter(|&axis| !keep(&self.labels[axis])).collect();
        let tensor =
            if dropped.is_empty() { self.tensor.shallow_clone() } else { self.tensor.sum_dim(dropped) };
        Self { tensor, labels: self.labels.iter().copied().filter(keep).collect() }
    }

    /// The tensor with its axes in the given order, and size 1 for a label that it lacks.
    #[track_caller]
    fn arranged(&self, order: &[Label]) -> Tensor {
        let axes: Vec<usize> = order.iter().filter_map(|label| self.axis(label)).collect();
        self.tensor.permute(axes).reshape(order.iter().map(|label| self.size(label)).collect::<Vec<_>>())
    }

    /// The product with another term, summed over all labels that are not `needed` later.
    #[track_caller]
    fn times(self, other: Self, needed: &[Label]) -> Self {
        // An axis of size 1 broadcasts, so its partner is summed alone.
        let is_shared = |label: &Label| {
            self.axis(label).is_some() && other.axis(label).is_some() && self.size(label) == other.size(label)
        };
        let keep = |label: &Label| needed.contains(label) || is_shared(label);
        let (left, right) = (self.summed(keep), other.summed(keep));
        let of = |term: &Self, test: &dyn Fn(&Label) -> bool| {
            term.labels.iter().copied().filter(test).collect::<Vec<_>>()
        };
        let batch = of(&left, &|label| right.axis(label).is_some() && needed.contains(label));
        let inner = of(&left, &|label| !needed.contains(label));
        let (rows, cols) = (
            of(&left, &|label| right.axis(label).is_none()),
            of(&right, &|label| left.axis(label).is_none()),
        );
        let labels = [&*batch, &rows, &cols].concat();
        if inner.is_empty() {
            return Self { tensor: left.arranged(&labels) * right.arranged(&labels), labels };
        }
        let matrices = |term: &Self, down: &[Label], across: &[Label]| {
            let count = |labels: &[Label]| labels.iter().map(|label| term.size(label)).product();
            let shape: Vec<usize> =
                batch.iter().map(|label| term.size(label)).chain([count(down), count(across)]).collect();
            term.arranged(&[&*batch, down, across].concat()).reshape(shape)
        };
        let product = matrices(&left, &rows, &inner).product("einsum", &matrices(&right, &inner, &cols));
        let sizes =
            rows.iter().map(|label| left.size(label)).chain(cols.iter().map(|label| right.size(label)));
        let shape: Vec<usize> = product.dims()[..batch.len()].iter().copied().chain(sizes).collect();
        Self { tensor: product.reshape(shape), labels }
    }
}

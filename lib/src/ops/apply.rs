//! Applies a formula to tensors: broadcasting, promotion and the gradient, once for all elementwise ops.

use smallvec::SmallVec;

use super::Arg;
use super::argument::check_devices;
use super::record::{self, Needs};
use crate::backend::{self, Kernel, Operand};
use crate::base::error::{OrPanic, ensure};
use crate::formula::{Formula, GRADIENT, INPUTS, Kind, RESULT, Step};
use crate::layout::plan::{MAX_OPERANDS, Plan};
use crate::layout::{Dims, broadcast_shapes, dims, same};
use crate::tensor::graph::{Backward, RECORDING};
use crate::{DType, Layout, Result, Scalar, Tensor};

/// The dtypes of one use of a formula.
#[derive(Clone, Copy)]
pub(super) struct Types {
    /// What the arguments promote to.
    common: DType,
    pub compute: DType,
    pub result: DType,
}

impl Types {
    #[inline]
    pub fn of(formula: &Formula, args: &[Arg]) -> Result<Self> {
        let promoted = promote(args);
        let common =
            if matches!(formula.kind, Kind::Float | Kind::Periodic) { promoted.to_float() } else { promoted };
        ensure!(
            !matches!(formula.kind, Kind::Signed | Kind::Division) || common != DType::Bool,
            "bool has no such arithmetic; use ! and ^ for logic, or convert with .to(DType::I64)"
        );
        ensure!(
            formula.kind != Kind::Bitwise || !common.is_float(),
            "bits are for bool and integers, not {common}; compare first, as in x.gt(0), or use the logical_ ops"
        );
        // A literal such as the 300 in `bytes.lt(300)` must not wrap before it is used.
        let fits = args.iter().all(|arg| !matches!(arg, Arg::Scalar(scalar) if !scalar.fits(common)));
        let compute = if fits { common.compute() } else { DType::I64 };
        Ok(Self { common, compute, result: if formula.kind == Kind::Test { DType::Bool } else { common } })
    }
}

/// PyTorch's rule: a 0-d tensor, and then a literal, matters only if it is of a higher category.
#[inline]
pub(super) fn promote(args: &[Arg]) -> DType {
    let mut tiers = [None::<DType>; 3];
    for arg in args {
        let tier = &mut tiers[arg.tensor().map_or(2, |tensor| usize::from(tensor.ndim() == 0))];
        *tier = Some(tier.map_or(arg.dtype(), |dtype| dtype.promote(arg.dtype())));
    }
    let stronger = |kept: DType, weaker: DType| match weaker.category() > kept.category() {
        true if kept.is_float() => kept.to_complex(),
        true => weaker,
        false => kept,
    };
    tiers.into_iter().flatten().reduce(stronger).expect("an op has arguments")
}

/// The shape that the tensors among `args` broadcast to.
#[inline]
pub(super) fn common_shape(args: &[Arg]) -> Result<Dims<usize>> {
    let mut shapes = args.iter().filter_map(|arg| Some(arg.tensor()?.dims()));
    let mut shape = dims(shapes.next().unwrap_or_default());
    for other in shapes {
        if !same(&shape, other) {
            shape = broadcast_shapes(&shape, other)?;
        }
    }
    Ok(shape)
}

/// The output and then the arguments, as the first operands of a kernel.
#[inline]
pub(super) fn operands<'a>(output: Operand<'a>, args: &[Arg<'a>]) -> [Operand<'a>; MAX_OPERANDS] {
    let mut operands = [output; MAX_OPERANDS];
    operands[1..].iter_mut().zip(args).for_each(|(operand, arg)| *operand = arg.operand());
    operands
}

impl Tensor {
    /// `formula` of the arguments, of which one at least is a tensor.
    #[track_caller]
    pub(crate) fn apply(op: &'static str, formula: &'static Formula, args: &[Arg]) -> Self {
        check_devices(op, args.iter().filter_map(|arg| arg.tensor()));
        let types = Types::of(formula, args).or_panic(op);
        if types.common.is_complex() {
            common_shape(args).or_panic(op);
            return super::complex::apply(op, formula, args, types.common);
        }
        let result = Self::evaluate(formula, types, args).or_panic(op);
        result.record_formula(op, formula, args, Self::shallow_clone)
    }

    #[inline]
    fn evaluate(formula: &'static Formula, types: Types, args: &[Arg]) -> Result<Self> {
        let shape = common_shape(args)?;
        let mut tensors = args.iter().filter_map(|arg| arg.tensor());
        let device = tensors.clone().next().expect("one argument is a tensor").device();
        // Following an operand's order in memory lets both be walked without a transpose.
        let layout = match tensors.find(|tensor| same(tensor.dims(), &shape)) {
            Some(model) => model.layout().compact(),
            None => Layout::contiguous(&shape)?,
        };
        let result = Self::allocate(layout, types.result, device)?;
        result.write_formula(formula, types, args)?;
        Ok(result)
    }

    /// Overwrites the elements with `formula` of arguments that are each this tensor or apart from it.
    pub(super) fn write_formula(&self, formula: &'static Formula, types: Types, args: &[Arg]) -> Result<()> {
        if self.numel() == 0 {
            return Ok(());
        }
        let operands = &mut operands(self.operand(), args)[..=args.len()];
        if formula.kind == Kind::Test && types.common.is_float() {
            // So that a half-precision 0.1 equals the literal 0.1.
            for operand in operands.iter_mut() {
                if let Operand::Scalar(scalar) = operand {
                    *scalar = scalar.rounded_to(types.common);
                }
            }
        }
        let plan = Plan::new(self.dims(), operands.iter().map(Operand::layout), 0);
        backend::launch(&Kernel::Map { formula, compute: types.compute, plan }, operands)
    }

    /// Records this tensor as made from `formula`. `spread` turns its gradient into that of the formula's value.
    #[track_caller]
    #[inline]
    pub(super) fn record_formula(
        self,
        op: &'static str,
        formula: &'static Formula,
        args: &[Arg],
        spread: impl Fn(&Tensor) -> Tensor + Send + Sync + 'static,
    ) -> Self {
        let tracked = args.iter().any(|arg| arg.tensor().is_some_and(Self::is_recorded));
        if formula.derivatives.is_empty() || !(tracked || record::DETECTING.get()) {
            return self;
        }
        let tensors: SmallVec<[_; INPUTS]> = args.iter().map(|arg| arg.tensor()).collect();
        let scalars: [_; GRADIENT] = std::array::from_fn(|at| match args.get(at) {
            Some(Arg::Scalar(scalar)) => Some(*scalar),
            _ => None,
        });
        let needs: SmallVec<[_; INPUTS]> =
            formula.derivatives.iter().map(|derivative| needs_of(derivative)).collect();
        self.record(op, &tensors, &needs, move |backward, input| {
            derivative_of(formula.derivatives[input], backward, spread(backward.grad), scalars)
        })
    }
}

fn needs_of(derivative: &Formula) -> Needs {
    let uses = derivative.program.uses;
    let inputs: Needs = (0..GRADIENT).filter(|&input| uses[input]).map(record::input).sum();
    if uses[RESULT] { inputs | record::RESULT } else { inputs }
}

/// A step of a formula that is replayed on tensors.
enum Replayed {
    Tensor(Tensor),
    Scalar(Scalar),
}

impl Replayed {
    fn arg(&self) -> Arg<'_> {
        match self {
            Self::Tensor(tensor) => Arg::Tensor(tensor),
            Self::Scalar(scalar) => Arg::Scalar(*scalar),
        }
    }
}

fn derivative_of(
    derivative: &'static Formula,
    backward: &Backward,
    grad: Tensor,
    scalars: [Option<Scalar>; GRADIENT],
) -> Tensor {
    let inputs: [Replayed; INPUTS] = std::array::from_fn(|input| match input {
        GRADIENT => Replayed::Tensor(grad.shallow_clone()),
        _ if !derivative.program.uses[input] => Replayed::Scalar(Scalar::Int(0)),
        RESULT => Replayed::Tensor(backward.result()),
        _ => scalars[input].map_or_else(|| Replayed::Tensor(backward.input(input)), Replayed::Scalar),
    });
    let types = Types { common: grad.dtype(), compute: grad.dtype().compute(), result: grad.dtype() };
    if RECORDING.get() || derivative.program.is_trivial() || (derivative.dense)(types.compute).is_none() {
        return replay(derivative, &inputs, &grad);
    }
    Tensor::evaluate(derivative, types, &inputs.each_ref().map(Replayed::arg)).or_panic("backward")
}

/// Evaluates a formula one recorded op at a time, in the dtype and shape of `like`.
fn replay(formula: &Formula, inputs: &[Replayed; INPUTS], like: &Tensor) -> Tensor {
    let mut values: Vec<Replayed> = Vec::new();
    for step in &formula.program.steps {
        values.push(match step {
            Step::Constant(value) => Replayed::Scalar(Scalar::Float(*value)),
            Step::Input(input) => match &inputs[*input] {
                Replayed::Tensor(tensor) => Replayed::Tensor(tensor.to(like.dtype())),
                Replayed::Scalar(scalar) => Replayed::Scalar(Scalar::Float(scalar.to_f64())),
            },
            Step::Apply(primitive, arguments) => {
                let first;
                let mut args: SmallVec<[_; 3]> = arguments.iter().map(|&at| values[at].arg()).collect();
                if let (Arg::Scalar(scalar), true) = (args[0], args.iter().all(|arg| arg.tensor().is_none()))
                {
                    first = like.new_full([], scalar);
                    args[0] = Arg::Tensor(&first);
                }
                Replayed::Tensor(Tensor::apply(formula.name, primitive.formula(), &args).to(like.dtype()))
            }
        });
    }
    match values.pop().expect("a formula has a value") {
        Replayed::Tensor(tensor) => tensor,
        Replayed::Scalar(scalar) => like.full_like(scalar),
    }
}

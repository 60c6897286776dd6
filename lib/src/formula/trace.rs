//! Records a formula as a list of primitive steps.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::number::arithmetic;
use super::{Body, INPUTS, Primitive};

/// One value of a [`Program`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Input(usize),
    Constant(f64),
    /// A primitive of earlier steps.
    Apply(Primitive, Vec<usize>),
}

/// A formula without repeated or unused steps. The last step is its value.
#[derive(Debug)]
pub(crate) struct Program {
    pub steps: Vec<Step>,
    /// Which inputs it reads.
    pub uses: [bool; INPUTS],
    /// Roughly how long it takes, where an addition from memory takes 1.
    pub cost: usize,
}

thread_local! {
    static TAPE: RefCell<Vec<Step>> = const { RefCell::new(Vec::new()) };
}

impl Program {
    pub fn of<B: Body>() -> Self {
        Self::ending_in(B::eval(std::array::from_fn(|input| Expr::record(Step::Input(input)))))
    }

    fn ending_in(value: Expr) -> Self {
        let mut steps = Vec::new();
        copy_needed(&TAPE.take(), value.0, &mut steps);
        let uses = std::array::from_fn(|input| steps.contains(&Step::Input(input)));
        let work: usize = steps.iter().map(Step::work).sum();
        Self { steps, uses, cost: 1 + work / 6 }
    }

    /// Whether it is one primitive at most, so that replaying it costs no more than a loop of its own.
    pub fn is_trivial(&self) -> bool {
        self.steps.iter().filter(|step| matches!(step, Step::Apply(..))).count() <= 1
    }
}

impl Step {
    /// Roughly the number of vector instructions.
    fn work(&self) -> usize {
        use Primitive::*;
        match self {
            Self::Apply(Pow, _) => 100,
            Self::Apply(
                Exp | Expm1 | Log | Log2 | Log10 | Log1p | Tanh | Erf | Sin | Cos | Tan | Atan2,
                _,
            ) => 20,
            Self::Apply(Div | Sqrt | Fmod, _) => 6,
            Self::Apply(..) => 1,
            Self::Input(_) | Self::Constant(_) => 0,
        }
    }
}

/// Adds a step of the tape, after those that it needs, and says where it is.
fn copy_needed(tape: &[Step], at: usize, steps: &mut Vec<Step>) -> usize {
    let mut step = tape[at].clone();
    if let Step::Apply(_, arguments) = &mut step {
        arguments.iter_mut().for_each(|argument| *argument = copy_needed(tape, *argument, steps));
    }
    steps.iter().position(|earlier| *earlier == step).unwrap_or_else(|| {
        steps.push(step);
        steps.len() - 1
    })
}

/// A number that records what is done with it.
#[derive(Clone, Copy)]
pub(super) struct Expr(usize);

impl Expr {
    fn record(step: Step) -> Self {
        TAPE.with_borrow_mut(|tape| {
            tape.push(step);
            Self(tape.len() - 1)
        })
    }

    pub fn constant_step(value: f64) -> Self {
        Self::record(Step::Constant(value))
    }

    #[inline(never)]
    pub fn apply(primitive: Primitive, arguments: &[Self]) -> Self {
        Self::record(Step::Apply(primitive, arguments.iter().map(|argument| argument.0).collect()))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident($($other:ident)?)),*) => {$(
        impl $operator for Expr {
            type Output = Self;

            fn $method(self $(, $other: Self)?) -> Self {
                Self::apply(Primitive::$operator, &[self $(, $other)?])
            }
        }
    )*};
}

operators!(Add add(other), Sub sub(other), Mul mul(other), Div div(other), Neg neg());
arithmetic!(Expr);

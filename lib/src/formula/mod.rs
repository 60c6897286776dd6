//! Elementwise functions, each written once for every dtype and device.
//!
//! A formula is an expression over [`Number`]. Evaluated on [`Lane`]s it is the body of a vectorised loop.
//! Evaluated on [`trace::Expr`]s it gives a [`Program`]: a list of primitive steps, from which a device can
//! generate source, and which autograd replays on tensors for higher derivatives.

pub(crate) mod dense;
mod float;
mod lane;
pub(crate) mod math;
mod number;
pub(crate) mod table;
mod trace;

use std::fmt;
use std::sync::LazyLock;

pub(crate) use float::Float;
pub(crate) use lane::Lane;
pub(crate) use number::{Number, Primitive};
pub(crate) use trace::{Program, Step};

use crate::DType;

/// How many values a formula receives: its arguments, and for a derivative, which has three at most, the two below.
pub(crate) const INPUTS: usize = 5;
/// Where a derivative finds the gradient of the result.
pub(crate) const GRADIENT: usize = 3;
/// Where a derivative finds the result.
pub(crate) const RESULT: usize = 4;

/// An elementwise function.
pub(crate) struct Formula {
    pub name: &'static str,
    pub kind: Kind,
    pub program: LazyLock<Program>,
    /// The CPU's loop for a compute type, if it has one.
    pub dense: fn(DType) -> Option<dense::Loop>,
    /// The gradient of each argument. A formula without them is not differentiable.
    pub derivatives: &'static [&'static Formula],
}

/// The dtypes that a formula takes and gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Keeps any dtype.
    Exact,
    /// Keeps any dtype but `Bool`, which it refuses.
    Signed,
    /// As `Signed`, for a formula that takes a remainder.
    Division,
    /// Keeps `Bool` and integers, and refuses floats.
    Bitwise,
    /// Takes any dtype and gives `Bool`.
    Test,
    /// Keeps floats, and gives `F32` for the rest.
    Float,
    /// As `Float`, for a formula that takes a sine or the like.
    Periodic,
}

/// The expression of one formula, as a type, so that loops can be compiled around it.
pub(crate) trait Body {
    fn eval<N: Number>(inputs: [N; INPUTS]) -> N;
}

impl fmt::Debug for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Defines a static [`Formula`] for each row `NAME "name" Kind (arguments) => value, |gradient, result| [derivatives];`.
macro_rules! formulas {
    ($($item:ident $name:literal $kind:ident $arguments:tt => $value:expr
        $(, |$gradient:pat_param, $result:pat_param| [$($derivative:expr),*])?;)*) => {
        $(pub(crate) static $item: Formula = formulas!(
            @formula $name $kind $kind $arguments, _, _, $value,
            [$($({
                static DERIVATIVE: Formula =
                    formulas!(@formula $name $kind Derivative $arguments, $gradient, $result, $derivative, []);
                &DERIVATIVE
            }),*)?]
        );)*

        /// Every formula, for a device that compiles them ahead of time.
        #[allow(dead_code)]
        pub(crate) static ALL: &[&Formula] = &[$(&$item),*];
    };
    (@formula $name:literal $kind:ident $loops:ident ($($argument:ident),*), $gradient:pat, $result:pat,
        $value:expr, $derivatives:expr) => {{
        struct This;
        impl Body for This {
            #[inline(always)]
            #[allow(unused_variables)]
            fn eval<N: Number>(inputs: [N; INPUTS]) -> N {
                let [$($argument,)* ..] = inputs;
                let [.., $gradient, $result] = inputs;
                $value
            }
        }
        Formula {
            name: $name,
            kind: Kind::$kind,
            program: LazyLock::new(Program::of::<This>),
            dense: formulas!(@loops $loops $kind),
            derivatives: &$derivatives,
        }
    }};
    (@loops Derivative $kind:ident) => { dense::single::<This, { matches!(Kind::$kind, Kind::Periodic | Kind::Division) }> };
    (@loops Periodic $kind:ident) => { dense::floats::<This, true> };
    (@loops Float $kind:ident) => { dense::floats::<This, false> };
    (@loops Division $kind:ident) => { dense::divisions::<This> };
    (@loops Bitwise $kind:ident) => { dense::integers::<This> };
    (@loops Test $kind:ident) => { dense::tests::<This> };
    (@loops $other:ident $kind:ident) => { dense::all::<This> };
}

use formulas;

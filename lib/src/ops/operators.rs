//! Rust's operators on tensors.

use std::ops;

use super::Operand;
use crate::Tensor;
use crate::formula::table::*;

/// Implements binary operators. A literal on the left is `f64` or `i32` only: with more types, rustc could not
/// infer the result of `1.0 - &x`.
macro_rules! operators {
    ($($trait:ident $method:ident, $assign_trait:ident $assign:ident: $name:literal $apply:ident $formula:ident;)*) => {$(
        operators!(@each $trait $method $name $apply $formula [R: Operand] R => Tensor, &Tensor);
        operators!(@each $trait $method $name $apply $formula [] Tensor => f64, i32);
        operators!(@each $trait $method $name $apply $formula [] &Tensor => f64, i32);

        /// Writes in place, so every view sees it.
        impl<R: Operand> ops::$assign_trait<R> for Tensor {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                operators!(@assign self other $name $apply $formula);
            }
        }
    )*};
    (@assign $this:ident $other:ident $name:literal apply $formula:ident) => {
        Tensor::apply_in_place(concat!($name, "_"), &$formula, &[$this.arg(), $other.arg()])
    };
    (@assign $this:ident $other:ident $name:literal divide $formula:ident) => {
        $this.copy_(Tensor::divide($name, &$formula, &[$this.arg(), $other.arg()]))
    };
    (@each $trait:ident $method:ident $name:literal $apply:ident $formula:ident $generics:tt $right:ty => $($left:ty),*) => {
        $(operators!(@one $trait $method $name $apply $formula $generics $right => $left);)*
    };
    (@one $trait:ident $method:ident $name:literal $apply:ident $formula:ident [$($generics:tt)*] $right:ty => $left:ty) => {
        impl<$($generics)*> ops::$trait<$right> for $left {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, other: $right) -> Tensor {
                Tensor::$apply($name, &$formula, &[self.arg(), other.arg()])
            }
        }
    };
}

operators! {
    Add add, AddAssign add_assign: "add" apply ADD;
    Sub sub, SubAssign sub_assign: "sub" apply SUB;
    Mul mul, MulAssign mul_assign: "mul" apply MUL;
    Div div, DivAssign div_assign: "div" apply DIV;
    Rem rem, RemAssign rem_assign: "remainder" divide REMAINDER;
    BitAnd bitand, BitAndAssign bitand_assign: "bitwise_and" apply BITWISE_AND;
    BitOr bitor, BitOrAssign bitor_assign: "bitwise_or" apply BITWISE_OR;
    BitXor bitxor, BitXorAssign bitxor_assign: "bitwise_xor" apply BITWISE_XOR;
    Shl shl, ShlAssign shl_assign: "bitwise_left_shift" apply SHIFT_LEFT;
    Shr shr, ShrAssign shr_assign: "bitwise_right_shift" apply SHIFT_RIGHT;
}

macro_rules! unary_operators {
    ($($trait:ident $method:ident for $type:ty = $inherent:ident;)*) => {$(
        impl ops::$trait for $type {
            type Output = Tensor;

            #[track_caller]
            fn $method(self) -> Tensor {
                Tensor::$inherent(self.as_ref())
            }
        }
    )*};
}

unary_operators! {
    Neg neg for Tensor = neg;
    Neg neg for &Tensor = neg;
    Not not for Tensor = bitwise_not;
    Not not for &Tensor = bitwise_not;
}

/// Adds tensors up, as for losses in a list. The sum of none is a 0-d zero.
impl<T: AsRef<Tensor>> std::iter::Sum<T> for Tensor {
    #[track_caller]
    fn sum<I: Iterator<Item = T>>(mut terms: I) -> Self {
        let Some(first) = terms.next() else { return Self::zeros([]) };
        let mut total = first.as_ref().clone();
        for term in terms {
            total = &total + term.as_ref();
        }
        total
    }
}

//! The elementary functions of `x + iy`, on their principal branches.
//!
//! The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions".

use crate::Tensor;

/// The real and the imaginary part.
pub type Parts = (Tensor, Tensor);

/// `x`, with 1 for 0, as a divisor.
pub fn nonzero(x: &Tensor) -> Tensor {
    x.eq(0).where_(1, x)
}

/// `-i f(iz)` for an odd `f`, which turns each hyperbolic function into its circular twin and back.
pub fn swapped(function: fn(Parts) -> Parts, (x, y): Parts) -> Parts {
    let (im, re) = function((y, x));
    (re, im)
}

pub fn sqrt((x, y): Parts) -> Parts {
    let (is_left, sign) = (x.lt(0), y.new_full([], 1).copysign(y.detach()));
    // The larger part comes from a sum that does not cancel, and the smaller from that.
    let large = (is_left.where_(&x * -0.5, &x * 0.5) + x.hypot(&y) * 0.5).sqrt();
    let small = y / (nonzero(&large) * 2);
    (is_left.where_(&small * &sign, &large), is_left.where_(large * sign, small))
}

pub fn exp((x, y): Parts) -> Parts {
    let size = x.exp();
    (&size * y.cos(), size * y.sin())
}

pub fn expm1((x, y): Parts) -> Parts {
    (x.expm1() * y.cos() - (&y * 0.5).sin().square() * 2, x.exp() * y.sin())
}

pub fn log((x, y): Parts) -> Parts {
    (x.hypot(&y).log(), y.atan2(x))
}

pub fn log1p((x, y): Parts) -> Parts {
    let (far, angle) = log((&x + 1, y.shallow_clone()));
    let near = (&x * (&x + 2) + y.square()).log1p() * 0.5;
    (x.detach().hypot(y.detach()).lt(0.5).where_(near, far), angle)
}

pub fn sinh((x, y): Parts) -> Parts {
    (x.sinh() * y.cos(), x.cosh() * y.sin())
}

pub fn cosh((x, y): Parts) -> Parts {
    (x.cosh() * y.cos(), x.sinh() * y.sin())
}

pub fn tanh((x, y): Parts) -> Parts {
    let (hyperbolic, circular) = (x.tanh(), y.tan());
    let divisor = (&hyperbolic * &circular).square() + 1;
    (hyperbolic * (circular.square() + 1) / &divisor, circular / x.cosh().square() / divisor)
}

pub fn asin((x, y): Parts) -> Parts {
    let ((a, b), (c, d)) = (sqrt((1 - &x, -&y)), sqrt((&x + 1, y)));
    (x.atan2(&a * &c - &b * &d), (a * d - b * c).asinh())
}

pub fn acos((x, y): Parts) -> Parts {
    let ((a, b), (c, d)) = (sqrt((1 - &x, -&y)), sqrt((x + 1, y)));
    (a.atan2(&c) * 2, (c * b - d * a).asinh())
}

pub fn acosh((x, y): Parts) -> Parts {
    let ((a, b), (c, d)) = (sqrt((&x - 1, y.shallow_clone())), sqrt((x + 1, y)));
    ((a * &c + &b * d).asinh(), b.atan2(c) * 2)
}

pub fn atanh((x, y): Parts) -> Parts {
    let ((c, d), (a, b)) = (log1p((-&x, -&y)), log1p((x, y)));
    ((a - c) * 0.5, (b - d) * 0.5)
}

//! The rows for complex numbers and Fourier transforms. Gradients are those of the real inputs.

use tensorbook::prelude::*;

use super::inputs::Input::*;
use super::{check, rows};

/// Complex results are compared as pairs of parts.
pub fn as_real(result: &Tensor) -> Tensor {
    if result.dtype().is_complex() { result.view_as_real() } else { result.shallow_clone() }
}

pub fn z(real: impl AsRef<Tensor>, imag: impl AsRef<Tensor>) -> Tensor {
    Tensor::complex(real, imag)
}

/// An input in the precision of its transform.
fn x(a: &Tensor) -> Tensor {
    z(a, a).real()
}

#[test]
fn elementwise() {
    let rows = rows! { [a, b]
        z(a, b).neg(); z(a, b).conj(); z(a, b).round() => "z(a.round(), b.round())"; z(a, b).isnan(); z(a, b).isinf();
        z(a, b).isfinite(); z(a, b).eq(z(b, a)); z(a, b).ne(a); z(a, b).detach().nan_to_num(1); z(a, b).logical_not();
        z(a, b).real() => "z(a, b).real"; z(a, b).imag() => "z(a, b).imag";
        z(a, b).to(DType::C128) => "z(a, b).cdouble()"; z(a, b).to(DType::C64) => "z(a, b).cfloat()";
        a.gt(0).where_(z(a, b), 2) => "torch.where(a > 0, z(a, b), 2)";
        z(a, b).detach().abs();
    };
    check(&rows, &[&[Any(&[3, 20]), Any(&[20])], &[Any(&[]), Any(&[])], &[Any(&[2, 0]), Any(&[1])]]);

    // The factor spreads the values over all the branches, and the offsets keep them off the cuts.
    macro_rules! functions {
        ($($name:ident)*) => {[$(super::Row {
            ours: |inputs| vec![(z(&inputs[0], &inputs[1]) * 2.5 + Complex::new(0.01, 0.02)).$name()],
            theirs: concat!("(z(a, b) * 2.5 + (0.01 + 0.02j)).", stringify!($name), "()"),
        }),*]};
    }
    let functions = functions! {
        abs angle square reciprocal sqrt rsqrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan asinh
        acosh atanh sigmoid
    };
    check(&functions, &[&[Finite(&[3, 7]), Finite(&[7])]]);
}

#[test]
fn arithmetic() {
    let rows = rows! { [a, b, c]
        z(a, b) + z(c, a); z(a, b) + z(a, c); z(a, b) - c; z(a, b) * z(c, a); z(a, b) / (z(c, a) + 3); c * z(a, b); z(a, b) / (c + 2);
        2.0 / (z(a, b) + 2); (z(a, b) + 2).pow(z(c, a)); (z(a, b) + 2).pow(-1.5);
        z(a, b).pow(3); (z(a, b) + 2).sign() => "(z(a, b) + 2).sgn()";
        z(a, b).mul_(z(c, a)); z(a, b).add_(c);
        a * Complex::new(1.0, -2.0) + z(b, c) => "z(a, a).real * (1 - 2j) + z(b, c)";
        Tensor::polar(x(a) + 2, x(b)) => "torch.polar(z(a, b).real + 2, z(a, b).imag)";
        z(a, b).sum(); z(a, b).mean(); z(a, b).prod(); z(a, b).var(); z(a, b).cumsum(0);
        (z(a, b) + 2).norm(); z(a, b).sum_dim(0) => "z(a, b).sum(0)"; z(a, b).prod_dim(1) => "z(a, b).prod(1)";
        z(a, b).matmul(z(c, a).t()); z(a, b).select(0, 1).dot(z(b, b));
        z(a, b).t().contiguous(); z(a, b).flip([0, 1]).clone(); z(a, b).t().reshape([-1]); z(a, b).roll(2, 1); z(a, b).tril(0);
        z(a, b).index_select(1, Tensor::new([4, 0, 4]).to(a.device())) => "z(a, b)[:, [4, 0, 4]]";
        z(a, b).masked_select(a.gt(0));
        z(a, b).cumprod(1); z(a, b).diff(1) => "z(a, b).diff()";
        z(a, b).detach().index_put(a.gt(0), 1) => "z(a, b).detach().masked_fill(a > 0, 1)";
        z(a, b).detach().masked_fill(a.gt(0), f64::NAN).nansum() => "z(a, b).detach()[a <= 0].sum()";
        Tensor::cat([z(a, b), x(a)], 0) => "torch.cat([z(a, b), z(a, a).real])";
        x(a).narrow(1, 1, 2).view_as_complex() => "z(a[:, 1], a[:, 2])";
    };
    check(&rows, &[&[Finite(&[3, 5]), Finite(&[5]), Finite(&[3, 1])]]);
}

#[test]
fn fourier() {
    let rows = rows! { [a, b]
        z(a, b).fft(-1) => "fft.fft(z(a, b))";
        z(a, b).ifft(0) => "fft.ifft(z(a, b), dim=0)";
        x(a).fft(1) => "fft.fft(z(a, a).real, dim=1)";
        x(a).rfft(-1) => "fft.rfft(z(a, a).real)";
        x(a).rfft(1) => "fft.rfft(z(a, a).real, dim=1)";
        z(a, b).irfft(7, -1) => "fft.irfft(z(a, b), 7)";
        z(a, b).irfft(12, 1) => "fft.irfft(z(a, b), 12, 1)";
        z(a, b).hfft(6, -1) => "fft.hfft(z(a, b), 6)";
        x(a).ihfft(1) => "fft.ihfft(z(a, a).real, dim=1)";
        z(a, b).fftn([0, 2]) => "fft.fftn(z(a, b), dim=(0, 2))";
        z(a, b).ifftn([2, 1, 0]) => "fft.ifftn(z(a, b))";
        x(a).rfftn([2, 0]) => "fft.rfftn(z(a, a).real, dim=(2, 0))";
        x(a).rfft2().irfft2([a.size(1), a.size(2)]) => "z(a, a).real";
        z(a, b).irfftn([4, 5], [0, 1]) => "fft.irfftn(z(a, b), (4, 5), (0, 1))";
        z(a, b).fft2() => "fft.fft2(z(a, b))";
        z(a, b).ifft2() => "fft.ifft2(z(a, b))";
        z(a, b).fft_with([3, -1], [1, 2], FftNorm::Ortho) => "fft.fftn(z(a, b), (3, -1), (1, 2), 'ortho')";
        z(a, b).ifft_with(9, -1, FftNorm::Forward) => "fft.ifft(z(a, b), 9, norm='forward')";
        x(a).rfft_with(16, -1, FftNorm::Forward) => "fft.rfft(z(a, a).real, 16, norm='forward')";
        z(a, b).irfft_with(-1, 1, FftNorm::Ortho) => "fft.irfft(z(a, b), dim=1, norm='ortho')";
        z(a, b).hfft_with([3, 5], [0, 1], FftNorm::Forward) => "fft.hfftn(z(a, b), (3, 5), (0, 1), 'forward')";
        x(a).ihfft_with([3, 5], [0, 1], FftNorm::Ortho) => "fft.ihfftn(z(a, a).real, (3, 5), (0, 1), 'ortho')";
        a.fftshift([1, 2]) => "fft.fftshift(a, (1, 2))";
        a.ifftshift(-1) => "fft.ifftshift(a, -1)";
        Tensor::fftfreq(a.size(-1), 0.1) => "fft.fftfreq(a.size(-1), 0.1)";
        Tensor::rfftfreq(a.size(1), 2.0) => "fft.rfftfreq(a.size(1), 2.0)";
    };
    check(&rows, &[&[Finite(&[2, 4, 5]), Finite(&[5])], &[Finite(&[1, 7, 64]), Finite(&[7, 1])]]);
}

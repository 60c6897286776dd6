//! The rows for linear algebra, Fourier transforms, complex numbers and the rarer elementwise functions.

use std::hint::black_box;

use tensorbook::prelude::*;

use crate::Bench;
use crate::rows::rows;

pub fn run(bench: &mut Bench) {
    for (group, size) in [("small", 8), ("big", 700)] {
        elementwise(bench, &format!("{group} elementwise"), size);
        products(bench, &format!("{group} linalg products"), size);
    }
    for (group, batch, size) in
        [("small", None, 8), ("batched", Some(2000), 4), ("medium", None, 64), ("big", None, 512)]
    {
        decompositions(bench, &format!("{group} decompositions"), batch, size);
    }
    for (group, rows, len) in [("small", 8, 16), ("long", 1, 1 << 18), ("big", 512, 1000)] {
        transforms(bench, &format!("{group} fft"), rows, len);
    }
}

fn elementwise(bench: &mut Bench, group: &str, size: usize) {
    let set_up = &format!(
        "a, b, n = randn(({size}, {size})), randn(({size}, {size})), randint(0, 9, ({size}, {size}))\n\
         p, u, z, w = abs(a) + 1, a / (abs(a) + 1), a + 1j * b, b + 1j * a"
    );
    let ([a, b], n) = (&[(); 2].map(|()| Tensor::randn([size, size])), &Tensor::randint(0, 9, [size, size]));
    let (p, z, w) = (&(a.abs() + 1), &Tensor::complex(a, b), &Tensor::complex(b, a));
    let u = &(a / p);
    rows! { bench, group, set_up;
        a.asinh() => "np.asinh(a)";
        p.acosh() => "np.acosh(p)";
        u.atanh() => "np.atanh(u)";
        a.hypot(b) => "np.hypot(a, b)";
        a.logaddexp(b) => "np.logaddexp(a, b)";
        a.copysign(b) => "np.copysign(a, b)";
        a.nextafter(b) => "np.nextafter(a, b)";
        a.signbit() => "np.signbit(a)";
        n << n => "n << n";
        a.nan_to_num(0) => "np.nan_to_num(a)";
        a.round_decimals(2) => "np.round(a, decimals=2)";
        z + w => "z + w";
        z * w => "z * w";
        z / w => "z / w";
        z * a => "z * a";
        z.abs() => "abs(z)";
        z.angle() => "np.angle(z)";
        z.conj() => "z.conj()", "z.conj_physical()";
        z.exp() => "np.exp(z)";
        z.sum() => "z.sum()";
    }
}

fn products(bench: &mut Bench, group: &str, size: usize) {
    let set_up = &format!(
        "a, b, v, k = randn(({size}, {size})), randn(({size}, {size})), randn(({size},)), randn((2, 2))\n\
         p, q, z = randn(({size} ** 2, 3)), randn(({size}, 8)), a + 1j * b"
    );
    let ([a, b], v, k) =
        (&[(); 2].map(|()| Tensor::randn([size, size])), &Tensor::randn([size]), &Tensor::randn([2, 2]));
    let (p, q, z) = (&Tensor::randn([size * size, 3]), &Tensor::randn([size, 8]), &Tensor::complex(a, b));
    rows! { bench, group, set_up;
        a.trace() => "a.trace()";
        v.diag() => "np.diag(v)";
        a.vecdot(b, -1) => "np.linalg.vecdot(a, b)";
        p.cross(p, -1) => "np.linalg.cross(p, p)";
        a.tensordot(b, [0], [1]) => "np.tensordot(a, b, ([0], [1]))";
        k.kron(a) => "np.kron(k, a)";
        a.vector_norm(1) => "np.linalg.vector_norm(a, ord=1)";
        a.matrix_norm(1) => "np.linalg.matrix_norm(a, ord=1)";
        a.matrix_power(3) => "np.linalg.matrix_power(a, 3)";
        a.cov() => "np.cov(a)";
        a.corrcoef() => "np.corrcoef(a)";
        q.cdist(q) => "", "torch.cdist(q, q)";
        z.matmul(z) => "z @ z";
    }
}

fn decompositions(bench: &mut Bench, group: &str, batch: Option<usize>, size: usize) {
    let shape = |rows, cols| Vec::from_iter(batch.into_iter().chain([rows, cols]));
    let (square, tall, column) = (shape(size, size), shape(4 * size, size / 2), shape(4 * size, 1));
    let set_up = &format!(
        "LA, a, t, y = np.linalg, randn({square:?}), randn({tall:?}), randn({column:?}); b = a[..., :1] * 1\n\
         s, d = a @ a.mT, a.double() if hasattr(a, 'double') else a.astype('f8')\n\
         s[..., range({size}), range({size})] += 1"
    );
    let [a, t, y] = &[square, tall, column].map(Tensor::randn);
    let (b, s, d) = (&a.narrow(-1, 0, 1).clone(), &(a.matmul(a.mt()) + Tensor::eye(size)), &a.to(DType::F64));
    rows! { bench, group, set_up;
        s.solve(b) => "LA.solve(s, b)";
        d.solve(d) => "LA.solve(d, d)";
        s.inverse() => "LA.inv(s)";
        a.slogdet() => "LA.slogdet(a)";
        s.cholesky() => "LA.cholesky(s)";
        a.qr() => "LA.qr(a)";
        a.svd() => "LA.svd(a)";
        t.svd() => "LA.svd(t, False)";
        a.svdvals() => "LA.svdvals(a)";
        s.eigh() => "LA.eigh(s)";
        a.eigvals() => "LA.eigvals(a)";
        t.pinv() => "LA.pinv(t)";
        t.lstsq(y) => "LA.lstsq(t, y) if t.ndim == 2 else LA.pinv(t) @ y", "LA.lstsq(t, y)";
    }
}

fn transforms(bench: &mut Bench, group: &str, rows: usize, len: usize) {
    let set_up = &format!(
        "N = {len}; a = randn(({rows}, N)); z, h = a + 1j * a, np.fft.rfft(a)\n\
         d = a.double() if hasattr(a, 'double') else a.astype('f8')"
    );
    let a = &Tensor::randn([rows, len]);
    let (z, h, d) = (&Tensor::complex(a, a), &a.rfft(-1), &a.to(DType::F64));
    rows! { bench, group, set_up;
        z.fft(-1) => "np.fft.fft(z)";
        z.ifft(-1) => "np.fft.ifft(z)";
        a.fft(-1) => "np.fft.fft(a)";
        a.rfft(-1) => "np.fft.rfft(a)";
        d.rfft(-1) => "np.fft.rfft(d)";
        h.irfft(len, -1) => "np.fft.irfft(h, N)";
        z.fft2() => "np.fft.fft2(z)";
        a.rfft2() => "np.fft.rfft2(a)";
        z.fftshift(-1) => "np.fft.fftshift(z, -1)";
    }
}

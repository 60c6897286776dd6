//! The rows for linear algebra. A vector that is defined only up to its sign or phase is compared by its sizes.

use tensorbook::prelude::*;

use super::complex::z;
use super::inputs::Input::*;
use super::{check, rows};

/// Matrices whose singular values and eigenvalues are well apart, whatever the noise is.
fn m(noise: impl AsRef<Tensor>) -> Tensor {
    let noise = noise.as_ref();
    let diagonal = |at: &[usize]| if at[0] == at[1] { at[0] as f32 + 1.0 } else { 0.0 };
    noise * 0.125 + Tensor::from_fn([noise.size(-2), noise.size(-1)], diagonal).to(noise.device())
}

fn hermitian(a: &Tensor) -> Tensor {
    a + a.mh()
}

fn squared_sizes(a: &Tensor) -> Tensor {
    (a * a.conj()).real()
}

/// Checks rows that are written for a matrix `a`, on real and on complex ones. `b` has as many rows.
macro_rules! check_fields {
    ($shapes:expr, [$a:ident, $b:ident] $($ours:expr => $theirs:literal;)*) => {
        let real = rows! { [$a, $b] $({ let $a = &m($a); $ours } => concat!("a = m(a); b = b.to(a.dtype)\n", $theirs);)* };
        let complex = rows! { [$a, $b] $({ let $a = &m(z($a, $a.flip(-2))); $ours }
            => concat!("a = m(z(a, a.flip(-2))); b = b.to(a.dtype)\n", $theirs);)* };
        let sets: Vec<_> = $shapes.iter().map(|(a, b)| [Finite(a), Finite(b)]).collect();
        let sets: Vec<_> = sets.iter().map(|set| &set[..]).collect();
        check(&real, &sets);
        check(&complex, &sets[..2]);
    };
}

type Shapes = &'static [(&'static [usize], &'static [usize])];

#[test]
fn square_matrices() {
    const SHAPES: Shapes = &[
        (&[3, 3], &[2, 3, 2]),
        (&[2, 4, 4], &[4]),
        (&[1, 1], &[1, 1]),
        (&[0, 0], &[0, 2]),
        (&[0, 2, 2], &[2, 1]),
    ];
    check_fields! { SHAPES, [a, b]
        a.solve(b) => "LA.solve(a, b)";
        a.inverse() => "a.inverse()";
        a.det() => "a.det()";
        a.flip(-1).slogdet() => "a.flip(-1).slogdet()";
        a.solve_triangular(a.mt(), true) => "LA.solve_triangular(a, a.mT, upper=True)";
        a.solve_triangular(a.mt(), false) => "LA.solve_triangular(a, a.mT, upper=False)";
        hermitian(a).cholesky() => "LA.cholesky(a + a.mH)";
        hermitian(a).eigvalsh() => "LA.eigvalsh(a + a.mH)";
        squared_sizes(&hermitian(a).eigh().1) => "v = LA.eigh(a + a.mH)[1]\n(v * v.conj()).real";
        a.eigvals().real().sort(-1).0 => "LA.eigvals(a).real.sort(-1)[0]";
        { let (values, vectors) = a.eig(); squared_sizes(&vectors).matmul(values.real().unsqueeze(-1)) }
            => "w, v = LA.eig(a)\n(v * v.conj()).real @ w.real[..., None]";
        a.matrix_power(3) => "LA.matrix_power(a, 3)";
        a.matrix_power(-2) => "LA.matrix_power(a, -2)";
        a.detach().matrix_power(0) => "LA.matrix_power(a.detach(), 0)";
        a.trace() => "a.diagonal(0, -2, -1).sum(-1)";
    }
}

#[test]
fn oblong_matrices() {
    const SHAPES: Shapes =
        &[(&[2, 6, 3], &[2, 6, 2]), (&[2, 5], &[2, 1]), (&[3, 3], &[3]), (&[0, 3, 2], &[0, 3, 1])];
    check_fields! { SHAPES, [a, b]
        a.lstsq(b) => "LA.pinv(a) @ b";
        a.pinv() => "LA.pinv(a)";
        a.matrix_rank() => "LA.matrix_rank(a)";
        a.matrix_rank_with(0.45) => "LA.matrix_rank(a, rtol=0.45)";
        a.svdvals() => "LA.svdvals(a)";
        { let (u, s, vh) = a.svd(); (squared_sizes(&u), squared_sizes(&vh), (u * s.square().unsqueeze(-2)).matmul(vh)) }
            => "u, s, vh = LA.svd(a, False)\n(u * u.conj()).real, (vh * vh.conj()).real, u * s.square()[..., None, :] @ vh";
        { let (q, r) = a.qr(); (squared_sizes(&q), squared_sizes(&r), q.matmul(r)) }
            => "q, r = LA.qr(a)\n(q * q.conj()).real, (r * r.conj()).real, q @ r";
        a.matrix_norm("fro") => "LA.matrix_norm(a)";
        a.matrix_norm("nuc") => "LA.matrix_norm(a, 'nuc')";
        a.matrix_norm(2) => "LA.matrix_norm(a, 2)";
        a.matrix_norm(-2) => "LA.matrix_norm(a, -2)";
        a.detach().matrix_norm(1) => "LA.matrix_norm(a.detach(), 1)";
        a.detach().matrix_norm(f64::NEG_INFINITY) => "LA.matrix_norm(a.detach(), -torch.inf)";
        a.vecdot(a.flip(-2), -1) => "LA.vecdot(a, a.flip(-2))";
        a.mh() => "a.mH";
    }
}

#[test]
fn products_and_norms() {
    let rows = rows! { [a, b]
        a.cross(b, -1) => "LA.cross(a, b)";
        a.detach().contiguous().cross(a.detach().flip(0).contiguous(), 1) => "LA.cross(a, a.flip(0)).detach()";
        a.kron(b) => "a.contiguous().kron(b.contiguous())";
        a.select(0, 0).kron(b) => "a[0].contiguous().kron(b.contiguous())";
        a.diag(); b.select(0, 0).diag(); a.diag_embed(-1);
        a.vector_norm(1) => "LA.vector_norm(a, 1)";
        a.vector_norm_dim(0, 0) => "LA.vector_norm(a, 0, 0)";
        a.vector_norm_dim(f64::INFINITY, -1) => "LA.vector_norm(a, torch.inf, -1)";
        a.vector_norm_keepdim(f64::NEG_INFINITY, 1) => "LA.vector_norm(a, -torch.inf, 1, True)";
    };
    check(&rows, &[&[Any(&[4, 3]), Any(&[1, 3])], &[Any(&[0, 3]), Any(&[1, 3])]]);
    let rows = rows! { [a, b]
        a.tensordot(b, [1], [1]) => "torch.tensordot(a, b, ([1], [1]))";
        a.tensordot(a.t(), [1, 0], [0, 1]) => "torch.tensordot(a, a.T, ([1, 0], [0, 1]))";
        (a + 1).vector_norm_dim(3, 1) => "LA.vector_norm(a + 1, 3, 1)";
        (a + 1).vector_norm(-1.5) => "LA.vector_norm(a + 1, -1.5)";
        a.cov(); a.select(0, 0).cov(); m(a).corrcoef(); z(a, a.flip(0)).cov();
        a.cov_with(0) => "a.cov(correction=0)";
        a.cdist(b + 2) => "(a[:, None] - (b + 2)).norm(dim=-1)";
        a.cdist_with(b + 2, 1) => "LA.vector_norm(a[:, None] - (b + 2), 1, -1)";
    };
    check(&rows, &[&[Finite(&[4, 5]), Finite(&[2, 5])], &[Finite(&[6, 7]), Finite(&[200, 7])]]);
}

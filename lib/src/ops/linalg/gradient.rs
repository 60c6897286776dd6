//! The gradient of a matrix from the gradient `g` of one of its factors, in PyTorch's conventions.

use super::solve::per_matrix;
use crate::Tensor;

/// The determinant's gradient: the conjugate of the matrix of cofactors.
pub fn det(a: &Tensor, determinant: &Tensor) -> Tensor {
    if let Ok(inverse) = a.try_inverted("det") {
        return inverse.mh() * per_matrix(&determinant.conj());
    }
    // A singular matrix has cofactors too: for each singular value, the product of the others.
    let (u, s, vh) = a.svd();
    let others = a.diagonal_mask(s.size(-1)).where_(1, s.unsqueeze(-2)).prod_dim(-1);
    (&u * others.unsqueeze(-2)).matmul(&vh) * per_matrix(&(u.det() * vh.det()).conj())
}

pub fn pinv(a: &Tensor, inverse: &Tensor, g: &Tensor) -> Tensor {
    let (adjoint, gh) = (inverse.mh(), g.mh());
    let (left, right) = (gh.matmul(inverse.matmul(&adjoint)), adjoint.matmul(inverse.matmul(&gh)));
    let beyond_columns = &left - a.matmul(inverse.matmul(&left));
    let beyond_rows = &right - right.matmul(inverse.matmul(a));
    beyond_columns + beyond_rows - adjoint.matmul(g.matmul(&adjoint))
}

pub fn cholesky(l: &Tensor, g: &Tensor) -> Tensor {
    let (lh, inner) = (l.mh(), l.mh().matmul(g));
    let symmetric = (inner.tril(0) + inner.tril(-1).mh()) * 0.5;
    lh.solve_triangular(lh.solve_triangular(symmetric, true).mh(), true).mh()
}

pub fn qr([q, r]: &[Tensor; 2], which: usize, g: &Tensor) -> Tensor {
    let (rows, inner, cols) = (q.size(-2), q.size(-1), r.size(-1));
    assert!(inner <= cols, "backward: qr_complete of a tall matrix has no gradient; use qr");
    let over_rh = |x: Tensor| r.narrow(-1, 0, inner).solve_triangular(x.mh(), true).mh();
    let m = if which == 0 { -q.mh().matmul(g) } else { g.matmul(r.mh()) };
    let halved = |x: Tensor| q.diagonal_mask(inner).where_(&x * 0.5, &x);
    if rows >= cols {
        let upper = m.triu(0);
        let within = q.matmul(halved(&upper + upper.mh()));
        return over_rh(if which == 0 { within + g } else { within });
    }
    let square = over_rh(q.matmul(halved((m.mh() - m).tril(0)))).pad([0, cols - rows]);
    if which == 0 { square } else { square + q.matmul(g) }
}

pub fn svd([u, s, vh]: &[Tensor; 3], which: usize, g: &Tensor) -> Tensor {
    let count = s.size(-1);
    let (u, vh, row, column) =
        (u.narrow(-1, 0, count), vh.narrow(-2, 0, count), s.unsqueeze(-2), s.unsqueeze(-1));
    match which {
        0 => {
            let g = g.narrow(-1, 0, count);
            let inner = u.mh().matmul(&g);
            let mut total = u.matmul(over_gaps(&skew(&inner), &s.square()) * &row);
            if u.dtype().is_complex() {
                total += &u * (skew(&inner).diagonal(0, -2, -1) / (s * 2)).unsqueeze(-2);
            }
            if u.size(-2) > count {
                total += (g - u.matmul(inner)) / row;
            }
            total.matmul(vh)
        }
        1 => (u * g.unsqueeze(-2)).matmul(vh),
        _ => {
            let g = g.narrow(-2, 0, count);
            let inner = vh.matmul(g.mh());
            let mut total = (over_gaps(&skew(&inner), &s.square()) * &column).matmul(&vh);
            if vh.size(-1) > count {
                total += (g - inner.mh().matmul(vh)) / column;
            }
            u.matmul(total)
        }
    }
}

pub fn eigh([values, vectors]: &[Tensor; 2], which: usize, g: &Tensor) -> Tensor {
    let moved = match which {
        0 => vectors * g.unsqueeze(-2),
        _ => vectors.matmul(over_gaps(&skew(&vectors.mh().matmul(g)), values) * 0.5),
    };
    moved.matmul(vectors.mh())
}

pub fn eig([values, vectors]: &[Tensor; 2], which: usize, g: &Tensor) -> Tensor {
    let vh = vectors.mh();
    if which == 0 {
        return vh.solve(g.unsqueeze(-1) * &vh);
    }
    // Each vector keeps its length.
    let inner = vh.matmul(g);
    let turning = &inner - vh.matmul(vectors * inner.diagonal(0, -2, -1).real().unsqueeze(-2));
    vh.solve(over_gaps(&turning, &values.conj()).matmul(&vh))
}

fn skew(x: &Tensor) -> Tensor {
    x - x.mh()
}

/// `x[i][j] / (values[j] - values[i])`, and 0 on the diagonal.
fn over_gaps(x: &Tensor, values: &Tensor) -> Tensor {
    let diagonal = x.diagonal_mask(values.size(-1));
    diagonal.where_(0, x / diagonal.where_(1, values.unsqueeze(-2) - values.unsqueeze(-1)))
}

//! The rows for indexing, statistics, sets and arrangements.

use std::hint::black_box;

use tensorbook::prelude::*;

use crate::Bench;
use crate::rows::rows;

pub fn run(bench: &mut Bench) {
    for (group, rows, cols) in [("small arrays", 8, 8), ("big arrays", 700, 733)] {
        indexing(bench, group, rows, cols);
        statistics(bench, group, rows, cols);
    }
}

fn indexing(bench: &mut Bench, group: &str, rows: usize, cols: usize) {
    let set_up = &format!(
        "R, C = {rows}, {cols}; a, b, w = randn((R, C)), randn((R, C)), randn((R, C))\n\
         ids, i, j = randint(0, R, (R,)), randint(0, R, (R, C)), randint(0, C, (R, C))\n\
         mask, keep, counts, flat = a > 0, a[:, 0] > 0, randint(0, 4, (R * C,)), i * C + j"
    );
    let [a, b, w] = &[(); 3].map(|()| Tensor::randn([rows, cols]));
    let [i, j] = &[rows, cols].map(|size| Tensor::randint(0, size, [rows, cols]));
    let (ids, counts) = (&Tensor::randint(0, rows, [rows]), &Tensor::randint(0, 4, [rows * cols]));
    let (mask, keep, flat) = (&a.gt(0), &a.select(1, 0).gt(0), &(i * cols + j));
    rows! { bench, group, set_up;
        a.index(s![ids]) => "a[ids]";
        a.index(s![[0, 2], 1..]) => "a[[0, 2], 1:]";
        a.index(s![.., ids]) => "a[:, ids]";
        a.index(s![i, j]) => "a[i, j]";
        a.index(s![mask]) => "a[mask]";
        a.index(s![keep]) => "a[keep]";
        w.index_put_(s![mask], 0.0) => "w[mask] = 0";
        w.index_put_(s![ids], b) => "w[ids] = b";
        w.index_put_(s![i, j], b) => "w[i, j] = b";
        w.index_add_(0, ids, b) => "np.add.at(w, ids, b)", "w.index_add_(0, ids, b)";
        a.scatter_reduce(1, j, b, "amax") => "", "a.scatter_reduce(1, j, b, 'amax')";
        a.take_along_dim(j, 1) => "np.take_along_axis(a, j, 1)", "a.take_along_dim(j, 1)";
        a.take(flat) => "a.take(flat)";
        flat.unravel_index([rows, cols]) => "np.unravel_index(flat, (R, C))";
        a.repeat_interleave(2, 1) => "a.repeat(2, 1)", "a.repeat_interleave(2, 1)";
        a.flatten().repeat_interleave(counts, 0) => "a.ravel().repeat(counts)", "a.flatten().repeat_interleave(counts)";
        a.tile([2, 2]) => "np.tile(a, (2, 2))";
        a.rearrange("(h p) w -> (p w h)", [("p", 2)]) => "a.reshape(-1, 2, C).transpose(1, 2, 0).flatten()", "a.view(-1, 2, C).permute(1, 2, 0).flatten()";
        a.map(|x: f32| if x > 0.0 { x } else { 0.1 * x }) => "np.where(a > 0, a, 0.1 * a)", "F.leaky_relu(a, 0.1)";
    }
}

fn statistics(bench: &mut Bench, group: &str, rows: usize, cols: usize) {
    let set_up = &format!(
        "R, C = {rows}, {cols}; a, w, gaps = randn((R, C)), randn((R, C)), randn((R, C)); gaps[gaps > 1.5] = np.nan\n\
         ids, labels, p, near_one = randint(0, R, (R * C,)), randint(0, C, (R,)), abs(a) / 9, 1 + a / 99\n\
         edges, some = np.linspace(-3, 3, C, dtype=np.float32), randint(0, R, (R // 4,))"
    );
    let [a, w, gaps] = &[(); 3].map(|()| Tensor::randn([rows, cols]));
    gaps.index_put_(gaps.gt(1.5), f32::NAN);
    let (ids, labels) = (&Tensor::randint(0, rows, [rows * cols]), &Tensor::randint(0, cols, [rows]));
    let (p, near_one) = (&(a.abs() / 9), &(1 + a / 99));
    let (edges, some) = (&Tensor::linspace(-3, 3, cols), &Tensor::randint(0, rows, [rows / 4]));
    rows! { bench, group, set_up;
        a.median() => "np.median(a)", "a.quantile(0.5)";
        a.median_dim(1) => "np.median(a, 1)", "a.quantile(0.5, 1)";
        a.quantile_dim(0.25, 0) => "np.quantile(a, 0.25, 0)";
        ids.view([rows, cols]).mode_dim(1) => "", "ids.view(R, C).mode(1)";
        gaps.nansum() => "np.nansum(gaps)";
        gaps.nanmean_dim(0) => "np.nanmean(gaps, 0)";
        gaps.nanstd_dim(0) => "np.nanstd(gaps, 0)", "";
        gaps.nanmax() => "np.nanmax(gaps)", "";
        gaps.nanargmax() => "np.nanargmax(gaps)", "";
        a.count_nonzero() => "np.count_nonzero(a)";
        a.histogram(50) => "np.histogram(a, 50)";
        ids.bincount() => "np.bincount(ids)";
        labels.one_hot(cols) => "", "F.one_hot(labels, C)";
        a.unique() => "np.unique(a)";
        ids.unique_counts() => "np.unique(ids, return_counts=True)";
        a.unique_inverse() => "np.unique(a, return_inverse=True)";
        ids.isin(some) => "np.isin(ids, some)";
        edges.searchsorted(a) => "edges.searchsorted(a)", "torch.searchsorted(edges, a)";
        a.cummax(1) => "", "a.cummax(1)";
        near_one.cumprod(1) => "near_one.cumprod(1)";
        near_one.cumprod(0) => "near_one.cumprod(0)";
        a.diff(1) => "np.diff(a)";
        w.normal_(1, 2) => "", "w.normal_(1, 2)";
        w.uniform_(1, 2) => "", "w.uniform_(1, 2)";
        p.bernoulli() => "", "p.bernoulli()";
        p.multinomial(4, true) => "", "p.multinomial(4, True)";
        p.multinomial(4, false) => "", "p.multinomial(4)";
    }
}

//! The rows of the table for statistics, sets, searches, running values and arrangements.

use fastrand::Rng;
use tensorbook::prelude::*;

use super::inputs::Input::*;
use super::{ARRANGEMENTS, check_composed, compare, rows};

/// The tensor as `f64` in which the values above 1 are missing.
fn with_gaps(tensor: &Tensor) -> Tensor {
    tensor.to(DType::F64).masked_fill(tensor.gt(1), f64::NAN)
}

/// The tensor as `f64` without ties or infinities. Which of two equals gets a quantile's gradient is arbitrary, and
/// so is what PyTorch interpolates next to an infinity.
fn untied(tensor: &Tensor) -> Tensor {
    let ramp = Tensor::arange(tensor.numel()).reshape(tensor.shape()).to(DType::F64) * 1e-9;
    tensor.to(DType::F64).clamp(-999, 999) + ramp.to(tensor.device())
}

#[test]
fn order_statistics() {
    let rows = rows! { [a]
        untied(a).median() => "untied(a).quantile(0.5)";
        untied(a).quantile_dim([0.3, 1.0], 0) => "untied(a).quantile(torch.tensor([0.3, 1], dtype=torch.float64), 0)";
        with_gaps(&untied(a)).nanquantile_keepdim(0.25, -1).nansum() => "with_gaps(untied(a)).nanquantile(0.25, -1).nansum()";
        a.detach().median_dim([0, 2]).to(DType::F32) => "from_numpy(lambda x: np.median(x, (0, 2)), a).float()";
        with_gaps(a).detach().nanmedian_dim(1) => "from_numpy(lambda x: np.nanmedian(x, 1), with_gaps(a))";
    };
    check_composed(&rows, &[&[Any(&[3, 4, 5])], &[Any(&[2, 19, 1])], &[Any(&[2, 0, 3])]]);
    let modes = rows! { [a] a.detach().mode_dim(-1) => "a.detach().mode(-1).values"; a.mode().detach() => "a.detach().flatten().mode().values"; };
    check_composed(&modes, &[&[Below(4, &[3, 20])]]);
}

#[test]
fn reductions_that_skip_nan() {
    let rows = rows! { [a]
        a.nansum(); a.nanmean_keepdim(0) => "a.nanmean(0, True)";
        with_gaps(a).nansum_dim(1) => "with_gaps(a).nansum(1)";
        with_gaps(a).nanmean() => "with_gaps(a).nanmean()";
        with_gaps(a).nanprod_dim(0) => "with_gaps(a).masked_fill(with_gaps(a).isnan(), 1).prod(0)";
        with_gaps(a).detach().nanstd_dim(-1) => "from_numpy(lambda x: np.nanstd(x, -1, ddof=1), with_gaps(a))";
        with_gaps(a).detach().nanvar() => "from_numpy(lambda x: np.nanvar(x, ddof=1), with_gaps(a))";
        with_gaps(a).detach().nanmax_dim(0) => "from_numpy(lambda x: np.nanmax(x, 0), with_gaps(a))";
        a.nanmin() => "a[~a.isnan()].min()";
        a.detach().nanmax() => "a.detach()[~a.isnan()].max()"; a.count_nonzero();
        a.nanargmax() => "from_numpy(np.nanargmax, a)";
        a.nanargmin_dim(1) => "from_numpy(lambda x: np.nanargmin(x, 1), a)";
        a.count_nonzero_dim(0) => "a.count_nonzero(0)";
    };
    check_composed(&rows, &[&[Any(&[3, 17])], &[Any(&[0, 2])]]);
}

#[test]
fn sets_and_searches() {
    let rows = rows! { [a, b]
        a.unique() => "from_numpy(np.unique, a).to(a.dtype)";
        { let (values, firsts, inverse, counts) = a.unique_all(); vec![values.to(DType::F64), firsts, inverse, counts] }
            => "from_numpy(lambda x: np.unique(x, True, True, True), a)";
        a.gt(0).unique_dim(0) => "(a > 0).unique(dim=0)";
        a.isin(b) => "from_numpy(np.isin, a, b)";
        b.sort(0).0.searchsorted(a) => "from_numpy(lambda a, b: np.sort(b).searchsorted(a), a, b)";
        a.sort(1).0.searchsorted_right(a)
            => "torch.stack([from_numpy(lambda x: np.sort(x).searchsorted(x, 'right'), row) for row in a])";
        b.sort(0).0.searchsorted(0.5) => "from_numpy(lambda b: np.sort(b).searchsorted(0.5), b)";
        a.argsort_descending(0) => "a.argsort(dim=0, descending=True, stable=True)";
    };
    check_composed(
        &rows,
        &[&[Any(&[9, 3]), Any(&[21])], &[Any(&[2, 0]), Any(&[3])], &[Any(&[1, 2]), Any(&[0])]],
    );
}

#[test]
fn counts() {
    let rows = rows! { [a, b]
        b.bincount();
        b.bincount_with(&a.detach().to(DType::F64), 9) => "b.bincount(a.detach().double(), 9).double()";
        b.one_hot(7) => "F.one_hot(b, 7)";
        a.to(DType::F64).histogram_with(6, -1.5, 1.5) => "from_numpy(lambda x: np.histogram(x, 6, (-1.5, 1.5)), a)";
        a.to(DType::F64).clamp(-9, 9).histogram(7) => "from_numpy(lambda x: np.histogram(x[x == x].clip(-9, 9), 7), a)";
        a.repeat_interleave(b, 0); a.repeat_interleave(3, -1); b.outer(b).repeat_interleave(b % 2, 1);
    };
    check_composed(&rows, &[&[Any(&[40]), Below(6, &[40])], &[Any(&[0]), Below(6, &[0])]]);
}

#[test]
fn running_values() {
    let rows = rows! { [a]
        a.cummax(0); a.cummin(-1); a.cumprod(0); a.cumprod(-1); a.diff(-1) => "a.diff(dim=-1)";
    };
    check_composed(&rows, &[&[Any(&[3, 5])], &[Any(&[])], &[Any(&[2, 0])]]);
}

#[test]
fn arrangements() {
    let rows = rows! { [a]
        a.rot90(1, [0, 1]); a.rot90(-1, [2, 0]); a.rot90(6, [1, 2]); a.unflatten(1, [2, 2]); a.tensor_split(3, 1); a.tile([2, 1]);
        a.broadcast_to([2, 3, 4, -1]); a.chunks::<2>(1).to_vec() => "a.chunk(2, 1)";
        a.clamp(None, 0.99); a.clamp(0.01, None);
        Tensor::broadcast_tensors([a, &a.select(0, 0)]) => "torch.broadcast_tensors(a, a[0])";
        Tensor::meshgrid([a.flatten(), a.slice(s![0, 0])]) => "torch.meshgrid(a.flatten(), a[0, 0], indexing='ij')";
        a.rearrange("b (h p) w -> b p 1 (w h)", [("p", 2)]) => "a.unflatten(1, (2, 2)).permute(0, 2, 3, 1).flatten(2)[:, :, None]";
        a.rearrange("... w -> w (...)", []) => "a.flatten(0, 1).T";
        a.detach().map(|x: f64| (x * x).min(2.0) as f32) => "(a.detach().double() ** 2).fmin(torch.tensor(2)).float()";
    };
    check_composed(&rows, &[&[Any(&[3, 4, 2])], &[Any(&[3, 4, 0])]]);
    let constructors = rows! { []
        Tensor::logspace(-1, 2, 4) => "torch.logspace(-1, 2, 4)";
        Tensor::eye_with(2, 4, 1) => "torch.tensor(np.eye(2, 4, 1)).float()";
    };
    for row in &constructors {
        assert_eq!(compare(row, &[], 0), Ok(true), "{}", row.theirs);
    }
}

/// Sizes that span several threads, and that take the CPU's other algorithms.
#[test]
fn large() {
    let rows = rows! { [a, b]
        a.unique_counts() => "a.unique(return_counts=True)";
        a.unique_inverse() => "a.unique(return_inverse=True)";
        a.median_dim(0).to(DType::F32) => "from_numpy(lambda x: np.median(x, 0), a).float()";
        a.quantile([0.0, 0.1, 0.5, 0.77, 1.0]).to(DType::F32) => "from_numpy(lambda x: np.quantile(x, [0, 0.1, 0.5, 0.77, 1]), a).float()";
        a.to(DType::F64).histogram(50) => "from_numpy(lambda x: np.histogram(x, 50), a)";
        a.cummax(0); a.cummin(1); b.flatten().bincount();
        a.index(s![b, b % 3]) => "a[b, b % 3]";
        a.isin(b.flatten().narrow(0, 0, 50)) => "from_numpy(np.isin, a, b.flatten()[:50])";
        a.nanmin() => "a.min()"; a.gt(0).count_nonzero(); a.select(1, 0).repeat_interleave(b.select(1, 0) % 7, 0);
        a.index(s![&a.gt(0)]) => "a[a > 0]";
        a.map(|x: f32| x > 1.0) => "a > 1";
    };
    let mut rng = Rng::with_seed(2);
    let shapes: &[(&[usize], _)] = match crate::device() {
        Device::Cpu => &[(&[301, 257], DType::F32), (&[25_003, 3], DType::I16), (&[200, 300], DType::F64)],
        _ => &[(&[200, 9], DType::F32)],
    };
    for (&(shape, dtype), arrangement) in shapes.iter().zip(ARRANGEMENTS) {
        let samples =
            [Any(shape), Below(200, shape)].map(|input| input.sample(dtype, arrangement, false, &mut rng));
        for row in &rows {
            assert_eq!(compare(row, &samples, 0), Ok(true), "{} on {dtype} {shape:?}", row.theirs);
        }
    }
}

//! The table of ops. A new op is one row here.

use fastrand::Rng;
use tensorbook::prelude::*;

use super::inputs::Arrangement::Contiguous;
use super::inputs::Input::{self, *};
use super::{check, compare, rows};

/// Sets of one input: ordinary, 0-d, empty, and long enough for the vector loops.
fn shapes(input: fn(&'static [usize]) -> Input) -> [[Input; 1]; 4] {
    [[input(&[3, 5])], [input(&[])], [input(&[2, 0])], [input(&[2, 3, 77])]]
}

fn check_unary(rows: &[super::Row], input: fn(&'static [usize]) -> Input) {
    check(rows, &shapes(input).each_ref().map(|set| &set[..]));
}

/// Changes a copy in place.
fn changed<R>(tensor: &Tensor, change: impl FnOnce(&Tensor) -> R) -> Tensor {
    let copy = tensor.clone();
    change(&copy);
    copy
}

#[test]
fn unary() {
    let anywhere = rows! { [a]
        a.neg(); a.abs(); a.sign(); a.square(); a.floor(); a.ceil(); a.round(); a.trunc();
        a.exp(); a.expm1(); a.sin(); a.cos(); a.atan(); a.sinh(); a.cosh(); a.tanh(); a.erf();
        a.sigmoid(); a.relu(); a.isnan(); a.isinf(); a.isfinite(); a.logical_not(); a.bitwise_not();
        a.asinh(); a.signbit(); a.positive(); a.conj(); a.angle();
        a.nan_to_num(2); a.nan_to_num_with(1.0, 2.0, 3.0) => "a.nan_to_num(1, 2, 3)";
        a.to(DType::F64).round_decimals(2) => "a.double().round(decimals=2)";
        (a.to(DType::F64) * 99).round_decimals(-1) => "(a.double() * 99).round(decimals=-1)";
        a << 2; a >> 3; a << 70; a >> 70;
        a.leaky_relu(0.1) => "F.leaky_relu(a, 0.1)";
        a.softplus() => "F.softplus(a)";
        a.silu() => "F.silu(a)";
        // PyTorch's vector code gives NaN for an infinity, and its scalar code the infinity.
        a.clamp(-99, 99).gelu() => "F.gelu(a.clamp(-99, 99))";
        a.gelu_tanh() => "F.gelu(a, approximate='tanh')";
        a.clone(); a.contiguous(); a.pow(2); a.pow(3); a.pow(5); a.pow(0);
        // The gradient at a bound depends on PyTorch's version, so no bound here is met exactly.
        a.clamp(-0.51, 1.49); a.clamp_min(0.01); a.clamp_max(0.99); a.detach().clamp(1, 2);
        a + 2; a * 0.5; 1 - a; a / 4; a % 3; a.fmod(3); a.floor_divide(2);
        a.gt(0.5); a.le(1); a.eq(1);
        a.zeros_like() => "torch.zeros_like(a)";
        a.full_like(1) => "torch.full_like(a, 1)";
    };
    check_unary(&anywhere, Any);
    let positive = rows! { [a]
        a.sqrt(); a.rsqrt(); a.reciprocal(); a.log(); a.log2(); a.log10(); a.log1p();
        a.abs().pow(0.5); (a + 1.1).acosh(); a.detach().acosh(); a.pow(-1.0); a.pow(1.7); 2.0 / a; 7 % a => "torch.full_like(a, 7) % a";
    };
    check_unary(&positive, Positive);
    check_unary(&rows! { [a] a.asin(); a.acos(); a.tan(); a.atanh(); }, Unit);
}

#[test]
fn conversions() {
    let rows = rows! { [a]
        a.to(DType::Bool) => "a.bool()";
        a.to(DType::F16) => "a.half()";
        a.to(DType::BF16) => "a.bfloat16()";
        a.to(DType::F32) => "a.float()";
        a.to(DType::F64) => "a.double()";
        a.isfinite().where_(a, false).to(DType::I8) => "torch.where(a.isfinite(), a, False).char()";
        a.isfinite().where_(a, false).to(DType::I16) => "torch.where(a.isfinite(), a, False).short()";
        a.isfinite().where_(a, false).to(DType::I32) => "torch.where(a.isfinite(), a, False).int()";
        a.isfinite().where_(a, false).to(DType::I64) => "torch.where(a.isfinite(), a, False).long()";
        a.isfinite().where_(a, false).abs().to(DType::U8) => "torch.where(a.isfinite(), a, False).abs().byte()";
    };
    check_unary(&rows, Any);
}

#[test]
fn binary() {
    let any = rows! { [a, b]
        a + b; a - b; a * b; a & b; a | b; a ^ b; a.minimum(b); a.maximum(b); a.atan2(b);
        a.hypot(b + 0.01); a.logaddexp(b); (a + 0.01).copysign(b); a.nextafter(b); a << b; a >> b;
        (a.nextafter(b) - a).sign();
        a.eq(b); a.ne(b); a.lt(b); a.le(b); a.gt(b); a.ge(b);
        a.logical_and(b); a.logical_or(b); a.logical_xor(b);
        a.detach().clamp_min(b.detach()); a.isclose(b, 0.3, 0.1) => "a.double().isclose(b.double(), 0.3, 0.1)";
    };
    check(
        &any,
        &[&[Any(&[4, 35]), Any(&[4, 35])], &[Any(&[3, 1, 5]), Any(&[4, 1])], &[Any(&[]), Any(&[0, 2])]],
    );
    let by_positive =
        rows! { [a, b] a / b; a % b; a.fmod(b); a.detach().floor_divide(b.detach()); (a + 9).remainder(-b); };
    check(&by_positive, &[&[Any(&[4, 35]), Positive(&[35])]]);
    check(
        &rows! { [a, b] a.pow(b); },
        &[&[Positive(&[4, 35]), Unit(&[35])], &[Unit(&[4, 35]), Below(4, &[35])]],
    );
    // PyTorch's second derivative at 0 to the power 0 is NaN.
    check(&rows! { [a, b] a.detach().pow(b); }, &[&[Any(&[4, 35]), Below(4, &[35])]]);
}

#[test]
fn ternary() {
    let rows = rows! { [a, b, c]
        a.where_(b, c) => "torch.where(a, b, c)";
        a.where_(b, 0) => "torch.where(a, b, 0)";
        b.masked_fill(a, 1);
        b.masked_select(a);
        b.to(DType::F64).clamp(c.to(DType::F64) + 1e-9, c.to(DType::F64) + 1.0001)
            => "b.double().clamp(c.double() + 1e-9, c.double() + 1.0001)";
    };
    check(&rows, &[&[Mask(&[3, 20]), Any(&[2, 3, 20]), Unit(&[20])]]);
}

#[test]
fn promotion() {
    let rows = rows! { [a, b]
        a + b; a / b; a.lt(b); a.maximum(b); a * b.sum().to(b.dtype()) => "a * b.sum().to(b.dtype)";
        Tensor::cat([a, b], 0) => "torch.cat([a, b])";
    };
    let mut rng = Rng::with_seed(1);
    for (left, right) in DType::REAL.into_iter().flat_map(|left| DType::REAL.map(|right| (left, right))) {
        let samples = [left, right].map(|dtype| Positive(&[5]).sample(dtype, Contiguous, false, &mut rng));
        for row in &rows {
            assert_eq!(compare(row, &samples, 1), Ok(true), "{} on {left} and {right}", row.theirs);
        }
    }
}

#[test]
fn reductions() {
    let whole = rows! { [a]
        a.sum(); a.mean(); a.detach().var(); a.detach().std(); a.min(); a.max(); a.argmin(); a.argmax(); a.norm();
        a.any() => "a.bool().any()";
        a.all() => "a.bool().all()";
        a.logsumexp() => "a.flatten().logsumexp(0)";
        a.nonzero();
    };
    check_unary(&whole, Any);
    let along = rows! { [a]
        a.sum_dim(0) => "a.sum(0)";
        a.sum_keepdim(-1) => "a.sum(-1, True)";
        a.sum_dim([0, -1]) => "a.sum((0, -1))";
        a.mean_dim(1) => "a.mean(1)";
        a.var_keepdim([0, 1]) => "a.var((0, 1), keepdim=True)";
        a.var_with(-1, 0) => "a.var(-1, correction=0)";
        a.std_dim(1) => "a.std(1)";
        a.min_dim(0) => "a.amin(0)";
        a.max_keepdim([1, 2]) => "a.amax((1, 2), True)";
        a.argmin_dim(-1) => "a.argmin(-1)";
        a.argmax_dim(0) => "a.argmax(0)";
        a.argmax_keepdim(1) => "a.argmax(1, True)";
        a.any_dim(1) => "a.bool().any(1)";
        a.all_keepdim(0) => "a.bool().all(0, True)";
        a.norm_dim(-1) => "a.norm(dim=-1)";
        a.logsumexp_dim(1) => "a.logsumexp(1)";
        a.normalize(1) => "F.normalize(a, dim=1)";
        (a * 1.0).softmax(-1); (a * 1.0).softmax(0); (a * 1.0).log_softmax(-1); (a * 1.0).log_softmax(1);
        a.cumsum(-1); a.cumsum(0); a.cumsum(1);
        a.sort(-1) => "a.sort(dim=-1, stable=True)";
        a.sort_descending(0) => "a.sort(dim=0, descending=True, stable=True)";
        a.argsort(1) => "a.argsort(dim=1, stable=True)";
        a.topk(2, -1) => "[x.narrow(-1, 0, 2) for x in a.sort(dim=-1, descending=True, stable=True)]";
    };
    check(&along, &[&[Any(&[3, 4, 5])], &[Any(&[18, 6, 40])], &[Any(&[2, 0, 3])]]);
    let products = rows! { [a] a.prod(); a.prod_dim(0) => "a.prod(0)"; a.round().prod_keepdim(-1) => "a.round().prod(-1, True)"; };
    check(&products, &[&[Any(&[2, 3])], &[Any(&[0, 2])]]);
}

/// Sizes that span several tiles and threads, with ragged edges.
#[test]
fn large() {
    let rows = rows! { [a, b]
        a * b; a.contiguous(); a.to(DType::F64) => "a.double()"; a.sum(); a.argmax();
        a.sum_dim(0) => "a.sum(0)"; a.sum_dim(1) => "a.sum(1)"; a.var_dim(0) => "a.var(0)"; a.max_dim(1) => "a.amax(1)";
        a.argmin_dim(0) => "a.argmin(0)"; a.argmax_dim(1) => "a.argmax(1)"; a.softmax(1); a.cumsum(0);
        a.gt(2.999).any_dim(0) => "(a > 2.999).any(0)"; a.lt(2.999).all_dim(1) => "(a < 2.999).all(1)"; a.lt(2.9999).all();
        a.argsort(0) => "a.argsort(dim=0, stable=True)";
        a.topk(3, 0) => "[x[:3] for x in a.sort(dim=0, descending=True, stable=True)]";
    };
    let mut rng = Rng::with_seed(2);
    for shape in [&[301, 517], &[40_003, 3], &[9, 10_007]] {
        for arrangement in super::ARRANGEMENTS {
            let dtype = [DType::F32, DType::F32, DType::F64, DType::I16, DType::U8][rng.usize(..5)];
            let samples = [arrangement, Contiguous]
                .map(|arrangement| Any(shape).sample(dtype, arrangement, false, &mut rng));
            for row in &rows {
                let outcome = compare(row, &samples, 0);
                assert!(outcome.is_ok(), "{} on {dtype} {shape:?} {arrangement:?}: {outcome:?}", row.theirs);
            }
        }
    }
}

#[test]
fn views_and_copies() {
    let rows = rows! { [a]
        a.reshape([6, -1]); a.flatten(); a.transpose(0, -1); a.permute([2, 0, 1]); a.movedim(0, 2); a.flip([0, 2]);
        a.narrow(1, 1, 2); a.select(-1, -2); a.unsqueeze(1); a.unsqueeze(1).expand([2, -1, 3, -1, -1]);
        a.unfold(2, 3, 1); a.unfold(2, 3, 2).unfold(1, 2, 1); a.diagonal(1, 1, 2); a.diagonal(-1, 2, 0);
        a.split(2, 2); a.chunk(3, 1); a.unbind(0); a.split_with_sizes([1, 0, 3], 1);
        a.flatten_dims(1, -1) => "a.flatten(1)";
        a.narrow(0, 0, 1).squeeze();
        a.slice(s![1.., ..;2, -1]) => "a[1:, ::2, -1]";
        a.slice(s![Ellipsis, NewAxis, 1..;-3]) => "a[..., None, 1:].flip(-1)[..., ::3]";
        a.flatten().clone().as_strided([4, 3], [2, 3], 1);
        a.unsqueeze(0).channels_last() => "a.unsqueeze(0)";
        a.repeat([2, 1, 2, 3]); a.roll(2, 2); a.roll([-1, 9], [0, 1]); a.tril(0); a.tril(-2); a.triu(1); a.triu(-9);
        Tensor::cat([a, &a.narrow(2, 1, 2), a], -1) => "torch.cat([a, a.narrow(2, 1, 2), a], -1)";
        Tensor::stack([a, &a.flip(0)], 1) => "torch.stack([a, a.flip(0)], 1)";
        a.pad([1, 2, 0, 1]) => "F.pad(a, [1, 2, 0, 1])";
        a.pad_with([-1, 2], Padding::Constant(1.0)) => "F.pad(a, [-1, 2], value=1)";
        a.pad_with([2, 1, 0, 3], Padding::Reflect) => "F.pad(a, [2, 1, 0, 3], 'reflect')";
        a.pad_with([2, 7], Padding::Replicate) => "F.pad(a, [2, 7], 'replicate')";
        a.pad_with([2, 1, 1, 0], Padding::Circular) => "F.pad(a, [2, 1, 1, 0], 'circular')";
    };
    check(&rows, &[&[Any(&[3, 4, 6])], &[Any(&[3, 4, 0])]]);
}

#[test]
fn an_axis_of_a_single_value() {
    let rows = rows! { [a, b]
        a.softmax(0); a.log_softmax(-1); a.cumsum(0); a.sort(0); a.topk(1, 0); a.flip(0); a.transpose(0, -1);
        a.gather(0, b); a.index_select(0, b); a.scatter_add(0, b, a); a.flatten();
        a.sum_dim(0) => "a.sum(0)"; a.argmax_keepdim(-1) => "a.argmax(-1, True)"; a.squeeze_dim(0) => "a.squeeze(0)";
        a.logsumexp_dim(0) => "a.logsumexp(0)"; a.flatten_dims(0, -1) => "a.flatten(0, -1)";
    };
    check(&rows, &[&[Any(&[]), Below(1, &[])]]);
}

#[test]
fn in_place() {
    let rows = rows! { [a, b]
        changed(a, |x| x.add_(b)) => "a + b";
        changed(a, |x| x.mul_(x)) => "a * a";
        changed(a, |x| x.mul_(x.t())) => "a * a.t()";
        changed(a, |x| x.sub_(x.select(0, 1))) => "a - a[1]";
        changed(a, |x| x.relu_()) => "a.relu()";
        changed(a, |x| x.copy_(x.flip(1))) => "a.flip(1)";
        changed(a, |x| x.masked_fill_(&b.gt(0), 1)) => "a.masked_fill(b > 0, 1)";
        changed(a, |x| x.select(1, 2).copy_(b)) => "x = a.clone(); x[:, 2] = b\nx";
        changed(a, |x| x.diagonal(0, 0, 1).mul_(b)) => "x = a.clone(); x.diagonal().copy_(a.diagonal() * b)\nx";
        changed(a, |x| x.slice(s![1..]).add_(x.slice(s![..-1]))) => "torch.cat([a[:1], a[1:] + a[:-1]])";
        changed(a, |x| x.slice(s![..;2, 1..]).fill_(1)) => "x = a.clone(); x[::2, 1:] = 1\nx";
    };
    check(&rows, &[&[Any(&[5, 5]), Any(&[5])], &[Any(&[70, 70]), Any(&[70])]]);
}

#[test]
fn indexing() {
    let rows = rows! { [a, b, c]
        a.gather(0, b); a.gather(1, b); a.index_select(0, b.flatten()); a.index_select(-1, b.select(0, 0));
        a.scatter_add(0, b, c); a.scatter_add(1, b, c); a.scatter(1, b, 1);
        a.scatter(1, &b.argsort(1), c) => "a.scatter(1, b.argsort(dim=1, stable=True), c)";
        a.scatter(0, b, c.detach());
        b.embedding(a) => "F.embedding(b, a)";
    };
    check(
        &rows,
        &[
            &[Any(&[4, 19]), Below(4, &[3, 18]), Any(&[3, 18])],
            &[Any(&[4, 5]), Below(4, &[2, 0]), Any(&[2, 0])],
        ],
    );
}

#[test]
fn products() {
    let matrices: &[&[Input]] = &[
        &[Any(&[3, 5]), Any(&[5, 4])],
        &[Unit(&[37, 70]), Unit(&[70, 83])],
        &[Any(&[2, 1, 3, 4]), Any(&[3, 4, 2])],
        &[Any(&[2, 3, 4]), Any(&[4, 2])],
        &[Any(&[4]), Any(&[2, 4, 3])],
        &[Any(&[2, 3, 20]), Any(&[20])],
        &[Any(&[5, 1]), Any(&[1, 6])],
        &[Any(&[1, 9]), Any(&[9, 1])],
        &[Any(&[2, 0]), Any(&[0, 3])],
        &[Any(&[0, 2, 3]), Any(&[3, 3])],
    ];
    check(&rows! { [a, b] a.matmul(b); }, matrices);
    check(&rows! { [a, b] a.dot(b); a.outer(b); }, &[&[Any(&[21]), Any(&[21])]]);
    let einsums = rows! { [a, b]
        Tensor::einsum("bij,bjk->bik", [a, b]) => "torch.einsum('bij,bjk->bik', a, b)";
        Tensor::einsum("...ij, ...jk", [a, b]) => "torch.einsum('...ij,...jk', a, b)";
        Tensor::einsum("aii,bik->kb", [a, b]) => "torch.einsum('aii,bik->kb', a, b).to(a.dtype)";
        Tensor::einsum("bji", [a]) => "torch.einsum('bji', a)";
        Tensor::einsum("bij,cjk,bkl->l", [a, b, &b.transpose(1, 2)]) => "torch.einsum('bij,cjk,bkl->l', a, b, b.mT).to(a.dtype)";
        Tensor::einsum("bij,bjk->bijk", [a, b]) => "torch.einsum('bij,bjk->bijk', a, b)";
        Tensor::einsum("bij,bjk->ik", [&a.narrow(0, 0, 1), b]) => "torch.einsum('bij,bjk->ik', a[:1], b).to(a.dtype)";
    };
    check(&einsums, &[&[Unit(&[2, 3, 3]), Unit(&[2, 3, 4])]]);
}

#[test]
fn layers() {
    let linear =
        rows! { [a, b, c] a.linear(b, c) => "F.linear(a, b, c)"; a.linear(b, None) => "F.linear(a, b)"; };
    check(&linear, &[&[Any(&[2, 3, 5]), Any(&[4, 5]), Any(&[4])], &[Any(&[5]), Any(&[4, 5]), Any(&[4])]]);
    let norms = rows! { [a, b, c]
        a.layer_norm(b, c, 1e-2) => "F.layer_norm(a, b.shape, b, c, 1e-2)";
        a.layer_norm(b, None, 1e-2) => "F.layer_norm(a, b.shape, b, None, 1e-2)";
        a.layer_norm(None, None, 1e-2) => "F.layer_norm(a, a.shape[-1:], eps=1e-2)";
    };
    check(
        &norms,
        &[&[Any(&[3, 90]), Any(&[90]), Any(&[90])], &[Any(&[2, 3, 4]), Any(&[3, 4]), Any(&[3, 4])]],
    );
    let losses = rows! { [a, b, c]
        a.cross_entropy(b) => "F.cross_entropy(a, b)";
        a.cross_entropy(b.masked_fill(&b.eq(0), -100)) => "F.cross_entropy(a, b.masked_fill(b == 0, -100))";
        a.cross_entropy(c) => "F.cross_entropy(a, c)";
        a.mse_loss(c) => "F.mse_loss(a, c)";
    };
    check(
        &losses,
        &[
            &[Any(&[16, 4]), Below(4, &[16]), Unit(&[16, 4])],
            &[Any(&[2, 4, 9]), Below(4, &[2, 9]), Unit(&[2, 4, 9])],
        ],
    );
}

#[test]
fn constructors() {
    let rows = rows! { []
        Tensor::arange(7) => "torch.arange(7)";
        Tensor::arange(2.5) => "torch.arange(2.5)";
        Tensor::arange_step(10, -3, -4) => "torch.arange(10, -3, -4)";
        Tensor::arange_step(0, 1, 0.15) => "torch.arange(0, 1, 0.15)";
        Tensor::linspace(-1, 2.5, 8) => "torch.linspace(-1, 2.5, 8)";
        Tensor::linspace(3, 4, 1) => "torch.linspace(3, 4, 1)";
        Tensor::eye(3) => "torch.eye(3)";
        Tensor::full([2, 2], 7) => "torch.full((2, 2), 7)";
        Tensor::full([], 0.5) => "torch.full((), 0.5)";
    };
    for row in &rows {
        assert_eq!(compare(row, &[], 0), Ok(true), "{}", row.theirs);
    }
}

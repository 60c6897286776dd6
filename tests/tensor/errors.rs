//! Mistakes name the op, the operands and the way out.

use tensorbook::prelude::*;

use crate::assert_refused;

#[test]
fn shapes() {
    let a = Tensor::ones([2, 3]);
    assert_refused(&["add", "[2, 3]", "[2]", "axis -1", "unsqueeze"], || &a + Tensor::ones([2]));
    assert_refused(&["matmul", "[2, 3]", "[5, 3]", "Transposing"], || a.matmul(Tensor::ones([5, 3])));
    assert_refused(&["matmul", "batch", "[2, 2, 3]"], || a.expand([2, 2, 3]).matmul(Tensor::ones([4, 3, 1])));
    assert_refused(&["view", "[1, 3]", "axes 0 and 1", "reshape"], || a.t().view([6]));
    assert_refused(&["reshape", "6 elements", "[4, -1]"], || a.reshape([4, -1]));
    assert_refused(&["sum_dim", "[2, 3]", "axis 2", "-2 to -1"], || a.sum_dim(2));
    assert_refused(&["sum_dim", "twice"], || a.sum_dim([1, -1]));
    assert_refused(&["expand", "axis 1", "repeat"], || a.expand([2, 6]));
    assert_refused(&["cat", "tensor 1", "[3, 2]", "axis 0"], || Tensor::cat([&a, &a.t()], 0));
    assert_refused(&["max", "[0, 3]"], || a.narrow(0, 0, 0).max_dim(0));
    assert_refused(&["item", "6 elements"], || a.item::<f32>());
    assert_refused(&["new", "axis 1", "1", "2"], || Tensor::new(vec![vec![1], vec![2, 3]]));
    assert_refused(&["from_vec", "3 values", "[2, 2]"], || Tensor::from_vec(vec![1, 2, 3], [2, 2]));
    assert_refused(&["einsum", "size 2", "size 3"], || Tensor::einsum("ij,jk->ik", [&a, &a]));
    assert_refused(&["linear", "[outputs, 3]", "[3, 2]"], || a.linear(&a.t(), None));
    assert_refused(&["mse_loss", "[2, 3]", "[3]"], || a.mse_loss(a.select(0, 0)));
    assert_refused(&["conv2d", "1 channels"], || {
        a.view([1, 2, 3]).conv2d(&Tensor::ones([4, 3, 1, 1]), None, 1, 0)
    });
}

#[test]
fn indices() {
    let a = Tensor::arange(6).reshape([2, 3]);
    assert_refused(&["slice", "index 3", "axis 1", "[2, 3]"], || a.slice(s![0, 3]));
    assert_refused(&["NumPy", "2..=4;-1"], || a.flatten().slice(s![4..1;-1]));
    assert_refused(&["get", "-3", "axis 0"], || a.get::<i64>([-3, 0]));
    assert_refused(&["as_strided", "slot 6", "6 elements"], || a.as_strided([4], [2], 0));
    assert_refused(&["index_select", "index 3", "axis 1", "[2, 3]"], || {
        a.index_select(1, Tensor::new([0, 3]))
    });
    assert_refused(&["embedding", "index -1"], || Tensor::new([-1]).embedding(&a));
    assert_refused(&["gather", "size 0"], || Tensor::zeros([0]).gather(0, Tensor::new([0])));
    assert_refused(&["cross_entropy", "index 3"], || a.cross_entropy(Tensor::new([0, 3])));
    assert_refused(&["scatter_", "index 5"], || a.scatter_(1, &Tensor::new([[0, 5]]), 9));
    assert_eq!(a, Tensor::arange(6).reshape([2, 3]));
}

#[test]
fn subscripts() {
    let a = Tensor::arange(6).reshape([2, 3]);
    assert_refused(&["slice", "index("], || a.slice(s![[0, 1]]));
    assert_refused(&["index:", "index -3", "size 2"], || a.index(s![[0, -3]]));
    assert_refused(&["index:", "index 3", "size 3"], || a.index(s![[0], [3]]));
    assert_refused(&["index:", "[2]", "[3]", "pairs"], || a.index(s![[0, 1], [0, 1, 2]]));
    assert_refused(&["index:", "mask of shape [2]", "axis 1"], || a.index(s![.., [true, false]]));
    assert_refused(&["index:", "3 indices"], || a.index(s![0, &a.gt(0)]));
    assert_refused(&["index:", "integers", "f64"], || a.index(s![[0.5]]));
    assert_refused(&["index_put_", "index 2"], || a.index_put_(s![[0, 2]], 9));
    assert_refused(&["index_put_", "[2]", "[1, 3]"], || a.index_put_(s![[0]], Tensor::new([1, 2])));
    assert_refused(&["index_put_", "one slot"], || a.expand([2, 2, 3]).index_put_(s![[0], [1]], 9));
    assert_refused(&["index_add_", "index 2"], || a.index_add_(0, Tensor::new([0, 2]), 1));
    assert_refused(&["scatter_reduce", "\"amax\""], || a.scatter_reduce(0, &a, &a, "largest"));
    assert_refused(&["unravel_index", "index 5", "size 4"], || a.unravel_index([2, 2]));
    assert_refused(&["chunks", "2 equal pieces"], || a.chunks::<2>(1));
    assert_eq!(a, Tensor::arange(6).reshape([2, 3]));
    // A source that overlaps the target is read first.
    assert_eq!(a.index_put_(s![[1, 0]], &a).to_vec::<i64>(), [3, 4, 5, 0, 1, 2]);
}

#[test]
fn statistics_and_patterns() {
    let (a, nan) = (Tensor::arange(6).reshape([2, 3]), Tensor::full([2], f32::NAN));
    assert_refused(&["quantile", "25", "percentile"], || a.quantile(25));
    assert_refused(&["median_dim", "axis 2"], || a.median_dim(2));
    assert_refused(&["nanargmax", "all the values"], || nan.nanargmax());
    assert_refused(&["mode", "no elements"], || a.narrow(0, 0, 0).mode());
    assert_refused(&["bincount", "-5"], || (-&a).flatten().bincount());
    assert_refused(&["one_hot", "6 classes", "not 5"], || a.one_hot(5));
    assert_refused(&["histogram", "inf"], || (1 / &a).histogram(3));
    assert_refused(&["searchsorted", "[2, 3]", "[3, 2]"], || a.searchsorted(a.t()));
    assert_refused(&["repeat_interleave", "3 counts"], || a.repeat_interleave(Tensor::new([1, 2]), 1));
    assert_refused(&["multinomial", "negative"], || (&a - 1).multinomial(1, true));
    assert_refused(&["multinomial", "2 weights"], || a.multinomial(3, false));
    assert_refused(&["bernoulli", "probability"], || nan.bernoulli());
    assert_refused(&["map", "detach"], || nan.with_grad().map(|x: f32| x));
    assert_refused(&["my own"], || {
        Tensor::arange(100_000).map(|x: i64| if x < 99_000 { x } else { panic!("my own") })
    });
    for (pattern, cause) in [
        ("a b", "`->`"),
        ("a -> a", "1 axes, not 2"),
        ("a b -> a", "`b` is only on the left"),
        ("a b -> a b c", "`c` is only on the right"),
        ("a a -> a", "twice"),
        ("a (b c) -> a b c", "both open"),
        ("a (b -> a b", "never closed"),
        ("a 3 -> a", "`3` is not a name"),
        ("a 1 -> a", "has size 3"),
    ] {
        assert_refused(&["rearrange", pattern, cause], || a.rearrange(pattern, []));
    }
    assert_refused(&["size 3", "multiple of 2"], || a.rearrange("a (b c) -> a b c", [("c", 2)]));
    assert_refused(&["`z`"], || a.rearrange("a b -> b a", [("z", 2)]));
}

#[test]
fn dtypes() {
    let (floats, ints) = (Tensor::ones([2]), Tensor::arange(2));
    assert_refused(&["add_", "f32", "i64 [2]"], || ints.add_(0.5));
    assert_refused(&["where_", "bool", "f32 [2]"], || floats.where_(1, 0));
    assert_refused(&["gather", "integers", "f32"], || floats.gather(0, &floats));
    assert_refused(&["bitwise_and", "f32"], || &floats & &floats);
    assert_refused(&["sub", "bool"], || floats.gt(0) - floats.gt(0));
    assert_refused(&["remainder", "zero"], || &ints % &ints);
    assert_refused(&["pow", "-1.0"], || ints.pow(-1));
    assert_refused(&["fill_", "u8", "300"], || ints.to(DType::U8).fill_(300));
    assert_refused(&["to_vec", "-1", "usize"], || (-&ints).to_vec::<usize>());
}

#[test]
fn a_literal_outside_the_dtype_does_not_wrap_before_it_is_used() {
    let bytes = Tensor::new([0u8, 100, 255]);
    assert!(bytes.lt(300).all().item::<bool>() && bytes.gt(-1).all().item::<bool>());
    assert_eq!(bytes.clamp(-5, 300), bytes);
    assert!(Tensor::new([0.1f32]).to(DType::F16).eq(0.1).item::<bool>());
}

#[test]
fn writes() {
    let a = Tensor::ones([3]);
    assert_refused(&["add_", "one slot", "clone"], || a.expand([2, 3]).add_(1));
    assert_refused(&["fill_", "one slot"], || a.unfold(0, 2, 1).fill_(0));
    assert_refused(&["mul_", "[3]", "[2, 3]"], || a.mul_(Tensor::ones([2, 3])));
    assert_eq!(a.to_vec::<f32>(), [1.0; 3]);
}

#[test]
fn sizes_that_cannot_fit() {
    assert_refused(&["ones", "memory", "4000.00 GB"], || Tensor::ones([1_000_000, 1_000_000]));
    assert_refused(&["zeros", "memory"], || Tensor::zeros([1i64 << 40, 1 << 40]));
    assert_refused(&["negative"], || Tensor::zeros([-1]));
    assert_refused(&["64 axes"], || Tensor::zeros(vec![1; 65]));
    let huge = Tensor::ones([1]).expand([1_000_000, 1_000_000]);
    assert_refused(&["exp", "memory"], || huge.exp());
    assert_refused(&["to_vec", "memory"], || huge.to_vec::<f32>());
    assert_refused(&["arange"], || Tensor::arange_step(0, 1, 0));
}

#[test]
fn optimisers() {
    let w = Tensor::ones([2]).with_grad();
    assert_refused(&["Sgd", "parameter 1", "with_grad"], || Sgd::new([&w, &Tensor::ones([2])], 0.1));
    assert_refused(&["Adam", "parameter 0", "result of mul"], || Adam::new([&w * 0.1], 0.1));
    assert_refused(&["twice"], || Sgd::new([&w, &w.named("again")], 0.1));
    assert_refused(&["backward"], || Sgd::new([&w], 0.1).step());
}

#[test]
fn assert_close_says_where_and_by_how_much() {
    let expected = Tensor::new([[1.0f32, 2.0], [3.0, 4.0]]);
    (&expected + 1e-6).assert_close(&expected);
    let found = Tensor::new([[1.01f32, 2.0], [3.5, 4.0]]);
    assert_refused(&["2 of 4", "[1, 0]", "3.5 where 3.0", "5.000e-1"], || found.assert_close(&expected));
    assert_refused(&["NaN where 2.0"], || {
        expected.masked_fill(&expected.eq(2), f32::NAN).assert_close(&expected)
    });
    assert_refused(&["[4]", "[2, 2]"], || expected.flatten().assert_close(&expected));
    assert!(!found.allclose(&expected) && found.allclose_with(&expected, 0.2, 0.0));
}

#[test]
fn equality_is_of_shapes_and_values() {
    let m = Tensor::arange(4).reshape([2, 2]);
    assert_eq!(m, m.t().contiguous().t().to(DType::F16));
    assert_ne!(m, m.flatten());
    assert_ne!(Tensor::new(16_777_217i64), Tensor::new(16_777_216f32));
}

#[test]
fn hints_lead_to_the_right_result() {
    let m = Tensor::arange(6).reshape([3, 2]);
    let mask = Tensor::new([true, false, true]);
    assert_refused(&["index_select", "x.index(s![&mask])"], || m.index_select(0, &mask));
    assert_eq!(m.index(s![&mask]).to_vec::<i64>(), [0, 1, 4, 5]);

    let nearly_two = Tensor::new([1.9999999f32]);
    assert_refused(&[".round().to(DType::I64)"], || m.index_select(0, &nearly_two));
    assert_eq!(m.index_select(0, nearly_two.round().to(DType::I64)).to_vec::<i64>(), [4, 5]);

    // NumPy's `[4:-9:-1]` goes down to the first element.
    assert_refused(&["write 0..=4;-1"], || m.flatten().slice(s![4..-9;-1]));
    assert_eq!(m.flatten().slice(s![0..=4;-1]).to_vec::<i64>(), [4, 3, 2, 1, 0]);

    assert_refused(&["copy_ that back"], || m.t().with_slice_mut(|_: &mut [i64]| ()));
    let packed = m.t().contiguous();
    packed.with_slice_mut(|values: &mut [i64]| values[1] = 9);
    m.t().copy_(packed);
    assert_eq!(m.get::<i64>([1, 0]), 9);

    assert_refused(&["copy_", "expand([3, 2]).clone()"], || m.select(0, 0).copy_(&m));
    assert_eq!(m.select(0, 0).expand([3, 2]).clone().copy_(&m), m);
}

#[test]
fn squares_of_extreme_values_neither_overflow_nor_vanish() {
    for size in [1e20f32, 1e-30, 3e38, 1.0] {
        let x = Tensor::new([[size, -size, 0.0], [1.0, -1.0, 0.0]]).to(crate::device()).with_grad();
        let expected = Tensor::new([size, 1.0]);
        x.std_dim(1).assert_close_with(&expected, 1e-6, 0.0);
        x.narrow(1, 1, 2).norm_dim(1).assert_close_with(&expected, 1e-6, 0.0);
        x.std_dim(1).sum().backward();
        x.grad().unwrap().select(0, 0).assert_close(Tensor::new([0.5f32, -0.5, 0.0]));
    }
    let many = Tensor::new([1e19f32, -1e19]).repeat([500]);
    many.var_with(0, 0).assert_close(Tensor::new(1e38f32));
}

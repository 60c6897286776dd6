//! How the graph behaves. The gradient of each op is checked in `reference`.

use tensorbook::prelude::*;

use crate::assert_refused;

fn leaf<const N: usize>(values: [f32; N]) -> Tensor {
    Tensor::new(values).with_grad()
}

fn grad(tensor: &Tensor) -> Vec<f32> {
    tensor.grad().unwrap().to_vec()
}

#[test]
fn gradients_accumulate_until_zeroed() {
    let w = leaf([1.0, 2.0]);
    (&w * &w).sum().backward();
    (&w * 3).sum().backward();
    assert_eq!(grad(&w), [5.0, 7.0]);
    w.zero_grad();
    assert!(w.grad().is_none());
}

#[test]
fn a_named_handle_shares_the_gradient() {
    let w = leaf([1.0, 2.0]);
    let named = w.named("w");
    named.square().sum().backward();
    assert_eq!((grad(&w), grad(&named), named.is_leaf()), (vec![2.0, 4.0], vec![2.0, 4.0], true));
}

#[test]
fn each_leaf_gets_a_gradient_of_its_own() {
    let (a, b) = (leaf([1.0, 2.0]), leaf([3.0, 4.0]));
    ((&a + &b) * 2).sum().backward();
    a.grad().unwrap().mul_(10);
    assert_eq!((grad(&a), grad(&b)), (vec![20.0, 20.0], vec![2.0, 2.0]));

    let (c, seed) = (leaf([1.0]), Tensor::ones([1]));
    c.backward_with(&seed);
    assert!(!c.grad().unwrap().shares_storage(&seed));
}

#[test]
fn no_grad_and_detach_cut_the_graph() {
    let w = leaf([1.0, 2.0]);
    assert!(!no_grad(|| &w * 2).requires_grad() && !no_grad(|| w.flip(0)).requires_grad());
    (w.detach() * &w).sum().backward();
    assert_eq!(grad(&w), [1.0, 2.0]);
    assert_refused(&["with_grad"], || w.detach().sum().backward());
    assert_refused(&["reshape"], || no_grad(|| w.reshape([3])));
    assert!((&w * 2).requires_grad(), "a panic left recording off");
}

#[test]
fn a_graph_is_used_once_unless_retained() {
    let w = leaf([3.0]);
    let y = (&w * &w).sum();
    y.backward_retain();
    y.backward();
    assert_eq!(grad(&w), [12.0]);
    assert_refused(&["mul", "autograd.rs", "backward_retain"], || y.backward());
    assert_eq!(grad(&w), [12.0]);
}

#[test]
fn gradients_have_gradients() {
    let x = leaf([0.5]);
    x.sin().sum().backward_create_graph();
    let slope = x.grad().unwrap();
    x.zero_grad();
    slope.sum().backward();
    x.grad().unwrap().assert_close(Tensor::new([-0.5f32.sin()]));
}

#[test]
fn an_intermediate_keeps_its_gradient_on_request() {
    let hidden = leaf([1.0, 2.0]) * 2;
    hidden.retain_grad();
    hidden.square().sum().backward();
    assert_eq!(grad(&hidden), [4.0, 8.0]);
}

#[test]
fn a_long_chain_runs_and_drops_on_a_small_stack() {
    let chain = || {
        let w = leaf([1.0]);
        let build = || (0..100_000).fold(w.shallow_clone(), |y, _| (y * &w.detach()).flip(0));
        drop(build());
        build().sum().backward();
        assert_eq!(grad(&w), [1.0]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(chain).unwrap().join().unwrap();
}

#[test]
fn changing_a_saved_value_is_an_error() {
    let (w, x) = (leaf([1.0, 2.0]), Tensor::ones([2]));
    let loss = (&w * &x).sum();
    x.select(0, 1).fill_(5);
    assert_refused(&["mul", "input", "in place"], || loss.backward());
    assert!(w.grad().is_none());

    let y = w.exp();
    y.detach().with_slice_mut(|values: &mut [f32]| values[0] = 0.0);
    assert_refused(&["exp", "result"], || y.sum().backward());
}

#[test]
fn changing_a_value_that_is_not_needed_is_fine() {
    let (w, x) = (leaf([1.0, 2.0]), Tensor::full([2], 3.0));
    let loss = (&w * &x).sum();
    no_grad(|| w.add_(1));
    loss.backward();
    assert_eq!(grad(&w), [3.0, 3.0]);
}

#[test]
fn a_leaf_changes_only_outside_recording() {
    let w = leaf([1.0, 2.0]);
    assert_refused(&["add_", "no_grad"], || w.add_(1));
    assert_refused(&["fill_", "no_grad"], || w.select(0, 0).fill_(1));
    assert_eq!(w.to_vec::<f32>(), [1.0, 2.0]);
}

#[test]
fn a_view_taken_before_a_write_follows_it() {
    let (w, buffer) = (leaf([2.0]), Tensor::zeros([3]));
    let tail = buffer.slice(s![1..]);
    buffer.slice(s![..2]).copy_(&w * 3);
    assert!(tail.requires_grad());
    tail.sum().backward();
    assert_eq!(grad(&w), [3.0]);
}

#[test]
fn a_running_total_is_recorded() {
    let w = leaf([2.0]);
    let mut total = Tensor::zeros([1]);
    for _ in 0..3 {
        total += &w * &w;
    }
    total.backward();
    assert_eq!(grad(&w), [12.0]);
    (1..4).map(|factor| &w * factor).sum::<Tensor>().backward();
    assert_eq!(grad(&w), [18.0]);
}

#[test]
fn an_anomaly_names_the_op_and_the_line() {
    let x = leaf([4.0, -1.0]);
    let line = format!("autograd.rs:{}", line!() + 1);
    assert_refused(&["log", "[1]", &line], || detect_anomaly(|| (&x * 2).log() + 1));
    let line = format!("autograd.rs:{}", line!() + 1);
    let y = (leaf([0.0]).sqrt() * 0.0).sum();
    assert_refused(&["gradient of sqrt", &line], || detect_anomaly(|| y.backward()));
    assert!(x.log().isnan().any().item::<bool>());
}

#[test]
fn mistakes_are_explained() {
    assert_refused(&["i64", "F32"], || Tensor::arange(3).with_grad());
    assert_refused(&["[2]", "sum()"], || leaf([1.0, 2.0]).backward());
}

#[test]
fn gradients_cross_a_matrix_product() {
    let w = Tensor::arange(6).to(DType::F32).reshape([2, 3]).with_grad();
    Tensor::new([[1.0f32, 2.0, 3.0]]).matmul(w.t()).mean().backward();
    assert_eq!(grad(&w), [0.5, 1.0, 1.5, 0.5, 1.0, 1.5]);
}

#[test]
fn threads_lose_no_gradient() {
    let (w, v) = (Tensor::ones([1000]).with_grad(), leaf([1.0]));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..500).for_each(|_| (w.sum() + &v).backward()));
        }
    });
    assert_eq!((grad(&w), grad(&v)), (vec![1500.0; 1000], vec![1500.0]));
}

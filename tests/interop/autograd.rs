//! Gradients across the border. Expected values are derivatives worked out on paper.

use tensorbook::Result;
use tensorbook::prelude::*;
use torch::Handle;

use crate::{assert_panics, assert_says, watched};

fn leaf(values: [f64; 2]) -> Tensor {
    Tensor::new(values).with_grad()
}

fn grad(tensor: &Tensor) -> Vec<f64> {
    tensor.grad().expect("a gradient").to_vec()
}

#[test]
fn gradients_flow_through_a_call() -> Result<()> {
    let (a, b) = (leaf([1.0, 2.0]), leaf([3.0, 4.0]));
    let product = torch::call("mul", (&a * 2.0, b.slice(s![..;-1])))?.get(0)?;
    assert_eq!(product.grad_fn(), Some("torch::mul"));
    (&product + &a).sum().backward_retain();
    assert_eq!((grad(&a), grad(&b)), (vec![9.0, 7.0], vec![4.0, 2.0]));
    product.sum().backward();
    assert_eq!(grad(&b), [8.0, 4.0]);
    assert!(!no_grad(|| torch::call("mul", (&a, &b)))?[0].requires_grad());
    Ok(())
}

#[test]
fn several_results_and_a_repeated_argument() -> Result<()> {
    let x = leaf([2.0, 3.0]);
    let [first, second] = torch::call("unbind", &torch::call("mul", (&x, &x))?[0])?.unpack()?;
    (first + second * 10.0).backward();
    assert_eq!(grad(&x), [4.0, 60.0]);
    assert!(!torch::call("sort", &x)?["indices"].requires_grad());
    Ok(())
}

#[test]
fn a_long_chain_with_branches_takes_one_pass() -> Result<()> {
    let x = leaf([1.0, 1.0]);
    let (mut ours, mut theirs) = (x.shallow_clone(), Handle::new(&x)?);
    for _ in 0..5000 {
        ours = torch::call("add", (&ours, &ours))?.get(0)? / 2.0;
        theirs = theirs.call("add", (&theirs,))?.call("div", (2,))?;
    }
    (ours + theirs.to_tensor()?).sum().backward();
    assert_eq!(grad(&x), [2.0, 2.0]);
    Ok(())
}

#[test]
fn gradients_flow_through_complex_handles() -> Result<()> {
    // By Parseval's theorem this is twice the sum of the squares.
    let x = leaf([1.0, 3.0]);
    torch::call("fft_fft", &x)?
        .handle(0)?
        .call("abs", ())?
        .call("square", ())?
        .call("sum", ())?
        .backward()?;
    x.grad().unwrap().assert_close(Tensor::new([4.0, 12.0]));
    Ok(())
}

#[test]
fn torch_leaves_get_gradients_from_either_backward() -> Result<()> {
    let w = Handle::new(&Tensor::new([1.0, 2.0]))?.with_grad()?;
    w.call("square", ())?.call("sum", ())?.backward()?;
    assert_eq!(w.grad()?.unwrap().to_vec::<f64>(), [2.0, 4.0]);
    w.zero_grad()?;
    assert!(w.grad()?.is_none());

    (w.call("square", ())?.to_tensor()? * 3.0).sum().backward();
    no_grad(|| w.call("sub_", (w.grad()?.unwrap(),)))?;
    assert_eq!(w.to_tensor()?.to_vec::<f64>(), [-5.0, -10.0]);
    assert_says(w.backward(), "scalar outputs");
    Ok(())
}

#[test]
fn a_write_through_a_view_from_torch_is_recorded() -> Result<()> {
    let x = leaf([1.0, 2.0]);
    let y = &x * 1.0;
    torch::call("select", (&y, 0, 1))?[0].mul_(5.0);
    y.sum().backward();
    assert_eq!(grad(&x), [1.0, 5.0]);
    Ok(())
}

#[test]
fn each_side_notices_the_others_writes_to_saved_values() -> Result<()> {
    let (w, scale) = (leaf([1.0, 2.0]), Tensor::new([3.0, 4.0]));
    let (product, sum) = (torch::call("mul", (&w, &scale))?, torch::call("add", (&w, &scale))?);
    scale.fill_(0);
    assert_panics(|| product[0].sum().backward(), "modified by an inplace operation");
    sum[0].sum().backward();

    let (loss, product) = ((&w * &scale).sum(), torch::call("mul", (&w, &scale))?);
    torch::call("add_", (&scale, 1))?;
    assert_panics(|| product[0].sum().backward(), "modified by an inplace operation");
    assert_panics(|| loss.backward(), "changed in place");

    let theirs = Handle::new(&Tensor::new([-1.0, 1.0]))?.with_grad()?;
    theirs.call("mul", (2,))?.call("relu_", ())?.call("sum", ())?.backward()?;
    assert_eq!(theirs.grad()?.unwrap().to_vec::<f64>(), [0.0, 2.0]);
    Ok(())
}

#[test]
fn a_gradient_that_cannot_cross_is_an_error() -> Result<()> {
    let (w, total) = (leaf([1.0, 2.0]), Tensor::new([0.0, 0.0]));
    assert_says(torch::call("add_", (&total, &w)), "no_grad");
    assert_says(torch::call("relu_", &(&w * 2.0)), "no_grad");
    assert_says(Handle::new(&total)?.call("add_", (&w,)), "no_grad");
    assert_says(torch::call("add_", (&total, Handle::new(&total.clone())?.with_grad()?)), "no_grad");

    let slope = torch::call("pow", (&w, 3))?[0].sum().gradients([&w]).remove(0);
    assert_eq!(slope.to_vec::<f64>(), [3.0, 12.0]);
    assert_panics(|| slope.sum().backward(), "second derivatives");
    Ok(())
}

#[test]
fn a_dropped_graph_releases_its_memory() -> Result<()> {
    let (x, is_released) = watched(4, true);
    let w = x.with_grad();
    torch::call("exp", &w)?[0].sum().backward();
    Handle::new(&w)?.call("exp", ())?.call("sum", ())?.backward()?;
    drop((x, w));
    assert!(is_released());
    Ok(())
}

//! Memory crosses with no copy, lives as long as either side needs it, and is written only where it is meant.

use tensorbook::Result;
use tensorbook::prelude::*;
use torch::Handle;

use crate::{assert_panics, assert_says, watched};

#[test]
fn views_cross_both_ways_with_their_pointer_and_strides() -> Result<()> {
    let x = Tensor::arange(24).reshape([2, 3, 4]);
    for view in [
        x.permute([2, 0, 1]),
        x.slice(s![1, 1.., ..;2]),
        x.slice(s![0, 0]).expand([5, 4]),
        x.slice(s![1, 2, 3]),
    ] {
        let back = Handle::new(&view)?.call("alias", ())?.to_tensor()?;
        assert_eq!((back.data_ptr(), back.layout()), (view.data_ptr(), view.layout()));
        assert_eq!(torch::call("clone", &view)?[0], view);
    }
    let column = torch::call("select", (&x, 2, 1))?;
    assert_eq!(
        (column[0].data_ptr(), column[0].layout()),
        (x.select(2, 1).data_ptr(), x.select(2, 1).layout())
    );
    assert_eq!(*torch::call("neg", &x.slice(s![2..;-1]))?[0].shape(), [0, 3, 4]);
    Ok(())
}

#[test]
fn memory_lives_until_both_sides_are_done() -> Result<()> {
    let (x, is_released) = watched(6, true);
    let tail = torch::call("narrow", (x, 0, 4, 2))?.handle(0)?;
    assert_eq!((tail.to_tensor()?.to_vec::<f32>(), is_released()), (vec![4.0, 5.0], false));
    drop(tail);
    assert!(is_released());

    let theirs = torch::call("arange", (1000,))?.handle(0)?;
    let ours = theirs.to_tensor()?;
    theirs.call("mul_", (2,))?;
    assert_says(theirs.call("resize_", ([1_000_000],)), "not resizable");
    drop(theirs);
    assert_eq!(ours, Tensor::arange(1000) * 2);
    Ok(())
}

#[test]
fn in_place_operators_write_to_our_memory() -> Result<()> {
    let x = Tensor::zeros([2, 2]);
    torch::call("add_", (x.select(1, 0), 1))?;
    torch::call("neg", (Tensor::ones([2]), ("out", x.select(1, 1))))?;
    torch::call("_foreach_mul_", ([&x], 3))?;
    assert_eq!(x.to_vec::<f32>(), [3.0, -3.0, 3.0, -3.0]);
    Ok(())
}

#[test]
fn a_write_never_lands_on_a_copy() -> Result<()> {
    let x = Tensor::new([1.0f32, 2.0, 3.0]);
    let reversed = x.slice(s![..;-1]);
    assert_eq!(torch::call("cumsum", (&reversed, 0))?[0].to_vec::<f32>(), [3.0, 5.0, 6.0]);
    assert_says(torch::call("zero_", &reversed), "negative strides");
    assert_says(torch::call("neg", (&x, ("out", &reversed))), "negative strides");
    assert_says(Handle::new(&reversed)?.call("view", ([-1],))?.call("zero_", ()), "read-only");
    assert_panics(|| _ = torch::call("alias", &reversed).unwrap()[0].fill_(0), "read-only");

    let (batch, variance) = (Tensor::ones([2, 3]), Tensor::ones([3]));
    let normalise = |training| {
        torch::call("batch_norm", (&batch, None, None, &reversed, &variance, training, 0.1, 1e-5, false))
    };
    assert_says(normalise(true), "negative strides");
    normalise(false)?;
    assert_eq!(x.to_vec::<f32>(), [1.0, 2.0, 3.0]);
    Ok(())
}

#[test]
fn writes_that_cannot_be_right_are_refused() {
    let x = Tensor::zeros([2, 3]);
    assert_says(torch::call("t_", &x), "shape or strides");
    assert_says(torch::call("unsqueeze_", (&x, 0)), "shape or strides");
    assert_says(torch::call("zero_", &watched(3, false).0), "read-only");
    let flat = x.view([6]);
    assert_says(torch::call("add_", (flat.slice(s![1..]), flat.slice(s![..5]))), "single memory location");
    let head = Handle::new(&flat.slice(s![..5])).unwrap();
    assert_says(torch::call("add_", (flat.slice(s![1..]), head)), "another argument reads");
    x.with_slice(|_: &[f32]| assert_says(torch::call("zero_", &x), "lent out"));
}

#[test]
fn what_happens_to_a_result_does_not_change_how_its_source_crosses() -> Result<()> {
    let x = Tensor::zeros([2, 3]);
    let like = Handle::new(&Tensor::zeros([1]))?;
    // Both return their first argument itself.
    for same in [torch::call("contiguous", &x)?, torch::call("type_as", (&x, like))?] {
        same.handle(0)?.call("t_", ())?.call("add_", (1,))?;
    }
    assert_eq!(torch::call("clone", &x)?[0], Tensor::full([2, 3], 2.0f32));
    Ok(())
}

#[test]
fn threads_take_turns_at_one_tensor() {
    let count = Tensor::zeros([64]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..500).for_each(|_| drop(torch::call("add_", (&count, 1)).unwrap())));
        }
    });
    assert_eq!(count.to_vec::<f32>(), [2000.0; 64]);
}

#[test]
fn memory_that_torch_gives_twice_has_one_lock() -> Result<()> {
    let w = Handle::new(&Tensor::ones([2]))?.with_grad()?;
    w.call("mul", (&w,))?.call("sum", ())?.backward()?;
    let (first, second) = (w.grad()?.unwrap(), w.grad()?.unwrap());
    assert_eq!(first.data_ptr(), second.data_ptr());
    assert_panics(|| first.with_slice(|_: &[f32]| second.with_slice_mut(|_: &mut [f32]| ())), "lent out");
    Ok(())
}

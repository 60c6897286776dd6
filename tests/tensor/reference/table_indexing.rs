//! The rows of the table for indexing, and random subscripts against NumPy.

use fastrand::Rng;
use tensorbook::prelude::*;
use tensorbook::subscript::{Entry, List, Plain};

use super::inputs::Input::*;
use super::{ARRANGEMENTS, check_composed, oracle, rows};
use crate::assert_refused;

#[test]
fn subscripts() {
    let rows = rows! { [a, b, c]
        a.index(s![b]) => "a[b]";
        a.index(s![.., b - 3, 1..]) => "a[:, b - 3, 1:]";
        a.index(s![b, .., [2, -1]]) => "a[b, :, [2, -1]]";
        a.index(s![c]) => "a[c]"; a.index(s![b, b - 4, b]) => "a[b, b - 4, b]";
        a.index_put(s![b, b - 4, b], 1) => "x = a.clone(); x[b, b - 4, b] = 1\nx";
        a.index(s![Ellipsis, [true, false, true], NewAxis]) => "a[..., [True, False, True], None]";
        a.index_put(s![c], 1) => "x = a.clone(); x[c] = 1\nx";
        a.index_put(s![c], a.flip(2).index(s![c])) => "x = a.clone(); x[c] = a.flip(2)[c]\nx";
        a.index_put(s![[2, 0], 1.., [0, -1]], a.slice(s![0, 1.., 0])) => "x = a.clone(); x[[2, 0], 1:, [0, -1]] = a[0, 1:, 0]\nx";
        a.take(b - 2); a.take_along_dim(b.unsqueeze(0).narrow(2, 0, 1).transpose(1, 2), 2);
        (b * 7).unravel_index([2, 3, 4]) => "torch.stack(torch.unravel_index(b * 7, (2, 3, 4)), -1)";
    };
    check_composed(&rows, &[&[Any(&[3, 4, 3]), Below(3, &[5, 2]), Mask(&[3, 4])]]);
    let empty = rows! { [a, b] a.index(s![b]) => "a[b]"; a.index(s![b, b]) => "a[b, b]"; a.index_put(s![b], 1) => "a"; };
    check_composed(&empty, &[&[Any(&[3, 2]), Below(2, &[0])]]);
}

#[test]
fn scatters() {
    let rows = rows! { [a, b, c]
        a.index_add(0, b.select(1, 0), c);
        a.clone().index_add_(-1, b.select(0, 0) - 3, c.narrow(0, 0, 4)) => "a.index_add(-1, b[0], c[:4])";
        a.clone().index_fill_(0, b.select(0, 0) - 4, 1);
        a.scatter_reduce(0, b, c, "prod"); a.scatter_reduce(0, b, c, "amax"); a.scatter_reduce(1, b, c, "amin");
        (a * 1.0).scatter_reduce(0, b, c * 1.0, "mean");
        a.scatter_reduce_with(0, b, c, "sum", false) => "a.scatter_reduce(0, b, c, 'sum', include_self=False)";
        a.detach().scatter_reduce_with(0, b, c.detach(), "amax", false)
            => "a.detach().scatter_reduce(0, b, c.detach(), 'amax', include_self=False)";
    };
    check_composed(&rows, &[&[Any(&[4, 3]), Below(3, &[4, 3]), Any(&[4, 3])]]);
}

/// A subscript of every kind of entry, and the same in Python.
fn random_subscript(shape: &[usize], rng: &mut Rng) -> (tensorbook::Selection, String) {
    let (mut list, mut text) = (Plain::<0>::EMPTY.into_selection(), String::new());
    let (mut axis, mut has_ellipsis, len) = (0, false, rng.usize(..4));
    while axis < shape.len() && rng.u8(..8) > 0 {
        let size = shape[axis] as i64;
        let (kind, at) = (rng.u8(..8), rng.i64(-size..size));
        let array = match kind {
            0 | 1 => {
                Some(Tensor::from_fn([&[len][..], &[2, 1], &[]][rng.usize(..3)], |_| rng.i64(-size..size)))
            }
            2 => Some(Tensor::from_fn(&shape[axis..axis + rng.usize(..=2.min(shape.len() - axis))], |_| {
                rng.bool()
            })),
            _ => None,
        };
        if let Some(array) = array {
            let dtype = if kind == 2 { "bool" } else { "int" };
            text += &format!("np.array({:?}, {dtype}).reshape({}), ", array.to_vec::<i64>(), array.shape());
            axis += if kind == 2 { array.ndim() } else { 1 };
            list = array.append_to(list);
            continue;
        }
        let ([index], python, used) = match kind {
            3 => (s![at], at.to_string(), 1),
            4 => (s![NewAxis], "None".into(), 0),
            5 if !has_ellipsis => (s![Ellipsis], "...".into(), rng.usize(..=shape.len() - axis)),
            6 => (s![..;-1], "::-1".into(), 1),
            _ => (s![at..;2], format!("{at}::2"), 1),
        };
        has_ellipsis |= index == Ellipsis;
        list.push(index);
        (axis, text) = (axis + used, format!("{text}{python}, "));
    }
    (list, if text.is_empty() { "()".into() } else { text })
}

#[test]
fn random_subscripts_read_and_write_as_in_numpy() {
    let (rng, mut compared) = (&mut Rng::with_seed(11), 0);
    for round in 0..600 {
        let shape: &[usize] = [&[4][..], &[3, 3], &[2, 3, 4], &[3, 2, 3, 2]][round % 4];
        let sample = Any(shape).sample(DType::F32, ARRANGEMENTS[rng.usize(..4)], false, rng);
        let (subscript, text) = random_subscript(shape, rng);
        let code = format!(
            "x = a.numpy().copy(); read = np.array(x[{text}]); x[{text}] = np.arange(read.size).reshape(read.shape)\n\
             [torch.tensor(read), torch.tensor(x)]"
        );
        let x = sample.arranged;
        let Ok(expected) = oracle::pytorch(&code, &[sample.plain], 0) else {
            // A device reports a bad position only later.
            assert_refused(&["index"], || x.to(Device::Cpu).index_put_(&subscript, Tensor::ones([1])));
            continue;
        };
        let read = x.index(&subscript);
        assert_eq!(read, expected[0], "{shape:?}[{text}]");
        x.index_put_(&subscript, Tensor::arange(read.numel()).reshape(read.shape()));
        assert_eq!(x, expected[1], "{shape:?}[{text}] = ..");
        compared += 1;
    }
    assert!(compared > 450, "only {compared} subscripts were valid");
}

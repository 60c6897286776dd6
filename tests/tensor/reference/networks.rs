//! The rows of the table for convolution, pooling, batch norm and attention.

use tensorbook::s;

use super::inputs::Input::{self, *};
use super::{check, rows};

#[test]
fn images() {
    let convolutions = rows! { [a, b, c]
        a.conv2d(b, c, 1, 0) => "F.conv2d(a, b, c)";
        a.conv2d(b, None, 1, 1) => "F.conv2d(a, b, None, 1, 1)";
        a.conv2d(&b.slice(s![.., .., ..1, ..1]), c, 2, 0) => "F.conv2d(a, b[:, :, :1, :1], c, 2)";
        a.conv2d(b, None, 1, 2) => "F.conv2d(a, b, None, 1, 2)";
        a.conv2d(b, c, [2, 3], [4, 1]) => "F.conv2d(a, b, c, (2, 3), (4, 1))";
        a.conv2d_with(&b.narrow(1, 0, 2), c, 1, 2, 2, 2) => "F.conv2d(a, b[:, :2], c, 1, 2, 2, 2)";
    };
    let sets: &[&[Input]] = &[
        &[Unit(&[3, 4, 7, 8]), Finite(&[6, 4, 3, 2]), Unit(&[6])],
        &[Unit(&[4, 5, 5]), Finite(&[2, 4, 1, 1]), Unit(&[2])],
        &[Unit(&[1, 4, 45, 41]), Finite(&[2, 4, 5, 5]), Unit(&[2])],
        &[Unit(&[0, 4, 5, 5]), Unit(&[2, 4, 3, 3]), Unit(&[2])],
    ];
    check(&convolutions, sets);
    let pools = rows! { [a]
        a.max_pool2d(2) => "F.max_pool2d(a, 2)";
        a.max_pool2d_with([3, 2], [2, 1], 1) => "F.max_pool2d(a, (3, 2), (2, 1), 1)";
        a.avg_pool2d([2, 3]) => "F.avg_pool2d(a if a.is_floating_point() else a.float(), (2, 3))";
        a.avg_pool2d_with(3, 2, 1) => "F.avg_pool2d(a if a.is_floating_point() else a.float(), 3, 2, 1)";
    };
    check(&pools, &[&[Any(&[2, 3, 7, 8])], &[Any(&[2, 4, 39])]]);
}

#[test]
fn signals_and_transposed_convolutions() {
    let signals = rows! { [a, b, c]
        a.conv1d(b, c, 2, 1) => "F.conv1d(a, b, c, 2, 1)";
        a.conv1d_with(&b.narrow(1, 0, 2), None, 1, 3, 2, 2) => "F.conv1d(a, b[:, :2], None, 1, 3, 2, 2)";
        a.conv_transpose1d(b, c, 3, 1) => "F.conv_transpose1d(a, b, c, 3, 1)";
        a.max_pool1d_with(3, 2, 1) => "F.max_pool1d(a, 3, 2, 1)";
        a.avg_pool1d(4) => "F.avg_pool1d(a if a.is_floating_point() else a.float(), 4)";
        a.adaptive_avg_pool1d(5) => "F.adaptive_avg_pool1d(a, 5)";
        a.adaptive_max_pool1d(5) => "F.adaptive_max_pool1d(a, 5)";
    };
    let (weight, bias) = (Finite(&[4, 4, 3]), Unit(&[4]));
    check(&signals, &[&[Unit(&[2, 4, 37]), weight, bias], &[Unit(&[4, 10]), weight, bias]]);
    let transposed = rows! { [a, b, c]
        a.conv_transpose2d(b, c, 2, 1) => "F.conv_transpose2d(a, b, c, 2, 1)";
        a.conv_transpose2d(b, None, [1, 4], [2, 0]) => "F.conv_transpose2d(a, b, None, (1, 4), (2, 0))";
        a.conv_transpose2d_with(b, None, 2, 1, [2, 1], 2, 3) => "F.conv_transpose2d(a, b, None, 2, 1, (2, 1), 2, 3)";
    };
    check(&transposed, &[&[Unit(&[2, 4, 5, 6]), Finite(&[4, 3, 3, 2]), Unit(&[3])]]);
}

#[test]
fn adaptive_pooling() {
    let rows = rows! { [a]
        a.adaptive_avg_pool2d(1) => "F.adaptive_avg_pool2d(a, 1)";
        a.adaptive_avg_pool2d([3, 4]) => "F.adaptive_avg_pool2d(a, (3, 4))";
        a.adaptive_max_pool2d([3, 4]) => "F.adaptive_max_pool2d(a, (3, 4))";
    };
    check(&rows, &[&[Any(&[2, 3, 7, 10])], &[Any(&[2, 6, 8])], &[Any(&[1, 1, 2, 3])]]);
}

#[test]
fn batch_norm() {
    let rows = rows! { [a, b, c, d]
        a.batch_norm(None, None, b, c, true, 0.1, 1e-2) => "F.batch_norm(a, None, None, b, c, True, 0.1, 1e-2)";
        a.batch_norm(&c.detach(), &d.detach(), b, c, false, 0.1, 1e-2)
            => "F.batch_norm(a, c.detach(), d.detach(), b, c, False, 0.1, 1e-2)";
        {
            let (mean, var) = (c.detach().clone(), d.detach().clone());
            vec![a.batch_norm(&mean, &var, None, None, true, 0.3, 1e-2), mean, var]
        } => "m, v = c.detach().clone(), d.detach().clone()\nF.batch_norm(a, m, v, None, None, True, 0.3, 1e-2), m, v";
    };
    let channels = |input| [input, Finite(&[3]), Finite(&[3]), Positive(&[3])];
    check(&rows, &[&channels(Finite(&[4, 3, 5, 6])), &channels(Finite(&[9, 3]))]);
}

#[test]
fn attention() {
    let rows = rows! { [a, b, c, d, e]
        a.scaled_dot_product_attention(b, c, None, false) => "attention(a, b, c)";
        a.scaled_dot_product_attention(b, c, None, true) => "attention(a, b, c, is_causal=True)";
        a.scaled_dot_product_attention(b, c, d, false) => "attention(a, b, c, d)";
        a.scaled_dot_product_attention_with(b, c, e, 0.0, false, 0.7) => "attention(a, b, c, e, scale=0.7)";
    };
    let sets: &[&[Input]] = &[
        &[
            Finite(&[2, 4, 5, 8]),
            Finite(&[2, 2, 3, 8]),
            Finite(&[2, 2, 3, 6]),
            Mask(&[2, 1, 5, 3]),
            Finite(&[5, 3]),
        ],
        &[Finite(&[1, 70, 5]), Finite(&[1, 19, 5]), Finite(&[1, 19, 5]), Mask(&[1, 19]), Finite(&[70, 19])],
    ];
    check(&rows, sets);
}

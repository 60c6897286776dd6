//! The rows of the table for activations, norms, resizing and losses.

use tensorbook::nn::Reduction;
use tensorbook::prelude::*;

use super::inputs::Input::*;
use super::{check, rows};

/// PyTorch has these ops for floats only, or keeps an integer dtype that cannot hold the result.
fn to_float(tensor: &Tensor) -> Tensor {
    if tensor.dtype().is_float() { tensor.shallow_clone() } else { tensor.to(DType::F32) }
}

#[test]
fn activations() {
    let rows = rows! { [a, b]
        to_float(a).relu6() => "F.relu6(to_float(a))";
        to_float(a).hardtanh(-0.7, 1.2) => "F.hardtanh(to_float(a), -0.7, 1.2)";
        a.elu(0.5) => "F.elu(a, 0.5)";
        a.selu() => "F.selu(a)";
        a.mish() => "F.mish(a)";
        a.hardswish() => "F.hardswish(a)";
        a.logsigmoid() => "F.logsigmoid(a)";
        a.glu(-1) => "F.glu(a, -1)";
        a.prelu(b) => "F.prelu(a, b)";
        a.prelu(&b.narrow(0, 0, 1)) => "F.prelu(a, b[:1])";
        // PyTorch's own derivative has 1/6 in single precision.
        a.hardsigmoid() => "(F.relu6(a.double() + 3) / 6).to(to_float(a).dtype)";
    };
    check(&rows, &[&[Any(&[2, 3, 8]), Unit(&[3])]]);
}

#[test]
fn norms() {
    let groups = rows! { [a, b, c]
        a.group_norm(2, b, c, 1e-2) => "F.group_norm(a, 2, b, c, 1e-2)";
        a.group_norm(6, None, None, 1e-2) => "F.group_norm(a, 6, eps=1e-2)";
    };
    check(&groups, &[&[Finite(&[2, 6, 3, 4]), Finite(&[6]), Finite(&[6])]]);
    let rms = rows! { [a, b]
        a.rms_norm(b, 1e-2) => "F.rms_norm(a, b.shape, b, 1e-2)";
        a.rms_norm(None, 1e-2) => "F.rms_norm(a, a.shape[-1:], eps=1e-2)";
    };
    check(&rms, &[&[Any(&[3, 90]), Any(&[90])], &[Any(&[2, 3, 4]), Any(&[3, 4])]]);
}

#[test]
fn resizing() {
    use Interpolation::*;
    let images = rows! { [a]
        a.interpolate([5, 13], Nearest) => "F.interpolate(a, (5, 13))";
        a.interpolate(4, NearestExact) => "F.interpolate(a, 4, mode='nearest-exact')";
        to_float(a).interpolate([5, 13], Bilinear) => "F.interpolate(to_float(a), (5, 13), mode='bilinear')";
        to_float(a).interpolate([15, 4], Bicubic) => "F.interpolate(to_float(a), (15, 4), mode='bicubic')";
        to_float(a).interpolate([3, 10], Area) => "F.interpolate(to_float(a), (3, 10), mode='area')";
        to_float(a).interpolate_with([1, 13], Bilinear, true, false) => "F.interpolate(to_float(a), (1, 13), mode='bilinear', align_corners=True)";
        to_float(a).interpolate_with([9, 4], Bicubic, true, false) => "F.interpolate(to_float(a), (9, 4), mode='bicubic', align_corners=True)";
        to_float(a).interpolate_with([3, 13], Bilinear, false, true) => "F.interpolate(to_float(a), (3, 13), mode='bilinear', antialias=True)";
        to_float(a).interpolate_with([7, 2], Bicubic, false, true) => "F.interpolate(to_float(a), (7, 2), mode='bicubic', antialias=True)";
    };
    check(&images, &[&[Finite(&[2, 2, 7, 9])]]);
    let signals =
        rows! { [a] to_float(a).interpolate(11, Linear) => "F.interpolate(to_float(a), 11, mode='linear')"; };
    check(&signals, &[&[Finite(&[2, 3, 4])]]);
    let volumes = rows! { [a] to_float(a).interpolate([2, 5, 3], Trilinear) => "F.interpolate(to_float(a), (2, 5, 3), mode='trilinear')"; };
    check(&volumes, &[&[Finite(&[1, 2, 3, 4, 5])]]);
}

#[test]
fn losses() {
    let differences = rows! { [a, b]
        a.l1_loss(b) => "F.l1_loss(a, b)";
        a.l1_loss_with(b, Reduction::Sum) => "F.l1_loss(to_float(a), to_float(b), reduction='sum')";
        a.huber_loss(b, 0.7) => "F.huber_loss(a, b, delta=0.7)";
        a.smooth_l1_loss_with(b, 0.7, Reduction::None) => "F.smooth_l1_loss(a, b, reduction='none', beta=0.7)";
        a.mse_loss_with(b, Reduction::None) => "F.mse_loss(a, b, reduction='none')";
    };
    check(&differences, &[&[Any(&[4, 9]), Any(&[4, 9])]]);
    let probabilities = rows! { [a, b]
        a.sigmoid().binary_cross_entropy(b.sigmoid()) => "F.binary_cross_entropy(a.sigmoid(), b.sigmoid())";
        (to_float(a) * 30).binary_cross_entropy_with_logits(b.sigmoid()) => "F.binary_cross_entropy_with_logits(to_float(a) * 30, b.sigmoid())";
        a.kl_div(b.sigmoid()) => "F.kl_div(to_float(a), b.sigmoid())";
        a.kl_div_with(&b.detach().relu(), Reduction::BatchMean) => "F.kl_div(a, b.detach().relu(), reduction='batchmean')";
    };
    check(&probabilities, &[&[Finite(&[4, 9]), Finite(&[4, 9])]]);
    let classes = rows! { [a, b]
        a.nll_loss(b.masked_fill(&b.eq(0), -100)) => "F.nll_loss(a, b.masked_fill(b == 0, -100))";
        a.nll_loss_with(b, Reduction::Sum) => "F.nll_loss(a, b, reduction='sum')";
        a.cross_entropy_with(b, Reduction::None) => "F.cross_entropy(a, b, reduction='none')";
    };
    check(&classes, &[&[Any(&[16, 4]), Below(4, &[16])], &[Any(&[2, 4, 9]), Below(4, &[2, 9])]]);
}

#[test]
fn binary_cross_entropy_is_finite_at_certainty() {
    let (p, target) = (Tensor::new([0.0f32, 1.0, 0.0, 1.0]), Tensor::new([0.0f32, 0.0, 1.0, 1.0]));
    let expected =
        super::oracle::pytorch("F.binary_cross_entropy(a, b.detach())", &[p.clone(), target.clone()], 1)
            .unwrap();
    let p = p.to(crate::device()).with_grad();
    let loss = p.binary_cross_entropy(target.to(crate::device()));
    loss.assert_close(&expected[0]);
    // The oracle weights its result by -0.625.
    (loss * -0.625).backward();
    p.grad().unwrap().assert_close(&expected[1]);
    crate::assert_refused(&["outside 0 to 1", "with_logits"], || {
        Tensor::new([1.5]).binary_cross_entropy(Tensor::new([1.0]))
    });
}

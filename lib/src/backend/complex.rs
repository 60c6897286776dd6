//! Runs a kernel on complex operands as kernels on their real and imaginary parts.
//!
//! So no device needs a complex type, and a kernel that has no meaning for complex numbers is refused here.

use smallvec::SmallVec;

use super::{Array, Fold, Indexed, Kernel, Operand, Reduction};
use crate::base::error::{bail, ensure};
use crate::layout::plan::{MAX_OPERANDS, Plan};
use crate::{Device, Layout, Result, Scalar};

fn is_complex(operand: &Operand) -> bool {
    match operand {
        Operand::Array(array) => array.dtype.is_complex(),
        Operand::Scalar(scalar) => matches!(scalar, Scalar::Complex(_)),
    }
}

/// Whether the kernel must go through [`launch`]. The CPU copies whole elements of any size itself.
#[inline]
pub(super) fn needs_parts(kernel: &Kernel, operands: &[Operand]) -> bool {
    operands.iter().any(is_complex)
        && !matches!((kernel, operands), (Kernel::Copy { .. }, [Operand::Array(to), Operand::Array(from)])
            if to.dtype == from.dtype && to.storage.device() == Device::Cpu)
}

pub(super) fn launch(kernel: &Kernel, operands: &[Operand]) -> Result<()> {
    let output = operands[0].array().dtype;
    let doubled = |axis: &Indexed| Indexed { stride: axis.stride.wrapping_mul(2), ..*axis };
    for part in [0, 1] {
        let mut operands = SmallVec::<[_; MAX_OPERANDS]>::from_slice(operands);
        let kernel = match kernel {
            Kernel::Copy { plan } => {
                ensure!(
                    output.is_complex(),
                    "{output} cannot hold complex numbers; take abs(), real() or imag() first"
                );
                let mut plan = over_parts(plan, &operands);
                if part == 1 && !is_complex(&operands[1]) {
                    operands[1] = Operand::Scalar(Scalar::Int(0));
                    plan.axes.iter_mut().for_each(|axis| axis.strides[1] = 0);
                }
                Kernel::Copy { plan }
            }
            Kernel::Gather { axis, plan } => {
                Kernel::Gather { axis: doubled(axis), plan: over_parts(plan, &operands) }
            }
            Kernel::Scatter { axis, fold: fold @ (None | Some(Fold::Sum)), plan } => {
                Kernel::Scatter { axis: doubled(axis), fold: *fold, plan: over_parts(plan, &operands) }
            }
            Kernel::Reduce { reduction: sum @ Reduction { fold: Fold::Sum, term: None, .. }, plan }
                if output.is_complex() =>
            {
                let reduction = Reduction { compute: sum.compute.to_real(), ..*sum };
                Kernel::Reduce { reduction, plan: over_parts(plan, &operands) }
            }
            _ => bail!("it is not defined for complex numbers; take abs(), real() or imag() first"),
        };
        launch_part(&kernel, &operands, part)?;
    }
    Ok(())
}

/// The plan with the steps of complex operands counted in parts.
fn over_parts(plan: &Plan, operands: &[Operand]) -> Plan {
    let mut plan = plan.clone();
    for axis in &mut plan.axes {
        for (stride, operand) in axis.strides.iter_mut().zip(operands) {
            *stride *= if is_complex(operand) { 2 } else { 1 };
        }
    }
    plan
}

fn launch_part(kernel: &Kernel, operands: &[Operand], part: usize) -> Result<()> {
    let mut layouts = SmallVec::<[Option<Layout>; MAX_OPERANDS]>::new();
    for operand in operands {
        layouts.push(
            operand.layout().filter(|_| is_complex(operand)).map(|layout| layout.part(part)).transpose()?,
        );
    }
    let parts = operands.iter().zip(&layouts).map(|(operand, layout)| match (*operand, layout) {
        (Operand::Array(array), Some(layout)) => {
            Operand::Array(Array { dtype: array.dtype.to_real(), layout, ..array })
        }
        (Operand::Scalar(Scalar::Complex(z)), _) => Operand::Scalar(Scalar::Float([z.re, z.im][part])),
        (real, _) => real,
    });
    super::launch(kernel, &parts.collect::<SmallVec<[_; MAX_OPERANDS]>>())
}

//! Models that PyTorch saved, against what PyTorch computes from them.

use std::process::Command;

use tempfile::TempDir;
use tensorbook::prelude::*;
use tensorbook::{Result, Scalar};
use torch::Model;

use crate::{assert_panics, assert_says, watched};

fn saved(kind: &str) -> Result<(TempDir, NamedTensors)> {
    let python = std::env::var("TORCH_PYTHON").expect("TORCH_PYTHON is not set: source tests/env.sh");
    let (script, folder) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/interop/make_models.py"), TempDir::new()?);
    let output = Command::new(python).args([script, kind]).arg(folder.path()).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected = Tensor::load_multi(folder.path().join("expected.pt"))?;
    Ok((folder, expected))
}

#[test]
fn a_torchscript_module_runs_forwards_and_backwards() -> Result<()> {
    let (folder, expected) = saved("torchscript")?;
    let model = Model::load_torchscript(folder.path().join("model"), Device::Cpu)?;
    let x = expected["x"].with_grad();
    let outputs = model.forward(&x)?;
    outputs["logits"].assert_close(&expected["logits"]);
    assert_eq!(outputs["best"], expected["best"]);
    model.forward((&x, ("scale", 2)))?[0].assert_close(&expected["logits"] * 2.0);

    outputs["logits"].sum().backward();
    x.grad().unwrap().assert_close(&expected["x.grad"]);
    let (name, weight) = model.parameters()?.remove(0);
    assert_eq!(name, "layer.weight");
    weight.grad()?.unwrap().assert_close(&expected["weight.grad"]);

    let written = Tensor::zeros([2]);
    let loss = (Tensor::ones([2]).with_grad() * &written).sum();
    let outputs = model.call("shift", (&written, [5, 2]))?;
    assert_eq!((outputs.scalars(), outputs.strings()), (&[Scalar::Int(2)][..], &["shifted".to_owned()][..]));
    assert_eq!(written.to_vec::<f32>(), [3.0, 3.0]);
    assert_panics(|| loss.backward(), "changed in place");
    assert_says(model.call("shift", (written.slice(s![..;-1]), [1, 0])), "writes to its input");
    assert_says(model.call("shift", (watched(2, false).0, [1, 0])), "writes to its input");

    assert_says(model.forward(&written), "cannot be multiplied");
    assert_says(model.forward(()), "float scale=1.");
    assert_says(model.call("predict", ()), "its methods are");
    assert_says(Model::load_torchscript(folder.path().join("expected.pt"), Device::Cpu), "expected.pt: ");
    assert_says(Model::load_torchscript("absent.pt", Device::Cpu), "absent.pt: No such file");
    Ok(())
}

#[test]
fn an_aoti_package_runs_and_checks_its_inputs() -> Result<()> {
    let (folder, expected) = saved("aoti")?;
    let (model, x) = (Model::load_aoti(folder.path().join("model.pt2"))?, &expected["x"]);
    let [logits, best] = model.forward(x)?.unpack()?;
    assert_says(model.forward(&x.slice(s![..2])), "dim value");
    assert_says(model.forward(&x.t().contiguous().t()), "stride");
    assert_says(model.forward(&x.to(DType::F64)), "dtype");
    assert_says(model.forward((x, x)), "size to be 1");
    assert_says(model.forward(&x.with_grad()), "no backward pass");
    assert_says(Model::load_aoti(folder.path().join("expected.pt")), "expected.pt: ");
    drop(model);
    logits.assert_close(&expected["logits"]);
    assert_eq!(best, expected["best"]);
    Ok(())
}

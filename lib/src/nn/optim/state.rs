//! An optimiser's state under the keys that PyTorch's has, so that a checkpoint of either resumes here.

use super::step::Slot;
use super::{Adam, Sgd};
use crate::base::error::{bail, ensure};
use crate::io::NamedTensors;
use crate::{Error, Result, Tensor};

const GROUP: &str = "param_groups.0";
const SGD_BUFFERS: [&str; 1] = ["momentum_buffer"];
const ADAM_BUFFERS: [&str; 2] = ["exp_avg", "exp_avg_sq"];
/// PyTorch's options that change the update, and that these optimisers lack.
const LACKING: [&str; 4] = ["amsgrad", "dampening", "maximize", "nesterov"];

impl Sgd {
    /// The options, and each parameter's velocity. The tensors share the optimiser's memory.
    pub fn state_dict(&self) -> NamedTensors {
        let options = [("lr", self.lr), ("momentum", self.momentum), ("weight_decay", self.weight_decay)];
        state_dict(&self.parameters, &SGD_BUFFERS, &options)
    }

    /// Takes over a copy of a [`state_dict`](Self::state_dict). If that does not fit, nothing changes.
    pub fn load_state_dict(&mut self, saved: &NamedTensors) -> Result<()> {
        let load = || {
            let (lr, momentum) = (option(saved, "lr")?, option(saved, "momentum")?);
            let weight_decay = option(saved, "weight_decay")?;
            Ok(Self { parameters: slots(saved, &self.parameters, &SGD_BUFFERS)?, lr, momentum, weight_decay })
        };
        *self = load().map_err(unfit)?;
        Ok(())
    }
}

impl Adam {
    /// The options, and each parameter's moments and count of steps. The tensors share the optimiser's memory.
    pub fn state_dict(&self) -> NamedTensors {
        let options = [
            ("lr", self.lr),
            ("eps", self.eps),
            ("weight_decay", self.weight_decay),
            ("decoupled_decay", self.decoupled_decay),
        ];
        let mut all = state_dict(&self.parameters, &ADAM_BUFFERS, &options);
        all.insert(format!("{GROUP}.betas"), Tensor::new([self.betas.0, self.betas.1]));
        for (at, slot) in self.parameters.iter().enumerate().filter(|(_, slot)| !slot.buffers.is_empty()) {
            all.insert(format!("state.{at}.step"), Tensor::new(i64::from(slot.steps)));
        }
        all
    }

    /// Takes over a copy of a [`state_dict`](Self::state_dict). If that does not fit, nothing changes.
    pub fn load_state_dict(&mut self, saved: &NamedTensors) -> Result<()> {
        *self = self.loaded(saved).map_err(unfit)?;
        Ok(())
    }

    fn loaded(&self, saved: &NamedTensors) -> Result<Self> {
        let betas = match saved.get(&format!("{GROUP}.betas"))?.to_vec::<f64>()[..] {
            [mean @ 0.0..1.0, square @ 0.0..1.0] => (mean, square),
            _ => bail!("`{GROUP}.betas` is not two numbers in [0, 1)"),
        };
        let decay = option(saved, "weight_decay")?;
        // The flag is how PyTorch marks AdamW.
        let (weight_decay, decoupled_decay) = match optional(saved, "decoupled_weight_decay")? {
            0.0 => (decay, optional(saved, "decoupled_decay")?),
            _ => (0.0, decay),
        };
        let mut parameters = slots(saved, &self.parameters, &ADAM_BUFFERS)?;
        for (at, slot) in parameters.iter_mut().enumerate().filter(|(_, slot)| !slot.buffers.is_empty()) {
            slot.steps = number(saved, &format!("state.{at}.step"))? as i32;
        }
        let (lr, eps) = (option(saved, "lr")?, option(saved, "eps")?);
        Ok(Self { parameters, lr, betas, eps, weight_decay, decoupled_decay })
    }
}

fn state_dict(slots: &[Slot], buffer_names: &[&str], options: &[(&str, f64)]) -> NamedTensors {
    let mut all = NamedTensors::new();
    for (at, slot) in slots.iter().enumerate() {
        for (name, buffer) in buffer_names.iter().zip(&slot.buffers) {
            all.insert(format!("state.{at}.{name}"), buffer);
        }
    }
    for (name, value) in options {
        all.insert(format!("{GROUP}.{name}"), Tensor::new(*value));
    }
    all.insert(format!("{GROUP}.params"), Tensor::arange(slots.len()));
    all
}

/// The same parameters with the saved buffers.
fn slots(saved: &NamedTensors, old: &[Slot], buffer_names: &[&str]) -> Result<Vec<Slot>> {
    ensure!(
        !saved.contains("param_groups.1.lr"),
        "it has several groups of parameters, and an optimiser here has one"
    );
    let count = saved.get(&format!("{GROUP}.params"))?.numel();
    ensure!(count == old.len(), "it is for {count} parameters, and the optimiser has {}", old.len());
    for name in LACKING {
        ensure!(optional(saved, name)? == 0.0, "it has the option `{name}`, which is not supported");
    }
    let mut slots = Vec::new();
    for (at, Slot { parameter, .. }) in old.iter().enumerate() {
        let mut slot = Slot::new(parameter.shallow_clone());
        let keys: Vec<String> = buffer_names.iter().map(|name| format!("state.{at}.{name}")).collect();
        let has_stepped =
            keys.iter().any(|key| saved.contains(key)) || saved.contains(&format!("state.{at}.step"));
        for key in keys.iter().filter(|_| has_stepped) {
            let buffer = saved.get(key)?;
            ensure!(
                buffer.dims() == parameter.dims(),
                "`{key}` has shape {:?}, but parameter {at} is {}",
                buffer.dims(),
                parameter.describe()
            );
            slot.buffers
                .push(parameter.blank(parameter.dims(), parameter.dtype().compute())?.copy_(buffer.detach()));
        }
        slots.push(slot);
    }
    Ok(slots)
}

fn number(saved: &NamedTensors, key: &str) -> Result<f64> {
    let tensor = saved.get(key)?;
    ensure!(tensor.numel() == 1 && tensor.item::<f64>() >= 0.0, "`{key}` is not one number from 0 up");
    Ok(tensor.item())
}

fn option(saved: &NamedTensors, name: &str) -> Result<f64> {
    number(saved, &format!("{GROUP}.{name}"))
}

/// An option that is 0 where it is absent.
fn optional(saved: &NamedTensors, name: &str) -> Result<f64> {
    if saved.contains(&format!("{GROUP}.{name}")) { option(saved, name) } else { Ok(0.0) }
}

fn unfit(error: Error) -> Error {
    error.context("the state dict does not fit the optimiser, so nothing was loaded")
}

//! Reading, loading and replacing the tensors of a module.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::member::{Member, Outline};
use crate::base::error::ensure;
use crate::base::host::defer_interrupts;
use crate::io::NamedTensors;
use crate::ops::record::pause_recording;
use crate::{DType, Device, Result, Tensor};

/// The same for tied weights, however they were tied.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct TensorKey {
    storage: u64,
    offset: usize,
    axes: Vec<(usize, isize)>,
    requires_grad: bool,
}

impl TensorKey {
    pub fn of(tensor: &Tensor) -> Self {
        let (storage, axes) = (tensor.raw_storage().id(), tensor.layout().axes().collect());
        Self { storage, offset: tensor.offset(), axes, requires_grad: tensor.requires_grad() }
    }
}

/// The keys in which a module and a state dict differ.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Mismatch {
    /// In the module only.
    pub missing: Vec<String>,
    /// In the state dict only.
    pub unexpected: Vec<String>,
    /// Each with its shape in the module, and in the state dict.
    pub misshapen: Vec<(String, Vec<usize>, Vec<usize>)>,
}

impl Mismatch {
    /// Whether every key fits.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What the state dict's keys have before the module's, as after `torch.compile` or `DataParallel`.
    fn extra_prefix(&self) -> Option<&str> {
        let first = self.missing.first()?;
        let mut prefixes =
            self.unexpected.iter().filter_map(|key| key.strip_suffix(first.as_str())?.strip_suffix('.'));
        prefixes.find(|prefix| {
            self.missing.iter().all(|key| self.unexpected.contains(&format!("{prefix}.{key}")))
        })
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 20;
        let shapes = |(key, ours, theirs): &(String, Vec<usize>, Vec<usize>)| {
            format!("{key} is {theirs:?}, not {ours:?}")
        };
        let misshapen: Vec<String> = self.misshapen.iter().map(shapes).collect();
        let mut lines = Vec::new();
        for (kind, keys) in
            [("missing", &self.missing), ("unexpected", &self.unexpected), ("misshapen", &misshapen)]
        {
            match keys.len() {
                0 => {}
                1..=LISTED => lines.push(format!("{kind}: {}", keys.join("; "))),
                count => {
                    lines.push(format!("{kind}: {}; and {} more", keys[..LISTED].join("; "), count - LISTED))
                }
            }
        }
        lines.extend(self.extra_prefix().map(|prefix| format!("Try .prefix({prefix:?}) on the state dict.")));
        f.write_str(&if lines.is_empty() { "every key fits".into() } else { lines.join("\n") })
    }
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Outline {
    /// Each tensor with its key, and whether it is marked as a buffer.
    pub(crate) fn tensors(&self) -> Vec<(String, &Tensor, bool)> {
        let mut tensors = Vec::new();
        for (key, member) in self.flattened() {
            if let Self::Tensor { tensor, is_buffer } = member {
                tensors.push((key, tensor, *is_buffer));
            }
        }
        tensors
    }

    pub(super) fn named_parameters(self) -> NamedTensors {
        let (mut parameters, mut seen) = (NamedTensors::new(), HashSet::new());
        for (key, tensor, is_buffer) in self.tensors() {
            if tensor.requires_grad() && !is_buffer && seen.insert(TensorKey::of(tensor)) {
                parameters.insert(key, tensor);
            }
        }
        parameters
    }

    pub(super) fn parameters(self) -> Vec<Tensor> {
        self.named_parameters().into_iter().map(|(_, tensor)| tensor).collect()
    }

    pub(super) fn zero_grad(self) {
        self.tensors().iter().for_each(|(_, tensor, _)| tensor.zero_grad());
    }

    pub(super) fn state_dict(self) -> NamedTensors {
        self.tensors().into_iter().map(|(key, tensor, _)| (key, tensor.detach())).collect()
    }

    pub(super) fn load(self, saved: &NamedTensors, strict: bool) -> Result<Mismatch> {
        let (targets, _paused) = (self.tensors(), pause_recording());
        let mismatch = compare(&targets, saved);
        ensure!(
            !strict || mismatch.is_empty(),
            "the state dict does not fit the module, so nothing was loaded\n{mismatch}"
        );
        let storages: HashSet<u64> = targets.iter().map(|(_, target, _)| target.raw_storage().id()).collect();
        let mut copies = Vec::new();
        for (key, target, _) in targets.iter().filter(|(key, ..)| saved.contains(key)) {
            let source = &saved[key];
            if source.dims() == target.dims() {
                target.check_writable().map_err(|error| error.context(format!("cannot load `{key}`")))?;
                // An earlier copy could overwrite a source that is one of the module's own tensors.
                let is_own = storages.contains(&source.raw_storage().id());
                copies.push((target, if is_own { source.clone() } else { source.shallow_clone() }));
            }
        }
        let _whole = defer_interrupts();
        for (target, source) in copies {
            target.copy_(source);
        }
        Ok(mismatch)
    }
}

fn compare(targets: &[(String, &Tensor, bool)], saved: &NamedTensors) -> Mismatch {
    let mut mismatch = Mismatch::default();
    let given = targets.iter().filter(|(key, ..)| saved.contains(key));
    let given: HashSet<TensorKey> = given.map(|(_, target, _)| TensorKey::of(target)).collect();
    for (key, target, _) in targets {
        if saved.contains(key) {
            if saved[key].dims() != target.dims() {
                mismatch.misshapen.push((key.clone(), target.dims().to_vec(), saved[key].dims().to_vec()));
            }
        // Files hold one of two tied weights, and PyTorch too loads old ones that lack batch norm's count.
        } else if !given.contains(&TensorKey::of(target)) && !key.ends_with("num_batches_tracked") {
            mismatch.missing.push(key.clone());
        }
    }
    let keys: HashSet<&str> = targets.iter().map(|(key, ..)| key.as_str()).collect();
    mismatch.unexpected =
        saved.names().into_iter().filter(|name| !keys.contains(name)).map(String::from).collect();
    mismatch
}

#[track_caller]
pub(super) fn convert(module: &mut dyn Member, target: &dyn Fn(&Tensor) -> (DType, Device)) {
    let mut replacements = HashMap::new();
    for (_, old, _) in module.outline().tensors() {
        let (dtype, device) = target(old);
        let dtype = if old.dtype().is_float() { dtype } else { old.dtype() };
        assert!(dtype.is_float() == old.dtype().is_float(), "to: a module's floats cannot become {dtype}");
        if (dtype, device) != (old.dtype(), old.device()) && !replacements.contains_key(&TensorKey::of(old)) {
            let new = old.detach().to(dtype).to(device);
            replacements.insert(TensorKey::of(old), if old.requires_grad() { new.with_grad() } else { new });
        }
    }
    replace(module, &replacements);
}

#[track_caller]
pub(super) fn set_requires_grad(module: &mut dyn Member, requires_grad: bool) {
    let mut replacements = HashMap::new();
    for (_, old, is_buffer) in module.outline().tensors() {
        if old.dtype().is_float() && !is_buffer && old.requires_grad() != requires_grad {
            replacements
                .insert(TensorKey::of(old), if requires_grad { old.with_grad() } else { old.detach() });
        }
    }
    replace(module, &replacements);
}

/// This cannot fail, so a module is never left half converted.
fn replace(module: &mut dyn Member, replacements: &HashMap<TensorKey, Tensor>) {
    module.visit_tensors(&mut |tensor| {
        if let Some(new) = replacements.get(&TensorKey::of(tensor)) {
            *tensor = new.shallow_clone();
        }
    });
}

/// Makes the parameters of a clone leaves of their own, so that no gradient flows to the original.
pub(crate) fn restore_leaves(clone: &mut dyn Member) {
    clone.visit_tensors(&mut |tensor| {
        if tensor.requires_grad() {
            *tensor = tensor.with_grad();
        }
    });
}

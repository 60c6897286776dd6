//! Looks operators up by name, and calls them.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use super::Outputs;
use super::arguments::{Arguments, Given};
use super::bridge::{self, BridgeValue, Reply};
use super::crossing::Crossing;
use super::input::Use;
use super::signature::{Parameter, Signature, Supplied};
use crate::base::error::ensure;
use crate::{Error, Result, Scalar};

struct Operator {
    /// As errors and the graph name it, such as `torch::add`.
    label: String,
    overloads: Vec<Overload>,
}

struct Overload {
    address: Scalar,
    signature: Signature,
}

impl AsRef<Signature> for Overload {
    fn as_ref(&self) -> &Signature {
        &self.signature
    }
}

/// Calls an operator with the arguments of each list in turn.
pub(super) fn call(name: &str, lists: &[&dyn Arguments]) -> Result<Outputs> {
    let operator = Operator::named(name)?;
    operator.call(lists).map_err(|error| error.context(&operator.label))
}

pub(super) fn signatures(name: &str) -> Result<Vec<String>> {
    Ok(Operator::named(name)?.overloads.iter().map(|overload| overload.signature.text.clone()).collect())
}

impl Operator {
    fn named(name: &str) -> Result<&'static Self> {
        static KNOWN: RwLock<BTreeMap<Box<str>, &Operator>> = RwLock::new(BTreeMap::new());
        if let Some(operator) = KNOWN.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return Ok(operator);
        }
        let operator = Box::leak(Box::new(Self::find(name)?));
        KNOWN.write().unwrap_or_else(PoisonError::into_inner).insert(name.into(), operator);
        Ok(operator)
    }

    fn find(name: &str) -> Result<Self> {
        let bridge = bridge::tensors()?;
        let texts = bridge.operator_names.call(&[])?.into_iter();
        let mut all: Vec<_> =
            texts.filter_map(|reply| if let Reply::Text(text) = reply { Some(text) } else { None }).collect();
        all.sort_unstable();

        let wanted = if name.contains("::") { name.to_owned() } else { format!("aten::{name}") };
        let mut overloads = Vec::new();
        for full_name in &all {
            let (base, overload) = full_name.split_once('.').unwrap_or((full_name, ""));
            if base == wanted || *full_name == wanted {
                let mut replies = bridge
                    .find_operator
                    .call(&[BridgeValue::text(base), BridgeValue::text(overload)])?
                    .into_iter();
                if let Some(Reply::Scalar(address)) = replies.next() {
                    overloads.extend(
                        Signature::read(&mut replies).map(|signature| Overload { address, signature }),
                    );
                }
            }
        }
        ensure!(!overloads.is_empty(), "{}", unknown(name, &all));
        Ok(Self { label: format!("torch::{}", name.trim_start_matches("aten::")), overloads })
    }

    fn call(&'static self, lists: &[&dyn Arguments]) -> Result<Outputs> {
        let (mut supplied, mut crossing) = (Supplied::default(), Crossing::default());
        lists.iter().try_for_each(|&list| supplied.add(list))?;
        let Overload { address, signature } = supplied.choose(&self.overloads)?;
        crossing.add_subject(BridgeValue::scalar(*address));
        crossing.bind(signature, &supplied, |parameter| use_of(parameter, signature, &supplied))?;
        crossing.run(bridge::tensors()?.call, &self.label, &signature.results)
    }
}

#[inline]
fn use_of(parameter: &Parameter, signature: &Signature, supplied: &Supplied) -> Use {
    let is_evaluating = |(at, flag): (usize, &Parameter)| {
        matches!(flag.name.as_str(), "training" | "train" | "use_input_stats")
            && matches!(supplied.for_parameter(at, flag), Some(Given::Scalar(Scalar::Bool(false))))
    };
    if parameter.is_statistics && !signature.parameters.iter().enumerate().any(is_evaluating) {
        Use::Statistics
    } else if parameter.is_written {
        Use::Write
    } else {
        Use::Read
    }
}

fn unknown(name: &str, all: &[String]) -> Error {
    let mut known: Vec<_> =
        all.iter().filter_map(|known| known.trim_start_matches("aten::").split('.').next()).collect();
    known.dedup();
    let spelled = name.trim_start_matches("torch.").trim_start_matches("nn.functional.").replace('.', "_");
    known.retain(|known| !known.starts_with('_'));
    known.sort_by_cached_key(|known| (!known.ends_with(&spelled), strsim::levenshtein(&spelled, known)));
    known.truncate(3);
    Error::new(format!("torch has no operator {name:?}; the nearest are {known:?}"))
}

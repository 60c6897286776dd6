//! What a run did to the variables.

use crate::protocol::{BindingState, Held, Report};

use super::{Notebook, Running};
use crate::cell::{Loss, Made, TENSOR_TYPE, Variable, namelessness};
use crate::evaluator::build::Built;

impl Notebook {
    /// Brings the table of variables in line with the worker's store.
    pub(super) fn record(&mut self, built: &Built, report: &Report, running: Running) {
        let new_values = report.bindings.iter().filter_map(|BindingState { binding, held }| match held {
            Held::Value(name) if matches!(built.plan.bindings[*binding].made, Made::Here(_)) => {
                Some((*binding, name.as_str()))
            }
            _ => None,
        });
        let nameable = new_values.filter(|(_, name)| namelessness(name).is_none()).collect();
        let types = self.compiler.public_types(built.unit.code.text(), &nameable);
        let types = types.inspect_err(|error| running.frontend.notice(error)).unwrap_or_default();

        let mut useless = Vec::new();
        for BindingState { binding: number, held } in &report.bindings {
            let binding = &built.plan.bindings[*number];
            let name = &binding.name;
            let type_text = match held {
                Held::Nothing if binding.is_tensor && report.stop.is_none() => Err(Loss::Moved),
                Held::Nothing => Err(binding.loss.clone().unwrap_or(Loss::Unfinished)),
                Held::Tensor => Ok(TENSOR_TYPE),
                Held::Value(name) => match (&binding.made, types.get(number)) {
                    (Made::Earlier(variable), _) => Ok(variable.type_text.as_str()),
                    (_, Some(text)) => namelessness(text).map_or(Ok(text.as_str()), Err),
                    (_, None) => Err(namelessness(name).unwrap_or(Loss::Unnameable)),
                },
            };
            match (type_text, &binding.made) {
                (Ok(_), Made::Earlier(_)) => {}
                (Ok(type_text), Made::Here(_)) => {
                    let holds_code = type_text.contains("dyn ") || type_text.contains("fn(");
                    let variable = Variable {
                        type_text: type_text.to_owned(),
                        is_mutable: binding.is_mutable,
                        cell: running.name.to_owned(),
                        fingerprint: self.definitions.fingerprint(type_text),
                        holds_code_of: if holds_code { built.unit.definitions.clone() } else { Vec::new() },
                    };
                    self.variables.insert(name, variable);
                }
                (Err(loss), made) => {
                    if matches!(made, Made::Earlier(_)) && loss != Loss::Moved {
                        running.frontend.notice(format!("Lost: {}.", loss.explain(name, running.name).0));
                    }
                    useless.extend((*held != Held::Nothing).then(|| name.clone()));
                    self.variables.lose(name, loss, running.name);
                }
            }
        }
        self.forget(useless);
    }
}

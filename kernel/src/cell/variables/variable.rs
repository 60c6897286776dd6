//! One variable, and the statements that later cells check again to learn what text cannot say of it:
//! a type with no name, or what it borrows.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cell::definitions::Fingerprint;
use crate::cell::syntax::names::{self, Names};
use crate::protocol::VariableId;
use crate::source::Code;

pub const TENSOR_TYPE: &str = "tensorbook::Tensor";

#[derive(Clone, Debug)]
pub struct Variable {
    pub id: VariableId,
    pub name: String,
    /// As generated code can write it, if it [`is_nameable`].
    pub type_text: String,
    pub is_mutable: bool,
    /// The name of the cell that made it.
    pub cell: String,
    /// Whether it may borrow from other variables or from temporaries.
    pub borrows: bool,
    /// The statements that gave it its type and its borrows, oldest first.
    pub history: Vec<Arc<Step>>,
    /// Fields that have been moved out, such as `pair.0`.
    pub moved_parts: Vec<String>,
    pub fingerprint: Fingerprint,
    /// The titles and digests of the definitions that a closure or trait object in it may call.
    pub calls: BTreeMap<String, String>,
}

/// A statement that has run.
#[derive(Debug)]
pub struct Step {
    /// Its place among the ids of variables, by time. Also the id of the temporaries that it holds.
    pub id: VariableId,
    pub code: Code,
    pub mentions: Names,
    /// The variables that it uses, as they were before it.
    pub inputs: Vec<Variable>,
    pub made: Vec<VariableId>,
    /// Each input that it left moved, with the path of what was moved.
    pub moved: Vec<(VariableId, String)>,
    /// Whether it may have taken a borrow that outlives it.
    pub lends: bool,
}

impl Variable {
    pub fn is_tensor(&self) -> bool {
        self.type_text == TENSOR_TYPE
    }

    /// Whether later cells check its history again, and not just name its type.
    pub fn needs_history(&self) -> bool {
        self.borrows || !is_nameable(&self.type_text)
    }

    /// Whether its type has room for a borrow or a raw pointer.
    pub fn can_borrow(&self) -> bool {
        self.type_text.contains(['&', '*', '\'', '{'])
            || self.type_text.contains("dyn ")
            || self.fingerprint.mentions(|name| name == "NonNull" || name == "AtomicPtr")
    }

    /// Whether a statement can change what it holds.
    pub fn can_change(&self) -> bool {
        self.is_mutable
            || !is_nameable(&self.type_text)
            || self.type_text.contains("&mut ")
            || self.fingerprint.mentions(|name| name == "dyn" || names::is_cell_type(name))
    }
}

/// Whether code can write this type. Takes the text of MIR or of `type_name`.
pub fn is_nameable(type_text: &str) -> bool {
    !type_text.contains('{') && !type_text.contains(crate::protocol::ENTRY)
}

/// The steps in some variables' histories, and in the histories of those inputs that `follows` picks.
pub fn steps_behind<'a>(
    variables: impl IntoIterator<Item = &'a Variable>,
    follows: impl Fn(&Variable) -> bool,
) -> BTreeMap<VariableId, &'a Step> {
    let mut steps = BTreeMap::new();
    let mut unvisited: Vec<&Variable> = variables.into_iter().collect();
    while let Some(variable) = unvisited.pop() {
        for step in variable.history.iter().filter(|_| follows(variable)) {
            if steps.insert(step.id, &**step).is_none() {
                unvisited.extend(&step.inputs);
            }
        }
    }
    steps
}

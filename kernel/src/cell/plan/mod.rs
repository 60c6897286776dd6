//! Which variables each statement of a cell uses and makes, and how it gets at them.
//!
//! A plan follows from the cell and the [`Findings`]. With none, it hopes that nothing is moved and that no borrow
//! outlives its statement, and rustc refuses the generated code where that is not so.

mod access;
mod borrows;
mod findings;
mod scope;

use std::collections::BTreeSet;

use ra_ap_syntax::SyntaxKind::*;

pub use access::{Access, State, Use};
pub use findings::{Findings, Move, StatementFindings};

use super::definitions::{Definition, Definitions};
use super::parse::{Cell, Statement};
use super::syntax::names::{self, Names};
use super::variables::{Loss, Variable, Variables};
use crate::compile::dependencies::Tokio;
use crate::protocol::VariableId;
use crate::source::Span;

/// What a cell is compiled in.
pub struct Setting<'a> {
    /// With the cell's own.
    pub definitions: &'a Definitions,
    pub variables: &'a Variables,
    /// Identifies the builds of the dependencies that the definitions name.
    pub dependencies: &'a dyn Fn(&Names) -> String,
    /// Functions that are compiled at another level have another identity.
    pub opt_level: &'a str,
    /// Whether the worker has the functions of the definition with this identity.
    pub is_loaded: &'a dyn Fn(&str) -> bool,
    pub tokio: Option<Tokio>,
}

#[derive(Default)]
pub struct Plan {
    /// Oldest first. A binding's number is its index.
    pub bindings: Vec<Binding>,
    /// A statement's position is its index. `let`s from earlier cells come first.
    pub statements: Vec<Planned>,
    /// Whether rustc also gets the statements as one function, to check the borrows between them.
    pub is_checked: bool,
    /// Whether a raw pointer may lead to a variable.
    pub has_pointers: bool,
}

pub struct Binding {
    pub id: VariableId,
    pub name: String,
    pub is_mutable: bool,
    pub made: Made,
    /// The paths of the tensors that are known in it, such as `w` or `net.w`.
    pub tensors: Names,
    /// The bindings that it may point into. With any, or with `borrows`, it is a borrower.
    owners: BTreeSet<usize>,
    pub borrows: bool,
    /// While the plan is made, after the latest statement. Then, at the cell's end.
    pub state: State,
}

pub enum Made {
    Earlier {
        variable: Box<Variable>,
        is_named: bool,
    },
    Here(Span),
    /// Not a variable: stands for a statement, and holds its temporaries.
    Statement,
    /// Looked like a variable, and is none.
    Never,
}

pub struct Planned {
    pub statement: Statement,
    /// The binding that stands for the statement itself.
    pub own_binding: usize,
    pub is_from_earlier_cell: bool,
    /// It does not run, since nothing has decided its types yet.
    pub is_deferred: bool,
    pub uses: Vec<Use>,
    pub makes: Vec<usize>,
    /// The macros that must be defined right at it: they name its variables, or are redefined below it.
    pub local_macros: Vec<Definition>,
    /// It takes a borrow that outlives it.
    pub lends: bool,
    /// The variables that may borrow more after it than before.
    pub receivers: Vec<usize>,
    /// The borrowers that it ends. Those that it does not use are dropped before it.
    pub ends: Vec<(usize, Loss)>,
    /// Borrowers that would dangle if it stopped half way.
    pub endangered: Vec<usize>,
    /// The borrowers that must be usable before it, and after it.
    pub probes: [Vec<usize>; 2],
}

impl Plan {
    pub fn new(cell: &Cell, setting: &Setting, findings: &Findings) -> Self {
        let mut statements = scope::earlier_lets(cell, setting, findings);
        let from_earlier_cells = statements.len();
        statements.extend(cell.statements.iter().cloned());

        let mut plan = Self::default();
        for variable in scope::earlier_variables(&statements, setting, findings) {
            let is_named = setting.variables.get(&variable.name).is_some_and(|named| named.id == variable.id);
            let made = Made::Earlier { variable: Box::new(variable.clone()), is_named };
            let binding = plan.add(variable.id, &variable.name, made, &findings.statements);
            (binding.is_mutable, binding.borrows) = (variable.is_mutable, variable.borrows);
            binding.tensors.extend(variable.is_tensor().then(|| variable.name.clone()));
            binding.state.moved_parts = variable.moved_parts.clone();
        }
        plan.link_earlier_borrowers(setting.variables);
        plan.has_pointers = plan.mentions_pointers(&statements, setting);
        let first_id = setting.variables.next_id();
        for (position, statement) in statements.iter().enumerate() {
            let mut planned = plan.plan_statement(statement, first_id, setting, &findings.statements);
            planned.is_from_earlier_cell = position < from_earlier_cells;
            plan.follow_borrows(&mut planned, &statements[position..], &findings.statements);
            plan.statements.push(planned);
        }
        plan.is_checked = findings.statements.is_checked
            || plan.bindings.iter().any(|binding| binding.borrows)
            || plan
                .statements
                .iter()
                .any(|planned| planned.lends || planned.uses.iter().any(Use::needs_check));
        plan
    }

    fn add(&mut self, id: VariableId, name: &str, made: Made, findings: &StatementFindings) -> &mut Binding {
        let number = self.bindings.len();
        let tensors =
            findings.tensors.iter().filter(|(binding, _)| *binding == number).map(|(_, path)| path.clone());
        self.bindings.push(Binding {
            id,
            name: name.to_owned(),
            is_mutable: false,
            made,
            tensors: tensors.collect(),
            owners: BTreeSet::new(),
            borrows: false,
            state: State { has_value: true, moved_parts: Vec::new() },
        });
        &mut self.bindings[number]
    }

    fn plan_statement(
        &mut self,
        statement: &Statement,
        first_id: VariableId,
        setting: &Setting,
        findings: &StatementFindings,
    ) -> Planned {
        let (position, own_binding) = (self.statements.len(), self.bindings.len());
        let mut used: BTreeSet<usize> =
            statement.variables().iter().filter_map(|name| self.visible(name, None)).collect();
        let mut local_macros = Vec::new();
        for called in &statement.macros {
            let named: Vec<usize> =
                called.mentions.iter().filter_map(|name| self.visible(name, Some(&called.span))).collect();
            let is_redefined =
                setting.definitions.titled(&called.title).is_some_and(|last| last.digest != called.digest);
            if is_redefined || !named.is_empty() {
                local_macros.push(called.clone());
            }
            used.extend(named);
        }
        let is_deferred = findings.deferred.contains(&position);
        // A raw pointer is no borrow to rustc, but its target must stay all the same.
        let lends =
            findings.lending.contains(&position) || (self.has_pointers && statement.as_let().is_some());
        let uses = self.plan_uses(statement, &used, lends || !local_macros.is_empty(), findings);
        for used in uses.iter().filter(|_| !is_deferred) {
            self.bindings[used.binding].state = used.after.clone();
        }

        self.add(first_id + own_binding, "", Made::Statement, findings);
        let has_value =
            !is_deferred && statement.as_let().is_none_or(|declaration| declaration.initializer().is_some());
        let mut makes = Vec::new();
        for declared in statement.declared(setting.definitions) {
            let number = self.bindings.len();
            let is_bound = !findings.unbound.contains(&number);
            let made = if is_bound { Made::Here(declared.span) } else { Made::Never };
            let binding = self.add(first_id + number, &declared.name, made, findings);
            (binding.is_mutable, binding.state.has_value) = (declared.is_mutable, has_value);
            makes.extend(is_bound.then_some(number));
        }
        Planned {
            statement: statement.clone(),
            own_binding,
            is_from_earlier_cell: false,
            is_deferred,
            uses,
            makes,
            local_macros,
            lends,
            receivers: Vec::new(),
            ends: Vec::new(),
            endangered: Vec::new(),
            probes: Default::default(),
        }
    }

    /// The binding that a name means now, or in a macro that is defined at `place`.
    fn visible(&self, name: &str, place: Option<&Span>) -> Option<usize> {
        self.bindings.iter().rposition(|binding| {
            binding.name == name
                && match &binding.made {
                    Made::Earlier { is_named, .. } => *is_named,
                    Made::Here(span) => place.is_none_or(|place| !binding_follows(span, place)),
                    Made::Statement | Made::Never => false,
                }
        })
    }

    fn mentions_pointers(&self, statements: &[Statement], setting: &Setting) -> bool {
        let types: Vec<String> =
            self.bindings.iter().filter_map(|binding| Some(binding.earlier()?.type_text.clone())).collect();
        let mut mentions: Names = statements.iter().flat_map(Statement::mentions).collect();
        mentions.extend(types.iter().flat_map(|ty| names::path_roots(ty)));
        let definitions = setting.definitions.reachable(mentions, |_| false);
        let own = statements.iter().map(|statement| statement.node.to_string());
        let mut texts =
            own.chain(types).chain(definitions.iter().map(|definition| definition.span.text().to_owned()));
        texts.any(|text| {
            ["&raw ", "*const ", "*mut ", "ptr", "Ptr", "addr_of", "NonNull", ":p}"]
                .iter()
                .any(|sign| text.contains(sign))
        })
    }

    /// Whether the cell makes a variable of this name.
    pub fn binds(&self, name: &str) -> bool {
        self.bindings.iter().any(|binding| binding.name == name && matches!(binding.made, Made::Here(_)))
    }

    /// The binding of a variable that a statement uses.
    pub fn used(&self, position: usize, name: &str) -> Option<&Use> {
        self.statements[position].uses.iter().rfind(|used| self.bindings[used.binding].name == name)
    }
}

/// Whether a variable is made further down in the cell that has `place`.
pub fn binding_follows(binding: &Span, place: &Span) -> bool {
    std::sync::Arc::ptr_eq(&binding.source, &place.source) && binding.range.start > place.range.start
}

impl Binding {
    pub fn earlier(&self) -> Option<&Variable> {
        match &self.made {
            Made::Earlier { variable, .. } => Some(variable),
            _ => None,
        }
    }

    pub fn is_tensor(&self) -> bool {
        self.tensors.contains(&self.name)
    }
}

impl Planned {
    pub fn is_using(&self, binding: usize) -> bool {
        self.uses.iter().any(|used| used.binding == binding)
    }

    /// Whether it is a `let` with no value.
    pub fn is_declaration(&self) -> bool {
        self.statement.as_let().is_some_and(|declaration| declaration.initializer().is_none())
    }

    pub fn touches(&self, binding: usize) -> bool {
        self.is_using(binding) || self.makes.contains(&binding)
    }

    /// Whether it may have temporaries that live as long as its variables, as in `let r = &make();`.
    pub fn holds_temporaries(&self) -> bool {
        let may_extend = |token: ra_ap_syntax::SyntaxToken| matches!(token.kind(), AMP | REF_KW | BANG);
        let owns_variable = self.uses.iter().any(|used| used.access == Access::Moved);
        self.lends
            && !self.makes.is_empty()
            && (owns_variable || names::tokens(&self.statement.node).any(may_extend))
    }

    /// Whether it must be a closure: to have its captures redirected, or to be cleaned up after if it panics.
    pub fn needs_closure(&self) -> bool {
        self.lends
            || !self.ends.is_empty()
            || self.uses.iter().any(|used| matches!(used.access, Access::InPlace | Access::Borrowed))
    }

    /// Whether it needs a stack of its own, from which it can leave without dropping its stand-ins.
    pub fn has_own_stack(&self) -> bool {
        self.lends
            || self
                .uses
                .iter()
                .any(|used| used.access == Access::InPlace && !used.after.moved_parts.is_empty())
    }
}

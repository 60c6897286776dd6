//! What a cell takes from earlier ones: `let`s that it runs, and variables that it uses or may affect.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ra_ap_syntax::ast::HasAttrs;

use super::{Findings, Setting};
use crate::cell::parse::{Cell, Statement};
use crate::cell::syntax::names::Names;
use crate::cell::syntax::places;
use crate::cell::variables::Variable;
use crate::source::{Source, Span};

/// The names that statements may use before they bind them.
fn free_names<'a>(statements: impl IntoIterator<Item = &'a Statement>, setting: &Setting) -> Names {
    let (mut free, mut bound) = (Names::new(), Names::new());
    for statement in statements {
        free.extend(statement.variables().difference(&bound).cloned());
        free.extend(statement.macros.iter().flat_map(|called| called.mentions.iter().cloned()));
        // A macro, or a `let` under `#[cfg]`, may turn out to bind nothing.
        if statement.as_let().is_some_and(|declaration| declaration.attrs().next().is_none()) {
            bound.extend(statement.declared(setting.definitions).into_iter().map(|declared| declared.name));
        }
    }
    free
}

/// The `let`s of earlier cells that go before this cell's own statements.
pub fn earlier_lets(cell: &Cell, setting: &Setting, findings: &Findings) -> Vec<Statement> {
    let mut wanted = free_names(&cell.statements, setting);
    let mut reopened = findings.reopened.clone();
    let mut spans = Vec::new();
    for undecided in setting.variables.undecided().iter().rev() {
        if !undecided.names.is_disjoint(if undecided.has_run { &reopened } else { &wanted }) {
            wanted.extend(undecided.inputs.iter().cloned());
            reopened.extend(undecided.inputs.iter().filter(|_| undecided.has_run).cloned());
            spans.insert(0, undecided.span.clone());
        }
    }
    for name in &wanted {
        let is_assigned = |statement: &Statement| {
            places::assigned(&statement.node, name).iter().any(|place| place.path == *name)
        };
        if let Some(text) = setting.variables.declaration(name)
            && cell.statements.iter().any(is_assigned)
        {
            let source = Source { name: "an earlier cell".to_owned(), text: text.to_owned() };
            spans.push(Span { range: 0..text.len(), source: Arc::new(source) });
        }
    }
    spans.iter().filter_map(|span| Statement::reparse(span, &cell.folders)).collect()
}

/// The variables that statements name, those that borrow from them, and the owners of all these. Oldest first.
pub fn earlier_variables<'a>(
    statements: &[Statement],
    setting: &Setting<'a>,
    findings: &Findings,
) -> Vec<&'a Variable> {
    let variables = setting.variables;
    let named = free_names(statements, setting).into_iter().filter_map(|name| variables.get(&name));
    let mut needed: BTreeMap<_, _> = named.map(|variable| (variable.id, variable)).collect();
    let named: BTreeSet<_> = needed.keys().copied().collect();
    for borrower in variables.borrowers() {
        let owners = variables.owners(borrower);
        if named.contains(&borrower.id) || !owners.is_disjoint(&named) {
            let related = owners.into_iter().filter_map(|id| variables.by_id(id)).chain([borrower]);
            needed.extend(related.map(|variable| (variable.id, variable)));
        }
    }
    needed.into_values().filter(|variable| !findings.stale.contains(&variable.id)).collect()
}

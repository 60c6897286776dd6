//! Writes the crate for a cell.
//!
//! After each `let`, the remaining statements run in a closure that catches panics, and the binding is
//! kept when that returns:
//!
//! ```text
//! let a = …;
//! let flow = guard(|| { /* the rest, nested in the same way */ Ok(()) });
//! keep_variable(0, a);
//! flow
//! ```

use std::sync::Arc;

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, SyntaxNode, ast};

use super::definition::{Definition, Kind, ROOT_PLACEHOLDER, STATIC_PLACEHOLDER};
use super::names::{self, Names};
use super::plan::{Binding, Made};
use super::{Cell, Ending, Loss, Plan, Setting, loops, rewrite};
use crate::compile::dependencies::Tokio;
use crate::protocol::ENTRY;
use crate::source::{Code, Edit, Origin};

/// Each level costs compile time, and rustc's recursion limit is 128.
const NESTING_LIMIT: usize = 40;
const OK: &str = "::core::result::Result::Ok(())";

pub struct Unit {
    pub code: Code,
    pub exports_statics: bool,
    /// The titles and digests of the definitions in it.
    pub definitions: Vec<(String, String)>,
}

pub fn generate(cell: &Cell, setting: &Setting, plan: &Plan) -> Unit {
    let mut mentions = names::mentions(cell.statements.iter().flat_map(names::tokens));
    mentions.extend(plan.unmentioned.iter().cloned().chain(["evcxr_display".to_owned()]));
    for binding in &plan.bindings {
        if let Made::Earlier(variable) = &binding.made {
            mentions.extend(names::path_roots(&variable.type_text));
        }
    }
    let mut available = setting.definitions.clone();
    plan.set_aside.iter().for_each(|title| available.remove(title));
    let is_new = |definition: &Definition| {
        cell.definitions.iter().any(|new| Arc::ptr_eq(&new.span.source, &definition.span.source))
    };
    let mut definitions = available.reachable(mentions, is_new);
    // A macro is visible only below its definition.
    definitions.sort_by_key(|definition| !matches!(definition.kind, Kind::Macro { .. }));

    let mut code = Code::default();
    for definition in &definitions {
        if definition.statics > 0 {
            let identity = available.static_identity(definition, setting.dependencies);
            code.append(&definition.code.filled(STATIC_PLACEHOLDER, &identity));
        } else if imports_own(definition, &definitions) {
            code.append(&definition.code.filled(ROOT_PLACEHOLDER, "crate::"));
        } else {
            code.append(&definition.code);
        }
        code.glue("\n");
    }
    prefer_own_globs(&mut code, &definitions, &plan.preferred);
    Body { cell, setting, plan, code: &mut code }.write();
    Unit {
        code,
        exports_statics: definitions.iter().any(|definition| definition.statics > 0),
        definitions: definitions.iter().map(|d| (d.title.clone(), d.digest.clone())).collect(),
    }
}

/// Without `crate::`, rustc finds `use Device::*` ambiguous if the prelude has a `Device` too.
fn imports_own(import: &Definition, definitions: &[&Definition]) -> bool {
    let root = import.title.strip_prefix("use ").and_then(|path| path.split_once("::")).map(|(root, _)| root);
    let has_members = |definition: &&&Definition| matches!(definition.kind, Kind::Type | Kind::Scope);
    root.is_some() && definitions.iter().filter(has_members).any(|own| own.name.as_deref() == root)
}

/// A name that is imported by itself wins over both the user's glob and the prelude's.
fn prefer_own_globs(code: &mut Code, definitions: &[&Definition], preferred: &Names) {
    if preferred.is_empty() {
        return;
    }
    code.glue("mod __tb_globs {");
    for import in definitions.iter().filter(|import| import.title != "use tensorbook::prelude::*") {
        if let Some(glob) = import.title.strip_prefix("use ").filter(|path| path.ends_with('*')) {
            let root = if imports_own(import, definitions) { "crate::" } else { "" };
            code.glue(&format!("pub(crate) use {root}{glob};"));
        }
    }
    code.glue(&format!("}} use __tb_globs::{{{}}};\n", Vec::from_iter(preferred.iter().cloned()).join(", ")));
}

struct Body<'a> {
    cell: &'a Cell,
    setting: &'a Setting<'a>,
    plan: &'a Plan,
    code: &'a mut Code,
}

impl<'a> Body<'a> {
    fn write(&mut self) {
        let Cell { statements, .. } = self.cell;
        self.code.glue(&format!("#[unsafe(no_mangle)] pub fn {ENTRY}() -> ::__tb::Flow {{\n"));
        if statements.iter().flat_map(names::tokens).any(|token| token.kind() == AWAIT_KW) {
            self.code.glue("use ::__tb::Wait as _;\n");
        }
        let runtime = "::__tb::singleton(|| ::tokio::runtime::Runtime::new().unwrap())";
        let (entering, leaving) = match self.setting.tokio {
            None => (String::new(), ""),
            Some(Tokio::Early) => (format!("{runtime}.enter(|| {{\n"), "})"),
            Some(Tokio::Stable) => (format!("let __tb_tokio = {runtime}.enter();\n"), ""),
        };
        self.code.glue(&entering);
        let repeats = |node: SyntaxNode| loops::is_loop(&node) || node.kind() == CLOSURE_EXPR;
        let last_loop = statements.iter().rposition(|statement| statement.descendants().any(repeats));

        let mut levels = Vec::new();
        let mut unguarded = Vec::new();
        for position in 0..=statements.len() {
            self.bring_into_scope(position);
            let settling =
                self.bindings().filter(|(_, binding)| binding.settled == position && binding.needs_keeping());
            unguarded.extend(settling.map(|(number, _)| number));
            // A binding that a later one has taken the name of cannot be reached, and need not be.
            unguarded.retain(|&number| {
                self.plan.visible(&self.plan.bindings[number].name, position) == Some(number)
            });
            let Some(statement) = statements.get(position) else { break };
            if !unguarded.is_empty() && self.can_nest(position, levels.len()) {
                let guard = if last_loop >= Some(position) { "guard_inlined" } else { "guard" };
                self.code.glue(&format!("let __tb_flow = ::__tb::{guard}(|| {{\n"));
                levels.push(std::mem::take(&mut unguarded));
            }
            self.statement(statement, position);
        }
        self.keep(&unguarded);
        self.code.glue(OK);
        for level in levels.iter().rev() {
            self.code.glue("});\n");
            self.keep(level);
            self.code.glue("__tb_flow");
        }
        self.code.glue(leaving);
        self.code.glue("}\n");
    }

    fn bindings(&self) -> impl Iterator<Item = (usize, &'a Binding)> + use<'a> {
        self.plan.bindings.iter().enumerate()
    }

    fn can_nest(&self, position: usize, depth: usize) -> bool {
        let statements = &self.cell.statements;
        // A closure cannot capture a variable that has no value yet.
        let is_unset = |binding: &Binding| {
            let declaration =
                binding.start.checked_sub(1).and_then(|index| ast::LetStmt::cast(statements[index].clone()));
            (binding.start..binding.settled).contains(&position)
                && matches!(binding.made, Made::Here(_))
                && declaration.is_some_and(|declaration| declaration.initializer().is_none())
        };
        // A very long cell spreads its levels evenly.
        let is_in_budget = depth * statements.len() <= (position + 1) * NESTING_LIMIT;
        !self.plan.is_flat && is_in_budget && !self.plan.bindings.iter().any(is_unset)
    }

    fn bring_into_scope(&mut self, position: usize) {
        for (number, binding) in self.bindings() {
            let Binding { name, .. } = binding;
            let has_value_at = if binding.loss.is_some() { binding.start } else { binding.settled };
            match &binding.made {
                Made::Earlier(variable) if binding.start == position && !binding.is_unloadable() => {
                    let mutable = if binding.is_mutable { "mut " } else { "" };
                    let load = match binding.is_tensor {
                        true => "load_tensor".to_owned(),
                        false => format!("load::<{}>", variable.type_text.replace('!', "::__tb::Never")),
                    };
                    let line = format!("let {mutable}{name} = ::__tb::{load}({number}, {name:?});\n");
                    self.code.push(&line, Origin::Load(number));
                    if binding.is_tensor && binding.loss == Some(Loss::Moved) && !binding.is_visible {
                        self.code.glue(&format!("::__tb::bound({number}, {name:?}, &());\n"));
                    }
                }
                Made::Here(_) if has_value_at == position => {
                    let value = if binding.is_visible { name } else { "()" };
                    self.code.push(
                        &format!("::__tb::bound({number}, {name:?}, &{value});\n"),
                        Origin::Bound(number),
                    );
                }
                _ => {}
            }
        }
    }

    fn keep(&mut self, numbers: &[usize]) {
        // Borrowers come after their owners, and must go first.
        for &number in numbers.iter().rev() {
            let Binding { name, closure, .. } = &self.plan.bindings[number];
            let value = closure.as_ref().map_or(name.clone(), |closure| closure.keepable(name));
            self.code.push(&format!("::__tb::keep_variable({number}, {value});\n"), Origin::Keep(number));
        }
    }

    fn statement(&mut self, statement: &SyntaxNode, position: usize) {
        let tree = &self.cell.tree;
        let span = tree.span(statement);
        let is_expression = ast::Expr::can_cast(statement.kind());
        let tensor =
            |name: &str| self.plan.visible(name, position).filter(|&n| self.plan.bindings[n].is_tensor);
        let mut edits = self.closure_moves(position);
        if is_expression && self.cell.ending == Ending::Show {
            edits.extend(rewrite::shown(tree, statement));
        }
        edits.extend(rewrite::early_exits(tree, statement));
        edits.extend(rewrite::awaits(tree, statement));
        edits.extend(rewrite::anywhere(tree, statement));
        edits.extend(rewrite::tensor_moves(tree, statement, tensor));

        let (before, after) = match self.cell.ending {
            _ if !is_expression => ("", ""),
            Ending::Show if self.plan.shows_nothing || matches!(statement.kind(), FOR_EXPR | WHILE_EXPR) => {
                ("", ";")
            }
            Ending::Show => ("::__tb::present!(", ");"),
            Ending::Time => ("::__tb::timeit(|| ", ");"),
            Ending::NameType => ("::__tb::present::type_of(|| ", ");"),
        };
        self.code.glue(&format!("::__tb::at({position});\n"));
        self.code.push(before, Origin::Rewritten(span.start()));
        self.code.copy(&span, &edits);
        self.code.push(after, Origin::Rewritten(span.end()));
        // An `if` or a block that ends the statements but not the cell has no semicolon of its own.
        self.code.glue(if is_expression || statement.kind() == LET_STMT { "\n" } else { ";\n" });
    }

    /// Gives a `move` closure its own handles to the tensors that it captures.
    fn closure_moves(&self, position: usize) -> Vec<Edit> {
        let mut declared = self.plan.bindings.iter().filter(|binding| binding.start == position + 1);
        let Some(closure) = declared.find_map(|b| b.closure.as_ref()).filter(|c| c.is_move || c.is_made_move)
        else {
            return Vec::new();
        };
        let tensors =
            closure.captures.iter().map(|&number| &self.plan.bindings[number]).filter(|b| b.is_tensor);
        let handle = |Binding { name, is_mutable, .. }: &Binding| {
            format!("let {}{name} = {name}.shallow_clone(); ", if *is_mutable { "mut " } else { "" })
        };
        let opening = format!(
            "{{ {}{}",
            String::from_iter(tensors.map(handle)),
            if closure.is_move { "" } else { "move " }
        );
        vec![Edit::new(closure.span.start(), &opening), Edit::new(closure.span.end(), " }")]
    }
}

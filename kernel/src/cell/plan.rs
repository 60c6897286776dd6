//! Which variables a cell loads, makes and keeps. The plan starts hopeful, and `adapt` corrects it
//! from rustc's errors.

use std::collections::BTreeSet;

use ra_ap_syntax::ast::{self, HasName};
use ra_ap_syntax::{AstNode, SyntaxNode};

use super::definition::Kind;
use super::names::{self, Names};
use super::{Cell, Definitions, Loss, Variable, Variables, rewrite};
use crate::compile::dependencies::Tokio;
use crate::source::Span;

/// What a cell is compiled in.
pub struct Setting<'a> {
    /// With the cell's own.
    pub definitions: &'a Definitions,
    pub variables: &'a Variables,
    /// Identifies the builds of the dependencies that the definitions name.
    pub dependencies: &'a dyn Fn(&Names) -> String,
    pub tokio: Option<Tokio>,
}

#[derive(Default)]
pub struct Plan {
    /// In the order in which they appear. A binding's number is its index.
    pub bindings: Vec<Binding>,
    /// No closures around statements: rustc's errors read as the user expects, but a panic keeps nothing.
    pub is_flat: bool,
    /// Run the last expression as a statement.
    pub shows_nothing: bool,
    /// Names that the cell uses only through a dependency's macro.
    pub unmentioned: Names,
    /// The titles of earlier definitions that no longer compile.
    pub set_aside: BTreeSet<String>,
    /// Names that the user's glob imports take over from the prelude.
    pub preferred: Names,
}

pub struct Binding {
    pub name: String,
    pub is_mutable: bool,
    pub is_tensor: bool,
    pub made: Made,
    /// The number of statements before it comes into scope.
    pub start: usize,
    /// The number of statements before it has a value for good. From there on, a panic keeps it.
    pub settled: usize,
    /// Why it cannot be kept, if it cannot.
    pub loss: Option<Loss>,
    /// Whether the store may look at it when it is made.
    pub is_visible: bool,
    pub closure: Option<Closure>,
}

pub enum Made {
    Earlier(Variable),
    Here(Span),
}

/// A closure's own type has no name, so it is kept as a function pointer or a box.
pub struct Closure {
    pub span: Span,
    /// `(A, B) -> C`, with `_` where no type is written.
    signature: String,
    /// The bindings that it may capture.
    pub captures: Vec<usize>,
    pub is_move: bool,
    /// We put `move` in front of it, which changes nothing when it captures only immutable variables.
    pub is_made_move: bool,
    /// An index into [`Closure::FORMS`].
    pub form: usize,
}

impl Closure {
    /// From the most useful to the most accepting.
    pub const FORMS: [(&str, &str); 5] =
        [("fn", ""), ("Fn", " + Send + Sync"), ("Fn", ""), ("FnMut", ""), ("FnOnce", "")];

    /// The expression that is kept for the closure called `name`.
    pub fn keepable(&self, name: &str) -> String {
        let (Self { signature, .. }, (call, bounds)) = (self, Self::FORMS[self.form]);
        match self.form {
            0 => format!("{name} as fn{signature}"),
            _ => {
                format!("::std::boxed::Box::new({name}) as ::std::boxed::Box<dyn {call}{signature}{bounds}>")
            }
        }
    }
}

impl Plan {
    pub fn new(cell: &Cell, setting: &Setting) -> Self {
        let mut plan = Self::default();
        for (index, statement) in cell.statements.iter().enumerate() {
            // As late as can be, so that a panic before a variable's first use cannot touch it.
            for name in names::outer_variables(statement) {
                if let (None, Some(variable)) = (plan.visible(&name, index), setting.variables.get(&name)) {
                    let binding =
                        Binding::new(name, variable.is_mutable, Made::Earlier(variable.clone()), index);
                    plan.bindings.push(Binding { is_tensor: variable.is_tensor(), ..binding });
                }
            }
            if let Some(declaration) = ast::LetStmt::cast(statement.clone()) {
                plan.declare(cell, setting, &declaration, index);
            }
        }
        plan
    }

    /// The binding that a name means after `position` statements.
    pub fn visible(&self, name: &str, position: usize) -> Option<usize> {
        self.bindings.iter().rposition(|binding| binding.name == name && binding.start <= position)
    }

    fn declare(&mut self, cell: &Cell, setting: &Setting, declaration: &ast::LetStmt, index: usize) {
        let Some(pattern) = declaration.pat() else { return };
        let mut seen = Names::new();
        for variable in pattern.syntax().descendants().filter_map(ast::IdentPat::cast) {
            let Some(name) = variable.name().map(|name| name.text().to_string()) else { continue };
            let is_constant = name == "None"
                || (name.starts_with(char::is_uppercase)
                    && setting
                        .definitions
                        .named(&name)
                        .is_some_and(|definition| definition.kind != Kind::Scope));
            if is_constant || !seen.insert(name.clone()) {
                continue;
            }
            let is_mutable = variable.mut_token().is_some() && variable.ref_token().is_none();
            let mut binding =
                Binding::new(name, is_mutable, Made::Here(cell.tree.span(variable.syntax())), index + 1);
            match declaration.initializer() {
                None => {
                    binding.settled = binding.after_last_assignment(&cell.statements).unwrap_or(binding.start)
                }
                Some(ast::Expr::ClosureExpr(closure))
                    if declaration.ty().is_none() && *variable.syntax() == *pattern.syntax() =>
                {
                    binding.closure = self.closure(cell, &closure, index);
                }
                Some(_) => {}
            }
            self.bindings.push(binding);
        }
    }

    fn closure(&self, cell: &Cell, closure: &ast::ClosureExpr, index: usize) -> Option<Closure> {
        let written = |ty: Option<ast::Type>| ty.map_or("_".to_owned(), |ty| names::compact(ty.syntax()));
        let parameters: Vec<String> =
            closure.param_list()?.params().map(|parameter| written(parameter.ty())).collect();
        let result = written(closure.ret_type().and_then(|result| result.ty()));
        let captures: Vec<usize> = names::outer_variables(closure.syntax())
            .iter()
            .filter_map(|name| self.visible(name, index))
            .collect();
        closure.async_token().is_none().then(|| Closure {
            span: cell.tree.span(closure.syntax()),
            signature: format!("({}) -> ({result})", parameters.join(", ")),
            form: usize::from(!captures.is_empty()),
            captures,
            is_move: closure.move_token().is_some(),
            is_made_move: false,
        })
    }
}

impl Binding {
    fn new(name: String, is_mutable: bool, made: Made, start: usize) -> Self {
        let (loss, closure) = (None, None);
        Self {
            name,
            is_mutable,
            is_tensor: false,
            made,
            start,
            settled: start,
            loss,
            is_visible: true,
            closure,
        }
    }

    /// The number of statements up to the last that assigns to it.
    pub fn after_last_assignment(&self, statements: &[SyntaxNode]) -> Option<usize> {
        let shadows = |statement: &SyntaxNode| {
            let pattern = ast::LetStmt::cast(statement.clone()).and_then(|declaration| declaration.pat());
            pattern
                .is_some_and(|pattern| names::tokens(pattern.syntax()).any(|token| token.text() == self.name))
        };
        let in_scope =
            statements.iter().enumerate().skip(self.start).take_while(|(_, statement)| !shadows(statement));
        in_scope
            .filter(|(_, statement)| rewrite::assigns(statement, &self.name))
            .last()
            .map(|(index, _)| index + 1)
    }

    /// Whether the cell must hand it back. The store has its own handle to a tensor that cannot change.
    pub fn needs_keeping(&self) -> bool {
        self.loss.is_none() && (!self.is_tensor || self.is_mutable || self.settled > self.start)
    }

    /// An earlier variable whose type turned out to have no usable name.
    pub fn is_unloadable(&self) -> bool {
        matches!(self.made, Made::Earlier(_)) && self.loss == Some(Loss::Unnameable)
    }
}

//! The type of an expression, as far as signatures tell it. Generics and traits are left to rust-analyzer.

use std::cell::Cell;

use ra_ap_syntax::ast::{self, BinaryOp, HasArgList, HasGenericArgs};
use ra_ap_syntax::{AstNode, Edition, SourceFile, SyntaxNode};

use super::index::{Found, Kind, NOTEBOOK, Names};
use super::locals::{self, Source};
use super::site::{Context, Site};
use super::tokens::Tokens;

/// The most expressions and types that are looked at for one answer.
const MAX_STEPS: usize = 2000;
const TUPLE: &str = "()";
/// A list or an iterator, whose argument is its element.
const SEQUENCE: &str = "[]";
/// A closure, whose argument is its result.
const CLOSURE: &str = "||";

/// References and smart pointers are left out, since a method call sees through them.
#[derive(Clone)]
pub struct Type {
    /// In the index, or else just the type's name.
    pub path: String,
    arguments: Vec<Option<Type>>,
}

impl Type {
    fn new(path: &str, arguments: impl IntoIterator<Item = Option<Type>>) -> Self {
        Self { path: path.to_owned(), arguments: arguments.into_iter().collect() }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit("::").next().unwrap_or_default()
    }

    pub fn is_tensor(&self) -> bool {
        self.name() == "Tensor"
    }

    fn argument(&self, index: usize) -> Option<Type> {
        self.arguments.get(index)?.clone()
    }

    fn is_map(&self) -> bool {
        self.name().ends_with("Map")
    }

    /// What indexing it gives, or unwrapping it.
    fn content(&self) -> Option<Type> {
        self.argument(usize::from(self.is_map()))
    }

    /// What a loop over it gives.
    fn element(&self) -> Option<Type> {
        if self.is_map() { Some(Self::new(TUPLE, self.arguments.clone())) } else { self.content() }
    }
}

pub struct Inference<'a> {
    pub names: Names<'a>,
    steps: Cell<usize>,
}

impl<'a> Inference<'a> {
    pub fn new(names: Names<'a>) -> Self {
        Self { names, steps: Cell::new(0) }
    }

    fn step(&self) -> Option<()> {
        (self.steps.replace(self.steps.get() + 1) < MAX_STEPS).then_some(())
    }

    /// The fields and methods of a value, with those of the type that it dereferences to.
    pub fn members(&self, of: &Type) -> Vec<Found<'a>> {
        let target = self.associated(of, "Target");
        let mut members = self.names.members(&of.path);
        members.extend(target.iter().flat_map(|target| self.names.members(&target.path)));
        members.retain(|found| found.is_visible() && matches!(found.item.kind, Kind::Field | Kind::Method));
        members
    }

    /// An associated type, such as the `Output` of `Index`.
    pub fn associated(&self, of: &Type, name: &str) -> Option<Type> {
        let mut members = self.names.members(&of.path).into_iter();
        self.yielded(members.find(|found| found.item.kind == Kind::Alias && found.item.name == name)?)
    }

    pub fn member(&self, of: &Type, name: &str, kind: Kind) -> Option<Found<'a>> {
        self.members(of).into_iter().find(|found| found.item.name == name && found.item.kind == kind)
    }

    /// The item that a path in a cell names.
    pub fn resolve(&self, path: &ast::Path) -> Option<Found<'a>> {
        self.names.resolve(NOTEBOOK, &path_text(path))
    }

    /// The type of an item's value or result.
    fn yielded(&self, found: Found) -> Option<Type> {
        if found.item.kind == Kind::Type {
            return Some(Type::new(&found.path(), []));
        }
        let alias = SourceFile::parse(&format!("type T = {};", found.item.yields), Edition::Edition2024);
        self.written(&alias.syntax_node().descendants().find_map(ast::Type::cast)?, Some(found))
    }

    /// A type as the cell writes it, or as the declaration of `item` does.
    fn written(&self, written: &ast::Type, item: Option<Found>) -> Option<Type> {
        self.step()?;
        let children = || written.syntax().children().filter_map(ast::Type::cast);
        let inner = || self.written(&children().next()?, item);
        let path = match written {
            ast::Type::RefType(_) | ast::Type::ParenType(_) => return inner(),
            ast::Type::SliceType(_) | ast::Type::ArrayType(_) => return Some(Type::new(SEQUENCE, [inner()])),
            ast::Type::TupleType(_) => {
                return Some(Type::new(TUPLE, children().map(|part| self.written(&part, item))));
            }
            _ => written.syntax().descendants().find_map(ast::Path::cast)?,
        };
        let last = path.segment()?;
        if let Some(result) = last.ret_type() {
            return Some(Type::new(CLOSURE, [self.written(&result.ty()?, item)]));
        }
        let arguments = last.generic_arg_list().into_iter().flat_map(|list| list.generic_args());
        let arguments =
            arguments.filter_map(|argument| argument.syntax().children().find_map(ast::Type::cast));
        let arguments: Vec<_> = arguments.map(|argument| self.written(&argument, item)).collect();

        let (text, module) = (path_text(&path), item.map_or(NOTEBOOK, |found| &found.item.module));
        let name = text.rsplit("::").next().unwrap_or_default();
        let alias = self.names.resolve(module, &text).filter(|found| found.item.kind == Kind::Alias);
        match (name, self.names.scope(module, &text)) {
            ("Self", _) => Some(Type::new(item?.owner, arguments)),
            _ if alias.is_some() && arguments.is_empty() => self.yielded(alias?),
            (_, Some(path)) => Some(Type::new(&path, arguments)),
            ("Box" | "Rc" | "Arc" | "Ref" | "RefMut" | "MutexGuard" | "LazyLock", _) => {
                arguments.into_iter().next()?
            }
            // A type parameter.
            _ if name.len() == 1 => None,
            _ => Some(Type::new(name, arguments)),
        }
    }

    pub fn of(&self, expression: &ast::Expr) -> Option<Type> {
        use ast::Expr::*;
        self.step()?;
        let inner = || self.of(&expression.syntax().children().find_map(ast::Expr::cast)?);
        match expression {
            ParenExpr(_) | RefExpr(_) | PrefixExpr(_) => inner(),
            TryExpr(_) => inner()?.content(),
            Literal(_) | RangeExpr(_) => Some(Type::new("literal", [])),
            CastExpr(cast) => self.written(&cast.ty()?, None),
            BlockExpr(block) => self.of(&block.tail_expr()?),
            IfExpr(branches) => self.of(&branches.then_branch()?.tail_expr()?),
            ClosureExpr(closure) => Some(Type::new(CLOSURE, [self.of(&closure.body()?)])),
            ArrayExpr(_) => Some(Type::new(SEQUENCE, [inner()])),
            TupleExpr(tuple) => Some(Type::new(TUPLE, tuple.fields().map(|field| self.of(&field)))),
            RecordExpr(record) => self.yielded(self.resolve(&record.path()?)?),
            PathExpr(name) => self.of_name(&name.path()?),
            CallExpr(call) => self.of_call(call),
            MethodCallExpr(call) => self.of_method_call(call),
            FieldExpr(field) => {
                let (outer, name) = (inner()?, field.name_ref()?.to_string());
                match outer.path.as_str() {
                    TUPLE => outer.argument(name.parse().ok()?),
                    _ => self.yielded(self.member(&outer, &name, Kind::Field)?),
                }
            }
            IndexExpr(indexed) => match (inner()?, indexed.index()) {
                (list, Some(RangeExpr(_))) => Some(list),
                (list, _) => self.associated(&list, "Output").or_else(|| list.content()),
            },
            BinExpr(binary) if matches!(binary.op_kind()?, BinaryOp::ArithOp(_)) => {
                let left = inner();
                let right = || self.of(&binary.rhs()?).filter(Type::is_tensor);
                left.clone().filter(Type::is_tensor).or_else(right).or(left)
            }
            BinExpr(_) => Some(Type::new("bool", [])),
            _ => None,
        }
    }

    fn of_name(&self, path: &ast::Path) -> Option<Type> {
        let name = path.to_string();
        for local in locals::in_scope(path.syntax()) {
            if local.names().contains(&name) {
                return self.of_binding(&local.pattern, self.of_source(&local.source), &name);
            }
        }
        let found = self.resolve(path)?;
        let value = self.yielded(found);
        if matches!(found.item.kind, Kind::Function | Kind::Method) {
            Some(Type::new(CLOSURE, [value]))
        } else {
            value
        }
    }

    fn of_source(&self, source: &Source) -> Option<Type> {
        match source {
            Source::Written(written) => self.written(written, None),
            Source::Value(value) => self.of(value),
            Source::Element(sequence) => self.of(sequence)?.element(),
            Source::Unknown => None,
        }
    }

    /// The type of `name` in a `pattern` that matches a `whole`.
    fn of_binding(&self, pattern: &SyntaxNode, whole: Option<Type>, name: &str) -> Option<Type> {
        let mut parts = pattern.children().filter(|child| ast::Pat::can_cast(child.kind())).enumerate();
        let Some((index, part)) =
            parts.find(|(_, part)| locals::names_in(part).iter().any(|own| own == name))
        else {
            return whole.filter(|_| !ast::RecordPat::can_cast(pattern.kind()));
        };
        let inner = match ast::Pat::cast(pattern.clone())? {
            ast::Pat::TuplePat(_) | ast::Pat::TupleStructPat(_) => whole?.argument(index),
            ast::Pat::SlicePat(_) => whole?.content(),
            _ => whole,
        };
        self.of_binding(&part, inner, name)
    }

    fn of_call(&self, call: &ast::CallExpr) -> Option<Type> {
        let callee = call.expr()?;
        let argument = || self.of(&call.arg_list()?.args().last()?);
        match callee.to_string().as_str() {
            "Some" | "Ok" => return Some(Type::new("Option", [argument()])),
            "Box::new" | "Rc::new" | "Arc::new" => return argument(),
            _ => {}
        }
        match self.of(&callee)? {
            // Such as `no_grad`, which returns what its closure does.
            function if function.path == CLOSURE => {
                function.content().or_else(|| argument().filter(|last| last.path == CLOSURE)?.content())
            }
            constructor => Some(constructor),
        }
    }

    fn of_method_call(&self, call: &ast::MethodCallExpr) -> Option<Type> {
        let (receiver, name) = (self.of(&call.receiver()?)?, call.name_ref()?.to_string());
        if let Some(method) = self.member(&receiver, &name, Kind::Method) {
            return self.yielded(method);
        }
        let argument = || self.of(&call.arg_list()?.args().next()?);
        let sequence = |element| Some(Type::new(SEQUENCE, [element]));
        match name.as_str() {
            "clone" | "to_owned" | "to_vec" | "as_ref" | "as_mut" | "as_slice" | "cloned" | "copied"
            | "rev" | "skip" | "take" | "filter" | "step_by" | "ok" => Some(receiver),
            "unwrap" | "expect" | "unwrap_or" | "unwrap_or_else" | "unwrap_or_default" | "borrow"
            | "borrow_mut" => receiver.content(),
            "first" | "last" | "get" | "get_mut" | "pop" | "next" | "nth" | "find" | "lock" => {
                Some(Type::new("Option", [receiver.content()]))
            }
            "iter" | "iter_mut" | "into_iter" => sequence(receiver.element()),
            "values" | "values_mut" => sequence(receiver.content()),
            "enumerate" => sequence(Some(Type::new(TUPLE, [None, receiver.element()]))),
            "zip" => sequence(Some(Type::new(
                TUPLE,
                [receiver.element(), argument().and_then(|other| other.element())],
            ))),
            "map" => sequence(argument()?.content()),
            "collect" => sequence(receiver.element()),
            "fold" => argument(),
            _ => None,
        }
    }
}

/// The type of the operand that `before` ends with.
pub fn type_of(names: Names, before: &str) -> Option<Type> {
    // What comes earlier in its statement may not be Rust, as in `x @ y`.
    let tokens = Tokens::new(before);
    let start = tokens.operand_before(tokens.len());
    let statement = (0..start).rev().find(|&at| matches!(tokens.text(at), ";" | "{" | "}" | "|"));
    let kept = statement.map_or(0, |at| tokens.range(at).end);
    match Site::after(&format!("{} {} .", &before[..kept], tokens.slice(start..tokens.len())))?.context {
        Context::Value(value) => Inference::new(names).of(&value),
        _ => None,
    }
}

/// A path without its generic arguments, and with the type of its impl for `Self`.
pub fn path_text(path: &ast::Path) -> String {
    let name = |segment: ast::PathSegment| segment.name_ref().map(|name| name.to_string());
    let mut names: Vec<String> = path.segments().filter_map(name).collect();
    let own_type = path.syntax().ancestors().find_map(ast::Impl::cast).and_then(|block| block.self_ty());
    if let (Some(first), Some(own_type)) = (names.first_mut().filter(|first| *first == "Self"), own_type) {
        *first = own_type.to_string().split('<').next().unwrap_or_default().to_owned();
    }
    names.join("::")
}

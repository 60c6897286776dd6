//! Compiles each large function once. The first cell that calls it exports it, and later cells have only a stub
//! that jumps there. A small or generic function is compiled with each caller, so that it can be inlined.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::ast::{self, HasAttrs, HasGenericParams};
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken};

use crate::cell::syntax::loops;
use crate::cell::syntax::names::{self, Names};
use crate::cell::syntax::tree::Tree;
use crate::source::{Code, Edit};

/// Stands in a function's symbol for the identity of its definition and of all that this uses.
pub const FUNCTION_PLACEHOLDER: &str = "@@tensorbook-function-identity@@";

/// In tokens. A call costs nothing beside a function of this size,
const LARGE: usize = 200;
/// or beside one of this size that loops or allocates.
const MEDIUM: usize = 40;
const ALLOCATING: [&str; 7] = ["String", "Tensor", "clone", "collect", "format", "forward", "vec"];

/// The two other forms of a definition that has such functions.
#[derive(Clone, Debug)]
pub struct Linkable {
    pub exporting: Code,
    pub stub: Code,
    pub stub_mentions: Names,
}

impl Linkable {
    /// `edits` are those of the item's ordinary form, and `tokens` include those of its files.
    pub fn of(tree: &Tree, item: &SyntaxNode, edits: &[Edit], tokens: &[SyntaxToken]) -> Option<Self> {
        let (mut exports, mut stubs, mut bodies) = (edits.to_vec(), edits.to_vec(), Vec::new());
        for function in
            item.descendants().filter_map(ast::Fn::cast).filter(|function| can_link(function, item))
        {
            let (Some(body), Some(arguments)) = (function.body(), arguments(&function)) else { continue };
            if !is_worth_linking(function.syntax()) {
                continue;
            }
            let symbol = format!("tensorbook_function_{FUNCTION_PLACEHOLDER}_{}", bodies.len());
            exports.push(Edit::new(
                tree.span(function.syntax()).start(),
                &format!("#[unsafe(export_name = \"{symbol}\")] "),
            ));
            let mut stub = Edit::new(tree.span(body.syntax()), "");
            stub.code.glue(&jump(&symbol, &arguments));
            stubs.push(stub);
            bodies.push(body.syntax().clone());
        }
        if bodies.is_empty() {
            return None;
        }
        let with = |edits: &[Edit]| {
            let mut code = Code::default();
            code.copy(&tree.span(item), edits);
            code
        };
        let outside =
            tokens.iter().filter(|token| !token.parent_ancestors().any(|node| bodies.contains(&node)));
        Some(Self {
            exporting: with(&exports),
            stub: with(&stubs),
            stub_mentions: names::mentions(outside.cloned()),
        })
    }
}

/// The pointer's type is inferred, so that no signature has to be written a second time.
fn jump(symbol: &str, arguments: &[String]) -> String {
    let (types, arguments) = (vec!["_"; arguments.len()].join(", "), arguments.join(", "));
    format!(
        "{{ unsafe extern \"C\" {{ #[link_name = \"{symbol}\"] fn __tb_linked(); }} \
         let __tb_linked: fn({types}) -> _ = unsafe {{ ::core::mem::transmute(__tb_linked as *const ()) }}; \
         __tb_linked({arguments}) }}"
    )
}

fn arguments(function: &ast::Fn) -> Option<Vec<String>> {
    let list = function.param_list()?;
    let mut arguments = Vec::from_iter(list.self_param().map(|_| "self".to_owned()));
    for parameter in list.params() {
        let ast::Pat::IdentPat(pattern) = parameter.pat()? else { return None };
        let name =
            pattern.syntax().last_child().filter(|name| name.kind() == NAME && pattern.ref_token().is_none());
        arguments.push(name?.to_string());
    }
    Some(arguments)
}

/// Whether a function is one piece of machine code, with nothing special about how it is called.
fn can_link(function: &ast::Fn, item: &SyntaxNode) -> bool {
    let is_generic = |node: &SyntaxNode| {
        let parameters =
            ast::AnyHasGenericParams::cast(node.clone()).and_then(|owner| owner.generic_param_list());
        parameters.is_some_and(|list| list.type_or_const_params().next().is_some())
    };
    let node = function.syntax();
    let mut signature =
        node.children().filter(|part| part.kind() != BLOCK_EXPR).flat_map(|part| part.descendants());
    // A method's impl is around the item, and so is the function that a cell is parsed as.
    let mut outer = node
        .ancestors()
        .skip(1)
        .filter(|outer| item.text_range().contains_range(outer.text_range()) || outer.kind() == IMPL);
    !is_generic(node)
        && function.attrs().next().is_none()
        && function.const_token().or(function.async_token()).is_none()
        && function.abi().is_none()
        && !signature.any(|part| matches!(part.kind(), IMPL_TRAIT_TYPE | NEVER_TYPE | MACRO_TYPE))
        && !outer.any(|outer| {
            is_generic(&outer)
                || matches!(outer.kind(), TRAIT | STMT_LIST)
                || (outer.kind() == IMPL && outer.children().any(|child| child.kind() == ATTR))
        })
}

fn is_worth_linking(function: &SyntaxNode) -> bool {
    let size = names::tokens(function).count();
    let is_slow = function.descendants().any(|node| loops::is_loop(&node))
        || names::tokens(function).any(|token| ALLOCATING.contains(&token.text()));
    size >= if is_slow { MEDIUM } else { LARGE }
}

//! Statements that only load something with a dependency, such as `Tokenizer::from_file(path)?`.
//!
//! Such a call is generic over its path, so the cell compiles the crate's whole parser. To optimise that takes many
//! seconds, and saves a fraction of one.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, SyntaxNode, ast};

use super::{loops, macros, names};

const LOADERS: [&str; 4] = ["from_bytes", "from_file", "from_path", "from_pretrained"];
/// What takes no time, optimised or not.
const QUICK: [&str; 14] = [
    "as_str",
    "display",
    "expect",
    "format",
    "into",
    "is_ok",
    "join",
    "len",
    "map_err",
    "new",
    "ok",
    "println",
    "to_string",
    "unwrap",
];

/// Whether statements call a loader, and otherwise nothing that could take time.
pub fn only_load(statements: &[&SyntaxNode]) -> bool {
    let nodes: Vec<SyntaxNode> = statements.iter().flat_map(|statement| statement.descendants()).collect();
    let called: Vec<String> = nodes.iter().flat_map(called_names).collect();
    let is_cheap = |name: &String| name.starts_with(char::is_uppercase) || QUICK.contains(&name.as_str());
    !nodes.iter().any(loops::is_loop)
        && called.iter().any(|name| LOADERS.contains(&name.as_str()))
        && called
            .iter()
            .all(|name| LOADERS.contains(&name.as_str()) || is_cheap(name) || name.starts_with("get_"))
}

fn called_names(node: &SyntaxNode) -> Option<String> {
    match node.kind() {
        CALL_EXPR => {
            let path =
                node.first_child().and_then(ast::PathExpr::cast).and_then(|callee| callee.path()?.segment());
            Some(path.and_then(|segment| segment.name_ref()).map_or(String::new(), |name| name.to_string()))
        }
        METHOD_CALL_EXPR => Some(ast::MethodCallExpr::cast(node.clone())?.name_ref()?.to_string()),
        MACRO_CALL => Some(macros::macro_name(&ast::MacroCall::cast(node.clone())?)),
        // Among a macro's arguments, a name before a group is a call.
        TOKEN_TREE => names::tokens(node)
            .next()?
            .prev_token()
            .filter(|name| name.kind() == IDENT)
            .map(|name| name.to_string()),
        _ => None,
    }
}

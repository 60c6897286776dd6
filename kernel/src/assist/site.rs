//! A place in a cell where a name stands, or is being typed.

use ra_ap_syntax::ast::{self, HasModuleItem};
use ra_ap_syntax::{AstNode, Edition, SourceFile, SyntaxNode};

use super::locals::{self, Source};
use super::tokens::Tokens;

const MARKER: &str = "__tensorbook_cursor";

pub struct Site {
    /// The name's node, in a tree of the cell up to there.
    pub node: SyntaxNode,
    pub context: Context,
}

/// What the name follows.
pub enum Context {
    Value(ast::Expr),
    Path(ast::Path),
    Nothing,
}

impl Site {
    /// The place where `before` ends. `None` if a new name is being made there.
    pub fn after(before: &str) -> Option<Self> {
        let tokens = Tokens::new(before);
        // The parser does not look inside macro calls, so they are turned into calls and arrays.
        let mut plain = before.to_owned();
        for bang in (1..tokens.len()).filter(|&at| tokens.text(at) == "!" && tokens.is_name(at - 1)) {
            let blanked = match tokens.text(bang + 1) {
                "(" => tokens.range(bang),
                "[" => tokens.range(bang - 1).start..tokens.range(bang).end,
                _ => continue,
            };
            plain.replace_range(blanked.clone(), &" ".repeat(blanked.len()));
        }
        let text = format!("fn cell() {{ {plain}{MARKER}{} }}", tokens.closers(before.len()));
        let tree = SourceFile::parse(&text, Edition::Edition2024).syntax_node();
        let node =
            tree.descendants().filter_map(ast::NameRef::cast).find(|name| name.to_string() == MARKER)?;
        let outer = node.syntax().parent()?;
        let context = match ast::PathSegment::cast(outer.clone()) {
            Some(segment) => {
                let path = segment.parent_path();
                let list = path.syntax().ancestors().filter_map(ast::UseTree::cast).nth(1);
                path.qualifier().or_else(|| list?.path()).map_or(Context::Nothing, Context::Path)
            }
            None => outer.children().find_map(ast::Expr::cast).map_or(Context::Nothing, Context::Value),
        };
        Some(Self { node: node.syntax().clone(), context })
    }

    pub fn follows_value(&self) -> bool {
        matches!(self.context, Context::Value(_))
    }

    pub fn is_in_import(&self) -> bool {
        self.node.ancestors().any(|outer| ast::Use::can_cast(outer.kind()))
    }

    /// A function cannot see the notebook's variables.
    pub fn is_in_function(&self) -> bool {
        self.node.ancestors().filter_map(ast::Fn::cast).count() > 1
    }

    /// Statements that end where the name would stand, outside any bracket: evcxr explains no other place.
    pub fn flattened(&self) -> String {
        let cell =
            self.node.ancestors().last().and_then(SourceFile::cast).and_then(|file| file.items().next());
        let statements = cell.and_then(|cell| cell.syntax().descendants().find_map(ast::StmtList::cast));
        let items = statements.iter().flat_map(|list| list.syntax().children()).filter_map(ast::Item::cast);
        let mut text =
            String::from_iter(items.map(|item| format!("{item}\n")).filter(|item| !item.contains(MARKER)));
        for local in locals::in_scope(&self.node).iter().rev() {
            let pattern = if ast::SelfParam::can_cast(local.pattern.kind()) {
                "self".into()
            } else {
                local.pattern.to_string()
            };
            text += &match &local.source {
                Source::Written(written) => format!("let {pattern}: {written} = __unknown();\n"),
                Source::Value(value) => format!("let {pattern} = {value};\n"),
                Source::Element(sequence) => {
                    format!("let {pattern} = ({sequence}).into_iter().next().unwrap();\n")
                }
                Source::Unknown => String::new(),
            };
        }
        text += &match &self.context {
            Context::Value(value) => format!("{value}."),
            Context::Path(path) => format!("{path}::"),
            Context::Nothing => String::new(),
        };
        let tokens = Tokens::new(&text);
        let mut renamed = text.clone();
        for own in
            (0..tokens.len()).rev().filter(|&at| tokens.text(at) == "self" && tokens.enclosing(at).is_none())
        {
            renamed.replace_range(tokens.range(own), "__self");
        }
        renamed
    }
}

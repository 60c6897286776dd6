//! A trait's impl is one definition. An inherent one is a definition per method, so that a later cell can
//! replace one alone, and a cell compiles only those that it calls.

use ra_ap_syntax::ast::{self, HasAttrs, HasGenericParams};
use ra_ap_syntax::{AstNode, SyntaxNode, TextRange};

use super::definition::{Definition, Kind, name_of, one_line};
use crate::cell::syntax::names::{self, Names};
use crate::cell::syntax::tree::{ParseError, Tree};
use crate::source::Code;

pub fn from_impl(tree: &Tree, block: &ast::Impl) -> Result<Vec<Definition>, ParseError> {
    let types = block.trait_().into_iter().chain(block.self_ty());
    let types: Vec<SyntaxNode> = types.map(|ty| ty.syntax().clone()).collect();
    let header = &names::mentions(types.iter().flat_map(names::tokens)) - &parameters(block);
    let subject = types.iter().map(one_line).collect::<Vec<_>>().join(" for ");

    // An attribute may be a macro that needs to see all methods.
    let has_attribute = block.attrs().any(|attribute| attribute.simple_name().as_deref() != Some("allow"));
    let Some(list) = block.assoc_item_list().filter(|_| block.trait_().is_none() && !has_attribute) else {
        let definition = Definition::new(tree, block.syntax(), Kind::Block, format!("impl {subject}"))?;
        return Ok(vec![Definition { header, ..definition }]);
    };
    let before_list = TextRange::new(block.syntax().text_range().start(), list.syntax().text_range().start());
    let is_before_list = |token: &ra_ap_syntax::SyntaxToken| before_list.contains_range(token.text_range());
    let bounds = names::mentions(names::tokens(block.syntax()).take_while(is_before_list));
    let method = |item: ast::AssocItem| {
        let name = name_of(item.syntax());
        let title = format!("{subject}::{}", name.clone().unwrap_or_else(|| one_line(item.syntax())));
        let mut definition = Definition::new(tree, item.syntax(), Kind::Method, title)?;
        let in_impl = |code: &mut Code| {
            let body = std::mem::take(code);
            code.copy(&tree.span_of(before_list), []);
            code.glue("{");
            code.append(&body);
            code.glue("}");
        };
        in_impl(&mut definition.code);
        if let Some(linkable) = &mut definition.linkable {
            in_impl(&mut linkable.exporting);
            in_impl(&mut linkable.stub);
            linkable.stub_mentions.extend(bounds.clone());
        }
        definition.mentions.extend(bounds.clone());
        Ok(Definition { header: header.clone(), provides: name.into_iter().collect(), ..definition })
    };
    list.assoc_items().map(method).collect()
}

fn parameters(block: &ast::Impl) -> Names {
    let parameters = block.generic_param_list().into_iter().flat_map(|list| list.type_or_const_params());
    parameters.filter_map(|parameter| Some(parameter.name()?.text().to_string())).collect()
}

//! Help for those who know NumPy or PyTorch. rustc's own hints lead them to code that compiles and means
//! something else, as from `a.sum(0)` to `a.sum()`, so for tensors they are replaced by the right spelling.

mod calls;
mod operators;
mod spellings;

use std::ops::Range;

use crate::assist::index::{Kind, NOTEBOOK, Names};
use crate::assist::{Tokens, type_of};
use crate::source::snippet::{Message, Note};

/// Gives an error better help, if it is one that we know. `rust` is the source that the error points into.
pub fn improve(message: &mut Message, rust: &str, names: Names) {
    let Some((span, _)) = message.labels.first() else { return };
    // Of the errors with no code, only those of syntax are ours. The others say that a variable was lost.
    if message.code.is_empty() && !message.text.contains("expected") {
        return;
    }
    let tokens = Tokens::new(rust);
    let at = tokens.count_before(span.range.start);
    let is_about_tensors = message
        .labels
        .iter()
        .map(|label| &label.1)
        .chain([&message.text])
        .any(|text| text.contains("Tensor`"));
    let cell = Cell { tokens, names, is_about_tensors };
    let marked = at..cell.tokens.count_before(span.range.end).max(at + 1);
    let help = match message.code.as_str() {
        "E0425" | "E0434" => cell.variable_in_function(at, &message.code),
        _ => None,
    };
    let help = help.or_else(|| cell.operator(&message.code, marked)).or_else(|| cell.call(&message.code, at));
    if let Some(help) = help {
        message.notes = vec![Note::help(help)];
        // Labels hold suggestions too.
        message.labels.truncate(1);
        message
            .labels
            .iter_mut()
            .filter(|label| label.1.starts_with("help"))
            .for_each(|label| label.1.clear());
    }
}

/// The code that an error is in. Places in it are counted in tokens.
struct Cell<'a> {
    tokens: Tokens<'a>,
    names: Names<'a>,
    /// Whether the error names the type `Tensor`.
    is_about_tensors: bool,
}

impl Cell<'_> {
    /// Whether the operand that ends before `end` is a tensor, if that can be told.
    fn is_tensor(&self, end: usize) -> Option<bool> {
        let before = &self.tokens.code[..self.tokens.range(end.checked_sub(1)?).end];
        Some(type_of(self.names, before)?.is_tensor())
    }

    /// Where the tensor that ends before `end` starts, unless the operand there is known to be something else.
    fn tensor_before(&self, end: usize) -> Option<Range<usize>> {
        let operand = self.tokens.operand_before(end)..end;
        (!operand.is_empty() && self.is_tensor(end).unwrap_or(true)).then_some(operand)
    }

    fn variable_in_function(&self, at: usize, code: &str) -> Option<String> {
        let (tokens, name) = (&self.tokens, self.tokens.text(at));
        let function = tokens.open_at(tokens.range(at).start).find_map(|bracket| {
            let is_sibling = |&earlier: &usize| tokens.enclosing(earlier) == tokens.enclosing(bracket);
            let mut head =
                (0..bracket).rev().filter(is_sibling).take_while(|&at| !matches!(tokens.text(at), ";" | "}"));
            head.find(|&at| tokens.text(at) == "fn").filter(|_| tokens.text(bracket) == "{")
        })?;
        let earlier = self.names.resolve(NOTEBOOK, name).filter(|found| found.item.kind == Kind::Variable);
        let is_bound = |at: usize| {
            let statement = (0..at).rev().take_while(|&at| !matches!(tokens.text(at), "=" | ";" | "{" | "}"));
            tokens.text(at) == name
                && statement.into_iter().any(|at| tokens.text(at) == "let" && tokens.enclosing(at).is_none())
        };
        (code == "E0434" || earlier.is_some() || (0..tokens.len()).any(is_bound)).then(|| {
            let function = tokens.text(function + 1);
            format!(
                "`{name}` is a variable of the notebook, and a `fn` cannot see those. Give `{function}` a parameter \
                 `{name}`, or make it a closure: `let {function} = move |…| …;`"
            )
        })
    }
}

fn write(spelling: &str) -> String {
    format!("write `{spelling}`")
}

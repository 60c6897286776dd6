//! Completion and inspection. evcxr is shown the whole notebook as one cell: its dependencies, its
//! definitions, a typed `let` for each variable, and then the cell that is being edited.

use std::ops::Range;

use super::commands::{self, COMMANDS};
use super::state::Notebook;
use super::vars;
use crate::assist::messages::{Answer, Question, Topic};
use crate::cell;
use crate::jupyter::{Completions, Deferred, Forms, plain};

pub fn complete(notebook: &Notebook, code: &str, cursor: usize) -> Deferred<Completions> {
    let start = word_start(code, cursor);
    let rust_start = commands::split(code).1;
    if rust_start > 0 && cursor <= rust_start {
        let start = code[..cursor].rfind('\n').map_or(0, |newline| newline + 1);
        let names =
            COMMANDS.iter().map(|command| command.name).filter(|name| name.starts_with(&code[start..cursor]));
        let matches = names.map(|name| (name.to_owned(), "magic".to_owned())).collect();
        return Box::new(move || Completions { replaces: start..cursor, matches });
    }

    let variables = notebook.variables.iter().map(|(name, _)| (name.clone(), "variable".to_owned()));
    let defined =
        notebook.definitions.iter().filter_map(|d| Some((d.name.clone()?, "definition".to_owned())));
    let is_member = code[..start].ends_with(['.', ':']);
    let own_names =
        variables.chain(defined).filter(|(name, _)| !is_member && name.starts_with(&code[start..cursor]));
    let own_names = Completions { replaces: start..cursor, matches: own_names.collect() };

    let (context, rust) = (context(notebook), &code[rust_start..]);
    let question = Question {
        topic: Topic::Completions,
        cursor: context.len() + cursor - rust_start,
        code: format!("{context}{rust}{}", cell::open_brackets(rust)),
    };
    let (assist, problem) = (notebook.assist.clone(), notebook.assist_problem.clone());
    Box::new(move || match assist.ask(question) {
        Ok(Answer::Completions { replaces, mut matches }) if !matches.is_empty() => {
            let in_cell = |offset: usize| (offset + rust_start).saturating_sub(context.len());
            // Snippets rewrite more than the word, which Jupyter cannot do.
            matches.retain(|(_, kind)| kind != "snippet");
            Completions { replaces: in_cell(replaces.start)..in_cell(replaces.end), matches }
        }
        Ok(_) => own_names,
        Err(error) => {
            problem.get_or_init(|| format!("{error:#}"));
            own_names
        }
    })
}

pub fn inspect(notebook: &mut Notebook, code: &str, cursor: usize) -> Deferred<Option<Forms>> {
    let Some(word) = subject(code, cursor) else { return Box::new(|| None) };
    let is_member = code[..word.start].ends_with(['.', ':']);
    if !is_member && let Some(description) = vars::describe(notebook, &code[word.clone()]) {
        return Box::new(|| Some(description));
    }
    let rust = &code[commands::split(code).1.min(word.start)..];
    let before = &rust[..rust.len() - (code.len() - word.end)];
    // evcxr looks at the end of the code, and wants a `(` there for a method.
    let is_call = code[word.end..].starts_with('(');
    let code = format!("{}{before}{}", context(notebook), if is_call { "(" } else { "" });
    let question = Question { topic: Topic::Documentation, cursor: code.len(), code };
    let assist = notebook.assist.clone();
    Box::new(move || match assist.ask(question) {
        Ok(Answer::Documentation { text, html }) => {
            Some([plain(text), vec![("text/html".to_owned(), html)]].concat())
        }
        Ok(_) => None,
        Err(error) => Some(plain(format!("No documentation: {error:#}"))),
    })
}

/// The word at the cursor, or else the function whose arguments the cursor is among.
fn subject(code: &str, cursor: usize) -> Option<Range<usize>> {
    let end = code[cursor..].find(|c| !is_in_word(c)).map_or(code.len(), |length| cursor + length);
    let word = word_start(code, cursor)..end;
    if code[word.clone()].starts_with(|c: char| !c.is_ascii_digit()) {
        return Some(word);
    }
    let mut depth = 0;
    let (call, _) = code[..cursor].char_indices().rev().find(|&(_, c)| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth < 0
    })?;
    let end = code[..call].trim_end_matches('!').len();
    Some(word_start(code, end)..end).filter(|word| !word.is_empty())
}

fn word_start(code: &str, cursor: usize) -> usize {
    code[..cursor].trim_end_matches(is_in_word).len()
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn context(notebook: &Notebook) -> String {
    let mut context =
        format!(":dep tensorbook = {{ path = {:?}, default-features = false }}\n", notebook.library_source);
    context += &notebook.dependencies.commands();
    context += "use tensorbook::prelude::*;\nuse tensorbook::plotters;\n";
    for definition in notebook.definitions.iter() {
        context += definition.code.text();
        context += "\n";
    }
    for (name, variable) in notebook.variables.iter() {
        context += &format!("let mut {name}: {} = __unknown();\n", variable.type_text);
    }
    context
}

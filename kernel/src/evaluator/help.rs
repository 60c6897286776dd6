//! Completion, documentation and hints, from what the notebook holds. The index answers at once. What it does
//! not know goes to evcxr, which is shown the whole notebook as one cell.

use std::ops::Range;
use std::time::Duration;

use super::commands::{self, COMMANDS};
use super::failure::Failure;
use super::state::Notebook;
use super::vars;
use crate::assist::index::{self, Found, Names};
use crate::assist::messages::{Answer, Question, Topic};
use crate::assist::{self, Site, Tokens, document};
use crate::jupyter::{Completions, Deferred, Forms, plain};
use crate::{cell, hints};

/// JupyterLab drops an answer that takes a second.
const KEY_PATIENCE: Duration = Duration::from_millis(700);
/// A cell can wait for evcxr to start.
const CELL_PATIENCE: Duration = Duration::from_mins(2);
/// A longer cell is data, and gets no help.
const SIZE_LIMIT: usize = 256 << 10;
/// The commands whose argument is Rust.
const TAKE_RUST: &[&str] = &[":timeit", ":type", ":t", ":doc"];

pub fn complete(notebook: &Notebook, code: &str, cursor: usize) -> Deferred<Completions> {
    let start = code[..cursor].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
    let (rust, typed) = (rust_of(code), &code[start..cursor]);
    let now = |replaces, matches| -> Deferred<_> { Box::new(move || Completions { replaces, matches }) };
    let command = commands::split(code).0.into_iter().find(|line| line.start <= cursor && cursor <= line.end);
    let line = command.map_or("", |line| &code[line.start..cursor]);
    if !line.is_empty() && !line.split_once(' ').is_some_and(|(name, _)| TAKE_RUST.contains(&name)) {
        let names = COMMANDS.iter().map(|command| command.name).filter(|name| name.starts_with(line));
        return now(
            cursor - line.len()..cursor,
            names.map(|name| (name.to_owned(), "magic".to_owned())).collect(),
        );
    }
    let is_code = code.len() <= SIZE_LIMIT && !Tokens::new(&rust).is_in_prose(cursor);
    let Some(site) = is_code.then(|| Site::after(&rust[..start])).flatten() else {
        return now(start..cursor, Vec::new());
    };
    let is_search = line.strip_prefix(":doc").is_some_and(|name| name.trim_start() == typed);
    let known = with_names(notebook, &rust, |names| match is_search {
        true => Some(assist::documented_names(names, typed)),
        false => assist::completions(names, &site, typed),
    });
    if let Some(matches) = known {
        return now(start..cursor, matches);
    }

    let code = format!("{}{}{typed}", context(notebook), site.flattened());
    let question = Question { topic: Topic::Completions, cursor: code.len(), code };
    let (assist, problem) = (notebook.assist.clone(), notebook.assist_problem.clone());
    Box::new(move || {
        let matches = match assist.ask(question, KEY_PATIENCE) {
            // Snippets rewrite more than the word, which Jupyter cannot do.
            Ok(Some(Answer::Completions(found))) => {
                found.into_iter().filter(|(_, kind)| kind != "snippet").collect()
            }
            Ok(_) => Vec::new(),
            Err(error) => {
                problem.get_or_init(|| format!("{error:#}"));
                Vec::new()
            }
        };
        Completions { replaces: start..cursor, matches }
    })
}

/// Shift-Tab: the name at the cursor, or else the call that the cursor is in.
pub fn inspect(notebook: &mut Notebook, code: &str, cursor: usize) -> Deferred<Option<Forms>> {
    inspect_within(notebook, code, cursor, KEY_PATIENCE)
}

/// `:doc`, which also finds a method without its type, and a type without its module.
pub fn doc(notebook: &mut Notebook, name: &str) -> Forms {
    let path = name.trim_end_matches(['!', '(', ')']);
    let is_variable = notebook.variables.get(name).is_some();
    let found = with_names(notebook, "", |names| {
        let mut found = document::search(names, path);
        if found.iter().any(|found| found.item.kind == index::Kind::Macro) && name.ends_with('!') {
            found.retain(|found| found.item.kind == index::Kind::Macro);
        }
        (!found.is_empty() && !is_variable).then(|| markdown(names, &found))
    });
    let found = found.map(|text| forms("", &text));
    let found = found.or_else(|| inspect_within(notebook, name, name.len(), CELL_PATIENCE)());
    found.unwrap_or_else(|| plain("No documentation found"))
}

fn inspect_within(
    notebook: &mut Notebook,
    code: &str,
    cursor: usize,
    patience: Duration,
) -> Deferred<Option<Forms>> {
    if code.len() > SIZE_LIMIT {
        return Box::new(|| None);
    }
    let rust = rust_of(code);
    let tokens = Tokens::new(&rust);
    let mut subjects = document::calls_at(&tokens, cursor);
    let mut variable = String::new();
    if let Some(at) = document::name_at(&tokens, cursor) {
        let is_called = matches!(tokens.text(at + 1), "(" | "!" | ":");
        let is_plain = !is_called && !matches!(tokens.before(at), "." | ":");
        let described = is_plain.then(|| vars::describe(notebook, tokens.text(at))).flatten();
        variable = described.into_iter().flatten().map(|(_, text)| text).collect();
        // An argument that is a variable, or the placeholder that a completion left, is not what is asked about.
        let is_argument = is_plain && tokens.text(at).starts_with(char::is_lowercase) && !subjects.is_empty();
        if variable.is_empty() && !is_argument {
            subjects.insert(0, at);
        }
    }
    let Some(&subject) = subjects.first() else {
        return Box::new(move || (!variable.is_empty()).then(|| plain(variable)));
    };
    let name = tokens.range(subject);
    let known = with_names(notebook, &rust, |names| {
        Some(markdown(names, &[document::find(names, &rust, name.clone())?]))
    });
    if let Some(text) = known {
        return Box::new(move || Some(forms(&variable, &text)));
    }

    let question = question_about(notebook, &rust, name, tokens.text(subject + 1));
    let assist = notebook.assist.clone();
    Box::new(move || match question.map(|question| assist.ask(question, patience)) {
        Some(Ok(Some(Answer::Documentation { text, html }))) if variable.is_empty() => {
            Some([plain(text), vec![("text/html".to_owned(), html)]].concat())
        }
        Some(Ok(Some(Answer::Documentation { text, .. }))) => Some(plain(format!("{variable}\n\n{text}"))),
        _ if !variable.is_empty() => Some(plain(variable)),
        Some(Ok(None)) => {
            Some(plain("The docs of std and of dependencies are still loading: ask again in a few seconds."))
        }
        Some(Err(error)) => Some(plain(format!("No documentation: {error:#}"))),
        _ => None,
    })
}

/// evcxr looks at the end of the code, and wants a `(` there for a method.
fn question_about(notebook: &Notebook, rust: &str, name: Range<usize>, next: &str) -> Option<Question> {
    let site = Site::after(&rust[..name.start])?;
    let ending = match next {
        "(" | ":" if site.follows_value() => "(",
        "!" => "!(",
        _ => "",
    };
    let code = format!("{}{}{}{ending}", context(notebook), site.flattened(), &rust[name]);
    Some(Question { topic: Topic::Documentation, cursor: code.len(), code })
}

/// Gives compile errors the help that users of NumPy and PyTorch need.
pub fn add_hints(notebook: &Notebook, mut failure: Failure) -> Failure {
    if failure.reply.ename != "CompileError" {
        return failure;
    }
    for message in failure.messages.iter_mut().take(super::failure::MESSAGE_LIMIT) {
        let source =
            message.labels.first().map(|(span, _)| &span.source.text).filter(|text| text.len() <= SIZE_LIMIT);
        if let Some(rust) = source.map(|text| rust_of(text)) {
            with_names(notebook, &rust, |names| hints::improve(message, &rust, names));
        }
    }
    Failure::new(&failure.reply.ename, &failure.messages)
}

fn markdown(names: Names, found: &[Found]) -> String {
    Vec::from_iter(found.iter().map(|found| document::markdown(names, *found))).join("\n\n")
}

/// Docs in Markdown, after a `variable`'s description if there is one.
fn forms(variable: &str, markdown: &str) -> Forms {
    let markdown = if variable.is_empty() {
        markdown.to_owned()
    } else {
        format!("```text\n{variable}\n```\n\n{markdown}")
    };
    let text = Vec::from_iter(markdown.lines().filter(|line| !line.starts_with("```"))).join("\n");
    [plain(text), vec![("text/markdown".to_owned(), markdown)]].concat()
}

/// A cell with its commands blanked out, so that offsets stay. An argument that is Rust becomes a statement.
fn rust_of(code: &str) -> String {
    let mut rust = code.to_owned();
    for line in commands::split(code).0 {
        let name = code[line.clone()].split(' ').next().filter(|name| TAKE_RUST.contains(name));
        let len = name.map_or(line.len(), str::len);
        rust.replace_range(line.start..line.start + len, &" ".repeat(len));
        if code[line.end..].starts_with('\n') {
            rust.replace_range(line.end..line.end + 1, ";");
        }
    }
    rust
}

/// Lends all that a cell with the text `rust` can name.
fn with_names<R>(notebook: &Notebook, rust: &str, work: impl FnOnce(Names) -> R) -> R {
    let (library, cell) = (notebook.assist.library(), format!("{rust}\n{}", cell::open_brackets(rust)));
    let own = index::of_notebook(library, &definitions(notebook), &variables(notebook), &cell);
    work(Names { library, notebook: &own })
}

fn definitions(notebook: &Notebook) -> String {
    let own = notebook.definitions.iter().map(|definition| format!("{}\n", definition.code.text()));
    format!("use tensorbook::prelude::*;\nuse tensorbook::plotters;\n{}", String::from_iter(own))
}

/// The name and type of each.
fn variables(notebook: &Notebook) -> Vec<(String, String)> {
    let written = |text: &str| if cell::is_nameable(text) { text } else { "_" }.to_owned();
    notebook.variables.iter().map(|(name, variable)| (name.clone(), written(&variable.type_text))).collect()
}

/// The notebook so far, as a cell for evcxr.
fn context(notebook: &Notebook) -> String {
    let mut context =
        format!(":dep tensorbook = {{ path = {:?}, default-features = false }}\n", notebook.library_source);
    context += &notebook.dependencies.commands();
    context += &definitions(notebook);
    for (name, written) in variables(notebook) {
        context += &format!("let mut {name}: {written} = __unknown();\n");
    }
    context
}

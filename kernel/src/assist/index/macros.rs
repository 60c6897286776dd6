//! Expands `macro_rules!`, which declares most of the library's methods. There is no hygiene, and a
//! fragment such as a type ends at the first token that may follow one.

use std::collections::HashMap;

use ra_ap_parser::{Edition, LexedStr, SyntaxKind};

/// Pairs of a pattern and its expansion.
pub struct Macro(Vec<(Vec<Tree>, Vec<Tree>)>);

/// A token, or brackets with what is between them.
#[derive(Clone)]
struct Tree {
    kind: SyntaxKind,
    text: String,
    follows_space: bool,
    inner: Vec<Tree>,
}

#[derive(Clone)]
enum Binding {
    One(Vec<Tree>),
    Repeated(Vec<Binding>),
}

type Bindings = HashMap<String, Binding>;

/// `$(body) separator operator`
struct Repetition<'a> {
    body: &'a [Tree],
    separator: Option<&'a Tree>,
    operator: &'a str,
}

impl Macro {
    /// `body` is all between the macro's outer brackets, and those.
    pub fn new(body: &str) -> Self {
        let groups: Vec<Tree> =
            inside(body).into_iter().filter(|tree| closer(&tree.text).is_some()).collect();
        Self(groups.chunks_exact(2).map(|rule| (rule[0].inner.clone(), rule[1].inner.clone())).collect())
    }

    pub fn expand(&self, arguments: &str) -> Option<String> {
        let arguments = inside(arguments);
        self.0.iter().find_map(|(pattern, expansion)| {
            let (mut bindings, mut text) = (Bindings::new(), String::new());
            take(pattern, &arguments, &mut bindings).filter(|rest| rest.is_empty())?;
            write(expansion, &bindings, &mut text);
            Some(text)
        })
    }
}

fn closer(opener: &str) -> Option<&'static str> {
    [("(", ")"), ("[", "]"), ("{", "}")].into_iter().find(|pair| pair.0 == opener).map(|pair| pair.1)
}

/// The trees inside the brackets that `text` starts with. Doc comments become attributes, as in rustc.
fn inside(text: &str) -> Vec<Tree> {
    let lexed = LexedStr::new(Edition::Edition2024, text);
    let mut open: Vec<Tree> = Vec::new();
    for at in 0..lexed.len() {
        let (kind, text) = (lexed.kind(at), lexed.text(at));
        let follows_space = at > 0 && lexed.kind(at - 1).is_trivia();
        let tree = Tree { kind, text: text.to_owned(), follows_space, inner: Vec::new() };
        let finished = match text.strip_prefix("///") {
            Some(line) => inside(&format!("( #[doc = {line:?}])")),
            None if kind.is_trivia() => continue,
            None if closer(text).is_some() => {
                open.push(tree);
                continue;
            }
            None if matches!(text, ")" | "]" | "}") && open.len() == 1 => break,
            None if matches!(text, ")" | "]" | "}") => Vec::from_iter(open.pop()),
            None => vec![tree],
        };
        if let Some(outer) = open.last_mut() {
            outer.inner.extend(finished);
        }
    }
    open.into_iter().next().map_or_else(Vec::new, |outermost| outermost.inner)
}

impl<'a> Repetition<'a> {
    /// The one that `trees` starts with, and what follows it.
    fn at(trees: &'a [Tree]) -> Option<(Self, &'a [Tree])> {
        let [dollar, group, rest @ ..] = trees else { return None };
        let at = rest.iter().take(2).position(|tree| matches!(tree.text.as_str(), "*" | "+" | "?"))?;
        let repetition = Self { body: &group.inner, separator: rest[..at].first(), operator: &rest[at].text };
        (dollar.text == "$" && group.text == "(").then_some((repetition, &rest[at + 1..]))
    }
}

/// Matches `pattern` at the start of `input`, and returns the rest.
fn take<'a>(mut pattern: &[Tree], mut input: &'a [Tree], bindings: &mut Bindings) -> Option<&'a [Tree]> {
    while let [first, after @ ..] = pattern {
        if let Some((repetition, after)) = Repetition::at(pattern) {
            input = take_repeated(&repetition, input, bindings)?;
            pattern = after;
        } else if let ("$", [name, _colon, fragment, after @ ..]) = (first.text.as_str(), after) {
            let (taken, rest) = input.split_at(fragment_len(&fragment.text, input)?);
            bindings.insert(name.text.clone(), Binding::One(taken.to_vec()));
            (pattern, input) = (after, rest);
        } else {
            let (given, rest) = input.split_first().filter(|(given, _)| given.text == first.text)?;
            take(&first.inner, &given.inner, bindings).filter(|left| left.is_empty())?;
            (pattern, input) = (after, rest);
        }
    }
    Some(input)
}

fn take_repeated<'a>(
    repetition: &Repetition,
    mut input: &'a [Tree],
    bindings: &mut Bindings,
) -> Option<&'a [Tree]> {
    let mut rounds = Vec::new();
    while rounds.is_empty() || repetition.operator != "?" {
        let start = match (repetition.separator, input) {
            (Some(separator), [next, rest @ ..]) if !rounds.is_empty() && next.text == separator.text => rest,
            (Some(_), _) if !rounds.is_empty() => break,
            _ => input,
        };
        let mut round = Bindings::new();
        match take(repetition.body, start, &mut round) {
            Some(rest) if rest.len() < input.len() => input = rest,
            _ => break,
        }
        rounds.push(round);
    }
    for name in variables(repetition.body) {
        let own = rounds.iter().filter_map(|round| round.get(name).cloned());
        bindings.insert(name.to_owned(), Binding::Repeated(own.collect()));
    }
    (repetition.operator != "+" || !rounds.is_empty()).then_some(input)
}

/// How many trees of `input` make one fragment of a kind such as `ident` or `ty`.
fn fragment_len(kind: &str, input: &[Tree]) -> Option<usize> {
    let text = |at: usize| input.get(at).map_or("", |tree| &tree.text);
    let len = match kind {
        "vis" => return Some(if text(0) != "pub" { 0 } else { 1 + usize::from(text(1) == "(") }),
        "ident" => usize::from(text(0).starts_with(|c: char| c.is_alphabetic() || c == '_')),
        "literal" => usize::from(input.first()?.kind.is_literal() || matches!(text(0), "true" | "false")),
        "tt" | "block" | "lifetime" => input.len().min(1),
        "item" => 1 + input.iter().position(|tree| matches!(tree.text.as_str(), ";" | "{"))?,
        _ => {
            let (is_type, mut angles) = (matches!(kind, "ty" | "path"), 0usize);
            let ends = |at: &usize| match text(*at) {
                "<" | ">" if is_type => {
                    angles = if text(*at) == "<" { angles + 1 } else { angles.saturating_sub(1) };
                    false
                }
                "," | ";" => angles == 0,
                "=" => angles == 0 && (is_type || text(at + 1) == ">"),
                other => is_type && matches!(other, "{" | "|" | "as" | "where"),
            };
            (0..input.len()).find(ends).unwrap_or(input.len())
        }
    };
    (len > 0).then_some(len)
}

fn variables(trees: &[Tree]) -> Vec<&str> {
    let own = trees.windows(2).filter(|pair| pair[0].text == "$" && pair[1].text != "(");
    own.map(|pair| pair[1].text.as_str())
        .chain(trees.iter().flat_map(|tree| variables(&tree.inner)))
        .collect()
}

fn write(mut trees: &[Tree], bindings: &Bindings, text: &mut String) {
    while let [first, after @ ..] = trees {
        if first.follows_space {
            text.push(' ');
        }
        trees = if let Some((repetition, after)) = Repetition::at(trees) {
            write_repeated(&repetition, bindings, text);
            after
        } else if let ("$", [name, after @ ..]) = (first.text.as_str(), after) {
            match bindings.get(&name.text) {
                Some(Binding::One(bound)) => {
                    let mut inserted = String::new();
                    write(bound, &Bindings::new(), &mut inserted);
                    text.push_str(inserted.trim_start());
                }
                _ => text.push_str(&name.text),
            }
            after
        } else {
            text.push_str(&first.text);
            write(&first.inner, bindings, text);
            text.push_str(closer(&first.text).unwrap_or_default());
            after
        };
    }
}

fn write_repeated(repetition: &Repetition, bindings: &Bindings, text: &mut String) {
    let used: Vec<_> =
        variables(repetition.body).into_iter().filter_map(|name| bindings.get_key_value(name)).collect();
    let count = |(_, bound): &(_, &Binding)| {
        if let Binding::Repeated(rounds) = bound { Some(rounds.len()) } else { None }
    };
    for round in 0..used.iter().filter_map(count).min().unwrap_or(0) {
        let mut inner = Bindings::new();
        for &(name, bound) in &used {
            let bound = if let Binding::Repeated(rounds) = bound { &rounds[round] } else { bound };
            inner.insert(name.clone(), bound.clone());
        }
        if round > 0 {
            text.push_str(repetition.separator.map_or("", |separator| &separator.text));
            text.push_str(if repetition.body[0].text == "," { "" } else { " " });
        }
        write(repetition.body, &inner, text);
    }
}

//! Plans and generated code, with no compiler and no worker. `UPDATE_EXPECT=1 cargo test` rewrites the snapshots.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use expect_test::{expect, expect_file};

use super::plan::Move;
use super::*;
use crate::protocol::Held;
use crate::source::{Source, Span};

#[derive(Default)]
struct Notebook {
    definitions: Definitions,
    variables: Variables,
}

impl Notebook {
    /// Adopts a cell's definitions, and plans it as if rustc had taught what `teach` says.
    fn plan(&mut self, text: &str, teach: impl FnOnce(&mut Findings)) -> (Plan, Unit) {
        let source = Arc::new(Source { name: "cell".to_owned(), text: text.to_owned() });
        let span = Span { source, range: 0..text.len() };
        let cell = Cell::parse(span, Ending::Show, Path::new("."), &self.definitions).unwrap();
        self.definitions = self.definitions.with(&cell.definitions);
        let setting = Setting {
            definitions: &self.definitions,
            variables: &self.variables,
            dependencies: &|_| String::new(),
            opt_level: "3",
            is_loaded: &|_| false,
            tokio: None,
        };
        let mut findings = Findings::default();
        teach(&mut findings);
        let plan = Plan::new(&cell, &setting, &findings);
        let unit = generate(&cell, &setting, &findings, &plan);
        (plan, unit)
    }

    /// Records a cell as run, with these types for the variables that it makes.
    fn run(&mut self, text: &str, types: &[&str], teach: impl FnOnce(&mut Findings)) {
        let (plan, _) = self.plan(text, teach);
        let mut types = types.iter().map(|ty| (*ty).to_owned());
        let hold = |binding: &plan::Binding| {
            let type_name = match binding.earlier() {
                Some(variable) => variable.type_text.clone(),
                None if binding.name.is_empty() => return None,
                None => types.next()?,
            };
            Some(Held { type_name, is_tensor: false, has_value: binding.state.has_value })
        };
        let run = Run {
            name: "cell",
            held: &plan.bindings.iter().map(hold).collect::<Vec<_>>(),
            plan: &plan,
            definitions: &self.definitions,
            types: Default::default(),
            private: &BTreeSet::new(),
            started: plan.statements.len(),
            has_failed: false,
        };
        record(&run, &mut self.variables);
    }

    /// The variables that a cell's definitions would drop.
    fn dropped_by(&mut self, text: &str) -> Vec<String> {
        let earlier = self.definitions.clone();
        self.plan(text, |_| {});
        let edited = std::mem::replace(&mut self.definitions, earlier);
        self.variables.outdated_by(&edited).into_iter().map(|(variable, _)| variable.name).collect()
    }
}

/// Each statement, with how it gets at its variables.
fn outline(plan: &Plan) -> String {
    let line = |planned: &plan::Planned| {
        let uses = planned
            .uses
            .iter()
            .map(|used| format!(" {}:{:?}", plan.bindings[used.binding].name, used.access));
        format!("{} //{}\n", planned.statement.node, String::from_iter(uses))
    };
    plan.statements.iter().map(line).collect()
}

fn lends(position: usize) -> impl FnOnce(&mut Findings) {
    move |findings| findings.statements.lending = BTreeSet::from([position])
}

#[test]
fn a_statement_that_uses_a_variable_is_a_closure() {
    let mut notebook = Notebook::default();
    notebook.run(
        "let a = String::new(); let unused = 1u8; fn unused_too() {}",
        &["std::string::String", "u8"],
        |_| {},
    );
    let (_, unit) = notebook.plan("let b = a.len(); b + 1", |_| {});
    expect_file!["snapshots/plain.txt"].assert_eq(unit.code.text());
}

#[test]
fn a_cell_that_names_an_owner_is_checked_after_its_borrowers() {
    let mut notebook = Notebook::default();
    notebook.run("let mut v = vec![1u8];", &["std::vec::Vec<u8>"], |_| {});
    notebook.run("let first = &v[0];", &["&u8"], lends(0));
    assert!(!notebook.plan("1 + 1", |_| {}).0.is_checked);
    expect_file!["snapshots/owner.txt"].assert_eq(notebook.plan("v.push(2);", |_| {}).1.code.text());
}

#[test]
fn a_closure_gets_its_type_from_the_statement_that_made_it() {
    let mut notebook = Notebook::default();
    notebook.run("let k = 2u8; let f = move |x: u8| x * k;", &["u8", "notebook::{{closure}}"], |_| {});
    expect_file!["snapshots/closure.txt"].assert_eq(notebook.plan("f(3)", |_| {}).1.code.text());
}

#[test]
fn a_loop_takes_its_variables_as_locals_unless_something_points_to_them() {
    let cell =
        "let mut n = 0; let c = Cell::new(1); let r = &c; for _ in 0..9 { n += r.get() + c.get(); } drop(c);";
    let (plan, _) = Notebook::default().plan(cell, |findings| {
        findings.statements.lending.insert(2);
        findings.statements.moves.insert((4, 3), Move::Whole);
    });
    expect![[r#"
        let mut n = 0; //
        let c = Cell::new(1); //
        let r = &c; // c:InPlace
        for _ in 0..9 { n += r.get() + c.get(); } // n:Borrowed c:InPlace r:Borrowed
        drop(c); // c:Moved
    "#]]
    .assert_eq(&outline(&plan));
}

#[test]
fn a_let_runs_again_only_while_nothing_has_changed_it() {
    let mut notebook = Notebook::default();
    notebook.run("let n = 1; let m = n + 1; let mut count = 0; let read = input();", &["i32"; 4], |_| {});
    notebook.run("count += input();", &[], |_| {});
    let reopen =
        |findings: &mut Findings| findings.reopened.extend(["m", "count", "read"].map(str::to_owned));
    expect![[r#"
        let n = 1; //
        let m = n + 1; // n:InPlace
        (m, count, read) // count:InPlace read:InPlace m:InPlace
    "#]]
    .assert_eq(&outline(&notebook.plan("(m, count, read)", reopen).0));
}

#[test]
fn a_hidden_owner_is_dropped_with_its_last_borrower() {
    let mut notebook = Notebook::default();
    notebook.run("let text = String::new();", &["std::string::String"], |_| {});
    let owner = notebook.variables.get("text").unwrap().id;
    notebook.run("let text = text.trim();", &["&str"], lends(0));
    assert!(!notebook.variables.take_garbage().contains(&owner));
    notebook.run("let text = 0u8;", &["u8"], |_| {});
    assert!(notebook.variables.take_garbage().contains(&owner));
}

#[test]
fn an_edit_drops_just_the_values_that_depend_on_it() {
    let mut notebook = Notebook::default();
    let cell =
        "const N: usize = 1; #[derive(Hash)] struct Key([u8; N]); struct Other; fn act(x: u8) -> u8 { x }
        let key = Key([0]); let set = make(); let other = Other; let f = |x| act(x);";
    notebook.run(cell, &["Key", "std::collections::HashSet<Key>", "Other", "{{closure}}"], |_| {});
    assert_eq!(notebook.dropped_by("const N: usize = 2;"), ["key", "set"]);
    assert_eq!(notebook.dropped_by("#[derive(Debug)] struct Key([u8; N]);"), ["set"]);
    assert_eq!(notebook.dropped_by("fn act(x: u16) -> u16 { x }"), ["f"]);
    assert_eq!(notebook.dropped_by("fn act(x: u8) -> u8 { x + 1 } impl Other { fn new() {} }"), [""; 0]);
}

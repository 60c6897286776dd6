//! Who solved what, by the verdicts that are saved in students' notebooks. Nothing is run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::{find, has_tag};
use crate::runner::document::{Cell, Notebook};
use crate::runner::output::Output;

/// Of several attempts at one exercise, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Missing,
    NotAttempted,
    Error,
    NotYet,
    Correct,
}

impl Verdict {
    const ALL: [Self; 5] = [Self::Correct, Self::NotYet, Self::Error, Self::NotAttempted, Self::Missing];

    fn of(cell: &Cell) -> Self {
        let mut verdict = Self::NotAttempted;
        for output in &cell.outputs {
            match output {
                Output::Error { .. } => return Self::Error,
                Output::ExecuteResult { .. } if output.text().trim() == "correct" => verdict = Self::Correct,
                Output::ExecuteResult { .. } if output.text().starts_with("not yet") => {
                    verdict = Self::NotYet
                }
                _ => {}
            }
        }
        verdict
    }

    fn sign_and_words(self) -> (char, &'static str) {
        match self {
            Self::Correct => ('+', "correct"),
            Self::NotYet => ('x', "not yet"),
            Self::Error => ('!', "error"),
            Self::NotAttempted => ('.', "not attempted"),
            Self::Missing => ('?', "not handed in"),
        }
    }
}

#[derive(Default)]
struct Class {
    /// The numbers of each lesson's exercises.
    lessons: BTreeMap<String, BTreeSet<u64>>,
    students: BTreeMap<String, Work>,
}

/// One student's verdicts, by lesson and exercise.
#[derive(Default)]
struct Work(BTreeMap<(String, u64), Verdict>);

impl Work {
    fn verdict(&self, lesson: &str, exercise: u64) -> Verdict {
        self.0.get(&(lesson.to_owned(), exercise)).copied().unwrap_or(Verdict::Missing)
    }

    fn solved(&self) -> usize {
        self.0.values().filter(|verdict| **verdict == Verdict::Correct).count()
    }
}

/// A notebook that cannot be read is named, and fails the command, but the table is still printed.
pub fn report(folder: &Path, as_csv: bool) -> Result<ExitCode> {
    let (mut class, mut status) = (Class::default(), ExitCode::SUCCESS);
    for (path, name) in find(folder)? {
        let student = name.iter().next().unwrap_or_default().to_string_lossy();
        let student = student.strip_suffix(".ipynb").unwrap_or(&student).replace(char::is_control, " ");
        class.students.entry(student.clone()).or_default();
        match Notebook::read(&path) {
            Ok(notebook) => class.add(student, &path, &notebook),
            Err(error) => {
                eprintln!("tensorbook: {} is not counted: {error:#}", path.display());
                status = ExitCode::from(2);
            }
        }
    }
    ensure!(!class.lessons.is_empty(), "no notebook in {} has a cell tagged `exercise`", folder.display());
    print!("{}", if as_csv { class.csv() } else { class.table() });
    Ok(status)
}

impl Class {
    fn add(&mut self, student: String, path: &Path, notebook: &Notebook) {
        let work = self.students.entry(student).or_default();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let exercises = notebook.cells.iter().filter(|cell| has_tag(&cell.metadata, "exercise"));
        for (position, cell) in (1..).zip(exercises) {
            let mark = &cell.metadata["tensorbook"];
            let lesson = mark["lesson"].as_str().unwrap_or(&stem).replace(char::is_control, " ");
            let number = mark["exercise"].as_u64().unwrap_or(position);
            self.lessons.entry(lesson.clone()).or_default().insert(number);
            let best = work.0.entry((lesson, number)).or_insert(Verdict::Missing);
            *best = Verdict::of(cell).max(*best);
        }
    }

    /// A column for each lesson, with a sign for each of its exercises.
    fn table(&self) -> String {
        let total: usize = self.lessons.values().map(BTreeSet::len).sum();
        let mut rows = vec![vec!["student".to_owned(), "solved".to_owned()]];
        for lesson in self.lessons.keys() {
            let number = lesson.split('-').next().filter(|start| start.parse::<u32>().is_ok());
            rows[0].push(number.unwrap_or(lesson).to_owned());
        }
        for (student, work) in &self.students {
            let mut row = vec![student.clone(), format!("{}/{total}", work.solved())];
            for (lesson, exercises) in &self.lessons {
                row.push(
                    exercises.iter().map(|&number| work.verdict(lesson, number).sign_and_words().0).collect(),
                );
            }
            rows.push(row);
        }
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        let mut text = String::new();
        for row in &rows {
            let fields: Vec<_> =
                row.iter().zip(&widths).map(|(field, width)| format!("{field:width$}")).collect();
            text += fields.join("  ").trim_end();
            text.push('\n');
        }
        let legend = Verdict::ALL.map(Verdict::sign_and_words).map(|(sign, words)| format!("{sign} {words}"));
        format!("{text}\n{}\n", legend.join("   "))
    }

    fn csv(&self) -> String {
        let mut columns = Vec::new();
        for (lesson, exercises) in &self.lessons {
            columns.extend(exercises.iter().map(|&number| (lesson, number)));
        }
        let mut text = String::from("student,solved");
        for (lesson, number) in &columns {
            text += &format!(",{}", csv_text(&format!("{lesson} {number}")));
        }
        for (student, work) in &self.students {
            text += &format!("\n{},{}", csv_text(student), work.solved());
            for &(lesson, number) in &columns {
                text += &format!(",{}", work.verdict(lesson, number).sign_and_words().1);
            }
        }
        text + "\n"
    }
}

/// Students choose these names, and a spreadsheet must not take one for a formula.
fn csv_text(name: &str) -> String {
    let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", name.replace('"', "\"\""))
}

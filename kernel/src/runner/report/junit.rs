//! JUnit XML: a suite for each notebook, and a case for each cell.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::runner::outcome::{CellOutcome, NotebookOutcome, Verdict};

pub fn junit(notebooks: &[NotebookOutcome]) -> Result<String> {
    Ok(Report::new("tensorbook test").add_test_suites(notebooks.iter().map(suite)).to_string()?)
}

fn suite(notebook: &NotebookOutcome) -> TestSuite {
    let name = notebook.path.display().to_string();
    let mut cases: Vec<_> = notebook.cells.iter().map(case).collect();
    if let Some(error) = &notebook.error {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(error.as_str());
        cases.push(TestCase::new("notebook", status));
    }
    for case in &mut cases {
        case.set_classname(name.as_str());
    }
    let mut suite = TestSuite::new(name);
    suite.set_time(notebook.elapsed).add_test_cases(cases);
    suite
}

fn case(cell: &CellOutcome) -> TestCase {
    let mut case = TestCase::new(format!("cell {}", cell.number), TestCaseStatus::success());
    match &cell.verdict {
        Verdict::Passed | Verdict::NotCompared | Verdict::Updated => {}
        Verdict::Skipped(reason) => {
            case.status = TestCaseStatus::skipped();
            case.status.set_message(reason.as_str());
        }
        Verdict::Failed(failure) => {
            case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            case.status.set_message(failure.summary.as_str());
            case.status.set_description(format!("{}\n\n{}", cell.source, failure.details));
        }
    }
    case.set_time(cell.elapsed);
    case
}

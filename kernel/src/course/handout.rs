//! A notebook as a learner gets it: no outputs, and folded wherever it would give an answer away.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::has_tag;
use crate::runner::output::Multiline;

/// Each exercise is marked with `lesson` and its number, so that a report finds it in a file of any name.
pub fn of(text: &str, lesson: &str, with_solutions: bool) -> Result<String> {
    let mut notebook: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    if let Some(metadata) = notebook["metadata"].as_object_mut() {
        // The saved state of widgets is output too.
        metadata.remove("widgets");
    }
    let cells = notebook["cells"].as_array_mut().context("it has no `cells`")?;
    cells.retain(|cell| with_solutions || !has_tag(&cell["metadata"], "solution"));
    let mut exercises = 0;
    for cell in cells {
        if cell["cell_type"] == "markdown" && has_tag(&cell["metadata"], "explanation") {
            let Multiline(source) = serde_json::from_value(cell["source"].take())?;
            let summary = "<summary>What happened? Open this after you have run the cell.</summary>";
            cell["source"] = format!("<details>{summary}\n\n{source}\n\n</details>").into();
        }
        if cell["cell_type"] != "code" {
            continue;
        }
        cell["outputs"] = json!([]);
        cell["execution_count"] = Value::Null;
        if has_tag(&cell["metadata"], "checks") || has_tag(&cell["metadata"], "solution") {
            set(&mut cell["metadata"]["jupyter"], "source_hidden", true.into())?;
        }
        if has_tag(&cell["metadata"], "exercise") {
            exercises += 1;
            set(&mut cell["metadata"]["tensorbook"], "lesson", lesson.into())?;
            set(&mut cell["metadata"]["tensorbook"], "exercise", exercises.into())?;
        }
    }
    Ok(serde_json::to_string_pretty(&notebook)? + "\n")
}

fn set(metadata: &mut Value, key: &str, value: Value) -> Result<()> {
    ensure!(
        metadata.is_object() || metadata.is_null(),
        "a cell's metadata has {metadata} in place of an object"
    );
    metadata[key] = value;
    Ok(())
}

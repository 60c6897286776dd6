"""`tensorbook export`: the projects build, and print what their notebooks did."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e-?\d+)?(?!\w)")
pytestmark = [pytest.mark.xdist_group("cargo"), pytest.mark.timeout(1200)]

# Each cell, and what it prints.
HABITS = [
    (':dep mine = { path = "mine", default_features = false }\n:env GREETING=hello there', ""),
    ("use std::collections::{BTreeMap, HashSet};\nuse std::collections::BTreeMap;", ""),
    (
        "struct Net { w: Tensor }\nimpl Net {\n    fn one(&self) -> u8 { 0 }\n    fn two(&self) -> u8 { 2 }\n}",
        "",
    ),
    ("impl Net { fn one(&self) -> u8 { 1 } }", ""),
    ("let a = Tensor::arange(3); // three\nlet b = a + 1;\nlet rate = 0.5;", ""),
    ("let list = vec![a, b];\nlet net = Net { w: a };\n(net.one(), net.two(), list.len())", "(1, 2, 2)"),
    ("let w = a;\nlet other = Net { w };\nlet total = move || a.sum().item::<i64>();", ""),
    ("for _ in 0..2 { let c = -a * b; }", ""),
    # A handle was moved, and not a copy.
    ("w.fill_(2);\n(total(), a.to_vec::<i64>(), other.w.to_vec::<i64>())", "(6, [2, 2, 2], [2, 2, 2])"),
    ("rate.powi(2) + 1e-10", "0.2500000001"),
    ('let text = "two\n  lines".to_owned();\n(text, rate)', '("two\\n  lines", 0.5)'),
    ('text.lines().next()?.len() + "4".parse::<usize>()?', "7"),
    ("mod shapes;\n(shapes::SIDES, mine::six(), half::f16::ONE)", "(4, 6, 1.0)"),
    ('(std::fs::read_to_string("data.txt")?, include_str!("data.txt"))', '("1 2", "1 2")'),
    ('!echo from a shell\nstd::env::var("GREETING")?', 'from a shell\n"hello there"'),
    ("async { 7 }.await", "7"),
    ('fn main() { println!("own main") }\nmain()', "own main"),
    ("let taken = text;", ""),
    ("text.len()", ""),
    (":timeit a.sum()", ""),
    ("let x: u8 = ;", ""),
]


def export(notebook, folder):
    return subprocess.run(
        ["tensorbook", "export", notebook, folder], check=False, capture_output=True, text=True
    )


def write(path, *sources):
    cells = [new_code_cell(source) if isinstance(source, str) else source for source in sources]
    nbformat.write(new_notebook(cells=cells), path)
    return path


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The habits and every lesson. They are built in one project, so that the library is compiled once."""
    folder = tmp_path_factory.mktemp("export")
    home = folder / "home"
    (home / "mine/src").mkdir(parents=True)
    (home / "mine/Cargo.toml").write_text('package = { name = "mine", version = "1.0.0", edition = "2024" }')
    (home / "mine/src/lib.rs").write_text("pub fn six() -> u8 { 6 }")
    (home / "shapes.rs").write_text("pub const SIDES: u8 = 4;")
    (home / "data.txt").write_text("1 2")
    prose = new_markdown_cell("# Habits\n\nOf */ notebooks\u202e.")
    habits = write(home / "habits.ipynb", prose, *[source for source, _ in HABITS])
    project, notes = folder / "habits", {}
    for notebook in [habits, *LESSONS]:
        done = export(notebook, folder / notebook.stem)
        assert done.returncode == 0, done.stderr
        notes[notebook.stem] = done.stderr
    for lesson in LESSONS:
        manifest = tomllib.loads((folder / lesson.stem / "Cargo.toml").read_text())
        assert manifest["dependencies"] == {"tensorbook": {"path": "vendor/lib"}}
        shutil.copytree(folder / lesson.stem / "src", project / "src/bin" / lesson.stem)
    shutil.copytree(folder / "00-tour/data", project / "data")
    (home / "data.txt").unlink()

    # Other people's crates are built already, and ours need not be fast.
    cargo = ["--quiet", "--offline", "--release", "--target-dir", ROOT / "target"]
    for package in ["tensorbook", "tensorbook-numerics", "habits"]:
        cargo += ["--config", f"profile.release.package.{package}.opt-level = 0"]
    built = subprocess.run(
        ["cargo", "build", *cargo], cwd=project, check=False, capture_output=True, text=True
    )
    assert (built.returncode, built.stderr) == (0, "")

    def run(name):
        command = ["cargo", "run", *cargo, "--bin", name]
        return subprocess.run(command, cwd=project, check=True, capture_output=True, text=True), notes[name]

    return project, run


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.stem)
def test_a_lesson_prints_what_its_notebook_did(exported, lesson):
    done, notes = exported[1](lesson.stem)
    # The lesson on Rust shows one compile error.
    assert notes.count("left out") == lesson.stem.startswith("00-rust")
    # Only a notebook knows the names of variables, so the words may differ. The numbers may not.
    printed, count = iter(NUMBER.findall(done.stdout)), 0
    for cell in nbformat.read(lesson, 4).cells:
        tags = cell.metadata.get("tags", [])
        varies = "timeline" in cell.source or any("ignore-output" in tag or "tol=" in tag for tag in tags)
        if varies or cell.source.startswith(":") or "E0382" in str(cell.get("outputs")):
            continue
        for output in cell.get("outputs", []):
            # A program prints a live plot once, when it is dropped.
            if output.output_type == "display_data" and "LivePlot" in cell.source:
                continue
            if output.output_type == "error":
                # A failed `?` shows its Debug in a notebook, and its Display in a program.
                is_parse = output.evalue.startswith("ParseFloatError")
                assert ("invalid float" if is_parse else output.evalue.partition("cell [")[0]) in done.stderr
            for number in NUMBER.findall(output.get("text") or output.get("data", {}).get("text/plain", "")):
                assert number in printed, f"{number} of\n{cell.source}"
                count += 1
    # Every number that lesson 12 shows is a time.
    assert count > 20 or (lesson.stem.startswith("12-") and "index_select has returned" in done.stdout)


def test_what_a_notebook_forgives_is_mended_and_the_rest_is_named(exported):
    project, run = exported
    done, notes = run("habits")
    assert done.stdout.splitlines() == "\n".join(text for _, text in HABITS if text).splitlines()
    named = re.findall(r"^cell (\d+): (.*)", notes, re.MULTILINE)
    assert [HABITS[int(number) - 2][0] for number, _ in named] == [source for source, _ in HABITS[-3:]], notes
    assert "moved" in named[0][1] and ":timeit" in named[1][1]
    main = (project / "src/main.rs").read_text()
    assert "// # Habits" in main and "let a = Tensor::arange(3); // three" in main and "{ 0 }" not in main


def test_a_replaced_definition_is_named(tmp_path):
    notebook = write(tmp_path / "a.ipynb", "fn f() -> u8 { 1 }\nf()", "fn f() -> u8 { 2 }\nf()")
    assert "cell 1: `f()` is replaced in cell 2" in export(notebook, tmp_path / "project").stderr
    assert "{ 1 }" not in (tmp_path / "project/src/main.rs").read_text()


def test_a_users_crate_and_the_project_share_one_library(tmp_path):
    (tmp_path / "model/src").mkdir(parents=True)
    manifest = (
        f'package = {{ name = "model", version = "1.0.0" }}\ndependencies.tensorbook.path = "{ROOT}/lib"'
    )
    (tmp_path / "model/Cargo.toml").write_text(manifest)
    (tmp_path / "model/src/lib.rs").write_text("extern crate tensorbook; pub fn f(_: &tensorbook::Tensor) {}")
    notebook = write(tmp_path / "a.ipynb", ":dep ./model\nmodel::f(&Tensor::eye(2))")
    assert "left out" not in export(notebook, tmp_path / "project").stderr
    tree = ["cargo", "tree", "--offline", "--invert", "tensorbook"]
    users = subprocess.run(tree, cwd=tmp_path / "project", check=True, capture_output=True, text=True).stdout
    assert "model v1.0.0" in users and "a v0.1.0" in users


def test_it_overwrites_nothing_and_leaves_nothing_after_a_failure(tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/Cargo.toml").write_text("mine")
    refused = export(LESSONS[0], tmp_path / "taken")
    assert refused.returncode == 2 and "not empty" in refused.stderr
    assert [path.read_text() for path in (tmp_path / "taken").iterdir()] == ["mine"]

    (tmp_path / "cut.ipynb").write_text('{"cells": [')
    assert "cut short" in export(tmp_path / "cut.ipynb", tmp_path / "new").stderr
    notebook = write(tmp_path / "a.ipynb", ':dep gone = { path = "taken" }')
    assert "did not build" in export(notebook, tmp_path / "new").stderr
    assert not (tmp_path / "new").exists()

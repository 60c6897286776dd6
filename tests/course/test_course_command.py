"""`tensorbook course`: the learner's copy and the teacher's table."""

import csv
import shutil
import subprocess
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
LESSON = "02-slices-are-views.ipynb"


def course(*arguments, status=0):
    done = subprocess.run(["tensorbook", "course", *arguments], check=False, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def files(folder):
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {path for path in paths if not any(part.startswith((".", "__")) for part in path.parts)}


def test_the_copy_has_every_file_and_no_output(tmp_path):
    course(tmp_path / "new/copy")
    assert files(tmp_path / "new/copy") == files(NOTEBOOKS), "kernel/src/main.rs lists the files"
    for path in (tmp_path / "new/copy").glob("*.ipynb"):
        book = nbformat.read(path, 4)
        nbformat.validate(book)
        for cell, original in zip(book.cells, nbformat.read(NOTEBOOKS / path.name, 4).cells, strict=True):
            tags = cell.metadata.get("tags", [])
            assert original.source in cell.source
            assert not cell.get("outputs") and not cell.get("execution_count")
            assert cell.source.startswith("<details>") == ("solution" in tags or "explanation" in tags)


def test_no_work_is_overwritten_and_what_is_missing_comes_back(tmp_path):
    course(tmp_path)
    (tmp_path / LESSON).write_text("my work")
    (tmp_path / "00-tour.ipynb").unlink()
    assert "Wrote 1 of" in course(tmp_path).stdout
    assert (tmp_path / LESSON).read_text() == "my work" and (tmp_path / "00-tour.ipynb").exists()
    assert "cannot write" in course(tmp_path / LESSON, status=2).stderr


def test_a_teacher_hands_out_notebooks_of_their_own(tmp_path):
    cells = [
        new_code_cell("fn check() {}", metadata={"tags": ["checks"]}),
        new_code_cell("TODO", metadata={"tags": ["exercise"]}, outputs=[new_output("stream", text="42")]),
        new_markdown_cell("It is 42.", metadata={"tags": ["solution"]}),
    ]
    (tmp_path / "mine/week 1").mkdir(parents=True)
    text = nbformat.writes(new_notebook(cells=cells))
    (tmp_path / "mine/week 1/a.ipynb").write_text(text, encoding="utf-8-sig", newline="\r\n")
    course(tmp_path / "out", "--from", tmp_path / "mine", "--no-solutions")
    checks, exercise = nbformat.read(tmp_path / "out/week 1/a.ipynb", 4).cells
    assert checks.metadata.jupyter.source_hidden and exercise.outputs == []

    (tmp_path / "mine/z.ipynb").write_text(text[:50])
    assert "cut short" in course(tmp_path / "none", "--from", tmp_path / "mine", status=2).stderr
    assert not (tmp_path / "none").exists()


def test_the_table_says_who_solved_what(tmp_path):
    course(tmp_path / "copy")
    book = nbformat.read(tmp_path / "copy" / LESSON, 4)
    book.cells = [cell for cell in book.cells if {"checks", "exercise"} & set(cell.metadata.get("tags", []))]
    for cell, answer in zip(book.cells[1:], ["grid.slice(s![..;3, ..;4])", "12", "oops"], strict=True):
        cell.source = cell.source.replace("TODO", answer)
    book.cells[-1].metadata.tags.append("raises-exception")
    handed_in = tmp_path / "handed-in"
    (handed_in / "a").mkdir(parents=True)
    nbformat.write(book, handed_in / "a/renamed.ipynb")
    subprocess.run(["tensorbook", "test", "--update", handed_in], check=True)
    shutil.copy(tmp_path / "copy/03-transpose-is-not-reshape.ipynb", handed_in / "a")
    shutil.copy(tmp_path / "copy" / LESSON, handed_in / "=1+1.ipynb")
    (handed_in / "b.ipynb").write_text("")

    done = course("--report", handed_in, status=2)
    assert "b.ipynb is not counted: the file is empty" in done.stderr
    assert [line.split() for line in done.stdout.splitlines()[:4]] == [
        ["student", "solved", "02", "03"],
        ["=1+1", "0/5", "...", "??"],
        ["a", "1/5", "+x!", ".."],
        ["b", "0/5", "???", "??"],
    ]
    rows = list(csv.reader(course("--report", "--csv", handed_in, status=2).stdout.splitlines()))
    assert rows[0][2] == "02-slices-are-views 1" and rows[1][0] == "'=1+1"
    assert rows[2] == ["a", "1", "correct", "not yet", "error", "not attempted", "not attempted"]

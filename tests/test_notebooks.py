"""The notebooks are the documentation: they must stay true, on any processor and under any tool."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import papermill
import pytest

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
LESSONS = [path for path in NOTEBOOKS if re.match(r"(0[1-9]|1[0-9])-", path.name)]
UNANSWERED = "let answer = TODO;"
OFF_BY_ONE = "let answer = tensorbook::render::Answer::tensor(&answer).unwrap().to(DType::F64) - 1;"


def succeed(*command, **environment):
    env = {**os.environ, **environment}
    done = subprocess.run(command, check=False, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "environment",
    [{}, {"TENSORBOOK_THREADS": "1", "TENSORBOOK_SIMD": "avx2"}, {"TENSORBOOK_SIMD": "baseline"}],
    ids=["default", "one thread with AVX2", "baseline SIMD"],
)
def test_outputs_are_as_saved(environment):
    succeed("tensorbook", "test", FOLDER, **environment)


def test_nbval_passes_them():
    succeed(
        sys.executable,
        "-m",
        "pytest",
        "--config-file",
        os.devnull,
        "-p",
        "no:cacheprovider",
        "--nbval-lax",
        *NOTEBOOKS,
    )


def test_nbconvert_runs_them(tmp_path):
    succeed(
        sys.executable, "-m", "nbconvert", "--execute", "--to", "html", "--output-dir", tmp_path, *NOTEBOOKS
    )
    assert len(list(tmp_path.glob("*.html"))) == len(NOTEBOOKS)


def test_papermill_runs_them():
    for path in NOTEBOOKS:
        papermill.execute_notebook(path, None, cwd=FOLDER, progress_bar=False)


def test_papermill_sets_parameters(tmp_path):
    cells = [
        nbformat.v4.new_code_cell(
            'let (n, rate, word, all) = (0, 0.0, "", vec![true]);', metadata={"tags": ["parameters"]}
        )
    ]
    cells.append(nbformat.v4.new_code_cell('println!("{n} {rate} {word} {all:?}");'))
    book, result = tmp_path / "in.ipynb", tmp_path / "out.ipynb"
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata=nbformat.read(LESSONS[0], 4).metadata), book
    )
    parameters = ["-p", "n", "3", "-p", "rate", "1e-7", "-p", "word", 'é"\\', "-y", "all: [false]"]
    succeed(sys.executable, FOLDER / "papermill_rust.py", book, result, *parameters)
    assert nbformat.read(result, 4).cells[-1].outputs[0].text == '3 0.0000001 é"\\ [false]\n'


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_is_valid_and_has_been_run_and_its_links_lead_somewhere(path):
    book = nbformat.read(path, 4)
    nbformat.validate(book)
    for cell in book.cells:
        if cell.cell_type == "markdown":
            for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", cell.source):
                assert (FOLDER / target).exists(), target
        elif "requires-" not in f"{cell.source} {cell.metadata} {book.metadata}":
            assert cell.execution_count, cell.source


def exercises(book):
    """Each exercise with its solution, which is in the cell below it."""
    for cell, below in zip(book.cells, book.cells[1:], strict=False):
        if UNANSWERED in cell.source:
            yield cell, re.search(r"```rust\n(.*?)\n```", below.source, re.DOTALL)[1]


def verdicts(book):
    return [
        cell.outputs[-1].data["text/plain"].split(":")[0]
        for cell in book.cells
        if "Exercise::new" in cell.source
    ]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_exercises_tell_untouched_wrong_and_solved_apart(path, tmp_path):
    book = nbformat.read(path, 4)
    count = len(verdicts(book))
    assert count >= 2 and verdicts(book) == ["not attempted"] * count

    for cell, solution in list(exercises(book)):
        wrong = cell.source.replace(UNANSWERED, f"{solution}\n{OFF_BY_ONE}")
        book.cells.insert(book.cells.index(cell), nbformat.v4.new_code_cell(wrong))
        cell.source = cell.source.replace(UNANSWERED, solution)
    nbformat.write(book, tmp_path / path.name)
    succeed("tensorbook", "test", "--update", tmp_path)
    assert verdicts(nbformat.read(tmp_path / path.name, 4)) == ["not yet", "correct"] * count

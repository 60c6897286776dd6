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
        nbformat.v4.new_notebook(cells=cells, metadata=nbformat.read(NOTEBOOKS[0], 4).metadata), book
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

"""Each exercise takes its solution, and gives each typical mistake the hint that fits it."""

import re
from pathlib import Path

import nbformat
import pytest
from wrong_answers import ATTEMPTS, CORRECT

NUMBERED = sorted((Path(__file__).parents[2] / "notebooks").glob("[0-9]*.ipynb"))
LESSONS = [path for path in NUMBERED if path.stem != "00-tour"]
UNANSWERED = "let answer = TODO;"
# What a cell shows in JupyterLab on a screen of 1280 pixels, with the file browser open.
COLUMNS = 88


def tagged(book, tag):
    return [cell for cell in book.cells if tag in cell.metadata.get("tags", [])]


def solutions(book):
    return [re.search(r"```rust\n(.*?)\n```", cell.source, re.DOTALL)[1] for cell in tagged(book, "solution")]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_each_attempt_gets_its_verdict_and_harms_no_other(path, kernel):
    book = nbformat.read(path, 4)
    # The checks need none of a lesson's variables, so no attempt can reach another through them.
    for cell in book.cells:
        if "fn naive_softmax" in cell.source or cell in tagged(book, "checks"):
            kernel.run(cell.source)

    wrong, solved = [], []
    for cell, solution, attempts in zip(
        tagged(book, "exercise"), solutions(book), ATTEMPTS[path.name[:2]], strict=True
    ):
        assert cell.outputs[-1].data["text/plain"].startswith("not attempted")
        for attempt, verdict in attempts.items():
            statements = attempt if "let answer" in attempt else f"let answer = {attempt};"
            wrong.append((cell.source.replace(UNANSWERED, statements), verdict))
        solved.append((cell.source.replace(UNANSWERED, solution), CORRECT))

    cases = wrong + solved
    done = kernel.run("\n".join(f'println!("{{}}", {{\n{source}\n}});' for source, _ in cases))
    assert "panicked" not in done.stream("stderr")
    for (source, expected), verdict in zip(cases, done.stream("stdout").splitlines(), strict=True):
        if expected == CORRECT:
            assert verdict == CORRECT, source
        else:
            assert verdict.startswith("not yet: ") and expected in verdict, source


def test_errors_on_the_way_to_an_answer_lead_to_it(kernel):
    assert "unsqueeze adds" in kernel.execute("Tensor::new([1, 2, 3, 4]).expand([4, 3])").traceback
    assert "an array of numbers" in kernel.execute('Exercise::new(&"6, 2, 1")').traceback


@pytest.mark.parametrize("path", NUMBERED, ids=lambda path: path.stem)
def test_code_fits_the_screen_and_an_exercise_shows_no_check(path):
    book = nbformat.read(path, 4)
    shown = [cell for cell in book.cells if cell.cell_type == "code" and cell not in tagged(book, "checks")]
    for source in [cell.source for cell in shown] + solutions(book):
        assert max(map(len, source.splitlines())) <= COLUMNS, source
        assert "Exercise::new" not in source

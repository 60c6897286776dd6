"""Builds notebooks with Jupyter's own libraries, and runs `tensorbook test` on them."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import nbformat
from nbclient import NotebookClient

v4: Any = nbformat.v4


def code(source: str, *tags: str, prints: str | None = None) -> Any:
    """A code cell. With `prints` it has been run, and that is its saved output."""
    cell = v4.new_code_cell(source, metadata={"tags": list(tags)} if tags else {})
    if prints is not None:
        cell.execution_count = 1
        cell.outputs = [v4.new_output("stream", name="stdout", text=prints)] if prints else []
    return cell


def notebook(*cells: Any, kernel: str = "python3") -> Any:
    metadata = {"kernelspec": {"name": kernel, "display_name": kernel}}
    return v4.new_notebook(cells=list(cells), metadata=metadata)


def executed(book: Any) -> Any:
    """The notebook with the outputs that nbclient gives it."""
    return NotebookClient(book, allow_errors=True, record_timing=False).execute()


def write(path: Path, book: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(v4.writes(book) + "\n")
    return path


@dataclass
class Verdict:
    """A case of a JUnit report. `kind` is passed, failure, error or skipped."""

    suite: str
    kind: str
    text: str


def read_junit(path: Path) -> list[Verdict]:
    verdicts = []
    for case in ElementTree.parse(path).iter("testcase"):
        mark = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
        kind, text = ("passed", "") if mark is None else (mark.tag, f"{mark.get('message')}\n{mark.text}")
        verdicts.append(Verdict(case.get("classname", ""), kind, text))
    return verdicts


@dataclass
class Run:
    status: int
    output: str
    verdicts: list[Verdict]

    @property
    def kinds(self) -> list[str]:
        return [verdict.kind for verdict in self.verdicts]


def run(*arguments: object, env: dict[str, str] | None = None) -> Run:
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = ["tensorbook", "test", "--junit", str(report), *map(str, arguments)]
        done = subprocess.run(command, check=False, capture_output=True, text=True, env=env, timeout=900)
        verdicts = read_junit(report) if report.exists() else []
    return Run(done.returncode, done.stdout + done.stderr, verdicts)


@dataclass
class Edit:
    """A cell whose outputs were saved from `before`, and that now reads `after`."""

    name: str
    before: str
    after: str
    # A pattern in the failure's report, or None where the edit is noise that must pass.
    reported: str | None = None
    tags: Sequence[str] = ()

    def check(self, verdict: Verdict) -> None:
        assert verdict.kind == ("passed" if self.reported is None else "failure"), verdict.text
        assert re.search(self.reported or "", verdict.text), verdict.text


def judge(edits: Sequence[Edit], setup: str, kernel: str, folder: Path) -> dict[str, Verdict]:
    """Runs all the edits as one notebook, since a kernel is slow to start."""
    book = executed(notebook(code(setup), *(code(edit.before, *edit.tags) for edit in edits), kernel=kernel))
    for cell, edit in zip(book.cells[1:], edits, strict=True):
        errors = [output for output in cell.outputs if output.output_type == "error"]
        assert not errors or "raises-exception" in edit.tags, errors
        cell.source = edit.after
    first, *verdicts = run(write(folder / "edits.ipynb", book)).verdicts
    assert first.kind == "passed", first.text
    return {edit.name: verdict for edit, verdict in zip(edits, verdicts, strict=True)}

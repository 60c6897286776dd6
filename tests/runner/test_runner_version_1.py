"""saved_by_0_1_0.ipynb holds version 1 of the machine-readable form, as release 0.1.0 wrote it. Never update it."""

import re
import shutil
from pathlib import Path

import pytest
from runner_support import run

# Each changes one cell.
EDITS = [
    ("1e-9f64", "-7e-9f64"),
    ("(8, 1.0)", "(8, 1.01)"),
    ("(32, 1.0)", "(32, -500.0)"),
    ("* 0.5", "* 0.501"),
    ("* 0.25", "* 0.26"),
    ("arange(600)", "arange(600).flip(0).clone()"),
    ("cat", "cow"),
    ("epoch", "step"),
    ("* 3.0", "* 3.1"),
]


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(Path(__file__).with_name("saved_by_0_1_0.ipynb"), tmp_path))


def versions(path):
    return set(re.findall(r'"version": (\d)', path.read_text()))


def test_it_passes_unchanged_and_an_update_moves_it_on(path):
    assert (run(path).status, versions(path)) == (0, {"1"})
    assert (run("--update", path).status, versions(path)) == (0, {"2"})
    updated = path.read_bytes()
    assert (run("--update", path).status, path.read_bytes()) == (0, updated)


def test_it_fails_when_changed(path):
    text = path.read_text()
    for old, new in EDITS:
        text, count = re.subn(rf'("source": \[\s*"[^\n]*?){re.escape(old)}', rf"\g<1>{new}", text)
        assert count == 1, old
    path.write_text(text)
    assert [got.text.split("\n")[0] for got in run(path).verdicts[1:]] == ["its output changed"] * len(EDITS)


def test_a_later_version_asks_for_an_upgrade(path):
    path.write_text(path.read_text().replace('"version": 1', '"version": 3'))
    done = run(path)
    assert done.status == 1 and "reads up to version 2" in done.output

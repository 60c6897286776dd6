"""Sequences of cells, as data in cases/*.toml.

A cell is a string that must run, or a table with `code` and any of:
`is` (the exact result), `fails` (parts of the traceback), `says` (parts of stdout and stderr),
`omits` (not in them), `quiet` (prints nothing) and `interrupt` (once it has printed "started").
A case's `files` are written to the notebook's folder first. FOLDER and LIBRARY stand for that folder and lib/.
"""

import tomllib
from pathlib import Path

import pytest

CASES = {
    f"{path.stem}: {name}": case
    for path in sorted((Path(__file__).parent / "cases").glob("*.toml"))
    for name, case in tomllib.loads(path.read_text()).items()
}
GENERATED = ["__tb", "tensorbook-unit", "tensorbook_runtime", "variable_slot", "/dev/stdin", "root.rs"]


@pytest.mark.parametrize("name", CASES)
def test_case(kernel, name):
    for path, text in CASES[name].get("files", {}).items():
        (kernel.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (kernel.folder / path).write_text(text.replace("LIBRARY", str(Path(__file__).parents[2] / "lib")))
    for step in CASES[name]["cells"]:
        step = {"code": step} if isinstance(step, str) else step
        assert step.keys() <= {"code", "is", "fails", "says", "omits", "quiet", "interrupt"}
        cell = (kernel.interrupted if step.get("interrupt") else kernel.execute)(
            step["code"].replace("FOLDER", str(kernel.folder))
        )
        printed = cell.stream("stdout") + cell.stream("stderr")
        story = f"{step['code']}\n{printed}\n{cell.traceback}"
        should_fail = "fails" in step or step.get("interrupt")
        assert cell.reply["status"] == ("error" if should_fail else "ok"), story
        assert cell.result == step.get("is", cell.result), story
        assert all(part in cell.traceback for part in step.get("fails", [])), story
        assert all(part in printed for part in step.get("says", [])), story
        assert not any(part in printed for part in step.get("omits", [])), story
        assert not (step.get("quiet") and printed), story
        assert not any(word in printed + cell.traceback for word in GENERATED), story

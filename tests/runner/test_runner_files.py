"""Reading notebooks as different tools save them, and `--update`."""

import json

import nbformat
import pytest
from runner_support import code, executed, notebook, run, v4, write


def sample(word):
    cells = [
        v4.new_markdown_cell("# Größe 😀"),
        code("6 * 7", "mine"),
        code(
            f"print('{word}\\né')\ndisplay({{'text/html': 'a\\nb', 'application/json': {{'b': [], 'a': 1}}}}, raw=True)"
        ),
        code(""),
        code("import time; time.time()", "nbval-ignore-output"),
    ]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    return notebook(*cells)


@pytest.fixture(scope="module")
def versions():
    """A notebook with a stale output, and the same one as nbclient would save it."""
    stale, fresh = executed(sample("old")), executed(sample("new"))
    stale.cells[2].source = fresh.cells[2].source
    stale.cells[4] = fresh.cells[4]
    stale.cells[1].execution_count = stale.cells[1].outputs[0].execution_count = 17
    return stale, fresh


def as_colab(book):
    book = json.loads(json.dumps(book))  # Text stays whole instead of being split in lines.
    book.update(nbformat_minor=0)
    for cell in book["cells"]:
        cell["metadata"]["id"] = cell.pop("id")
        if cell["cell_type"] == "code":
            cell["execution_count"] = None
    book["cells"][1]["outputs"][0]["data"]["application/vnd.google.colaboratory.intrinsic+json"] = {}
    return json.dumps(book, indent=2)


def relaid(book, **layout):
    return json.dumps(json.loads(v4.writes(book)), ensure_ascii=False, **layout)


LAYOUTS = {
    "jupyter": lambda book: v4.writes(book) + "\n",
    "windows": lambda book: "\ufeff" + v4.writes(book).replace("\n", "\r\n"),
    "four-spaces": lambda book: relaid(book, indent=4),
    "tabs": lambda book: relaid(book, indent="\t"),
    "minified": lambda book: relaid(book, separators=(",", ":")),
}


def test_update_writes_what_jupyter_would_in_the_files_own_layout(tmp_path, versions):
    stale, fresh = versions
    for name, layout in LAYOUTS.items():
        (tmp_path / f"{name}.ipynb").write_bytes(layout(stale).encode())
    assert run("--update", tmp_path).status == 0
    for name, layout in LAYOUTS.items():
        assert (tmp_path / f"{name}.ipynb").read_bytes().decode() == layout(fresh), name
    assert len(list(tmp_path.iterdir())) == len(LAYOUTS)


def test_colab_notebooks_are_compared(tmp_path, versions):
    for name, book in zip(["a-stale", "b-fresh"], versions, strict=True):
        (tmp_path / f"{name}.ipynb").write_text(as_colab(book))
    assert run(tmp_path).kinds == ["passed", "failure", "passed"] + ["passed"] * 3


def test_update_touches_nothing_for_noise_and_update_all_does(tmp_path):
    path = write(
        tmp_path / "a.ipynb", notebook(code("print(0.1 + 0.2)", prints="0.3\n"), code("x = 1", prints=""))
    )
    before = path.read_bytes(), path.stat().st_mtime_ns
    assert run("--update", path).status == 0
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert run("--update-all", path).status == 0
    assert nbformat.read(path, 4).cells[0].outputs[0].text == "0.30000000000000004\n"


def test_update_fills_new_cells_and_keeps_skipped_ones_links_and_permissions(tmp_path):
    book = json.loads(v4.writes(notebook(code("print(1)"), code("print(2)", "nbval-skip", prints="kept"))))
    del book["cells"][0]["outputs"], book["cells"][0]["execution_count"]
    real, link = tmp_path / "real.ipynb", tmp_path / "link.ipynb"
    real.write_text(json.dumps(book, indent=1))
    real.chmod(0o664)
    link.symlink_to(real)
    assert run("--update", link).status == 0
    saved = nbformat.read(real, 4)
    nbformat.validate(saved)
    assert [cell.outputs[0].text for cell in saved.cells] == ["1\n", "kept"]
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o664


def test_update_saves_nothing_from_a_run_with_an_error(tmp_path):
    path = write(tmp_path / "a.ipynb", notebook(code("print(1)", prints="0\n"), code("1 / 0", prints="good")))
    before = path.read_bytes()
    assert run("--update", path).status == 1
    assert path.read_bytes() == before


def test_update_does_not_overwrite_an_edit_made_during_the_run(tmp_path):
    path = write(tmp_path / "a.ipynb", notebook(code("open('a.ipynb', 'w').write('edited')")))
    done = run("--update", path)
    assert (done.status, path.read_text()) == (2, "edited")
    assert "edited while it ran" in done.output


GOOD = v4.writes(notebook(code("1", "mine", prints="1")))
BROKEN = {
    "the file is empty": "",
    "cut short": GOOD[:-20],
    "not valid JSON: expected value at line 1": "<!DOCTYPE html>",
    "merge conflict at line 3": GOOD.replace("  {\n", "<<<<<<< HEAD\n  {\n", 1),
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\n",
    "nbformat 3": '{"nbformat": 3, "worksheets": []}',
    "not a notebook: it has no `nbformat`": "{}",
    "not a notebook: expected a JSON object": "[]",
    "`cells` is not a list": '{"nbformat": 4, "cells": 7}',
    "cell 1 is broken: it has no `source`": GOOD.replace('"source"', '"input"'),
    "cell 1 is broken: bad `outputs`: unknown variant `pyout`": GOOD.replace('"stream"', '"pyout"'),
    "cell 1: bad tag `rtol=wide`": GOOD.replace("mine", "rtol=wide"),
    "cell 1: unknown tag `rtl=1`": v4.writes(notebook(code("// TENSORBOOK: rtl=1"))),
    "no kernel named `julia`": GOOD.replace("python3", "julia"),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_gets_its_cause(tmp_path, cause):
    (tmp_path / "broken.ipynb").write_text(BROKEN[cause])
    done = run(tmp_path)
    assert (done.status, done.kinds) == (2, ["error"])
    assert "broken.ipynb" in done.output and cause in done.output

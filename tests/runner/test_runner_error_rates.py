"""Both kinds of wrong verdict, counted on seeded tensors from real work. ROUNDS=20 makes it a longer trial."""

import json
import os
from pathlib import Path

import pytest
from runner_support import code, notebook, run, write

KINDS = ["weights", "activations", "masked scores", "probabilities", "tiny gradients", "table"]
SHAPES = ["6x8", "20x24", "64x64", "300x256"]
DTYPES = ["f64", "f32", "f16", "bf16"]
ROUND = [f"{kind} {dtype} {shape}" for shape in SHAPES for dtype in DTYPES for kind in KINDS]
CASES = ROUND * int(os.environ.get("ROUNDS", "3"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    setup = code(Path(__file__).with_name("workloads.cell").read_text())
    book = notebook(setup, *(code("next()") for _ in CASES), kernel="tensorbook")
    path = write(tmp_path_factory.mktemp("rates") / "work.ipynb", book)
    done = run("--update", path)
    assert done.status == 0, done.output
    return path


def verdicts(path, variant):
    return list(zip(CASES, run(path, env={**os.environ, "VARIANT": variant}).verdicts[1:], strict=True))


def test_no_reordered_computation_fails(saved):
    assert [f"{case}: {got.text}" for case, got in verdicts(saved, "reordered") if got.kind != "passed"] == []


def test_no_planted_change_passes(saved):
    assert [case for case, got in verdicts(saved, "changed") if "elements changed" not in got.text] == []


def test_the_reordering_is_noisy(saved):
    done = run(saved, "--rtol=0", env={**os.environ, "VARIANT": "reordered"})
    assert done.kinds.count("failure") > len(CASES) / 2


def test_a_digest_stays_under_10_kb(saved):
    cells = json.loads(saved.read_text())["cells"][1:]
    forms = [cell["outputs"][0]["data"]["application/vnd.tensorbook.tensor+json"] for cell in cells]
    sizes = [len(json.dumps(form)) for form in forms if "digest" in form["tensors"][0]]
    assert len(sizes) == len(CASES) / 2 and max(sizes) < 10_000

"""Holds the "must not know" column of the code map in docs/architecture.md."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Each part may use only those on its left. Parts that are joined by `+` may use each other.
LAYERS = {
    "kernel/src": "source jupyter compile worker cell installation assist runner evaluator install export",
    "kernel/src/cell": "syntax definitions parse variables plan generate learn record",
    "lib/src": "base dtype layout storage formula backend devices+tensor+ops+autograd io nn interop render",
    "lib/src/render": "draw summary displays live widgets",
}
# Words that the code of a part does not have, even where the order above would allow them.
FORBIDDEN = {
    "kernel/src/cell": r"process::",
    "kernel/src/worker": r"crate::compile",
    "kernel/src/evaluator": r"zmq|UnixStream",
    "kernel/src/assist": r"crate::cell::Variables|Notebook\b",
    "kernel/src/runner": r"crate::(cell|compile|evaluator|installation)\b",
    "kernel/runtime/src": r"jupyter|zmq",
    "lib/src/{base,dtype,layout,storage,formula,backend}": r"\bTensor\b",
    "lib/src/formula": r"\bLayout\b",
    "lib/src/backend/accelerator": r"\b(cuda|sim)::",
    "lib/src/{tensor,ops,autograd,nn}": r"Device::(Cuda|Sim)|backend::(cuda|sim)\b",
    "lib/src/render": r"jupyter_|zmq|backend::cpu",
}


def expand(pattern):
    start, names = re.fullmatch(r"([^{]*)\{?([^}]*)\}?", pattern).groups()
    return [ROOT / (start + name) for name in names.split(",")]


def code_of(part):
    """Each Rust file of a module, without its comments."""
    files = sorted(part.rglob("*.rs")) if part.is_dir() else [part.with_suffix(".rs")]
    return {file: re.sub(r"//.*", "", file.read_text()) for file in files}


@pytest.mark.parametrize("parent", LAYERS)
def test_a_part_uses_only_lower_layers(parent):
    layers = [layer.split("+") for layer in LAYERS[parent].split()]
    prefix = "::".join(["crate", *Path(parent).parts[2:]])
    for level, layer in enumerate(layers[:-1]):
        higher = "|".join(name for above in layers[level + 1 :] for name in above)
        for name in layer:
            for file, code in code_of(ROOT / parent / name).items():
                ups = "::".join(
                    ["super"] * (len(file.relative_to(ROOT / parent).parts) - (file.stem == "mod"))
                )
                assert not re.findall(rf"(?<![:\w])(?:{prefix}|{ups})::(?:{higher})\b", code), file


@pytest.mark.parametrize("parts", FORBIDDEN)
def test_a_part_does_not_know_what_it_must_not(parts):
    for part in expand(parts):
        for file, code in code_of(part).items():
            assert not re.findall(FORBIDDEN[parts], code), file


def test_the_code_map_has_every_folder():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    mapped = {path for row in rows for pattern in re.findall(r"`(.*?)`", row) for path in expand(pattern)}
    assert all(path.exists() for path in mapped)
    assert {path for path in ROOT.glob("*/src/*") if path.is_dir()} <= mapped

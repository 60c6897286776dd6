"""Runs the Python columns of docs/equivalents.md, and prints the rows that differ from Tensorbook's results.

The arguments are the file of those results and the rows, in JSON.
"""

import json
import sys
from typing import Any

import numpy as np
import torch

# Their vectors have no fixed sign, and some no fixed order.
UP_TO_SIGNS = (".qr(", ".svd(", ".eigh(", ".eig(", ".eigvals(")


def as_arrays(value: Any) -> list[np.ndarray]:
    is_shape = isinstance(value, tuple) and all(isinstance(size, int) for size in value)
    values = value if isinstance(value, (tuple, list)) and not is_shape else [value]
    return [np.asarray(x.resolve_conj() if isinstance(x, torch.Tensor) else x) for x in values]


def agree(ours: np.ndarray, theirs: np.ndarray, code: str) -> bool:
    if ours.shape != theirs.shape:
        return False
    if any(name in code for name in UP_TO_SIGNS):
        ours, theirs = (np.sort(abs(x), axis=None) for x in (ours, theirs))
    tolerance = 0 if "nextafter" in code else 1e-6 if ours.dtype == np.float32 else 1e-12
    return bool(np.allclose(ours, theirs, rtol=tolerance, atol=tolerance))


def main(path: str, rows: list[list[str]]) -> None:
    saved = dict(np.load(path))
    arrays = {name: array for name, array in saved.items() if name.isalpha()}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    for number, (*codes, _) in enumerate(rows):
        ours = [array for name, array in saved.items() if name.startswith(f"{number}.")]
        for code, names in zip(codes, [{"np": np, **arrays}, {"torch": torch, **tensors}], strict=True):
            if not code:
                continue
            theirs = as_arrays(eval(code, names))
            if len(ours) != len(theirs) or not all(
                agree(a, b, code) for a, b in zip(ours, theirs, strict=True)
            ):
                print(f"{code} gives {theirs}, and we give {ours}")


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))

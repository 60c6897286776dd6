"""Evaluates PyTorch expressions for the tests in this folder.

Each message, either way, is a line of JSON that lists tensors, followed by their bytes.
"""

import json
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def z(real: torch.Tensor, imag: torch.Tensor) -> torch.Tensor:
    """As `z` in complex.rs."""
    dtype = torch.float64 if real.dtype == torch.float64 else torch.float32
    return torch.complex(real.to(dtype), imag.to(dtype))


def m(noise: torch.Tensor) -> torch.Tensor:
    """As `m` in linalg.rs."""
    rows, cols = noise.shape[-2:]
    return noise * 0.125 + torch.eye(rows, cols) * torch.arange(1, cols + 1)


HELPERS = {"z": z, "m": m, "LA": torch.linalg, "fft": torch.fft}


def read_tensor(dtype: str, shape: list[int]) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=DTYPES[dtype])
    sys.stdin.buffer.readinto(tensor.view(-1).view(torch.uint8).numpy())  # type: ignore[union-attr]
    return tensor


def reply(header: dict[str, Any], tensors: list[torch.Tensor]) -> None:
    header["tensors"] = [[NAMES[tensor.dtype], list(tensor.shape)] for tensor in tensors]
    sys.stdout.buffer.write(json.dumps(header).encode() + b"\n")
    for tensor in tensors:
        packed = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().reshape(-1))
        sys.stdout.buffer.write(packed.view(torch.uint8).numpy().tobytes())
    sys.stdout.buffer.flush()


def weights(like: torch.Tensor) -> torch.Tensor:
    """The fixed, uneven weights that `weighted_sum` in mod.rs uses."""
    return ((torch.arange(like.numel()) * 5 % 7 - 2.5) / 4).reshape(like.shape).to(like.dtype)


def gradients(values: list[torch.Tensor], leaves: list[torch.Tensor]) -> list[torch.Tensor]:
    terms = [(value * weights(value)).sum() for value in values if value.requires_grad]
    if not terms:
        return [torch.zeros_like(leaf) for leaf in leaves]
    return list(torch.autograd.grad(terms, leaves, create_graph=True, materialize_grads=True))


def attention(*tensors: torch.Tensor, **settings: Any) -> torch.Tensor:
    """In the form that has second derivatives."""
    with sdpa_kernel(SDPBackend.MATH):
        return torch.nn.functional.scaled_dot_product_attention(*tensors, **settings, enable_gqa=True)


def from_numpy(function: Callable[..., Any], *tensors: torch.Tensor) -> torch.Tensor | list[torch.Tensor]:
    """What a function of NumPy gives for the tensors as `f64`."""
    value = function(*(tensor.detach().double().numpy() for tensor in tensors))
    return [torch.tensor(part) for part in value] if isinstance(value, tuple) else torch.tensor(value)


def with_gaps(tensor: torch.Tensor) -> torch.Tensor:
    """As in table_statistics.rs."""
    return tensor.double().masked_fill(tensor > 1, torch.nan)


def untied(tensor: torch.Tensor) -> torch.Tensor:
    """As in table_statistics.rs."""
    return tensor.double().clamp(-999, 999) + torch.arange(tensor.numel()).view(tensor.shape).double() * 1e-9


def evaluate(code: str, inputs: list[torch.Tensor], order: int) -> list[torch.Tensor]:
    """The value of the last line of `code`, then its derivatives up to `order`."""
    leaves = [tensor.requires_grad_() for tensor in inputs if order and tensor.is_floating_point()]
    names = {"torch": torch, "F": torch.nn.functional, **dict(zip("abcdefg", inputs, strict=False))}
    names.update(attention=attention, np=np, from_numpy=from_numpy, with_gaps=with_gaps, untied=untied)
    names["to_float"] = lambda tensor: tensor if tensor.is_floating_point() else tensor.float()
    names.update(HELPERS)
    statements, _, expression = code.rpartition("\n")
    exec(statements, names)  # noqa: S102 (the code is in the tests beside this file)
    value = eval(expression, names)
    values = [value] if isinstance(value, torch.Tensor) else value
    results = latest = [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in values]
    for _ in range(order):
        latest = gradients(latest, leaves)
        results = results + latest
    return results


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        inputs = [read_tensor(dtype, shape) for dtype, shape in request["tensors"]]
        try:
            results = evaluate(request["code"], inputs, request["order"])
        except (RuntimeError, TypeError, IndexError, ValueError) as error:
            reply({"error": str(error)}, [])
        else:
            reply({}, results)


if __name__ == "__main__":
    main()

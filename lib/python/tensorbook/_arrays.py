"""Turns any array into a Tensor with the same layout over the same whole storage.

DLPack carries only a view's own elements, so the storage behind it is sent flat and the view is laid over that.
What Tensorbook has no dtype for is converted, and the name says so.
"""

import sys
from typing import Any

import numpy as np

from ._native import Tensor, from_dlpack

# Of a larger storage, only the view is converted.
MOST_CONVERTED = 1 << 20


# The storages met so far, by address, length and dtype, so that views of one stay views of one. Each source is
# kept, so that no other can take its address.
Key = tuple[int, int, str]
Storages = dict[Key, tuple[Any, Tensor]]


def view_of(x: Any, name: str | None, storages: Storages) -> Tensor:
    torch = sys.modules.get("torch")
    if torch and isinstance(x, torch.Tensor):
        return _of_torch(torch, x, name, storages)
    if hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray):
        return from_dlpack(x)._view(None, name, False)
    if np.ma.is_masked(x):
        x, name = x.astype(np.result_type(x, np.float32)).filled(np.nan), _noted(name, "masked as NaN")
    return _of_numpy(np.asarray(x), name, storages)


def _noted(name: str | None, note: str) -> str:
    return f"{name} ({note})" if name else note


def _of_torch(torch: Any, x: Any, name: str | None, storages: Storages) -> Tensor:
    if x.is_meta or x.is_nested:
        raise ValueError("a meta or nested tensor has no values to show")
    requires_grad, x = x.requires_grad, x.detach()
    if x.layout != torch.strided:
        x, name = x.to_dense(), _noted(name, f"{x.layout} as dense")
    if x.is_quantized:
        x, name = x.dequantize(), _noted(name, f"{x.dtype} dequantized")
    x = x.resolve_conj().resolve_neg()
    if x.dtype == torch.complex32:
        x, name = x.to(torch.complex64), _noted(name, f"from {x.dtype}")

    dtype = x.dtype
    if dtype in (torch.uint16, torch.uint32, torch.uint64) or (
        x.is_floating_point() and x.element_size() == 1
    ):
        dtype = torch.float64 if x.is_floating_point() or dtype == torch.uint64 else torch.int64
        name = _noted(name, f"from {x.dtype}")
    if not x.is_cpu:
        name = _noted(name, f"from {x.device}")
    flat = x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)
    if (dtype != x.dtype or not x.is_cpu) and flat.numel() > MOST_CONVERTED:
        return from_dlpack(x.to("cpu", dtype))._view(None, name, requires_grad)
    layout = (x.shape, x.stride(), x.storage_offset())
    storage = _remembered(storages, (flat.data_ptr(), len(flat), str(x.dtype)), flat, flat.to("cpu", dtype))
    return storage._view(layout, name, requires_grad)


def _of_numpy(x: np.ndarray, name: str | None, storages: Storages) -> Tensor:
    if x.dtype.kind not in "biufc":
        raise TypeError(f"only numbers and booleans can be shown, not {x.dtype}")
    dtype = _nearest_dtype(x)
    if dtype != x.dtype:
        name = _noted(name, f"from {x.dtype}")

    flat = _storage_of(x)
    if flat is None or (dtype != x.dtype and flat.size > MOST_CONVERTED):
        return from_dlpack(x.astype(dtype))._view(None, name, False)
    offset = (x.ctypes.data - flat.ctypes.data) // x.itemsize
    layout = (x.shape, [stride // x.itemsize for stride in x.strides], offset)
    key = (flat.ctypes.data, len(flat), str(x.dtype))
    return _remembered(storages, key, flat, flat.astype(dtype, copy=False))._view(layout, name, False)


def _remembered(storages: Storages, key: Key, source: Any, converted: Any) -> Tensor:
    return storages.setdefault(key, (source, from_dlpack(converted)))[1]


def _nearest_dtype(x: np.ndarray) -> np.dtype:
    if x.dtype.kind == "u" and x.itemsize > 1:
        return np.dtype(np.int64 if x.max(initial=0) < 2**63 else np.float64)
    widest = np.dtype(np.complex128 if x.dtype.kind == "c" else np.float64)
    return widest if x.itemsize > widest.itemsize else x.dtype.newbyteorder("=")


def _storage_of(x: np.ndarray) -> np.ndarray | None:
    """The memory that `x` is a view of, flat and of its dtype, if the view steps through it in whole elements."""
    root, owner = x, x.base
    while owner is not None:
        root = owner if isinstance(owner, np.ndarray) else root
        owner = getattr(owner, "base", None)
    steps = [*x.strides, x.ctypes.data - root.ctypes.data, root.nbytes]
    if x.size == 0 or root.dtype.hasobject or any(step % x.itemsize for step in steps):
        return None
    if not root.flags.forc:
        return _span_of(x)
    return np.asarray(root).ravel("K").view(np.uint8).view(x.dtype)


def _span_of(x: np.ndarray) -> np.ndarray:
    """The memory from the lowest element of `x` to its highest."""
    forwards = x[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in x.strides) + (...,)]
    low, high = np.lib.array_utils.byte_bounds(x)
    return np.lib.stride_tricks.as_strided(forwards, [(high - low) // x.itemsize], [x.itemsize])

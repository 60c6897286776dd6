"""The Python module against real NumPy and PyTorch. test_python.py runs this in the environment that has both."""

import gc
import io
import threading
import unittest
import weakref
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import tensorbook as tb
import torch

DTYPES = {
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}


def printed(display: Callable[..., None], *arguments: Any, **options: Any) -> str:
    with redirect_stdout(io.StringIO()) as text:
        display(*arguments, **options)
    return text.getvalue()


class OldProducer:
    """Speaks the protocol as it was before DLPack 1.0."""

    def __init__(self, source: Any) -> None:
        self.source, self.__dlpack_device__ = source, source.__dlpack_device__

    def __dlpack__(self, stream: None = None) -> Any:
        return self.source.__dlpack__()


class Exchange(unittest.TestCase):
    def test_a_tensor_from_shape_and_data(self) -> None:
        x = tb.Tensor([2, 3], [0.1, 2, 3, 4, 5, 6])
        self.assertEqual((x.shape, x.strides, x.dtype, x.data[:2]), ((2, 3), (3, 1), "f64", [0.1, 2.0]))
        self.assertEqual(tb.Tensor([-1], [2**62 + 1]).data, [2**62 + 1])
        self.assertEqual((tb.Tensor([], [True]).dtype, x.__dlpack_device__()), ("bool", (1, 0)))
        self.assertRaisesRegex(ValueError, r"\[2, 2\]", tb.Tensor, [2, 2], [1, 2, 3])
        self.assertRaisesRegex(ValueError, "u8 cannot hold", tb.Tensor, [1], [256], "u8")
        self.assertRaisesRegex(TypeError, "flat sequence", tb.Tensor, [1, 1], [[1]])
        self.assertRaisesRegex(TypeError, "no __dlpack__", tb.from_dlpack, [1])

    def test_every_dtype_is_shared_both_ways(self) -> None:
        for ours, theirs in DTYPES.items():
            x = tb.Tensor([3], [0, 1, 1], ours)
            y = torch.from_dlpack(x)
            self.assertEqual(
                (y.dtype, y.data_ptr(), y.tolist()), (getattr(torch, theirs), x.data_ptr(), x.data)
            )
            self.assertEqual(tb.from_dlpack(y).dtype, ours)
            if ours != "bf16":
                array = np.from_dlpack(x)
                self.assertEqual((array.dtype.name, array.ctypes.data), (theirs, x.data_ptr()))
                self.assertEqual(tb.from_dlpack(array).dtype, ours)

    def test_views_keep_their_pointer_and_strides(self) -> None:
        base = torch.arange(24.0).reshape(2, 3, 4)
        for view in [base.permute(2, 0, 1), base[1, 1:, ::2], base[0, 0].expand(5, 4), base[1, 2, 3]]:
            for source in [view, view.numpy(), OldProducer(view), torch.to_dlpack(view)]:
                x = tb.from_dlpack(source)
                self.assertEqual((x.data_ptr(), x.strides), (view.data_ptr(), view.stride()))
                self.assertEqual(x.data, view.flatten().tolist())
                for back in [torch.from_dlpack(x), torch.from_dlpack(x.__dlpack__())]:
                    self.assertEqual((back.data_ptr(), back.stride()), (view.data_ptr(), view.stride()))
        self.assertEqual(np.from_dlpack(tb.from_dlpack(base[:, :0])).shape, (2, 0, 4))

    def test_writes_are_seen_by_all_three(self) -> None:
        x = tb.Tensor([2], [1, 2])
        torch.from_dlpack(x)[0] = 7
        np.from_dlpack(x)[1] = 8
        np.from_dlpack(x, copy=True)[1] = 9
        self.assertEqual(x.data, [7, 8])

    def test_negative_strides_never_reach_pytorch(self) -> None:
        array = np.arange(6).reshape(2, 3)[:, ::-1]
        x = tb.from_dlpack(array)
        self.assertEqual((x.data_ptr(), x.strides), (array.ctypes.data, (3, -1)))
        self.assertEqual(torch.from_dlpack(x).tolist(), array.tolist())
        self.assertFalse(np.from_dlpack(x).flags.writeable)
        self.assertEqual(np.from_dlpack(x, copy=False).__array_interface__, array.__array_interface__)

    def test_read_only_and_unaligned_memory(self) -> None:
        frozen = np.frombuffer(bytes(range(9)), np.int32, offset=1)
        self.assertEqual(tb.from_dlpack(frozen).data, frozen.tolist())
        self.assertRaisesRegex(BufferError, "aligned", tb.from_dlpack, frozen, copy=False)
        x = tb.from_dlpack(np.frombuffer(bytes(8), np.uint8))
        self.assertFalse(np.from_dlpack(x).flags.writeable)
        self.assertRaisesRegex(BufferError, "read-only", x.__dlpack__)

    def test_memory_is_released_by_its_last_user(self) -> None:
        array = np.arange(1000.0)
        alive, x = weakref.ref(array), tb.from_dlpack(array)
        users = [torch.from_dlpack(x), x.__dlpack__(), x.__dlpack__(max_version=(1, 0)), np.from_dlpack(x)]
        del array, x
        while users:
            gc.collect()
            self.assertIsNotNone(alive())
            dropper = threading.Thread(target=users.pop)
            dropper.start()
            dropper.join()
        self.assertIsNone(alive())

    def test_complex_numbers_are_shared(self) -> None:
        for dtype in (np.complex64, np.complex128):
            array = np.array([[1 + 2j, 3j], [-4, 5 - 6j]], dtype).T
            tensor = tb.from_dlpack(array)
            self.assertEqual(tensor.data, [1 + 2j, -4, 3j, 5 - 6j])
            self.assertTrue(np.shares_memory(np.from_dlpack(tensor), array))

    def test_what_cannot_be_shared_is_refused_and_released(self) -> None:
        array = np.zeros(3, np.uint32)
        alive = weakref.ref(array)
        self.assertRaisesRegex(BufferError, "uint32", tb.from_dlpack, array)
        del array
        self.assertIsNone(alive())
        capsule = tb.Tensor([1], [1]).__dlpack__()
        tb.from_dlpack(capsule)
        self.assertRaisesRegex(ValueError, "used already", tb.from_dlpack, capsule)


class Displays(unittest.TestCase):
    def test_any_array_or_tensor_shows(self) -> None:
        record = np.array([(1, 77.0)], dtype=[("a", "i1"), ("b", "f8")])
        for x, expected in [
            (np.array([77, 1], ">f4"), "77"),
            (np.array([77, 1], np.uint16), "from uint16"),
            (np.array([2**64 - 1], np.uint64), "e19"),
            (np.array([[77j, 1]]).T, "77"),
            (np.array([77], np.longdouble), "77"),
            (np.ma.array([77, 5], mask=[False, True]), "NaN"),
            (np.float32(77), "77"),
            (np.zeros((0, 3)), "[0, 3]"),
            (np.broadcast_to(77, (2, 2)), "77"),
            (np.full(3_000_000, 77, np.uint16)[5:7], "77"),
            (record["b"], "77"),
            ([[77, 1]], "77"),
            (torch.arange(120).reshape(4, 5, 6)[:, 2:, ::5].numpy()[::-1], "77"),
            (torch.nn.Parameter(torch.tensor([77.0])), "grad"),
            (torch.tensor([77], dtype=torch.bfloat16), "bf16"),
            (torch.tensor([80.0]).to(torch.float8_e4m3fn), "80"),
            (torch.tensor([77j]).conj().imag, "-77"),
            (torch.tensor([0, 77]).to_sparse(), "77"),
            (torch.empty(0, 3), "[0, 3]"),
            (torch.nn.Linear(2, 3).state_dict(), "weight"),
        ]:
            self.assertIn(expected, printed(tb.show, x))
        self.assertRaisesRegex(TypeError, "only numbers", tb.show, np.array(["a"]))

    def test_kinds_and_options(self) -> None:
        text = printed(tb.show, np.eye(2), title="Scores", row_labels=["cat", "dog"], precision=1)
        self.assertRegex(text, r"(?s)Scores.*dog +0\.0 +1\.0")
        for kind in ["table", "heatmap", "image", "hist", "plot", "bar"]:
            self.assertIn("Scores", printed(tb.show, np.eye(5), kind, title="Scores"))
        self.assertRaisesRegex(ValueError, "row_labels", tb.show, np.eye(2), row_labels=["cat"])
        self.assertIn(
            "dog  3", printed(tb.show, np.array([2, 3]), "bar", labels=["cat", "dog"], size=(300, 200))
        )
        self.assertIn("b  0  1", printed(tb.show, np.eye(2), "scatter", labels="ab", x_label="first"))
        self.assertIn("[c, d]", printed(tb.show, np.eye(2), "heatmap", annotate="abcd"))
        self.assertIn("own range", printed(tb.show, np.ones((2, 5, 5)), "image", scale_each=True))
        self.assertRaisesRegex(ValueError, "annotate is for", tb.show, np.eye(2), "hist", annotate="abcd")
        self.assertRaisesRegex(ValueError, "kind", tb.show, np.eye(2), "pie")

    def test_explain_finds_the_whole_storage_behind_a_view(self) -> None:
        array, tensor = np.arange(12).reshape(3, 4), torch.arange(12).reshape(3, 4)
        text = printed(tb.explain, array[1:, ::2], array.T)
        self.assertEqual(text, printed(tb.explain, tensor[1:, ::2], tensor.T))
        self.assertEqual(text.count("storage: 12 slots"), 1)
        self.assertIn("offset 4", text)
        self.assertIn("cop", printed(tb.explain, array.T, reshape=[12]))


if __name__ == "__main__":
    unittest.main()

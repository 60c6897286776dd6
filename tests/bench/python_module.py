"""Times the Python module beside NumPy. A display has no peer there, so it is held against `x.std()`.

. tests/env.sh && pip install ./lib/python && python tests/bench/python_module.py
"""

import contextlib
import io
import timeit

SETUP = "import numpy as np, tensorbook as tb; x = np.random.rand(N, N); v = x.ravel().tolist(); t = tb.from_dlpack(x)"
ROWS = [
    ("tb.Tensor([N, N], v)", "np.array(v).reshape(N, N)"),
    ("t.data", "x.ravel().tolist()"),
    ("tb.from_dlpack(x)", "np.from_dlpack(x)"),
    ("np.from_dlpack(t)", "np.from_dlpack(x)"),
    ("tb.show(x)", "x.std()"),
    ("tb.explain(x.T)", "x.std()"),
]


def seconds(code: str, side: int) -> float:
    calls = 1 + 10_000 // side**2
    with contextlib.redirect_stdout(io.StringIO()):
        return min(timeit.repeat(code, SETUP, number=calls, repeat=5, globals={"N": side})) / calls


if __name__ == "__main__":
    for side in [4, 2000]:
        for ours, theirs in ROWS:
            took, peer = seconds(ours, side), seconds(theirs, side)
            print(
                f"{side:4}² {ours:22}{took * 1e6:11.2f} µs   {theirs:26}{peer * 1e6:11.2f} µs{peer / took:7.2f}x"
            )

"""Times expressions in NumPy or PyTorch for main.rs. Each line of input is [set-up, expression] in JSON."""

import importlib
import json
import sys
import timeit
from typing import Any

SAMPLES = 15
SECONDS_A_SAMPLE = 0.002


def seconds(expression: str, names: dict[str, Any]) -> float:
    """The time of a call, measured as `seconds` in main.rs does."""
    timer = timeit.Timer(expression, globals=names)
    calls = 1
    while (took := timer.timeit(calls)) < SECONDS_A_SAMPLE:
        calls *= 2
    return min(timer.repeat(5 if took > 0.05 else SAMPLES, calls)) / calls


def main(library: str) -> None:
    module: Any = importlib.import_module(library)
    names: dict[str, Any] = {"np": module, "torch": module}
    if library == "torch":
        names.update(F=module.nn.functional, randn=module.randn, randint=module.randint)
    else:
        rng = module.random.default_rng()
        names.update(rng=rng, randn=lambda shape: rng.standard_normal(shape, "f4"), randint=rng.integers)
    prepared = None
    for line in sys.stdin:
        set_up, expression = json.loads(line)
        if set_up != prepared:
            exec(set_up, names)  # noqa: S102 (the code is the table in rows.rs)
            prepared = set_up
        print(seconds(expression, names), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])

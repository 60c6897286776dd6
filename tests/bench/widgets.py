"""How long the kernel takes to answer a move of a widget, beside ipywidgets on ipykernel. Run it with the tests' Python."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))
from client import Cell, Kernel

MOVES = 100


def median_ms(kernel: Kernel, cell: Cell, model: str, move: Callable[[int], dict[str, Any]]) -> float:
    """From sending a move to the idle status that follows its answer."""
    opened = cell.of("comm_open")
    comm = next(one["comm_id"] for one in opened if one["data"]["state"]["_model_name"] == model)
    times = []
    for step in range(MOVES):
        message = kernel.client.session.msg("comm_msg", {"comm_id": comm, "data": move(step)})
        start = time.perf_counter()
        kernel.client.shell_channel.send(message)
        while (content := kernel.client.get_iopub_msg(timeout=60)["content"]).get(
            "execution_state"
        ) != "idle":
            assert "error" not in content.get("data", {}).get("content", {}), content
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def slide(step: int) -> dict[str, Any]:
    return {"method": "update", "state": {"value": (step + 1) % 4 + 1}}


def whole_picture(side: int) -> Callable[[int], dict[str, Any]]:
    """Asks for 180 by 180 cells, which is what the viewer shows of a large square, at ever other elements."""

    def move(step: int) -> dict[str, Any]:
        run = {"start": step % (side // 180), "step": side // 180, "count": 180}
        sides = {"rows": {"axis": 0, **run}, "cols": {"axis": 1, **run}}
        return {
            "method": "custom",
            "content": {"window": {"index": [0, 0], **sides, "numbers": False, "local_scale": False}},
        }

    return move


def main(folder: Path) -> None:
    with Kernel(folder, "python3") as kernel:
        cell = kernel.run("import ipywidgets\nipywidgets.interact(lambda step: step * 2, step=(1, 4));")
        print(f"ipywidgets, a number    {median_ms(kernel, cell, 'IntSliderModel', slide):6.2f} ms")
    with Kernel(folder) as kernel:
        kernel.run("let m = Tensor::arange(24).reshape([3, 8]);")
        for name, body in [("a number", "step * 2"), ("explain()", "m.slice(s![.., ..;step]).explain()")]:
            cell = kernel.run(f'interact(move |ui| {{ let step = ui.slider("step", 1..=4); {body} }})')
            print(f"interact, {name:14}{median_ms(kernel, cell, 'IntSliderModel', slide):6.2f} ms")
        for name, side in [("127 KiB", 180), ("1 GiB", 16384)]:
            cell = kernel.run(f"Tensor::rand([{side}, {side}]).explore()")
            print(f"explore, {name:15}{median_ms(kernel, cell, 'AnyModel', whole_picture(side)):6.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

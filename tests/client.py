"""Drives an installed kernel through jupyter_client, for tests and benchmarks."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import psutil
from jupyter_client.manager import start_new_kernel

Message = dict[str, Any]


@dataclass
class Cell:
    """What a front end saw of one request."""

    reply: Message
    outputs: list[Message] = field(default_factory=list)
    seconds: float = 0.0

    def of(self, kind: str) -> list[Message]:
        contents = [output["content"] for output in self.outputs if output["msg_type"] == kind]
        return [content for content in contents if content.get("transient") not in self.compile_notices()]

    def compile_notices(self) -> list[Message]:
        """The ids of the lines that say "Compiling…", which come and go with the machine's load."""
        contents = [output["content"] for output in self.outputs]
        return [each["transient"] for each in contents if each.get("data") == {"text/plain": "Compiling…"}]

    def stream(self, name: str) -> str:
        return uncoloured("".join(part["text"] for part in self.of("stream") if part["name"] == name))

    @property
    def data(self) -> dict[str, Any]:
        return next((result["data"] for result in self.of("execute_result")), {})

    @property
    def result(self) -> str | None:
        return self.data.get("text/plain")

    @property
    def traceback(self) -> str:
        return uncoloured("\n".join(self.reply.get("traceback", [])))


def uncoloured(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


class Kernel:
    """A kernel that runs in `folder` until the `with` block ends."""

    def __init__(self, folder: Path, name: str = "tensorbook", **options: Any) -> None:
        self.folder = folder
        self.manager, self.client = start_new_kernel(kernel_name=name, cwd=str(folder), **options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.stop_channels()
        self.manager.shutdown_kernel()

    def processes(self) -> list[psutil.Process]:
        kernel = psutil.Process(self.manager.provisioner.pid)  # type: ignore[union-attr]
        return [kernel, *kernel.children(recursive=True)]

    def execute(self, code: str, **options: Any) -> Cell:
        start = time.perf_counter()
        cell = self.collect(self.client.execute(code, **{"allow_stdin": False, **options}))
        cell.seconds = time.perf_counter() - start
        return cell

    def collect(self, request: str, timeout: float = 400) -> Cell:
        """Waits for a request's idle status and its reply."""
        outputs: list[Message] = []
        while not outputs or outputs[-1]["content"].get("execution_state") != "idle":
            message = self.client.get_iopub_msg(timeout=timeout)
            if message["parent_header"].get("msg_id") == request:
                outputs.append(message)
        while (reply := self.client.get_shell_msg(timeout=timeout))["parent_header"]["msg_id"] != request:
            pass
        return Cell(reply["content"], outputs)

    def run(self, code: str) -> Cell:
        """Runs a cell that must succeed."""
        cell = self.execute(code)
        assert cell.reply["status"] == "ok", f"{code}\n{cell.traceback}"
        return cell

    def await_text(self, text: str) -> None:
        """Waits until a running cell has printed `text`."""
        while text not in (content := self.client.get_iopub_msg(timeout=120)["content"]).get("text", ""):
            assert "traceback" not in content, content

    def interrupted(self, code: str) -> Cell:
        """Runs a cell, and interrupts it once it has printed `started`."""
        request = self.client.execute(code)
        self.await_text("started")
        self.manager.interrupt_kernel()
        return self.collect(request, timeout=60)

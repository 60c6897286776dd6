"""A kernel in a control group, as JupyterHub's spawners make them."""

import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from client import Kernel

MOUNT = Path("/sys/fs/cgroup")


@contextmanager
def control_group(controller, version_1, version_2):
    """A group below this process's own, with one (file, value) setting. Yields its list of processes."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    name = next((name for name in own if controller in name.split(",")), "")
    group = MOUNT / name / own[name].lstrip("/") / f"tensorbook-{uuid.uuid4().hex}"
    file, value = version_1 if name else version_2
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a control group: {error}")
    try:
        if not (group / file).exists():
            pytest.skip(f"the {controller} controller is not delegated")
        (group / file).write_text(value)
        yield group / "cgroup.procs"
    finally:
        while (group / "cgroup.procs").read_text():
            time.sleep(0.1)
        group.rmdir()


def test_threads_follow_the_cpu_quota(tmp_path):
    with (
        control_group("cpu", ("cpu.cfs_quota_us", "100000"), ("cpu.max", "100000 100000")) as members,
        Kernel(tmp_path, preexec_fn=lambda: members.write_text("0")) as kernel,
    ):
        assert kernel.run("tensorbook::num_threads()").result == "1"


def test_memory_follows_the_limit(tmp_path):
    with (
        control_group("memory", ("memory.limit_in_bytes", "800M"), ("memory.max", "800M")) as members,
        Kernel(tmp_path, preexec_fn=lambda: members.write_text("0")) as kernel,
    ):
        pooled = (
            "for mb in (10..90).step_by(9) { Tensor::ones([mb << 18]); } tensorbook::storage::pooled_bytes()"
        )
        assert 0 < int(kernel.run(pooled).result) <= 100 << 20
        kernel.run("let mut kept = vec![];\nkept.push(Tensor::ones([1]));")
        assert "not enough memory" in kernel.execute("Tensor::ones([250_000_000])").traceback
        assert (
            "not enough memory" in kernel.execute("loop { kept.push(Tensor::ones([10_000_000])) }").traceback
        )
        assert 8 < int(kernel.run("let count = kept.len(); kept.clear(); count").result) < 22

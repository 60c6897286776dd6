"""The cache, and what an idle kernel holds."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from client import Kernel


def with_cache(folder):
    return {**os.environ, "TENSORBOOK_CACHE_DIR": str(folder)}


def test_eight_kernels_share_one_cache(tmp_path):
    def work(_):
        with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
            kernel.run("let mut total = 0;")
            return [kernel.run(f"total += {n}; total").result for n in range(4)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [["0", "1", "3", "6"]] * 8
    libraries = sorted((tmp_path / "cache/cells").glob("*.so"))
    assert work(0) == ["0", "1", "3", "6"]
    assert sorted((tmp_path / "cache/cells").glob("*.so")) == libraries
    assert len(libraries) >= 5
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
    assert not list((tmp_path / "cache/scratch").iterdir())


def test_a_damaged_or_cleared_cache_costs_only_time(tmp_path):
    with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
        kernel.run("1 + 1")
    for suffix in ["so", "json"]:
        for file in (tmp_path / "cache/cells").glob(f"*.{suffix}"):
            file.write_bytes(b"")
        with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
            assert kernel.run("1 + 1").result == "2"
    with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
        kernel.run("let kept = 3;")
        shutil.rmtree(tmp_path / "cache")
        assert kernel.run("kept").result == "3"


@pytest.mark.parametrize("open_folder", ["", "cells", "scratch"])
def test_a_cache_that_others_can_write_is_refused(tmp_path, open_folder):
    (tmp_path / "cache" / open_folder).mkdir(parents=True)
    (tmp_path / "cache" / open_folder).chmod(0o777)
    with Kernel(tmp_path, env=with_cache(tmp_path / "cache")) as kernel:
        assert "other users can write" in kernel.execute("1").traceback


def test_a_cache_that_others_can_read_is_closed(tmp_path):
    (tmp_path / "cells").mkdir()
    (tmp_path / "cells").chmod(0o755)
    with Kernel(tmp_path, env=with_cache(tmp_path)) as kernel:
        kernel.run("1")
    assert (tmp_path / "cells").stat().st_mode & 0o777 == 0o700


def test_an_idle_kernel_is_small(kernel):
    kernel.run("let a = Tensor::randn([64, 64]); a.matmul(&a).tanh()")
    ours = [process for process in kernel.processes() if process.name().startswith("tensorbook")]
    assert len(ours) == 2
    assert sum(process.memory_info().rss for process in ours) < 60e6


def test_a_compiler_waits_through_a_pause(kernel):
    kernel.run(f"{time.time()}")
    time.sleep(2)
    assert "rustc" in [process.name() for process in kernel.processes()]


def test_a_later_cell_links_to_a_large_function(kernel):
    kernel.run(
        'fn place() -> String { let mut text = String::new(); for _ in 0..1 { text.clear(); text += &format!("{:p}", "here"); } text }'
    )
    # A string constant is in the library that has the function's code.
    assert kernel.run("place()").result == kernel.run("{ place() }").result

"""A save that is cut short."""

import psutil
import pytest


@pytest.mark.parametrize("save", ['x.image().save("kept.png")', 'x.save("kept.png")'])
def test_a_killed_save_leaves_the_old_file_and_no_other(kernel, save):
    kernel.run("let x = Tensor::randint(0, 256, [400, 400]).to(DType::U8);")
    kernel.run(f"{save}?;")
    good = (kernel.folder / "kept.png").read_bytes()
    # A write past this size ends the process with SIGXFSZ.
    worker = psutil.Process(int(kernel.run("std::process::id()").result))
    worker.rlimit(psutil.RLIMIT_FSIZE, (len(good) // 2, len(good) // 2))
    assert kernel.execute(f"{save}?;").reply["ename"] == "WorkerEnded"
    assert [path.name for path in kernel.folder.iterdir()] == ["kept.png"]
    assert (kernel.folder / "kept.png").read_bytes() == good

"""Thirty users run a lesson at once on one shared installation: the time, and the peak of memory. Takes root.

. tests/bench/env.sh && python tests/bench/classroom_load.py
"""

import shutil
import subprocess
import time
from contextlib import suppress

import psutil
from classroom import Classroom, classroom

STUDENTS = 30
LESSONS = ["05-broadcasting.ipynb", "09-autograd-and-training.ipynb"]


def megabytes_held() -> float:
    """By this program's descendants, with pages that they share counted once."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def measure(room: Classroom, lesson: str, cache: str) -> None:
    students = [room.enrol() for _ in range(STUDENTS)]
    start, peak = time.perf_counter(), 0.0
    command = ["tensorbook", "test", lesson]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL, **student.process) for student in students]
    while any(run.poll() is None for run in runs):
        peak = max(peak, megabytes_held())
        time.sleep(0.2)
    failed = sum(run.returncode != 0 for run in runs)
    print(f"{lesson:32} {cache}: {time.perf_counter() - start:6.1f} s, {peak:5.0f} MB, {failed} failed")


if __name__ == "__main__":
    with classroom() as room:
        for lesson in LESSONS:
            measure(room, lesson, "warm")
        shutil.rmtree(room.prefix / "lib/tensorbook/runtime/cells")
        for lesson in LESSONS:
            measure(room, lesson, "cold")

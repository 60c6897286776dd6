"""Thirty users run a lesson at once on one shared installation: the time, and the peak of memory. Takes root.

. tests/bench/env.sh && python tests/bench/classroom_load.py
"""

import json
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
from classroom import ROOT, Classroom, classroom

STUDENTS = 30
LESSONS = ["05-broadcasting.ipynb", "09-autograd-and-training.ipynb"]
# A last cell that keeps each kernel open until all have finished.
STAY = """std::fs::write("done", "")?;
while std::fs::exists("../hold")? { std::thread::sleep(std::time::Duration::from_millis(100)); }"""


def megabytes_held() -> float:
    """By this program's descendants, with pages that they share counted once."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def hand_out(lesson: str, folder: Path) -> None:
    notebook = json.loads((ROOT / "notebooks" / lesson).read_text())
    notebook["cells"].append({"cell_type": "code", "metadata": {}, "outputs": [], "source": STAY})
    (folder / lesson).write_text(json.dumps(notebook))


def measure(room: Classroom, lesson: str, cache: str) -> None:
    students, hold = [room.enrol() for _ in range(STUDENTS)], room.folder / "hold"
    for student in students:
        hand_out(lesson, student.home)
    hold.touch()
    start, peak = time.perf_counter(), 0.0
    command = ["tensorbook", "test", lesson]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL, **student.process) for student in students]
    while any(run.poll() is None and not (s.home / "done").exists() for run, s in zip(runs, students)):
        peak = max(peak, megabytes_held())
        time.sleep(0.2)
    seconds, peak = time.perf_counter() - start, max(peak, megabytes_held())
    hold.unlink()
    failed = sum(run.wait() != 0 for run in runs)
    print(f"{lesson:32} {cache}: {seconds:6.1f} s, {peak:5.0f} MB, {failed} failed")


if __name__ == "__main__":
    with classroom() as room:
        for lesson in LESSONS:
            hand_out(lesson, room.folder)
            subprocess.run([room.prefix / "bin/tensorbook", "warm", room.folder / lesson], check=True)
            measure(room, lesson, "warm")
        shutil.rmtree(room.prefix / "lib/tensorbook/runtime/cells")
        for lesson in LESSONS:
            measure(room, lesson, "cold")

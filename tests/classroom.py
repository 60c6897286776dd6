"""A shared installation and users who are not its owner, for tests and benchmarks. It takes root."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
# They need no account: the system knows a user by number.
FIRST_STUDENT = 61000


@dataclass
class Student:
    uid: int
    home: Path
    prefix: Path

    @property
    def process(self) -> dict[str, Any]:
        """The options with which `subprocess` runs a program as this user."""
        path = f"{self.prefix}/bin:/usr/bin:/bin"
        environment = {"HOME": str(self.home), "PATH": path, "JUPYTER_PATH": f"{self.prefix}/share/jupyter"}
        return {"user": self.uid, "group": self.uid, "extra_groups": [], "cwd": self.home, "env": environment}

    def compiled_cells(self) -> list[Path]:
        return list((self.home / ".cache/tensorbook/cells").glob("*.so"))


@dataclass
class Classroom:
    folder: Path
    enrolled: int = 0

    @property
    def prefix(self) -> Path:
        return self.folder / "prefix"

    def enrol(self) -> Student:
        """A new user, whose home folder everyone can look into, with a copy of the course."""
        uid = FIRST_STUDENT + self.enrolled
        self.enrolled += 1
        home = self.folder / f"student{uid}"
        home.mkdir()
        for lesson in (ROOT / "notebooks").glob("[0-9]*.ipynb"):
            (home / lesson.name).write_bytes(lesson.read_bytes())
        for path in [home, *home.iterdir()]:
            os.chown(path, uid, uid)
        home.chmod(0o755)
        return Student(uid, home, self.prefix)


@contextmanager
def classroom() -> Iterator[Classroom]:
    with tempfile.TemporaryDirectory(prefix="classroom-", dir="/var/tmp") as folder:
        room = Classroom(Path(folder))
        room.folder.chmod(0o755)
        subprocess.run([ROOT / "install.sh", "--prefix", room.prefix, "--shared"], check=True, umask=0o077)
        yield room

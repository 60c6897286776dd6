"""The wheel, on a machine with no Rust and no C compiler."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import venv
import zipfile
from pathlib import Path

import pytest
from client import Kernel

ROOT = Path(__file__).parents[2]
LESSON = ROOT / "notebooks/04-view-reshape-contiguous.ipynb"
pytestmark = pytest.mark.xdist_group("cargo")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(ROOT / "install.sh", "--wheel", folder)
    [wheel] = folder.iterdir()
    return wheel


def new_environment(folder):
    venv.create(folder, symlinks=True)
    return folder / "bin/python"


def bare_machine(prefix, home):
    """The environment of a user who has only a shell."""
    (home / "bin").mkdir(parents=True)
    (home / "bin/sh").symlink_to(shutil.which("sh"))
    return {"HOME": str(home), "PATH": str(home / "bin"), "JUPYTER_PATH": str(prefix / "share/jupyter")}


def contents(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*") if not path.is_dir()}


def test_pip_installs_it_and_it_moves_and_uninstalls(wheel, tmp_path, monkeypatch):
    prefix = tmp_path / "moved é"
    pip = [sys.executable, "-m", "pip", "--quiet", "--python"]
    python = new_environment(tmp_path / "first")
    empty = {path.relative_to(tmp_path / "first") for path in contents(tmp_path / "first")}
    run(*pip, python, "install", "--no-index", wheel)
    (tmp_path / "first").rename(prefix)
    installed, program = contents(prefix), prefix / "bin/tensorbook"
    user = bare_machine(prefix, tmp_path / "home")

    run(program, "test", LESSON, env=user)
    report = run(program, "doctor", env=user)
    assert re.search(f"ok  Rust .* in {prefix}/lib/tensorbook/rust-", report), report
    assert "--  :dep" in report

    monkeypatch.setenv("JUPYTER_PATH", user["JUPYTER_PATH"])
    (tmp_path / "mine/src").mkdir(parents=True)
    (tmp_path / "mine/Cargo.toml").write_text('package = { name = "mine", version = "1.0.0" }')
    (tmp_path / "mine/src/lib.rs").write_text("pub fn six() -> u8 { 6 }")
    (tmp_path / "mine/build.rs").write_text("fn main() {}")
    # With the crates that cargo has fetched already.
    cargo_home = os.environ.get("CARGO_HOME", str(Path.home() / ".cargo"))
    with Kernel(tmp_path, env={**user, "CARGO_HOME": cargo_home}) as kernel:
        assert "<table" in kernel.run("Tensor::eye(2)").data["text/html"]
        # The builder's Rust is still on this machine, and must play no part.
        mapped = {part.path for process in kernel.processes() for part in process.memory_maps()}
        assert {path.startswith(str(prefix)) for path in mapped if "libstd-" in path} == {True}
        assert kernel.run("!command -v python3").stream("stdout").strip() == str(prefix / "bin/python3")
        assert "needs a C compiler" in kernel.execute(":dep ./mine").traceback
        # Only rust-analyzer knows this one, and it takes a while to start.
        deadline = time.monotonic() + 120
        while not kernel.collect(kernel.client.complete("std::net::Ipv4Addr::LOCALH")).reply["matches"]:
            assert time.monotonic() < deadline, kernel.run("1").stream("stderr")
            time.sleep(0.5)
    with Kernel(tmp_path, env={**user, "PATH": "/usr/bin:/bin"}) as kernel:
        assert kernel.run(":dep ./mine\nmine::six()").result == "6"

    refused = subprocess.run([program, "install"], env=user, check=False, capture_output=True, text=True)
    assert refused.returncode == 2 and "nothing is left to do" in refused.stderr
    assert "pip uninstall" in run(program, "uninstall", env=user)
    assert contents(prefix) == installed, "it has written to its own folder"
    run(*pip, prefix / "bin/python", "uninstall", "--yes", "tensorbook-kernel")
    assert {path.relative_to(prefix) for path in contents(prefix)} == empty
    assert not (prefix / "lib/tensorbook").exists()


def test_uv_installs_it_and_its_tag_is_true(wheel, tmp_path):
    prefix = tmp_path / "environment"
    uv = ["uv", "pip", "install", "--quiet", "--offline", "--no-cache"]
    run(*uv, "--python", new_environment(prefix), wheel)
    report = run(prefix / "bin/tensorbook", "doctor", env=bare_machine(prefix, tmp_path / "home"))
    assert "keep their variables" in report

    audit = json.loads(run("auditwheel", "show", "--json", wheel))
    assert wheel.stem.endswith(f"-py3-none-{audit['overall_tag']}")


def test_it_is_small_and_carries_its_licences(wheel):
    assert wheel.stat().st_size < 270e6
    with zipfile.ZipFile(wheel) as archive:
        notices = {name.partition("/licenses/")[2]: name for name in archive.namelist()}
        assert {"rust/licenses/MIT.txt", "rust/licenses/LLVM-exception.txt", "cargo/LICENSE-MIT"} < set(
            notices
        )
        assert b"==== cudarc" in archive.read(notices["crates.txt"])
    assert os.listdir(wheel.parent) == [wheel.name]

"""Installing with cargo alone. Each test deletes the source that it began with before it uses the result."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import nbformat
import pytest
from client import Kernel

ROOT = Path(__file__).parents[2]
LESSON = ROOT / "notebooks/04-view-reshape-contiguous.ipynb"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
# Other people's crates are not built again.
SHARED_TARGET = ["--target-dir", ROOT / "target"]
# Ours are not optimised: that would take minutes, and prove no more.
QUICK = "profile.release.package.{}.opt-level = 0"
INSTALL = [
    "cargo",
    "install",
    "--locked",
    "--config",
    QUICK.format("tensorbook-kernel"),
    *SHARED_TARGET,
]
pytestmark = [pytest.mark.xdist_group("cargo"), pytest.mark.timeout(1200)]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def repository(tmp_path):
    """A git repository with the working tree as its one commit."""
    folder = tmp_path / "repository"
    run("git", "init", "--quiet", folder)
    git = [
        "git",
        "--git-dir",
        folder / ".git",
        "--work-tree",
        ROOT,
        "-c",
        "user.name=test",
        "-c",
        "user.email=",
    ]
    run(*git, "add", "--all")
    run(*git, "commit", "--quiet", "--message", "The working tree")
    run("git", "checkout", "--quiet", ".", cwd=folder)
    return folder


def check_install_use_and_uninstall(programs, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for variable, folder in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")]:
        monkeypatch.setenv(variable, os.environ.get(variable, str(Path.home() / folder)))
    for variable in [
        "JUPYTER_PATH",
        "JUPYTER_DATA_DIR",
        "TENSORBOOK_CACHE_DIR",
        "XDG_CACHE_HOME",
        "XDG_DATA_HOME",
    ]:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(home))

    (tmp_path / ".cargo").mkdir()
    # The installation must override these settings of the user's.
    settings = [
        "profile.release.opt-level = 0",
        "profile.release.panic = 'abort'",
        "build.build-dir = 'elsewhere'",
    ]
    settings += [QUICK.format("tensorbook"), QUICK.format("tensorbook-numerics")]
    (tmp_path / ".cargo/config.toml").write_text("\n".join(settings))
    # A copy, since the runtime's file has the same name whatever source it is built from.
    target = tmp_path / "target"
    unneeded = shutil.ignore_patterns("*ra_ap*", "*evcxr*", "*zmq*", "*tensorbook*", "incremental")
    shutil.copytree(ROOT / "target/release", target / "release", ignore=unneeded)
    run(programs / "bin/tensorbook", "install", "--target-dir", target)
    shutil.rmtree(target)
    assert not (tmp_path / "elsewhere").exists()
    shutil.rmtree(programs)
    installed = home / ".local/bin/tensorbook"
    with Kernel(tmp_path) as kernel:
        assert kernel.processes()[0].exe() == str(installed)
        kernel.run("let x = Tensor::arange(6).reshape([2, 3]);")
        assert kernel.run("x.t().strides()").result == "[1, 3]"
        assert "reshape" in kernel.collect(kernel.client.complete("x.resh")).reply["matches"][0]
    run(installed, "test", LESSON)

    run(installed, "uninstall")
    assert [path for path in home.rglob("*") if not path.is_dir() or "tensorbook" in path.name] == []


def sources(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_from_git(repository, tmp_path):
    programs = tmp_path / "programs"
    source = ["--git", repository.as_uri(), "tensorbook-kernel"]
    run(*INSTALL, *source, "--root", programs)
    shutil.rmtree(repository)
    assert (programs / "bin/tensorbook-assist").exists()
    # The next test builds a runtime from the source that such a program carries. `export` shows that source.
    (programs / "lib").symlink_to(ROOT / "target/installed/lib")
    run(programs / "bin/tensorbook", "export", LESSON, tmp_path / "project")
    manifests = sorted((tmp_path / "project/vendor").glob("*/**/Cargo.toml"))
    assert len(manifests) >= 2
    for manifest in manifests:
        original = ROOT / manifest.relative_to(tmp_path / "project/vendor")
        assert manifest.read_text() == original.read_text()
        assert sources(manifest.with_name("src")) == sources(original.with_name("src"))


def test_from_the_package(repository, tmp_path, monkeypatch):
    run("cargo", "package", "--locked", "--no-verify", "--workspace", cwd=repository)
    package = repository / f"target/package/tensorbook-kernel-{VERSION}.crate"
    assert package.stat().st_size < 10e6, "a registry would refuse it"
    shutil.unpack_archive(package, tmp_path / "unpacked", "gztar")
    shutil.rmtree(repository)
    [source], programs = (tmp_path / "unpacked").iterdir(), tmp_path / "programs"
    run(*INSTALL, "--path", source, "--root", programs)
    shutil.rmtree(source)
    check_install_use_and_uninstall(programs, tmp_path, monkeypatch)


def test_a_new_project_compiles_a_lesson(repository, tmp_path):
    project = tmp_path / "project"
    run("cargo", "new", "--quiet", project)
    run("cargo", "add", "--quiet", "--git", repository.as_uri(), "tensorbook", cwd=project)
    cells = [cell for cell in nbformat.read(LESSON, 4).cells if cell.cell_type == "code"]
    cells = [cell for cell in cells if not cell.metadata.get("tags")]
    # Each of these ends with a display, on a line of its own.
    parts = [cell.source.rpartition("\n") for cell in cells]
    body = "".join(f"{statements}\ndisplay(&{shown});\n" for statements, _, shown in parts)
    (project / "src/main.rs").write_text(f"use tensorbook::prelude::*;\nfn main() {{\n{body}}}\n")
    assert len(cells) >= 5
    # With the newest versions of the library's dependencies. test_export.py runs the lessons as programs.
    quick = [
        f"--config={QUICK.format(package)}" for package in ["tensorbook", "tensorbook-numerics", "project"]
    ]
    run("cargo", "build", "--quiet", "--release", *quick, *SHARED_TARGET, cwd=project)

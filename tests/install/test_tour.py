"""What a new user does: `./install.sh --lab`, then run the tour in a browser.

TOUR_SCREENSHOT=docs/images/tour.png saves the README's picture.
"""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from conftest import running_lab

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.xdist_group("cargo")


# Stands in for a first build, with the programs that are built already. Completion is held back until told.
CARGO = """#!/bin/sh
case "$*" in
    *--no-default-features*) mkdir -p {target}/debug && exec ln -f {target}/release/tensorbook {target}/debug/ ;;
    *--release*) timeout 300 sh -c 'until [ -e {gate} ]; do sleep 0.2; done' ;;
esac
exec {cargo} "$@"
"""


@pytest.fixture
def gate(tmp_path):
    gate = tmp_path / "gate"
    (tmp_path / "cargo").write_text(
        CARGO.format(target=ROOT / "target", gate=gate, cargo=shutil.which("cargo"))
    )
    (tmp_path / "cargo").chmod(0o755)
    # Cargo keeps another link to it.
    (ROOT / "target/release/tensorbook-assist").unlink()
    yield gate
    gate.touch()


def test_install_opens_the_tour_in_a_private_jupyterlab_before_completion_is_built(tmp_path, gate):
    folders = [folder for folder in os.get_exec_path() if not (Path(folder) / "jupyter-lab").exists()]
    (tmp_path / "python3").symlink_to(Path(sys.executable).resolve())
    environment = {**os.environ, "PATH": os.pathsep.join([str(tmp_path), *folders]), "JUPYTER_PATH": ""}
    command = [ROOT / "install.sh", "--prefix", tmp_path / "prefix", "--lab", "--"]
    with running_lab(command, tmp_path, environment) as lab:
        assert (tmp_path / "prefix/lib/tensorbook/lab/bin/jupyter-lab").exists()
        page = lab.page
        page.goto(f"{lab.url}/?token={lab.token}")
        page.get_by_role("heading", name="A tour of Tensorbook").wait_for()
        page.wait_for_selector("text=Tensorbook (Rust) | Idle")
        assert (tmp_path / "prefix/tensorbook-course/00-tour.ipynb").exists()
        assert page.locator(".jp-OutputArea-output").count() == 0
        lab.command("notebook:run-all-cells")

        outputs = page.locator(".jp-CodeCell .jp-OutputArea")
        outputs.nth(6).get_by_text("Shares storage with").wait_for()
        outputs.last.locator("canvas").first.wait_for()
        assert outputs.nth(0).locator("td", has_text="11").count() >= 1
        assert outputs.nth(2).locator("img").count() >= 1
        assert [output.inner_text().startswith("error") for output in outputs.all()].count(True) == 1
        assert "y = 2.0x" in outputs.nth(5).inner_text()

        completion = tmp_path / "prefix/lib/tensorbook/tensorbook-assist"
        assert not completion.exists()
        gate.touch()
        while "Completion is installed" not in (log := (ROOT / "target/completion.log").read_text()):
            assert "error" not in log
            time.sleep(0.2)
        assert completion.exists()

        if path := os.environ.get("TOUR_SCREENSHOT"):
            lab.command("application:toggle-left-area")
            page.get_by_role("heading", name="A tour of Tensorbook").click()
            page.wait_for_timeout(1000)
            page.screenshot(path=ROOT / path)

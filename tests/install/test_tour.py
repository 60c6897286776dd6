"""What a new user does: `./install.sh --lab`, then run the tour in a browser.

TOUR_SCREENSHOT=docs/images/tour.png saves the README's picture.
"""

import os
import sys
from pathlib import Path

import pytest
from conftest import running_lab

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.xdist_group("cargo")


def test_install_opens_the_tour_in_a_private_jupyterlab(tmp_path):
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
        lab.command("notebook:clear-all-cell-outputs")
        assert page.locator(".jp-OutputArea-output").count() == 0
        lab.command("notebook:run-all-cells")

        outputs = page.locator(".jp-CodeCell .jp-OutputArea")
        outputs.last.get_by_text("Shares storage with").wait_for()
        assert outputs.nth(0).locator("td", has_text="11").count() >= 1
        assert outputs.nth(2).locator("img").count() >= 1
        assert [output.inner_text().startswith("error") for output in outputs.all()].count(True) == 1
        assert "y = 2.0x" in outputs.nth(5).inner_text()

        if path := os.environ.get("TOUR_SCREENSHOT"):
            lab.command("application:toggle-left-area")
            page.get_by_role("heading", name="A tour of Tensorbook").click()
            page.wait_for_timeout(1000)
            page.screenshot(path=ROOT / path)

"""Fixtures for the installed product. tests/run.sh installs it."""

import os
import secrets
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from client import Kernel
from playwright.sync_api import sync_playwright

NO_BACKGROUND_TRAFFIC = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def kernel(tmp_path):
    with Kernel(tmp_path) as kernel:
        yield kernel


class Lab:
    """A real JupyterLab in headless Chromium. It has no signatures, so every notebook is untrusted."""

    def __init__(self, page, url, token, folder):
        self.page, self.url, self.token, self.folder = page, url, token, folder

    def open(self, notebook):
        """Opens a copy of a notebook, with all its cells rendered, and returns the page."""
        shutil.copy(notebook, self.folder)
        self.page.goto(f"{self.url}/doc/tree/{notebook.name}?token={self.token}")
        self.page.wait_for_selector(".jp-Notebook .jp-Cell")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")
        return self.page

    def command(self, name, **arguments):
        """Runs one of JupyterLab's commands, such as `notebook:run-all-cells`, to its end."""
        script = "([name, args]) => window.jupyterapp.commands.execute(name, args).then(() => null)"
        self.page.evaluate(script, [name, arguments])

    def theme(self, name):
        """`Light` or `Dark`."""
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {name}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")


@contextmanager
def running_lab(command, folder, environment=os.environ):
    """Starts JupyterLab with `command`, to which its options are added, and a browser for it."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    port = free_port()
    url, token, home = f"http://127.0.0.1:{port}", secrets.token_hex(), folder / ".jupyter"
    settings = home / "settings/@jupyterlab"
    for plugin, values in {
        "docmanager-extension/plugin": '{"autosave": false}',
        "notebook-extension/tracker": '{"windowingMode": "none"}',
        "apputils-extension/notification": '{"fetchNews": "false", "checkForUpdates": false}',
    }.items():
        (settings / plugin).parent.mkdir(parents=True)
        (settings / f"{plugin}.jupyterlab-settings").write_text(values)
    private = [
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTERLAB_SETTINGS_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
    ]
    folders = {name: str(home / name.split("_")[1].lower()) for name in private}
    options = [f"--port={port}", f"--IdentityProvider.token={token}", "--ip=127.0.0.1", "--no-browser"]
    options += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly", "--allow-root"]
    server = subprocess.Popen([*command, *options], cwd=folder, env={**environment, **folders})
    try:
        while not answers(f"{url}/api/status?token={token}"):
            assert server.poll() is None, "JupyterLab did not start"
            time.sleep(0.2)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=NO_BACKGROUND_TRAFFIC)
            page = browser.new_page(viewport={"width": 1100, "height": 1000})
            page.set_default_timeout(120_000)
            yield Lab(page, url, token, folder)
    finally:
        server.terminate()
        server.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url):
    try:
        return urllib.request.urlopen(url, timeout=5).status == 200
    except OSError:
        return False


@pytest.fixture
def lab(tmp_path):
    with running_lab(["jupyter-lab"], tmp_path) as lab:
        yield lab


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    """The folder of an emulated driver, NVRTC and cuBLAS."""
    folder = tmp_path_factory.mktemp("emulator")
    subprocess.run([Path(__file__).parent / "devices/emulator/build.sh", folder], check=True)
    return folder

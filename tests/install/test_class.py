"""One read-only installation, and users who are not its owner."""

import json
import os
import secrets
import shutil
import subprocess
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import requests
import websocket
from classroom import classroom
from conftest import answers, free_port

LESSON = "05-broadcasting.ipynb"
pytestmark = [
    pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users takes root"),
    pytest.mark.xdist_group("cargo"),
]


@pytest.fixture(scope="module")
def room():
    with classroom() as room:
        yield room


def shell(student, command):
    return subprocess.run(command, shell=True, check=False, capture_output=True, text=True, **student.process)


@contextmanager
def serving(command, url, **options):
    server = subprocess.Popen(command, **options)
    try:
        while not answers(url):
            assert server.poll() is None, f"{command} did not start"
            time.sleep(0.2)
        yield
    finally:
        server.terminate()
        server.wait()


@contextmanager
def remote_kernel(url, token):
    """Starts a kernel through Jupyter's web API. Yields a function from a cell to its result's forms, or from
    the start of one to its completions."""
    headers = {"Authorization": f"token {token}"}
    started = requests.post(f"{url}/api/kernels", json={"name": "tensorbook"}, headers=headers, timeout=120)
    started.raise_for_status()
    kernel = f"{url}/api/kernels/{started.json()['id']}"

    def run(code, kind="execute"):
        header = {"msg_id": uuid.uuid4().hex, "msg_type": f"{kind}_request", "session": "s", "version": "5.3"}
        request = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
        socket.send(
            json.dumps({**request, "content": {"code": code, "silent": False, "cursor_pos": len(code)}})
        )
        while (message := json.loads(socket.recv()))["msg_type"] not in ["execute_result", "complete_reply"]:
            assert message["msg_type"] != "error", message["content"]
        return message["content"]["data" if kind == "execute" else "matches"]

    address = f"{kernel.replace('http', 'ws', 1)}/channels"
    with closing(websocket.create_connection(address, header=headers, timeout=120)) as socket:
        yield run
    requests.delete(kernel, headers=headers, timeout=120).raise_for_status()


def test_thirty_students_run_a_lesson_at_once_without_compiling(room):
    students = [room.enrol() for _ in range(30)]
    runs = [subprocess.Popen(["tensorbook", "test", LESSON], **student.process) for student in students]
    assert [run.wait() for run in runs] == [0] * 30
    assert not any(student.compiled_cells() for student in students)


def test_students_can_change_neither_the_installation_nor_each_others_files(room):
    one, other = room.enrol(), room.enrol()
    # The doctor's cells are not among the warm ones.
    assert "keep their variables" in shell(one, "tensorbook doctor").stdout
    [library, *_] = one.compiled_cells()
    cache = one.home / ".cache/tensorbook"
    for attempt in [f"cat {library}", f"touch {library.parent}/new", f"ls {cache}/scratch", f"mv {cache} ."]:
        assert "Permission denied" in shell(other, attempt).stderr
    assert shell(other, f"find {room.prefix} -writable -o ! -readable").stdout == ""
    assert "only the owner" in shell(other, f"tensorbook warm {LESSON}").stderr

    # A cache that another user has prepared is refused, even where its own folders look right.
    assert shell(one, "mkdir -m 1777 bait").returncode == 0
    refused = shell(other, f"TENSORBOOK_CACHE_DIR={one.home}/bait tensorbook doctor")
    assert refused.returncode == 1 and "other users can write" in refused.stdout


def test_on_jupyterhub(room):
    if not shutil.which("micromamba"):
        pytest.skip("JupyterHub is installed with micromamba")
    # conda-forge has the hub's proxy too, and a Python that the users can read.
    hub = room.folder / "hub"
    subprocess.run(
        ["micromamba", "create", "-qy", "-p", hub, "-c", "conda-forge", "jupyterhub", "jupyter_server"],
        check=True,
    )
    urls, token = [f"http://127.0.0.1:{free_port()}" for _ in range(3)], secrets.token_hex()
    settings = {"urls": urls, "token": token, "homes": str(room.folder), "prefix": str(room.prefix)}
    environment = {"PATH": f"{hub}/bin:/usr/bin:/bin", "HUB_SETTINGS": json.dumps(settings)}
    command = ["jupyterhub", "--config", Path(__file__).with_name("hub_config.py")]
    web = requests.Session()
    web.headers["Authorization"] = f"token {token}"
    with serving(command, f"{urls[0]}/hub/api", env=environment, cwd=room.folder):
        for student in [room.enrol(), room.enrol()]:
            user = f"{urls[0]}/hub/api/users/{student.home.name}"
            web.post(user).raise_for_status()
            web.post(f"{user}/server").raise_for_status()
            assert '"ready": true' in web.get(f"{user}/server/progress").text
            with remote_kernel(f"{urls[0]}/user/{student.home.name}", token) as run:
                owner = 'std::os::unix::fs::MetadataExt::uid(&std::fs::metadata("/proc/self")?)'
                assert run(owner)["text/plain"] == str(student.uid)
                assert "<table" in run("Tensor::eye(2)")["text/html"]
                assert run("Tensor::linsp", "complete")[0].startswith("linspace")
            assert student.compiled_cells()


def test_a_local_jupyter_reaches_a_kernel_through_kernel_gateway(room, tmp_path):
    (far, near), token = (free_port(), free_port()), secrets.token_hex()
    gateway = ["jupyter", "kernelgateway", "--ip=127.0.0.1", f"--port={far}"]
    gateway += [f"--KernelGatewayApp.auth_token={token}", "--JupyterWebsocketPersonality.list_kernels=True"]
    local = ["jupyter", "server", "--ip=127.0.0.1", f"--port={near}", f"--IdentityProvider.token={token}"]
    local += [f"--gateway-url=http://127.0.0.1:{far}", f"--GatewayClient.auth_token={token}", "--allow-root"]
    host = {**os.environ, "JUPYTER_PATH": str(room.prefix / "share/jupyter")}
    with (
        serving(gateway, f"http://127.0.0.1:{far}/api?token={token}", env=host, cwd=room.folder),
        serving(local, f"http://127.0.0.1:{near}/api", env={**os.environ, "JUPYTER_PATH": ""}, cwd=tmp_path),
        remote_kernel(f"http://127.0.0.1:{near}", token) as run,
    ):
        assert str(room.prefix) in run("std::env::current_exe()?")["text/plain"]
        assert "sim:0" in run("Tensor::eye(2).to(Device::Sim(0))")["text/html"]

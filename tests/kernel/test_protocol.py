"""The messaging specification, version 5.5, through real clients."""

import os
import signal
import subprocess
import sys
import time

import jupyter_kernel_test
import psutil
import pytest
import zmq
from jupyter_client import KernelManager
from jupyter_client.session import Session

BLOCK = 'println!("EVCXR_BEGIN_CONTENT {}\\n{}\\nEVCXR_END_CONTENT");'


class TestConformance(jupyter_kernel_test.KernelTests):
    kernel_name = "tensorbook"
    language_name = "rust"
    file_extension = ".rs"
    code_hello_world = 'println!("hello, world");'
    code_stderr = 'eprintln!("oops");'
    completion_samples = [{"text": ":ti", "matches": {":timeit", ":timing"}}]
    complete_code_samples = ["1 + 1", "let x = 1;", "fn f() {}", ":vars", "", "'{'"]
    incomplete_code_samples = ["fn f() {", "let x =", 'print!("a', "[1,", "/* open", "1 +"]
    invalid_code_samples = ["let = 3;", "1 + )"]
    code_generate_error = 'panic!("no")'
    code_execute_result = [
        {"code": "6 * 7", "result": "42"},
        {"code": "Tensor::ones([2])", "mime": "text/html"},
    ]
    code_display_data = [{"code": "display(&Tensor::ones([2]));", "mime": "text/html"}]
    code_history_pattern = "6 ? 7*"
    supported_history_operations = ("tail", "range", "search")
    code_inspect_sample = "probe"
    code_clear_output = "tensorbook::host::host().unwrap().clear_output(false);"
    test_pager = None  # Nothing here uses the pager, which the specification deprecates.

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.kc.execute_interactive("let probe = 1;", store_history=False)


def request(kernel, kind, content, channel="shell"):
    message = kernel.client.session.msg(kind, content)
    getattr(kernel.client, f"{channel}_channel").send(message)
    return message["header"]["msg_id"]


def test_only_stored_cells_count_and_silent_ones_show_nothing(kernel):
    assert kernel.run("1").reply["execution_count"] == 1
    silent = kernel.execute('let hidden = 5; println!("x"); hidden', silent=True)
    assert [output["msg_type"] for output in silent.outputs] == ["status", "status"]
    assert kernel.execute("hidden", store_history=False).reply["execution_count"] == 1
    cell = kernel.execute("2", user_expressions={"good": "hidden + 1", "bad": "absent"})
    assert cell.reply["execution_count"] == 2
    assert cell.reply["user_expressions"]["good"]["data"] == {"text/plain": "6"}
    assert cell.reply["user_expressions"]["bad"]["ename"] == "CompileError"
    history = kernel.collect(kernel.client.history(hist_access_type="tail", n=9, output=True))
    assert history.reply["history"] == [[1, 1, ["1", "1"]], [1, 2, ["2", "2"]]]


@pytest.mark.parametrize(("stop_on_error", "status"), [(True, "aborted"), (False, "ok")])
def test_an_error_aborts_the_queue(kernel, stop_on_error, status):
    failing = "std::thread::sleep(std::time::Duration::from_millis(500)); panic!()"
    queued = [kernel.client.execute(code, stop_on_error=stop_on_error) for code in [failing, "1", "2"]]
    replies = [kernel.collect(sent).reply for sent in queued]
    assert [reply["status"] for reply in replies] == ["error", status, status]
    counts = [1, None, None] if stop_on_error else [1, 2, 3]
    assert [reply.get("execution_count") for reply in replies] == counts
    assert kernel.run("3").result == "3"


def test_stdin_asks_the_front_end(kernel):
    code = 'print!("Name: "); std::io::stdin().lines().map(Result::unwrap).collect::<Vec<_>>()'
    sent = kernel.client.execute(code, allow_stdin=True)
    for answer in ["Zoë", "", "\x04"]:
        assert kernel.client.get_stdin_msg(timeout=60)["content"] == {"prompt": "", "password": False}
        kernel.client.input(answer)
    cell = kernel.collect(sent)
    assert (cell.stream("stdout"), cell.result) == ("Name: ", '["Zoë", ""]')

    sent = kernel.client.execute(
        ':dep evcxr_input = "1"\nevcxr_input::get_password("Key?")', allow_stdin=True
    )
    assert kernel.client.get_stdin_msg(timeout=400)["content"] == {"prompt": "Key?", "password": True}
    kernel.client.input("secret")
    cell = kernel.collect(sent)
    assert (cell.stream("stdout"), cell.result) == ("", '"secret"')

    sent = kernel.client.execute("std::io::stdin().lines().next();", allow_stdin=True)
    kernel.client.get_stdin_msg(timeout=60)
    kernel.manager.interrupt_kernel()
    assert kernel.collect(sent).reply["ename"] == "Interrupted"


def test_text_and_control_do_not_wait_for_the_cell(kernel):
    sent = kernel.client.execute('println!("started"); loop {}')
    kernel.await_text("started")
    request(kernel, "kernel_info_request", {}, "control")
    assert kernel.client.get_control_msg(timeout=20)["content"]["protocol_version"] == "5.5"
    os.killpg(kernel.processes()[0].pid, signal.SIGINT)
    assert kernel.collect(sent).reply["ename"] == "Interrupted"


def test_a_second_interrupt_ends_a_cell_that_cannot_stop(kernel):
    kernel.run("let lost = 1; fn kept() -> u8 { 2 }")
    sent = kernel.client.execute(
        'let (_tx, rx) = std::sync::mpsc::channel::<()>(); (println!("started"), rx.recv())'
    )
    kernel.await_text("started")
    kernel.manager.interrupt_kernel()
    kernel.await_text("Interrupt again")
    kernel.manager.interrupt_kernel()
    assert "`lost`" in kernel.collect(sent).traceback
    assert kernel.run("kept()").result == "2"


def test_prints_and_displays_stay_in_order(kernel):
    code = 'for i in 0..1000 { print!("a{i} "); display(&Tensor::new(i)); println!("b{i}"); }'
    cell = kernel.run(code)
    shown = [
        o["content"].get("text", "|") for o in cell.outputs if o["msg_type"] in ("stream", "display_data")
    ]
    assert "".join(shown) == "".join(f"a{i} |b{i}\n" for i in range(1000))


def test_a_display_updates_from_a_later_cell(kernel):
    [first] = kernel.run("let handle = display(&Tensor::new(1));").of("display_data")
    [update] = kernel.run("handle.update(&Tensor::new(987));").of("update_display_data")
    assert update["transient"] == first["transient"] and "987" in update["data"]["text/plain"]


def test_content_blocks_become_displays_and_results(kernel):
    html, json = BLOCK.format("text/html", "<b>a\\nb</b>"), BLOCK.format("application/json", "[1]")
    cell = kernel.run(f'println!("before"); {html} print!("EVCXR_BEGIN_CONTENT text/html\\nunclosed");')
    assert [shown["data"] for shown in cell.of("display_data")] == [{"text/html": "<b>a\nb</b>"}]
    assert cell.stream("stdout") == "before\nEVCXR_BEGIN_CONTENT text/html\nunclosed"
    cell = kernel.run(f"struct Card; impl Card {{ fn evcxr_display(&self) {{ {html} {json} }} }} &Card")
    assert cell.data == {"text/html": "<b>a\nb</b>", "application/json": [1]}


def test_a_character_split_between_writes_arrives_whole(kernel):
    write = "std::io::stdout().write_all({})?; std::io::stdout().flush()?;".format
    pause = "std::thread::sleep(std::time::Duration::from_millis(150));"
    cell = kernel.run(f"use std::io::Write; {write('&[0xc3]')} {pause} {write('&[0xa9, 0xff]')}")
    assert cell.stream("stdout") == "é\ufffd"


def test_bad_messages_do_no_harm(kernel):
    forger = Session(key=b"another key")
    forger.send(kernel.client.shell_channel.socket, "execute_request", {"code": "let forged = 1;"})
    kernel.client.shell_channel.socket.send_multipart([b"no delimiter"])
    assert kernel.collect(request(kernel, "execute_request", {"code": 7})).reply["status"] == "error"
    assert kernel.collect(request(kernel, "unheard_of_request", {})).reply["status"] == "error"
    assert "cannot find" in kernel.collect(request(kernel, "execute_request", {"code": "forged"})).traceback
    request(kernel, "comm_open", {"comm_id": "c", "target_name": "widgets", "data": {}})
    while (message := kernel.client.get_iopub_msg(timeout=20))["msg_type"] == "status":
        pass
    assert (message["msg_type"], message["content"]["comm_id"]) == ("comm_close", "c")
    assert kernel.collect(kernel.client.comm_info()).reply == {"status": "ok", "comms": {}}


def test_limits_refuse_and_long_cells_run(kernel):
    assert "256 deep" in kernel.execute("(" * 5000 + ")" * 5000).traceback
    assert "4 MiB" in kernel.execute("1;" * 3_000_000).traceback
    assert kernel.run("".join(f"let v{i} = {i};\n" for i in range(300)) + "v0 + v299").result == "299"
    assert kernel.run("v150").result == "150"
    assert "use println! to see it all)" in kernel.run("vec![0u8; 9_000_000]").result[-100:]


def test_ipc_with_heartbeat_and_welcome(tmp_path):
    manager = KernelManager(kernel_name="tensorbook", transport="ipc", ip=str(tmp_path / "k"))
    manager.start_kernel()
    client = manager.client()
    try:
        client.start_channels()
        assert client.get_iopub_msg(timeout=20)["msg_type"] == "iopub_welcome"
        assert client.execute_interactive("1", timeout=60)["content"]["status"] == "ok"
        with zmq.Context.instance().socket(zmq.REQ) as heart:
            heart.connect(f"ipc://{tmp_path}/k-{manager.hb_port}")
            heart.send(b"beat")
            assert heart.recv() == b"beat"
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_ends(processes):
    deadline = time.monotonic() + 30
    while any(map(is_running, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_shutdown_ends_a_running_cell_and_its_children(kernel):
    kernel.client.execute(
        'std::process::Command::new("sleep").arg("999").spawn()?; println!("started"); loop {}'
    )
    kernel.await_text("started")
    processes = kernel.processes()
    kernel.client.shutdown(restart=True)
    assert kernel.client.get_control_msg(timeout=20)["content"] == {"status": "ok", "restart": True}
    assert_ends(processes)


def test_the_kernel_ends_with_its_parent():
    script = "import jupyter_client.manager as m, os; k, c = m.start_new_kernel(kernel_name='tensorbook');"
    script += "print(k.provisioner.pid, flush=True); input(); os._exit(0)"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        process = psutil.Process(int(parent.stdout.readline()))
        parent.communicate(b"\n")
    assert_ends([process])


def test_vars_is_a_table_that_keeps_names_as_text(kernel):
    kernel.run("let m = Tensor::zeros([2, 3]); let row = m.select(0, 1); let list = vec![1u8];")
    cell = kernel.run(":vars")
    assert [line.split() for line in cell.result.splitlines()[1:]] == [
        ["list", "Vec<u8>"],
        ["m", "Tensor", "[2,", "3]", "f32", "cpu", "24", "row"],
        ["row", "Tensor", "[3]", "f32", "cpu", "12", "m"],
    ]
    assert "Vec&lt;u8&gt;" in cell.data["text/html"]
    assert "per call" in kernel.run(":timeit m.t()").result
    assert "Expected type did not match" in kernel.run(":explain E0308").result
    kernel.run(":timing")
    assert "Took" in kernel.run("1").of("display_data")[0]["data"]["text/plain"]

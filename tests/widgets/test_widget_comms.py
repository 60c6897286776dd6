"""`interact` and `explore` as a front end sees them, on the kernel's comms."""

import subprocess

import nbformat
import numpy as np

VIEW = "application/vnd.jupyter.widget-view+json"


class Widgets:
    """A front end's copy of the models that a cell has opened."""

    def __init__(self, kernel, code, cell_id="the cell"):
        self.kernel, self.models, self.closed, self.customs = kernel, {}, set(), []
        request = kernel.client.session.msg("execute_request", {"code": code}, metadata={"cellId": cell_id})
        kernel.client.shell_channel.send(request)
        self.cell = kernel.collect(request["header"]["msg_id"])
        assert self.cell.reply["status"] == "ok", self.cell.traceback
        for message in self.cell.outputs:
            self.apply(message)

    def apply(self, message):
        kind, content = message["msg_type"], message["content"]
        if kind == "comm_open":
            assert content["target_name"] == "jupyter.widget" and message["metadata"]["version"] == "2.1.0"
            self.models[content["comm_id"]] = content["data"]["state"]
        elif kind == "comm_close":
            self.closed.add(content["comm_id"])
        elif kind == "comm_msg" and content["data"]["method"] == "update":
            self.models[content["comm_id"]].update(content["data"]["state"])
        elif kind == "comm_msg":
            self.customs.append((content["data"]["content"], message["buffers"]))

    def find(self, **state):
        return next(id for id, model in self.models.items() if state.items() <= model.items())

    def post(self, id, **data):
        message = self.kernel.client.session.msg("comm_msg", {"comm_id": id, "data": data})
        self.kernel.client.shell_channel.send(message)
        return message["header"]["msg_id"]

    def settle(self, request):
        while True:
            self.apply(message := self.kernel.client.get_iopub_msg(timeout=60))
            is_idle = message["content"].get("execution_state") == "idle"
            if is_idle and message["parent_header"]["msg_id"] == request:
                return

    def move(self, label, **state):
        self.settle(self.post(self.find(description=label), method="update", state=state))
        return self.output()

    def output(self):
        return self.models[self.find(_model_name="HTMLModel")]["value"]

    def labels(self):
        children = self.models[self.find(_model_name="HBoxModel")]["children"]
        return [self.models[child.removeprefix("IPY_MODEL_")]["description"] for child in children]

    def ask(self, **request):
        self.settle(self.post(self.find(_model_name="AnyModel"), method="custom", content=request))
        return self.customs[-1]


def test_controls_rerun_the_closure(kernel):
    ui = Widgets(
        kernel,
        """interact(|ui| {
            let n = ui.slider("n", 1..5);
            let below = ui.slider_at("below", 0..=n, 9);
            assert!(n != 3, "not <three>");
            println!("n is {n}");
            display("then");
            let scale = if ui.checkbox("scaled", false) { ui.slider("scale", 0.5..=2.0) } else { 1.0 };
            let word = ui.choice("word", ["a", "b"]);
            format!("{word}{} {below} {scale}", ui.text("suffix", "!"))
        })""",
    )
    widget, still = (display["data"] for display in ui.cell.of("display_data"))
    assert widget[VIEW]["model_id"] == ui.find(_model_name="VBoxModel") and not ui.cell.stream("stdout")
    assert still["text/plain"].splitlines()[1:] == ["n is 1", "then", "a! 1 1"]
    assert ui.models[ui.find(description="n")]["max"] == 4

    assert "n is 4" in ui.move("n", value=4) and "a! 4 1" in ui.move("below", value=4)
    assert "panic: not &lt;three&gt;" in ui.move("n", value=3) and "suffix" in ui.labels()
    assert "a! 2 1" in ui.move("n", value=2), "a slider follows its range"
    assert "a! 2 0.5" in ui.move("scaled", value=True) and "scale" in ui.labels()
    assert "b! 2 0.5" in ui.move("word", index=1) and "b&lt;i&gt; 2" in ui.move("suffix", value="<i>")
    assert "n is 1" in ui.move("n", value=None) and "n is 4" in ui.move("n", value=99)


def test_moves_wait_for_a_cell_and_only_the_last_is_drawn(kernel):
    ui = Widgets(
        kernel, 'let mut runs = 0; interact(move |ui| { runs += 1; ui.slider("n", 0..=99) * 1000 + runs })'
    )
    kernel.client.execute('println!("started"); std::thread::sleep(std::time::Duration::from_millis(500));')
    kernel.await_text("started")
    moves = [ui.post(ui.find(description="n"), method="update", state={"value": n}) for n in range(1, 41)]
    ui.settle(moves[0])
    assert ">40002<" in ui.output()


def test_a_widget_lives_until_its_cell_runs_again(kernel):
    kernel.run("struct P(u32); let m = Tensor::ones([256]).to(Device::Sim(0));")
    code = 'let p = P(7); interact(move |ui| m.sum().item::<u32>() + p.0 + ui.slider("n", 0..=9))'
    first = Widgets(kernel, code)
    kernel.run("struct P(String); let m = 0;")
    assert ">265<" in first.move("n", value=2), "it keeps what it captured"
    allocated = "Device::Sim(0).stats()?.allocated"
    assert kernel.run(allocated).result == "1024"

    assert not Widgets(kernel, "1", cell_id="another").closed
    assert set(kernel.client.comm_info(reply=True)["content"]["comms"]) == set(first.models)
    assert Widgets(kernel, "2").closed == set(first.models)
    assert kernel.run(allocated).result == "0" and not kernel.client.comm_info(reply=True)["content"]["comms"]


def test_an_endless_or_crashing_closure_does_not_end_the_kernel(kernel):
    code = """interact(|ui| match ui.slider("n", 0..=2) {
        1 => loop { std::fs::write("spinning", "").unwrap() },
        2 => std::process::abort(),
        _ => "calm",
    })"""
    ui = Widgets(kernel, code)
    move = ui.post(ui.find(description="n"), method="update", state={"value": 1})
    while not (kernel.folder / "spinning").exists():
        assert kernel.manager.is_alive()
    kernel.manager.interrupt_kernel()
    ui.settle(move)
    assert "interrupted" in ui.output() and "calm" in ui.move("n", value=0)
    ui.move("n", value=2)
    assert "aborted" in kernel.run("1").stream("stderr")
    assert not kernel.client.comm_info(reply=True)["content"]["comms"]


def test_the_playground_says_why_a_layout_leaves_the_storage(kernel):
    ui = Widgets(kernel, "Tensor::arange(12).reshape([3, 4]).stride_playground()")
    assert "slot = 0 + i*4 + j*1" in ui.output()
    assert "element [2, 3] would be at slot 1 + 2*4 + 3*1 = 12, past the end" in ui.move("offset", value=1)
    assert "slot 1 + 0*4 + 3*(-1) = -2, before the start" in ui.move("strides[1]", value=-1)
    assert "slot = 3 + i*4 + j*(-1)" in ui.move("offset", value=3)


def window(index, rows, cols):
    rows, cols = (dict(zip(["axis", "start", "step", "count"], run, strict=True)) for run in (rows, cols))
    return {"index": index, "rows": rows, "cols": cols, "numbers": True, "local_scale": False}


def test_the_viewer_reaches_every_element_on_any_device(kernel):
    expected = np.arange(5 * 300 * 400, dtype=np.float32).reshape(5, 300, 400).transpose(2, 0, 1)[::-1]
    for device in ["Cpu", "Sim(0)"]:
        viewer = Widgets(
            kernel,
            f"""let x = Tensor::arange(600_000).to(DType::F32).to(Device::{device}).reshape([5, 300, 400]);
            let x = x.permute([2, 0, 1]).slice(s![..;-1]);
            x.slice(s![7, 4, 11]).fill_(f32::NAN);
            x.slice(s![333, 2, 299]).fill_(f32::NAN);
            x.explore()""",
        )
        answer, _ = viewer.ask(window=window([0, 3, 0], (2, 10, 7, 4), (0, 100, 50, 3)), probe=[1, 2, 3])
        numbers = [float(number) for number in answer["frame"]["numbers"]]
        assert numbers == expected[100:250:50, 3, 10:38:7].T.ravel().tolist()
        assert answer["probe"] == f"[1, 2, 3] = {expected[1, 2, 3]}, at slot {expected[1, 2, 3]:.0f}"

        answer, [levels] = viewer.ask(window=window([0, 2, 0], (0, 0, 10, 40), (2, 0, 10, 30)))
        assert answer["frame"]["nans"] == [[33, 29]] and len(levels) == 40 * 30
        goals = ["min", "max", {"nan": None}, {"nan": [7, 4, 11]}, {"nan": [333, 2, 299]}]
        found = [viewer.ask(find=goal)[0]["found"] for goal in goals]
        assert found == [[399, 0, 0], [0, 4, 299], [7, 4, 11], [333, 2, 299], [7, 4, 11]]

        kernel.run("x.slice(s![5, 1, 5]).fill_(1e9);")
        assert viewer.ask(find="max")[0]["found"] == [5, 1, 5], "it follows a write"
        assert (
            "outside shape" in viewer.ask(window=window([0, 0, 0], (0, 0, 1, 401), (2, 0, 1, 1)))[0]["error"]
        )


def test_notebook_tests_compare_the_first_state(tmp_path):
    def verdict(*options):
        return subprocess.run(["tensorbook", "test", *options, path], check=False).returncode

    path = tmp_path / "widgets.ipynb"
    code = 'let x = Tensor::arange(6); x.explore(); interact(move |ui| &x * ui.slider("n", 2..=4))'
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    notebook.metadata.kernelspec = {"name": "tensorbook", "display_name": "Tensorbook"}
    nbformat.write(notebook, path)
    assert verdict("--update") == 0 and verdict() == 0
    path.write_text(path.read_text().replace("2..=4", "3..=4"))
    assert verdict() == 1

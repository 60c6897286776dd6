"""Finding notebooks and kernels, runs that go wrong, and reports."""

import json
import os
import signal
import subprocess
import sys
import time
from shutil import which

import pytest
from conftest import NO_BACKGROUND_TRAFFIC
from playwright.sync_api import sync_playwright
from runner_support import code, notebook, run, v4, write


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_finding_no_notebook_is_not_a_pass(tmp_path):
    write(tmp_path / ".ipynb_checkpoints/a-checkpoint.ipynb", notebook())
    write(tmp_path / "env/share/sample.ipynb", notebook())
    (tmp_path / "env/pyvenv.cfg").touch()
    for path, cause in [(tmp_path, "found no notebook"), (tmp_path / "gone.ipynb", "cannot open")]:
        done = run(path)
        assert done.status == 2 and cause in done.output


def test_shards_cover_each_notebook_once(tmp_path):
    names = ["a.ipynb", "b.IPYNB", "deep/er/c.ipynb", "d.ipynb", "e.ipynb"]
    paths = [write(tmp_path / name, notebook(code("1"), kernel="absent")) for name in names]
    shards = [run(tmp_path, paths[0], "--shard", f"{i}/3").verdicts for i in (1, 2, 3)]
    assert [len(shard) for shard in shards] == [2, 2, 1]
    assert sorted(verdict.suite for shard in shards for verdict in shard) == sorted(map(str, paths))
    assert "from 1 to N" in run(tmp_path, "--shard", "0/3").output


def test_notebooks_run_at_once_and_a_broken_one_stops_no_other(tmp_path):
    for own, other in ["ab", "ba"]:
        meet = f"import os, time\nopen('{own}', 'w')\nwhile not os.path.exists('{other}'): time.sleep(0.01)"
        write(tmp_path / f"{own}.ipynb", notebook(code(meet)))
    (tmp_path / "0.ipynb").write_text("{")
    done = run(tmp_path, "--jobs", 2, "--timeout", 60)
    assert (done.status, done.kinds) == (2, ["error", "passed", "passed"])


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (code("while True: pass", "timeout=0.2"), "timed out after 0.2 s"),
        (code("import os; os._exit(3)"), "the kernel died (exit status: 3)"),
    ],
)
def test_a_cell_that_ends_the_run_fails_and_the_rest_do_not_pass(tmp_path, cell, cause):
    done = run(write(tmp_path / "a.ipynb", notebook(v4.new_markdown_cell("text"), cell, code("1"))))
    assert (done.status, done.kinds) == (1, ["failure", "skipped"])
    assert f"a.ipynb, cell 2: {cause}" in done.output


def test_a_kernel_is_chosen_by_name_and_started_as_its_spec_says(tmp_path):
    specs = {
        "mine": [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"],
        "crashes": ["sh", "-c", "echo no such module >&2; exit 4"],
        "hangs": ["sleep", "60"],
    }
    for name, argv in specs.items():
        spec = {"argv": argv, "display_name": name, "language": "python", "env": {"WORD": "${HALF}book"}}
        (tmp_path / "kernels" / name).mkdir(parents=True)
        (tmp_path / "kernels" / name / "kernel.json").write_text(json.dumps(spec))
    env = {**os.environ, "JUPYTER_PATH": str(tmp_path), "HALF": "note"}
    cell = code("import os; print(os.environ['WORD'])", prints="notebook\n")
    path = write(tmp_path / "a.ipynb", notebook(cell, kernel="absent"))

    assert run(path, "--kernel", "Mine", env=env).status == 0
    for name, cause in [("crashes", "no such module"), ("hangs", "timed out after 1 s")]:
        done = run(path, "--kernel", name, "--startup-timeout", 1, env=env)
        assert done.status == 2 and cause in done.output


def test_a_requirement_skips_a_cell_or_overrules_its_skip_tag(tmp_path):
    (tmp_path / "torch.py").write_text("class cuda:\n    def is_available(): return False\n")
    cells = [code("1 / 0", "requires-cuda"), code("1 / 0", "requires-libtorch", "nbval-skip")]
    cells += [code("1", "skip-execution"), code("1", "skip-execution", "raises-exception")]
    done = run(write(tmp_path / "a.ipynb", notebook(*cells)))
    assert done.kinds == ["skipped", "failure"] * 2
    assert "skipped cell 1: requires CUDA" in done.output


def test_ctrl_c_stops_the_kernel_and_saves_nothing(tmp_path):
    spin = "import os\nos.symlink(str(os.getpid()), 'pid')\nwhile True: pass"
    path = write(tmp_path / "a.ipynb", notebook(code("print(1)"), code(spin)))
    before = path.read_bytes()
    with subprocess.Popen(["tensorbook", "test", "--update", path], stdout=subprocess.DEVNULL) as runner:
        wait_until((tmp_path / "pid").is_symlink)
        runner.send_signal(signal.SIGINT)
        assert runner.wait(60) != 0
    with pytest.raises(ProcessLookupError):
        os.kill(int(os.readlink(tmp_path / "pid")), 0)
    assert path.read_bytes() == before


def test_the_html_report_shows_both_sides_and_runs_nothing(tmp_path):
    markup = "<b>bold</b><script>document.write('ran')</script>"
    cells = [
        code("print('<i>new</i>\\0')", prints="<u>old</u>\n"),
        code(f"display({{'text/html': {markup!r}}}, raw=True)", prints=""),
    ]
    report = tmp_path / "reports/report.html"
    assert run(write(tmp_path / "<a>.ipynb", notebook(*cells)), "--html", report).kinds == ["failure"] * 2
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=which("chromium"), args=NO_BACKGROUND_TRAFFIC
        ).new_page()
        page.goto(report.as_uri())
        assert "<a>.ipynb" in page.inner_text("h2")
        saved, new = page.locator(".sides pre").all()
        assert (saved.inner_text().strip(), new.inner_text().strip()) == ("<u>old</u>", "<i>new</i>")
        assert saved.bounding_box()["y"] == new.bounding_box()["y"]
        assert page.frame_locator("iframe").locator("body").inner_text() == "bold"

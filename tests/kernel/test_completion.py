"""Completion and inspection, by evcxr."""

import os

import pytest
from client import Kernel


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("completion")) as kernel:
        kernel.run(':dep itoa = "1"\nlet weights = Tensor::zeros([2, 3]); let words = vec![String::new()];')
        kernel.run("struct Layer { width: u8 } impl Layer { /** Doubles it. */ fn widen(&self) -> u8 { 2 } }")
        kernel.run("impl Layer { fn wilt(&self) {} } let layer = Layer { width: 1 };")
        yield kernel


def ask(kernel, method, marked):
    """The cursor is at `|`."""
    return kernel.collect(getattr(kernel.client, method)(marked.replace("|", ""), marked.index("|"))).reply


def test_completion_and_documentation(notebook):
    for marked, completed in {
        "weights.transp|": "weights.transpose(",
        "Tensor::rand|": "Tensor::randn(",
        "words[0].to_upp|": "words[0].to_uppercase(",
        "std::coll|": "std::collections",
        "itoa::Buf|": "itoa::Buffer",
        "layer.wi|": "layer.widen(",
        "layer.wil|": "layer.wilt(",
        "wei|": "weights",
        "/* 𝒳 é */ let n = Some(words.le|": "/* 𝒳 é */ let n = Some(words.len(",
        ":opt 1\nlet fresh = weights.t();\nfresh.is_cont|\n1": ":opt 1\nlet fresh = weights.t();\nfresh.is_contiguous(",
    }.items():
        reply = ask(notebook, "complete", marked)
        texts = [marked[: reply["cursor_start"]] + match for match in reply["matches"]]
        assert any(text.startswith(completed) for text in texts), (marked, reply["matches"])
    assert ask(notebook, "complete", "weights.resh|")["matches"] == ["reshape(shape)"], "nothing private"
    for marked, part in {
        "weig|hts": "shape [2, 3], f32 on cpu",
        "weights.resh|ape([6])": "fn reshape",
        "weights.reshape([6], |": "fn reshape",
        "Some(words.len|())": "number of elements in the vector",
        "for _ in 0..2 { layer.widen(|": "Doubles it.",
        "itoa::Buffer|": "struct Buffer",
        "Tensor::zeros(|": "fn zeros",
    }.items():
        assert part in ask(notebook, "inspect", marked)["data"].get("text/plain", ""), marked
    assert not ask(notebook, "inspect", "no_such_name|")["found"]


def test_a_cell_does_not_wait_for_completion(kernel):
    kernel.run("1")
    asked, sent = kernel.client.complete("std::", 5), kernel.client.execute("1")
    order = [kernel.client.get_shell_msg(timeout=200)["parent_header"]["msg_id"] for _ in range(2)]
    assert order == [sent, asked]


def test_missing_std_source_costs_only_completion(tmp_path):
    if "RUST_SRC_PATH" not in os.environ:
        pytest.skip("this toolchain has rust-src")
    with Kernel(tmp_path, env={**os.environ, "RUST_SRC_PATH": ""}) as kernel:
        kernel.run("let weights = 1;")
        assert ask(kernel, "complete", "wei|")["matches"] == ["weights"]
        assert "rustup component add rust-src" in ask(kernel, "inspect", "Vec|")["data"]["text/plain"]
        cell = kernel.run("weights")
        assert cell.result == "1" and "rustup component add rust-src" in cell.stream("stderr")

"""A project's options in tensorbook.toml."""

import pytest
from runner_support import code, notebook, run, write


def test_settings_apply_and_typed_options_overrule_them(tmp_path, monkeypatch):
    cells = [
        code("print(0.301)", prints="0.3\n"),
        code("import sys; print('late', file=sys.stderr)", prints=""),
        code("print('took 9 s')", prints="took 1 s\n"),
    ]
    path = write(tmp_path / "lessons/a.ipynb", notebook(*cells))
    (tmp_path / "rules.cfg").write_text("regex: took \\d+\nreplace: took\n")
    settings = 'paths = ["lessons"]\nrtol = 1e-2\nskip_compare = ["stderr"]\nsanitize-with = "rules.cfg"\n'
    (tmp_path / "tensorbook.toml").write_text(f"[test]\n{settings}", encoding="utf-8-sig", newline="\r\n")
    assert run(path, "--rtol", "1e-4").kinds == ["failure", "passed", "passed"]
    assert run(path, "--no-settings").kinds == ["failure"] * 3
    monkeypatch.chdir(tmp_path / "lessons")
    assert run().kinds == ["passed"] * 3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("[test]\nrtl = 1", "`rtl` is not a setting"),
        ("[test]\nupdate = true", "`update` is not a setting"),
        ("[test]\nrtol = -1", "0 or above"),
        ("[test]\nskip-compare = 'html'", "a MIME type"),
        ("rtol = 1", "outside the [test] table"),
        ("[test\n", "line 1"),
    ],
)
def test_bad_settings_are_named(tmp_path, settings, cause):
    (tmp_path / "tensorbook.toml").write_text(settings)
    done = run(write(tmp_path / "a.ipynb", notebook()))
    assert done.status == 2
    assert "tensorbook.toml" in done.output and cause in done.output

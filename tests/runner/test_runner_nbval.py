"""On nbval's own features, each cell gets the verdict that real nbval gives it."""

import subprocess
import sys

import pytest
from runner_support import code, notebook, read_junit, run, write

SANITIZE = r"""[addresses]
regex: 0x[0-9a-f]+
replace: ADDRESS

[groups and lookaround]
regex: (?<=took )\d+ (?P<unit>m?s)(?! exactly)
replace: some \g<unit>

[each rule sees the result of the one before]
regex: \<(\w+) at ADDRESS\>
replace: \1
"""

CELLS = [
    code("print('a')", prints="a\n"),
    code("print('b')", prints="a\n"),
    code("print('b')", "nbval-ignore-output", prints="a\n"),
    code("# NBVAL_IGNORE_OUTPUT\nprint('b')", prints="a\n"),
    code("# PYTEST_VALIDATE_IGNORE_OUTPUT\nprint('b')", prints="a\n"),
    code("print('b')", "pytest-validate-ignore-output", prints="a\n"),
    code("print('b')", "nbval-check-output", prints="a\n"),
    code("  ## NBVAL_CHECK_OUTPUT\nprint('b')", "nbval-ignore-output", prints="a\n"),
    code("print('b')  # NBVAL_IGNORE_OUTPUT", prints="a\n"),
    code("1 / 0", "nbval-skip"),
    code("# NBVAL_SKIP\n1 / 0"),
    code("1 / 0"),
    code("1 / 0", "raises-exception"),
    code("1 / 0", "nbval-raises-exception"),
    code("# NBVAL_RAISES_EXCEPTION\n1 / 0"),
    code("print('never run before')"),
    code("print('<Thing at 0x7f>')", prints="Thing\n"),
    code("print('took 12 ms')", prints="took 9 ms\n"),
    code("print('took 12 ms')", prints="took 9 s\n"),
    code("print('took 12 ms exactly')", prints="took 9 ms exactly\n"),
    code("print(open('beside.txt').read())", prints="here\n"),
    code("input()"),
]


@pytest.mark.parametrize(("theirs", "ours"), [("--nbval", []), ("--nbval-lax", ["--lax"])])
def test_verdicts_are_those_of_nbval(tmp_path, theirs, ours):
    path = write(tmp_path / "marks.ipynb", notebook(*CELLS))
    (tmp_path / "beside.txt").write_text("here")
    rules = tmp_path / "sanitize.cfg"
    rules.write_text(SANITIZE)
    report = tmp_path / "nbval.xml"
    nbval = [
        sys.executable,
        "-m",
        "pytest",
        theirs,
        "--nbval-sanitize-with",
        rules,
        "--junitxml",
        report,
        path,
    ]
    subprocess.run(nbval, check=False, cwd=tmp_path, capture_output=True)
    expected = [verdict.kind for verdict in read_junit(report)]
    assert set(expected) == {"passed", "failure", "skipped"}

    done = run(path, "--sanitize-with", rules, *ours)
    assert (done.status, done.kinds) == (1, expected)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("regex: (\nreplace: x\n", "line 1"),
        ("[a]\nregex: x\n", "line 2: `regex:` is not followed"),
        ("", "no `regex:`"),
    ],
)
def test_a_broken_sanitize_file_is_named(tmp_path, rules, cause):
    (tmp_path / "rules.cfg").write_text(rules)
    done = run(write(tmp_path / "a.ipynb", notebook()), "--sanitize-with", tmp_path / "rules.cfg")
    assert done.status == 2
    assert "rules.cfg" in done.output and cause in done.output

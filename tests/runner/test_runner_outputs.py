"""Each kind of change is caught, and each kind of noise passes, on a real Python kernel."""

import pytest
from runner_support import Edit, judge

SETUP = r'''
import base64, struct, sys, time, urllib.parse, zlib
from IPython.display import HTML, SVG, clear_output, display

def png(spot=0, size=8, level=6, alpha=b""):
    """A grey square whose pixel (2, 5) is brighter by `spot`."""
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
    def pixel(x, y):
        return bytes([100 + spot * ((x, y) == (2, 5))] * 3) + alpha
    rows = b"".join(b"\0" + b"".join(pixel(x, y) for x in range(size)) for y in range(size))
    header = struct.pack(">IIBBBBB", size, size, 8, 6 if alpha else 2, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows, level)) + chunk(b"IEND", b"")
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()

def show(mime, content):
    display({mime: content}, raw=True)

def image(**options):
    show("image/png", png(**options))

def inline(**options):
    show("text/html", f'<img src="data:image/png;base64,{png(**options)}">')

def plot(y):
    svg = urllib.parse.quote(f'<svg><path d="M 0 {y} L 4 4"/></svg>')
    show("text/html", f'<img src="data:image/svg+xml,{svg}">')

def live(*states):
    handle = display(states[0], display_id=True)
    for state in states[1:]:
        handle.update(state)

def frames(*states):
    for state in states:
        clear_output(wait=True)
        print(state)
    clear_output(wait=True)
'''

FAILS = ["raises-exception"]


def printed(name, before, after, reported=None, tags=()):
    return Edit(name, f"print({before!r})", f"print({after!r})", reported, tags)


EDITS = [
    printed("a word", "one\ntwo\nthree", "one\n2\nthree", "  one\n- two\n\\+ 2\n  three"),
    printed("float noise", "loss 0.30000001 at 5", "loss 0.29999998 at 5"),
    printed("noise in scientific notation", "1.0000001e-3", "0.001"),
    printed("noise about zero", "[0.0, -0]", "[-0.0, 0]"),
    printed("a tiny number", "1e-12", "-2e-12", "\\+ -2e-12"),
    printed("a rounding error", "error 4.440892098500626e-16", "error 0.0"),
    printed("the zeros of an identity", "[[1.0, 3.1e-17], [-2e-17, 1.0]]", "[[1.0, -9e-18], [0.0, 1.0]]"),
    printed("a score beside masks", "[0.5, -1e9, -1e9]", "[0.6, -1e9, -1e9]", "0.6"),
    printed("a timestamp", "1700000000.25", "1700000060.25", "060"),
    printed("a last digit", "[0.1234, 0.0012]", "[0.1235, 0.0013]"),
    printed("the last of few digits", "loss 0.1234 rate 0.0001", "loss 0.1234 rate 0.0002", "0.0002"),
    printed("an accuracy", "0.97", "0.98", "0.98"),
    printed("indentation among noise", "a\n  b\n0.30000000000000004", "a\nb\n0.3", "-   b"),
    printed("indented numbers among noise", "  1.5\n  0.30000000000000004", "1.5\n0.3", "-   1.5"),
    printed("spaces among noise", "a b 0.30000000000000004", "a  b 0.3", "a  b"),
    printed("a number in brackets", "see cell [3]", "see cell [4]", "cell \\[4"),
    printed("noise in a float printed as an integer", "1", "0.99999994"),
    printed("noise that widens a column", "[1.  2.5]\n[3.  4.5]", "[0.9999999 2.5]\n[3.        4.5]"),
    printed("a float", "loss 0.3", "loss 0.3001", "\\+ loss 0.3001"),
    printed("a sign", "0.5", "-0.5", "\\+ -0.5"),
    printed("a float that became NaN", "0.5", "NaN", "\\+ NaN"),
    printed("a large integer", "9007199254740992", "9007199254740993", "\\+ 9007199254740993"),
    printed("an integer that ends a sentence", "got 10000000.", "got 10000001.", "\\+ got 10000001"),
    printed("an integer that became a float", "3", "3.0", "\\+ 3.0"),
    printed("a version", "1.1000000.2", "1.1000001.2", "\\+ 1.1000001.2"),
    printed("spaces", "a b", "a  b", "\\+ a  b"),
    printed("a change among noise", "0.10000001\nx", "0.1\ny", "\n  0.10000001\n- x\n\\+ y"),
    printed("the end of a long line", "ab" * 500 + "x", "ab" * 500 + "y", "\\+ …(ab)+y"),
    printed("a wider tolerance", "0.3", "0.3001", tags=["rtol=1e-3"]),
    printed("a narrower tolerance", "0.3", "0.3000001", "0.3000001", tags=["rtol=0", "atol=0"]),
    printed("an integer under a wide tolerance", "100", "101", "101", tags=["rtol=0.5"]),
    Edit("a tolerance in a comment", "print(0.0)", "# TENSORBOOK: atol=0.1\nprint(0.05)"),
    printed("the count in a warning", "--> cell [9]:1:5", "--> cell [2]:1:5"),
    printed("colour", "\x1b[31mred\x1b[0m", "red"),
    printed("overwritten progress", "1%\r50%\rdone", "7%\rdonx\be"),
    Edit("a last line end", "print('a')", "print('a', end='')", "no line end"),
    Edit("chunks of a stream", "print('a\\nb')", "print('a', flush=True); time.sleep(0.01); print('b')"),
    Edit("another stream", "print('a')", "print('a', file=sys.stderr)", "stderr:\n\\+ a"),
    Edit("output that is gone", "print('a')", "pass", "stdout:\n- a"),
    Edit("output that is new", "pass", "7", "was 0, and is now 1:\n\\+ 7"),
    Edit("a result", "6 * 7", "6 * 8", "- 42\n\\+ 48"),
    Edit("the order of displays", "display(1, 2)", "display(2, 1)", "display 2, text/plain"),
    Edit(
        "a form that is gone",
        "HTML('a')",
        "show('text/plain', '<IPython.core.display.HTML object>')",
        "missing",
    ),
    Edit("HTML under the same text", "HTML('<b>a</b>')", "HTML('<i>a</i>')", "text/html"),
    Edit(
        "JSON noise",
        "show('application/json', dict(a=1, b=[0.1]))",
        "show('application/json', dict(b=[0.10000001], a=1.0))",
    ),
    Edit(
        "JSON",
        "show('application/json', dict(a=[10**7]))",
        "show('application/json', dict(a=[10**7 + 1]))",
        r"\$\.a\[0\] was",
    ),
    Edit("another image encoder", "image()", "image(level=0, alpha=b'\\xff')"),
    Edit("a rounded colour", "image()", "image(spot=2)"),
    Edit(
        "one pixel", "image()", "image(spot=50)", r"1 of 64 pixels changed, by up to 50 of 255, from \(2, 5\)"
    ),
    Edit("one pixel that is allowed", "image()", "image(spot=50)", tags=["pixels=0.02"]),
    Edit("an image's size", "image()", "image(size=9)", "was 8x8, and is now 9x9"),
    Edit("a broken image", "image()", "show('image/png', png()[:40])", "cannot be read"),
    Edit("noise in an image within HTML", "inline()", "inline(spot=2, level=0)"),
    Edit("an image within HTML", "inline()", "inline(spot=50)", "picture 1:\n1 of 64 pixels"),
    Edit("noise in a plot", "plot(2.5)", "plot(2.5000001)"),
    Edit("a plot", "plot(2.5)", "plot(3.5)", "M 0 3.5"),
    Edit("the way to a live display's end", "live(1, 2, 9)", "live(5, 9)"),
    Edit("a live display's end", "live(1, 9)", "live(1, 8)", "- 9\n\\+ 8"),
    Edit(
        "a display that the next cell updates",
        "h = display(1, display_id=True)",
        "h = display(2, display_id=True)",
    ),
    Edit("an update of an earlier cell", "h.update(3)", "h.update(3)"),
    Edit("a blanked display", "pass", "display(1, display_id=True).update({}, raw=True)"),
    Edit("cleared frames", "frames(1, 2, 9)", "frames(9)"),
    Edit("the last frame", "frames(1, 9)", "frames(1, 8)", "- 9\n\\+ 8"),
    Edit("a traceback", "1 / 0", "\n\n2 / 0", tags=FAILS),
    Edit(
        "a cell that an error names",
        "raise OSError('see cell [3]')",
        "raise OSError('see cell [4]')",
        tags=FAILS,
    ),
    Edit(
        "a skipped message", "raise OSError('a')", "raise OSError('b')", tags=[*FAILS, "skip-compare=evalue"]
    ),
    Edit("a skipped stream", "pass", "print('a', file=sys.stderr)", tags=["skip-compare=stderr"]),
    Edit("beside a skipped stream", "print(1)", "print(2)", "stdout", ["skip-compare=stderr"]),
    Edit(
        "a skipped form",
        "HTML('a')",
        "image(); HTML('b')",
        tags=["skip-compare=text/html", "skip-compare=image/*"],
    ),
    Edit("another error", "1 / 0", "[][0]", "\\+ IndexError", FAILS),
    Edit("an error that is gone", "1 / 0", "pass", "expected to fail", [*FAILS, "nbval-ignore-output"]),
    Edit(
        "an error that is new",
        "pass",
        "1 / 0",
        "(?s)raised an error.*ZeroDivisionError",
        ["nbval-ignore-output"],
    ),
]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    return judge(EDITS, SETUP, "python3", tmp_path_factory.mktemp("outputs"))


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.name)
def test_edit(edit, verdicts):
    edit.check(verdicts[edit.name])

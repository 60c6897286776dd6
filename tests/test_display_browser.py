"""The saved gallery, untrusted, in real JupyterLab.

With TENSORBOOK_SCREENSHOTS set to a folder, it also writes the pictures of docs/displays.md there.
"""

import os
import re
from pathlib import Path

import nbformat

GALLERY = Path(__file__).parents[1] / "notebooks/display-gallery.ipynb"

# Each element of a piece of HTML, with its attributes and its styles as the browser parsed them.
DESCRIBE = """root => [root.textContent, ...[...root.querySelectorAll('*')].map(element => [
    element.tagName,
    element.style.cssText,
    [...element.attributes].filter(a => a.name != 'style').map(a => a.name + '=' + a.value).sort(),
])]"""
PARSE = f"html => ({DESCRIBE})(Object.assign(document.createElement('div'), {{innerHTML: html}}))"
RENDERED = ".jp-OutputArea-output.jp-RenderedHTML"

# A picture's name, its theme, and a piece of the source of its cell.
SCREENSHOTS = [
    ("card", "Light", "let row = "),
    ("heatmap", "Dark", "let damaged"),
    ("explain", "Light", "repeated.explain()"),
    ("reshape", "Dark", ".reshape([6])"),
    ("attention", "Light", "Causal attention"),
    ("words", "Light", ".annotate("),
    ("grid", "Light", "plot_grid("),
    ("live", "Dark", "LivePlot::new"),
]


def saved_html(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output.data["text/html"] for output in outputs if "text/html" in output.get("data", {})]


def test_every_display_is_intact_when_untrusted(lab, tmp_path_factory):
    notebook = nbformat.read(GALLERY, 4)
    displays = saved_html(notebook)
    # The control: markup that the sanitizer must strip, and maths that MathJax must typeset.
    control = nbformat.v4.new_output("display_data", {"text/html": "<style></style><p>$x$</p>"})
    notebook.cells.append(nbformat.v4.new_code_cell("", outputs=[control]))
    path = tmp_path_factory.mktemp("gallery") / GALLERY.name
    nbformat.write(notebook, path)

    page = lab.open(path)
    page.wait_for_function(f"document.querySelectorAll('{RENDERED}').length == {len(displays) + 1}")
    *outputs, control = page.locator(RENDERED).all()
    assert control.locator("style").count() == 0
    control.locator("mjx-container").wait_for()

    assert len(displays) >= 20
    for html, output in zip(displays, outputs, strict=True):
        # The style sheet of a still display matters only where its widget can show, in a trusted notebook.
        html = re.sub("^<style>.*?</style>", "", html)
        assert output.evaluate(DESCRIBE) == page.evaluate(PARSE, html)
    decode = "images => Promise.all(images.map(image => image.decode().then(() => image.clientWidth)))"
    widths = page.locator(f"{RENDERED} img").evaluate_all(decode)
    assert len(widths) == sum(html.count("<img") for html in displays) and min(widths) > 0

    if folder := os.environ.get("TENSORBOOK_SCREENSHOTS"):
        for name, theme, source in SCREENSHOTS:
            lab.theme(theme)
            cell = page.locator(".jp-CodeCell", has_text=source).first
            cell.locator(".tensorbook").last.screenshot(path=Path(folder) / f"display-{name}.png")

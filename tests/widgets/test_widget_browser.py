"""`interact` and `explore` under the mouse, in real JupyterLab.

With TENSORBOOK_SCREENSHOTS set to a folder, it also writes the pictures of docs/widgets.md there.
"""

import os
from pathlib import Path

import nbformat
from playwright.sync_api import expect

CELLS = [
    """let m = Tensor::arange(24).reshape([3, 8]);
interact(move |ui| {
    let step = ui.slider("step", 1..=4);
    m.slice(s![.., ..;step]).explain()
})""",
    """let at = Tensor::arange(1500).to(DType::F32) / 100;
let field = at.unsqueeze(1).sin() * at.cos() * Tensor::new([1.0f32, 2.0, 3.0]).view([3, 1, 1]);
field.slice(s![2, 1217, 133]).fill_(f32::NAN);
field.explore()""",
    "Tensor::arange(12).reshape([3, 4]).stride_playground()",
]
expect.set_options(timeout=60_000)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=6)
    page.mouse.up()


def centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_widgets_move_survive_a_reload_and_reopen_still(lab, tmp_path_factory):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in CELLS])
    notebook.metadata.kernelspec = {"name": "tensorbook", "display_name": "Tensorbook"}
    path = tmp_path_factory.mktemp("widgets") / "widgets.ipynb"
    nbformat.write(notebook, path)
    page = lab.open(path)
    page.wait_for_function(
        "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    lab.command("notebook:run-all-cells")
    live, stills = page.locator(".tensorbook-live:visible"), page.locator(".tensorbook-still:visible")
    expect(live).to_have_count(3)
    expect(stills).to_have_count(0)
    sliders, viewer, playground = live.all()

    def drag_slider(by):
        x, y = centre(sliders.locator(".noUi-handle"))
        drag(page, (x, y), (x + by, y))

    drag_slider(300)
    expect(sliders).to_contain_text("slot = 0 + i*8 + j*4")

    probe, selection, canvas = (
        viewer.locator(".tb-probe"),
        viewer.locator(".tb-slice"),
        viewer.locator("canvas"),
    )
    expect(selection).to_have_value("s![0, .., ..]")
    x, y = centre(canvas)
    page.mouse.dblclick(x, y)
    page.mouse.click(x, y)
    index = [int(at) for at in selection.input_value()[3:-1].split(",")]
    slot = index[1] * 1500 + index[2]
    expect(probe).to_contain_text(f"{index} = ")
    expect(probe).to_contain_text(f"at slot {slot}")

    viewer.get_by_text("next NaN").click()
    expect(probe).to_have_text(f"[2, 1217, 133] = NaN, at slot {(2 * 1500 + 1217) * 1500 + 133}")
    page.wait_for_function(
        """canvas => canvas.getContext('2d').getImageData(canvas.width / 2 - 10, canvas.height / 2 + 9, 1, 1)
            .data.join() == '224,31,180,255'""",
        arg=canvas.element_handle(),
    )
    x, y = centre(canvas)
    page.keyboard.down("Shift")
    drag(page, (x + 18, y + 9), (x + 18 + 2 * 76, y + 9 + 28))
    page.keyboard.up("Shift")
    expect(selection).to_have_value("s![2, 1217..1219, 133..136]")

    if folder := os.environ.get("TENSORBOOK_SCREENSHOTS"):
        viewer.screenshot(path=Path(folder) / "widget-explore.png")
        lab.theme("Dark")
        playground.screenshot(path=Path(folder) / "widget-playground.png")

    lab.command("docmanager:save")
    page.reload()
    expect(live).to_have_count(3)
    expect(sliders).to_contain_text("j*4")
    page.wait_for_selector("#jupyterlab-splash", state="detached")
    drag_slider(-300)
    expect(sliders).to_contain_text("slot = 0 + i*8 + j*1")

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.reload()
    errors = page.get_by_text("model not found")
    expect(errors).to_have_count(3)
    expect(errors.filter(visible=True)).to_have_count(0)
    expect(stills).to_have_count(3)
    expect(stills.nth(1)).to_contain_text("1 NaN at [2, 1217, 133]")

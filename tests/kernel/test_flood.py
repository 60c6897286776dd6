"""Endless printing is cut short, and what is left out is counted."""

import re


def notice(cell):
    return [*cell.of("display_data"), *cell.of("update_display_data")][-1]["data"]["text/plain"]


def test_what_is_left_out_is_counted_and_its_end_is_shown(kernel):
    code = 'for i in 0..400_000 { println!("{}", if i == 300_000 { MIDDLE } else { i }); } eprintln!("a warning");'
    cell, changed = (kernel.run(code.replace("MIDDLE", middle)) for middle in ("300_000", "300_001"))
    shown = cell.stream("stdout").splitlines()
    assert shown == [str(i) for i in range(len(shown))] and len(shown) > 10_000
    assert f"{400_000 - len(shown)} more lines" in notice(cell) and notice(cell).endswith("399998\n399999")
    assert cell.stream("stderr") == "a warning\n"
    assert notice(changed) != notice(cell)
    assert kernel.run('println!("next");').stream("stdout") == "next\n"


def test_an_endless_line_or_command_is_cut_too(kernel):
    for code in ['print!("{}", "é".repeat(5_000_000));', "!yes | head -c 10000000"]:
        cell = kernel.run(code)
        hidden = int(re.search(r"(\d+) bytes", notice(cell))[1])
        assert hidden > 0 and len(cell.stream("stdout").encode()) + hidden == 10_000_000

"""Random programs print the same when they are cut into cells as when rustc builds them whole."""

import random
import subprocess
from dataclasses import dataclass, field

import pytest
from client import Kernel

ITEMS = """
#[derive(Debug)] struct Loud(Vec<u32>);
impl Drop for Loud { fn drop(&mut self) { println!("dropped {:?}", self.0) } }
fn grow(mut list: Vec<u32>, item: u32) -> Vec<u32> { list.push(item); list }
"""


@dataclass
class Variable:
    kind: str
    # Each owner's name, with whether the borrow is exclusive.
    loans: dict[str, bool] = field(default_factory=dict)


class Program:
    """Writes statements that rustc accepts, by following who borrows from whom."""

    def __init__(self, seed):
        self.rng, self.usable, self.count, self.version = random.Random(seed), {}, 0, 0

    def touch(self, owner, exclusively):
        for name, variable in list(self.usable.items()):
            if owner in variable.loans and (exclusively or variable.loans[owner]):
                del self.usable[name]

    def new(self, kind, value, loans=None):
        self.count += 1
        self.usable[f"v{self.count}"] = Variable(kind, loans or {})
        return f"let mut v{self.count} = {value};"

    def statement(self):
        """`SCALE` stands for the latest version of a function, and `PANIC` for a panic that ends the cell."""
        number = self.rng.randrange(1, 99)
        if len(self.usable) < 2 or self.rng.random() < 0.15:
            value = f"vec![{number}u32, SCALE()]"
            return self.new("list", value) if number % 3 else self.new("loud", f"Loud({value})")
        name = self.rng.choice(sorted(self.usable))
        variable = self.usable[name]
        return self.rng.choice(getattr(self, f"uses_of_{variable.kind}")(name, variable.loans, number))()

    def uses_of_list(self, name, _, number):
        def use(exclusively, make, moves=False):
            def write():
                self.touch(name, exclusively)
                if moves:
                    del self.usable[name]
                return make() if callable(make) else make

            return write

        shared, exclusive = {name: False}, {name: True}
        return [
            use(False, f'println!("{{{name}:?}}");'),
            use(True, f"{name}.push({number} * SCALE());"),
            use(True, f"{name} = grow({name}, {number});"),
            use(True, f"for i in 0..9 {{ {name} = grow({name}, i); if i == {number % 3} {{ PANIC }} }}"),
            use(True, lambda: self.new("loud", f"Loud({name})"), moves=True),
            use(
                True,
                lambda: self.new("call", f"move |n: u32| {{ {name}.push(n); {name}.len() }}"),
                moves=True,
            ),
            use(False, lambda: self.new("slice", f"&{name}[1..]", shared)),
            use(False, lambda: self.new("call", f"|n: u32| {name}.len() + n as usize", shared)),
            use(False, lambda: self.new("walk", f"{name}.iter().map(|n| n + {number})", shared)),
            use(True, lambda: self.new("handle", f"&mut {name}", exclusive)),
            use(True, lambda: self.new("call", f"|n: u32| {{ {name}.push(n); {name}.len() }}", exclusive)),
        ]

    def uses_of_loud(self, name, _, number):
        def consume():
            self.touch(name, True)
            del self.usable[name]
            return f"drop({name});" if number % 2 else self.new("loud", name)

        return [consume, lambda: self.new("slice", f"&{name}.0[..]", {name: False})]

    def uses_of_slice(self, name, loans, _):
        return [lambda: f'println!("{{{name}:?}}");', lambda: self.new("slice", f"&{name}[..1]", loans)]

    def uses_of_handle(self, name, _, number):
        return [lambda: f"{name}[0] += {number};", lambda: f"{{ {name}.push({number}); PANIC }}"]

    def uses_of_call(self, name, _, number):
        return [lambda: f'println!("{{}}", {name}({number}));']

    def uses_of_walk(self, name, *_):
        return [lambda: f'println!("{{:?}}", {name}.next());']

    def cells_and_whole(self):
        cells, items, body = [ITEMS, "fn scale() -> u32 { 1 }"], [ITEMS, "fn scale0() -> u32 { 1 }"], []
        cell = ""
        for _ in range(30):
            if not cell and self.rng.random() < 0.15:
                self.version += 1
                cells.append(f"fn scale() -> u32 {{ {self.version + 1} }}")
                items.append(f"fn scale{self.version}() -> u32 {{ {self.version + 1} }}")
            statement = self.statement()
            cell += statement.replace("SCALE", "scale").replace("PANIC", 'panic!("planned")') + "\n"
            whole = statement.replace("SCALE", f"scale{self.version}").replace("PANIC", "break 'cell")
            body.append(f"'cell: {{ {whole} }}" if "PANIC" in statement else whole)
            if "PANIC" in statement or self.rng.random() < 0.6:
                cells.append(cell + 'println!("not reached");' * ("PANIC" in statement))
                cell = ""
        return [*cells, cell, ":restart"], "\n".join([*items, "fn main() {", *body, "}"])


@pytest.mark.parametrize("seed", range(4))
def test_cells_print_what_rustc_prints(kernel, tmp_path, seed):
    cells, whole = Program(seed).cells_and_whole()
    (tmp_path / "whole.rs").write_text(whole)
    subprocess.run(["rustc", "--edition=2024", "-Awarnings", "whole.rs"], cwd=tmp_path, check=True)
    expected = subprocess.check_output(tmp_path / "whole", text=True)
    printed = ""
    for code in cells:
        cell = kernel.execute(code)
        assert cell.reply.get("evalue") == ("planned" if "planned" in code else None), (
            f"{code}\n{cell.traceback}"
        )
        printed += cell.stream("stdout")
    assert expected and printed == expected, "\n--\n".join(cells)


def test_a_long_cell_keeps_all_that_it_made_before_a_panic(kernel):
    chain = "".join(f"let f{n + 1} = move |x: u8| f{n}(x) + 1;" for n in range(60))
    assert kernel.execute(f"let f0 = |x: u8| x; {chain} panic!()").reply["ename"] == "Panic"
    assert kernel.run("(f1(0), f60(0))").result == "(1, 60)"


def test_a_shutdown_runs_destructors(tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.run(
            'use std::io::Write; let mut log = std::io::BufWriter::new(std::fs::File::create("log")?);'
        )
        kernel.run('write!(log, "kept")?;')
    assert (tmp_path / "log").read_text() == "kept"

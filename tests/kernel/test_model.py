"""Random notebooks against a model of what their variables must be."""

import random
import re
import tomllib
from pathlib import Path

import pytest

NAMES = ["a", "b", "c"]
SETUP = """
static ALIVE: std::sync::Mutex<Vec<u32>> = std::sync::Mutex::new(Vec::new());
struct Token(u32);
impl Token { fn new(id: u32) -> Self { ALIVE.lock().unwrap().push(id); Token(id) } }
impl Drop for Token {
    fn drop(&mut self) {
        let mut alive = ALIVE.lock().unwrap();
        // A second drop leaves a mark that no model has.
        match alive.iter().position(|id| *id == self.0) { Some(at) => drop(alive.remove(at)), None => alive.push(0) }
    }
}
type Number = u32;
struct Held { token: Token, number: Number }
"""


def play(rng, variables, fresh):
    """One random statement, applied to `variables`: a dict of name to (token, number)."""
    name, other = rng.choice(NAMES), rng.choice(NAMES)
    action = (
        rng.choice(["define", "define", "change", "move", "drop", "refill"])
        if other in variables
        else "define"
    )
    if action == "define":
        variables[name] = (fresh, fresh)
        return f"let mut {name} = Held {{ token: Token::new({fresh}), number: {fresh} as _ }};"
    if action == "move":
        variables[name] = variables.pop(other)
        return f"let mut {name} = {other};"
    if action == "drop":
        del variables[other]
        return f"drop({other});"
    token, number = variables[other]
    variables[other] = (token, number + 1)
    if action == "change":
        return f"{other}.number += 1 as Number;"
    return f"{other} = {{ let mut moved = {other}; moved.number += 1 as Number; moved }};"


@pytest.mark.parametrize("seed", range(4))
def test_variables_follow_the_model(kernel, seed):
    rng, variables, number_type = random.Random(seed), {}, "u32"
    kernel.run(SETUP)
    for step in range(1, 21):
        ending = rng.choice(["ok", "ok", "panic", "error", "interrupt", "no compile", "redefine"])
        after = dict(variables)
        lines = [play(rng, after, 10 * step + i) for i in range(rng.randint(1, 3))]
        if ending == "redefine":
            earlier, number_type = number_type, rng.choice(["u32", "f32"])
            lines, after = [f"type Number = {number_type};"], variables if number_type == earlier else {}
        stop = {
            "panic": "assert!(ALIVE.is_poisoned());",
            "error": '"x".parse::<u8>()?;',
            "interrupt": 'println!("started"); while !ALIVE.is_poisoned() {}',
            "no compile": "let _: u8 = ();",
        }.get(ending)
        # What follows the stop never runs, so it must change nothing.
        code = "\n".join(lines + ([stop, f"let {rng.choice(NAMES)} = 0;"] if stop else []))
        cell = kernel.interrupted(code) if ending == "interrupt" else kernel.execute(code)
        assert cell.reply["status"] == ("error" if stop else "ok"), f"{code}\n{cell.traceback}"
        variables = variables if ending == "no compile" else after

        listed = [line.split()[0] for line in kernel.run(":vars").result.splitlines()[1:]]
        assert listed == sorted(variables), code
        values = ", ".join(f"[{name}.token.0, {name}.number as u32]" for name in listed)
        check = f"let _ = ALIVE.lock().unwrap().sort(); (Vec::<[u32; 2]>::from([{values}]), ALIVE.lock().unwrap())"
        expected = (
            [list(variables[name]) for name in listed],
            sorted(token for token, _ in variables.values()),
        )
        assert kernel.run(check).result == str(expected), code


def test_mangled_cells_never_fault_the_kernel(kernel):
    rng = random.Random(0)
    text = (Path(__file__).parent / "cases/definitions.toml").read_text()
    steps = [step for case in tomllib.loads(text).values() for step in case["cells"]]
    sources = [step if isinstance(step, str) else step["code"] for step in steps]
    for _ in range(120):
        words = re.findall(r"\w+|.", rng.choice(sources))
        words[rng.randrange(len(words))] = rng.choice(
            ["", "é", "𝒳", "\r\n", '"', "{", ")", "?", "#", "'", "\0"]
        )
        code = "".join(words)
        assert kernel.collect(kernel.client.is_complete(code)).reply["status"] != "error", code
        assert kernel.execute(code).reply.get("ename") not in ("KernelError", "WorkerEnded"), code

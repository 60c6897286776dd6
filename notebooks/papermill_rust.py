"""papermill, taught to write its parameters in Rust. It takes the same arguments:

python papermill_rust.py 09-autograd-and-training.ipynb out.ipynb -p steps 50
"""

from collections.abc import Iterable

from papermill.cli import papermill
from papermill.translators import Translator, papermill_translators


class RustTranslator(Translator):
    """Numbers and booleans are spelled as the base class spells them."""

    @classmethod
    def translate_str(cls, text: str) -> str:
        letters = (c if c.isprintable() and c not in '"\\' else f"\\u{{{ord(c):x}}}" for c in text)
        return '"' + "".join(letters) + '"'

    @classmethod
    def translate_list(cls, items: Iterable[object]) -> str:
        return f"vec![{', '.join(map(cls.translate, items))}]"

    @classmethod
    def comment(cls, text: str) -> str:
        return f"// {text}".strip()

    @classmethod
    def assign(cls, name: str, value: str) -> str:
        return f"let {name} = {value};"


if __name__ == "__main__":
    papermill_translators.register("rust", RustTranslator)
    papermill()

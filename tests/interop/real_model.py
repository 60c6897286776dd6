"""Runs the guide's model, and the reference for it. As a script, this is the reference: Transformers on PyTorch."""

import json
import os
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

NAME = "sentence-transformers/all-MiniLM-L6-v2"
NOTEBOOKS = Path(__file__).parent.parent.parent / "notebooks"


def run_guide(kernel: Any, name: str = "a-real-model") -> list[str | None]:
    """Returns the result of each cell."""
    cells = json.loads((NOTEBOOKS / f"{name}.ipynb").read_text())["cells"]
    return [kernel.run("".join(cell["source"])).result for cell in cells if cell["cell_type"] == "code"]


def reference(command: str, argument: object) -> Any:
    """The result of `embed` or `seconds` below, from the Python that has PyTorch."""
    call = [os.environ["TORCH_PYTHON"], __file__, command, json.dumps(argument)]
    return json.loads(subprocess.check_output(call))


def load(attention: str) -> Any:
    import torch
    from transformers import BertModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()

    torch.set_grad_enabled(False)
    return BertModel.from_pretrained(NAME, attn_implementation=attention, add_pooling_layer=False)


def pooled(model: Any, tokens: Any) -> Any:
    import torch

    mask = tokens > 0
    states = model(tokens, attention_mask=mask).last_hidden_state
    return torch.nn.functional.normalize((states * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True))


def embed(sentences: list[str]) -> dict[str, Any]:
    from transformers import BertTokenizer

    model = load("eager")
    tokens = BertTokenizer.from_pretrained(NAME)(sentences, padding=True, return_tensors="pt").input_ids
    attention = model(tokens, attention_mask=tokens > 0, output_attentions=True).attentions[-1][0]
    results = {"tokens": tokens, "embeddings": pooled(model, tokens), "attention": attention}
    return {name: result.flatten().tolist() for name, result in results.items()}


def seconds(shapes: list[list[int]]) -> list[float]:
    """The best time of a forward pass for each shape of batch, with PyTorch's fused attention."""
    import torch

    def best(tokens: Any) -> float:
        return min(timeit.repeat(lambda: pooled(model, tokens), number=1, repeat=8 + 4000 // tokens.numel()))

    model = load("sdpa")
    with torch.inference_mode():
        return [best(torch.randint(1000, 30000, shape)) for shape in shapes]


if __name__ == "__main__":
    function: Any = {"embed": embed, "seconds": seconds}[sys.argv[1]]
    print(json.dumps(function(json.loads(sys.argv[2]))))

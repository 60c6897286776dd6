"""The references for the two model guides. As a script, it runs in the Python that has PyTorch.

model_guides.py gpt2 FOLDER     what Transformers makes of FOLDER/texts.json
model_guides.py resnet FOLDER   what plain PyTorch makes of FOLDER/run.safetensors

Each writes FOLDER/theirs.npz.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

MODELS = Path.home() / ".cache/tensorbook/models"


def gpt2(folder: Path) -> dict[str, Any]:
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    torch.set_grad_enabled(False)
    state = load_file(MODELS / "openai-community/gpt2/model.safetensors")
    model: Any = GPT2LMHeadModel.from_pretrained(
        None, config=GPT2Config(), state_dict=state, attn_implementation="eager"
    )
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    prompt, *texts = json.loads((folder / "texts.json").read_text())
    ids = torch.tensor([tokenizer(prompt).input_ids])
    output = model(ids, output_attentions=True, output_hidden_states=True)
    # The last hidden state has been normalised already.
    lens = [model.lm_head(model.transformer.ln_f(state[0, -1])) for state in output.hidden_states[1:-1]]
    return {
        "tokens": [token for text in texts for token in tokenizer(text).input_ids],
        "written": model.generate(ids, max_new_tokens=10, do_sample=False)[0],
        "logits": output.logits[0],
        "attention": output.attentions[9][0],
        "lens": torch.stack([*lens, output.logits[0, -1]]).softmax(-1),
    }


def forward(state: dict[str, Any], x: Any, training: bool) -> Any:
    def conv_norm(x: Any, conv: str, norm: str, stride: int) -> Any:
        weight = state[f"{conv}.weight"]
        x = functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2)
        mean, var, scale, shift = (
            state[f"{norm}.{part}"] for part in ["running_mean", "running_var", "weight", "bias"]
        )
        return functional.batch_norm(x, mean, var, scale, shift, training)

    x = functional.max_pool2d(conv_norm(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in [f"layer{stage}.{place}" for stage in range(1, 5) for place in range(2)]:
        stride = 2 if f"{block}.downsample.0.weight" in state else 1
        y = conv_norm(x, f"{block}.conv1", f"{block}.bn1", stride).relu()
        y = conv_norm(y, f"{block}.conv2", f"{block}.bn2", 1)
        if stride == 2:
            x = conv_norm(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + y).relu()
    return functional.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])


def resnet(folder: Path) -> dict[str, Any]:
    """Takes the guide's first steps from the same start, on the same batches."""
    run = load_file(folder / "run.safetensors")
    state = load_file(MODELS / "timm/resnet18.a1_in1k/model.safetensors")
    results = {"imagenet": forward(state, run["images"][:4], training=False)}
    state |= {"fc.weight": run["fc.weight"], "fc.bias": run["fc.bias"]}
    learning = [key for key in state if key.startswith(("layer4", "fc")) and key.endswith(("weight", "bias"))]
    optimiser = torch.optim.AdamW([state[key].requires_grad_() for key in learning], weight_decay=0.01)
    losses = []
    for step, rows in enumerate(run["order"].view(-1, 16)):
        scale = (step + 1) / 2 if step < 2 else (1 + math.cos(math.pi * (step - 2) / 10)) / 2
        optimiser.param_groups[0]["lr"] = 5e-3 * scale
        optimiser.zero_grad()
        logits = forward(state, run["images"][rows], training=True)
        loss = functional.cross_entropy(logits, run["labels"][rows])
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return results | {"losses": losses, "running_var": state["layer3.1.bn2.running_var"]}


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    np.savez(folder / "theirs.npz", **{"gpt2": gpt2, "resnet": resnet}[sys.argv[1]](folder))

"""Saves one small model into a folder, as `torchscript` or `aoti`, with what PyTorch computes from it."""

import sys
from pathlib import Path

import torch


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(4, 3)

    def forward(self, x: torch.Tensor, scale: float = 1.0) -> dict[str, torch.Tensor]:
        logits = self.layer(x).tanh() * scale
        return {"logits": logits, "best": logits.argmax(1)}

    @torch.jit.export
    def shift(self, x: torch.Tensor, by: tuple[int, int]) -> tuple[int, str]:
        x.add_(by[0] - by[1])
        return x.numel(), "shifted"


kind, folder = sys.argv[1], Path(sys.argv[2])
torch.manual_seed(0)
net, x = Net(), torch.randn(5, 4, requires_grad=True)
results = net(x)
results["logits"].sum().backward()
torch.save(
    {"x": x, "x.grad": x.grad, "weight.grad": net.layer.weight.grad, **results}, folder / "expected.pt"
)
if kind == "torchscript":
    torch.jit.script(net).save(folder / "model")
else:
    program = torch.export.export(net, (x.detach(),))
    # Probing for vector instructions and precompiling headers would take most of the time.
    quick = {"cpp.vec_isa_ok": False, "aot_inductor.precompile_headers": False}
    torch._inductor.aoti_compile_and_package(
        program, package_path=str(folder / "model.pt2"), inductor_configs=quick
    )

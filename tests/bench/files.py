"""Times loading a 400 MB file of each binary format and summing it, beside the format's own library.

. tests/bench/env.sh && python tests/bench/files.py

Every load is the first of a fresh process, from the page cache. Memory is how far the process's peak rose.
The best run counts, since a virtual machine at times takes ten times as long to supply fresh memory.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from client import Kernel

DATA_BYTES = 400_000_000
RUNS = 7

WRITE = f"""
import numpy, safetensors.torch, torch
layers = {{f"w{{i}}": torch.rand(1000, {DATA_BYTES // 4 // 1000 // 100}) for i in range(100)}}
numpy.save("a.npy", torch.cat(list(layers.values())).numpy())
numpy.savez("a.npz", **{{name: w.numpy() for name, w in layers.items()}})
safetensors.torch.save_file(layers, "a.safetensors")
torch.save(layers, "a.pt")
torch.save(layers, "legacy.pt", _use_new_zipfile_serialization=False)
"""

# The Python that has the library, what to import, and an expression for the file's tensors.
PEERS = {
    "a.npy": ("TEST_PYTHON", "numpy", "[numpy.load(path)]"),
    "a.npz": ("TEST_PYTHON", "numpy, zipfile", "dict(numpy.load(path)).values()"),
    "a.safetensors": ("TORCH_PYTHON", "safetensors.torch", "safetensors.torch.load_file(path).values()"),
    "a.pt": ("TORCH_PYTHON", "torch", "torch.load(path).values()"),
    "legacy.pt": ("TORCH_PYTHON", "torch", "torch.load(path).values()"),
}

OURS = """
let peak = || -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kilobytes.parse::<f64>().unwrap() * 1024.0
};
let (before, start) = (peak(), std::time::Instant::now());
let all = LOAD;
let total: f64 = all.iter().map(|(_, tensor)| tensor.sum().item::<f64>()).sum();
println!("{} {total} {}", start.elapsed().as_secs_f64(), peak() - before);
"""


def python(variable: str, code: str, folder: Path) -> str:
    return subprocess.check_output([os.environ[variable], "-c", code], cwd=folder, text=True)


def theirs(file: str, folder: Path) -> list[float]:
    variable, modules, tensors = PEERS[file]
    code = f"""import time, {modules}
path, start = {file!r}, time.perf_counter()
tensors = {tensors}
total = sum(float(tensor.sum()) for tensor in tensors)
print(time.perf_counter() - start, total)"""
    return [float(word) for word in python(variable, code, folder).split()]


def ours(load: str, folder: Path) -> list[float]:
    with Kernel(folder) as kernel:
        printed = kernel.run("{" + OURS.replace("LOAD", load) + "}").stream("stdout")
    return [float(word) for word in printed.split()]


def main(folder: Path) -> None:
    python("TORCH_PYTHON", WRITE, folder)
    os.sync()
    cases = [(file, file, f'Tensor::load_multi("{file}")?') for file in PEERS]
    # Python's safetensors maps its file.
    cases.append(("mapped", "a.safetensors", 'unsafe { TensorFile::open("a.safetensors")?.load_mapped()? }'))
    for name, file, load in cases:
        runs = [ours(load, folder) + theirs(file, folder) for _ in range(RUNS)]
        our_time, our_sum, memory, their_time, their_sum = map(min, zip(*runs, strict=True))
        assert abs(our_sum / their_sum - 1) < 1e-4
        times = f"{our_time * 1e3:4.0f} ms against {their_time * 1e3:4.0f} ms"
        print(
            f"{name:14} {times}: {their_time / our_time:.2f}x as fast, in {memory / DATA_BYTES:.2f}x the data's size"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))

"""Writes and reads files with the libraries that own their formats.

peer.py tensors FOLDER    write samples with NumPy, PyTorch and safetensors, then describe them
peer.py images FOLDER     write samples with Pillow, then describe them
peer.py describe FOLDER   print, as JSON, what those libraries read from each file
"""

import json
import sys
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

TYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "uint16",
    "uint32",
    "uint64",
]


def write_tensors(folder: Path) -> None:
    torch, safetensors = import_module("torch"), import_module("safetensors.torch")
    torch.manual_seed(0)
    typed = {name: (torch.rand(2, 3) * 100).to(getattr(torch, name)) for name in TYPES}
    typed |= {"scalar": torch.tensor(-2.5), "empty": torch.zeros(0, 3), "größe/1": torch.tensor([2**62, -1])}
    typed["complex64"] = torch.randn(2, 3, dtype=torch.cfloat)
    safetensors.save_file(typed, folder / "types.safetensors", metadata={"note": "x"})
    typed["complex128"] = torch.randn(2, 3, dtype=torch.cdouble)
    torch.save(typed, folder / "types.pt")

    every_byte = torch.arange(256, dtype=torch.uint8)
    kinds = ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"]
    small = {kind: every_byte.clone().view(getattr(torch, f"float8_{kind}")) for kind in kinds}
    safetensors.save_file(small, folder / "float8.safetensors")
    torch.save({**small, "view": small["e5m2"].reshape(16, 16).t()[1:]}, folder / "float8.pt")

    arrays = {name: tensor.numpy() for name, tensor in typed.items() if name != "bfloat16"}
    arrays["fortran"] = np.asfortranarray(np.arange(24.0).reshape(2, 3, 4))
    arrays |= {
        f"big {code}": np.array([1, 258, 65000], f">{code}") for code in ["i4", "f2", "f8", "u2", "u4"]
    }
    arrays["big complex"] = np.array([1 - 2j], ">c8")
    np.savez(folder / "types.npz", **arrays)
    np.savez_compressed(folder / "compressed.npz", **arrays)
    for major in (1, 2, 3):
        with open(folder / f"version{major}.npy", "wb") as file:
            np.lib.format.write_array(file, arrays["fortran"], version=(major, 0))
    np.savetxt(folder / "savetxt.txt", [[1.5, np.nan], [-np.inf, 1e-30]], header="a b", footer="end")

    base = torch.arange(24.0).reshape(4, 6)
    views = {"base": base, "slice": base[1:, 2::2], "transposed": base.t(), "expanded": base[0].expand(2, 6)}
    torch.save(views, folder / "views.pth")
    torch.save(views, folder / "protocol4.bin", pickle_protocol=4)
    torch.save({**views, "ints": torch.arange(3)}, folder / "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save(base[1:].t(), folder / "alone.pt")

    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.rand(4, 3)).sum().backward()
    optimizer.step()
    checkpoint = {"model": model.state_dict(), "adam": optimizer.state_dict(), "epoch": 2**40, "note": "x"}
    checkpoint |= {"losses": [1, 0.5], "size": base.shape, "parameters": list(model.parameters())}
    torch.save(checkpoint, folder / "checkpoint.pt")
    torch.save(model, folder / "module.pt")
    torch.jit.script(model).save(folder / "script.ot")
    hub = import_module("huggingface_hub")
    for name, size, is_safe in [("whole", 1000, True), ("sharded", 30, True), ("sharded-pickles", 30, False)]:
        (folder / name).mkdir()
        hub.save_torch_state_dict(
            model.state_dict(), folder / name, max_shard_size=size, safe_serialization=is_safe
        )
    torch.serialization.set_crc32_options(False)
    torch.save(views, folder / "no-checksums.pt")

    odd = folder / "odd"
    odd.mkdir()
    np.savez(odd / "mixed.npz", x=np.ones(2), words=np.array(["a"]), huge=np.array([0], "M8[s]"))
    np.save(odd / "objects.npy", np.array([None]))
    np.save(odd / "records.npy", np.zeros(1, [("a", "f4")]))
    np.save(odd / "huge.npy", np.array([0, 2**63], np.uint64))
    complex_one = torch.ones(1, dtype=torch.cfloat)
    others = {"conjugated": complex_one.conj(), "sparse": base.to_sparse(), "array": np.ones(2)}
    torch.save({"x": base, **others, "negated": base._neg_view()}, odd / "mixed.pt")
    safetensors.save_file(
        {"x": base, "nibbles": base.byte().view(torch.float4_e2m1fn_x2)}, odd / "mixed.safetensors"
    )


def write_images(folder: Path) -> None:
    image = import_module("PIL.Image")
    ramps = np.stack([*np.meshgrid(np.arange(24) * 10, np.arange(17) * 8), np.full((17, 24), 90)], -1)
    picture = image.fromarray(ramps.astype(np.uint8))
    for mode in ["RGB", "RGBA", "L", "LA", "P"]:
        picture.convert(mode).save(folder / f"{mode}.png")
    image.fromarray((ramps[..., 0] * 280).astype(np.uint16)).save(folder / "deep.png")
    picture.save(folder / "colour.jpg", subsampling=0)
    picture.save(folder / "progressive.jpg", subsampling=0, progressive=True)
    picture.convert("L").save(folder / "grey.jpg")
    for orientation in range(2, 9):
        exif = image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif.update({0x010F: "a camera", 0x0112: orientation})
        picture.save(folder / f"turned{orientation}.jpg", subsampling=0, exif=exif)
    picture.convert("L").save(folder / "turned.png", exif=exif)

    (folder / "resized").mkdir()
    noise = image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8))
    noise.save(folder / "resized/noise.png")
    for height, width in [(7, 9), (50, 11)]:
        noise.resize((width, height)).save(folder / f"resized/{height}.png")


def read(path: Path) -> Any:
    match path.suffix:
        case ".npy":
            return np.load(path)
        case ".npz":
            return dict(np.load(path))
        case ".csv" | ".tsv" | ".txt":
            return np.loadtxt(path, delimiter={".csv": ",", ".tsv": "\t"}.get(path.suffix), ndmin=2)
        case ".png" | ".jpg":
            picture = import_module("PIL.ImageOps").exif_transpose(import_module("PIL.Image").open(path))
            return np.asarray(picture.convert("RGB") if picture.mode == "P" else picture)
        case ".safetensors":
            return import_module("safetensors.torch").load_file(path)
        case ".ot":
            state = import_module("torch").jit.load(path).state_dict()
            return {name.replace("|", "."): tensor for name, tensor in state.items()}
    loaded = import_module("torch").load(path, weights_only=path.stem not in ("module", "protocol4"))
    return loaded.state_dict() if path.stem == "module" else loaded


def flatten(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    numbers = isinstance(value, list | tuple) and value and all(type(item) in (int, float) for item in value)
    if hasattr(value, "dtype"):
        yield path, value
    elif numbers or isinstance(value, int | float):
        yield path, np.array(value)
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten(item, f"{path}.{key}" if path else str(key))


def describe(path: Path) -> dict[str, Any]:
    records = {}
    for name, value in flatten(read(path)):
        is_array = isinstance(value, np.ndarray)
        dtype = value.dtype.name if is_array else str(value.dtype).removeprefix("torch.")
        numbers = value.reshape(-1).tolist()
        if dtype.startswith("complex"):
            numbers = [part for number in numbers for part in (number.real, number.imag)]
        records[name or path.stem] = {
            "dtype": dtype,
            "shape": list(value.shape),
            "strides": [step // value.itemsize for step in value.strides] if is_array else value.stride(),
            "storage": None if is_array else value.untyped_storage().data_ptr(),
            "values": [str(int(x) if dtype == "bool" else x) for x in numbers],
        }
    return records


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command, folder = sys.argv[1], Path(sys.argv[2])
    if command != "describe":
        {"tensors": write_tensors, "images": write_images}[command](folder)
    print(json.dumps({path.name: describe(path) for path in sorted(folder.iterdir()) if path.is_file()}))

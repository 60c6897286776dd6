"""Packs an installation as a wheel: `pack_wheel.py PREFIX FOLDER`. `./install.sh --wheel` runs it.

Every file is in the wheel's data, which pip puts under the environment's prefix. So the environment becomes an
installation like any other, and there is no Python code in it.
"""

import base64
import csv
import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

NAME = "tensorbook_kernel"
# What every manylinux system has, apart from its dynamic loader.
SYSTEM_LIBRARIES = {
    "libc",
    "libdl",
    "libgcc_s",
    "libm",
    "libpthread",
    "librt",
    "libstdc++",
    "libutil",
    "libz",
}
# For each manylinux tag's glibc 2.N, the newest GLIBCXX_3.4.N that it promises.
MANYLINUX = {17: 19, 24: 22, 28: 24, 31: 28, 34: 29, 35: 30, 39: 33}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def is_elf(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(4) == b"\x7fELF"


def platform_tag(files: list[Path]) -> str:
    """The oldest manylinux whose libraries and symbol versions are enough, or else this kind of machine alone."""
    headers = output("objdump", "--private-headers", *filter(is_elf, files))
    needed = set(re.findall(r"^ +NEEDED +(\S+)", headers, re.MULTILINE)) - {file.name for file in files}
    foreign = {name for name in needed if name.split(".so")[0] not in SYSTEM_LIBRARIES}
    foreign = {name for name in foreign if not name.startswith("ld-linux")}
    glibc = max(map(int, re.findall(r"\bGLIBC_2\.(\d+)", headers)), default=None)
    if glibc is not None and not foreign:
        if "GLIBC_ABI_DT_RELR" in headers:
            glibc = max(glibc, 36)
        glibcxx = max(map(int, re.findall(r"\bGLIBCXX_3\.4\.(\d+)", headers)), default=0)
        for minor, promised in MANYLINUX.items():
            if glibcxx <= promised:
                return f"manylinux_2_{max(minor, glibc)}_{platform.machine()}"
    print("This wheel suits only systems like this one, since it needs", *sorted(needed), file=sys.stderr)
    return f"linux_{platform.machine()}"


def crates() -> list[dict[str, Any]]:
    host = output("rustc", "--print", "host-tuple").strip()
    metadata = output("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host)
    return json.loads(metadata)["packages"]


def crate_licences(packages: list[dict[str, Any]]) -> str:
    """The notices of other people's crates, of which the programs and the runtime are built."""
    notices = []
    for package in filter(lambda package: package["source"], packages):
        notices.append(f"==== {package['name']} {package['version']}: {package['license']} ====")
        notices.append(package["repository"] or "")
        for file in sorted(Path(package["manifest_path"]).parent.rglob("*")):
            if re.match("LICEN[CS]E|COPYING|NOTICE", file.name, re.IGNORECASE) and file.is_file():
                notices.append(file.read_text(encoding="utf-8", errors="replace"))
    return "\n\n".join(notices)


def licences(prefix: Path, packages: list[dict[str, Any]]) -> dict[str, bytes]:
    [folder] = prefix.glob("lib/tensorbook/rust-*/share/doc")
    texts = {str(file.relative_to(folder)): file.read_bytes() for file in files_in(folder)}
    return {**texts, "crates.txt": crate_licences(packages).encode()}


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


class Wheel:
    """An archive that lists each file with its hash. It is the same for the same files."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.record: list[tuple[str, str, int | str]] = []

    def add(self, name: str, content: bytes, is_program: bool = False) -> None:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = (0o100755 if is_program else 0o100644) << 16
        self.archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        self.record.append((name, f"sha256={digest}", len(content)))

    def add_record(self, name: str) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([*self.record, (name, "", "")])
        self.add(name, text.getvalue().encode())


def headers(*fields: tuple[str, str]) -> bytes:
    return "".join(f"{name}: {value}\n" for name, value in fields).encode()


def pack(prefix: Path, folder: Path) -> Path:
    packages = crates()
    [kernel] = [package for package in packages if package["name"] == "tensorbook-kernel"]
    notices = licences(prefix, packages)
    # Rust's notices are in the wheel's metadata, where tools look for them.
    files = [file for file in files_in(prefix) if not re.search("/rust-[^/]*/share/doc/", str(file))]
    release, tag = f"{NAME}-{kernel['version']}", f"py3-none-{platform_tag(files)}"
    metadata = headers(
        ("Metadata-Version", "2.4"),
        ("Name", kernel["name"]),
        ("Version", kernel["version"]),
        ("Summary", kernel["description"]),
        *[("License-File", name) for name in notices],
        ("Provides-Extra", "lab"),
        *[("Requires-Dist", f'{name}; extra == "lab"') for name in ["jupyterlab", "ipywidgets", "anywidget"]],
    )
    form = headers(
        ("Wheel-Version", "1.0"), ("Generator", "tensorbook"), ("Root-Is-Purelib", "false"), ("Tag", tag)
    )

    draft = folder / f".{release}.partial"
    try:
        with zipfile.ZipFile(draft, "w") as archive:
            wheel = Wheel(archive)
            for file in files:
                place = file.relative_to(prefix)
                name = f"scripts/{file.name}" if place.parts[0] == "bin" else f"data/{place}"
                wheel.add(f"{release}.data/{name}", file.read_bytes(), bool(file.stat().st_mode & 0o100))
            for name, text in notices.items():
                wheel.add(f"{release}.dist-info/licenses/{name}", text)
            wheel.add(f"{release}.dist-info/METADATA", metadata)
            wheel.add(f"{release}.dist-info/WHEEL", form)
            wheel.add_record(f"{release}.dist-info/RECORD")
        return draft.replace(folder / f"{release}-{tag}.whl")
    finally:
        draft.unlink(missing_ok=True)


if __name__ == "__main__":
    packed = pack(Path(sys.argv[1]), Path(sys.argv[2]))
    print(f"Wrote {packed} ({packed.stat().st_size / 1e6:.0f} MB). Install it with pip or uv.")

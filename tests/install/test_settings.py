"""`:dep` and the build of a runtime, under the settings that users have for cargo."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from client import Kernel

SETTINGS = {
    "aborting": {"CARGO_PROFILE_RELEASE_PANIC": "abort", "CARGO_PROFILE_RELEASE_LTO": "true"},
    "unoptimised": {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0", "CARGO_PROFILE_RELEASE_STRIP": "true"},
    "a build folder": {"CARGO_BUILD_BUILD_DIR": "/dev/shm/tensorbook-test-never-made"},
    "GNU ld": {"RUSTFLAGS": "-Clinker-features=-lld" if os.uname().machine == "x86_64" else ""},
    # Nightly's default.
    "metadata apart": {
        "RUSTC_BOOTSTRAP": "1",
        "CARGO_UNSTABLE_NO_EMBED_METADATA": "true",
        "CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT": "true",
    },
}


def write_crate(folder, manifest, source):
    (folder / "src").mkdir(parents=True)
    package = f'package = {{ name = "{folder.name}", version = "1.0.0", edition = "2021" }}\n'
    (folder / "Cargo.toml").write_text(package + manifest)
    (folder / "src/lib.rs").write_text(source)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_dependency_builds_and_its_panic_is_caught(tmp_path, name):
    write_crate(
        tmp_path / "inner", "", "#[inline(never)] pub fn half(n: u8) -> u8 { assert!(n % 2 == 0); n / 2 }"
    )
    write_crate(tmp_path / "outer", 'dependencies.inner.path = "../inner"', "pub use inner::half;")
    environment = {**os.environ, **SETTINGS[name], "TENSORBOOK_CACHE_DIR": str(tmp_path / "cache")}
    with Kernel(tmp_path, env=environment) as kernel:
        kernel.run(":dep ./outer\nlet kept = outer::half(8);")
        assert "assertion failed" in kernel.execute("outer::half(3)").traceback
        assert kernel.run("kept").result == "4"
    assert not Path(SETTINGS["a build folder"]["CARGO_BUILD_BUILD_DIR"]).exists()


def test_default_features_may_have_its_old_spelling(kernel):
    source = 'pub const IS_LOUD: bool = cfg!(feature = "loud");'
    write_crate(kernel.folder / "mine", 'features = { default = ["loud"], loud = [] }', source)
    assert (
        kernel.run(':dep mine = { path = "mine", default_features = false }\nmine::IS_LOUD').result == "false"
    )


@pytest.mark.parametrize("name", SETTINGS)
def test_a_runtime_builds_and_its_worker_runs(tmp_path, name):
    """Small crates stand for the runtime, the library and its numerics, which take minutes."""
    source, prefix = tmp_path / "source", tmp_path / "prefix"
    write_crate(source / "tensorbook", "", "pub fn six() -> u8 { 6 }")
    serve = 'pub fn serve() { print!("{}", tensorbook::six()) }'
    write_crate(source / "tensorbook-numerics", "", "")
    paths = "".join(
        f'dependencies.{name}.path = "../{name}"\n' for name in ["tensorbook", "tensorbook-numerics"]
    )
    write_crate(source / "tensorbook-runtime", paths, serve)
    (source / "Cargo.toml").write_text('workspace = { members = ["tensorbook-runtime"], resolver = "3" }')
    command = ["tensorbook", "install", "--prefix", prefix, "--source", source]
    subprocess.run(command, env={**os.environ, **SETTINGS[name]}, check=True)
    runtime = prefix / "lib/tensorbook/runtime"
    assert subprocess.check_output([runtime / "tensorbook-worker"], text=True) == "6"
    assert "tensorbook" in json.loads((runtime / "runtime.json").read_text())["crates"]

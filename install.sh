#!/usr/bin/env bash
# Builds Tensorbook, installs it and registers its Jupyter kernel. Needs no root, and can run again.
set -euo pipefail

usage="usage: ./install.sh [--prefix DIR] [--shared] [--lab [-- JUPYTERLAB_OPTION...]]
       ./install.sh --wheel DIR
  --prefix DIR  install under DIR (default: ~/.local)
  --shared      for every user of this machine, with the course compiled in advance
  --lab         then open the tour in JupyterLab, installing a private one if there is none.
                Your copy of the course is in ~/tensorbook-course, or DIR/tensorbook-course
  --wheel DIR   install nothing, and write to DIR a wheel that pip installs where there is no Rust"

source=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
prefix=
lab=false
shared=
wheel=
misuse() { printf 'install.sh: %s\n%s\n' "$1" "$usage" >&2; exit 2; }
while [ $# -gt 0 ]; do
    case $1 in
        --prefix) prefix=${2:?--prefix needs a folder}; shift 2 ;;
        --prefix=*) prefix=${1#*=}; shift ;;
        --wheel) wheel=${2:?--wheel needs a folder}; shift 2 ;;
        --wheel=?*) wheel=${1#*=}; shift ;;
        --lab) lab=true; shift ;;
        --shared) shared=--shared; umask 022; shift ;;
        --) shift; break ;;
        -h | --help) echo "$usage"; exit 0 ;;
        *) misuse "unknown argument $1" ;;
    esac
done
if [ -n "$wheel" ] && { [ -n "$prefix$shared" ] || $lab; }; then
    misuse "--wheel installs nothing, so it takes no other option"
fi
destination=${wheel:-${prefix:-$HOME/.local}}

have() { command -v "$1" >/dev/null; }
step() { printf '\n==> %s\n' "$1"; }
missing=()

[ "$(uname -s)" = Linux ] || missing+=("Linux: on Windows use WSL, and on macOS a container or virtual machine")
if have cargo && rustc --version >/dev/null 2>&1; then
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$source/Cargo.toml")
    found=$(rustc --version | cut -d' ' -f2)
    printf '%s\n' "$needed" "$found" | sort -V -C ||
        missing+=("Rust $needed or newer (this is $found): run 'rustup update'")
    [ -x "$(rustc --print target-libdir)/../bin/rust-lld" ] || { [ -z "$wheel" ] && have ld.lld; } ||
        missing+=("the LLD linker: install Rust with rustup, which brings it, or (except for --wheel) your system's 'lld' package")
else
    missing+=("Rust: install it from https://rustup.rs, then open a new shell")
fi
have cc && have "${CXX:-c++}" ||
    missing+=("a C++ compiler: 'sudo apt install g++' or 'sudo dnf install gcc-c++'")
if [ -n "$wheel" ] || { $lab && ! have jupyter-lab; }; then
    python3 -c 'import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 9))' 2>/dev/null ||
        missing+=("Python 3.9 or newer with venv: 'sudo apt install python3-venv' or 'sudo dnf install python3'")
fi
mkdir -p "$destination" 2>/dev/null && [ -w "$destination" ] ||
    missing+=("a folder that you can write to, which $destination is not: pass another to --prefix or --wheel")
if [ ${#missing[@]} -gt 0 ]; then
    echo "Tensorbook needs:" >&2
    printf '  - %s\n' "${missing[@]}" >&2
    exit 1
fi

destination=$(cd "$destination" && pwd)
target=$(realpath -m "${CARGO_TARGET_DIR:-$source/target}")
cd "$source"

# The runtime's settings (see kernel/src/compile/cargo.rs), so that the two builds share their crates.
build=(
    env CARGO_BUILD_BUILD_DIR="$target" CARGO_PROFILE_DEV_PANIC=unwind CARGO_PROFILE_RELEASE_PANIC=unwind
    CARGO_PROFILE_RELEASE_OPT_LEVEL=3 CARGO_PROFILE_RELEASE_LTO=false
    cargo build --locked --package tensorbook-kernel --target-dir "$target"
)

has_std_source() { [ -d "${RUST_SRC_PATH:-}" ] || [ -d "$(rustc --print sysroot)/lib/rustlib/src/rust/library" ]; }
if ! has_std_source && have rustup; then
    step "Fetching the source of Rust's standard library, for completion"
    rustup component add rust-src || echo "Without it, names from std and from dependencies will not complete."
fi

if [ -n "$wheel" ]; then
    has_std_source || { echo "A wheel needs the source of std: set RUST_SRC_PATH." >&2; exit 1; }
    # A flag such as target-cpu=native would make the wheel's platform tag untrue.
    export CARGO_ENCODED_RUSTFLAGS=
    step "Building the kernel (the first time takes five to ten minutes on two cores)"
    "${build[@]}" --release
    contents=$(mktemp -d "$target/wheel.XXXXXX")
    trap 'rm -rf "$contents"' EXIT
    step "Building the tensor runtime, and packing it with Rust"
    "$target/release/tensorbook" install --for-wheel --prefix "$contents" --source "$source" --target-dir "$target"
    python3 kernel/pack_wheel.py "$contents" "$destination"
    exit
fi

if [ -n "$prefix" ]; then course=$destination/tensorbook-course; else course=$HOME/tensorbook-course; fi
prefix=$destination
home=$prefix/lib/tensorbook
lab_installer=
if $lab && ! have jupyter-lab; then
    if [ ! -x "$home/lab/bin/jupyter-lab" ] || [ ! -d "$home/lab/share/jupyter/labextensions/anywidget" ]; then
        step "Installing JupyterLab in $home/lab, while the rest builds"
        python3 -m venv "$home/lab"
        "$home/lab/bin/python" -m pip install --quiet --no-compile jupyterlab ipywidgets anywidget &
        lab_installer=$!
    fi
    PATH=$PATH:$home/lab/bin
fi

# Most of a first build is rust-analyzer and optimising the kernel. The tour needs neither.
if $lab && [ -z "$shared" ] && [ ! -e "$target/release/tensorbook-assist" ]; then
    is_hurried=true
    program=$target/debug/tensorbook
    step "Building the kernel, with completion left for later"
    "${build[@]}" --no-default-features
else
    is_hurried=false
    program=$target/release/tensorbook
    step "Building the kernel (the first time takes five to ten minutes on two cores)"
    "${build[@]}" --release
fi

step "Building the tensor runtime, and registering the kernel"
"$program" install --prefix "$prefix" --source "$source" --target-dir "$target" $shared

if [ -n "$shared" ]; then
    step "Compiling the course"
    "$prefix/bin/tensorbook" warm notebooks/[0-9]*.ipynb
fi
[ -z "$lab_installer" ] || wait "$lab_installer"

step "Checking the installation"
if $lab; then
    export JUPYTER_PATH=$prefix/share/jupyter${JUPYTER_PATH:+:$JUPYTER_PATH}
fi
"$prefix/bin/tensorbook" doctor
[ "$(command -v tensorbook)" = "$prefix/bin/tensorbook" ] ||
    echo "To use the 'tensorbook' command, add $prefix/bin to your PATH."

# A running program cannot be written to, but it can be replaced.
replace() { cp "$1" "$2.new" && mv "$2.new" "$2"; }
if $is_hurried; then
    step "Building completion in the background. It will work in a few minutes: see $target/completion.log"
    (
        # It outlasts JupyterLab and the terminal.
        trap '' HUP
        nice "${build[@]}" --release
        replace "$target/release/tensorbook" "$prefix/bin/tensorbook"
        replace "$target/release/tensorbook-assist" "$home/tensorbook-assist"
        echo "Completion is installed."
    ) >"$target/completion.log" 2>&1 &
fi

if $lab; then
    step "Opening the tour"
    # In a container there is often no other user.
    [ "$(id -u)" != 0 ] || set -- --allow-root "$@"
    "$prefix/bin/tensorbook" course "$course"
    cd "$course"
    exec jupyter-lab --LabApp.default_url=/lab/tree/00-tour.ipynb "$@"
fi

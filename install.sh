#!/usr/bin/env bash
# Builds Tensorbook, installs it and registers its Jupyter kernel. Needs no root, and can run again.
set -euo pipefail

usage="usage: ./install.sh [--prefix DIR] [--shared] [--lab [-- JUPYTERLAB_OPTION...]]
  --prefix DIR  install under DIR (default: ~/.local)
  --shared      for every user of this machine, with the course compiled in advance
  --lab         then open the tour in JupyterLab, installing a private one if there is none"

source=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
prefix=$HOME/.local
lab=false
shared=
while [ $# -gt 0 ]; do
    case $1 in
        --prefix) prefix=${2:?--prefix needs a folder}; shift 2 ;;
        --prefix=*) prefix=${1#*=}; shift ;;
        --lab) lab=true; shift ;;
        --shared) shared=--shared; umask 022; shift ;;
        --) shift; break ;;
        -h | --help) echo "$usage"; exit 0 ;;
        *) printf 'install.sh: unknown argument %s\n%s\n' "$1" "$usage" >&2; exit 2 ;;
    esac
done

have() { command -v "$1" >/dev/null; }
step() { printf '\n==> %s\n' "$1"; }
missing=()

[ "$(uname -s)" = Linux ] || missing+=("Linux: on Windows use WSL, and on macOS a container or virtual machine")
if have cargo && rustc --version >/dev/null 2>&1; then
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$source/Cargo.toml")
    found=$(rustc --version | cut -d' ' -f2)
    printf '%s\n' "$needed" "$found" | sort -V -C ||
        missing+=("Rust $needed or newer (this is $found): run 'rustup update'")
    [ -x "$(rustc --print target-libdir)/../bin/rust-lld" ] || have ld.lld ||
        missing+=("the LLD linker: install Rust with rustup, which brings it, or your system's 'lld' package")
else
    missing+=("Rust: install it from https://rustup.rs, then open a new shell")
fi
have cc && have "${CXX:-c++}" ||
    missing+=("a C++ compiler: 'sudo apt install g++' or 'sudo dnf install gcc-c++'")
if $lab && ! have jupyter-lab; then
    python3 -c 'import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 9))' 2>/dev/null ||
        missing+=("Python 3.9 or newer with venv, for --lab: 'sudo apt install python3-venv' or 'sudo dnf install python3'")
fi
mkdir -p "$prefix" 2>/dev/null && [ -w "$prefix" ] ||
    missing+=("a folder that you can write to, which $prefix is not: pass --prefix DIR")
if [ ${#missing[@]} -gt 0 ]; then
    echo "Tensorbook needs:" >&2
    printf '  - %s\n' "${missing[@]}" >&2
    exit 1
fi

prefix=$(cd "$prefix" && pwd)
target=$(realpath -m "${CARGO_TARGET_DIR:-$source/target}")
cd "$source"

step "Building the kernel (the first time takes five to ten minutes on two cores)"
cargo build --release --locked --package tensorbook-kernel --target-dir "$target"

step "Building the tensor runtime, and registering the kernel"
"$target/release/tensorbook" install --prefix "$prefix" --source "$source" --target-dir "$target" $shared

if [ -n "$shared" ]; then
    step "Compiling the course"
    "$prefix/bin/tensorbook" warm notebooks/[0-9]*.ipynb
fi

if $lab && ! have jupyter-lab; then
    private=$prefix/lib/tensorbook/lab
    if [ ! -x "$private/bin/jupyter-lab" ]; then
        step "Installing JupyterLab in $private"
        python3 -m venv "$private"
        "$private/bin/python" -m pip install --quiet jupyterlab
    fi
    PATH=$PATH:$private/bin
fi

step "Checking the installation"
if $lab; then
    export JUPYTER_PATH=$prefix/share/jupyter${JUPYTER_PATH:+:$JUPYTER_PATH}
fi
"$prefix/bin/tensorbook" doctor
[ "$(command -v tensorbook)" = "$prefix/bin/tensorbook" ] ||
    echo "To use the 'tensorbook' command, add $prefix/bin to your PATH."

if $lab; then
    step "Opening the tour"
    # In a container there is often no other user.
    [ "$(id -u)" != 0 ] || set -- --allow-root "$@"
    cd notebooks
    exec jupyter-lab --LabApp.default_url=/lab/tree/00-tour.ipynb "$@"
fi

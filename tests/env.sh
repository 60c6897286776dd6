# Sourced by the test, lint and benchmark scripts. Installs their tools once, outside the checkout, and sets:
#   TEST_PYTHON    a Python with Jupyter, nbval, Playwright and PyPI's NumPy
#   TORCH_PYTHON   a Python with PyTorch and Transformers
#   LIBTORCH       that Python's libtorch
#   OLDER_NVRTC    a folder with two older wheels of NVRTC
#   RUST_SRC_PATH  the standard library's source, where the toolchain lacks it

tools=${XDG_CACHE_HOME:-$HOME/.cache}/tensorbook-tests
requirements=$(dirname "${BASH_SOURCE[0]}")/requirements.txt
export TEST_PYTHON=$tools/jupyter/bin/python TORCH_PYTHON=$tools/torch/bin/python
export PATH=$tools/jupyter/bin:$PATH
mkdir -p "$tools"

if ! cmp -s "$requirements" "$tools/jupyter/requirements.txt"; then
    [ -x "$TEST_PYTHON" ] || python3 -m venv "$tools/jupyter"
    "$TEST_PYTHON" -m pip install --quiet -r "$requirements" && cp "$requirements" "$tools/jupyter/"
fi

export OLDER_NVRTC=$tools/nvrtc
if [ ! -e "$OLDER_NVRTC/complete" ]; then
    "$TEST_PYTHON" -m pip install --quiet --upgrade --target "$OLDER_NVRTC" \
        nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-nvrtc-cu12==12.6.85 && touch "$OLDER_NVRTC/complete"
fi

if [ ! -e "$tools/torch/complete" ]; then
    # PyPI's torch brings gigabytes of CUDA libraries; conda-forge has a CPU build.
    if command -v micromamba >/dev/null; then
        micromamba create --quiet -y -p "$tools/torch" -c conda-forge 'pytorch-cpu>=2.13' numpy safetensors pip
    else
        python3 -m venv "$tools/torch" && "$TORCH_PYTHON" -m pip install --quiet 'torch>=2.13' numpy safetensors
    fi && touch "$tools/torch/complete"
fi
if [ ! -e "$tools/torch/bin/transformers" ]; then
    "$TORCH_PYTHON" -m pip install --quiet --no-compile transformers
fi
LIBTORCH=$("$TORCH_PYTHON" -c 'from importlib.util import find_spec; print(find_spec("torch").submodule_search_locations[0])')
export LIBTORCH

if [ ! -d "$(rustc --print sysroot)/lib/rustlib/src/rust/library" ] && [ -z "${RUST_SRC_PATH:-}" ]; then
    rust_version=$(rustc --version | cut -d' ' -f2)
    rust_src=$tools/rust-src-$rust_version
    if command -v micromamba >/dev/null; then
        [ -d "$rust_src" ] || micromamba create --quiet -y --no-deps -p "$rust_src" -c conda-forge "rust-src=$rust_version"
        export RUST_SRC_PATH=$rust_src/lib/rustlib/src/rust/library
    else
        rustup component add rust-src
    fi
fi

if ! command -v chromium >/dev/null && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq && apt-get install -y -qq chromium fonts-dejavu-core >/dev/null
fi

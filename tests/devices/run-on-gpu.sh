#!/usr/bin/env bash
# The bundle's entry point. It runs the stream and kernel tests and the table of ops, then the benchmarks, to
# which it passes its arguments. TORCH_PYTHON names a Python whose PyTorch has CUDA, if python3 does not.
set -uo pipefail
cd "$(dirname "$0")" || exit
TORCH_PYTHON=$(command -v "${TORCH_PYTHON:-python3}") || { echo "set TORCH_PYTHON to a Python with PyTorch"; exit 2; }
# NVRTC and cuBLAS are found among the packages of the python3 on PATH.
PATH=$(dirname "$TORCH_PYTHON"):$PATH
export TORCH_PYTHON TENSORBOOK_TEST_DEVICE=cuda TENSORBOOK_CACHE_DIR=${TENSORBOOK_CACHE_DIR:-$PWD/cache}

# The limits add up to 8 minutes. A stage that fails does not stop the next.
status=0
timeout 90 ./devices --include-ignored || status=1
timeout 300 ./tensor reference modules::a_resumed --skip reference::accuracy --skip reference::kernels || status=1
timeout 90 ./gpu "$@" || status=1
exit $status

#!/bin/bash
# Builds the emulator into a folder. With that on LD_LIBRARY_PATH, a program sees two CUDA devices.
# NVRTC_FOLDER has a real NVRTC to compile the kernels. The default is version 13, among Python's packages.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
folder=${1:?usage: build.sh FOLDER [NVRTC_FOLDER]}
nvrtc=${2:-$(python3 -c 'import nvidia; print(nvidia.__path__[0])')/cu13/lib}
mkdir -p "$folder"
folder=$(realpath "$folder")
rm -f "$folder"/*.so "$folder"/*.so.*
build() { c++ -std=c++17 -O1 -Wall -shared -fPIC "$@"; }

# Fortified builds refuse a longjmp to another stack. Kernels take their f16 conversions from libgcc_s.
build -U_FORTIFY_SOURCE -fcf-protection=none -Wl,-z,nodelete,-soname,libcuda.so.1 "$here"/{driver,threads}.cpp \
    -Wl,--no-as-needed -lm -lgcc_s -ldl -o "$folder/libcuda.so.1"
cp "$here/device.h" "$folder/"
build "$here/nvrtc.cpp" -ldl -o "$folder/nvrtc.so"
build -c "$here/cublas.cpp" -o "$folder/cublas.o"
"$here/toolkit.sh" "$folder" "$folder" "$nvrtc"

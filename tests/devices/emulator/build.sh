#!/bin/bash
# Builds the emulator into a folder. With that on LD_LIBRARY_PATH, a program sees two CUDA devices.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
folder=${1:?usage: build.sh FOLDER}
mkdir -p "$folder"
rm -f "$folder"/kernel-*.so
# Fortified builds refuse a longjmp to another stack. Kernels take their f16 conversions from libgcc_s.
c++ -std=c++17 -O1 -Wall -U_FORTIFY_SOURCE -fcf-protection=none -shared -fPIC -Wl,-z,nodelete "$here"/*.cpp \
    -Wl,--no-as-needed -lm -lgcc_s -ldl -o "$folder/libcuda.so"
ln -sf libcuda.so "$folder/libnvrtc.so"
ln -sf libcuda.so "$folder/libcublas.so"
cp "$here/device.h" "$folder/"

#!/bin/bash
# Fills a folder with an emulator's NVRTC and cuBLAS, in the version of the real NVRTC in another folder.
# As in NVIDIA's wheels, each needs the file beside it, and has no RUNPATH to find it by.
set -euo pipefail
emulator=${1:?usage: toolkit.sh EMULATOR FOLDER NVRTC_FOLDER}
folder=$2
nvrtc=$(realpath "$3")
real=$(echo "$nvrtc"/libnvrtc.so.??)
major=${real##*.}
mkdir -p "$folder"

cp "$emulator/nvrtc.so" "$folder/libnvrtc.so.$major"
ln -sf "$real" "$folder/libnvrtc.so.$major.real"
ln -sf "$nvrtc"/libnvrtc-builtins.so.* "$folder/"

c++ -shared -x c++ /dev/null -Wl,-soname,"libcublasLt.so.$major" -o "$folder/libcublasLt.so.$major"
c++ -shared "$emulator/cublas.o" -Wl,--no-as-needed "$folder/libcublasLt.so.$major" "$emulator/libcuda.so.1" \
    -o "$folder/libcublas.so.$major"

// A stand-in for NVIDIA's driver and cuBLAS that runs the library's CUDA kernels on the CPU.
//
// The library cannot tell it from a GPU, so its real loading, compiling and launching code is what gets tested.
// This shows errors of indexing, geometry and ordering. It says nothing of a GPU's speed or rounding.
#pragma once

#include <functional>

#include "device.h"

// Runs `thread` for every thread of a grid.
void run_grid(Dim3 grid, Dim3 block, const std::function<void()>& thread);

// The thread's current context, which it must have.
void* current_context();

// Adds work to a stream. Null is the default stream.
void enqueue(void* stream, std::function<void()> work);

// Stops the process, for something that a GPU would not allow.
[[noreturn]] void refuse(const char* why);

// The threads of a block, as coroutines. Each runs alone until it meets a barrier, and the last starts first,
// so a kernel that lacks a barrier, or counts on the order of its threads, gives a wrong result.

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>

#include "emulator.h"

Dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr int MAX_THREADS = 1024, WARP = 32, STACK_BYTES = 64 << 10;

enum class State { Ready, AtShuffle, AtBarrier, Done };

struct Thread {
    jmp_buf resume;
    bool exists;
    State state;
    unsigned posted, received;
    int distance;
};

Thread threads[MAX_THREADS], *current;
jmp_buf scheduler;
const std::function<void()>* body;

void pause_thread(State state) {
    current->state = state;
    if (!_setjmp(current->resume)) _longjmp(scheduler, 1);
}

void serve() {
    for (;;) {
        (*body)();
        pause_thread(State::Done);
    }
}

// A context is made once for each stack. Later switches are jumps, which make no system call.
void resume(int number) {
    current = &threads[number];
    threadIdx = {number % blockDim.x, number / blockDim.x % blockDim.y, number / blockDim.x / blockDim.y};
    if (_setjmp(scheduler)) return;
    if (current->exists) _longjmp(current->resume, 1);
    current->exists = true;
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = {new char[STACK_BYTES], 0, STACK_BYTES};
    makecontext(&start, serve, 0);
    setcontext(&start);
}

bool all_are(State state, int first, int end) {
    return std::all_of(threads + first, threads + end, [=](Thread& thread) { return thread.state == state; });
}

// Runs one warp until each of its threads is done or at a barrier.
void run_warp(int first, int end) {
    for (;;) {
        for (int number = end - 1; number >= first; number--) resume(number);
        if (!all_are(threads[first].state, first, end)) refuse("a barrier or shuffle that only part of a warp reaches");
        if (threads[first].state != State::AtShuffle) return;
        for (int number = first; number < end; number++) {
            threads[number].received = threads[number ^ threads[number].distance].posted;
        }
    }
}

void run_block(int count) {
    do {
        for (int first = (count - 1) / WARP * WARP; first >= 0; first -= WARP) run_warp(first, std::min(count, first + WARP));
        if (!all_are(threads[0].state, 0, count)) refuse("a barrier that only part of a block reaches");
    } while (threads[0].state == State::AtBarrier);
}

}  // namespace

void __syncthreads() { pause_thread(State::AtBarrier); }

unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance) {
    if (mask != ~0u || distance >= WARP) refuse("a shuffle that is not across one whole warp");
    current->posted = value;
    current->distance = distance;
    pause_thread(State::AtShuffle);
    return current->received;
}

void run_grid(Dim3 grid, Dim3 block, const std::function<void()>& thread) {
    gridDim = grid, blockDim = block, body = &thread;
    for (unsigned long number = 1ul * grid.x * grid.y * grid.z; number-- > 0;) {
        blockIdx = {unsigned(number % grid.x), unsigned(number / grid.x % grid.y), unsigned(number / grid.x / grid.y)};
        run_block(block.x * block.y * block.z);
    }
}

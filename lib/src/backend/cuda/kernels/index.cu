// Gathers and scatters, on `[output, source, index]`. A thread does one element.

// Of several writes to one place the last must win, so a scatter that may repeat a place takes three launches:
// Clear and Bid leave the highest thread number of each place in `winners`, and PutWinner writes.
enum Action { Gather, Accumulate, Put, Clear, Bid, PutWinner };

// Main memory, where the host finds the first bad index when it next waits.
struct Fault { u64 size, index, action; };

struct Arguments {
    Operands operands;
    u64 count;
    Walk walk;
    u64 size;
    i64 stride;
    volatile Fault* fault;
    u64* winners;
    // The output's offset in its storage, which `winners` covers.
    i64 origin;
    u64 action;
};

template <class T> DEVICE void accumulate(T* target, T value) {
    if constexpr (is_float<T>) atomicAdd(target, value);
    else if constexpr (sizeof(T) == 8) atomicAdd((u64*)target, u64(value));
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    if (thread_number() >= a.count) return;
    Steps offsets = {};
    a.walk.advance(offsets, thread_number());
    u64 index = ((const u64*)a.operands.of[2])[offsets.of[2]];
    if (index >= a.size) {
        if (a.fault->size != 0) return;
        a.fault->index = index;
        a.fault->action = a.action;
        __threadfence_system();
        a.fault->size = a.size;
        return;
    }
    i64 jump = i64(index) * a.stride, slot = a.origin + offsets.of[0] + jump;
    Operand0* output = (Operand0*)a.operands.of[0] + offsets.of[0];
    const Operand0* source = (const Operand0*)a.operands.of[1] + offsets.of[1];
    switch (a.action) {
        case Gather: *output = source[jump]; break;
        case Accumulate: accumulate(output + jump, *source); break;
        case Put: output[jump] = *source; break;
        case Clear: a.winners[slot] = 0; break;
        case Bid: atomicMax(a.winners + slot, thread_number()); break;
        case PutWinner: if (a.winners[slot] == thread_number()) output[jump] = *source;
    }
}

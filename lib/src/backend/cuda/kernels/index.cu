// Gathers and scatters, on `[output, source, index]`. A thread does one element.

// Of several writes to one place the last must win, so a scatter that may repeat a place takes three launches:
// Clear and Bid leave the highest thread number of each place in `winners`, and PutWinner writes.
enum Action { Gather, Accumulate, Put, Clear, Bid, PutWinner, Multiply, Least, Greatest };

// Main memory, where the host finds the first bad index when it next waits.
struct Fault { u64 size, index, op; };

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
    u64 from_end;
    u64 op;
    u64 action;
};

template <class T> DEVICE void accumulate(T* target, T value) {
    if constexpr (is_float<T>) atomicAdd(target, value);
    else if constexpr (sizeof(T) == 8) atomicAdd((u64*)target, u64(value));
}

// No instruction does these for floats, so a thread tries until no other has come between its read and its write.
template <class T> DEVICE void combine(T* target, T value, u64 action) {
    if constexpr (is_float<T> || is_same<T, i64>) {
        using Word = typename Choice<sizeof(T) == 8, u64, u32>::Type;
        Word seen = *(Word*)target, expected;
        do {
            expected = seen;
            T old = from_bits<T>(expected);
            T result = old != old || (action == Least ? old < value : value < old) ? old : value;
            if (action == Multiply) {
                if constexpr (is_float<T>) result = old * value;
                else result = T(u64(old) * u64(value));
            }
            seen = atomicCAS((Word*)target, expected, from_bits<Word>(result));
        } while (seen != expected);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    if (thread_number() >= a.count) return;
    Steps offsets = {};
    a.walk.advance(offsets, thread_number());
    u64 index = ((const u64*)a.operands.of[2])[offsets.of[2]];
    if (a.from_end && i64(index) < 0 && index + a.size < a.size) index += a.size;
    if (index >= a.size) {
        if (a.fault->size != 0) return;
        a.fault->index = index;
        a.fault->op = a.op;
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
        case Multiply: case Least: case Greatest: combine(output + jump, *source, a.action); break;
        case Put: output[jump] = *source; break;
        case Clear: a.winners[slot] = 0; break;
        case Bid: atomicMax(a.winners + slot, thread_number()); break;
        case PutWinner: if (a.winners[slot] == thread_number()) output[jump] = *source;
    }
}

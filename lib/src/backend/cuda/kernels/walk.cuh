// From a thread's number to the elements of its operands. A kernel's arguments are all 8-byte words.

// A number of slots for each operand.
struct Steps { i64 of[OPERANDS]; };

// Each operand's first element, or the bits of a scalar.
struct Operands { u64 of[OPERANDS]; };

struct Axis {
    // Dividing by `size` is a multiplication and a shift.
    u64 size, magic, shift;
    Steps strides;
};

// A nest of at least one loop, the fastest first.
struct Walk {
    i64 rank;
    Axis axes[AXES];

    // Moves `offsets` on by `steps` steps, and returns the counter of the fastest loop.
    DEVICE u64 advance(Steps& offsets, u64 steps) const {
        u64 fastest = 0;
#pragma unroll
        for (int at = 0; at < AXES; at++) {
            const Axis& axis = axes[at];
            bool is_last = at + 1 == rank;
            u64 outer = is_last ? 0 : (__umul64hi(steps, axis.magic) + steps) >> axis.shift;
            u64 counter = steps - outer * axis.size;
#pragma unroll
            for (int operand = 0; operand < OPERANDS; operand++) {
                offsets.of[operand] += i64(counter) * axis.strides.of[operand];
            }
            if (at == 0) fastest = counter;
            if (is_last) break;
            steps = outer;
        }
        return fastest;
    }
};

DEVICE u64 thread_number() { return u64(blockIdx.x) * THREADS + threadIdx.x; }

// What the thread of this warp whose number is `threadIdx.x ^ distance` holds. The whole warp calls this.
template <class T> DEVICE T shuffle(T own, int distance) {
    struct { u32 at[(sizeof(T) + 3) / 4]; } words = {};
    memcpy(&words, &own, sizeof own);
#pragma unroll
    for (u32& word : words.at) word = __shfl_xor_sync(~0u, word, distance);
    return from_bits<T>(words);
}

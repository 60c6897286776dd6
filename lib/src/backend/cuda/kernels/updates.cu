// Several formulas in place, in one pass over dense memory. A thread does one pack.

struct Arguments {
    Operands operands;
    u64 size;
};

template <class T> DEVICE Pack<Compute> widen(const Pack<T>& pack) {
    Pack<Compute> values;
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) values.at[lane] = convert<Compute>(pack.at[lane]);
    return values;
}

template <class... Inputs> DEVICE void update_pack(const Operands& operands, const Run& run, const Steps& offsets, int count) {
    Pack<Compute> packs[] = {widen(Inputs::load(operands, run, offsets, count))...};
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
        Compute values[OPERANDS];
#pragma unroll
        for (int at = 0; at < OPERANDS; at++) values[at] = packs[at].at[lane];
        update(values);
#pragma unroll
        for (int at = 0; at < OUTPUTS; at++) packs[at].at[lane] = values[at];
    }
    Array<0, Operand0>::store(operands, run, offsets, count, packs[0]);
    if (OUTPUTS > 1) Array<1, Operand1>::store(operands, run, offsets, count, packs[1]);
    if (OUTPUTS > 2) Array<2, Operand2>::store(operands, run, offsets, count, packs[2]);
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    if (thread_number() * WIDTH >= a.size) return;
    Run run = {i64(a.size)};
    Steps offsets;
#pragma unroll
    for (int at = 0; at < OPERANDS; at++) run.strides.of[at] = 1, offsets.of[at] = thread_number() * WIDTH;
    update_pack<INPUTS>(a.operands, run, offsets, run.count(thread_number()));
}

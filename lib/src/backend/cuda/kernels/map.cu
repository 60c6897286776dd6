// Elementwise formulas and copies. A thread does one pack.

struct Arguments {
    Operands operands;
    Run run;
    u64 packs;
    Walk walk;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    if (thread_number() >= a.packs) return;
    Steps offsets = {};
    int count = a.run.count(a.walk.advance(offsets, thread_number()));
    Array<0, Operand0>::store(a.operands, a.run, offsets, count, evaluate<INPUTS>(a.operands, a.run, offsets, count));
}

// Running sums along the middle axis of a contiguous `[outer, len, inner]`, cut into pieces. A team of
// neighbours in a warp does one piece of one line.
//
// With TOTALS the output is `[outer, pieces, inner]`: the sum of each piece. Otherwise a third operand, if there
// is one, holds the running sums of those totals.

struct Arguments {
    Operands operands;
    u64 outer, len, inner, pieces, piece_len, team;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    u64 task = thread_number() / a.team, member = thread_number() % a.team;
    u64 column = task % a.inner, piece = task / a.inner % a.pieces, matrix = task / a.inner / a.pieces;
    bool exists = matrix < a.outer;
    Operand0* output = (Operand0*)a.operands.of[0];
    const Operand1* input = (const Operand1*)a.operands.of[1];
    Compute carry = 0;
    if (OPERANDS == 3 && exists && piece > 0) carry = ((const Compute*)a.operands.of[OPERANDS - 1])[task - a.inner];

    // Every thread takes every step, since a shuffle needs the whole warp.
    for (u64 step = 0; step < a.piece_len; step += a.team) {
        u64 position = piece * a.piece_len + step + member, at = (matrix * a.len + position) * a.inner + column;
        bool inside = exists && position < a.len;
        Compute total = inside ? Compute(input[at]) : 0, running = total;
        for (u32 distance = 1; distance < a.team; distance *= 2) {
            Compute other = shuffle(total, distance);
            if (member & distance) running = Add(other, running);
            total = Add(total, other);
        }
        if (!TOTALS && inside) output[at] = Operand0(Add(carry, running));
        carry = Add(carry, total);
    }
    if (TOTALS && exists && member == 0) output[task] = Operand0(carry);
}

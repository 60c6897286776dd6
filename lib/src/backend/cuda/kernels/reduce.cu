// Reductions over any axes. A team of threads makes one group of results.
//
// Packs lie along the input's fastest axis. If that is kept (BY_COLUMNS), a group is a pack of results, and
// neighbouring threads are in different teams; otherwise it is one result, and they are in the same team.
// Where teams are too few to fill the device, each row of the grid folds a piece into `partials`, and a second
// launch folds those. No atomics are used, so results are the same in every run.

using Wide = FOLD::Wide;
constexpr int RESULTS = BY_COLUMNS ? WIDTH : 1;
// How many steps are folded in the compute type before they go to the wide one.
constexpr int DEPTH = 8;

struct Arguments {
    Operands operands;
    Run run;
    u64 groups, steps;
    Walk kept, reduced;
    f64 divisor;
    Wide* partials;
    u64 team;
    // In the second launch, how many pieces the first made.
    u64 pieces;
};

DEVICE void fold_inputs(const Arguments& a, Wide (&totals)[RESULTS], const Steps& origin, int results, int member) {
    u64 step = blockIdx.y * a.team + member;
    while (step < a.steps) {
        FOLD recent[RESULTS];
#pragma unroll
        for (FOLD& fold : recent) fold = FOLD::none();
#pragma unroll 1
        for (int depth = 0; depth < DEPTH && step < a.steps; depth++, step += gridDim.y * a.team) {
            Steps offsets = origin;
            u64 position = a.reduced.advance(offsets, step);
            int count = BY_COLUMNS ? results : a.run.count(position);
            Pack<Compute> values = evaluate<INPUTS>(a.operands, a.run, offsets, count);
#pragma unroll
            for (int lane = 0; lane < WIDTH; lane++) {
                FOLD& fold = recent[lane % RESULTS];
                FOLD value = FOLD::of(values.at[lane], BY_COLUMNS ? position : position * WIDTH + lane);
                if (lane < count) fold = fold.with(value);
            }
        }
#pragma unroll
        for (int at = 0; at < RESULTS; at++) totals[at] = totals[at].with(recent[at].widened());
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    u32 team = a.team, teams = THREADS / team;
    u32 member = BY_COLUMNS ? threadIdx.x / teams : threadIdx.x % team;
    u64 group = u64(blockIdx.x) * teams + (BY_COLUMNS ? threadIdx.x % teams : threadIdx.x / team);
    bool exists = group < a.groups;
    Steps origin = {};
    u64 column = a.kept.advance(origin, exists ? group : 0);
    int results = BY_COLUMNS ? a.run.count(column) : 1;

    Wide totals[RESULTS];
#pragma unroll
    for (Wide& total : totals) total = Wide::none();
    if (exists && a.pieces == 0) fold_inputs(a, totals, origin, results, member);
#pragma unroll 1
    for (u64 piece = member; exists && piece < a.pieces; piece += team) {
#pragma unroll
        for (int at = 0; at < RESULTS; at++) {
            totals[at] = totals[at].with(a.partials[(piece * a.groups + group) * RESULTS + at]);
        }
    }

#pragma unroll
    for (int at = 0; at < RESULTS; at++) {
        Wide total = over_team(totals[at], team, BY_COLUMNS ? teams : 1);
        if (!exists || member != 0) continue;
        if (gridDim.y > 1) {
            a.partials[(blockIdx.y * a.groups + group) * RESULTS + at] = total;
        } else if (at < results) {
            Operand0* output = (Operand0*)a.operands.of[0] + origin.of[0];
            output[at * a.run.strides.of[0]] = convert<Operand0>(total.result(a.divisor));
        }
    }
}

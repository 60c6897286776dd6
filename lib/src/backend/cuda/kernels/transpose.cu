// A copy whose sides are dense along different axes. A block turns one tile in shared memory, so that both
// the reads and the writes of a warp are neighbours.

struct Side {
    i64 size;
    Steps strides;
};

struct Arguments {
    Operands operands;
    // The axes along which the output, and the input, are dense.
    Side written, read;
    u64 tiles_read;
    // Its fastest loop is over the tiles along `written`.
    Walk others;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    constexpr int ROWS = THREADS / TILE;
    // The extra column puts the elements of a column in different banks.
    __shared__ Operand0 tile[TILE][TILE + 1];
    Steps offsets = {};
    i64 first_read = i64(blockIdx.x % u32(a.tiles_read)) * TILE;
    i64 first_written = i64(a.others.advance(offsets, blockIdx.x / u32(a.tiles_read))) * TILE;
    i64 written = a.written.size - first_written, read = a.read.size - first_read;
    Operand0* output = (Operand0*)a.operands.of[0] + offsets.of[0] + first_read * a.read.strides.of[0];
    const Operand1* input = (const Operand1*)a.operands.of[1] + offsets.of[1] + first_read * a.read.strides.of[1];
    int x = threadIdx.x % TILE, first_y = threadIdx.x / TILE;

    Operand1 loaded[TILE / ROWS] = {};
#pragma unroll
    for (int step = 0; step < TILE / ROWS; step++) {
        int y = first_y + step * ROWS;
        if (x < read && y < written) loaded[step] = input[x * a.read.strides.of[1] + y * a.written.strides.of[1]];
    }
#pragma unroll
    for (int step = 0; step < TILE / ROWS; step++) tile[first_y + step * ROWS][x] = convert<Operand0>(loaded[step]);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < TILE / ROWS; step++) {
        int y = first_y + step * ROWS;
        if (x < written && y < read) output[x * a.written.strides.of[0] + y * a.read.strides.of[0]] = tile[x][y];
    }
}

// One pass of a stable merge sort of rows, on `[positions, keys]` out and `[positions, keys]` in. A thread
// places one key, by counting those that go before it in each of the `ways` sorted runs being merged.

struct Arguments {
    Operands operands;
    u64 count, len, descending, run, ways;
    // How many places of each row are written.
    u64 keep;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    if (thread_number() >= a.count) return;
    u64 row = thread_number() / a.len, at = thread_number() % a.len;
    const Compute* keys = (const Compute*)a.operands.of[3] + row * a.len;
    Compute key = keys[at];
    u64 first = at - at % (a.run * a.ways), place = first;
    for (u64 start = first; start < first + a.run * a.ways && start < a.len; start += a.run) {
        u64 low = start, high = start + a.run < a.len ? start + a.run : a.len;
        if (start <= at && at < high) low = high = at;
        while (low < high) {
            u64 middle = (low + high) / 2;
            Compute small = a.descending ? key : keys[middle], large = a.descending ? keys[middle] : key;
            bool goes_before = middle < at ? !beats<false>(small, large) : beats<false>(large, small);
            if (goes_before) low = middle + 1;
            else high = middle;
        }
        place += low - start;
    }
    if (place >= a.keep) return;
    ((i64*)a.operands.of[0])[row * a.keep + place] = a.run == 1 ? at : ((const i64*)a.operands.of[2])[thread_number()];
    ((Compute*)a.operands.of[1])[row * a.keep + place] = key;
}

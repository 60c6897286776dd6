// The CPU's random numbers, from the same words. A thread makes a pair.

struct Arguments {
    Operand0* output;
    u64 numel, key;
    // The bits of a uniform value, or the lowest integer; and the number of integers.
    u64 parameter, count;
};

struct Pair { Operand0 first, second; };

DEVICE u64 word(const Arguments& a, u64 position) {
    u64 word = a.key + (position + 1) * 0x9e3779b97f4a7c15ull;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ull;
    word = (word ^ word >> 27) * 0x94d049bb133111ebull;
    return word ^ word >> 31;
}

DEVICE f64 fraction(u64 word) { return f64(word >> 11) / f64(1ull << 53); }

template <class T> DEVICE Pair box_muller(T radius, T turn) {
    T length = Sqrt(Log(radius) * T(-2)), angle = turn * T(6.283185307179586);
    return {Operand0(length * Cos(angle)), Operand0(length * Sin(angle))};
}

DEVICE Pair Uniform(const Arguments& a, u64 pair) {
    if (is_same<Operand0, f64>) {
        return {Operand0(fraction(word(a, 2 * pair))), Operand0(fraction(word(a, 2 * pair + 1)))};
    }
    u64 both = word(a, pair), shift = 32 - a.parameter;
    f32 unit = 1.0f / f32(1ull << a.parameter);
    return {Operand0(f32(u32(both) >> shift) * unit), Operand0(f32(u32(both >> 32) >> shift) * unit)};
}

DEVICE Pair Normal(const Arguments& a, u64 pair) {
    if (is_same<Operand0, f64>) return box_muller(1 - fraction(word(a, 2 * pair)), fraction(word(a, 2 * pair + 1)));
    u64 both = word(a, pair);
    constexpr f32 UNIT = 1.0f / f32(1u << 31);
    return box_muller((f32(u32(both) >> 1) + 0.5f) * UNIT, f32(u32(both >> 33)) * UNIT);
}

DEVICE Pair Integer(const Arguments& a, u64 pair) {
    return {Operand0(a.parameter + __umul64hi(word(a, 2 * pair), a.count)),
            Operand0(a.parameter + __umul64hi(word(a, 2 * pair + 1), a.count))};
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    u64 at = 2 * thread_number();
    if (at >= a.numel) return;
    Pair pair = DISTRIBUTION(a, thread_number());
    a.output[at] = pair.first;
    if (at + 1 < a.numel) a.output[at + 1] = pair.second;
}

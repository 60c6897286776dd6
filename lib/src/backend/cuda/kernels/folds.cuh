// The ways to combine values, and a team of threads that combines what its members hold.

// The value that every other beats or equals.
template <bool Least, class T> DEVICE T worst() {
    if constexpr (is_float<T>) return T(from_bits<f32>(Least ? 0x7f800000u : 0xff800000u));
    else if constexpr (is_same<T, u8>) return Least ? 255 : 0;
    else return T((1ull << (8 * sizeof(T) - 1)) - Least);
}

// A fold has `none()`, `of(value, position)`, `with(other)` and `result(divisor)`. Long runs of floats are
// folded as `Wide`.
template <class T, bool Multiplies> struct Total {
    using Wide = Total<typename Choice<is_float<T>, f64, T>::Type, Multiplies>;
    T value;
    DEVICE static Total none() { return {T(Multiplies)}; }
    DEVICE static Total of(T value, u64) { return {value}; }
    DEVICE Total with(Total other) const { return {Multiplies ? Mul(value, other.value) : Add(value, other.value)}; }
    DEVICE Wide widened() const { return {value}; }
    DEVICE T result(f64 divisor) const {
        if constexpr (is_float<T>) return T(value / divisor);
        else return value;
    }
};

template <class T, bool Least> struct Extreme {
    using Wide = Extreme;
    T value;
    DEVICE static Extreme none() { return {worst<Least, T>()}; }
    DEVICE static Extreme of(T value, u64) { return {value}; }
    DEVICE Extreme with(Extreme other) const { return beats<Least>(other.value, value) ? other : *this; }
    DEVICE Wide widened() const { return *this; }
    DEVICE T result(f64) const { return value; }
};

template <class T, bool Least> struct Place {
    using Wide = Place;
    T value;
    u64 position;
    DEVICE static Place none() { return {worst<Least, T>(), ~0ull}; }
    DEVICE static Place of(T value, u64 position) { return {value, position}; }
    DEVICE Place with(Place other) const {
        bool wins = position < other.position ? beats<Least>(other.value, value) : !beats<Least>(value, other.value);
        return wins ? other : *this;
    }
    DEVICE Wide widened() const { return *this; }
    DEVICE i64 result(f64) const { return position; }
};

using Sum = Total<Compute, false>;
using Prod = Total<Compute, true>;
using Min = Extreme<Compute, true>;
using Max = Extreme<Compute, false>;
using ArgMin = Place<Compute, true>;
using ArgMax = Place<Compute, false>;

// As `shuffle`, at any distance. The whole block calls this.
template <class T> DEVICE T exchange(T own, int distance) {
    if (distance < 32) return shuffle(own, distance);
    __shared__ T posted[THREADS];
    __syncthreads();
    posted[threadIdx.x] = own;
    __syncthreads();
    return posted[threadIdx.x ^ distance];
}

// Combines over `size` threads that lie `spacing` apart, both powers of two. The whole block calls this.
template <class Fold> DEVICE Fold over_team(Fold own, int size, int spacing) {
#pragma unroll 1
    for (int distance = spacing * size / 2; distance >= spacing; distance /= 2) own = own.with(exchange(own, distance));
    return own;
}

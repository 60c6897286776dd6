// The dtypes, their conversions, and the primitives of formulas, each meaning what it does on the CPU.
// NVRTC has no standard headers, so this includes none.

#define DEVICE __device__ __forceinline__

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;
using f64 = double;
struct Bool { u8 bits; };
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;
template <bool Test, class Then, class Otherwise> struct Choice { using Type = Then; };
template <class Then, class Otherwise> struct Choice<false, Then, Otherwise> { using Type = Otherwise; };

// The value in the first bytes of `bits`.
template <class T, class Bits> DEVICE T from_bits(Bits bits) {
    static_assert(sizeof(T) <= sizeof(Bits));
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#ifdef __CUDA_ARCH__
DEVICE f32 half_to_float(u16 bits) {
    f32 value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

DEVICE u16 float_to_half(f32 value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

template <class To, class From> DEVICE To convert(From x) {
    if constexpr (is_same<To, From>) {
        return x;
    } else if constexpr (is_same<From, Bool>) {
        return convert<To>(u8(x.bits != 0));
    } else if constexpr (is_same<From, f16>) {
        return convert<To>(half_to_float(x.bits));
    } else if constexpr (is_same<From, bf16>) {
        return convert<To>(from_bits<f32>(u32(x.bits) << 16));
    } else if constexpr (is_same<To, Bool>) {
        return {u8(x != 0)};
    } else if constexpr (is_same<To, f16>) {
        return {float_to_half(f32(x))};
    } else if constexpr (is_same<To, bf16>) {
        u32 bits = from_bits<u32>(f32(x));
        return {u16(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
    } else if constexpr (is_float<From> && !is_float<To>) {
        // NaN and values out of range give the minimum of `Whole`.
        using Whole = typename Choice<sizeof(To) == 8, i64, i32>::Type;
        constexpr From limit = From(1ull << (8 * sizeof(Whole) - 1));
        return To(Whole(x > -limit && x < limit ? x : -limit));
    } else {
        return To(x);
    }
}

// Integers wrap, which C++ promises only for unsigned ones.
template <class T> using Wrapping =
    typename Choice<is_float<T>, T, typename Choice<sizeof(T) == 8, u64, u32>::Type>::Type;

template <class T> DEVICE T Add(T a, T b) { return T(Wrapping<T>(a) + Wrapping<T>(b)); }
template <class T> DEVICE T Sub(T a, T b) { return T(Wrapping<T>(a) - Wrapping<T>(b)); }
template <class T> DEVICE T Mul(T a, T b) { return T(Wrapping<T>(a) * Wrapping<T>(b)); }
template <class T> DEVICE T Neg(T a) { return T(-Wrapping<T>(a)); }
template <class T> DEVICE T Select(T test, T then, T otherwise) { return test != 0 ? then : otherwise; }
template <class T> DEVICE T Lt(T a, T b) { return a < b; }
template <class T> DEVICE T Le(T a, T b) { return a <= b; }
template <class T> DEVICE T Eq(T a, T b) { return a == b; }
template <class T> DEVICE T Ne(T a, T b) { return a != b; }

// A NaN beats every number.
template <bool Least, class T> DEVICE bool beats(T a, T b) { return (a != a && b == b) || (Least ? a < b : b < a); }

// On integers. The overloads below take the floats.
template <class T> DEVICE T Div(T a, T b) { return b == 0 ? T(0) : b == -1 ? Neg(a) : T(a / b); }
template <class T> DEVICE T Fmod(T a, T b) { return b == 0 || b == -1 ? T(0) : T(a % b); }
template <class T> DEVICE T And(T a, T b) { return a & b; }
template <class T> DEVICE T Or(T a, T b) { return a | b; }
template <class T> DEVICE T Xor(T a, T b) { return a ^ b; }
template <class T> DEVICE T Abs(T a) { return i64(a) < 0 ? Neg(a) : a; }
template <class T> DEVICE T Copysign(T a, T b) { return (i64(a) < 0) == (i64(b) < 0) ? a : Neg(a); }
template <class T> DEVICE T ShiftLeft(T a, T b) { return u64(b) < 64 ? T(u64(a) << b) : T(0); }
template <class T> DEVICE T ShiftRight(T a, T b) { return T(i64(a) >> (u64(b) < 64 ? b : 63)); }
template <class T> DEVICE T Floor(T a) { return a; }
template <class T> DEVICE T Ceil(T a) { return a; }
template <class T> DEVICE T Round(T a) { return a; }
template <class T> DEVICE T Trunc(T a) { return a; }
template <class T> DEVICE T Pow(T base, T exponent) {
    if (i64(exponent) < 0 && Abs(base) != 1) return 0;
    T power = 1;
    for (u64 bits = Abs(i64(exponent)); bits != 0; bits >>= 1, base = Mul(base, base)) {
        if (bits & 1) power = Mul(power, base);
    }
    return power;
}

#define UNARY(Name, function) \
    DEVICE f32 Name(f32 a) { return function##f(a); } \
    DEVICE f64 Name(f64 a) { return function(a); }
#define BINARY(Name, single, twice) \
    DEVICE f32 Name(f32 a, f32 b) { return single; } \
    DEVICE f64 Name(f64 a, f64 b) { return twice; }
#define LOGIC(Name, op) BINARY(Name, (a != 0) op (b != 0), (a != 0) op (b != 0))

UNARY(Abs, fabs) UNARY(Floor, floor) UNARY(Ceil, ceil) UNARY(Round, rint) UNARY(Trunc, trunc)
UNARY(Sqrt, sqrt) UNARY(Exp, exp) UNARY(Expm1, expm1) UNARY(Tanh, tanh) UNARY(Erf, erf)
UNARY(Log, log) UNARY(Log2, log2) UNARY(Log10, log10) UNARY(Log1p, log1p)
UNARY(Sin, sin) UNARY(Cos, cos) UNARY(Tan, tan)
BINARY(Div, a / b, a / b)
BINARY(Fmod, fmodf(a, b), fmod(a, b))
BINARY(Pow, powf(a, b), pow(a, b))
BINARY(Atan2, atan2f(a, b), atan2(a, b))
BINARY(Copysign, copysignf(a, b), copysign(a, b))
LOGIC(And, &) LOGIC(Or, |) LOGIC(Xor, ^)

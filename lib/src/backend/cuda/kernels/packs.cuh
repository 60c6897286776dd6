// Evaluates `formula` on a pack of up to WIDTH neighbours, with one vector access where they are dense.

template <class T> struct alignas(sizeof(T) * WIDTH < 16 ? sizeof(T) * WIDTH : 16) Pack { T at[WIDTH]; };

// The axis that is cut into packs.
struct Run {
    i64 size;
    Steps strides;

    DEVICE int count(u64 pack) const {
        i64 left = size - i64(pack) * WIDTH;
        return left < WIDTH ? int(left) : WIDTH;
    }
};

template <int Operand, class T> struct Array {
    DEVICE static bool is_vector(const T* first, i64 stride, int count) {
        return count == WIDTH && stride == 1 && u64(first) % alignof(Pack<T>) == 0;
    }

    DEVICE static Pack<T> load(const Operands& operands, const Run& run, const Steps& offsets, int count) {
        const T* first = (const T*)operands.of[Operand] + offsets.of[Operand];
        i64 stride = run.strides.of[Operand];
        if (is_vector(first, stride, count)) return *(const Pack<T>*)first;
        Pack<T> pack = {};
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) {
            if (lane < count) pack.at[lane] = first[lane * stride];
        }
        return pack;
    }

    template <class From>
    DEVICE static void store(const Operands& operands, const Run& run, const Steps& offsets, int count,
                             const Pack<From>& values) {
        T* first = (T*)operands.of[Operand] + offsets.of[Operand];
        i64 stride = run.strides.of[Operand];
        Pack<T> pack;
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) pack.at[lane] = convert<T>(values.at[lane]);
        if (is_vector(first, stride, count)) {
            *(Pack<T>*)first = pack;
            return;
        }
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) {
            if (lane < count) first[lane * stride] = pack.at[lane];
        }
    }
};

template <int Operand> struct Literal {
    DEVICE static Pack<Compute> load(const Operands& operands, const Run&, const Steps&, int) {
        Pack<Compute> pack;
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) pack.at[lane] = from_bits<Compute>(operands.of[Operand]);
        return pack;
    }
};

template <class... Packs> DEVICE Pack<Compute> apply(const Packs&... inputs) {
    Pack<Compute> values;
#pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) values.at[lane] = formula(convert<Compute>(inputs.at[lane])...);
    return values;
}

// All the loads are issued before any value is used.
template <class... Inputs>
DEVICE Pack<Compute> evaluate(const Operands& operands, const Run& run, const Steps& offsets, int count) {
    return apply(Inputs::load(operands, run, offsets, count)...);
}

// Softmax and the norms. A team of threads takes a row, and reads it again for each pass, by then from cache.

struct Arguments {
    Operands operands;
    u64 rows, len, team;
    f64 eps;
};

// A thread's share of a row. Past the last row it is empty, since the whole block must reach each fold.
struct Row {
    const Arguments& a;
    u64 start;
    u32 first, end;

    DEVICE Compute at(int operand, u32 column) const { return ((const Compute*)a.operands.of[operand])[start + column]; }
    DEVICE Compute shared_by_rows(int operand, u32 column) const { return ((const Compute*)a.operands.of[operand])[column]; }

    template <class Fold, class Term> DEVICE Compute fold(Term term) const {
        Fold own = Fold::none();
        for (u32 column = first; column < end; column += a.team) own = own.with(Fold::of(term(column), 0));
        return over_team(own, a.team, 1).value;
    }

    template <class Term> DEVICE Compute mean(Term term) const { return fold<Sum>(term) / Compute(a.len); }

    template <class Term> DEVICE void write(Term term) const {
        for (u32 column = first; column < end; column += a.team) ((Compute*)a.operands.of[0])[start + column] = term(column);
    }
};

template <bool IsLog> DEVICE void softmax(const Row& row) {
    Compute max = row.fold<Max>([&](u32 column) { return row.at(1, column); });
    Compute total = row.fold<Sum>([&](u32 column) { return Exp(row.at(1, column) - max); });
    Compute log_total = IsLog ? Log(total) : 0, scale = 1 / total;
    row.write([&](u32 column) {
        Compute shifted = row.at(1, column) - max;
        return IsLog ? shifted - log_total : Exp(shifted) * scale;
    });
}

// A row's mean, and one over its standard deviation. Unless it is centered, the mean counts as 0.
template <bool IsCentered> struct Moments {
    Compute mean = 0, scale;

    DEVICE Moments(const Row& row) {
        if (IsCentered) mean = row.mean([&](u32 column) { return row.at(1, column); });
        Compute variance = row.mean([&](u32 column) { return deviation(row, column) * deviation(row, column); });
        scale = 1 / Sqrt(Compute(variance + row.a.eps));
    }

    DEVICE Compute deviation(const Row& row, u32 column) const { return row.at(1, column) - mean; }
};

template <bool IsCentered> DEVICE void standardize(const Row& row) {
    Moments<IsCentered> moments(row);
    row.write([&](u32 column) {
        Compute value = moments.deviation(row, column) * moments.scale;
        if constexpr (OPERANDS > 2) value *= row.shared_by_rows(2, column);
        if constexpr (OPERANDS > 3) value += row.shared_by_rows(3, column);
        return value;
    });
}

template <bool IsCentered> DEVICE void standardize_gradient(const Row& row) {
    Moments<IsCentered> moments(row);
    auto gradient = [&](u32 column) { return row.at(OPERANDS - 1, column); };
    Compute mean_gradient = IsCentered ? row.mean(gradient) : 0;
    Compute along = row.mean([&](u32 column) { return gradient(column) * moments.deviation(row, column); });
    along *= moments.scale * moments.scale;
    row.write([&](u32 column) {
        return (gradient(column) - mean_gradient - moments.deviation(row, column) * along) * moments.scale;
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Arguments a) {
    u64 number = thread_number() / a.team;
    ROW_FUNCTION(Row{a, number * a.len, u32(threadIdx.x % a.team), number < a.rows ? u32(a.len) : 0});
}

// The one product that the library asks of cuBLAS, with the checks that its documentation lists.

#include <algorithm>

#include "emulator.h"

namespace {

enum Status { SUCCESS, INVALID_VALUE = 7, NOT_SUPPORTED = 15 };
enum Data { R_32F, R_64F, R_16F, R_16BF = 14 };
enum Compute { COMPUTE_32F = 68, COMPUTE_64F = 70 };
constexpr int DISALLOW_REDUCED_PRECISION_REDUCTION = 16;

struct Handle { void *context, *stream; };

struct Bfloat {
    unsigned short bits;

    explicit Bfloat(float value) {
        unsigned whole = __builtin_bit_cast(unsigned, value);
        bits = value != value ? 0x7fc0 : (whole + 0x7fff + (whole >> 16 & 1)) >> 16;
    }

    explicit operator double() const { return __builtin_bit_cast(float, unsigned(bits) << 16); }
};

// Column-major.
struct Matrices {
    const void* first;
    bool transposed;
    long pitch, stride;

    template <class T> T& at(int batch, int row, int col) const {
        return ((T*)first)[batch * stride + (transposed ? col + row * pitch : row + col * pitch)];
    }
};

template <class T>
void multiply(Matrices a, Matrices b, Matrices c, int m, int n, int k, int count, double alpha, double beta) {
    for (int batch = 0; batch < count; batch++) {
        for (int col = 0; col < n; col++) {
            for (int row = 0; row < m; row++) {
                double sum = 0;
                for (int step = 0; step < k; step++) {
                    sum += double(a.at<T>(batch, row, step)) * double(b.at<T>(batch, step, col));
                }
                T& result = c.at<T>(batch, row, col);
                result = T(alpha * sum + (beta == 0 ? 0 : beta * double(result)));
            }
        }
    }
}

}  // namespace

extern "C" {

Status cublasCreate_v2(Handle** handle) { return *handle = new Handle{current_context(), nullptr}, SUCCESS; }
Status cublasSetMathMode(Handle*, int mode) { return mode == DISALLOW_REDUCED_PRECISION_REDUCTION ? SUCCESS : NOT_SUPPORTED; }
Status cublasSetStream_v2(Handle* handle, void* stream) { return handle->stream = stream, SUCCESS; }

Status cublasGemmStridedBatchedEx(Handle* handle, int transa, int transb, int m, int n, int k, const void* alpha,
                                  const void* a, Data a_type, int lda, long stride_a,
                                  const void* b, Data b_type, int ldb, long stride_b, const void* beta,
                                  void* c, Data c_type, int ldc, long stride_c, int count, Compute compute, int) {
    if (handle->context != current_context()) refuse("a cuBLAS handle of another GPU");
    if (std::min({m, n, k, count}) < 0 || lda < (transa ? k : m) || ldb < (transb ? n : k) || ldc < m) return INVALID_VALUE;
    // Any other compute type, such as the one that rounds to TF32, is refused.
    if (a_type != c_type || b_type != c_type || compute != (c_type == R_64F ? COMPUTE_64F : COMPUTE_32F)) return NOT_SUPPORTED;
    Matrices left{a, transa != 0, lda, stride_a}, right{b, transb != 0, ldb, stride_b}, result{c, false, ldc, stride_c};
    auto factor = [=](const void* value) { return c_type == R_64F ? *(const double*)value : *(const float*)value; };
    auto product = c_type == R_64F ? multiply<double> : c_type == R_32F ? multiply<float>
                 : c_type == R_16F ? multiply<_Float16> : multiply<Bfloat>;
    enqueue(handle->stream, std::bind(product, left, right, result, m, n, k, count, factor(alpha), factor(beta)));
    return SUCCESS;
}

}  // extern "C"

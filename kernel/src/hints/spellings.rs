//! How Tensorbook spells what NumPy and PyTorch spell otherwise. `tests/kernel/test_hints.py` runs every row.

/// Names, the number of arguments that the row is for, and the spelling. In it `{x}` is the tensor, `{0}` an
/// argument, `{&0}` that argument borrowed, and `{dtype}` the first argument as a `DType`.
type Row = (&'static str, usize, &'static str);

/// Methods and attributes, and functions whose first argument is the tensor.
pub const METHODS: &[Row] = &[
    ("T transpose", 0, "{x}.t()"),
    ("mT", 0, "{x}.transpose(-2, -1)"),
    ("float", 0, "{x}.to(DType::F32)"),
    ("double", 0, "{x}.to(DType::F64)"),
    ("half", 0, "{x}.to(DType::F16)"),
    ("bfloat16", 0, "{x}.to(DType::BF16)"),
    ("long", 0, "{x}.to(DType::I64)"),
    ("int", 0, "{x}.to(DType::I32)"),
    ("short", 0, "{x}.to(DType::I16)"),
    ("byte", 0, "{x}.to(DType::U8)"),
    ("bool", 0, "{x}.to(DType::Bool)"),
    ("astype type to", 1, "{x}.to({dtype})"),
    ("type_as", 1, "{x}.to({0}.dtype())"),
    ("cpu", 0, "{x}.to(Device::Cpu)"),
    ("cuda", 0, "{x}.to(Device::best())"),
    ("copy", 0, "{x}.clone()"),
    ("tolist numpy", 0, "{x}.to_vec::<f64>()"),
    ("data", 0, "{x}.detach()"),
    ("requires_grad_", 0, "{x}.with_grad()"),
    ("len", 0, "{x}.size(0)"),
    ("size", 0, "{x}.shape()"),
    ("stride", 0, "{x}.strides()"),
    ("ravel", 0, "{x}.flatten()"),
    ("flatten", 1, "{x}.flatten_dims({0}, -1)"),
    ("flatten", 2, "{x}.flatten_dims({0}, {1})"),
    ("transpose", 1, "{x}.permute({0})"),
    ("view_as reshape_as", 1, "{x}.reshape({0}.shape())"),
    ("where", 2, "{x}.where_({&0}, {&1})"),
];

/// Functions that take no tensor.
pub const FUNCTIONS: &[Row] = &[
    ("array asarray tensor as_tensor", 1, "Tensor::new({0})"),
    ("arange", 2, "Tensor::arange_step({0}, {1}, 1)"),
    ("arange", 3, "Tensor::arange_step({0}, {1}, {2})"),
    ("seed manual_seed", 1, "manual_seed({0})"),
    ("no_grad", 0, "no_grad(|| { })"),
    ("load", 1, "Tensor::load({0})?"),
    ("pi", 0, "std::f64::consts::PI"),
    ("inf", 0, "f64::INFINITY"),
    ("nan", 0, "f64::NAN"),
];

/// Where NumPy means something else than PyTorch does by a name.
pub const NUMPY: &[Row] = &[
    ("sort", 0, "{x}.sort(-1).0"),
    ("std", 0, "{x}.flatten().std_with(0, 0)"),
    ("std", 1, "{x}.std_with({0}, 0)"),
    ("var", 0, "{x}.flatten().var_with(0, 0)"),
    ("var", 1, "{x}.var_with({0}, 0)"),
    ("dot", 1, "{x}.matmul({&0})"),
    ("split", 1, "{x}.chunk({0}, 0)"),
    ("size", 0, "{x}.numel()"),
];

/// Other names for a method or a function that takes the same arguments.
pub const SYNONYMS: &[(&str, &str)] = &[
    ("absolute fabs", "abs"),
    ("amax", "max"),
    ("amin", "min"),
    ("arccos", "acos"),
    ("arcsin", "asin"),
    ("arctan", "atan"),
    ("arctan2", "atan2"),
    ("broadcast_to", "expand"),
    ("clip", "clamp"),
    ("concat concatenate", "cat"),
    ("divide", "div"),
    ("expand_dims", "unsqueeze"),
    ("identity", "eye"),
    ("ln", "log"),
    ("mm bmm mv", "matmul"),
    ("moveaxis", "movedim"),
    ("multiply", "mul"),
    ("power powi powf", "pow"),
    ("subtract", "sub"),
    ("swapaxes", "transpose"),
    ("tile", "repeat"),
];

/// The arguments that Python lets one leave out: the methods, the parameter and its value.
pub const DEFAULTS: &[(&str, &str, &str)] = &[
    ("cat stack split chunk unbind", "dim", "0"),
    ("sort argsort topk softmax log_softmax", "dim", "-1"),
    ("tril triu", "diagonal", "0"),
];

pub const DTYPES: &[(&str, &str)] = &[
    ("float32 f32", "F32"),
    ("float64 double f64", "F64"),
    ("float16 half f16", "F16"),
    ("bfloat16 bf16", "BF16"),
    ("int64 long i64", "I64"),
    ("int32 i32", "I32"),
    ("int16 short i16", "I16"),
    ("int8 i8", "I8"),
    ("uint8 u8", "U8"),
    ("bool bool_", "Bool"),
];

/// Operators of libtorch that people reach for. A name that the library has is never looked up here.
pub const LIBTORCH: &str = "acosh addmm affine_grid_generator asinh atanh baddbmm bernoulli \
    binary_cross_entropy binary_cross_entropy_with_logits block_diag bucketize cartesian_prod cdist celu \
    cholesky_solve conv3d copysign corrcoef cosine_similarity count_nonzero cov cross cummax cummin deg2rad \
    diag diag_embed digamma dist elu erfc erfinv exp2 fft_fft2 fft_fftn fft_fftshift fft_ifft2 fft_rfft2 fliplr \
    flipud frac gcd glu group_norm hardsigmoid hardswish hardtanh heaviside histc histogram hstack huber_loss \
    hypot i0 instance_norm istft kl_div kron kthvalue l1_loss lcm lgamma linalg_cond linalg_eig linalg_eigvals \
    linalg_eigvalsh linalg_lu linalg_matrix_exp linalg_matrix_power linalg_matrix_rank linalg_pinv \
    linalg_slogdet linalg_solve_triangular linalg_svdvals log_sigmoid logaddexp logcumsumexp logdet logit \
    max_pool1d max_pool3d mish mode multinomial nll_loss pdist pinverse pixel_shuffle poisson prelu rad2deg \
    renorm rot90 selu sinc smooth_l1_loss special_ndtr special_zeta stft take take_along_dim tensordot \
    trapezoid vander vstack xlogy";

/// Whether `name` is among the `names` of a row.
pub fn has(names: &str, name: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

/// The second column of the row that has `name`.
pub fn look_up(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|row| has(row.0, name)).map(|row| row.1)
}

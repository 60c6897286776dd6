//! What the library asks of `tensorbook-numerics`. Both crates compile this file, so each type has a fixed layout.

/// The type of the numbers in a [`MatrixJob`].
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Field {
    F32,
    F64,
    C128,
}

/// What is done with a matrix `a`, and the arrays that follow it. All are column-major, and `a` is overwritten.
/// An empty array is a result that is not wanted.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Routine {
    /// `[b]`, which becomes the solution.
    Solve,
    /// As `Solve`, for the lower triangle of `a`.
    SolveLower,
    /// `[inverse]`
    Inverse,
    /// `[[determinant, sign, log of its size]]`
    Determinant,
    /// `a` becomes the lower factor.
    Cholesky,
    /// `[b]`, whose first rows become the solution. `a` must not be wide.
    LeastSquares,
    /// `[q, r]`
    Qr,
    /// `[values, u, conjugate of v]`
    Svd,
    /// `[values, vectors]`, from the lower triangle.
    Eigh,
    /// `[values, vectors]`, which are `C128`. The field must not be `F32`.
    Eig,
}

/// One routine on one matrix, which has elements.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MatrixJob {
    pub routine: Routine,
    pub field: Field,
    pub rows: usize,
    pub cols: usize,
    pub threads: usize,
}

/// How a [`MatrixJob`] ended.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Status {
    Done,
    NotFinite,
    Singular,
    NotPositiveDefinite,
    NoConvergence,
    /// A column is too near the span of the others for this routine in this precision.
    DependentColumns,
    OutOfMemory,
}

/// A kind of Fourier transform.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Transform {
    Forward,
    Inverse,
    /// From `len` real numbers to `len / 2 + 1` complex ones.
    FromReal,
    /// The way back.
    ToReal,
}

/// A transform of each of some rows that follow one another.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FourierJob {
    pub transform: Transform,
    pub is_double: bool,
    /// The length of the signal, which is not 0.
    pub len: usize,
    /// Multiplies the result.
    pub scale: f64,
}

//! The functions of cuBLAS that matrix products call.

use std::ffi::{c_int, c_longlong, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;

use cudarc::cublas::sys::{
    cublasComputeType_t, cublasGemmAlgo_t, cublasHandle_t, cublasMath_t, cublasOperation_t, cublasStatus_t,
    cudaDataType_t, cudaStream_t,
};

use super::libraries::{self, CUBLAS, Loaded, Problem};

#[rustfmt::skip]
type GemmStridedBatchedEx = unsafe extern "C" fn(
    cublasHandle_t, cublasOperation_t, cublasOperation_t, c_int, c_int, c_int, *const c_void,
    *const c_void, cudaDataType_t, c_int, c_longlong,
    *const c_void, cudaDataType_t, c_int, c_longlong, *const c_void,
    *mut c_void, cudaDataType_t, c_int, c_longlong,
    c_int, cublasComputeType_t, cublasGemmAlgo_t,
) -> cublasStatus_t;

pub(super) struct Cublas {
    pub create: unsafe extern "C" fn(*mut cublasHandle_t) -> cublasStatus_t,
    pub set_math_mode: unsafe extern "C" fn(cublasHandle_t, cublasMath_t) -> cublasStatus_t,
    pub set_stream: unsafe extern "C" fn(cublasHandle_t, cudaStream_t) -> cublasStatus_t,
    pub gemm: GemmStridedBatchedEx,
}

impl Cublas {
    /// A failure is not remembered.
    pub fn load() -> Result<&'static Self, Problem> {
        static LOADED: OnceLock<Cublas> = OnceLock::new();
        if let Some(cublas) = LOADED.get() {
            return Ok(cublas);
        }
        let found = CUBLAS.find(Self::bind)?;
        Ok(LOADED.get_or_init(|| found))
    }

    fn bind(library: Loaded) -> Result<Self, String> {
        // SAFETY: the types are those of cublas_api.h.
        unsafe {
            Ok(Self {
                create: library.function("cublasCreate_v2")?,
                set_math_mode: library.function("cublasSetMathMode")?,
                set_stream: library.function("cublasSetStream_v2")?,
                gemm: library.function("cublasGemmStridedBatchedEx")?,
            })
        }
    }

    pub fn file(&self) -> PathBuf {
        libraries::origin(self.gemm as _)
    }
}

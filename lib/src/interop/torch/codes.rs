//! libtorch's numbers for dtypes, layouts, memory formats and devices.

use crate::base::error::bail;
use crate::{DType, Device, Error, Result};

/// The names of `c10::ScalarType`, as Python spells them, in the order of their codes.
pub const SCALAR_TYPES: &[&str] = &[
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex32",
    "complex64",
    "complex128",
    "bool",
    "qint8",
    "quint8",
    "qint32",
    "bfloat16",
    "quint4x2",
    "quint2x4",
    "bits1x8",
    "bits2x4",
    "bits4x2",
    "bits8",
    "bits16",
    "float8_e5m2",
    "float8_e4m3fn",
    "float8_e5m2fnuz",
    "float8_e4m3fnuz",
    "uint16",
    "uint32",
    "uint64",
];
/// Likewise for `c10::Layout`.
pub const LAYOUTS: &[&str] =
    &["strided", "sparse_coo", "sparse_csr", "_mkldnn", "sparse_csc", "sparse_bsr", "sparse_bsc", "jagged"];
/// Likewise for `c10::MemoryFormat`.
pub const MEMORY_FORMATS: &[&str] =
    &["contiguous_format", "preserve_format", "channels_last", "channels_last_3d"];

pub fn of_dtype(dtype: DType) -> i8 {
    match dtype {
        DType::U8 => 0,
        DType::I8 => 1,
        DType::I16 => 2,
        DType::I32 => 3,
        DType::I64 => 4,
        DType::F16 => 5,
        DType::F32 => 6,
        DType::F64 => 7,
        DType::C64 => 9,
        DType::C128 => 10,
        DType::Bool => 11,
        DType::BF16 => 15,
    }
}

pub fn type_name(code: i8) -> &'static str {
    SCALAR_TYPES.get(code as usize).unwrap_or(&"an unknown type")
}

pub fn to_dtype(code: i8) -> Result<DType> {
    DType::ALL.into_iter().find(|&dtype| of_dtype(dtype) == code).ok_or_else(|| {
        Error::new(format!(
            "{} has no dtype here; keep it as a handle, or call to or dequantize on that",
            type_name(code)
        ))
    })
}

/// `None` for the CPU.
pub fn cuda_ordinal(device: Device) -> Result<Option<i8>> {
    match device {
        Device::Cpu => Ok(None),
        Device::Cuda(ordinal @ ..=127) => Ok(Some(ordinal as i8)),
        _ => bail!("torch cannot reach {device}; use .to(Device::Cpu) first"),
    }
}

//! The structures of DLPack 1.x, under their C names.

use std::ffi::c_void;

use crate::base::error::bail;
use crate::{DType, Device, Result};

/// The version that exported tensors carry. Any 1.x is imported.
pub const VERSION: DLPackVersion = DLPackVersion { major: 1, minor: 3 };
/// The flag of memory that must not be written.
pub const READ_ONLY: u64 = 1;
/// The flag of memory that the producer copied for this export.
pub const IS_COPIED: u64 = 2;

/// A version of the standard. Only a new `major` changes the structures.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLPackVersion {
    /// The major version.
    pub major: u32,
    /// The minor version.
    pub minor: u32,
}

/// Where memory is.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDevice {
    /// 1 for the CPU, 2 for CUDA.
    pub device_type: i32,
    /// The ordinal among devices of that type.
    pub device_id: i32,
}

/// The type of an element.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DLDataType {
    /// The family: signed, unsigned, float and so on.
    pub code: u8,
    /// The width of one lane.
    pub bits: u8,
    /// 1, except for vector types.
    pub lanes: u16,
}

/// A strided view, which owns nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DLTensor {
    /// With `byte_offset`, the address of the first element.
    pub data: *mut c_void,
    /// Where `data` points.
    pub device: DLDevice,
    /// The length of `shape` and `strides`.
    pub ndim: i32,
    /// The type of the elements.
    pub dtype: DLDataType,
    /// The size of each axis.
    pub shape: *mut i64,
    /// The strides in elements, or null for row-major order.
    pub strides: *mut i64,
    /// The distance from `data` to the first element.
    pub byte_offset: u64,
}

/// A view together with the means to release it.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensorVersioned {
    /// The version that the producer wrote.
    pub version: DLPackVersion,
    /// The producer's own data.
    pub manager_ctx: *mut c_void,
    /// Called once by the consumer, on any thread.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    /// [`READ_ONLY`] and [`IS_COPIED`].
    pub flags: u64,
    /// The view.
    pub dl_tensor: DLTensor,
}

/// The form used before DLPack 1.0, which has no version and no flags.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensor {
    /// The view.
    pub dl_tensor: DLTensor,
    /// The producer's own data.
    pub manager_ctx: *mut c_void,
    /// Called once by the consumer, on any thread.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_PINNED_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

impl TryFrom<Device> for DLDevice {
    type Error = crate::Error;

    fn try_from(device: Device) -> Result<Self> {
        match device {
            Device::Cpu => Ok(Self { device_type: CPU, device_id: 0 }),
            Device::Cuda(ordinal) => Ok(Self { device_type: CUDA, device_id: ordinal as i32 }),
            Device::Sim(_) => bail!("no other library can reach {device}; use .to(Device::Cpu) first"),
        }
    }
}

impl TryFrom<DLDevice> for Device {
    type Error = crate::Error;

    fn try_from(DLDevice { device_type, device_id }: DLDevice) -> Result<Self> {
        match (device_type, usize::try_from(device_id)) {
            (CPU | CUDA_PINNED_HOST, _) => Ok(Self::Cpu),
            (CUDA | CUDA_MANAGED, Ok(ordinal)) => Ok(Self::Cuda(ordinal)),
            _ => bail!(
                "device {device_id} of type {device_type} is not the CPU or CUDA; move the tensor there"
            ),
        }
    }
}

/// The families of types, in the order of their codes. The later codes are floats of 8 bits or fewer.
const FAMILIES: [&str; 7] = ["int", "uint", "float", "handle", "bfloat", "complex", "bool"];

impl From<DType> for DLDataType {
    fn from(dtype: DType) -> Self {
        let code = match dtype {
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => 0,
            DType::U8 => 1,
            DType::F16 | DType::F32 | DType::F64 => 2,
            DType::BF16 => 4,
            DType::C64 | DType::C128 => 5,
            DType::Bool => 6,
        };
        Self { code, bits: 8 * dtype.size() as u8, lanes: 1 }
    }
}

impl TryFrom<DLDataType> for DType {
    type Error = crate::Error;

    fn try_from(foreign: DLDataType) -> Result<Self> {
        let DLDataType { code, bits, lanes } = foreign;
        let family = FAMILIES.get(usize::from(code)).unwrap_or(&"float");
        match Self::ALL.into_iter().find(|&dtype| foreign == dtype.into()) {
            Some(dtype) => Ok(dtype),
            None if lanes != 1 => bail!("elements with {lanes} lanes have no dtype here"),
            None => bail!("{family}{bits} (type code {code}) has no dtype here; convert the tensor first"),
        }
    }
}

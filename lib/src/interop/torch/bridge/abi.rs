//! The structures of bridge.h and tensors.cpp.

use std::ffi::c_void;
use std::ptr::{NonNull, null};

use smallvec::SmallVec;

use super::Object;
use crate::{Complex, Scalar};

#[repr(i32)]
#[derive(Clone, Copy)]
pub enum Kind {
    None,
    Default,
    Bool,
    Int,
    Float,
    /// The bits of the imaginary part are in the integer.
    Complex,
    Text,
    Device,
    Tensor,
    Object,
    List,
    #[expect(dead_code, reason = "only C++ makes it")]
    Name,
    #[expect(dead_code, reason = "only C++ makes it")]
    Error,
}

/// One item of a flat list of values. It borrows what it points at, without a lifetime to show it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BridgeValue {
    kind: Kind,
    integer: i64,
    real: f64,
    pointer: *const c_void,
}

impl BridgeValue {
    pub const NONE: Self = Self { kind: Kind::None, integer: 0, real: 0.0, pointer: null() };
    /// Stands for the parameter's default.
    pub const DEFAULT: Self = Self { kind: Kind::Default, ..Self::NONE };

    pub fn scalar(scalar: impl Into<Scalar>) -> Self {
        match scalar.into() {
            Scalar::Bool(value) => Self { kind: Kind::Bool, integer: value.into(), ..Self::NONE },
            Scalar::Int(integer) => Self { kind: Kind::Int, integer, ..Self::NONE },
            Scalar::Float(real) => Self { kind: Kind::Float, real, ..Self::NONE },
            Scalar::Complex(z) => {
                Self { kind: Kind::Complex, real: z.re, integer: z.im.to_bits() as i64, ..Self::NONE }
            }
        }
    }

    pub fn text(text: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = text.as_ref();
        Self { kind: Kind::Text, integer: bytes.len() as i64, real: 0.0, pointer: bytes.as_ptr().cast() }
    }

    pub fn device(name: &str) -> Self {
        Self { kind: Kind::Device, ..Self::text(name) }
    }

    pub fn tensor(tensor: &Object) -> Self {
        Self { kind: Kind::Tensor, pointer: tensor.0.as_ptr(), ..Self::NONE }
    }

    pub fn object(object: &Object) -> Self {
        Self { kind: Kind::Object, ..Self::tensor(object) }
    }

    /// The head of a list, which its items follow.
    pub fn list(len: usize) -> Self {
        Self { kind: Kind::List, integer: len as i64, ..Self::NONE }
    }

    /// # Safety
    /// The value must come from the bridge, which gives away its reference to a counted object.
    unsafe fn into_reply(self) -> Reply {
        let text = || {
            // SAFETY: a text is `integer` bytes.
            let bytes = unsafe { std::slice::from_raw_parts(self.pointer.cast(), self.integer as usize) };
            String::from_utf8_lossy(bytes).into_owned()
        };
        let object = || NonNull::new(self.pointer.cast_mut()).map(Object);
        match self.kind {
            Kind::None | Kind::Default => Reply::None,
            Kind::Bool => Reply::Scalar(Scalar::Bool(self.integer != 0)),
            Kind::Int => Reply::Scalar(Scalar::Int(self.integer)),
            Kind::Float => Reply::Scalar(Scalar::Float(self.real)),
            Kind::Complex => {
                Reply::Scalar(Complex::new(self.real, f64::from_bits(self.integer as u64)).into())
            }
            Kind::Text | Kind::Device => Reply::Text(text()),
            Kind::Tensor => object().map_or(Reply::None, Reply::Tensor),
            Kind::Object => object().map_or(Reply::None, Reply::Object),
            Kind::List => Reply::List(self.integer as usize),
            Kind::Name => Reply::Name(text()),
            Kind::Error => Reply::Error(text()),
        }
    }
}

/// A [`BridgeValue`] that libtorch has given, owned.
pub enum Reply {
    None,
    Scalar(Scalar),
    Text(String),
    Tensor(Object),
    Object(Object),
    /// The number of the items that follow.
    List(usize),
    /// The name of the item that follows.
    Name(String),
    Error(String),
}

pub type Replies = SmallVec<[Reply; 3]>;

/// What torch's autograd does during a call.
#[repr(u8)]
#[derive(Clone, Copy)]
pub enum Autograd {
    /// It is skipped, with its bookkeeping of views and writes.
    Bypassed,
    Paused,
    Recording,
}

impl Autograd {
    /// Follows ours.
    pub fn current() -> Self {
        if crate::is_grad_enabled() { Self::Recording } else { Self::Paused }
    }
}

#[repr(C)]
pub(super) struct Request<'a> {
    arguments: *const BridgeValue,
    count: usize,
    autograd: Autograd,
    replies: &'a mut Replies,
    reply: unsafe extern "C" fn(&mut Replies, &BridgeValue),
}

impl<'a> Request<'a> {
    pub fn new(arguments: &'a [BridgeValue], autograd: Autograd, replies: &'a mut Replies) -> Self {
        /// # Safety
        /// `value` is one that the bridge has made, and now gives up.
        unsafe extern "C" fn reply(replies: &mut Replies, value: &BridgeValue) {
            // SAFETY: only the bridge calls this.
            replies.push(unsafe { value.into_reply() });
        }
        Self { arguments: arguments.as_ptr(), count: arguments.len(), autograd, replies, reply }
    }
}

/// Its lists are `int64_t` in C++: libtorch exists only for 64-bit machines.
#[repr(C)]
pub(super) struct Strided {
    pub storage: Option<NonNull<c_void>>,
    pub data: *mut u8,
    pub nbytes: usize,
    pub sizes: *const usize,
    pub strides: *const isize,
    pub ndim: usize,
    pub offset: i64,
    pub version: u32,
    pub scalar_type: i8,
    pub cuda: i8,
    pub has_memory: bool,
    pub is_lazy: bool,
    pub requires_grad: bool,
}

impl Strided {
    pub const EMPTY: Self = Self {
        storage: None,
        data: std::ptr::null_mut(),
        nbytes: 0,
        sizes: null(),
        strides: null(),
        ndim: 0,
        offset: 0,
        version: 0,
        scalar_type: 0,
        cuda: -1,
        has_memory: false,
        is_lazy: false,
        requires_grad: false,
    };
}

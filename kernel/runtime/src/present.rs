//! Shows a cell's last expression: by `Show`, else `evcxr_display`, else `Debug`, else its type's name.

use std::cell::Cell;
use std::fmt::{self, Debug, Write};

use tensorbook::host::{Bundle, ShowOrNever};
use tensorbook::{DType, Device, Shape, Strides};

use crate::channel;
use crate::protocol::{Event, Forms};

/// The most text that a `Debug` result shows.
const TEXT_LIMIT: usize = 1 << 20;
/// The most text beyond that which is formatted for a checksum.
const CHECKSUM_LIMIT: usize = 32 << 20;

thread_local! {
    static RESULT: Cell<Option<Forms>> = const { Cell::new(None) };
}

#[macro_export]
macro_rules! present {
    ($value:expr) => {
        match &$value {
            value => {
                use $crate::present::{NoDisplay as _, PassItOn as _, Present as _, ShowIt as _};
                let value = (&$crate::present::Unshown(value)).unless_shown();
                $crate::present::begin();
                (&&&&&$crate::present::Shown(value.evcxr_display(), value)).present()
            }
        }
    };
}

pub struct Unshown<'a, T: ?Sized>(pub &'a T);

/// Shows a value that has `Show`, and leaves `()` to the later steps.
pub trait ShowIt {
    fn unless_shown(&self) -> &'static ();
}

impl<T: ShowOrNever + ?Sized> ShowIt for Unshown<'_, T> {
    #[inline(always)]
    fn unless_shown(&self) -> &'static () {
        bundle(self.0.shown());
        &()
    }
}

/// Method lookup reaches this only when the value has no `Show`.
pub trait PassItOn<'a, T: ?Sized> {
    fn unless_shown(&self) -> &'a T;
}

impl<'a, T: ?Sized> PassItOn<'a, T> for &Unshown<'a, T> {
    #[inline(always)]
    fn unless_shown(&self) -> &'a T {
        self.0
    }
}

/// Method lookup reaches this only when the value has no `evcxr_display` of its own.
pub trait NoDisplay {
    #[inline(always)]
    fn evcxr_display(&self) -> NotShown {
        NotShown
    }
}

impl<T: ?Sized> NoDisplay for &T {}

pub struct NotShown;

/// What `evcxr_display` returned, and the value.
pub struct Shown<'a, R, T: ?Sized>(pub R, pub &'a T);

/// Method lookup takes the first of these impls that applies, from the most `&` to the fewest.
pub trait Present {
    #[inline(always)]
    fn present(&self) {}
}

impl Present for &&&&Shown<'_, NotShown, ()> {}

impl<T: Common> Present for &&&Shown<'_, NotShown, T> {
    #[inline(always)]
    fn present(&self) {
        self.1.present_common();
    }
}

impl<T: Debug + ?Sized> Present for &&Shown<'_, NotShown, T> {
    #[inline(always)]
    fn present(&self) {
        debug(&self.1);
    }
}

impl<T: ?Sized> Present for &Shown<'_, NotShown, T> {
    #[inline(always)]
    fn present(&self) {
        opaque(std::any::type_name::<T>());
    }
}

impl<R, T: ?Sized> Present for Shown<'_, R, T> {}

/// Types whose `Debug` is called from here. To call it from a cell, rustc reads every impl of `Debug` in
/// every crate, which is a fifth of the cell's time.
pub trait Common {
    fn present_common(&self);
}

macro_rules! common {
    ($($common:ty),*) => {$(
        impl Common for $common {
            #[inline(never)]
            fn present_common(&self) {
                debug(self);
            }
        }
    )*};
}

common!(bool, i32, i64, u8, u32, u64, usize, f32, f64, String, Shape, Strides, DType, Device);

#[inline(never)]
pub fn begin() {
    channel::send(&Event::Presenting);
}

/// Serves `:type`: shows the type of an expression without evaluating it.
pub fn type_of<T>(_expression: impl FnOnce() -> T) {
    bundle(Bundle::text(readable(std::any::type_name::<T>())));
}

#[inline(never)]
pub(crate) fn bundle(bundle: Bundle) {
    RESULT.set(Some(bundle.forms));
}

#[inline(never)]
fn debug(value: &dyn Debug) {
    let mut text = Limited::default();
    let is_whole = write!(text, "{value:?}").is_ok();
    let Limited { mut shown, hidden, checksum } = text;
    if hidden > 0 {
        shown.push_str("…\n(cut at 1 MiB: use println! to see it all)\n");
        // So that a notebook test sees a change in what is not shown.
        shown += &match is_whole {
            true => format!("(checksum of the rest: x{checksum:016x})"),
            false => "(the rest is too long for a checksum)".into(),
        };
    }
    bundle(Bundle::text(shown));
}

#[inline(never)]
fn opaque(type_name: &str) {
    bundle(Bundle::text(format!("<{}, which has no Debug>", readable(type_name))));
}

#[inline(never)]
fn readable(type_name: &str) -> String {
    crate::protocol::short_type(type_name)
}

#[derive(Default)]
struct Limited {
    shown: String,
    /// How many bytes are not shown.
    hidden: usize,
    checksum: u64,
}

impl Write for Limited {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const FNV_PRIME: u64 = 0x100_0000_01b3;
        let room = if self.hidden > 0 { 0 } else { TEXT_LIMIT - self.shown.len() };
        let (shown, hidden) = text.split_at(text.floor_char_boundary(room));
        self.shown.push_str(shown);
        self.hidden += hidden.len();
        if self.hidden > CHECKSUM_LIMIT {
            return Err(fmt::Error);
        }
        for byte in hidden.bytes() {
            self.checksum = (self.checksum ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
        }
        Ok(())
    }
}

pub(crate) fn finish_cell() -> Option<Forms> {
    RESULT.take()
}

//! Displays that change while a cell runs.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::capture;
use crate::base::host::{Bundle, Show, host};
use crate::render::draw::html;

/// Shows `value` now, in the middle of a cell. Outside a notebook it prints the text form.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let state = Tensor::zeros([2, 2]);
/// let shown = display(&state);
/// state.fill_(1);
/// shown.update(&state);
/// ```
pub fn display(value: &(impl Displayable + ?Sized)) -> DisplayHandle {
    DisplayHandle::open(value.bundle())
}

/// What [`display`] takes: anything that shows itself, or text.
pub trait Displayable {
    #[doc(hidden)]
    fn bundle(&self) -> Bundle;
}

impl<T: Show + ?Sized> Displayable for T {
    fn bundle(&self) -> Bundle {
        self.show()
    }
}

macro_rules! displayed_as_text {
    ($($type:ty),*) => {$(
        impl Displayable for $type {
            fn bundle(&self) -> Bundle {
                Bundle::text(self.to_string())
            }
        }
    )*};
}

displayed_as_text!(str, &str, String, bool, i32, i64, isize, u8, u32, u64, usize, f32, f64);

/// Shows nothing.
impl Displayable for () {
    fn bundle(&self) -> Bundle {
        Bundle::default()
    }
}

impl<T: Displayable, E: std::fmt::Display> Displayable for Result<T, E> {
    fn bundle(&self) -> Bundle {
        match self {
            Ok(value) => value.bundle(),
            Err(error) => failure(&error.to_string()),
        }
    }
}

/// What shows in place of a value that could not be made.
pub(crate) fn failure(message: &str) -> Bundle {
    let style = "margin:4px 0;padding:2px 10px;border-left:3px solid #e75c58;background:rgba(231,92,88,0.12)";
    let markup = format!("<div style=\"{style}\">{}</div>", html::preformatted(message));
    Bundle::text(message).with("text/html", markup)
}

impl Show for Bundle {
    fn show(&self) -> Bundle {
        self.clone()
    }
}

/// A display that can be replaced in place, also from a later cell.
#[derive(Clone, Copy)]
pub struct DisplayHandle {
    id: u64,
}

impl DisplayHandle {
    fn open(bundle: Bundle) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let Some(bundle) = capture::keep(id, bundle) else { return Self { id } };
        match host() {
            Some(host) => host.display(id, bundle),
            None => print(&bundle),
        }
        Self { id }
    }

    /// Replaces what is shown.
    pub fn update(&self, value: &(impl Displayable + ?Sized)) {
        self.replace(value.bundle());
    }

    fn replace(&self, bundle: Bundle) {
        let Some(bundle) = capture::replace(self.id, bundle) else { return };
        match host() {
            Some(host) => host.update_display(self.id, bundle),
            None => print(&bundle),
        }
    }
}

/// Leaves out the number, which differs from run to run.
impl std::fmt::Debug for DisplayHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("DisplayHandle")
    }
}

fn print(bundle: &Bundle) {
    println!("{}", bundle.get("text/plain").unwrap_or_default());
}

/// A display that is redrawn at most ten times a second, and takes at most a twentieth of the time.
#[derive(Default)]
pub(crate) struct Throttle {
    handle: Option<DisplayHandle>,
    next: Option<Instant>,
}

impl Throttle {
    pub fn is_due(&self) -> bool {
        self.next.is_none_or(|next| Instant::now() >= next)
    }

    pub fn timed(&mut self, draw: impl FnOnce(&mut Self)) {
        let start = Instant::now();
        draw(self);
        self.next = Some(start + Duration::from_millis(100).max(start.elapsed() * 20));
    }

    pub fn is_shown(&self) -> bool {
        self.handle.is_some()
    }

    pub fn publish(&mut self, bundle: Bundle) {
        match self.handle {
            Some(handle) => handle.replace(bundle),
            None => self.handle = Some(DisplayHandle::open(bundle)),
        }
    }
}

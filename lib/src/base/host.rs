//! The hooks through which a front end, such as the notebook kernel, shows values and stops work.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// A value that displays itself as a cell's last expression.
///
/// Plain values (numbers, strings) must not implement it: a cell falls back to their `Debug`.
pub trait Show {
    /// The value in every form it has. `text/plain` is always one of them.
    fn show(&self) -> Bundle;
}

impl<T: Show + ?Sized> Show for &T {
    fn show(&self) -> Bundle {
        (**self).show()
    }
}

/// `!`, which stable Rust can write only as a function's result.
#[doc(hidden)]
pub type Never = <fn() -> ! as Function>::Output;

#[doc(hidden)]
pub trait Function {
    type Output;
}

impl<T> Function for fn() -> T {
    type Output = T;
}

/// [`Show`] or `!`, for a cell that ends in `loop {}` or `todo!()`, whose type is known too late to choose another
/// way. If `!` had `Show` itself, rustc would take every other crate's impl of it for a conflict.
#[doc(hidden)]
pub trait ShowOrNever {
    fn shown(&self) -> Bundle;
}

impl<T: Show + ?Sized> ShowOrNever for T {
    #[inline(always)]
    fn shown(&self) -> Bundle {
        self.show()
    }
}

impl ShowOrNever for Never {
    fn shown(&self) -> Bundle {
        *self
    }
}

/// One value in several MIME types.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle {
    /// Pairs of type and content: JSON text for a type ending in `json`, base64 for a binary one.
    pub forms: Vec<(String, String)>,
}

impl Bundle {
    /// A bundle with only `text/plain`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().with("text/plain", text)
    }

    /// Adds a form.
    pub fn with(mut self, mime: &str, content: impl Into<String>) -> Self {
        self.forms.push((mime.to_owned(), content.into()));
        self
    }

    /// The content for one MIME type.
    pub fn get(&self, mime: &str) -> Option<&str> {
        self.forms.iter().find(|(name, _)| name == mime).map(|(_, content)| content.as_str())
    }
}

/// What a front end does for the library.
pub trait Host: Sync {
    /// Shows `bundle` now, as the display numbered `id`.
    fn display(&self, id: u64, bundle: Bundle);
    /// Replaces the content of an earlier display.
    fn update_display(&self, id: u64, bundle: Bundle);
    /// Clears the running cell's output; with `wait`, only when the next output arrives.
    fn clear_output(&self, wait: bool);
    /// Calls `visit` with each of the user's variables, in order of name. `visit` must not display.
    fn visit_variables(&self, visit: &mut dyn FnMut(&str, &dyn std::any::Any));

    /// Whether widgets that the calling thread opens would get their messages.
    fn has_comms(&self) -> bool {
        false
    }

    /// Passes a widget's message to the front end.
    fn send_comm(&self, _comm: Comm) {}

    /// Returns the printed text that was held back since the last call. `hold` says whether to hold back more.
    fn hold_printed(&self, _hold: bool) -> String {
        String::new()
    }
}

/// A message between one of a widget's models and its twin in the front end.
#[derive(Clone, Debug)]
pub struct Comm {
    /// Names the model.
    pub id: String,
    /// What happens to it.
    pub kind: CommKind,
    /// JSON text, in Jupyter's widget protocol.
    pub data: String,
    /// Binary data that goes with it.
    pub buffers: Vec<Vec<u8>>,
}

/// What a [`Comm`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommKind {
    /// Makes the model.
    Open,
    /// Changes it, or speaks to its script.
    Message,
    /// Ends it.
    Close,
}

static HOST: OnceLock<&'static dyn Host> = OnceLock::new();

/// Installs the front end. Only the first call has an effect.
pub fn set_host(host: &'static dyn Host) {
    HOST.get_or_init(|| host);
}

/// The front end, or `None` in a plain program.
pub fn host() -> Option<&'static dyn Host> {
    HOST.get().copied()
}

/// The payload with which interrupted work unwinds.
#[derive(Debug)]
pub struct Interrupted;

static INTERRUPT: AtomicBool = AtomicBool::new(false);

/// Asks running work to stop, or withdraws the request. Safe to call from a signal handler.
pub fn request_interrupt(requested: bool) {
    INTERRUPT.store(requested, Ordering::Relaxed);
}

/// Whether work should stop.
#[inline]
pub fn interrupt_requested() -> bool {
    INTERRUPT.load(Ordering::Relaxed)
}

/// Unwinds with [`Interrupted`] if work should stop.
#[inline]
pub fn check_interrupt() {
    if interrupt_requested() {
        unwind_interrupted();
    }
}

/// How many changes that must not be left half made are under way. Their work may run on any thread.
static DEFERRALS: AtomicUsize = AtomicUsize::new(0);

/// While it lives, [`check_interrupt`] does not unwind, and an interrupt waits for the next check.
pub(crate) struct Deferral(());

pub(crate) fn defer_interrupts() -> Deferral {
    DEFERRALS.fetch_add(1, Ordering::SeqCst);
    Deferral(())
}

impl Drop for Deferral {
    fn drop(&mut self) {
        DEFERRALS.fetch_sub(1, Ordering::SeqCst);
    }
}

#[cold]
#[inline(never)]
fn unwind_interrupted() {
    // A second unwind out of a destructor would abort the process.
    if !std::thread::panicking() && DEFERRALS.load(Ordering::SeqCst) == 0 {
        std::panic::resume_unwind(Box::new(Interrupted));
    }
}

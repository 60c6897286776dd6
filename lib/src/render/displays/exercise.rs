//! Exercises that check themselves.

use std::fmt;

use crate::base::host::{Bundle, Show};
use crate::render::draw::color::{MUTED, SERIES};
use crate::render::draw::html::{chip, escape, frame};
use crate::{DType, Device, Shape, Strides, Tensor, TensorData};

const RTOL: f64 = 1e-4;
const ATOL: f64 = 1e-5;

/// Stands in for an answer that the reader has yet to give.
pub const TODO: Unanswered = Unanswered;

/// The type of [`TODO`].
#[derive(Clone, Copy, Debug)]
pub struct Unanswered;

/// What can answer an exercise: a tensor, a shape, strides, whatever [`Tensor::new`] takes, a tuple of numbers,
/// an `Option` of an answer, or [`TODO`].
#[diagnostic::on_unimplemented(
    message = "an exercise cannot check an answer of type `{Self}`",
    label = "this is the answer",
    note = "answer with a tensor, a number, or an array of numbers such as `[6, 2, 1]`"
)]
pub trait Answer {
    /// Its numbers, if it has any.
    #[doc(hidden)]
    fn tensor(&self) -> Option<Tensor>;

    /// What to tell the reader if it has none. Without that, it counts as not attempted.
    #[doc(hidden)]
    fn complaint(&self) -> Option<&'static str> {
        None
    }

    /// Whether the reader sees a tensor in it, and not a list of numbers.
    #[doc(hidden)]
    fn is_tensor(&self) -> bool {
        false
    }
}

impl<T: TensorData> Answer for T {
    fn tensor(&self) -> Option<Tensor> {
        Some(Tensor::new(self))
    }
}

impl Answer for Unanswered {
    fn tensor(&self) -> Option<Tensor> {
        None
    }
}

macro_rules! tensors {
    ($($type:ty),*) => {$(
        impl Answer for $type {
            fn tensor(&self) -> Option<Tensor> {
                Some(self.shallow_clone())
            }

            fn is_tensor(&self) -> bool {
                true
            }
        }
    )*};
}

tensors!(Tensor, &Tensor);

macro_rules! lists {
    ($($type:ty),*) => {$(
        impl Answer for $type {
            fn tensor(&self) -> Option<Tensor> {
                self.to_vec().tensor()
            }
        }
    )*};
}

lists!(Shape, &Shape, Strides, &Strides);

macro_rules! tuples {
    ($($type:ty: $len:literal),*) => {$(
        impl<T: Copy + TensorData> Answer for $type {
            fn tensor(&self) -> Option<Tensor> {
                Some(Tensor::new(<[T; $len]>::from(*self)))
            }
        }
    )*};
}

tuples!((T,): 1, (T, T): 2, (T, T, T): 3, (T, T, T, T): 4, (T, T, T, T, T): 5);

macro_rules! slips {
    ($($type:ty: $complaint:literal;)*) => {$(
        impl Answer for $type {
            fn tensor(&self) -> Option<Tensor> {
                None
            }

            fn complaint(&self) -> Option<&'static str> {
                Some($complaint)
            }
        }
    )*};
}

slips! {
    (): "Your answer is (), which is no value. Look for a semicolon too many, or a call that returns nothing.";
    Vec<Tensor>: "Your answer is a list of tensors. Combine them into one.";
    (Tensor, Tensor): "Your answer is a pair of tensors. Pick one, with .0 or .1.";
}

impl<A: Answer> Answer for Option<A> {
    fn tensor(&self) -> Option<Tensor> {
        self.as_ref()?.tensor()
    }

    fn complaint(&self) -> Option<&'static str> {
        self.as_ref()
            .map_or(Some("Your answer is None. grad() gives that until backward() has run."), A::complaint)
    }

    fn is_tensor(&self) -> bool {
        self.as_ref().is_some_and(A::is_tensor)
    }
}

/// A reader's answer under test. It shows as "not attempted", as "correct", or with the hint of the first check
/// that failed. None of these is an error, so a lesson always runs to its end.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let m = Tensor::arange(6).reshape([2, 3]);
/// let answer = m.slice(s![1]).clone();
/// let exercise = Exercise::new(&answer)
///     .mistake([0, 1, 2], "That is the first row.")
///     .equals([3, 4, 5], "Take the last row.")
///     .check(|t| t.shares_storage(&m), "Make it a view.");
/// assert_eq!(exercise.to_string(), "not yet: Make it a view.");
/// ```
#[must_use = "make it the cell's last expression, to show the verdict"]
pub struct Exercise {
    state: State,
    is_tensor: bool,
    rtol: f64,
    atol: f64,
}

enum State {
    NotAttempted,
    RightSoFar(Tensor),
    Wrong { hint: String },
}

impl Exercise {
    /// An exercise with no checks yet.
    pub fn new(answer: &dyn Answer) -> Self {
        let state = match (answer.tensor(), answer.complaint()) {
            (Some(tensor), _) => State::RightSoFar(tensor),
            (None, Some(hint)) => State::Wrong { hint: hint.into() },
            (None, None) => State::NotAttempted,
        };
        Self { state, is_tensor: answer.is_tensor(), rtol: RTOL, atol: ATOL }
    }

    /// How far floats may be from those of the checks that follow: `atol + rtol * |expected|`.
    pub fn tolerance(self, rtol: f64, atol: f64) -> Self {
        Self { rtol, atol, ..self }
    }

    /// The answer must have this shape and these values, in any dtype. Floats may differ by 0.01%.
    pub fn equals(self, expected: impl Answer, hint: &str) -> Self {
        self.compared(&expected, hint)
    }

    /// A known wrong answer, with a hint of its own. Put it before [`equals`](Self::equals).
    pub fn mistake(self, wrong: impl Answer, hint: &str) -> Self {
        self.refused(&wrong, hint)
    }

    /// The answer must pass `test`, which runs only if every earlier check has passed.
    pub fn check(self, test: impl FnOnce(&Tensor) -> bool, hint: &str) -> Self {
        match &self.state {
            State::RightSoFar(answer) if !test(answer) => self.wrong(hint),
            _ => self,
        }
    }

    /// The reader's code must also turn `input` into `expected`, which typed values do not.
    ///
    /// ```
    /// use tensorbook::prelude::*;
    ///
    /// let solve = |_: Tensor| 3;
    /// let exercise = Exercise::new(&solve(Tensor::new([1, 2]))).equals(3, "Add them up.");
    /// assert!(!exercise.also(solve, Tensor::new([5, 6]), 11).is_correct());
    /// ```
    pub fn also<I, A: Answer>(self, solve: impl FnOnce(I) -> A, input: I, expected: impl Answer) -> Self {
        if !self.is_correct() {
            return self;
        }
        self.compared_again(&solve(input), &expected)
    }

    /// Whether there is an answer, and it has passed every check.
    pub fn is_correct(&self) -> bool {
        matches!(self.state, State::RightSoFar(_))
    }

    fn compared(self, expected: &dyn Answer, hint: &str) -> Self {
        let expected = numbers("equals", expected);
        let State::RightSoFar(answer) = &self.state else { return self };
        if answer.dims() != expected.dims() {
            let (given, wanted) = (self.describe(answer.dims()), self.describe(expected.dims()));
            return self.wrong(&format!("Your answer is {given}, and should be {wanted}. {hint}"));
        }
        if self.agree(answer, &expected) { self } else { self.wrong(hint) }
    }

    fn refused(self, wrong: &dyn Answer, hint: &str) -> Self {
        let wrong = numbers("mistake", wrong);
        match &self.state {
            State::RightSoFar(answer) if self.agree(answer, &wrong) => self.wrong(hint),
            _ => self,
        }
    }

    fn compared_again(self, answer: &dyn Answer, expected: &dyn Answer) -> Self {
        let expected = numbers("also", expected);
        if answer.tensor().is_some_and(|answer| self.agree(&answer, &expected)) {
            return self;
        }
        self.wrong("That is right for this input, but not for another. Compute it from what you are given.")
    }

    fn agree(&self, answer: &Tensor, expected: &Tensor) -> bool {
        let (rtol, atol) = if expected.dtype().is_inexact() { (self.rtol, self.atol) } else { (0.0, 0.0) };
        let [answer, expected] = [answer, expected]
            .map(|tensor| tensor.detach().to(Device::Cpu).to(tensor.dtype().promote(DType::F64)));
        answer.dims() == expected.dims() && answer.allclose_with(&expected, rtol, atol)
    }

    /// A list of numbers may itself be a shape, so to speak of its shape would confuse.
    fn describe(&self, shape: &[usize]) -> String {
        match shape {
            [] => "a single value".into(),
            [len] if !self.is_tensor => format!("a list of {len}"),
            _ => format!("of shape {shape:?}"),
        }
    }

    fn wrong(self, hint: &str) -> Self {
        Self { state: State::Wrong { hint: hint.into() }, ..self }
    }

    fn verdict(&self) -> (&str, &str) {
        match &self.state {
            State::NotAttempted => ("not attempted", "Replace TODO with your answer, and run the cell."),
            State::RightSoFar(_) => ("correct", ""),
            State::Wrong { hint } => ("not yet", hint),
        }
    }
}

fn numbers(check: &str, value: &dyn Answer) -> Tensor {
    value.tensor().unwrap_or_else(|| panic!("{check}: the value to compare with has no numbers"))
}

impl fmt::Display for Exercise {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.verdict() {
            (verdict, "") => f.write_str(verdict),
            (verdict, advice) => write!(f, "{verdict}: {advice}"),
        }
    }
}

impl Show for Exercise {
    fn show(&self) -> Bundle {
        let [_, orange, green, ..] = SERIES;
        let color = match self.state {
            State::NotAttempted => MUTED,
            State::RightSoFar(_) => green,
            State::Wrong { .. } => orange,
        };
        let (verdict, advice) = self.verdict();
        Bundle::text(self.to_string())
            .with("text/html", frame(&format!("{} {}", chip(verdict, color), escape(advice))))
    }
}

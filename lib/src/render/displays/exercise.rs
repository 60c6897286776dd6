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

/// What can answer an exercise: a tensor, a shape, strides, whatever [`Tensor::new`] takes, or [`TODO`].
pub trait Answer {
    #[doc(hidden)]
    fn tensor(&self) -> Option<Tensor>;
}

impl<T: TensorData> Answer for T {
    fn tensor(&self) -> Option<Tensor> {
        Some(Tensor::new(self))
    }
}

macro_rules! answers {
    ($($type:ty: |$this:pat_param| $tensor:expr;)*) => {$(
        impl Answer for $type {
            fn tensor(&self) -> Option<Tensor> {
                let $this = self;
                $tensor
            }
        }
    )*};
}

answers! {
    Unanswered: |_| None;
    Tensor: |tensor| Some(tensor.shallow_clone());
    &Tensor: |tensor| Some(tensor.shallow_clone());
    Shape: |shape| shape.to_vec().tensor();
    Strides: |strides| strides.to_vec().tensor();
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
///     .equals([3, 4, 5], "Take the last row.")
///     .check(|t| t.shares_storage(&m), "Make it a view.");
/// assert_eq!(exercise.to_string(), "not yet: Make it a view.");
/// ```
#[must_use = "make it the cell's last expression, to show the verdict"]
pub struct Exercise(State);

enum State {
    NotAttempted,
    RightSoFar(Tensor),
    Wrong { hint: String },
}

impl Exercise {
    /// An exercise with no checks yet.
    pub fn new(answer: &dyn Answer) -> Self {
        Self(answer.tensor().map_or(State::NotAttempted, State::RightSoFar))
    }

    /// The answer must have this shape and these values, in any dtype. Floats may differ by 0.01%.
    pub fn equals(self, expected: impl Answer, hint: &str) -> Self {
        self.compared(&expected.tensor().expect("equals: the expected value cannot be TODO"), hint)
    }

    /// The answer must pass `test`, which runs only if every earlier check has passed.
    pub fn check(self, test: impl FnOnce(&Tensor) -> bool, hint: &str) -> Self {
        match &self.0 {
            State::RightSoFar(answer) if !test(answer) => Self::wrong(hint),
            _ => self,
        }
    }

    /// Whether there is an answer, and it has passed every check.
    pub fn is_correct(&self) -> bool {
        matches!(self.0, State::RightSoFar(_))
    }

    fn compared(self, expected: &Tensor, hint: &str) -> Self {
        let State::RightSoFar(answer) = &self.0 else { return self };
        let (given, wanted) = (answer.dims(), expected.dims());
        if given != wanted {
            return Self::wrong(&format!(
                "Your answer has the shape {given:?}, and should have {wanted:?}. {hint}"
            ));
        }
        let (rtol, atol) = if expected.dtype().is_inexact() { (RTOL, ATOL) } else { (0.0, 0.0) };
        let [answer, expected] = [answer, expected]
            .map(|tensor| tensor.detach().to(Device::Cpu).to(tensor.dtype().promote(DType::F64)));
        if answer.allclose_with(&expected, rtol, atol) { self } else { Self::wrong(hint) }
    }

    fn wrong(hint: &str) -> Self {
        Self(State::Wrong { hint: hint.into() })
    }

    fn verdict(&self) -> (&str, &str) {
        match &self.0 {
            State::NotAttempted => ("not attempted", "Replace TODO with your answer, and run the cell."),
            State::RightSoFar(_) => ("correct", ""),
            State::Wrong { hint } => ("not yet", hint),
        }
    }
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
        let color = match self.0 {
            State::NotAttempted => MUTED,
            State::RightSoFar(_) => green,
            State::Wrong { .. } => orange,
        };
        let (verdict, advice) = self.verdict();
        Bundle::text(self.to_string())
            .with("text/html", frame(&format!("{} {}", chip(verdict, color), escape(advice))))
    }
}

//! What rustc's errors have taught about a cell. It only grows, so that compiling again comes to an end.

use std::collections::{BTreeMap, BTreeSet};

use crate::cell::syntax::names::Names;
use crate::protocol::VariableId;
use crate::source::Span;

#[derive(Default)]
pub struct Findings {
    /// Run the last expression as a statement.
    pub shows_nothing: bool,
    /// Names that the cell uses only through a dependency's macro.
    pub unmentioned: Names,
    /// The titles of earlier definitions that no longer compile.
    pub set_aside: BTreeSet<String>,
    /// Names that the user's glob imports take over from the prelude.
    pub preferred: Names,
    /// Earlier variables whose `let` runs again, so that this cell can decide their types.
    pub reopened: Names,
    /// Earlier variables whose types are private, so that only their history can give them.
    pub private: BTreeSet<VariableId>,
    /// Earlier variables whose history no longer compiles.
    pub stale: BTreeSet<VariableId>,
    pub statements: StatementFindings,
}

/// These go by the numbers of statements and bindings, which change with `reopened` and `stale`.
#[derive(Default)]
pub struct StatementFindings {
    /// The cell has a mistake in its borrows, which rustc explains best in the cell as it was written.
    pub is_checked: bool,
    /// `let`s that wait for a later cell to decide their types.
    pub deferred: BTreeSet<usize>,
    /// Bindings that their statements do not make after all, as under `#[cfg(false)]`.
    pub unbound: BTreeSet<usize>,
    /// Each binding with the path of a tensor in it, such as `w` or `net.w`.
    pub tensors: BTreeSet<(usize, String)>,
    /// Statements that take a borrow which outlives them.
    pub lending: BTreeSet<usize>,
    /// By statement and binding.
    pub moves: BTreeMap<(usize, usize), Move>,
    /// By statement and borrower: the owner whose use there ends the borrow, unless it is a temporary.
    pub endings: BTreeMap<(usize, usize), Option<String>>,
}

/// How a statement moves a variable. Each is tried after those above it.
#[derive(Clone)]
pub enum Move {
    /// It moves from these expressions and assigns to them again, as `v = step(v)` in a loop does.
    Refills(Vec<Span>),
    /// After it, these fields are gone.
    Parts(Vec<String>),
    /// It assigns to the variable too, which then has a value apart from these fields.
    Returns(Vec<String>),
    Whole,
}

impl Move {
    /// Whether this gives up more than `other` does.
    pub fn comes_after(&self, other: &Self) -> bool {
        let rank = |this: &Self| match this {
            Self::Refills(moves) => (0, moves.len()),
            Self::Parts(parts) => (1, parts.len()),
            Self::Returns(parts) => (2, parts.len()),
            Self::Whole => (3, 0),
        };
        rank(self) > rank(other)
    }
}

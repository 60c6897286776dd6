//! Why a variable is not there.

#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    Moved,
    /// It was a borrow of this variable, or of a temporary.
    Ended(Option<String>),
    /// It was a guard, and the cell asked for the same lock.
    Released,
    Unfinished,
    /// Its `let` was waiting for a type, and names this variable.
    Undecided(String),
    /// The statement that made it no longer compiles.
    Stale,
    Redefined(String),
    Rebuilt(String),
    WorkerEnded,
}

impl Loss {
    /// The cause and the way out, for a variable that was lost in `cell`.
    pub fn explain(&self, name: &str, cell: &str) -> (String, String) {
        let cause = match self {
            Self::Moved => format!("`{name}` was moved in {cell}"),
            Self::Ended(Some(owner)) => {
                format!("`{name}` borrowed from `{owner}`, and {cell} ended the borrow")
            }
            Self::Ended(None) => format!("`{name}` borrowed from a temporary value, which {cell} dropped"),
            Self::Released => format!("`{name}` was dropped in {cell}, which needed the lock that it held"),
            Self::Unfinished => format!("`{name}` was being moved or assigned when {cell} stopped"),
            Self::Undecided(input) => format!("`{name}` had no type yet when {cell} replaced `{input}`"),
            Self::Stale => {
                format!("`{name}` was dropped in {cell}, since the code that made it no longer compiles")
            }
            Self::Redefined(title) => format!("`{name}` was dropped in {cell}, which changed `{title}`"),
            Self::Rebuilt(krate) => format!("`{name}` was dropped in {cell}, which rebuilt `{krate}`"),
            Self::WorkerEnded => format!("`{name}` was lost when the worker ended in {cell}"),
        };
        let advice = match self {
            Self::Moved => format!("; to keep it, pass `&{name}` or `{name}.clone()`"),
            Self::Ended(_) => {
                "; to keep it, give it data of its own, as with `.to_vec()` or `move`".to_owned()
            }
            _ => String::new(),
        };
        (cause, format!("run the cell that makes `{name}` again{advice}"))
    }
}

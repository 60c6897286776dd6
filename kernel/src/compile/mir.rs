//! Reads the types of kept variables from rustc's MIR text.
//!
//! That text is no stable format. This is its only reader, and `tensorbook doctor` proves it on the
//! installed toolchain. It looks for these two lines in one function:
//!
//! ```text
//! let _7: std::marker::PhantomData<std::vec::Vec<u8>>;
//! _7 = keep_variable::<Vec<u8>>(const 3_usize, move _8) -> …;
//! ```

use std::collections::{BTreeMap, HashMap};

/// The full type of each kept binding, by its number.
pub fn kept_types(mir: &str) -> BTreeMap<usize, String> {
    // Each function declares its locals before it uses them, so the latest declaration is the right one.
    let mut locals = HashMap::new();
    let mut types = BTreeMap::new();
    for line in mir.lines().map(str::trim) {
        if let Some((local, kept_type)) = declaration(line) {
            locals.insert(local, kept_type);
        } else if let Some((local, binding)) = keep(line)
            && let Some(kept_type) = locals.get(local)
        {
            types.insert(binding, (*kept_type).to_owned());
        }
    }
    types
}

fn declaration(line: &str) -> Option<(&str, &str)> {
    let (local, declared) = line.strip_prefix("let ")?.trim_start_matches("mut ").split_once(": ")?;
    Some((local, declared.strip_prefix("std::marker::PhantomData<")?.strip_suffix(">;")?))
}

fn keep(line: &str) -> Option<(&str, usize)> {
    let (local, call) = line.split_once(" = ")?;
    let (_, arguments) = call
        .split_once("::<")
        .filter(|(name, _)| name.ends_with("keep_variable"))?
        .1
        .split_once(">(const ")?;
    Some((local, arguments.split_once("_usize")?.0.parse().ok()?))
}

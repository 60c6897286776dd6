//! Reads the types of variables from rustc's MIR text.
//!
//! That text is no stable format. This is its only reader, and `tensorbook doctor` proves it on the
//! installed toolchain. It looks for these two lines in one function:
//!
//! ```text
//! let _7: tensorbook_runtime::slot::Slot<std::vec::Vec<u8>>;
//! _7 = variable_slot::<Vec<u8>>(const 3_usize) -> …;
//! ```

use std::collections::{BTreeMap, HashMap};

/// The full type of each binding, by its number.
pub fn variable_types(mir: &str) -> BTreeMap<usize, String> {
    // Each function declares its locals before it uses them, so the latest declaration is the right one.
    let mut locals = HashMap::new();
    let mut types = BTreeMap::new();
    for line in mir.lines().map(str::trim) {
        if let Some((local, slot_type)) = declaration(line) {
            locals.insert(local, slot_type);
        } else if let Some((local, binding)) = slot(line)
            && let Some(slot_type) = locals.get(local)
        {
            types.insert(binding, (*slot_type).to_owned());
        }
    }
    types
}

fn declaration(line: &str) -> Option<(&str, &str)> {
    let (local, declared) = line.strip_prefix("let ")?.trim_start_matches("mut ").split_once(": ")?;
    Some((local, declared.split_once("Slot<")?.1.strip_suffix(">;")?))
}

fn slot(line: &str) -> Option<(&str, usize)> {
    let (local, call) = line.split_once(" = ")?;
    let (_, arguments) = call
        .split_once("::<")
        .filter(|(name, _)| name.ends_with("variable_slot"))?
        .1
        .split_once(">(const ")?;
    Some((local, arguments.split_once("_usize")?.0.parse().ok()?))
}

//! The `tensorbook` command.

fn main() {}

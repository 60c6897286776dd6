//! The cell as one plain function, after the earlier statements that made its borrows.
//!
//! Each borrower is probed where it must still be usable. If a statement ends a borrow, rustc's error names that
//! statement and the probe, and the borrower is given up there. Any other error is the user's.

use super::{Part, TRAITS, Writer, text};
use crate::cell::definitions::Definition;
use crate::cell::plan::Planned;
use crate::source::Origin;

impl Writer<'_> {
    pub(super) fn check_function(&mut self) {
        let plan = self.plan;
        self.code.glue(&format!("fn __tb_check() -> ::__tb::Flow {{\n{TRAITS}"));
        self.replay_borrows();
        let mut macros: Vec<&Definition> = Vec::new();
        for local in plan.statements.iter().flat_map(|planned| &planned.local_macros) {
            macros.extend(macros.iter().all(|other| !other.span.contains(&local.span)).then_some(local));
        }
        for (position, planned) in
            plan.statements.iter().enumerate().filter(|(_, planned)| !planned.is_deferred)
        {
            self.start(Part::Check(position));
            let start = planned.statement.span().range.start;
            let is_defined = |local: &mut &Definition| {
                !planned.is_from_earlier_cell
                    && (!self.cell.span.contains(&local.span) || local.span.range.start < start)
            };
            for local in macros.extract_if(.., is_defined).collect::<Vec<_>>() {
                self.code.append(&local.code);
            }
            self.check_statement(planned, position);
        }
        for (number, binding) in plan.bindings.iter().enumerate() {
            if binding.is_live_borrower() {
                self.probe(number);
            }
        }
        self.start(Part::Other);
        self.code.glue("loop {}\n}\n");
    }

    fn check_statement(&mut self, planned: &Planned, position: usize) {
        planned.probes[0].iter().for_each(|&number| self.probe(number));
        for &(number, _) in planned.ends.iter().filter(|(number, _)| !planned.touches(*number)) {
            let mut later = self.plan.statements[position..].iter().flat_map(|later| &later.uses);
            // A later use is a mistake, which rustc explains best if we keep out of it.
            if later.find(|used| used.binding == number).is_none_or(|used| used.is_assigned) {
                self.code.glue(&format!("::core::mem::forget(__tb_binding_{number}!());\n"));
            }
        }
        self.code.append(&text::statement(self.plan, position, self.result(), Vec::new()));
        planned.makes.iter().for_each(|&number| self.alias(number, Origin::Probe(number)));
        planned.probes[1].iter().for_each(|&number| self.probe(number));
    }

    fn probe(&mut self, number: usize) {
        self.code.push(&format!("::__tb::probe!(__tb_binding_{number}!());\n"), Origin::Probe(number));
    }
}

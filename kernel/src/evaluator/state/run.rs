//! Runs a cell that has compiled.

use super::{Notebook, Running};
use crate::cell::{self, Cell, Run, is_nameable};
use crate::evaluator::build::Built;
use crate::evaluator::failure::Failure;
use crate::protocol::{Job, Report, Stop};

impl Notebook {
    pub(super) fn run_cell(
        &mut self,
        cell: &Cell,
        built: &Built,
        running: Running,
    ) -> Result<Report, Failure> {
        let Built { plan, unit, compiled, .. } = built;
        self.units.insert(compiled.unit.clone(), unit.code.clone());
        let job = Job::Run {
            library: built.library.clone(),
            unit: compiled.unit.clone(),
            has_exports: unit.has_exports(),
            has_loops: plan.statements.iter().any(|planned| planned.statement.has_loop()),
            bindings: plan.bindings.iter().map(|binding| (binding.id, binding.name.clone())).collect(),
        };
        let report = self.run(job, running)?;
        let has_loaded = !matches!(&report.stop, Some(Stop::Panic { calls, .. }) if calls.is_empty());
        for identity in unit.exports.iter().filter(|_| has_loaded) {
            self.exporters.insert(identity.clone(), cell.span.text().to_owned());
        }

        let values =
            report.bindings.iter().enumerate().filter_map(|(number, held)| Some((number, held.as_ref()?)));
        let new_values =
            values.filter(|(number, held)| plan.bindings[*number].earlier().is_none() && !held.is_tensor);
        let type_names = new_values.map(|(number, held)| (number, held.type_name.as_str()));
        let types = self
            .compiler
            .public_types(unit.code.text(), &type_names.filter(|(_, name)| is_nameable(name)).collect());
        let run = Run {
            name: running.name,
            plan,
            definitions: &self.definitions,
            held: &report.bindings,
            types: types.inspect_err(|error| running.frontend.notice(error)).unwrap_or_default(),
            private: &built.findings.private,
            started: report.statement + 1,
            has_failed: report.stop.is_some(),
        };
        for notice in cell::record(&run, &mut self.variables) {
            running.frontend.notice(notice);
        }
        Ok(report)
    }
}

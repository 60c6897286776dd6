//! The function that runs a cell. For `let b = a + 1;` it has, in short:
//!
//! ```text
//! let a = slot_a.copy(); stand_in(0, &raw const a);
//! let flow = run(|| { let b = a + 1; slot_b.put(b); completed() });
//! forget(a);
//! ```
//!
//! rustc refuses `forget(a)` if the statement has moved `a`, and `put(b)` if `b` borrows from `a`.

use super::{Part, TRAITS, Writer, text};
use crate::cell::definitions::Definition;
use crate::cell::parse::Ending;
use crate::cell::plan::{Access, Binding, Made, Planned, Use, binding_follows};
use crate::cell::variables::is_nameable;
use crate::compile::dependencies::Tokio;
use crate::protocol::ENTRY;
use crate::source::Origin;

const RETURN_IF_STOPPED: &str = "if let ::core::result::Result::Err(_) = __tb_flow { return __tb_flow; }\n";

impl Writer<'_> {
    pub(super) fn run_function(&mut self, tokio: Option<Tokio>) {
        // The same warnings come from the function that is checked.
        self.code.glue(if self.plan.is_checked { "#[allow(warnings)] " } else { "" });
        self.code.glue(&format!("#[unsafe(no_mangle)] pub fn {ENTRY}() -> ::__tb::Flow {{\n{TRAITS}"));
        let runtime = "::__tb::singleton(|| ::tokio::runtime::Runtime::new().unwrap())";
        match tokio {
            None => {}
            Some(Tokio::Early) => self.code.glue(&format!("{runtime}.enter(|| {{\n")),
            Some(Tokio::Stable) => self.code.glue(&format!("let __tb_tokio = {runtime}.enter();\n")),
        }
        self.earlier_slots();
        (0..self.plan.statements.len()).for_each(|position| self.run_statement(position));
        self.start(Part::Other);
        self.code.glue("::core::result::Result::Ok(())");
        self.code.glue(if matches!(tokio, Some(Tokio::Early)) { "})}\n" } else { "}\n" });
    }

    fn earlier_slots(&mut self) {
        let plan = self.plan;
        let mut nameless = Vec::new();
        for (number, binding) in plan.bindings.iter().enumerate() {
            let mut uses = plan
                .statements
                .iter()
                .filter(|planned| !planned.is_deferred)
                .flat_map(|planned| &planned.uses);
            let is_used = uses.any(|used| used.binding == number && used.access != Access::Handle);
            let Some(variable) = binding.earlier().filter(|_| is_used) else { continue };
            let has_name = is_nameable(&variable.type_text) && !self.findings.private.contains(&variable.id);
            let ty = if has_name { self.type_text(variable) } else { "_".to_owned() };
            let slot = format!("let __tb_{number} = ::__tb::slot::earlier_slot::<{ty}>({number});\n");
            self.code.push(&slot, Origin::Type(variable.id));
            if !variable.is_tensor() {
                self.code.glue(&format!("__tb_{number}.verify();\n"));
            }
            nameless.extend((!has_name).then_some(number));
        }
        if !nameless.is_empty() {
            self.code.glue("::__tb::types_only! {\n");
            self.replay_types(&nameless);
            self.code.glue("}\n");
        }
    }

    fn run_statement(&mut self, position: usize) {
        let planned = &self.plan.statements[position];
        self.start(Part::Run(position));
        let start = format!("::__tb::statement::start({position});\n");
        if planned.is_deferred {
            return self.code.glue(&start);
        }
        for number in &planned.makes {
            self.code.push(
                &format!("let __tb_{number} = ::__tb::slot::variable_slot({number});\n"),
                Origin::Load(*number),
            );
        }
        if !planned.needs_closure() {
            self.code.glue(&(start + "{\n"));
            self.statement_body(planned, position, &Vec::from_iter(&planned.local_macros));
            return self.code.glue("};\n");
        }
        let (ended_after, ended_before): (Vec<usize>, Vec<usize>) =
            planned.ends.iter().map(|(number, _)| *number).partition(|number| planned.touches(*number));
        for number in ended_before {
            self.code.glue(&format!("let __tb_flow = ::__tb::slot::end({number}); {RETURN_IF_STOPPED}"));
        }
        planned
            .uses
            .iter()
            .filter(|used| used.access == Access::InPlace)
            .for_each(|used| self.set_partial(used));

        self.code.glue("let __tb_flow = ");
        self.call_with_stand_ins(planned, position);
        self.code.glue(";\n");

        for number in ended_after {
            self.code.glue(&format!("::__tb::slot::abandon({number});\n"));
        }
        for number in &planned.endangered {
            self.code.glue(&format!("if __tb_flow.is_err() {{ ::__tb::slot::abandon({number}); }}\n"));
        }
        self.code.glue(RETURN_IF_STOPPED);
    }

    fn call_with_stand_ins(&mut self, planned: &Planned, position: usize) {
        let has_own_stack = planned.has_own_stack();
        self.code.glue(if has_own_stack { "::__tb::frame::on_own_stack(|| {\n" } else { "{\n" });
        let mut macros: Vec<&Definition> = planned.local_macros.iter().collect();
        let in_place: Vec<&Use> = planned.uses.iter().filter(|used| used.access == Access::InPlace).collect();
        for &&Use { binding: number, .. } in &in_place {
            self.unbind_lifetimes(planned, number);
            let Binding { name, made, is_mutable, .. } = &self.plan.bindings[number];
            // A macro means the variable that was there when it was defined.
            let is_shadowed = |local: &mut &Definition| {
                local.mentions.contains(name)
                    && matches!(made, Made::Here(span) if binding_follows(span, &local.span))
            };
            macros.extract_if(.., is_shadowed).for_each(|local| self.code.append(&local.code));
            let mutable = if *is_mutable || has_own_stack { "mut " } else { "" };
            self.code.push(
                &format!("let {mutable}{name} = unsafe {{ __tb_{number}.copy() }};"),
                Origin::Load(number),
            );
            self.code
                .glue(&format!("::__tb::statement::stand_in({number}, &raw const {name} as *const ());\n"));
            self.code.glue("let __tb_flow = {\n");
        }
        self.statement_closure(planned, position, &macros);

        if has_own_stack {
            for used in &in_place {
                let name = &self.plan.bindings[used.binding].name;
                let refills: String = used.after.moved_parts.iter().map(|part| format!("; {part}")).collect();
                self.code.push(&format!("::__tb::probe!({name}{refills});\n"), Origin::Keep(used.binding));
            }
        }
        let run = if has_own_stack { "run_and_leave" } else { "run" };
        self.code.glue(&format!("unsafe {{ ::__tb::statement::{run}({position}, __tb_statement) }}\n"));
        for used in in_place.iter().rev() {
            self.code.glue("};");
            let name = &self.plan.bindings[used.binding].name;
            self.code.push(&format!("::core::mem::forget({name});"), Origin::Keep(used.binding));
            self.code.glue("__tb_flow\n");
        }
        self.code.glue(if has_own_stack { "})" } else { "}" });
    }

    fn statement_closure(&mut self, planned: &Planned, position: usize, macros: &[&Definition]) {
        let may_overlap = self.plan.has_pointers || self.plan.is_checked;
        self.code.glue(if may_overlap {
            "let __tb_ballast = ::__tb::statement::Ballast([0; 3]);\n"
        } else {
            ""
        });
        self.code.glue("let __tb_statement = ::__tb::statement::once(|| {\n");
        self.code.glue(if may_overlap { "let __tb_ballast = __tb_ballast;\n" } else { "" });
        for used in planned.uses.iter().filter(|used| used.access == Access::InPlace && used.after.is_whole())
        {
            let binding = &self.plan.bindings[used.binding];
            // Captured by `&`, it would count as unchanged by a write through a pointer.
            if self.plan.has_pointers && binding.is_mutable && macros.len() == planned.local_macros.len() {
                self.code.glue(&format!("let _ = &mut {};\n", binding.name));
            }
        }
        let borrowed: Vec<&Use> =
            planned.uses.iter().filter(|used| used.access == Access::Borrowed).collect();
        borrowed.iter().for_each(|used| self.take(used));
        self.code.glue(if borrowed.is_empty() { "" } else { "let __tb_flow = ::__tb::guard(|| {\n" });
        self.statement_body(planned, position, macros);
        self.code.glue("::__tb::statement::completed()\n");
        if !borrowed.is_empty() {
            self.code.glue("});\n");
            borrowed.iter().for_each(|used| self.put(used.binding, &self.plan.bindings[used.binding].name));
            self.code.glue("__tb_flow\n");
        }
        self.code.glue("});\n");
    }

    fn statement_body(&mut self, planned: &Planned, position: usize, macros: &[&Definition]) {
        let plan = self.plan;
        planned.makes.iter().for_each(|&number| self.unbind_lifetimes(planned, number));
        for used in planned.uses.iter().filter(|used| matches!(used.access, Access::Owned | Access::Moved)) {
            self.unbind_lifetimes(planned, used.binding);
            self.take(used);
        }
        for &Use { binding: number, .. } in planned.uses.iter().filter(|used| used.access == Access::Handle) {
            let handle = format!("let {} = ::__tb::slot::handle({number});\n", plan.bindings[number].name);
            self.code.push(&handle, Origin::Load(number));
        }
        let returned: Vec<&Use> = planned.uses.iter().filter(|used| used.access == Access::Owned).collect();
        // The statement may bind the same name again.
        returned.iter().for_each(|used| self.alias(used.binding, Origin::Keep(used.binding)));
        macros.iter().for_each(|local| self.code.append(&local.code));

        let is_declaration = planned.is_declaration();
        self.code.glue(if is_declaration { "::__tb::types_only! { " } else { "" });
        let refills = planned.uses.iter().flat_map(|used| text::refills(plan, position, used)).collect();
        self.code.append(&text::statement(plan, position, self.result(), refills));
        for used @ Use { binding: number, after, .. } in returned {
            let alias = format!("__tb_binding_{number}!()");
            for fields in after.moved_parts.iter().map(|part| &part[plan.bindings[*number].name.len()..]) {
                let stale = format!("unsafe {{ (&raw const (*__tb_{number}.address()){fields}).read() }}");
                self.code.push(&format!("{alias}{fields} = {stale};\n"), Origin::Keep(*number));
            }
            self.put(*number, &alias);
            self.set_partial(used);
        }
        // These come last, so that rustc refuses one that borrows from a variable which has just gone home.
        for &number in &planned.makes {
            let is_dead_on_arrival = planned.ends.iter().any(|(ended, _)| *ended == number);
            self.put(number, if is_dead_on_arrival { "()" } else { &plan.bindings[number].name });
        }
        self.code.glue(if is_declaration { "}\n" } else { "" });
        if planned.holds_temporaries() {
            self.code.glue(&format!("::__tb::frame::suspend({});\n", planned.own_binding));
        }
    }

    /// In a statement that lends, lifetimes are left to the function that is checked.
    fn unbind_lifetimes(&mut self, planned: &Planned, number: usize) {
        if planned.lends {
            self.code.glue(&format!("let __tb_{number} = ::__tb::unbounded!(__tb_{number});\n"));
        }
    }

    fn take(&mut self, Use { binding: number, before, after, .. }: &Use) {
        let Binding { name, is_mutable, .. } = &self.plan.bindings[*number];
        let declaration =
            format!("let {}{name}", if *is_mutable || !after.moved_parts.is_empty() { "mut " } else { "" });
        let value = format!("unsafe {{ __tb_{number}.take({}) }}", after.has_value);
        let line = match before.has_value {
            true => format!("{declaration} = {value};\n"),
            false => format!("{declaration}; ::__tb::types_only! {{ {name} = {value}; }}\n"),
        };
        self.code.push(&line, Origin::Load(*number));
        for part in &before.moved_parts {
            self.code.glue(&format!("::core::mem::forget({part});\n"));
        }
    }

    /// Tells the store how to drop a variable whose fields a statement has moved.
    fn set_partial(&mut self, Use { binding: number, after, .. }: &Use) {
        let Binding { name, borrows, .. } = &self.plan.bindings[*number];
        if after.moved_parts.is_empty() {
            return;
        }
        // No probe tells whether the rest of a borrower is still valid, so none of it is dropped.
        let forgotten = if *borrows { std::slice::from_ref(name) } else { &after.moved_parts };
        let forgets: String = forgotten.iter().map(|part| format!("::core::mem::forget({part});")).collect();
        self.code.push(
            &format!("unsafe {{ __tb_{number}.set_partial(|{name}| {{ {forgets} }}) }};\n"),
            Origin::Keep(*number),
        );
    }

    fn put(&mut self, number: usize, value: &str) {
        self.code.push(&format!("unsafe {{ __tb_{number}.put({value}) }};\n"), Origin::Keep(number));
    }

    /// A macro for a binding. Macros are hygienic, so it means the same variable after another takes its name.
    pub(super) fn alias(&mut self, number: usize, origin: Origin) {
        let name = &self.plan.bindings[number].name;
        self.code.push(&format!("macro_rules! __tb_binding_{number} {{ () => {{ {name} }} }}\n"), origin);
    }

    pub(super) fn result(&self) -> Option<Ending> {
        Some(self.cell.ending).filter(|_| !self.findings.shows_nothing)
    }
}

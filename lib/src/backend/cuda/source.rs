//! Makes a kernel's source: a template in `kernels/`, after the types and the formula that it is for.
//!
//! Shapes and strides are arguments, so they cause no compilation.

use std::fmt::Write;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::DType;
use crate::backend::{Fold, Operand, Updates};
use crate::formula::{Formula, Step};
use crate::layout::plan::MAX_OPERANDS;

/// The threads of a block, in every kernel.
pub(super) const THREADS: usize = 256;
pub(super) const WARP: usize = 32;

const NUMBERS: &str = include_str!("kernels/numbers.cuh");
const WALK: &str = include_str!("kernels/walk.cuh");
const PACKS: &str = include_str!("kernels/packs.cuh");
const FOLDS: &str = include_str!("kernels/folds.cuh");

/// A file in `kernels/`, with its options.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Template {
    Map(Term),
    Transpose { tile: usize },
    Reduce { term: Term, fold: Fold, by_columns: bool },
    Random { distribution: &'static str },
    Index,
    Scan { totals: bool },
    Sort,
    Updates(ByAddress<Updates>),
    Rows { function: &'static str, option: bool },
}

/// A static, known by its address.
pub(super) struct ByAddress<T: 'static>(pub &'static T);

impl<T> Clone for ByAddress<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ByAddress<T> {}

impl<T> PartialEq for ByAddress<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<T> Eq for ByAddress<T> {}

impl<T> Hash for ByAddress<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// A formula; `None` gives its only input.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Term(Option<ByAddress<Formula>>);

impl Term {
    pub fn of(formula: Option<&'static Formula>) -> Self {
        Self(formula.map(ByAddress))
    }
}

/// All that a kernel's source depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub template: Template,
    pub compute: DType,
    /// `None` for a scalar.
    pub operands: SmallVec<[Option<DType>; MAX_OPERANDS]>,
    /// The most loops in a walk.
    pub axes: usize,
}

impl Variant {
    pub fn new(template: Template, compute: DType, operands: &[Operand], rank: usize) -> Self {
        let dtype = |operand: &Operand| operand.storage().map(|_| operand.array().dtype);
        Self {
            template,
            compute,
            operands: operands.iter().map(dtype).collect(),
            axes: rank.max(1).next_multiple_of(4),
        }
    }

    /// The elements in a pack: 16 bytes of the widest array, the most that one instruction moves.
    pub fn width(&self) -> usize {
        // A reduction's output is not written in packs.
        let packed = &self.operands[usize::from(matches!(self.template, Template::Reduce { .. }))..];
        16 / packed.iter().flatten().map(|dtype| dtype.size()).fold(2, usize::max)
    }

    pub fn source(&self) -> String {
        let mut source = format!("{NUMBERS}\nusing Compute = {};\n", c_type(self.compute));
        for (at, dtype) in self.operands.iter().enumerate() {
            let _ = writeln!(source, "using Operand{at} = {};", c_type(dtype.unwrap_or(self.compute)));
        }
        let (count, axes, width) = (self.operands.len(), self.axes, self.width());
        let _ = writeln!(
            source,
            "constexpr int THREADS = {THREADS}, OPERANDS = {count}, AXES = {axes}, WIDTH = {width};"
        );
        source += WALK;
        let (options, template) = match self.template {
            Template::Map(term) => (self.evaluation(term), include_str!("kernels/map.cu")),
            Template::Transpose { tile } => {
                (format!("constexpr int TILE = {tile};"), include_str!("kernels/transpose.cu"))
            }
            Template::Reduce { term, fold, by_columns } => (
                format!(
                    "{}{FOLDS}using FOLD = {fold:?};\nconstexpr bool BY_COLUMNS = {by_columns};",
                    self.evaluation(term)
                ),
                include_str!("kernels/reduce.cu"),
            ),
            Template::Random { distribution } => {
                (format!("#define DISTRIBUTION {distribution}"), include_str!("kernels/random.cu"))
            }
            Template::Index => (String::new(), include_str!("kernels/index.cu")),
            Template::Scan { totals } => {
                (format!("constexpr bool TOTALS = {totals};"), include_str!("kernels/scan.cu"))
            }
            Template::Rows { function, option } => {
                (format!("{FOLDS}#define ROW_FUNCTION {function}<{option}>"), include_str!("kernels/rows.cu"))
            }
            Template::Updates(ByAddress(updates)) => {
                (self.updating(updates), include_str!("kernels/updates.cu"))
            }
            Template::Sort => (String::new(), include_str!("kernels/sort.cu")),
        };
        format!("{source}\n{options}\n{template}")
    }

    /// The function `formula`, the list `INPUTS` of where its parameters come from, and the code that uses them.
    fn evaluation(&self, Term(formula): Term) -> String {
        let steps = formula.map_or(&[Step::Input(0)][..], |formula| &formula.0.program.steps);
        let (function, inputs) = c_function("formula", steps);
        let inputs: Vec<_> = inputs.into_iter().map(|input| self.loader(input + 1)).collect();
        format!("{function}#define INPUTS {}\n{PACKS}", inputs.join(", "))
    }

    /// The function `update`, which changes one value of each output, and as above for all of the operands.
    fn updating(&self, updates: &Updates) -> String {
        let (mut functions, mut body) = (String::new(), String::new());
        for (at, (formula, operands)) in updates.steps.iter().enumerate() {
            let (function, inputs) = c_function(&format!("formula{at}"), &formula.program.steps);
            let arguments: Vec<_> =
                inputs.iter().map(|&input| format!("values[{}]", operands[input])).collect();
            functions += &function;
            let _ = writeln!(body, "    values[{}] = formula{at}({});", operands[0], arguments.join(", "));
        }
        let inputs: Vec<_> = (0..self.operands.len()).map(|operand| self.loader(operand)).collect();
        format!(
            "{functions}DEVICE void update(Compute* values) {{\n{body}}}\n\
             constexpr int OUTPUTS = {};\n#define INPUTS {}\n{PACKS}",
            updates.outputs,
            inputs.join(", ")
        )
    }

    /// The type in `kernels/packs.cuh` that reads an operand.
    fn loader(&self, operand: usize) -> String {
        match self.operands[operand] {
            Some(_) => format!("Array<{operand}, Operand{operand}>"),
            None => format!("Literal<{operand}>"),
        }
    }
}

/// A formula in C, and which of its inputs each parameter is.
fn c_function(name: &str, steps: &[Step]) -> (String, Vec<usize>) {
    let (mut parameters, mut inputs, mut body) = (Vec::new(), Vec::new(), String::new());
    for (at, step) in steps.iter().enumerate() {
        let value = match step {
            Step::Input(input) => {
                parameters.push(format!("Compute v{at}"));
                inputs.push(*input);
                continue;
            }
            Step::Constant(value) => {
                format!("convert<Compute>(from_bits<f64>({:#x}ull)) /* {value:?} */", value.to_bits())
            }
            Step::Apply(primitive, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|argument| format!("v{argument}")).collect();
                format!("{primitive:?}({})", arguments.join(", "))
            }
        };
        let _ = writeln!(body, "    Compute v{at} = {value};");
    }
    let (parameters, last) = (parameters.join(", "), steps.len() - 1);
    (format!("DEVICE Compute {name}({parameters}) {{\n{body}    return v{last};\n}}\n"), inputs)
}

fn c_type(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "Bool" } else { dtype.name() }
}

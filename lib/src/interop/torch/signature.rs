//! Matches arguments with the parameters of an operator or a method.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::arguments::{Arguments, Given, items};
use super::bridge::Reply;
use super::codes;
use crate::base::error::ensure;
use crate::{Error, Result, Scalar};

pub(super) struct Signature {
    /// As libtorch prints it.
    pub text: String,
    /// The name of each result, which may be empty.
    pub results: Vec<String>,
    pub parameters: Vec<Parameter>,
    /// Whether it says that any parameter is written.
    pub writes: bool,
    /// How many arguments it can be given.
    arity: RangeInclusive<usize>,
}

pub(super) struct Parameter {
    pub name: String,
    pub kind: Type,
    can_be_omitted: bool,
    is_keyword: bool,
    pub is_written: bool,
    /// The normalisations update these while training, though their signatures do not say so.
    pub is_statistics: bool,
}

pub(super) enum Type {
    Tensor,
    Scalar,
    Int,
    Float,
    Bool,
    Text,
    Device,
    /// A dtype.
    Element,
    /// An enum, given by the name of one of its values.
    Choice(&'static [&'static str]),
    Optional(Box<Type>),
    /// With how many times a lone number is repeated to fill it.
    List(Box<Type>, usize),
    /// A tuple, or a part of one, which TorchScript checks.
    Unchecked,
    /// A type that Rust cannot give, such as a generator.
    Other,
}

/// The costs of a fit. Of several overloads, the cheapest is called.
const EXACT: u32 = 0;
const CONVERTED: u32 = 1;
const REPEATED: u32 = 2;
const UNNAMED_KEYWORD: u32 = 8;

impl Type {
    fn parse(text: &str, repeats: usize) -> Self {
        if let Some(inner) = text.strip_suffix('?') {
            return Self::Optional(Box::new(Self::parse(inner, repeats)));
        }
        if let Some(item) = text.strip_suffix("[]") {
            return Self::List(Box::new(Self::parse(item, 1)), repeats);
        }
        match text {
            "Tensor" => Self::Tensor,
            "Scalar" => Self::Scalar,
            "int" | "SymInt" => Self::Int,
            "float" | "SymFloat" => Self::Float,
            "bool" | "SymBool" => Self::Bool,
            "str" => Self::Text,
            "Device" => Self::Device,
            "ScalarType" => Self::Element,
            "Layout" => Self::Choice(codes::LAYOUTS),
            "MemoryFormat" => Self::Choice(codes::MEMORY_FORMATS),
            _ if text.starts_with('(') => Self::Unchecked,
            _ => Self::Other,
        }
    }

    /// The code of an enum's value.
    pub fn code_of(&self, name: &str) -> Option<usize> {
        match self {
            Self::Element => codes::SCALAR_TYPES.iter().position(|known| *known == name),
            Self::Choice(names) => names.iter().position(|known| *known == name),
            _ => None,
        }
    }

    #[inline]
    fn cost(&self, given: Given) -> Option<u32> {
        match (self, given) {
            (Self::Tensor, Given::Tensor(_) | Given::Handle(_)) => Some(EXACT),
            _ => self.cost_of_value(given),
        }
    }

    fn cost_of_value(&self, given: Given) -> Option<u32> {
        match (self, given) {
            (_, Given::Keyword(..)) => None,
            (Self::Optional(_), Given::None) | (Self::Unchecked, _) => Some(EXACT),
            (Self::Optional(inner), _) => inner.cost(given),
            (Self::Int, Given::Scalar(Scalar::Int(_)))
            | (Self::Float, Given::Scalar(Scalar::Float(_)))
            | (Self::Bool, Given::Scalar(Scalar::Bool(_)))
            | (Self::Text, Given::Text(_))
            | (Self::Device, Given::Device(_))
            | (Self::Element, Given::DType(_)) => Some(EXACT),
            (Self::Scalar, Given::Scalar(_)) | (Self::Float, Given::Scalar(Scalar::Int(_))) => {
                Some(CONVERTED)
            }
            (Self::Device, Given::Text(_)) => Some(REPEATED),
            (_, Given::Text(name)) => self.code_of(name).map(|_| CONVERTED),
            (Self::List(item, _), Given::List(list)) => {
                items(list).try_fold(EXACT, |worst, given| Some(worst.max(item.cost(given)?)))
            }
            (Self::List(item, _), Given::Scalar(_)) => Some(item.cost(given)? + REPEATED),
            _ => None,
        }
    }
}

impl Signature {
    /// Reads what `give_signature` in bridge.h wrote.
    pub fn read(replies: &mut impl Iterator<Item = Reply>) -> Option<Self> {
        let mut reader = Reader(replies);
        reader.len()?;
        let text = reader.text()?;
        let results = (0..reader.len()?).map(|_| reader.text()).collect::<Option<_>>()?;
        let parameters: Vec<_> = (0..reader.len()?).map(|_| reader.parameter()).collect::<Option<_>>()?;
        let writes = parameters.iter().any(|parameter| parameter.is_written);
        let arity =
            parameters.iter().filter(|parameter| !parameter.can_be_omitted).count()..=parameters.len();
        Some(Self { text, results, parameters, writes, arity })
    }

    /// The cost of a call with these arguments, if they fit.
    fn cost(&self, supplied: &Supplied) -> Option<u32> {
        let (mut total, mut unused) = (0, supplied.positional.len() + supplied.keywords.len());
        self.arity.contains(&unused).then_some(())?;
        for (at, parameter) in self.parameters.iter().enumerate() {
            let Some(given) = supplied.for_parameter(at, parameter) else {
                parameter.can_be_omitted.then_some(())?;
                continue;
            };
            if parameter.is_keyword && at < supplied.positional.len() {
                // A tensor is overwritten only when asked for by name.
                (!parameter.is_written).then_some(())?;
                total += UNNAMED_KEYWORD;
            }
            total += parameter.kind.cost(given)?;
            unused -= 1;
        }
        (unused == 0).then_some(total)
    }
}

struct Reader<'a, I>(&'a mut I);

impl<I: Iterator<Item = Reply>> Reader<'_, I> {
    fn len(&mut self) -> Option<usize> {
        if let Reply::List(len) = self.0.next()? { Some(len) } else { None }
    }

    fn text(&mut self) -> Option<String> {
        if let Reply::Text(text) = self.0.next()? { Some(text) } else { None }
    }

    fn number(&mut self) -> Option<usize> {
        if let Reply::Scalar(number) = self.0.next()? { Some(number.to_i64() as usize) } else { None }
    }

    fn parameter(&mut self) -> Option<Parameter> {
        self.len()?;
        let (name, kind) = (self.text()?, Type::parse(&self.text()?, self.number()?));
        Some(Parameter {
            can_be_omitted: self.number()? != 0 || matches!(kind, Type::Optional(_)),
            is_keyword: self.number()? != 0,
            is_written: self.number()? != 0,
            is_statistics: name.starts_with("running_"),
            name,
            kind,
        })
    }
}

/// The arguments of one call.
#[derive(Default)]
pub(super) struct Supplied<'a> {
    positional: SmallVec<[Given<'a>; 6]>,
    keywords: SmallVec<[(&'a str, Given<'a>); 2]>,
}

impl<'a> Supplied<'a> {
    pub fn add(&mut self, arguments: &'a dyn Arguments) -> Result<()> {
        for given in items(arguments) {
            if let Given::Keyword(name, value) = given {
                self.keywords.push((name, value.given()));
            } else {
                ensure!(self.keywords.is_empty(), "{given:?} follows a keyword argument, so it needs a name");
                self.positional.push(given);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn for_parameter(&self, at: usize, parameter: &Parameter) -> Option<Given<'a>> {
        let by_name =
            || self.keywords.iter().find(|(name, _)| *name == parameter.name).map(|(_, given)| *given);
        self.positional.get(at).copied().or_else(by_name)
    }

    /// The first of the overloads that fit best.
    pub fn choose<'s, T: AsRef<Signature>>(&self, overloads: &'s [T]) -> Result<&'s T> {
        let mut best = None;
        for overload in overloads {
            match overload.as_ref().cost(self) {
                Some(EXACT) => return Ok(overload),
                Some(cost) if best.is_none_or(|(least, _)| cost < least) => best = Some((cost, overload)),
                _ => {}
            }
        }
        best.map(|(_, overload)| overload).ok_or_else(|| self.mismatch(overloads))
    }

    fn mismatch(&self, overloads: &[impl AsRef<Signature>]) -> Error {
        let positional = self.positional.iter().map(|given| format!("{given:?}"));
        let keywords = self.keywords.iter().map(|(name, given)| format!("({name:?}, {given:?})"));
        let given = positional.chain(keywords).collect::<Vec<_>>().join(", ");
        let forms: Vec<_> = overloads.iter().map(|overload| overload.as_ref().text.as_str()).collect();
        Error::new(format!(
            "the arguments ({given}) fit none of its forms. A keyword argument is written (\"name\", value).\n  {}",
            forms.join("\n  ")
        ))
    }
}

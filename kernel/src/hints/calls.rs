//! Python's methods, attributes and functions, and its ways to pass arguments.

use std::ops::Range;

use super::spellings::{DEFAULTS, DTYPES, FUNCTIONS, LIBTORCH, METHODS, NUMPY, SYNONYMS, has, look_up};
use super::{Cell, write};
use crate::assist::index::{Item, Kind, LIBRARY, NOTEBOOK};

const MODULES: &str = "np numpy torch F nn";

/// A call or an attribute, as Python would read it.
struct Call<'a> {
    /// The tensor before the dot, as Rust.
    receiver: Option<String>,
    /// Such as `np`, or nothing.
    module: &'a str,
    name: &'a str,
    arguments: Vec<Argument<'a>>,
    /// The token after it.
    end: usize,
}

struct Argument<'a> {
    keyword: Option<&'a str>,
    value: Range<usize>,
}

impl<'a> Cell<'a> {
    /// Help for an error with `code` at the token `at`.
    pub(super) fn call(&self, code: &str, at: usize) -> Option<String> {
        let tokens = &self.tokens;
        let enclosing = || tokens.enclosing(at).filter(|&open| tokens.text(open) == "(")?.checked_sub(1);
        let is_keyword = tokens.text(at + 1) == "=" && tokens.text(at + 2) != "=";
        // Such as `True` or `torch.float16`.
        let is_constant = has("True False", tokens.text(at))
            || (has(MODULES, tokens.text(at)) && tokens.text(self.last_of_path(at) + 1) != "(");
        let mut name = match code {
            "E0423" | "E0425" if is_keyword => enclosing()?,
            "E0423" | "E0425" => enclosing().filter(|_| is_constant).unwrap_or(at),
            "E0061" | "E0599" | "E0609" | "E0624" => at,
            "E0277" | "E0308" => enclosing()?,
            "" if has("where type", tokens.text(at)) => at,
            _ => return None,
        };
        // The error is at the start of a path such as `np.linalg.inv` or `Tensor::zeros`.
        while tokens.text(name + 1) != "(" && tokens.before(name) != "." {
            match (tokens.text(name + 1), tokens.text(name + 2)) {
                (".", _) if has(MODULES, tokens.text(name)) => name = self.last_of_path(name),
                (":", ":") => name += 3,
                _ => break,
            }
        }
        let call = self.read_call(name)?;
        let typed = tokens.slice(tokens.operand_before(call.end)..call.end);
        let is_python = has(MODULES, call.module);
        let is_missing = matches!(code, "E0599" | "E0609" | "E0624") || is_python;
        let (name, receiver) = (call.name, call.receiver.clone());
        match self.spell(call) {
            Some(spelling) if spelling.replace(['&', ' '], "") != typed.replace(['&', ' '], "") => {
                Some(write(&spelling))
            }
            Some(_) => None,
            None => match self.tensor_item(name) {
                Some(item) if code == "E0061" || is_keyword || is_python => Some(format!(
                    "Rust has no optional or keyword arguments, and this is `{}`",
                    item.signature
                )),
                None if is_missing && (is_python || self.is_about_tensors) => {
                    Some(self.missing(name, receiver))
                }
                _ => None,
            },
        }
    }

    fn last_of_path(&self, mut name: usize) -> usize {
        while self.tokens.text(name + 1) == "." {
            name += 2;
        }
        name
    }

    /// Help for a method that the library does not have.
    fn missing(&self, name: &str, receiver: Option<String>) -> String {
        let is_it = |operator: &&str| {
            *operator == name
                || ["linalg_", "fft_", "special_"]
                    .iter()
                    .any(|group| operator.strip_prefix(group) == Some(name))
        };
        let tensor = receiver.unwrap_or("x".into());
        if let Some(operator) = LIBTORCH.split(' ').find(is_it) {
            return format!(
                "libtorch has it: `torch::call(\"{operator}\", (&{tensor},))?`, with any further arguments in the tuple"
            );
        }
        let is_typo = |item: &&Item| name.len() > 4 && strsim::damerau_levenshtein(&item.name, name) == 1;
        match self.tensor_items().find(is_typo) {
            Some(item) => format!("did you mean `{}`?", item.name),
            None => format!(
                "`:doc Tensor` lists the methods. If PyTorch has `{name}`, use `torch::call(\"{name}\", (&{tensor},))?`"
            ),
        }
    }

    fn tensor_items(&self) -> impl Iterator<Item = &'a Item> {
        let members = self.names.scope(LIBRARY, "Tensor").map(|path| self.names.members(&path));
        members.into_iter().flatten().filter(|found| found.is_visible()).map(|found| found.item)
    }

    fn tensor_item(&self, name: &str) -> Option<&'a Item> {
        self.tensor_items().find(|item| item.name == name)
    }

    /// The call whose name is at `name`, if it is on a tensor or in one of Python's modules.
    fn read_call(&self, name: usize) -> Option<Call<'a>> {
        let tokens = &self.tokens;
        let mut call = self.arguments_of(name);
        let first = if tokens.before(name) == "." { tokens.operand_before(name - 1) } else { name };
        let is_module = has(MODULES, tokens.text(first))
            && self.last_of_path(first) == name
            && self.is_tensor(first + 1).is_none();
        match tokens.before(name) {
            "." if is_module => call.module = tokens.text(first),
            "." => call.receiver = Some(self.receiver(self.tensor_before(name - 1)?)),
            ":" if tokens.text(name.wrapping_sub(3)) == "Tensor" => {}
            ":" => return None,
            _ if self.names.resolve(NOTEBOOK, call.name).is_some() => return None,
            _ if tokens.text(name + 1) != "(" => return None,
            _ => {}
        }
        Some(call)
    }

    fn arguments_of(&self, name: usize) -> Call<'a> {
        let tokens = &self.tokens;
        let close = tokens.partner(name + 1).filter(|_| tokens.text(name + 1) == "(");
        let parts = close.map(|close| tokens.split(name + 2..close, ",")).unwrap_or_default();
        let argument = |part: Range<usize>| match (tokens.text(part.start + 1), tokens.text(part.start + 2)) {
            ("=", next) if next != "=" => {
                Argument { keyword: Some(tokens.text(part.start)), value: part.start + 2..part.end }
            }
            _ => Argument { keyword: None, value: part },
        };
        let arguments = parts.into_iter().filter(|part| !part.is_empty()).map(argument).collect();
        Call {
            receiver: None,
            module: "",
            name: tokens.text(name),
            arguments,
            end: close.unwrap_or(name) + 1,
        }
    }

    /// The call at `name`, on another receiver.
    pub(super) fn method_on(&self, receiver: &str, name: usize) -> Option<String> {
        self.spell(Call { receiver: Some(receiver.to_owned()), ..self.arguments_of(name) })
    }

    fn spell(&self, mut call: Call<'a>) -> Option<String> {
        let mut suffix = String::new();
        if let Some(dtype) = call.take("dtype") {
            suffix += &format!(".to({})", self.dtype(dtype, call.module)?);
        }
        if call.take("requires_grad").is_some_and(|flag| self.value(flag) == "true") {
            suffix += ".with_grad()";
        }
        if call.module == "nn" && self.names.scope(LIBRARY, &format!("nn::{}", call.name)).is_some() {
            let arguments =
                Vec::from_iter(call.arguments.iter().map(|argument| self.value(argument.value.clone())));
            return Some(format!("nn::{}::new({})", call.name, arguments.join(", ")));
        }
        if self.tensor_item(call.name).is_none() {
            call.name = look_up(SYNONYMS, call.name).unwrap_or(call.name);
        }
        let is_function = self.tensor_item(call.name).is_some_and(|item| item.kind == Kind::Function);
        if call.receiver.is_none() {
            if let Some(spelling) = self.by_table(FUNCTIONS, &call) {
                return Some(spelling + &suffix);
            } else if !is_function {
                let first = (!call.arguments.is_empty()).then(|| call.arguments.remove(0).value)?;
                // A bare `max(a, b)` may be about anything.
                if call.module.is_empty() && self.is_tensor(first.end) != Some(true) {
                    return None;
                }
                call.receiver = Some(self.receiver(first));
            }
        }
        let is_numpy = has("np numpy", call.module)
            && call.arguments.iter().all(|given| given.keyword.is_none_or(|key| key == "axis"));
        let spelling =
            self.by_table(NUMPY, &call).filter(|_| is_numpy).or_else(|| self.by_table(METHODS, &call));
        Some(spelling.or_else(|| self.by_signature(call))? + &suffix)
    }

    fn by_table(&self, table: &[(&str, usize, &str)], call: &Call) -> Option<String> {
        let (.., template) =
            table.iter().find(|(names, count, _)| has(names, call.name) && *count == call.arguments.len())?;
        let mut spelling = template.replace("{x}", call.receiver.as_deref().unwrap_or_default());
        for (number, Argument { value, .. }) in call.arguments.iter().enumerate() {
            spelling = spelling.replace(&format!("{{{number}}}"), &self.value(value.clone()));
            spelling = spelling.replace(&format!("{{&{number}}}"), &self.borrowed(value.clone()));
            if spelling.contains("{dtype}") {
                spelling = spelling.replace("{dtype}", &self.dtype(value.clone(), "np")?);
            }
        }
        Some(spelling)
    }

    /// Fits the arguments to the parameters of the library's function of that name.
    fn by_signature(&self, mut call: Call<'a>) -> Option<String> {
        let mut item = self.tensor_item(call.name)?;
        let keeps = call.take("keepdim keepdims").is_some_and(|flag| self.value(flag) == "true");
        if item.parameters.is_empty()
            && let Some(first) = call.arguments.first()
        {
            let is_operand = self.is_tensor(first.value.end) == Some(true)
                || self.tokens.text(first.value.end - 1).contains('.');
            // The first argument of `norm` is its order.
            let name = match call.name {
                "max" | "min" if is_operand => format!("{}imum", call.name),
                "norm" if first.keyword.is_none_or(|key| !has("dim axis", key)) => return None,
                name => format!("{name}_{}", if keeps { "keepdim" } else { "dim" }),
            };
            item = self.tensor_item(&name)?;
        }

        let mut arguments = Vec::new();
        for (parameter, written) in &item.parameters {
            let keywords = match parameter.as_str() {
                "dim" | "dims" => "dim dims axis axes",
                "shape" => "shape size",
                "low" => "low min",
                "high" => "high max",
                other => other,
            };
            let is_list = written.contains("Ints") && item.parameters.len() == 1 && item.name == call.name;
            if is_list && call.arguments.len() > 1 {
                let sizes = std::iter::from_fn(|| call.take_positional()).map(|size| self.value(size));
                arguments.push(format!("[{}]", sizes.collect::<Vec<_>>().join(", ")));
            } else if let Some(value) = call.take(keywords).or_else(|| call.take_positional()) {
                let is_borrowed = ["Tensor", "Operand", "&Self"].iter().any(|name| written.contains(name));
                arguments.push(if is_borrowed { self.borrowed(value) } else { self.value(value) });
            } else {
                let is_it = |row: &&(&str, &str, &str)| has(row.0, call.name) && row.1 == parameter;
                arguments.push(DEFAULTS.iter().find(is_it)?.2.to_owned());
            }
        }
        let head = call
            .receiver
            .filter(|_| item.kind == Kind::Method)
            .map_or("Tensor::".into(), |tensor| tensor + ".");
        call.arguments.is_empty().then(|| format!("{head}{}({})", item.name, arguments.join(", ")))
    }

    fn dtype(&self, value: Range<usize>, module: &str) -> Option<String> {
        let text = self.tokens.slice(value);
        let is_numpy = !text.starts_with("torch") && module != "torch";
        let dtype = match text.rsplit('.').next()?.trim_matches(['"', '\'']) {
            "float" => Some(if is_numpy { "F64" } else { "F32" }),
            "int" => Some(if is_numpy { "I64" } else { "I32" }),
            name => look_up(DTYPES, name),
        };
        dtype
            .map(|dtype| format!("DType::{dtype}"))
            .or_else(|| text.contains("DType").then(|| text.to_owned()))
    }

    /// An argument, as Rust.
    fn value(&self, value: Range<usize>) -> String {
        let (tokens, first) = (&self.tokens, value.start);
        let respelled = || {
            let last =
                value.end.checked_sub(1).filter(|_| tokens.operand_before(value.end) == value.start)?;
            let name = tokens.partner(last).unwrap_or(value.end).checked_sub(1)?;
            let is_ours = has(MODULES, tokens.text(first))
                || tokens.text(name.wrapping_sub(3)) == "Tensor"
                || (tokens.before(name) == "." && self.is_tensor(name - 1) == Some(true));
            let call = (is_ours && name > first).then(|| self.read_call(name)).flatten();
            self.spell(call.filter(|call| call.end == value.end)?)
        };
        match (tokens.slice(value.clone()), self.items(&value)) {
            ("True", _) => "true".into(),
            ("False", _) => "false".into(),
            (_, Some(items)) => {
                format!("[{}]", Vec::from_iter(items.into_iter().map(|item| self.value(item))).join(", "))
            }
            (text, None) => {
                respelled().or_else(|| self.comparison(value.clone())).unwrap_or_else(|| text.into())
            }
        }
    }

    /// The items of a list or a tuple.
    fn items(&self, value: &Range<usize>) -> Option<Vec<Range<usize>>> {
        let close = self.tokens.partner(value.start).filter(|&close| close + 1 == value.end)?;
        let mut items = self.tokens.split(value.start + 1..close, ",");
        let is_list = self.tokens.text(value.start) == "[" || items.len() > 1;
        items.retain(|item| !item.is_empty());
        is_list.then_some(items)
    }

    /// An argument that is not used up, if it is a tensor.
    pub(super) fn borrowed(&self, value: Range<usize>) -> String {
        if let Some(items) = self.items(&value) {
            return format!(
                "[{}]",
                Vec::from_iter(items.into_iter().map(|item| self.borrowed(item))).join(", ")
            );
        }
        let is_lent =
            self.tokens.text(value.start) == "&" || self.tokens.operand_after(value.start) < value.end;
        let ampersand = if !is_lent && self.is_tensor(value.end) == Some(true) { "&" } else { "" };
        format!("{ampersand}{}", self.value(value))
    }

    /// An operand that a dot can follow.
    pub(super) fn receiver(&self, value: Range<usize>) -> String {
        let bare = value.start + usize::from(self.tokens.text(value.start) == "&")..value.end;
        if self.tokens.operand_before(value.end) <= bare.start {
            return self.value(bare);
        }
        self.comparison(value.clone()).unwrap_or_else(|| format!("({})", self.value(value)))
    }
}

impl Call<'_> {
    /// Removes the argument that has one of `keywords`.
    fn take(&mut self, keywords: &str) -> Option<Range<usize>> {
        let at = self
            .arguments
            .iter()
            .position(|argument| argument.keyword.is_some_and(|key| has(keywords, key)))?;
        Some(self.arguments.remove(at).value)
    }

    fn take_positional(&mut self) -> Option<Range<usize>> {
        self.arguments.first()?.keyword.is_none().then(|| self.arguments.remove(0).value)
    }
}

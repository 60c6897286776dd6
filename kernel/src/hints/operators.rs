//! Python's operators and square brackets.

use std::ops::Range;

use super::spellings::has;
use super::{Cell, write};

const COMPARISONS: &[(&str, &str)] =
    &[("==", "eq"), ("!=", "ne"), (">=", "ge"), ("<=", "le"), (">", "gt"), ("<", "lt")];

impl Cell<'_> {
    /// Help for an error with `code`, which is empty for one of syntax, at the `marked` tokens.
    pub(super) fn operator(&self, code: &str, marked: Range<usize>) -> Option<String> {
        let (tokens, at) = (&self.tokens, marked.start);
        match code {
            "E0608" if self.is_about_tensors => self.indexing(tokens.partner(marked.end - 1)?),
            "E0614" if tokens.text(at) == "*" && tokens.before(at) == "*" => {
                let (base, exponent) =
                    (tokens.operand_before(at - 1)..at - 1, at + 1..tokens.operand_after(at + 1));
                let method = match (self.is_tensor(at - 1), tokens.slice(exponent.clone()).contains('.')) {
                    (Some(false), true) => "powf",
                    (Some(false), false) => {
                        return Some(
                            "Rust has no `**`: floats have `.powi(n)`, and integers `.pow(n)`".into(),
                        );
                    }
                    _ => "pow",
                };
                Some(write(&format!("{}.{method}({})", self.receiver(base), self.borrowed(exponent))))
            }
            "E0369" | "E0308" | "E0277" if self.is_about_tensors => {
                let operator = [at, at.wrapping_sub(1), at.wrapping_sub(2)]
                    .into_iter()
                    .find(|&at| self.comparison_at(at).is_some())?;
                let end = operator + self.comparison_at(operator)?.0.len();
                let mut start = tokens.operand_before(operator);
                while has("+ - * / % &", tokens.before(start))
                    && tokens.slice(start.saturating_sub(2)..start) != "&&"
                {
                    start = tokens.operand_before(start - 1);
                }
                let whole = start..tokens.operand_after(end);
                if has("if while", tokens.before(start)) {
                    let (left, rest) = (self.receiver(start..operator), tokens.slice(operator..whole.end));
                    return Some(write(&format!("{left}.item::<f64>() {rest}")) + ", if it has one element");
                }
                let index = tokens.enclosing(at).filter(|&open| tokens.text(open) == "[");
                index.and_then(|open| self.indexing(open)).or_else(|| Some(write(&self.comparison(whole)?)))
            }
            // `==` gives one `bool`, which has no such method.
            "E0599" | "E0610" if tokens.before(at) == "." && tokens.before(at - 1) == ")" => {
                let mask = self.comparison(tokens.partner(at - 2)? + 1..at - 2)?;
                Some(format!(
                    "`==` compares whole tensors; for each element, {}",
                    write(&self.method_on(&mask, at)?)
                ))
            }
            "" => {
                // `x @ y` can be the start of a pattern, so rustc may point to either side.
                let product = (at..=marked.end).find(|&at| tokens.text(at) == "@");
                if let Some((at, left)) = product.and_then(|at| Some((at, self.tensor_before(at)?))) {
                    let right = self.borrowed(at + 1..tokens.operand_after(at + 1));
                    return Some(write(&format!("{}.matmul({right})", self.receiver(left))));
                }
                self.indexing(tokens.enclosing(at).filter(|&bracket| tokens.text(bracket) == "[")?)
            }
            _ => None,
        }
    }

    /// The comparison whose first character is at `at`, and its method.
    fn comparison_at(&self, at: usize) -> Option<&'static (&'static str, &'static str)> {
        let rest = &self.tokens.code[self.tokens.range(at).start..];
        COMPARISONS.iter().find(|(operator, _)| rest.starts_with(operator))
    }

    /// `x.gt(0)` for `x > 0`.
    pub(super) fn comparison(&self, whole: Range<usize>) -> Option<String> {
        let is_outermost = |&at: &usize| self.tokens.enclosing(at) == self.tokens.enclosing(whole.start);
        let (at, (operator, method)) =
            whole.clone().filter(is_outermost).find_map(|at| Some((at, self.comparison_at(at)?)))?;
        let (left, right) = (whole.start..at, at + operator.len()..whole.end);
        if left
            .clone()
            .any(|end| self.tensor_before(end + 1).is_some_and(|operand| operand.start <= left.start + 1))
        {
            return Some(format!("{}.{method}({})", self.receiver(left), self.borrowed(right)));
        }
        let mirrored = match method.split_at(1) {
            ("g", rest) => format!("l{rest}"),
            ("l", rest) => format!("g{rest}"),
            _ => (*method).to_owned(),
        };
        let is_tensor = self.is_tensor(whole.end) == Some(true);
        is_tensor.then(|| format!("{}.{mirrored}({})", self.receiver(right), self.borrowed(left)))
    }

    /// Help for the square brackets that open at `open`.
    fn indexing(&self, open: usize) -> Option<String> {
        let (tokens, close) = (&self.tokens, self.tokens.partner(open)?);
        let tensor = self.receiver(self.tensor_before(open)?);
        let parts = tokens.split(open + 1..close, ",");
        let selects = |part: &Range<usize>| {
            tokens.text(part.start) == "["
                || self.comparison(part.clone()).is_some()
                || self.is_tensor(part.end) == Some(true)
        };
        let index = |part: &Range<usize>| {
            if selects(part) { self.selection(part.clone()) } else { self.slice(part.clone()) }
        };
        let indices = Vec::from_iter(parts.iter().filter(|part| !part.is_empty()).map(index)).join(", ");
        let is_assigned = tokens.text(close + 1) == "=" && tokens.text(close + 2) != "=";
        let value =
            close + 2..tokens.split(close + 2..tokens.len(), ";")[0].end.min(tokens.operand_after(close + 2));
        Some(match (parts.iter().any(selects), is_assigned) {
            (true, true) => write(&format!("{tensor}.index_put_(s![{indices}], {})", self.borrowed(value))),
            (true, false) => write(&format!("{tensor}.index(s![{indices}])")),
            (false, true) => write(&format!("{tensor}.slice(s![{indices}]).copy_({})", self.borrowed(value))),
            (false, false) if indices.contains("..") => write(&format!("{tensor}.slice(s![{indices}])")),
            (false, false) => {
                write(&format!("{tensor}.slice(s![{indices}])")) + ", and then `.item::<f32>()` for a number"
            }
        })
    }

    fn selection(&self, part: Range<usize>) -> String {
        self.comparison(part.clone()).map_or_else(|| self.borrowed(part), |mask| format!("&{mask}"))
    }

    /// `1..5;2` for `1:5:2`.
    fn slice(&self, part: Range<usize>) -> String {
        let bounds = self.tokens.split(part.clone(), ":").into_iter().map(|bound| self.tokens.slice(bound));
        match bounds.collect::<Vec<_>>()[..] {
            ["..."] => "Ellipsis".into(),
            ["None" | "np.newaxis"] => "NewAxis".into(),
            [start, end] | [start, end, ""] => format!("{start}..{end}"),
            // Here a range is written from low to high, and then walked backwards.
            [start, end, step] if step.starts_with('-') => {
                let next = |bound: &str| match bound.parse::<i64>() {
                    Ok(-1) => String::new(),
                    Ok(number) => number.saturating_add(1).to_string(),
                    Err(_) if bound.is_empty() => String::new(),
                    Err(_) => format!("{bound} + 1"),
                };
                format!("{}..{};{step}", next(end), next(start))
            }
            [start, end, step] => format!("{start}..{end};{step}"),
            _ => self.tokens.slice(part).into(),
        }
    }
}

//! Numbers in text: which of them differ only by noise.

use std::sync::LazyLock;

use regex::Regex;

use super::elements::Elements;
use super::tolerance::{Precision, Tolerance, grain};

/// A name, a version, a number, or any other character but a space.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The spaces before it.
    pub gap: usize,
}

/// The tokens of a line, and an empty one for its end.
pub fn tokens(line: &str) -> Vec<Token<'_>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"[A-Za-z_][A-Za-z_0-9]*";
        let version = r"[0-9]+(?:\.[0-9]+){2,}";
        let number = r"-?[0-9]+\.?[0-9]*(?:[eE][+-]?[0-9]+)?";
        Regex::new(&format!("{name}|{version}|{number}|[^ ]")).expect("is valid")
    });
    let (mut tokens, mut end) = (Vec::new(), 0);
    for found in TOKEN.find_iter(line) {
        tokens.push(Token { text: found.as_str(), gap: found.start() - end });
        end = found.end();
    }
    tokens.push(Token { text: "", gap: line.len() - end });
    tokens
}

impl Token<'_> {
    pub fn number(self) -> Option<f64> {
        self.text.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// A final dot may just end a sentence.
    fn is_float(self) -> bool {
        self.text.trim_end_matches('.').contains(['.', 'e', 'E'])
    }

    /// The significant digits, and the power of ten of the last.
    fn digits(self) -> (usize, i32) {
        let (mantissa, exponent) = self.text.split_once(['e', 'E']).unwrap_or((self.text, "0"));
        let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let count = mantissa.chars().filter(char::is_ascii_digit).skip_while(|&digit| digit == '0').count();
        (count, exponent.parse::<i32>().unwrap_or(0).saturating_sub(decimals as i32))
    }
}

/// A number that stands at the same place in two texts.
struct Number<'a> {
    line: usize,
    saved: Token<'a>,
    new: Token<'a>,
    values: [f64; 2],
}

/// For each pair of lines, whether they are the same but for spaces and noise.
pub fn agreeing(lines: &[[Vec<Token>; 2]], tolerance: Tolerance) -> Vec<bool> {
    let mut agrees = vec![true; lines.len()];
    // The numbers inside one pair of brackets belong together, and so do a tensor's statistics.
    let (mut group, mut depth) = (Vec::new(), 0usize);
    for (line, [saved, new]) in lines.iter().enumerate() {
        agrees[line] = saved.len() == new.len();
        let is_summary =
            ["min", "max", "mean", "std"].iter().all(|word| saved.iter().any(|token| token.text == *word));
        for (&saved, &new) in saved.iter().zip(new) {
            match (saved.number(), new.number()) {
                (Some(a), Some(b)) => group.push(Number { line, saved, new, values: [a, b] }),
                // Noise can move an element to the next bar of a printed tensor's histogram.
                _ if is_summary
                    && [saved, new]
                        .iter()
                        .all(|token| token.text.starts_with(|c| ('▁'..='█').contains(&c))) => {}
                _ => agrees[line] &= saved.text == new.text,
            }
            match saved.text {
                "[" => depth += 1,
                "]" => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 && (!is_summary || saved.text.is_empty()) {
                judge(&std::mem::take(&mut group), is_summary, tolerance, &mut agrees);
            }
        }
    }
    judge(&group, false, tolerance, &mut agrees);
    agrees
}

fn judge(group: &[Number], is_summary: bool, tolerance: Tolerance, agrees: &mut [bool]) {
    if group.iter().all(|number| number.saved.text == number.new.text) {
        return;
    }
    let [saved, new] = [0, 1].map(|side| Vec::from_iter(group.iter().map(|number| number.values[side])));
    let in_company = |precision| {
        Elements { saved: &saved, new: &new, shape: &[group.len()], precision }.allowed(Tolerance::default())
    };
    let (as_single, as_double) = (in_company(Precision::TEXT), in_company(Precision::F64));
    let largest = saved.iter().fold(0f64, |largest, value| largest.max(value.abs()));
    let most_digits =
        group.iter().filter(|number| number.saved.is_float()).map(|number| number.saved.digits().0).max();
    for (index, number) in group.iter().enumerate() {
        let [a, b] = number.values;
        let mut noise =
            as_double[index].max(number.last_digit(if is_summary { 4 } else { most_digits.unwrap_or(0) }));
        if !number.is_double() {
            noise = noise.max(as_single[index]).max(single_residue(a, b));
        }
        if is_summary {
            // A mean that cancels has the noise of the elements.
            noise = noise.max(Precision::F32.epsilon() * largest.min(1e3));
        }
        let is_close = (b - a).abs() <= tolerance.allowed(a.abs(), Precision::TEXT, noise);
        agrees[number.line] &= match (number.saved.is_float(), number.new.is_float()) {
            (true, true) => is_close,
            // Rust prints 1.0 as `1`, so `0.99999994` may be its noise. But `1` for `1.0` is a change of type.
            (true, false) | (false, true) => a != b && is_close,
            (false, false) => {
                let unsigned = |token: Token| token.text.trim_start_matches('-').to_owned();
                a == b && unsigned(number.saved) == unsigned(number.new)
            }
        };
    }
}

/// Whether two numbers that stand alone differ only by noise.
pub fn is_close(saved: f64, new: f64, tolerance: Tolerance) -> bool {
    let noise = (Precision::TEXT.rtol * saved.abs()).max(Precision::F64.residue(grain(saved, new)));
    (new - saved).abs()
        <= tolerance.allowed(saved.abs(), Precision::TEXT, noise.max(single_residue(saved, new)))
}

/// The noise of a sum that cancelled, if both numbers are `f32`s in their shortest or their full spelling.
fn single_residue(saved: f64, new: f64) -> f64 {
    let single = |x: f64| {
        Some(x as f32).filter(|&single| f64::from(single) == x || single.to_string().parse() == Ok(x))
    };
    match (single(saved), single(new)) {
        (Some(saved), Some(new)) => Precision::F32.residue(grain(saved.into(), new.into())),
        _ => 0.0,
    }
}

impl Number<'_> {
    /// Such as a timestamp, which has more digits than an `f32` of its size.
    fn is_double(&self) -> bool {
        let [a, b] = self.values;
        a.abs() > 1e7 && self.saved.digits().0 > 9 && [a, b].iter().any(|&x| f64::from(x as f32) != x)
    }

    /// The step of a last digit that rounds the other way. In a number with few digits, such as an accuracy of
    /// 0.97, that is a change, unless its array is printed to `most_digits` of which that is a small part.
    fn last_digit(&self, most_digits: usize) -> f64 {
        let ((saved_digits, saved_last), (new_digits, new_last)) = (self.saved.digits(), self.new.digits());
        let has_exponent = self.saved.text.contains(['e', 'E']);
        // Trailing zeros may have been left out.
        let is_aligned = saved_last.abs_diff(new_last) <= 1 && self.saved.is_float() && self.new.is_float();
        let digits = saved_digits.max(new_digits).max(if has_exponent { 0 } else { most_digits });
        let last = saved_last.min(new_last);
        if is_aligned && digits >= 4 && (last <= -3 || has_exponent) { 1.001 * 10f64.powi(last) } else { 0.0 }
    }
}

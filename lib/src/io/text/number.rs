//! Numbers as people and spreadsheets write them.

/// What stands for a missing value, in any letter case.
const MISSING: &[&str] = &["", "na", "n/a", "#n/a", "null", "none", "<na>", "?"];
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];
/// These only ever group digits.
const GROUPERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// The value of a trimmed field whose decimal mark is `decimal`. A missing one is NaN.
pub(super) fn parse(field: &str, decimal: char) -> Option<f64> {
    if (decimal == '.' || !field.contains('.'))
        && let Ok(number) = field.parse()
    {
        return Some(number);
    }
    if is_missing(field) {
        return Some(f64::NAN);
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(field)) {
        return Some(truth as f64);
    }
    let Dressed { sign, digits, exponent } = undress(field);
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let whole = ungroup(whole, if decimal == '.' { ',' } else { '.' })?;
    let point = if digits.contains(decimal) { "." } else { "" };
    format!("{sign}{whole}{point}{fraction}{exponent}").parse().ok()
}

pub(super) fn is_missing(field: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(field))
}

pub(super) fn is_number(field: &str) -> bool {
    parse(field, '.').or_else(|| parse(field, ',')).is_some()
}

/// Whether it is meant as a value, even if it is none, such as `12 kg`.
pub(super) fn looks_like_value(field: &str) -> bool {
    is_spreadsheet_error(field)
        || undress(field).digits.trim_start_matches(['.', ',']).starts_with(char::is_numeric)
}

pub(super) fn is_spreadsheet_error(text: &str) -> bool {
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
        .iter()
        .any(|error| text.starts_with(error))
}

/// What a field says about the decimal mark.
pub(super) enum Evidence {
    None,
    Mark(char),
    /// As in `1,234`.
    Ambiguous,
}

pub(super) fn evidence(field: &str) -> Evidence {
    if !field.contains(['.', ',']) {
        return Evidence::None;
    }
    match (parse(field, '.'), parse(field, ',')) {
        (Some(_), Some(_)) => Evidence::Ambiguous,
        (Some(_), None) => Evidence::Mark('.'),
        (None, Some(_)) => Evidence::Mark(','),
        (None, None) => Evidence::None,
    }
}

struct Dressed<'a> {
    sign: &'static str,
    digits: &'a str,
    exponent: &'static str,
}

/// Takes off a currency, a percent sign, and a minus in any of its spellings.
fn undress(field: &str) -> Dressed<'_> {
    let is_trim = |letter: char| letter.is_whitespace() || CURRENCIES.contains(&letter);
    let field = field.trim_matches(is_trim);
    let negated = field.strip_prefix(['-', '−']).or_else(|| field.strip_prefix('(')?.strip_suffix(')'));
    let unsigned = negated.or_else(|| field.strip_prefix('+')).unwrap_or(field);
    let percent = unsigned.strip_suffix('%');
    Dressed {
        sign: if negated.is_some() { "-" } else { "+" },
        digits: percent.unwrap_or(unsigned).trim_matches(is_trim),
        exponent: if percent.is_some() { "e-2" } else { "" },
    }
}

/// `1,234,567` without its marks, provided that they stand between groups of three.
fn ungroup(whole: &str, mark: char) -> Option<String> {
    let groups: Vec<_> = whole.split(|letter| letter == mark || GROUPERS.contains(&letter)).collect();
    let [first, rest @ ..] = groups.as_slice() else { return None };
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.iter().all(|group| group.len() == 3 && is_digits(group));
    (rest.is_empty() || is_grouped).then(|| groups.concat())
}

//! JSON, whatever its key order: floats within the tolerance, strings as text, the rest exactly.

use std::collections::BTreeSet;

use serde_json::Value;

use super::printed::is_close;
use super::{Comparer, joined, shortened};

impl Comparer<'_> {
    pub(super) fn json(&self, path: &str, saved: &Value, new: &Value) -> Option<String> {
        match (saved, new) {
            _ if saved == new => None,
            (Value::Object(saved_fields), Value::Object(new_fields)) => {
                let keys = BTreeSet::from_iter(saved_fields.keys().chain(new_fields.keys()));
                joined(
                    keys.into_iter()
                        .filter_map(|key| self.json(&format!("{path}.{key}"), &saved[key], &new[key])),
                )
            }
            (Value::Array(saved), Value::Array(new)) if saved.len() == new.len() => {
                let pairs = saved.iter().zip(new).enumerate();
                joined(
                    pairs.filter_map(|(index, (saved, new))| {
                        self.json(&format!("{path}[{index}]"), saved, new)
                    }),
                )
            }
            (Value::String(saved), Value::String(new)) => {
                Some(format!("{path}:\n{}", self.text(saved, new)?))
            }
            // A browser saves 1.0 as 1, so one float of the two is enough.
            (Value::Number(a), Value::Number(b))
                if (a.is_f64() || b.is_f64()) && is_close(float(saved), float(new), self.tolerance) =>
            {
                None
            }
            _ => Some(change(path, saved, new)),
        }
    }
}

/// NaN for what is not a number, so that it is close to nothing.
pub fn float(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn change(what: &str, saved: &Value, new: &Value) -> String {
    let [saved, new] = [saved, new].map(|value| shortened(&value.to_string(), 200));
    format!("{what} was {saved}, and is now {new}")
}

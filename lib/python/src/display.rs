//! The displays, as the dictionaries of MIME types that IPython takes.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tensorbook::host::Bundle;
use tensorbook::prelude::*;
use tensorbook::render::{Card, show_named};

use crate::raising;
use crate::tensor::PyTensor;

/// A card with options is a table up to this many elements, and a heatmap above.
const LARGEST_TABLE: usize = 256;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    title: Option<String>,
    row_labels: Option<Vec<String>>,
    col_labels: Option<Vec<String>>,
    precision: Option<usize>,
}

/// Sets each option of a builder that has a value.
macro_rules! with {
    ($builder:expr, $options:expr, $($option:ident),+) => {{
        let mut builder = $builder;
        $(if let Some(value) = $options.$option {
            builder = builder.$option(value);
        })+
        builder
    }};
}

pub fn forms(py: Python<'_>, show: impl FnOnce() -> PyResult<Bundle>) -> PyResult<Bound<'_, PyDict>> {
    let forms = PyDict::new(py);
    for (mime, content) in raising(show)?.forms {
        match mime.ends_with("json") {
            true => forms.set_item(mime, py.import("json")?.call_method1("loads", (content,))?)?,
            false => forms.set_item(mime, content)?,
        }
    }
    Ok(forms)
}

#[pyfunction]
pub fn render<'py>(
    py: Python<'py>,
    tensor: &PyTensor,
    kind: &str,
    options: Options,
) -> PyResult<Bound<'py, PyDict>> {
    let tensor = &tensor.0;
    let has_grid_options =
        options.row_labels.is_some() || options.col_labels.is_some() || options.precision.is_some();
    let card =
        |card: Card, options: Options| with!(card, options, title, row_labels, col_labels, precision).show();
    forms(py, || match kind {
        "card" if !has_grid_options && options.title.is_none() => Ok(tensor.show()),
        "card" if tensor.numel() > LARGEST_TABLE => Ok(card(tensor.heatmap(), options)),
        "card" | "table" => Ok(card(tensor.table(), options)),
        "heatmap" => Ok(card(tensor.heatmap(), options)),
        "image" | "hist" | "plot" if has_grid_options => {
            Err(PyValueError::new_err("labels and precision are for a card, a table or a heatmap"))
        }
        "image" => Ok(with!(tensor.image(), options, title).show()),
        "hist" => Ok(with!(tensor.hist(), options, title).show()),
        "plot" => Ok(with!(tensor.plot(), options, title).show()),
        _ => Err(PyValueError::new_err(format!(
            "kind must be card, table, heatmap, image, hist or plot, not {kind:?}"
        ))),
    })
}

#[pyfunction]
pub fn render_named<'py>(
    py: Python<'py>,
    tensors: Vec<(String, PyRef<PyTensor>)>,
) -> PyResult<Bound<'py, PyDict>> {
    let named: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), &tensor.0)).collect();
    forms(py, || Ok(show_named(&named)))
}

#[pyfunction]
pub fn render_explanation<'py>(
    py: Python<'py>,
    tensor: &PyTensor,
    others: Vec<PyRef<PyTensor>>,
    reshape: Option<Vec<isize>>,
) -> PyResult<Bound<'py, PyDict>> {
    forms(py, || {
        let explanation = others.iter().fold(tensor.0.explain(), |all, other| all.with(&other.0));
        Ok(reshape.into_iter().fold(explanation, |all, shape| all.reshape(shape)).show())
    })
}

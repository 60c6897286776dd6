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
    annotate: Option<Vec<String>>,
    labels: Option<Vec<String>>,
    x_label: Option<String>,
    y_label: Option<String>,
    size: Option<(usize, usize)>,
    scale_each: bool,
}

impl Options {
    /// Each option's name, whether it is set, and the kinds of display that take it.
    fn uses(&self) -> [(&'static str, bool, &'static [&'static str]); 6] {
        const GRIDS: &[&str] = &["card", "table", "heatmap"];
        const DRAWINGS: &[&str] = &["card", "heatmap", "image", "hist", "plot", "bar", "scatter"];
        [
            ("row_labels or col_labels", self.row_labels.is_some() || self.col_labels.is_some(), GRIDS),
            ("precision", self.precision.is_some(), GRIDS),
            ("annotate", self.annotate.is_some(), &["card", "heatmap"]),
            ("labels", self.labels.is_some(), &["image", "plot", "bar", "scatter"]),
            ("scale_each", self.scale_each, &["card", "heatmap", "image"]),
            (
                "x_label, y_label or size",
                self.x_label.is_some() || self.y_label.is_some() || self.size.is_some(),
                DRAWINGS,
            ),
        ]
    }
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

/// As `with`, and also the options that all drawings have.
macro_rules! drawing {
    ($builder:expr, $options:expr $(, $option:ident)*) => {{
        let mut builder = with!($builder, $options, title $(, $option)*);
        if let Some(label) = &$options.x_label {
            builder = builder.x_label(label);
        }
        if let Some(label) = &$options.y_label {
            builder = builder.y_label(label);
        }
        if let Some((width, height)) = $options.size {
            builder = builder.size(width, height);
        }
        builder.show()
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
    let set: Vec<_> = options.uses().into_iter().filter(|(_, is_set, _)| *is_set).collect();
    if let Some((name, _, kinds)) = set.iter().find(|(.., kinds)| !kinds.contains(&kind)) {
        return Err(PyValueError::new_err(format!(
            "{name} is for the kinds {}, not {kind:?}",
            kinds.join(", ")
        )));
    }
    let card = |card: Card, options: Options| {
        let card = if options.scale_each { card.scale_each() } else { card };
        drawing!(card, options, row_labels, col_labels, precision, annotate)
    };
    forms(py, || match kind {
        "card" if set.is_empty() && options.title.is_none() => Ok(tensor.show()),
        "card" if tensor.numel() > LARGEST_TABLE => Ok(card(tensor.heatmap(), options)),
        "card" | "table" => Ok(card(tensor.table(), options)),
        "heatmap" => Ok(card(tensor.heatmap(), options)),
        "image" if options.scale_each => Ok(drawing!(tensor.image().scale_each(), options, labels)),
        "image" => Ok(drawing!(tensor.image(), options, labels)),
        "hist" => Ok(drawing!(tensor.hist(), options)),
        "plot" => Ok(drawing!(tensor.plot(), options, labels)),
        "bar" => Ok(drawing!(tensor.bar_plot(), options, labels)),
        "scatter" => match *tensor.shape() {
            [_, 2] => Ok(drawing!(tensor.select(1, 0).scatter_plot(&tensor.select(1, 1)), options, labels)),
            _ => {
                Err(PyValueError::new_err(format!("a scatter needs shape [N, 2], not {:?}", tensor.shape())))
            }
        },
        _ => Err(PyValueError::new_err(format!(
            "kind must be card, table, heatmap, image, hist, plot, bar or scatter, not {kind:?}"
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

//! How tensors look: in a notebook, in a terminal and in a file.
//!
//! A tensor shows itself as a card. [`Tensor::table`](crate::Tensor::table), `heatmap`, `image`, `hist`,
//! `plot`, `scatter_plot`, `explain` and `diff_with` return values that show themselves too, and take
//! options.
//!
//! ```
//! use tensorbook::prelude::*;
//!
//! let scores = Tensor::new([[0.9f32, 0.1], [0.25, 0.75]]);
//! let table = scores.table().title("Confusion").row_labels(["cat", "dog"]).precision(2);
//! assert!(table.to_string().contains("dog  0.25  0.75"));
//! ```

#[macro_use]
mod displays;
mod draw;
mod live;
mod summary;
mod widgets;

pub use displays::card::Card;
pub use displays::devices::DeviceTable;
pub use displays::diff::Diff;
pub use displays::exercise::{Answer, Exercise, TODO, Unanswered};
pub use displays::explain::Explain;
pub use displays::graph::Graph;
pub use displays::grid::{PlotGrid, plot_grid};
pub use displays::group::show_named;
pub use displays::hist::Hist;
pub use displays::image::Image;
pub use displays::module::show_module;
pub use displays::plot::Plot;
pub use displays::profile::{Profile, ProfiledOp, profile};
pub use displays::text::{PrintOptions, print_options, set_print_options};
pub use displays::timeline::{Timeline, timeline};
pub use draw::color::Colormap;
#[doc(hidden)]
pub use live::flush_live;
pub use live::handle::{DisplayHandle, Displayable, display};
pub use live::plot::LivePlot;
pub use live::progress::{Progress, progress};
pub use summary::record::TENSOR_MIME;
pub use widgets::interact::interact;
#[doc(hidden)]
pub use widgets::receive_comms;
pub use widgets::{SliderValue, Ui};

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
mod page;

mod card;
mod chart;
mod color;
mod devices;
mod diff;
mod excerpt;
mod exercise;
mod explain;
mod group;
mod heatmap;
mod hist;
mod html;
mod image;
mod listing;
mod live;
mod live_plot;
mod number;
mod picture;
mod plot;
mod pool;
mod progress;
mod readers;
mod record;
mod remote;
mod scan;
mod source;
mod stats;
mod summary;
mod table;
mod text;
mod timeline;

pub use card::Card;
pub use color::Colormap;
pub use devices::DeviceTable;
pub use diff::Diff;
pub use exercise::{Answer, Exercise, TODO, Unanswered};
pub use explain::Explain;
pub use group::show_named;
pub use hist::Hist;
pub use image::Image;
pub(crate) use listing::{show_listing, with_note};
pub use live::{DisplayHandle, Displayable, display};
pub use live_plot::{LivePlot, flush_live};
pub use plot::Plot;
pub use progress::{Progress, progress};
pub use record::TENSOR_MIME;
pub use text::{PrintOptions, print_options, set_print_options};
pub use timeline::{Timeline, timeline};

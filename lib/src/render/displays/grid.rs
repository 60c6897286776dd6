//! Several plots as one figure.

use super::page::{Page, Render, checked_size};
use crate::render::draw::picture::Picture;

/// The width that the columns share, unless the user sizes them.
const WIDTH: f64 = 720.0;
const MAX_PANELS: usize = 16;

/// Plots, histograms, heatmaps and images in rows and columns. Made by [`plot_grid`].
#[must_use = "a display shows as a cell's last expression, or through `display`"]
pub struct PlotGrid {
    panels: Vec<Box<dyn Render>>,
    title: Option<String>,
    columns: Option<usize>,
    size: Option<(f64, f64)>,
}

/// Sets up to 16 pictures in a grid, which shows and saves as one.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let x = Tensor::linspace(0.0, 3.0, 50);
/// let figure = plot_grid([x.sin().plot().title("sin"), x.cos().plot().title("cos")]).with(x.hist()).columns(3);
/// assert!(figure.to_string().contains("cos\n50 points"));
/// ```
#[track_caller]
pub fn plot_grid(panels: impl IntoIterator<Item: Render + 'static>) -> PlotGrid {
    let mut grid = PlotGrid { panels: Vec::new(), title: None, columns: None, size: None };
    for panel in panels {
        grid = grid.with(panel);
    }
    grid
}

builder!(PlotGrid);

impl PlotGrid {
    /// Adds a panel, which may be of another kind than the rest.
    #[track_caller]
    pub fn with(mut self, panel: impl Render + 'static) -> Self {
        assert!(self.panels.len() < MAX_PANELS, "plot_grid: a grid holds at most {MAX_PANELS} panels");
        self.panels.push(Box::new(panel));
        self
    }

    /// Sets how many panels are in a row. Otherwise the grid is about square.
    #[track_caller]
    pub fn columns(self, columns: usize) -> Self {
        assert!(columns > 0, "columns: expected at least 1");
        Self { columns: Some(columns), ..self }
    }

    /// Sets the width and height in pixels of each panel that has no size of its own.
    #[track_caller]
    pub fn size(self, width: usize, height: usize) -> Self {
        Self { size: Some(checked_size(width, height)), ..self }
    }
}

impl Render for PlotGrid {
    fn page(&self, room: usize) -> Page {
        let count = self.panels.len().max(1);
        let across = self.columns.unwrap_or((count as f64).sqrt().ceil() as usize).min(count);
        let width = (WIDTH / across as f64).floor().clamp(200.0, 560.0);
        let size = self.size.unwrap_or((width, (width * 0.6).round().clamp(150.0, 280.0)));

        let mut page = Page { view: "grid", title: self.title.clone(), ..Page::default() };
        let (mut pictures, mut texts, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for (place, panel) in self.panels.iter().enumerate() {
            let mut part = panel.panel(room / count, size);
            let name = part.title.clone().unwrap_or_else(|| format!("Panel {}", place + 1));
            if part.picture.is_none() {
                part.notes.push("This is not a picture: use heatmap(), plot(), hist() or image().".into());
            }
            pictures.push(part.figure().unwrap_or_default());
            notes.extend(part.notes.iter().map(|note| format!("{name}: {note}")));
            texts.push(part.text);
            page.labels.push(part.view.to_owned());
            page.labels.extend(part.labels);
            page.records.extend(part.records);
        }
        page.labels.push(format!("columns: {across}"));
        let picture = Picture::grid(&pictures, across);
        page.html = picture.block("plots");
        page.html.extend(notes.iter().map(|note| crate::render::draw::html::note(note)));
        (page.text, page.picture) = (texts.join("\n\n"), Some(picture));
        page.framed()
    }
}

//! The card: a tensor's facts above its values, as a table or a heatmap.

use super::heatmap;
use super::page::{AxisLabels, Page, Render, checked_range, describe_size, fit};
use super::table::{self, CELL_BYTES, Labels};
use super::text;
use crate::Tensor;
use crate::base::host::{Bundle, Show};
use crate::render::draw::color::{Colormap, Scale};
use crate::render::draw::html::{self, clip_label};
use crate::render::draw::number::Format;
use crate::render::draw::picture::Picture;
use crate::render::summary::excerpt::{Excerpt, Stack, with_gaps};
use crate::render::summary::facts::{Names, Summary};
use crate::render::summary::record::{Detail, record};

/// A tensor as a table or a heatmap, with options. Made by [`Tensor::table`] and [`Tensor::heatmap`].
#[must_use = "a display shows as a cell's last expression, or through `display`"]
pub struct Card {
    tensor: Tensor,
    title: Option<String>,
    look: Look,
}

/// How the values of a card are drawn.
#[derive(Clone, Default)]
pub(crate) struct Look {
    /// `None` chooses by size.
    form: Option<Form>,
    pub labels: Labels,
    /// Whether a vector is drawn as a column.
    upright: bool,
    colormap: Option<Colormap>,
    range: Option<(f64, f64)>,
    precision: Option<usize>,
    /// The rest is for heatmaps alone.
    words: Option<Words>,
    pub scale_each: bool,
    pub axes: AxisLabels,
    pub size: Option<(f64, f64)>,
    /// The room that it has as one of several.
    pub bounds: Option<(f64, f64)>,
}

/// What is written in a heatmap's cells.
#[derive(Clone)]
enum Words {
    Given(Vec<String>),
    Values,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Table,
    Corners,
    Heatmap,
}

impl Tensor {
    /// The values as a coloured table. A large tensor keeps its first and last rows and columns.
    pub fn table(&self) -> Card {
        Card::new(self, Form::Table)
    }

    /// The values as a heatmap. Leading axes become facets on one colour scale.
    pub fn heatmap(&self) -> Card {
        Card::new(self, Form::Heatmap)
    }
}

builder!(Card);
drawing_options!(Card, look);

impl Card {
    fn new(tensor: &Tensor, form: Form) -> Self {
        Self {
            tensor: tensor.shallow_clone(),
            title: None,
            look: Look { form: Some(form), ..Look::default() },
        }
    }

    /// Names the rows: one label for each index of the second last axis. A vector becomes a column.
    #[track_caller]
    pub fn row_labels(mut self, labels: impl IntoIterator<Item: ToString>) -> Self {
        self.look.labels.rows = labels.into_iter().map(|label| label.to_string()).collect();
        self.look.upright = self.tensor.ndim() == 1 && self.look.labels.rows.len() != 1;
        self.check_labels("row_labels", |labels, stack| (labels.rows.len(), stack.rows))
    }

    /// Names the columns: one label for each index of the last axis.
    #[track_caller]
    pub fn col_labels(mut self, labels: impl IntoIterator<Item: ToString>) -> Self {
        self.look.labels.cols = labels.into_iter().map(|label| label.to_string()).collect();
        self.check_labels("col_labels", |labels, stack| (labels.cols.len(), stack.cols))
    }

    #[track_caller]
    fn check_labels(self, method: &str, counts: fn(&Labels, Stack) -> (usize, usize)) -> Self {
        let shape = self.tensor.shape();
        let (given, needed) = counts(&self.look.labels, Stack::new(self.look.drawn(&self.tensor).dims()));
        assert!(
            given == needed,
            "{method}: got {given} labels, but a tensor of shape {shape:?} needs {needed}"
        );
        self
    }

    /// Writes a word in each cell of a heatmap: one for each element, in row-major order.
    #[track_caller]
    pub fn annotate(self, words: impl IntoIterator<Item: ToString>) -> Self {
        self.annotated(words.into_iter().map(|word| word.to_string()).collect())
    }

    #[track_caller]
    fn annotated(mut self, words: Vec<String>) -> Self {
        let (given, shape, needed) = (words.len(), self.tensor.dims(), self.tensor.numel());
        assert!(
            given == needed,
            "annotate: got {given} words, but a tensor of shape {shape:?} needs {needed}"
        );
        self.look.words = Some(Words::Given(words.iter().map(|word| clip_label(word)).collect()));
        self
    }

    /// Writes its value in each cell of a heatmap.
    pub fn annotate_values(mut self) -> Self {
        self.look.words = Some(Words::Values);
        self
    }

    /// Spreads the colours of each facet of a heatmap over its own range.
    pub fn scale_each(mut self) -> Self {
        self.look.scale_each = true;
        self
    }

    /// Sets the colour map.
    pub fn colormap(mut self, colormap: Colormap) -> Self {
        self.look.colormap = Some(colormap);
        self
    }

    /// Sets the values at the two ends of the colour map. Values beyond take the colour of the nearer end.
    #[track_caller]
    pub fn range(mut self, low: impl Into<f64>, high: impl Into<f64>) -> Self {
        self.look.range = Some(checked_range(low.into(), high.into()));
        self
    }

    /// Sets the digits after the point.
    pub fn precision(mut self, digits: usize) -> Self {
        self.look.precision = Some(digits);
        self
    }
}

impl Look {
    /// The tensor in the shape in which it is drawn.
    fn drawn(&self, tensor: &Tensor) -> Tensor {
        if self.upright { tensor.detach().unsqueeze(1) } else { tensor.shallow_clone() }
    }

    fn has_heatmap_options(&self) -> bool {
        self.words.is_some() || self.scale_each || self.size.is_some() || !self.axes.described().is_empty()
    }

    fn form(&self) -> Option<Form> {
        if self.has_heatmap_options() { Some(Form::Heatmap) } else { self.form }
    }

    /// The word for each element, if any are wanted. `None` if there would be more than `most`.
    pub fn words(&self, summary: &Summary, most: usize) -> Option<Vec<String>> {
        match &self.words {
            None => Some(Vec::new()),
            Some(_) if summary.tensor().numel() > most => None,
            Some(Words::Given(words)) => Some(words.clone()),
            Some(Words::Values) => {
                let values = summary.source.values(&Excerpt::whole(summary.tensor().dims()).indices());
                let format = Format::new(&values, self.precision.or(text::print_options().precision));
                Some(values.into_iter().map(|value| format.spell(value)).collect())
            }
        }
    }

    fn page(&self, tensor: &Tensor, title: Option<String>, room: usize) -> Page {
        let summary = Summary::for_card(tensor);
        let memory = self.form.is_none();
        let head = summary.html(memory);
        let scale = summary.scale(self.colormap, self.range);
        let column = self.upright.then(|| Summary::new(&self.drawn(tensor), Names::default()));
        let (mut look, drawn) = (self.clone(), column.as_ref().unwrap_or(&summary));
        if self.upright && self.labels.cols.is_empty() {
            look.labels.cols.push(summary.names.own.clone().unwrap_or_default());
        }
        let (body, drawing) = look.body(drawn, &scale, room.saturating_sub(head.len() + 400));
        let (picture, notes) = drawing.unzip();
        let mut values = text::values(&drawn.source, &look.labels, self.precision);
        if let Some(Words::Given(words)) = &self.words
            && (1..=text::print_options().threshold).contains(&words.len())
        {
            values += &format!(
                "\n{}",
                text::grid(&Excerpt::whole(drawn.tensor().dims()), &look.labels, words.clone())
            );
        }
        let page = Page {
            view: match self.form() {
                None => "card",
                Some(Form::Table | Form::Corners) => "table",
                Some(Form::Heatmap) => "heatmap",
            },
            title,
            text: format!("{}\n{values}", summary.text(memory)),
            html: head + &body,
            labels: [self.described(), self.heatmap_options()].concat(),
            records: vec![record(&summary, Detail::Full)],
            picture,
            notes: notes.unwrap_or_default(),
        };
        page.framed()
    }

    fn described(&self) -> Vec<String> {
        let options = [
            self.colormap.map(|map| format!("colormap {map:?}")),
            self.precision.map(|digits| format!("precision {digits}")),
            self.range.map(super::page::describe_range),
        ];
        let rows = self.labels.rows.iter().map(|label| format!("row: {label}"));
        let columns = self.labels.cols.iter().map(|label| format!("column: {label}"));
        rows.chain(columns).chain(options.into_iter().flatten()).collect()
    }

    /// As labels of the machine-readable form.
    fn heatmap_options(&self) -> Vec<String> {
        let mut labels = match &self.words {
            None => Vec::new(),
            Some(Words::Values) => vec!["words: the values".into()],
            Some(Words::Given(words)) => words.iter().map(|word| format!("word: {word}")).collect(),
        };
        labels.extend(self.scale_each.then(|| "scale: each".into()));
        labels.extend(self.size.map(describe_size).into_iter().chain(self.axes.described()));
        labels
    }

    /// The values in HTML, and the heatmap with its notes if that is what they became.
    pub fn body(
        &self,
        summary: &Summary,
        scale: &Scale,
        room: usize,
    ) -> (String, Option<(Picture, Vec<String>)>) {
        let tensor = summary.tensor();
        if tensor.numel() == 0 {
            return (html::note("No elements."), None);
        }
        let part = |cells, rows, cols| {
            let excerpt = Excerpt::new(tensor.dims(), cells, rows, cols);
            let (count, usual) = (excerpt.stack.facets(), excerpt.facets.iter().flatten().copied());
            let facets = with_gaps(summary.slices_to_show(count, usual.clone().count(), usual), count);
            Excerpt { facets, ..excerpt }
        };
        let table = |excerpt| table::values(&summary.source, &excerpt, &self.labels, scale, self.precision);
        let corners = |room: usize| table(part((room / CELL_BYTES / 4).min(72), 6, 6));
        let make = |room: usize| match self.form().unwrap_or_else(|| choose_form(summary, room)) {
            Form::Table if tensor.numel() <= room / CELL_BYTES => {
                (table(Excerpt::whole(tensor.dims())), None)
            }
            Form::Table => (
                table(part((room / CELL_BYTES).min(400), 20, if tensor.ndim() == 1 { 99 } else { 12 })),
                None,
            ),
            Form::Corners => (corners(room), None),
            Form::Heatmap => {
                let corners = html::folded("values", &corners(room));
                let (drawn, drawing) = self.heatmap(summary, scale, room.saturating_sub(corners.len()));
                (drawn + &corners, Some(drawing))
            }
        };
        fit(room, |(html, _)| html.len(), make)
    }

    /// One heatmap with its notes. A complex tensor has one of its sizes and one of its phases.
    fn heatmap(&self, summary: &Summary, scale: &Scale, room: usize) -> (String, (Picture, Vec<String>)) {
        let phases = summary.source.phases();
        let room = if phases.is_some() { room / 2 } else { room };
        let (picture, notes) = heatmap::draw(summary, self, scale, room);
        let small_print: String = notes.iter().map(|note| html::note(note)).collect();
        let Some(phases) = phases else { return (picture.block("heatmap") + &small_print, (picture, notes)) };
        let turn = Scale { map: Colormap::Twilight, low: -180.0, high: 180.0 };
        let look = Self { scale_each: false, ..self.clone() };
        let (of_phases, _) = heatmap::draw(&Summary::new(&phases, Names::default()), &look, &turn, room);
        let panel = |name, picture: &Picture| html::beside(&(html::caption(name) + &picture.block(name)));
        let panels = panel("size", &picture) + &panel("phase in degrees", &of_phases);
        (format!("<div>{panels}</div>{small_print}"), (picture, notes))
    }
}

/// A table if all of it fits on a screen, and the corners alone if the rest is no different.
fn choose_form(summary: &Summary, room: usize) -> Form {
    let tensor = summary.tensor();
    let stack = Stack::new(&tensor.shape());
    let widest = match stack.rank() {
        1 if tensor.dtype().is_complex() => 40,
        1 => 100,
        _ if tensor.dtype().is_complex() => 6,
        _ if tensor.dtype().is_float() => 12,
        _ => 20,
    };
    let fits = tensor.numel() <= (room / CELL_BYTES).clamp(1, 400) && stack.facets() <= 16;
    if fits && stack.rows <= 24 && stack.cols <= widest {
        Form::Table
    } else if summary.is_constant() {
        Form::Corners
    } else {
        Form::Heatmap
    }
}

impl Render for Card {
    fn page(&self, room: usize) -> Page {
        self.look.page(&self.tensor, self.title.clone(), room)
    }

    fn panel(&self, room: usize, (width, height): (f64, f64)) -> Page {
        // The ticks and the colour bar take the rest.
        let look = Look { bounds: Some((width - 120.0, height - 30.0)), ..self.look.clone() };
        look.page(&self.tensor, self.title.clone(), room)
    }

    fn png(&self) -> Option<Vec<u8>> {
        let is_bare = self.title.is_none() && self.look.labels.is_empty() && !self.look.has_heatmap_options();
        (is_bare && self.look.form == Some(Form::Heatmap) && self.tensor.numel() > 0).then(|| {
            let summary = Summary::new(&self.tensor, Names::default());
            heatmap::png(&summary, &summary.scale(self.look.colormap, self.look.range))
        })
    }
}

impl Render for Tensor {
    fn page(&self, room: usize) -> Page {
        Look::default().page(self, None, room)
    }

    fn as_tensor(&self) -> Option<(Option<&str>, &Tensor)> {
        Some((None, self))
    }
}

impl Show for Tensor {
    fn show(&self) -> Bundle {
        super::page::bundle(self)
    }
}

//! Colour maps, and the scale that takes a value to a colour.

use std::fmt;

/// A colour map. All of them can be read with the common kinds of colour blindness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Colormap {
    /// Light to dark blue: the default for data with no negative value.
    Blues,
    /// Red below zero and blue above: the default for signed data.
    RedBlue,
    /// Orange below zero and purple above.
    OrangePurple,
    /// Purple through green to yellow.
    Viridis,
    /// Black through magenta to cream.
    Magma,
    /// Navy to yellow.
    Cividis,
    /// Black to white.
    Gray,
    /// Dark through red to light, and through blue to the same dark: for angles, whose ends meet.
    Twilight,
}

impl Colormap {
    /// The colour at `position`, from 0 to 1.
    pub(crate) fn at(self, position: f64) -> Rgb {
        let color = match self {
            Self::Blues => colorous::BLUES.eval_continuous(position),
            Self::RedBlue => colorous::RED_BLUE.eval_continuous(position),
            Self::OrangePurple => colorous::PURPLE_ORANGE.eval_continuous(1.0 - position),
            Self::Viridis => colorous::VIRIDIS.eval_continuous(position),
            Self::Magma => colorous::MAGMA.eval_continuous(position),
            Self::Cividis => colorous::CIVIDIS.eval_continuous(position),
            Self::Gray => return Rgb([(position * 255.0).round() as u8; 3]),
            Self::Twilight => {
                let towards_end = (2.0 * position - 1.0).powi(8);
                let shade = Self::RedBlue.at(position).0.map(f64::from);
                let dark = [48.0, 20.0, 56.0];
                return Rgb([0, 1, 2].map(|at| (shade[at] + (dark[at] - shade[at]) * towards_end) as u8));
            }
        };
        Rgb(color.into_array())
    }

    fn diverges(self) -> bool {
        matches!(self, Self::RedBlue | Self::OrangePurple)
    }
}

/// A colour, which prints as CSS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rgb(pub [u8; 3]);

pub(crate) const NAN: Rgb = Rgb([0xe0, 0x1f, 0xb4]);
pub(crate) const INFINITY: Rgb = Rgb([0xff, 0xc1, 0x07]);
pub(crate) const NEG_INFINITY: Rgb = Rgb([0x4a, 0x4f, 0x57]);
/// For marks inside pictures, which cannot follow the theme: legible on both white and black.
pub(crate) const MUTED: Rgb = Rgb([0x7b, 0x83, 0x8e]);
/// For the series of a plot. They differ in lightness as well as hue, and none is near white or black.
pub(crate) const SERIES: [Rgb; 7] = [
    Rgb([0x3b, 0x8b, 0xd9]),
    Rgb([0xe8, 0x83, 0x1d]),
    Rgb([0x00, 0x9e, 0x73]),
    Rgb([0xcc, 0x79, 0xa7]),
    Rgb([0x7c, 0x5c, 0xd6]),
    Rgb([0xb8, 0xa6, 0x00]),
    Rgb([0x8c, 0x6d, 0x5a]),
];

/// How many series of a plot get a colour of their own.
pub(crate) const SERIES_COLORS: usize = 10;

pub(crate) fn series_color(series: usize) -> Rgb {
    const MORE: [Rgb; SERIES_COLORS - SERIES.len()] =
        [Rgb([0xd9, 0x3a, 0x3a]), Rgb([0x2c, 0xc4, 0xd6]), Rgb([0x8f, 0xc9, 0x4a])];
    let place = series % SERIES_COLORS;
    SERIES.get(place).copied().unwrap_or_else(|| MORE[place - SERIES.len()])
}

impl Rgb {
    /// Black or white, whichever contrasts more with this colour.
    pub fn ink(self) -> &'static str {
        let [r, g, b] = self.0.map(|channel| (f32::from(channel) / 255.0).powf(2.2));
        if 0.2126 * r + 0.7152 * g + 0.0722 * b > 0.179 { "#000" } else { "#fff" }
    }
}

impl fmt::Display for Rgb {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [r, g, b] = self.0;
        write!(f, "#{:06x}", u32::from_be_bytes([0, r, g, b]))
    }
}

/// The steps of a heatmap's palette: odd, so that zero has a step of its own on a diverging map.
const LEVELS: u8 = 101;

/// A colour map laid over a range of values.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub map: Colormap,
    pub low: f64,
    pub high: f64,
}

impl Scale {
    /// The scale for data from `min` to `max`, unless the user chose otherwise.
    pub fn new((min, max): (f64, f64), map: Option<Colormap>, range: Option<(f64, f64)>) -> Self {
        let signed = range.map_or(min, |(low, _)| low) < 0.0;
        let map = map.unwrap_or(if signed { Colormap::RedBlue } else { Colormap::Blues });
        let reach = min.abs().max(max.abs());
        let (low, high) = range.unwrap_or(if map.diverges() { (-reach, reach) } else { (min, max) });
        Self { map, low, high }
    }

    /// Where a finite value lies on the map, from 0 to 1.
    pub fn position(&self, value: f64) -> f64 {
        // Halved, so that the widest range does not overflow.
        let fraction = |x: f64, low: f64, high: f64| (x / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
        let position = if self.map.diverges() && self.low < 0.0 && self.high > 0.0 {
            0.5 + value / if value < 0.0 { -self.low } else { self.high } / 2.0
        } else {
            fraction(value, self.low, self.high)
        };
        match position {
            _ if !position.is_nan() => position.clamp(0.0, 1.0),
            _ if value == 0.0 && !self.map.diverges() => 0.0,
            _ => 0.5,
        }
    }

    /// The colour behind a number in a table, where the darkest shades of a map would be heavy.
    pub fn tint(&self, value: f64) -> Rgb {
        if !value.is_finite() {
            return special(value).1;
        }
        let position = self.position(value);
        self.map.at(match self.map {
            Colormap::Blues => 0.04 + position * 0.54,
            map if map.diverges() => 0.5 + (position - 0.5) * 0.6,
            _ => position,
        })
    }

    /// A value with the digits that tell it from others on this scale.
    pub fn spell(&self, value: f64) -> String {
        super::number::within(value, (self.low, self.high))
    }

    /// The value's place in [`Scale::palette`].
    pub fn level(&self, value: f64) -> u8 {
        if value.is_finite() {
            (self.position(value) * f64::from(LEVELS - 1) + 0.5) as u8
        } else {
            LEVELS + special(value).0
        }
    }

    pub fn palette(&self) -> Vec<Rgb> {
        let steps = (0..LEVELS).map(|level| self.map.at(f64::from(level) / f64::from(LEVELS - 1)));
        steps.chain([NAN, INFINITY, NEG_INFINITY]).collect()
    }
}

/// The place after the map's own steps, and the colour, of a value that is not finite.
fn special(value: f64) -> (u8, Rgb) {
    match value {
        f64::INFINITY => (1, INFINITY),
        f64::NEG_INFINITY => (2, NEG_INFINITY),
        _ => (0, NAN),
    }
}

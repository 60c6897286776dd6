//! Shapes as runs of straight lines.

use std::f32::consts::TAU;

pub(super) type Point = (f32, f32);

/// The straight pieces that stand for a curve.
const CURVE_PIECES: u8 = 10;

/// The numbers in an attribute, which need no separator where SVG needs none, as in `.1.1` or `3-4`.
pub(super) fn numbers(text: &str) -> Vec<f32> {
    let mut spaced = String::new();
    let mut has_point = false;
    for character in text.chars() {
        if !character.is_ascii_digit() && (character != '.' || has_point) {
            spaced.push(' ');
            has_point = false;
        }
        has_point |= character == '.';
        spaced.extend(matches!(character, '0'..='9' | '.' | '-').then_some(character));
    }
    spaced.split_whitespace().flat_map(str::parse).collect()
}

/// An affine map, with its entries in SVG's order.
#[derive(Clone, Copy)]
pub(super) struct Transform([f32; 6]);

impl Transform {
    pub fn scale(factor: f32) -> Self {
        Self([factor, 0.0, 0.0, factor, 0.0, 0.0])
    }

    pub fn translation((x, y): Point) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    pub fn apply(self, (x, y): Point) -> Point {
        let [a, b, c, d, e, f] = self.0;
        (a * x + c * y + e, b * x + d * y + f)
    }

    /// The map for what is drawn inside `inner`.
    pub fn then(self, Self(inner): Self) -> Self {
        let [a, b, c, d, ..] = self.0;
        let (e, f) = self.apply((inner[4], inner[5]));
        let [p, q, r, s, ..] = inner;
        Self([a * p + c * q, b * p + d * q, a * r + c * s, b * r + d * s, e, f])
    }

    /// As [`Self::then`], with the value of a `transform` attribute.
    pub fn then_parse(mut self, text: &str) -> Self {
        for (name, arguments) in text.split(')').filter_map(|step| step.split_once('(')) {
            self = match (name.trim(), &numbers(arguments)[..]) {
                ("translate", &[x, y]) => self.then(Self::translation((x, y))),
                ("scale", &[factor]) => self.then(Self::scale(factor)),
                ("rotate", &[degrees, x, y]) => {
                    let (sin, cos) = degrees.to_radians().sin_cos();
                    self.then(Self([cos, sin, -sin, cos, x, y])).then(Self::translation((-x, -y)))
                }
                _ => self,
            };
        }
        self
    }
}

#[derive(Default)]
pub(super) struct Outline {
    pub runs: Vec<Vec<Point>>,
}

impl Outline {
    /// One run, from the x and y of each point.
    pub fn through(coordinates: &[f32]) -> Self {
        Self { runs: vec![coordinates.as_chunks().0.iter().map(|&[x, y]| (x, y)).collect()] }
    }

    pub fn circle((x, y): Point, radius: f32) -> Self {
        let angles = (0..=20).map(|step| step as f32 / 20.0 * TAU);
        Self {
            runs: vec![angles.map(|angle| (x + radius * angle.cos(), y + radius * angle.sin())).collect()],
        }
    }

    /// Reads a path that has a letter for each of its steps, and no arcs.
    pub fn parse(path: &str) -> Self {
        let mut outline = Self::default();
        for (start, letter) in path.match_indices(char::is_alphabetic) {
            let values = numbers(path[start + 1..].split(char::is_alphabetic).next().unwrap_or_default());
            let here = outline.here();
            let origin = if letter.starts_with(char::is_lowercase) { here } else { (0.0, 0.0) };
            let points: Vec<Point> =
                values.as_chunks().0.iter().map(|&[x, y]| (origin.0 + x, origin.1 + y)).collect();
            match (letter.to_ascii_uppercase().as_str(), &values[..]) {
                ("M", _) => outline.runs.push(points),
                ("L", _) => points.into_iter().for_each(|point| outline.line_to(point)),
                ("H", [x]) => outline.line_to((origin.0 + x, here.1)),
                ("V", [y]) => outline.line_to((here.0, origin.1 + y)),
                ("Q" | "C", _) => outline.curve_to(&points),
                ("Z", _) => {
                    outline.line_to(outline.runs.last().and_then(|run| run.first()).copied().unwrap_or(here))
                }
                _ => {}
            }
        }
        outline
    }

    fn here(&self) -> Point {
        self.runs.last().and_then(|run| run.last()).copied().unwrap_or_default()
    }

    pub fn line_to(&mut self, point: Point) {
        if let Some(run) = self.runs.last_mut() {
            run.push(point);
        }
    }

    /// A Bézier curve, whose last control point is its end.
    pub fn curve_to(&mut self, controls: &[Point]) {
        let start = self.here();
        for piece in 1..=CURVE_PIECES {
            let share = f32::from(piece) / f32::from(CURVE_PIECES);
            let mut points = [&[start], controls].concat();
            while points.len() > 1 {
                points = points.windows(2).map(|pair| between(pair[0], pair[1], share)).collect();
            }
            self.line_to(points[0]);
        }
    }

    pub fn transformed(&self, transform: Transform) -> Self {
        Self {
            runs: self
                .runs
                .iter()
                .map(|run| run.iter().map(|&point| transform.apply(point)).collect())
                .collect(),
        }
    }

    /// `pattern` has the lengths of dashes and gaps in turn.
    pub fn dashed(self, pattern: &[f32]) -> Self {
        if pattern.is_empty() {
            return self;
        }
        let mut dashes = Self::default();
        for run in &self.runs {
            let (mut step, mut left) = (0, pattern[0]);
            dashes.runs.push(run[..run.len().min(1)].to_vec());
            for pair in run.windows(2) {
                let (mut from, to) = (pair[0], pair[1]);
                while distance(from, to) > left {
                    from = between(from, to, left / distance(from, to));
                    if step % 2 == 0 {
                        dashes.line_to(from)
                    } else {
                        dashes.runs.push(vec![from])
                    }
                    step += 1;
                    left = pattern[step % pattern.len()];
                }
                left -= distance(from, to);
                if step % 2 == 0 {
                    dashes.line_to(to);
                }
            }
        }
        dashes
    }

    /// The area that a pen covers. Its pieces all wind the same way, so that overlaps do not cancel.
    pub fn stroked(&self, width: f32, cap: &str) -> Self {
        let (mut area, radius) = (Self::default(), width / 2.0);
        for run in &self.runs {
            for pair in run.windows(2).filter(|pair| pair[0] != pair[1]) {
                let ((x0, y0), (x1, y1), reach) = (pair[0], pair[1], radius / distance(pair[0], pair[1]));
                let (dx, dy) = ((x1 - x0) * reach, (y1 - y0) * reach);
                let (ex, ey) = if cap == "square" { (dx, dy) } else { (0.0, 0.0) };
                let (x0, y0, x1, y1) = (x0 - ex, y0 - ey, x1 + ex, y1 + ey);
                area.runs.push(vec![
                    (x0 + dy, y0 - dx),
                    (x1 + dy, y1 - dx),
                    (x1 - dy, y1 + dx),
                    (x0 - dy, y0 + dx),
                ]);
            }
            let joints = if cap == "round" {
                run
            } else {
                run.get(1..run.len().saturating_sub(1)).unwrap_or_default()
            };
            for joint in joints.chunk_by(|a, b| a == b) {
                area.runs.extend(Self::circle(joint[0], radius).runs);
            }
        }
        area
    }
}

fn between(from: Point, to: Point, share: f32) -> Point {
    (from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share)
}

fn distance(from: Point, to: Point) -> f32 {
    (to.0 - from.0).hypot(to.1 - from.1)
}

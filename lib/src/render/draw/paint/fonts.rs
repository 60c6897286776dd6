//! Text as outlines, from the fonts that are installed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ttf_parser::{Face, OutlineBuilder};

use super::outline::{Outline, Transform};
use crate::Result;
use crate::base::error::ensure;

/// The starts of the names of the fonts that are tried first, plain and bold. They are as wide as a browser's.
const PREFERRED: [[&str; 4]; 2] = [
    ["liberationsans-regular.", "arial.", "notosans-regular.", "dejavusans."],
    ["liberationsans-bold.", "arialbd.", "notosans-bold.", "dejavusans-bold."],
];
/// How deep fonts are looked for, which also ends a circle of links.
const MAX_DEPTH: usize = 5;

#[derive(Default)]
pub(super) struct Fonts {
    files: Vec<PathBuf>,
    /// The outline and advance, in ems, of each character in plain or bold.
    glyphs: HashMap<(char, bool), (Outline, f32)>,
    /// The files that have had a character.
    loaded: HashMap<PathBuf, Vec<u8>>,
}

impl Fonts {
    /// The text on a baseline at zero, and its width, in ems. Characters are not joined or reordered.
    pub fn outline(&mut self, text: &str, bold: bool) -> Result<(Outline, f32)> {
        let (mut line, mut width) = (Outline::default(), 0.0);
        for character in text.chars() {
            if !self.glyphs.contains_key(&(character, bold)) {
                let glyph = self.find(character, bold)?;
                self.glyphs.insert((character, bold), glyph);
            }
            let (glyph, advance) = &self.glyphs[&(character, bold)];
            line.runs.extend(glyph.transformed(Transform::translation((width, 0.0))).runs);
            width += advance;
        }
        Ok((line, width))
    }

    /// The character in the first font that has it, or else an empty box.
    fn find(&mut self, character: char, bold: bool) -> Result<(Outline, f32)> {
        if self.files.is_empty() {
            self.files = installed();
        }
        ensure!(
            !self.files.is_empty(),
            "text in a PNG needs a font, and none is installed: add one, such as fonts-dejavu-core, or use .svg"
        );
        let rank = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            PREFERRED[usize::from(bold)]
                .iter()
                .position(|start| name.starts_with(start))
                .unwrap_or(usize::MAX)
        };
        self.files.sort_by_cached_key(|file| (rank(file), file.clone()));
        for file in &self.files {
            let known = self.loaded.remove(file);
            let was_loaded = known.is_some();
            let data = known.unwrap_or_else(|| std::fs::read(file).unwrap_or_default());
            let glyph = glyph(&data, character);
            if was_loaded || glyph.is_some() {
                self.loaded.insert(file.clone(), data);
            }
            if let Some(glyph) = glyph {
                return Ok(glyph);
            }
        }
        Ok((Outline::through(&[0.1, 0.0, 0.1, -0.7, 0.7, -0.7, 0.7, 0.0, 0.1, 0.0]).stroked(0.06, ""), 0.8))
    }
}

fn glyph(font: &[u8], character: char) -> Option<(Outline, f32)> {
    let face = Face::parse(font, 0).ok()?;
    let (id, mut outline) = (face.glyph_index(character)?, Outline::default());
    face.outline_glyph(id, &mut outline);
    let em = f32::from(face.units_per_em());
    Some((outline.transformed(Transform::scale(1.0 / em)), f32::from(face.glyph_hor_advance(id)?) / em))
}

fn installed() -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let mut files = Vec::new();
    for folder in ["/usr/share/fonts", "/usr/local/share/fonts", ".local/share/fonts", ".fonts"] {
        collect(&home.join(folder), MAX_DEPTH, &mut files);
    }
    files
}

fn collect(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    for path in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("ttf" | "otf" | "ttc") => files.push(path),
            _ if depth > 0 => collect(&path, depth - 1, files),
            _ => {}
        }
    }
}

/// A font's y runs upwards.
impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.runs.push(vec![(x, -y)]);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        Outline::line_to(self, (x, -y));
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        Outline::curve_to(self, &[(x1, -y1), (x, -y)]);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        Outline::curve_to(self, &[(x1, -y1), (x2, -y2), (x, -y)]);
    }

    fn close(&mut self) {}
}

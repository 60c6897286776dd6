//! Large tensors of floats, by the sums in their digests.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::json::{float, list};
use super::tolerance::{Precision, Tolerance, shared_noise, typical};

/// A stretch of elements, or a column, whose sums moved by more than noise.
pub struct Change {
    pub place: Place,
    pub moved: f64,
    pub allowed: f64,
}

pub enum Place {
    /// The first and last index, in row-major order.
    Run(u64, u64),
    Column(usize),
}

/// The sums over the segments of one level, or over the columns.
#[derive(Clone, Default)]
struct Sums {
    norms: Vec<f64>,
    projections: Vec<f64>,
    /// Of absolute values. Only half types have them.
    sizes: Vec<f64>,
}

impl Sums {
    fn read(fields: &Value, width: &Value) -> Self {
        let field = |name| unpacked(&fields[name], width.as_u64().unwrap_or_default() as usize);
        Self { norms: field("norms"), projections: field("projections"), sizes: field("sizes") }
    }

    /// A level that the other side lacks has only zeros there.
    fn or_zeros_like(self, other: &Self) -> Self {
        if !self.norms.is_empty() {
            return self;
        }
        let zeros = |like: &[f64]| vec![0.0; like.len()];
        Self { norms: zeros(&other.norms), projections: zeros(&other.norms), sizes: zeros(&other.sizes) }
    }

    /// A change within `rtol` or `atol` in every element bounds only the change of a norm. It adds up in a sum of
    /// sizes, and in a projection it can by chance.
    fn for_bounds(self) -> Self {
        let projections = self.projections.iter().map(|projection| projection / 4.0).collect();
        Self { projections, sizes: Vec::new(), ..self }
    }

    fn fits(&self, other: &Self) -> bool {
        let lens = |sums: &Self| [sums.norms.len(), sums.projections.len(), sums.sizes.len()];
        let [norms, projections, sizes] = lens(self);
        lens(self) == lens(other) && norms == projections && (sizes == norms || sizes == 0)
    }

    fn moved(&self, new: &Self, index: usize) -> f64 {
        let distance = |saved: &[f64], new: &[f64]| match (saved.get(index), new.get(index)) {
            (Some(saved), Some(new)) if saved != new => (new - saved).abs(),
            _ => 0.0,
        };
        // Noise in every element can add up in a projection to a few times what it does in a norm.
        let projection = distance(&self.projections, &new.projections) / 2.0;
        distance(&self.norms, &new.norms).max(projection).max(distance(&self.sizes, &new.sizes))
    }
}

/// The numbers in a string that holds the leading `width` bytes of each.
fn unpacked(text: &Value, width: usize) -> Vec<f64> {
    let bytes = BASE64_STANDARD.decode(text.as_str().unwrap_or_default()).unwrap_or_default();
    let number =
        |leading: &[u8]| f64::from_be_bytes(std::array::from_fn(|at| *leading.get(at).unwrap_or(&0)));
    bytes.chunks_exact(width.max(1)).map(number).collect()
}

/// The norm of a record's elements below its first ceiling, if those above never come near zero.
pub fn norm_below_plateau(record: &Value) -> Option<f64> {
    let level = list(&record["digest"]["levels"]).get(1).filter(|level| float(&level["strays"]) == 0.0)?;
    Some(Sums::read(level, &record["digest"]["width"]).norms.into_iter().fold(0.0, f64::hypot))
}

/// The size of a record's largest finite element.
pub fn largest(record: &Value) -> f64 {
    float(&record["stats"]["min"]).abs().max(float(&record["stats"]["max"]).abs()).max(0.0)
}

/// The last axis of such a record holds the two parts of each element, which share their noise.
pub fn is_complex(record: &Value) -> bool {
    matches!(record["dtype"].as_str(), Some("c64" | "c128"))
}

struct Judge {
    precision: Precision,
    tolerance: Tolerance,
    largest: f64,
    /// The elements in a row.
    row: f64,
    /// How far each element may move, whatever its size, in a tensor of sums that cancelled.
    residue: f64,
}

/// The changes between two records of one shape and dtype, or `None` if their digests do not fit each other.
pub fn changes(
    saved: &Value,
    new: &Value,
    precision: Precision,
    tolerance: Tolerance,
) -> Option<Vec<Change>> {
    let shape: Vec<f64> = list(&saved["block_shape"]).iter().map(float).collect();
    let (len, segment) = (shape.iter().product::<f64>(), float(&saved["digest"]["segment"]));
    let digests = [&saved["digest"], &new["digest"]];
    let samples = digests.map(|digest| unpacked(&digest["sample"], 8));
    let precision = precision.narrowed(&samples.concat());
    let residue = precision.usual_residue(&samples[0], &samples[1]);
    let row = if shape.len() > 1 && !is_complex(saved) { shape[shape.len() - 1] } else { segment };
    let judge = Judge { precision, tolerance, largest: largest(saved), row, residue };

    let read = |fields: [&Value; 2]| {
        let [saved, new] = [0, 1].map(|side| Sums::read(fields[side], &digests[side]["width"]));
        let [saved, new] =
            [saved, new].map(|sums| if tolerance.is_explicit() { sums.for_bounds() } else { sums });
        let saved = saved.or_zeros_like(&new);
        let new = new.or_zeros_like(&saved);
        saved.fits(&new).then_some((saved, new))
    };
    let count = digests.iter().map(|digest| list(&digest["levels"]).len()).max().unwrap_or(0);
    let fields = |level: usize| digests.map(|digest| &digest["levels"][level]);
    let mut levels = (0..count).map(|level| read(fields(level))).collect::<Option<Vec<_>>>()?;
    if segment != float(&new["digest"]["segment"]) || levels.first()?.0.norms.is_empty() {
        return None;
    }
    let mut dust = 0.0;
    if let Some(level) = (1..count).find(|&level| judge.is_dust(&levels[level], segment)) {
        let (saved, new) = &levels[level];
        dust = 4.0 * saved.norms.iter().chain(&new.norms).copied().fold(0.0, f64::max);
        levels.truncate(level);
    }

    let mut changes = Vec::new();
    let mut allowed_above = Vec::new();
    for (level, (saved, new)) in levels.iter().enumerate() {
        let allowed: Vec<f64> =
            judge.allowed(saved, new, segment).iter().map(|noise| noise.max(dust)).collect();
        let mut found = excesses(saved, new, &allowed);
        // A larger element that is near zero by chance brings its noise down to this level.
        let most = |field| fields(level).iter().map(|level| float(&level[field])).fold(0.0, f64::max);
        let (strays, ceiling) = (most("strays"), most("ceiling"));
        let is_stray = |&(index, moved): &(usize, f64)| {
            allowed_above.get(index).is_some_and(|above: &f64| moved <= above + 2.0 * ceiling)
        };
        if strays > 1e-3 && found.len() as f64 <= 2.0 + 3.0 * strays && tolerance.admits_noise(precision) {
            found.retain(|excess| !is_stray(excess));
        }
        changes.extend(found.into_iter().map(|(index, moved)| {
            let start = index as f64 * segment;
            let place = Place::Run(start as u64, ((start + segment).min(len) - 1.0) as u64);
            Change { place, moved, allowed: allowed[index] }
        }));
        if !changes.is_empty() {
            return Some(changes);
        }
        allowed_above = allowed;
    }

    if is_complex(saved) {
        return Some(changes);
    }
    let (saved, new) = read(digests.map(|digest| &digest["columns"]))?;
    let allowed = judge.allowed_by_size(&saved, len / row, |index| saved.norms[index]);
    let change = |(index, moved)| Change { place: Place::Column(index), moved, allowed: allowed[index] };
    Some(excesses(&saved, &new, &allowed).into_iter().map(change).collect())
}

/// The indices whose sums moved too far, and how far.
fn excesses(saved: &Sums, new: &Sums, allowed: &[f64]) -> Vec<(usize, f64)> {
    let moves = (0..allowed.len()).map(|index| (index, saved.moved(new, index)));
    moves.filter(|&(index, moved)| !moved.is_finite() || moved > allowed[index]).collect()
}

impl Judge {
    /// How far the sums of each segment of `len` elements may move.
    fn allowed(&self, saved: &Sums, new: &Sums, len: f64) -> Vec<f64> {
        let indices = 0..saved.norms.len();
        let own = self.allowed_by_size(saved, len, |index| saved.norms[index]);
        let noisy: Vec<usize> = indices
            .clone()
            .filter(|&at| saved.moved(new, at) > 0.0 && saved.moved(new, at) <= own[at])
            .collect();
        let usual = typical(saved.norms.iter().copied(), 1).unwrap_or(0.0);
        let seen = noisy.iter().map(|&index| saved.moved(new, index)).fold(0.0, f64::max);
        let shared = match self.precision.is_half() {
            true => self.precision.accumulator().rtol * usual,
            false => shared_noise(seen).min(self.precision.rtol * usual),
        };

        // Where few segments moved, the noise of a half type is one rounding or the noise of one row.
        let is_quiet = self.precision.is_half() && 4 * noisy.len() < indices.len().max(8);
        let own = match is_quiet && !saved.sizes.is_empty() {
            false => own,
            true => self.allowed_by_size(saved, len, |index| {
                let norm = saved.norms[index];
                let peak = (2.0 * norm * norm / saved.sizes[index]).min(self.largest);
                norm.min(peak.max(norm * (self.row / len).sqrt()))
            }),
        };
        own.into_iter().map(|own| own.max(self.tolerance.allowed(usual, self.precision, shared))).collect()
    }

    /// What each sum over `len` elements may move by itself, if noise acts on the norm `exposed`.
    fn allowed_by_size(&self, saved: &Sums, len: f64, exposed: impl Fn(usize) -> f64) -> Vec<f64> {
        let Self { precision, largest, .. } = *self;
        let tolerance = Tolerance { atol: self.tolerance.atol * len.sqrt(), ..self.tolerance };
        let floor = self.residue.max(2.0 * precision.step(0.0)) * len.sqrt();
        let allowed = |(index, &norm): (usize, &f64)| {
            let rtol = match precision.is_half() {
                true => precision.rtol.max(1.5 * precision.epsilon()),
                false => precision.rtol_at(norm / len.sqrt(), largest),
            };
            tolerance.allowed(norm, precision, floor.max(rtol * exposed(index)))
        };
        saved.norms.iter().enumerate().map(allowed).collect()
    }

    fn is_dust(&self, (saved, new): &(Sums, Sums), len: f64) -> bool {
        let limit = self.precision.dust_limit(self.largest) * len.sqrt();
        let each = |sum: &f64| sum / len.sqrt();
        let pairs: Vec<_> =
            saved.projections.iter().map(each).zip(new.projections.iter().map(each)).collect();
        self.tolerance.admits_noise(self.precision)
            && saved.norms.iter().chain(&new.norms).all(|&norm| norm <= limit)
            && self.precision.is_dust(&pairs, self.largest)
    }
}

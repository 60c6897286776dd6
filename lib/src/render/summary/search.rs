//! Finds where a NaN or a given value lies.

use super::facts::Summary;
use super::source::Source;
use super::stats::Span;
use super::weights::CHUNK;
use crate::render::draw::number::ExactValue;
use crate::{DType, Tensor};

/// The elements that a device compares at a time, which keeps its temporaries small.
const REMOTE_BLOCK: usize = 1 << 22;

pub(crate) const NAN: ExactValue = ExactValue::Double(f64::NAN);

impl Source {
    /// The position of the first distinct element from `from` on that is `wanted`. Here NaN equals NaN.
    ///
    /// `spans` may be empty. Those of this source let the search skip most chunks.
    pub fn find(&self, wanted: ExactValue, from: usize, spans: &[Span]) -> Option<usize> {
        if let Some(remote) = self.remote() {
            return find_on_device(&remote.flatten(), wanted, from);
        }
        let number = wanted.to_f64();
        let may_hold = |span: &Span| match number.is_finite() {
            true => (span.min..=span.max).contains(&number),
            false => !span.all_finite,
        };
        self.read(|elements| {
            let mut buffer = [0.0; CHUNK];
            for chunk in from / CHUNK..self.len().div_ceil(CHUNK) {
                let places = from.max(chunk * CHUNK)..self.len().min((chunk + 1) * CHUNK);
                if places.is_empty() || !spans.get(chunk).is_none_or(may_hold) {
                    continue;
                }
                elements.floats(places.start, &mut buffer[..places.len()]);
                for (place, value) in places.zip(buffer) {
                    let is_close = value == number || (value.is_nan() && number.is_nan());
                    // Neighbouring `i64`s can be the same `f64`.
                    if is_close && (elements.dtype != DType::I64 || elements.value(place) == wanted) {
                        return Some(place);
                    }
                }
            }
            None
        })
    }
}

fn find_on_device(flat: &Tensor, wanted: ExactValue, from: usize) -> Option<usize> {
    for start in (from..flat.numel()).step_by(REMOTE_BLOCK) {
        let block = flat.narrow(0, start, REMOTE_BLOCK.min(flat.numel() - start));
        let matches = match wanted {
            ExactValue::Int(value) => block.eq(value),
            _ if wanted.to_f64().is_nan() => block.isnan(),
            _ => block.eq(wanted.to_f64()),
        };
        if matches.any().item() {
            return Some(start + matches.to(DType::U8).argmax().item::<usize>());
        }
    }
    None
}

impl Summary {
    /// The indices of the first least and the first greatest finite element.
    pub fn extremes(&self) -> Option<&[Vec<usize>; 2]> {
        let locate = |value| Some(self.source.locate(self.source.find(value, 0, &self.stats.spans)?));
        let search = || {
            let finite = self.stats.finite.as_ref()?;
            Some([locate(finite.min)?, locate(finite.max)?])
        };
        self.extremes.get_or_init(search).as_ref()
    }

    /// Which to show of the tensor's `count` equal slices, if there is room for `most`: those with a NaN, an
    /// infinity or an extreme, and then as many of `usual` as fit. In order.
    pub fn slices_to_show(
        &self,
        count: usize,
        most: usize,
        usual: impl Iterator<Item = usize>,
    ) -> Vec<usize> {
        if count <= most {
            return (0..count).collect();
        }
        let (dims, stats) = (self.tensor().dims(), &self.stats);
        let slice_of = |index: &[usize]| {
            let flat = index.iter().zip(dims).fold(0, |flat, (at, len)| flat * len + at);
            flat / (self.tensor().numel() / count)
        };
        let slice_at = |place: usize| slice_of(&self.source.locate(place));
        let mut wanted = Vec::from_iter(stats.nan.map(|nan| slice_at(nan.first)));
        wanted.extend(self.extremes().into_iter().flatten().map(|index| slice_of(index)));
        wanted.extend(stats.pos_inf.iter().chain(&stats.neg_inf).map(|inf| slice_at(inf.first)));

        let mut nan = stats.nan.map(|nan| nan.first);
        for _ in 0..most {
            let Some(place) = nan else { break };
            let slice = slice_at(place);
            wanted.push(slice);
            if slice + 1 == count {
                break;
            }
            let next = super::excerpt::unravel((slice + 1) * (self.tensor().numel() / count), dims);
            nan = self.source.find(NAN, self.source.flat(&next).max(place + 1), &stats.spans);
        }

        let mut shown = std::collections::BTreeSet::new();
        for slice in wanted.into_iter().chain(usual) {
            if shown.len() == most {
                break;
            }
            shown.insert(slice);
        }
        shown.into_iter().collect()
    }
}

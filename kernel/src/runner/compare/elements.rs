//! The noise allowed in each element of a small array, from its own size and from those it belongs with.

use super::tolerance::{Precision, Tolerance, grain, shared_noise, typical};

/// A row or a column with fewer distinct sizes than this says nothing of what is typical in it.
const SHORTEST_LINE: usize = 4;

/// The same elements in two runs, in row-major order.
pub struct Elements<'a> {
    pub saved: &'a [f64],
    pub new: &'a [f64],
    pub shape: &'a [usize],
    pub precision: Precision,
}

/// The sizes in an element's row or in its column, whichever are more alike, or else smaller.
#[derive(Clone, Copy)]
struct Company {
    typical: Option<f64>,
    is_mixed: bool,
    largest: f64,
}

impl Company {
    fn with(self, other: Self) -> Self {
        let known = [self, other].into_iter().filter_map(|line| Some((line.is_mixed, line.typical?)));
        let best = known.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let is_mixed = best.is_none_or(|(is_mixed, _)| is_mixed);
        Self { typical: best.map(|(_, typical)| typical), is_mixed, largest: self.largest.min(other.largest) }
    }
}

impl Elements<'_> {
    /// How far each element may move.
    pub fn allowed(&self, tolerance: Tolerance) -> Vec<f64> {
        let sizes: Vec<f64> = self.saved.iter().map(|x| if x.is_finite() { x.abs() } else { 0.0 }).collect();
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        let company = self.company(&sizes, largest);
        let mut noise = self.own_noise(&sizes, largest);
        self.add_shared_noise(&mut noise, &company, largest);
        self.add_dust(&mut noise, &company, largest);

        // A sum that cancels keeps the noise of its terms, so `rtol` holds no element to less than this.
        let floor = typical(sizes.iter().copied(), 1).unwrap_or(0.0).max(largest.min(1.0));
        let allowed = |(size, noise): (&f64, f64)| tolerance.allowed(size.max(floor), self.precision, noise);
        sizes.iter().zip(noise).map(allowed).collect()
    }

    fn moved(&self, index: usize) -> f64 {
        (self.new[index] - self.saved[index]).abs()
    }

    fn own_noise(&self, sizes: &[f64], largest: f64) -> Vec<f64> {
        let precision = self.precision;
        let usual_residue = precision.usual_residue(self.saved, self.new);
        let noise = |(index, &size): (usize, &f64)| {
            let step = precision.step(size.min(self.new[index].abs()));
            let residue = precision.residue(grain(size, self.new[index])).max(usual_residue);
            (precision.rtol_at(size, largest) * size).max(step).max(residue)
        };
        sizes.iter().enumerate().map(noise).collect()
    }

    /// An element that is small by chance has the noise of the others in its row and column.
    fn add_shared_noise(&self, noise: &mut [f64], company: &[Company], largest: f64) {
        let (mut grown, mut shrunk) = (0f64, 0f64);
        for index in (0..noise.len()).filter(|&index| self.moved(index) <= noise[index]) {
            let side = if self.new[index].abs() > self.saved[index].abs() { &mut grown } else { &mut shrunk };
            *side = side.max(self.moved(index));
        }
        let precision = self.precision;
        for (noise, company) in noise.iter_mut().zip(company) {
            let typical = company.typical.unwrap_or(largest);
            let shared = if precision.is_half() {
                // A rescaling moves elements by one step too, but all in one direction.
                let rounding = shared_noise(grown.min(shrunk)).min(4.0 * precision.epsilon() * typical);
                rounding.max(precision.accumulator().rtol * company.typical.unwrap_or(0.0))
            } else {
                shared_noise(grown.max(shrunk)).min(precision.rtol * typical)
            };
            *noise = noise.max(shared);
        }
    }

    fn add_dust(&self, noise: &mut [f64], company: &[Company], largest: f64) {
        let limit = |index: usize| self.precision.dust_limit(company[index].largest);
        let is_tiny =
            |&index: &usize| self.saved[index].abs() <= limit(index) && self.new[index].abs() <= limit(index);
        let tiny: Vec<usize> = (0..noise.len()).filter(is_tiny).collect();
        let pairs: Vec<_> = tiny.iter().map(|&index| (self.saved[index], self.new[index])).collect();
        if self.precision.is_dust(&pairs, largest) {
            for index in tiny {
                noise[index] = noise[index].max(2.0 * limit(index));
            }
        }
    }

    fn company(&self, sizes: &[f64], largest: f64) -> Vec<Company> {
        let mut company = vec![Company { typical: None, is_mixed: true, largest }; sizes.len()];
        let mut stride = 1;
        for &len in self.shape.iter().rev().filter(|&&len| len > 1).take(2) {
            for first in (0..sizes.len()).filter(|first| (first / stride).is_multiple_of(len)) {
                let line = || (first..sizes.len()).step_by(stride).take(len);
                let typical = typical(line().map(|index| sizes[index]), SHORTEST_LINE);
                let largest = line().map(|index| sizes[index]).fold(0.0, f64::max);
                // A row of a table has no one scale, where its columns do.
                let is_alike =
                    |size: f64| typical.is_some_and(|typical| (1.0 / 16.0..16.0).contains(&(size / typical)));
                let unlike = line().filter(|&index| sizes[index] > 0.0 && !is_alike(sizes[index])).count();
                let own = Company { typical, is_mixed: 4 * unlike > len, largest };
                for index in line() {
                    company[index] = company[index].with(own);
                }
            }
            stride = stride.saturating_mul(len);
        }
        company
    }
}

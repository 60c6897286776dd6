//! Times displays, each beside `sum()` of the same tensor: `cargo bench -p tensorbook --bench display [FILTER]`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tensorbook::host::Bundle;
use tensorbook::prelude::*;

/// The median time of `work`, in milliseconds.
fn time<R>(work: impl Fn() -> R) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || start.elapsed() < Duration::from_millis(200) {
        let start = Instant::now();
        black_box(work());
        times.push(start.elapsed());
    }
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

type Case = (&'static str, fn() -> Tensor, fn(&Tensor) -> Bundle);

const CASES: &[Case] = &[
    ("table 2x3", || Tensor::randn([2, 3]), Tensor::show),
    ("table 20x12", || Tensor::randn([20, 12]), Tensor::show),
    ("table of 1000x1000", || Tensor::randn([1000, 1000]), |x| x.table().show()),
    ("card 64x64", || Tensor::randn([64, 64]), Tensor::show),
    ("card 256x256", || Tensor::randn([256, 256]), Tensor::show),
    ("card 4096x4096", || Tensor::randn([4096, 4096]), Tensor::show),
    ("card 4096x4096 transposed", || Tensor::randn([4096, 4096]).t(), Tensor::show),
    ("card 4096x4096 identity", || Tensor::eye(4096), Tensor::show),
    ("card 4096x4096 half NaN", || Tensor::randn([4096, 4096]).sqrt(), Tensor::show),
    ("card 4096x4096 f16", || Tensor::randn([4096, 4096]).to(DType::F16), Tensor::show),
    ("card 4096x4096 i64", || Tensor::arange(1 << 24).reshape([4096, 4096]), Tensor::show),
    ("card 32x64x56x56", || Tensor::randn([32, 64, 56, 56]), Tensor::show),
    ("image 3x1080x1920", || Tensor::rand([3, 1080, 1920]), |x| x.image().show()),
    ("hist 1000x1000", || Tensor::randn([1000, 1000]), |x| x.hist().show()),
    ("plot 100000", || Tensor::randn([100_000]), |x| x.plot().show()),
    ("scatter 100000", || Tensor::randn([100_000]), |x| x.scatter_plot(&x.flip(0)).show()),
    ("explain 6x8", || Tensor::randn([8, 6]).t(), |x| x.explain().show()),
];

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("{:28}{:>10}{:>10}{:>18}{:>10}", "", "ms", "sum ms", "/ (5 sums + 3 ms)", "HTML kB");
    for (name, make, show) in CASES.iter().filter(|(name, ..)| name.contains(&filter)) {
        let x = make();
        let (shown, sum) = (time(|| show(&x)), time(|| x.sum()));
        let size = show(&x).get("text/html").map_or(0, str::len) as f64 / 1e3;
        println!("{name:28}{shown:10.3}{sum:10.3}{:18.2}{size:10.1}", shown / (5.0 * sum + 3.0));
    }
}

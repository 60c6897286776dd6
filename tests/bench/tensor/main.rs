//! Times every family of ops beside NumPy and PyTorch, in one run.
//!
//! `. tests/env.sh; cargo bench -p tensorbook --bench tensor [-- WORD..]` runs the rows whose names have all the
//! words. A peer whose Python is not set is left out.

mod arrays;
mod linalg;
mod networks;
mod rows;

extern crate tensorbook_numerics;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

const SAMPLES: usize = 15;
const SECONDS_A_SAMPLE: f64 = 0.002;

/// A Python that times one library.
struct Peer {
    library: &'static str,
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Peer {
    fn start(library: &'static str, variable: &str) -> Option<Self> {
        let mut command = Command::new(std::env::var(variable).ok()?);
        command.args(["-c", include_str!("peer.py"), library]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child =
            command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE").spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        Some(Self { library, child, replies })
    }

    /// Between timings the peer is stopped, since its threads would go on spinning and take a core from the next.
    fn seconds(&mut self, set_up: &str, expression: &str) -> f64 {
        self.signal("CONT");
        writeln!(self.child.stdin.as_mut().unwrap(), "{}", serde_json::json!([set_up, expression])).unwrap();
        let mut reply = String::new();
        self.replies.read_line(&mut reply).unwrap();
        self.signal("STOP");
        reply.trim().parse().unwrap_or_else(|_| panic!("{} failed on {expression}", self.library))
    }

    fn signal(&self, name: &str) {
        Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The time of a call in the quickest sample, which other programs disturb least. Its result is allocated and freed within that.
fn seconds(call: &mut dyn FnMut()) -> f64 {
    let mut time = |calls: usize| {
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        start.elapsed().as_secs_f64()
    };
    time(1);
    let calls = (0..).map(|doublings| 1 << doublings).find(|&calls| time(calls) >= SECONDS_A_SAMPLE).unwrap();
    (0..SAMPLES).map(|_| time(calls) / calls as f64).fold(f64::INFINITY, f64::min)
}

struct Bench {
    words: Vec<String>,
    /// NumPy and PyTorch.
    peers: [Option<Peer>; 2],
    /// The ratios of each group of rows.
    ratios: BTreeMap<String, Vec<(f64, String)>>,
}

impl Bench {
    fn wants(&self, name: &str) -> bool {
        self.words.iter().all(|word| word.split(',').any(|choice| name.contains(choice)))
    }

    /// Times one row. An empty expression means that the peer has no such op.
    fn row(&mut self, group: &str, name: &str, set_up: &str, theirs: [&str; 2], ours: &mut dyn FnMut()) {
        let name = format!("{group}: {name}");
        if !self.wants(&name) {
            return;
        }
        let took = seconds(ours);
        print!("{name:58} {:11.3} µs", took * 1e6);
        let peers = self.peers.iter_mut().zip(theirs).filter(|(_, expression)| !expression.is_empty());
        let times = peers.filter_map(|(peer, expression)| {
            peer.as_mut().map(|peer| (peer.seconds(set_up, expression), peer.library))
        });
        if let Some((best, library)) = times.min_by(|a, b| a.0.total_cmp(&b.0)) {
            print!("   {library} {:11.3} µs {:7.2}x", best * 1e6, best / took);
            self.ratios.entry(group.to_owned()).or_default().push((best / took, name));
        }
        println!();
    }
}

fn main() {
    let mut bench = Bench {
        words: std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect(),
        peers: [Peer::start("numpy", "TEST_PYTHON"), Peer::start("torch", "TORCH_PYTHON")],
        ratios: BTreeMap::new(),
    };
    // The peers' imports must not run beside a timing.
    bench.peers.iter_mut().flatten().for_each(|peer| _ = peer.seconds("", "0"));
    rows::run(&mut bench);
    networks::run(&mut bench);
    arrays::run(&mut bench);
    linalg::run(&mut bench);
    for (group, ratios) in &bench.ratios {
        let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        let (worst, name) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{group}: geometric mean {mean:.2}x of {} rows; worst {worst:.2}x, {name}", ratios.len());
    }
}

//! What is shared by a whole process: the random stream, the threads, the pool, the allocator, the interrupt flag
//! and the panic hook. Each test runs itself in a process of its own.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tensorbook::host::{Interrupted, request_interrupt};
use tensorbook::prelude::*;
use tensorbook::storage::{Allocator, pooled_bytes, release_pool, set_allocator};
use tensorbook::{Error, Storage};

use crate::assert_refused;

/// Runs `body` as the only test of a new process for each of `settings`, and returns what each printed.
fn in_processes(settings: &[&[(&str, &str)]], body: impl FnOnce()) -> Vec<String> {
    if std::env::var_os("TENSORBOOK_TEST_CHILD").is_some() {
        body();
        return Vec::new();
    }
    let run = |variables: &&[(&str, &str)]| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
        let output =
            command.env("TENSORBOOK_TEST_CHILD", "1").envs(variables.iter().copied()).output().unwrap();
        let (stdout, stderr) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(stdout.contains("1 passed"), "{stdout}{stderr}");
        stderr.into_owned()
    };
    settings.iter().map(run).collect()
}

fn alone(body: impl FnOnce()) {
    in_processes(&[&[]], body);
}

#[test]
fn results_do_not_depend_on_threads_or_instruction_set() {
    let settings: [&[_]; 3] = [
        &[("TENSORBOOK_THREADS", "1"), ("TENSORBOOK_SIMD", "baseline")],
        &[("TENSORBOOK_THREADS", "3"), ("TENSORBOOK_SIMD", "avx2")],
        &[("TENSORBOOK_THREADS", "8")],
    ];
    let digests = in_processes(&settings, || {
        manual_seed(5);
        let x = Tensor::randn([611, 433]);
        let results = [
            Tensor::rand([100_001]),
            Tensor::randint(-5, 5, [70_000]),
            Tensor::randperm(1000),
            x.sum(),
            x.sum_dim(0),
            x.var_dim(1),
            x.argmax(),
            x.softmax(1),
            x.cumsum(0),
            x.flatten().argsort(0),
            x.tanh(),
            x.gelu(),
            x.to(DType::F64).sin(),
            x.t().contiguous(),
            x.to(DType::F16).t().contiguous(),
            x.to(DType::F64).t().contiguous(),
            x.gt(0).nonzero(),
        ];
        // Without fused multiply-adds a product rounds differently.
        let exact = (x.narrow(0, 0, 70) * 4).round();
        for result in results.into_iter().chain([exact.matmul(exact.t()), exact.t().matmul(&exact)]) {
            let mut hasher = DefaultHasher::new();
            result.to_bytes().hash(&mut hasher);
            eprintln!("{:x}", hasher.finish());
        }
    });
    assert!(
        digests.iter().all(|digest| digest.lines().count() == 19 && *digest == digests[0]),
        "{digests:#?}"
    );
}

#[test]
fn a_seed_restarts_the_random_stream() {
    alone(|| {
        manual_seed(7);
        let first = Tensor::rand([5]);
        assert_ne!(Tensor::rand([5]), first);
        manual_seed(7);
        assert_eq!(Tensor::rand([5]), first);
        manual_seed(8);
        assert_ne!(Tensor::rand([5]), first);
    });
}

#[test]
fn random_numbers_have_their_distributions() {
    alone(|| {
        const COUNT: usize = 200_000;
        // The Kolmogorov-Smirnov distance from uniform, which chance takes past this bound once in a thousand.
        let is_uniform = |values: Tensor| {
            let gaps = values.sort(0).0 - Tensor::linspace(0, 1, COUNT);
            gaps.abs().max().item::<f64>() < 1.95 / (COUNT as f64).sqrt()
        };
        manual_seed(1);
        for dtype in [DType::F32, DType::F64] {
            let model = Tensor::zeros([COUNT]).to(dtype);
            let normal = model.randn_like();
            assert!(is_uniform(model.rand_like()) && is_uniform((&normal / 2f64.sqrt()).erf() * 0.5 + 0.5));
            assert!(
                (&normal * normal.roll(1, 0)).mean().item::<f64>().abs() < 0.01,
                "neighbours are correlated"
            );
        }
        assert!(Tensor::zeros([COUNT]).to(DType::BF16).rand_like().max().item::<f32>() < 1.0);
        let counts = Tensor::randint(-2, 3, [COUNT, 1]).eq(Tensor::arange_step(-3, 4, 1)).mean_dim(0);
        counts.assert_close_with(&Tensor::new([0.0, 0.2, 0.2, 0.2, 0.2, 0.2, 0.0]), 0.02, 0.0);
        let order = Tensor::randperm(1000);
        assert!(order != Tensor::arange(1000) && order.sort(0).0 == Tensor::arange(1000));

        assert!(is_uniform((Tensor::zeros([COUNT]).uniform_(-1, 3) + 1) / 4));
        assert!(is_uniform(((Tensor::zeros([COUNT]).normal_(5, 2) - 5) / 8f64.sqrt()).erf() * 0.5 + 0.5));
        let chances = Tensor::new([0.0, 0.1, 0.3, 0.6]).to(crate::device());
        let shares = |picks: Tensor| picks.flatten().bincount() / picks.numel();
        shares(chances.multinomial(COUNT, true)).assert_close_with(&chances, 0.03, 0.0);
        let many = chances.expand([COUNT / 4, 4]);
        many.bernoulli().mean_dim(0).assert_close_with(&chances, 0.05, 0.0);
        let pairs = many.multinomial(2, false);
        assert!(pairs.diff(1).all().item::<bool>(), "a position was drawn twice");
        shares(pairs.select(1, 0)).assert_close_with(&chances, 0.05, 0.0);

        let x = Tensor::ones([COUNT]).with_grad();
        let dropped = x.dropout(0.25, true);
        dropped.sum().backward();
        Tensor::stack([dropped.mean(), dropped.eq(0).mean()], 0).assert_close_with(
            &Tensor::new([1.0, 0.25]),
            0.02,
            0.0,
        );
        assert!(
            x.grad().unwrap() == dropped
                && x.dropout(0.25, false) == x
                && x.dropout(1.0, true) == x.zeros_like()
        );
    });
}

#[test]
fn an_interrupt_stops_a_long_op_and_leaves_its_operands_usable() {
    alone(|| {
        let one = Tensor::ones([1]);
        let endless = one.expand([10_000_000, 10_000_000]);
        let ops: [&dyn Fn() -> Tensor; 2] = [&|| endless.sum(), &|| endless.max_dim(0)];
        for op in ops {
            let stopper = std::thread::spawn(|| {
                std::thread::sleep(Duration::from_millis(100));
                request_interrupt(true);
            });
            assert!(catch_unwind(AssertUnwindSafe(op)).unwrap_err().is::<Interrupted>());
            stopper.join().unwrap();
            request_interrupt(false);
        }
        assert_eq!(one.add_(1).expand([1_000_000]).sum().item::<f32>(), 2e6);
    });
}

#[test]
fn an_interrupt_ends_a_wait_for_a_lent_tensor() {
    alone(|| {
        let a = Tensor::ones([4]);
        let waits: [&(dyn Fn() -> Tensor + Sync); 2] = [&|| a.sum(), &|| a.fill_(2)];
        for wait in waits {
            a.with_slice_mut(|_: &mut [f32]| {
                std::thread::scope(|scope| {
                    let waiter = scope.spawn(wait);
                    std::thread::sleep(Duration::from_millis(100));
                    request_interrupt(true);
                    assert!(waiter.join().unwrap_err().is::<Interrupted>());
                    request_interrupt(false);
                });
            });
        }
        assert_eq!(a.sum().item::<f32>(), 4.0);
    });
}

#[test]
fn the_pool_reuses_memory_and_gives_it_back() {
    alone(|| {
        let address = Tensor::ones([1 << 20]).data_ptr();
        assert_eq!(pooled_bytes(), 4 << 20);
        let reused = Tensor::from_filled(&[1 << 20], DType::F32, &mut |_| Ok(())).unwrap();
        assert_eq!((reused.data_ptr(), reused.any().item::<bool>()), (address, false));
        release_pool();
        drop(reused);
        assert!((0..300).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            pooled_bytes() == 0
        }));
    });
}

#[test]
fn an_allocator_supplies_and_can_refuse_memory() {
    struct Budget(AtomicUsize);

    impl Allocator for Budget {
        fn allocate(&self, nbytes: usize) -> tensorbook::Result<Storage> {
            let spent =
                self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(nbytes));
            spent.map_err(|_| Error::new("over budget")).and_then(|_| Storage::zeroed(nbytes))
        }
    }

    alone(|| {
        let budget = Arc::new(Budget(1000.into()));
        set_allocator(Some(budget.clone()));
        let x = Tensor::ones([100]) * 2;
        assert_eq!(budget.0.load(Ordering::Relaxed), 200);
        assert_refused(&["exp", "over budget"], || x.exp());
        set_allocator(None);
        assert_eq!(x.sum().item::<f32>(), 200.0);
    });
}

#[test]
fn a_mistake_is_reported_at_the_callers_line() {
    alone(|| {
        static FILE: Mutex<String> = Mutex::new(String::new());
        let (a, huge) = (Tensor::ones([2, 3]), Tensor::ones([1]).expand([1_000_000, 1_000_000]));
        let mistakes: [&dyn Fn() -> Tensor; 18] = [
            &|| &a + a.t(),
            &|| 1.0 - &huge,
            &|| a.matmul(&a),
            &|| huge.matmul(&huge),
            &|| a.t().view([6]),
            &|| huge.t().reshape([-1]).clone(),
            &|| a.add_(a.t()),
            &|| a.var_dim(3),
            &|| a.softmax(2),
            &|| huge.softmax(1),
            &|| a.gather(0, Tensor::new([[5]])),
            &|| Tensor::stack([&a, &a.t()], 0),
            &|| Tensor::einsum("ij,ij->k", [&a, &a]),
            &|| a.linear(&a, &a),
            &|| a.cross_entropy(Tensor::new([9, 9])),
            &|| a.max_pool2d(2),
            &|| a.pad_with([5, 5], Padding::Reflect),
            &|| a.with_grad().relu_(),
        ];
        std::panic::set_hook(Box::new(|panic| {
            *FILE.lock().unwrap() = panic.location().unwrap().file().into()
        }));
        let files = mistakes.map(|mistake| {
            catch_unwind(AssertUnwindSafe(mistake)).err().map(|_| FILE.lock().unwrap().clone())
        });
        drop(std::panic::take_hook());
        assert!(files.iter().all(|file| file.as_deref() == Some(file!())), "{files:#?}");
    });
}

/// Runs `work` until an interrupt, which comes after `delay`, stops it.
fn interrupted_after(delay: Duration, mut work: impl FnMut()) {
    let stopper = std::thread::spawn(move || {
        std::thread::sleep(delay);
        request_interrupt(true);
    });
    let stopped = catch_unwind(AssertUnwindSafe(|| {
        loop {
            work()
        }
    }));
    assert!(stopped.unwrap_err().is::<Interrupted>());
    stopper.join().unwrap();
    request_interrupt(false);
}

#[test]
fn an_interrupt_never_splits_a_step() {
    alone(|| {
        let weights: Vec<_> = (0..50).map(|_| Tensor::zeros([100]).with_grad()).collect();
        Tensor::cat(&weights, 0).sum().backward();
        let mut optimiser = Adam::new(&weights, 1.0).eps(0.0);
        for delay in 20..30 {
            interrupted_after(Duration::from_millis(delay), || optimiser.step());
            // With a constant gradient, each step is -1.
            let steps = optimiser.state_dict().get("state.49.step").map_or(0, Tensor::item::<i64>);
            let all = Tensor::cat(&weights, 0);
            assert!(all.min() == all.max() && all.min().round().item::<i64>() == -steps);
        }
    });
}

#[test]
fn an_interrupted_save_leaves_the_old_file_and_nothing_else() {
    alone(|| {
        let folder = tempfile::tempdir().unwrap();
        for file in ["a.safetensors", "a.pt", "a.npz", "a.npy", "a.csv"] {
            let path = folder.path().join(file);
            Tensor::eye(2).save(&path).unwrap();
            // No op runs on a contiguous tensor, so only the writing can notice.
            let new = Tensor::ones([100_000]);
            request_interrupt(true);
            assert!(catch_unwind(|| new.save(&path)).unwrap_err().is::<Interrupted>(), "{file}");
            request_interrupt(false);
            assert_eq!(Tensor::load(&path).unwrap(), Tensor::eye(2));
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 5);
    });
}

#[test]
fn the_random_stream_resumes_from_its_state() {
    alone(|| {
        let _earlier = Tensor::rand([3]);
        let state = get_rng_state();
        let draw = || {
            (Tensor::ones([50]).dropout(0.5, true), nn::batches([&Tensor::arange(50)], 50).shuffled().next())
        };
        let first = draw();
        assert!(draw() != first);
        set_rng_state(&state);
        assert!(draw() == first);
    });
}

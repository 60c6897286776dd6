//! The `tensorbook` command.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use include_dir::{Dir, include_dir};
use tensorbook_kernel::evaluator::Evaluator;
use tensorbook_kernel::install;
use tensorbook_kernel::installation::Installation;
use tensorbook_kernel::interrupt::Interrupt;
use tensorbook_kernel::{compile, course, export, jupyter, runner};

/// Syntax trees are walked and dropped recursively, and a long chain of operators is a deep one.
const STACK: usize = 1 << 30;

/// Here, so that an edit to the library recompiles only this file.
static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundled");

macro_rules! notebooks {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../course/", $name)))),*]
    };
}

/// Named one by one, since running the guides can leave large files in their folder.
static COURSE: &[(&str, &str)] = notebooks![
    "00-rust-for-this-course.ipynb",
    "00-tour.ipynb",
    "01-storage-shape-strides.ipynb",
    "02-slices-are-views.ipynb",
    "03-transpose-is-not-reshape.ipynb",
    "04-view-reshape-contiguous.ipynb",
    "05-broadcasting.ipynb",
    "06-flips-and-windows.ipynb",
    "07-channels-last.ipynb",
    "08-dtypes-and-half-precision.ipynb",
    "09-autograd-and-training.ipynb",
    "10-hunting-a-nan.ipynb",
    "11-devices-and-transfers.ipynb",
    "12-asynchronous-execution.ipynb",
    "13-views-and-copies.ipynb",
    "14-strides-and-speed.ipynb",
    "a-real-model.ipynb",
    "cuda.ipynb",
    "data-analysis.ipynb",
    "data/README.md",
    "data/seattle-weather.csv",
    "display-gallery.ipynb",
    "files.ipynb",
    "fine-tuning-a-resnet.ipynb",
    "from-numpy-and-pytorch.ipynb",
    "gpt-2.ipynb",
    "papermill_rust.py",
    "testing-notebooks.ipynb",
    "working-with-pytorch.ipynb",
];

/// A Jupyter kernel for Rust with a tensor library built in.
#[derive(Parser)]
#[command(name = "tensorbook", version)]
enum Command {
    /// Builds the runtime and registers the kernel with Jupyter
    Install(install::Options),
    /// Removes the kernel, its runtime and your cache
    Uninstall {
        /// Where it is installed [default: where this program is, or else ~/.local]
        #[arg(long, value_name = "DIR")]
        prefix: Option<PathBuf>,
    },
    /// Runs notebooks and keeps their compiled cells, for every user of this installation
    Warm {
        /// Notebooks, and folders to search for them
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
    },
    /// Reports on Rust, Jupyter, CUDA and libtorch, with a fix for each problem
    Doctor,
    /// Runs notebooks and compares their outputs with the saved ones
    Test(runner::Options),
    /// Writes a notebook as a Cargo project
    Export(export::Options),
    /// Writes a learner's copy of the course, or reports who solved what
    Course(course::Options),
    /// Runs the kernel (Jupyter calls this)
    Kernel { connection_file: PathBuf },
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("tensorbook: {error:#}");
        ExitCode::from(2)
    })
}

fn run() -> Result<ExitCode> {
    compile::wrapper::run_if_called()?;
    if let Ok(installation) = Installation::current() {
        installation.activate()?;
    }
    match Command::parse() {
        Command::Install(options) => install::install(options, &BUNDLED)?,
        Command::Warm { paths } => install::warm(&paths)?,
        Command::Uninstall { prefix } => install::uninstall(prefix)?,
        Command::Export(options) => export::run(options, &BUNDLED)?,
        Command::Course(options) => return course::run(options, COURSE),
        Command::Doctor => return install::doctor::run(),
        Command::Test(options) => return Ok(runner::run(options)),
        Command::Kernel { connection_file } => {
            let kernel = std::thread::Builder::new().stack_size(STACK).spawn(|| serve(connection_file))?;
            kernel.join().map_err(|_| anyhow::anyhow!("the kernel has crashed"))??;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(connection_file: PathBuf) -> Result<()> {
    let interrupt = Interrupt::default();
    let evaluator = Evaluator::new(Installation::current()?, interrupt.clone());
    let clean_up = evaluator.clean_up();
    jupyter::serve(&connection_file, evaluator, interrupt, clean_up)
}

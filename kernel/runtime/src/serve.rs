//! The worker's main loop.

use std::io::BufReader;
use std::sync::mpsc::{self, Receiver};

use tensorbook::host;

use crate::protocol::{self, Command, Event, Job, Report};
use crate::{channel, flow, interrupt, present, process, store};

pub(crate) const CELL_THREAD: &str = "cell";

/// Serves the kernel at the other end of standard input, until it goes away.
pub fn serve() -> ! {
    let socket = process::take_socket().expect("the kernel passes a socket as stdin");
    let (acknowledge, acknowledgements) = mpsc::channel();
    channel::open(socket.try_clone().expect("a second handle to the socket"), acknowledgements);
    process::survive_interrupt_signal();

    let (submit, jobs) = mpsc::channel();
    let cell_thread = std::thread::Builder::new().name(CELL_THREAD.into()).stack_size(interrupt::STACK);
    cell_thread.spawn(|| work(jobs)).expect("a thread for cells");

    let mut socket = BufReader::new(socket);
    while let Ok(command) = protocol::receive(&mut socket) {
        match command {
            Command::Job(job) => {
                host::request_interrupt(false);
                submit.send(job).expect("the cell thread catches every panic");
            }
            Command::Acknowledge(answer) => acknowledge.send(answer).expect("the channel stays open"),
            Command::Interrupt => {
                host::request_interrupt(true);
                process::signal_group(libc::SIGINT);
            }
        }
    }
    process::signal_group(libc::SIGKILL);
    std::process::exit(0)
}

/// Makes the last frame, the cost and the errors of work that a cell started appear in that cell.
fn finish_work() -> flow::Flow {
    tensorbook::render::flush_live();
    if let Err(error) = tensorbook::devices::synchronize_all() {
        panic!("{error}");
    }
    Ok(())
}

fn work(jobs: Receiver<Job>) {
    flow::catch_panics_here();
    interrupt::measure_stack();
    for job in jobs {
        let mut tensors = Vec::new();
        // Why it stopped, if it did, is collected below.
        let _ = flow::guard(|| {
            match job {
                Job::Run { library, unit, exports_statics } => {
                    interrupt::set_running(unit);
                    process::load_cell(&library, exports_statics)()?;
                }
                Job::Load { library } => process::load_dependencies(&library),
                Job::Forget { names } => names.iter().for_each(|name| store::forget(name)),
                Job::Describe => tensors = store::describe_tensors(),
                Job::Comms(events) => crate::comms::receive(events),
                Job::SetEnv { name, value } => process::set_env(&name, &value),
            }
            Ok(())
        });
        host::request_interrupt(false);
        let _ = flow::guard(finish_work);
        let (stop, statement) = flow::finish_cell();
        let (result, bindings) = (present::finish_cell(), store::finish_cell());
        process::flush_c_streams();
        channel::send(&Event::Done(Report { result, stop, statement, bindings, tensors }));
    }
}

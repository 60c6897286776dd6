//! The worker's main loop.

use std::io::{BufReader, Write};
use std::sync::mpsc::{self, Receiver};

use crate::protocol::{self, Command, Event, Job, Report, VariableId};
use crate::{channel, flow, frame, interrupt, present, process, store};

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
    let mut has_loops = false;
    while let Ok(command) = protocol::receive(&mut socket) {
        match command {
            Command::Job(job) => {
                has_loops = matches!(job, Job::Run { has_loops: true, .. });
                interrupt::withdraw();
                submit.send(job).expect("the cell thread catches every panic");
            }
            Command::Acknowledge(answer) => acknowledge.send(answer).expect("the channel stays open"),
            Command::Interrupt => {
                interrupt::request(has_loops);
                process::signal_group(libc::SIGINT);
            }
        }
    }
    // The cell thread drops the variables and ends the process, unless it is stuck.
    drop((submit, acknowledge));
    interrupt::request(false);
    std::thread::sleep(protocol::FAREWELL);
    end()
}

fn end() -> ! {
    process::signal_group(libc::SIGKILL);
    std::process::exit(0)
}

/// A panic in one destructor does not spare the others.
fn drop_variables(mut variables: Vec<VariableId>) {
    variables.sort();
    for &id in variables.iter().rev() {
        let _ = flow::guard(|| {
            store::drop_value(id);
            Ok(())
        });
        let _ = frame::finish(id);
        store::free(id);
    }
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
                Job::Run { library, unit, has_exports, bindings, .. } => {
                    store::start_cell(bindings);
                    interrupt::set_running(unit);
                    process::load_cell(&library, has_exports)()?;
                }
                Job::Load { library } => process::load_dependencies(&library),
                Job::Drop { variables } => drop_variables(variables),
                Job::Describe => tensors = store::describe_tensors(),
                Job::Comms(events) => crate::comms::receive(events),
                Job::SetEnv { name, value } => process::set_env(&name, &value),
            }
            Ok(())
        });
        interrupt::withdraw();
        let _ = flow::guard(finish_work);
        let (stop, statement) = flow::finish_cell();
        let (result, bindings) = (present::finish_cell(), store::finish_cell());
        process::flush_c_streams();
        channel::send(&Event::Done(Report { result, stop, statement, bindings, tensors }));
    }
    interrupt::withdraw();
    drop_variables([store::ids(), frame::holders()].concat());
    let _ = std::io::stdout().flush();
    process::flush_c_streams();
    end()
}

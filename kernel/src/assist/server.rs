//! The completion process. It is a program of its own, so that the kernel does not carry rust-analyzer.

mod messages;

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::{Result, anyhow};
use evcxr::CommandContext;
use messages::{Answer, Question, Topic};
use tensorbook_kernel::protocol;

fn main() -> Result<()> {
    evcxr::runtime_hook();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut context, _outputs) = CommandContext::new().map_err(|error| anyhow!("{error}"))?;
    let mut questions = BufReader::new(&socket);
    while let Ok(question) = protocol::receive(&mut questions) {
        protocol::send(&socket, &answer(&mut context, &question).map_err(|error| format!("{error:#}")))?;
    }
    Ok(())
}

fn answer(context: &mut CommandContext, Question { topic, code, cursor }: &Question) -> Result<Answer> {
    Ok(match topic {
        Topic::Completions => {
            let found = context.completions(code, *cursor)?;
            let matches =
                found.completions.into_iter().map(|item| (item.code, item.kind.to_owned())).collect();
            Answer::Completions(matches)
        }
        Topic::Documentation => match context.hover_at(code, *cursor)? {
            (text, _) if text == "No documentation found" => Answer::Nothing,
            (text, html) => Answer::Documentation { text, html },
        },
    })
}

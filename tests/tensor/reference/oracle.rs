//! Real PyTorch, in a child process.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};
use tensorbook::prelude::*;

static PYTHON: LazyLock<Mutex<(Child, BufReader<ChildStdout>)>> = LazyLock::new(|| {
    let python =
        std::env::var("TORCH_PYTHON").expect("TORCH_PYTHON names a Python with PyTorch: source tests/env.sh");
    let mut command = Command::new(python);
    command.args(["-c", include_str!("oracle.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().expect("TORCH_PYTHON starts");
    let replies = BufReader::new(child.stdout.take().unwrap());
    Mutex::new((child, replies))
});

/// What `code` gives for the inputs `a, b, ..`, then its derivatives up to `order`; or why PyTorch refuses.
pub fn pytorch(code: &str, inputs: &[Tensor], order: usize) -> Result<Vec<Tensor>, String> {
    let (child, replies) = &mut *PYTHON.lock().unwrap();
    let tensors: Vec<_> = inputs.iter().map(|input| json!([input.dtype().name(), *input.shape()])).collect();
    let mut request = format!("{}\n", json!({"code": code, "order": order, "tensors": tensors})).into_bytes();
    inputs.iter().for_each(|input| request.extend(input.to_bytes()));
    child.stdin.as_mut().unwrap().write_all(&request).unwrap();

    let mut line = String::new();
    replies.read_line(&mut line).unwrap();
    let reply: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("Python stopped on {code:?}"));
    if let Some(error) = reply["error"].as_str() {
        return Err(error.to_owned());
    }
    let tensors: Vec<(String, Vec<usize>)> = serde_json::from_value(reply["tensors"].clone()).unwrap();
    let read = |(dtype, shape): (String, Vec<usize>)| {
        let dtype = DType::ALL.into_iter().find(|known| known.name() == dtype).unwrap();
        Tensor::from_filled(&shape, dtype, &mut |bytes| Ok(replies.read_exact(bytes)?)).unwrap()
    };
    Ok(tensors.into_iter().map(read).collect())
}

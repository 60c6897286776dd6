//! What `tensorbook doctor` says of CUDA.

use super::libraries::{self, CUBLAS, NVRTC, Problem};
use super::{Description, compiler, count};
use crate::backend::accelerator::binary_size;

/// What was found of the driver, the GPUs, NVRTC and cuBLAS, as lines of plain text.
///
/// A line that starts with `problem:` is followed by one that starts with `  fix:`. A machine with no GPU has no
/// problem. This starts no GPU, so it takes none of their memory.
pub fn report() -> String {
    let version = match libraries::driver() {
        Ok(version) => version,
        Err(Problem { cause, fix, is_absence: true }) => return format!("CUDA: {cause}\n  {fix}"),
        Err(problem) => return line(Err(problem)),
    };
    let nvrtc = compiler::version().and_then(|version| Ok(format!("NVRTC {version}: {}", NVRTC.load()?)));
    let has_nvrtc = nvrtc.is_ok();
    let gpus = (0..count()).map(|ordinal| {
        let Description { name, capability, memory, .. } = Description::of(ordinal)
            .map_err(|error| Problem::new(error.to_string(), "check that nvidia-smi works"))?;
        if has_nvrtc {
            compiler::architecture(capability)?;
        }
        Ok(format!("cuda:{ordinal}: {name}, sm_{capability}, {}", binary_size(memory)))
    });
    let cublas = CUBLAS.load().map(|origin| format!("cuBLAS: {origin}"));
    let driver = Ok(format!("CUDA: the driver supports {version}"));
    [driver].into_iter().chain(gpus).chain([nvrtc, cublas]).map(line).collect::<Vec<_>>().join("\n")
}

fn line(finding: Result<String, Problem>) -> String {
    finding.unwrap_or_else(|Problem { cause, fix, .. }| format!("problem: {cause}\n  fix: {fix}"))
}

//! What `tensorbook doctor` says of CUDA.

use super::compiler::{architecture, compiler};
use super::cublas::Cublas;
use super::libraries::{self, NVRTC, Problem};
use super::{Description, count, start};
use crate::backend::accelerator::binary_size;

/// What was found of the driver, the GPUs, NVRTC and cuBLAS, as lines of plain text.
///
/// A line that starts with `problem:` is followed by one that starts with `  fix:`. A machine with no GPU has no
/// problem. This starts each GPU, which compiles and runs one kernel there.
pub fn report() -> String {
    let version = match libraries::driver() {
        Ok(version) => version,
        Err(Problem { cause, fix, is_absence: true }) => return format!("CUDA: {cause}\n  {fix}"),
        Err(problem) => return line(Err(problem)),
    };
    let mut findings = vec![Ok(format!("CUDA: the driver supports {version}"))];
    for ordinal in 0..count() {
        match Description::of(ordinal) {
            Ok(Description { name, capability, memory, .. }) => {
                findings
                    .push(Ok(format!("cuda:{ordinal}: {name}, sm_{capability}, {}", binary_size(memory))));
                findings.push(try_gpu(ordinal, capability));
            }
            Err(error) => findings.push(Err(Problem::new(error.to_string(), "check that nvidia-smi works"))),
        }
    }
    // If there is none, each GPU has said so.
    if let Ok(nvrtc) = compiler() {
        findings.push(Ok(format!("NVRTC {}: {}", nvrtc.version, nvrtc.file.display())));
    }
    findings.push(Cublas::load().map(|cublas| format!("cuBLAS: {}", cublas.file().display())));
    findings.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

fn try_gpu(ordinal: usize, capability: i32) -> Result<String, Problem> {
    let architecture = architecture(capability)?;
    start(ordinal).map_err(|error| {
        let fix =
            format!("see in nvidia-smi that the GPU is free; if NVRTC failed, {}", NVRTC.installation());
        Problem::new(error.to_string(), fix)
    })?;
    Ok(format!("  compiled a kernel for sm_{architecture}, and ran it"))
}

fn line(finding: Result<String, Problem>) -> String {
    finding.unwrap_or_else(|Problem { cause, fix, .. }| format!("problem: {cause}\n  fix: {fix}"))
}

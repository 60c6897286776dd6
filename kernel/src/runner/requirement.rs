//! What a cell may require of the machine. The running kernel is asked, since it is the one to use it.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::client::Kernel;

/// Starting a GPU's driver, or importing PyTorch, can be slow.
const PROBE_TIMEOUT: Duration = Duration::from_secs(300);

/// Something optional, with code that fails where it is missing.
pub struct Requirement {
    tag: &'static str,
    name: &'static str,
    rust: &'static str,
    python: &'static str,
}

const REQUIREMENTS: &[Requirement] = &[
    Requirement {
        tag: "requires-cuda",
        name: "CUDA",
        rust: r#"assert!(Device::best() != Device::Cpu, "found no CUDA device");"#,
        python: r#"assert __import__("torch").cuda.is_available(), "found no CUDA device""#,
    },
    Requirement {
        tag: "requires-libtorch",
        name: "libtorch",
        rust: r#"assert!(tensorbook::torch::is_available(), "see `tensorbook doctor`");"#,
        python: r#"__import__("torch");"#,
    },
];

impl Requirement {
    pub fn of_tag(tag: &str) -> Option<&'static Self> {
        REQUIREMENTS.iter().find(|requirement| requirement.tag == tag)
    }

    /// Why a cell that requires this cannot run, if it cannot.
    fn probe(&self, kernel: &mut Kernel) -> Result<Option<String>> {
        let code = if kernel.language().eq_ignore_ascii_case("python") { self.python } else { self.rust };
        let error = kernel.execute_silently(code, PROBE_TIMEOUT)?.error;
        Ok(error
            .map(|error| format!("requires {} ({})", self.name, error.lines().next().unwrap_or_default())))
    }
}

/// What one kernel has answered so far, by tag.
#[derive(Default)]
pub struct Availability(HashMap<&'static str, Option<String>>);

impl Availability {
    /// The reason to skip a cell with these requirements, if there is one.
    pub fn unmet(&mut self, requirements: &[&Requirement], kernel: &mut Kernel) -> Result<Option<String>> {
        for requirement in requirements {
            if !self.0.contains_key(requirement.tag) {
                self.0.insert(requirement.tag, requirement.probe(kernel)?);
            }
        }
        Ok(requirements.iter().find_map(|requirement| self.0[requirement.tag].clone()))
    }
}

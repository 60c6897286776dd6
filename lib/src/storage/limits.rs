//! How much memory this process may use: what Linux has free, within its control groups.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// What tensors leave free in a control group, so that the compiler can still run the cell that drops them.
const RESERVE: usize = 256 << 20;

/// A control group that limits the memory of this process.
struct Group {
    limit: usize,
    statistics: PathBuf,
    /// The line of those statistics with the memory that the system cannot take back.
    held: &'static str,
}

static GROUPS: LazyLock<Vec<Group>> = LazyLock::new(|| {
    groups(&std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default(), Path::new("/sys/fs/cgroup"))
});

/// The tightest limit of any control group.
pub fn memory_limit() -> Option<usize> {
    GROUPS.iter().map(|group| group.limit).min()
}

/// What can still be used now.
pub fn available_bytes() -> Option<usize> {
    let free = |name| field(Path::new("/proc/meminfo"), name);
    let system = (free("MemAvailable:")? + free("SwapFree:")?) * 1024;
    let left = |group: &Group| {
        let held = field(&group.statistics, group.held).unwrap_or(0);
        group.limit.saturating_sub(held + RESERVE.min(group.limit / 3))
    };
    GROUPS.iter().map(left).chain([system]).min()
}

/// A group's limit also binds those below it. In a container, only the upper part of the path exists.
fn groups(memberships: &str, mount: &Path) -> Vec<Group> {
    let mut groups = Vec::new();
    for line in memberships.lines() {
        let (root, own, limit, held) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", own] => (mount.to_owned(), own, "memory.max", "anon "),
            [_, "memory", own] => (mount.join("memory"), own, "memory.limit_in_bytes", "total_rss "),
            _ => continue,
        };
        for folder in Path::new(own.trim_start_matches('/')).ancestors().map(|path| root.join(path)) {
            let statistics = folder.join("memory.stat");
            groups.extend(field(&folder.join(limit), "").map(|limit| Group { limit, statistics, held }));
        }
    }
    groups
}

/// The number after `name`, on the first line that has one.
fn field(path: &Path, name: &str) -> Option<usize> {
    let text = std::fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

//! Works out timestamps from fixed costs, in place of lavapipe's real times. Those are noisy, and
//! lavapipe never overlaps two dispatches.

use super::Command;
use crate::clock;
use crate::config::{CONFIG, PROFILE};
use ash::vk;
use std::collections::BTreeMap;
use std::time::Duration;

/// Returns the host time of each query in a command buffer that starts now, and waits until the
/// buffer would have ended. The map is empty unless costs are configured.
pub(super) fn run(commands: &[Command]) -> BTreeMap<(vk::QueryPool, usize), u64> {
    let mut times = BTreeMap::new();
    let Some(costs) = CONFIG.costs else {
        return times;
    };
    let start_ns = clock::host_ns(libc::CLOCK_MONOTONIC);
    let mut next_start_ns = start_ns;
    let mut all_done_ns = start_ns;
    for command in commands {
        match *command {
            Command::Dispatch => all_done_ns = all_done_ns.max(next_start_ns + costs.work_ns),
            Command::Draw => all_done_ns += costs.work_ns,
            Command::Barrier { .. } => next_start_ns = all_done_ns,
            Command::Write {
                pool,
                index,
                is_timestamp: true,
                ..
            } => {
                all_done_ns += costs.timestamp_ns;
                times.insert((pool, index), all_done_ns);
                if PROFILE.timestamps_order_dispatches {
                    next_start_ns = all_done_ns;
                }
            }
            _ => {}
        }
    }
    std::thread::sleep(Duration::from_nanos(all_done_ns - start_ns));
    times
}

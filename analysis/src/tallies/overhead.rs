//! How much of the frames' time is the measuring, on the GPU and on the CPU.

use super::distribution::Distribution;
use super::own_cpu::OwnCpuTimes;
use super::rows::{FrameRow, SortedRows};
use crate::report::{Overhead, OverheadMethod};
use crate::units::fraction;
use tickline_capture::statistics::median;

/// Fewer pairs of frames would measure mostly noise.
const FEWEST_PAIRS: usize = 3;
/// Two frames do like work if their numbers of commands are this close.
const LIKE_COMMANDS: f64 = 0.1;
/// A frame with this many times the GPU time of the 95th percentile is left out, or one stall would
/// dilute the share.
const STALL_FACTOR: u64 = 4;
/// The layer times few of the calls, and one of those may stand for 1.5 ms.
const LEAST_METERED_NS: u64 = 50_000_000;

/// `is_sampled_by_frame` says that only some frames had their single commands timed.
pub fn of(rows: SortedRows<'_>, is_sampled_by_frame: bool) -> Option<Overhead> {
    let is_measured = |row: &FrameRow<'_>| {
        !is_sampled_by_frame || row.batches.iter().any(|it| it.has_timed_commands)
    };
    if !is_sampled_by_frame && !rows.batches.iter().any(|batch| batch.has_own_time) {
        return None;
    }
    // Start-up is left out, and so are frames without single commands timed, unless they are all
    // there is.
    let estimated = estimate(rows.after_startup().filter(is_measured))
        .or_else(|| estimate(rows.after_startup()))
        .or_else(|| estimate(rows));
    match is_sampled_by_frame.then(|| measure(rows)).flatten() {
        Some(share) => Some(Overhead {
            share,
            method: OverheadMethod::Measured,
            is_lower_bound: false,
            cpu_share: None,
            scopes_share: estimated
                .and_then(|estimated| estimated.scopes_share)
                .map(|scopes| scopes.min(share)),
        }),
        None => estimated,
    }
}

/// Start-up and stalls are left out, as they are on the GPU.
pub fn cpu_share(rows: SortedRows<'_>, own_cpu: &OwnCpuTimes) -> Option<f64> {
    let times = rows.steady().map(|(_, time)| time);
    let usual = Distribution::from_iter(times.clone().map(|it| it.duration_ns())).percentiles()?;
    let times = times.filter(|it| it.duration_ns() <= usual.p95_ns.saturating_mul(STALL_FACTOR));
    let elapsed_ns = times
        .clone()
        .map(|it| it.duration_ns())
        .fold(0, u64::saturating_add);
    (elapsed_ns >= LEAST_METERED_NS && !own_cpu.is_empty())
        .then(|| fraction(own_cpu.ns_in(times), elapsed_ns))
}

fn estimate<'a>(rows: impl Iterator<Item = FrameRow<'a>> + Clone) -> Option<Overhead> {
    let usual = Distribution::from_iter(rows.clone().filter_map(|row| row.gpu_ns())).percentiles();
    let longest_ns = usual.map_or(u64::MAX, |times| times.p95_ns.saturating_mul(STALL_FACTOR));
    let usual_commands = median(rows.clone().map(|row| row.commands())).unwrap_or(0);
    // A long frame with far more commands is other work, such as an inference after its uploads.
    let rows = rows.filter(|row| {
        row.gpu_ns().is_none_or(|ns| ns <= longest_ns)
            || row.commands() > STALL_FACTOR * usual_commands
    });
    let (mut gpu_ns, mut own_ns, mut scopes_ns) = (0.0, 0.0, 0.0);
    for batch in rows
        .flat_map(|row| row.batches)
        .filter(|batch| batch.has_own_time)
    {
        gpu_ns += batch.gpu_ns as f64;
        own_ns += f64::from(batch.own_ns).min(batch.gpu_ns as f64);
        scopes_ns += f64::from(batch.scopes_own_ns).min(batch.gpu_ns as f64);
    }
    (gpu_ns > 0.0).then(|| Overhead {
        share: own_ns / gpu_ns,
        method: OverheadMethod::Estimated,
        is_lower_bound: false,
        cpu_share: None,
        scopes_share: Some(scopes_ns / gpu_ns),
    })
}

/// Holds each frame whose commands were all timed against the frame before it, if none of that
/// one's were.
fn measure(rows: SortedRows<'_>) -> Option<f64> {
    let share_of = |(plain, sampled): (FrameRow<'_>, FrameRow<'_>)| {
        let is_pair = plain.batches.iter().all(|batch| !batch.has_timed_commands)
            && sampled
                .batches
                .iter()
                .all(|batch| !batch.has_unsampled_commands)
            && (plain.commands() as f64 / sampled.commands() as f64 - 1.0).abs() <= LIKE_COMMANDS;
        let (plain_ns, sampled_ns) = (
            plain.gpu_ns()? as f64 - plain.own_ns(),
            sampled.gpu_ns()? as f64,
        );
        (is_pair && sampled_ns > 0.0).then(|| 1.0 - plain_ns / sampled_ns)
    };
    let steady = rows.after_startup();
    let shares = Vec::from_iter(steady.zip(steady.skip(1)).filter_map(share_of));
    let has_enough_pairs = shares.len() >= FEWEST_PAIRS;
    Some(median(shares).filter(|_| has_enough_pairs)?.clamp(0.0, 1.0))
}

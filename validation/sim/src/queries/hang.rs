//! A GPU that stands still in one command. lavapipe runs the whole command buffer, and the queries
//! after that command are then hidden for as long as the hang lasts.

use super::{Command, Layout};
use crate::config::{CONFIG, PROFILE};
use crate::profiles::Visibility;
use crate::sync;
use ash::vk;
use parking_lot::{Mutex, MutexGuard};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

static UNREACHED: Mutex<BTreeSet<(vk::QueryPool, usize)>> = Mutex::new(BTreeSet::new());

/// Other queues, and reads of results, go on meanwhile.
pub(super) fn stand_still_if_planted(commands: &[Command], execution: &mut MutexGuard<'_, ()>) {
    static EXECUTED: AtomicU64 = AtomicU64::new(0);
    let Some(hang) = CONFIG.hang else { return };
    let is_hung = |command: &Command| {
        matches!(command, Command::Draw | Command::Dispatch)
            && EXECUTED.fetch_add(1, Ordering::Relaxed) + 1 == hang.command
    };
    if let Some(hung) = commands.iter().position(is_hung) {
        for command in &commands[first_hidden(&commands[..hung])..] {
            if let Command::Write { pool, index, .. } = *command {
                UNREACHED.lock().insert((pool, index));
            }
        }
        MutexGuard::unlocked(execution, || {
            std::thread::sleep(Duration::from_millis(hang.ms))
        });
        // On a lost device they all look written, which the layer must not believe.
        if hang.loses_device {
            sync::lose_device();
        }
        UNREACHED.lock().clear();
    }
}

/// Returns the index of the first command whose queries the host cannot see, once the GPU has run
/// all of `finished`.
fn first_hidden(finished: &[Command]) -> usize {
    let is_edge = |command: &Command| matches!(command, Command::BeginPass | Command::EndPass);
    let latest_edge = finished.iter().rposition(is_edge);
    let open_pass = latest_edge.filter(|&at| matches!(finished[at], Command::BeginPass));
    match PROFILE.visibility {
        Visibility::Immediate => finished.len(),
        Visibility::EndOfPass => open_pass.unwrap_or(finished.len()),
        Visibility::EndOfBatch => 0,
    }
}

/// Zeroes those results with their availability, and returns whether there were any.
pub(super) unsafe fn hide_unreached(
    pool: vk::QueryPool,
    first: usize,
    results: *mut u8,
    layout: Layout,
) -> bool {
    let unreached = UNREACHED.lock();
    let mut hidden = unreached
        .range((pool, first)..(pool, first + layout.count))
        .peekable();
    let has_any = hidden.peek().is_some();
    for (_, index) in hidden {
        results
            .add((index - first) * layout.stride)
            .write_bytes(0, layout.stride);
    }
    has_any
}

//! A GPU that stands still in one command. lavapipe runs the whole command buffer, and the queries
//! after that command are then hidden for as long as the hang lasts.

use super::{Command, Layout};
use crate::config::CONFIG;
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
    let mut is_past = false;
    for command in commands {
        match *command {
            Command::Work => {
                is_past |= EXECUTED.fetch_add(1, Ordering::Relaxed) + 1 == hang.command
            }
            Command::Write { pool, index, .. } if is_past => {
                _ = UNREACHED.lock().insert((pool, index))
            }
            _ => {}
        }
    }
    if is_past {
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

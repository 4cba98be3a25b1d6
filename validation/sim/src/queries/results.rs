//! Turns lavapipe's results into those of the simulated driver.

use super::{Layout, POOLS, Pool, Query, hang};
use crate::config::{CONFIG, PROFILE, log};
use crate::real::call;
use crate::{clock, queues};
use ash::vk;
use std::ffi::c_void;
use std::time::Duration;

const STALE_COUNT: u64 = 1000;

/// Each read idles lavapipe, and so delays the batch's signal as no GPU would. Adjacent slots
/// therefore share one.
pub(super) unsafe fn log_truth(device: vk::Device, timestamps: &[(vk::QueryPool, usize)]) {
    let mut truth = String::new();
    for adjacent in timestamps.chunk_by(|&(pool, index), &next| next == (pool, index + 1)) {
        let (pool, first) = adjacent[0];
        let mut times = vec![0u64; adjacent.len()];
        let count = times.len() as u32;
        let bytes = size_of_val(&times[..]);
        let out = times.as_mut_ptr().cast();
        let flags = vk::QueryResultFlags::TYPE_64;
        let _ = call!(PFN_vkGetQueryPoolResults(
            device,
            pool,
            first as u32,
            count,
            bytes,
            out,
            8,
            flags
        ));
        truth.extend(times.iter().map(|&ns| format!(" {}", clock::as_logged(ns))));
    }
    if !truth.is_empty() {
        log(format!("truth{truth}"));
    }
}

/// For 64-bit results, which is all that the tests ask for.
pub(super) unsafe fn convert(pool: &Pool, first: usize, results: *mut u8, layout: Layout) {
    let has_availability = layout
        .flags
        .contains(vk::QueryResultFlags::WITH_AVAILABILITY);
    for index in 0..layout.count {
        let result = std::slice::from_raw_parts_mut(
            results.add(index * layout.stride).cast::<u64>(),
            layout.stride / 8,
        );
        let (values, availability) =
            result.split_at_mut(result.len() - usize::from(has_availability));
        if CONFIG.zero_results {
            values.fill(0);
        } else if pool.is_timestamps && availability.first() != Some(&0) {
            let host_ns = pool.modelled_ns[first + index].unwrap_or(values[0]);
            values[0] = clock::tick_at(host_ns, 0.0) & clock::mask(pool.valid_bits);
        } else if PROFILE.leaves_stale_view_counts
            && pool.queries[first + index] == Query::ExtraView
        {
            values.fill(STALE_COUNT);
            availability.fill(1);
        }
    }
}

pub(super) unsafe extern "system" fn get_results(
    device: vk::Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    size: usize,
    out: *mut c_void,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> vk::Result {
    if PROFILE.host_read_ns > 0 && POOLS.lock()[&pool].is_timestamps {
        log(format!("slow_host_read {count}"));
        std::thread::sleep(Duration::from_nanos(
            PROFILE.host_read_ns * u64::from(count),
        ));
    }
    // lavapipe idles its queue in here.
    let _one_at_a_time = queues::EXECUTION.lock();
    let result = call!(PFN_vkGetQueryPoolResults(
        device, pool, first, count, size, out, stride, flags
    ));
    let layout = Layout {
        count: count as usize,
        stride: stride as usize,
        flags,
    };
    convert(&POOLS.lock()[&pool], first as usize, out.cast(), layout);
    if hang::hide_unreached(pool, first as usize, out.cast(), layout) {
        return vk::Result::NOT_READY;
    }
    result
}

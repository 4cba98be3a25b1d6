//! Fences and semaphores. They live wholly in the shim, so that one queue can wait while another
//! runs.

use crate::config::{CONFIG, violation};
use crate::{find, objects, slice};
use ash::vk::{self, Handle};
use parking_lot::{Condvar, Mutex};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

crate::functions! {
    "vkCreateFence" => create_fence,
    "vkCreateSemaphore" => create_semaphore,
    "vkDestroyFence" => destroy,
    "vkDestroySemaphore" => destroy,
    "vkResetFences" => reset_fences,
    "vkGetFenceStatus" => fence_status,
    "vkWaitForFences" => wait_for_fences,
    "vkGetSemaphoreCounterValue" => counter_value,
    "vkWaitSemaphores" => wait_semaphores,
    "vkSignalSemaphore" => signal_semaphore,
}

/// A fence or a semaphore, and a value. Those that are not timelines count from 0 to 1.
pub type Point = (u64, u64);

struct Object {
    value: u64,
    is_timeline: bool,
}

static OBJECTS: Mutex<BTreeMap<u64, Object>> = Mutex::new(BTreeMap::new());
static CHANGED: Condvar = Condvar::new();
static IS_LOST: AtomicBool = AtomicBool::new(false);

pub fn lose_device() {
    IS_LOST.store(true, Ordering::Relaxed);
    let _objects = OBJECTS.lock();
    CHANGED.notify_all();
}

pub fn unless_lost(result: vk::Result) -> vk::Result {
    if IS_LOST.load(Ordering::Relaxed) {
        vk::Result::ERROR_DEVICE_LOST
    } else {
        result
    }
}

pub fn is_lost() -> bool {
    IS_LOST.load(Ordering::Relaxed)
}

/// Once the device is lost, the program may destroy anything without waiting for the queues.
pub fn signal((handle, value): Point) {
    match OBJECTS.lock().get_mut(&handle) {
        Some(object) if object.is_timeline && value <= object.value => {
            violation("a timeline that does not rise")
        }
        Some(object) => object.value = if object.is_timeline { value } else { 1 },
        None if is_lost() => {}
        None => violation("a signal of something destroyed"),
    }
    CHANGED.notify_all();
}

/// For a queue, which consumes a binary semaphore.
pub fn wait_on_queue(point: Point) {
    let _ = wait(&[point], true, u64::MAX);
    OBJECTS
        .lock()
        .entry(point.0)
        .and_modify(|object| object.value *= u64::from(object.is_timeline));
}

fn wait(points: &[Point], for_all: bool, timeout_ns: u64) -> vk::Result {
    let deadline = Instant::now() + Duration::from_nanos(timeout_ns.min(1 << 50));
    let mut objects = OBJECTS.lock();
    loop {
        let is_reached = |(handle, value): &Point| {
            objects
                .get(handle)
                .is_none_or(|object| object.value >= if object.is_timeline { *value } else { 1 })
        };
        if IS_LOST.load(Ordering::Relaxed)
            || if for_all {
                points.iter().all(is_reached)
            } else {
                points.iter().any(is_reached)
            }
        {
            return unless_lost(vk::Result::SUCCESS);
        }
        if timeout_ns == 0 || CHANGED.wait_until(&mut objects, deadline).timed_out() {
            return vk::Result::TIMEOUT;
        }
    }
}

unsafe fn create(
    kind: &'static str,
    limit: Option<u64>,
    object: Object,
    out: *mut u64,
) -> vk::Result {
    static MADE: AtomicU64 = AtomicU64::new(1);
    objects::create(kind, 1, limit, || {
        *out = MADE.fetch_add(1, Ordering::Relaxed);
        OBJECTS.lock().insert(*out, object);
        vk::Result::SUCCESS
    })
}

unsafe extern "system" fn create_fence(
    _: vk::Device,
    info: *const vk::FenceCreateInfo<'_>,
    _: *const c_void,
    out: *mut u64,
) -> vk::Result {
    create(
        "fence",
        None,
        Object {
            value: (*info)
                .flags
                .contains(vk::FenceCreateFlags::SIGNALED)
                .into(),
            is_timeline: false,
        },
        out,
    )
}

unsafe extern "system" fn create_semaphore(
    _: vk::Device,
    info: *const vk::SemaphoreCreateInfo<'_>,
    _: *const c_void,
    out: *mut u64,
) -> vk::Result {
    let kind = find::<vk::SemaphoreTypeCreateInfo<'_>>((*info).p_next)
        .map(|kind| *kind)
        .unwrap_or_default();
    let is_timeline = kind.semaphore_type == vk::SemaphoreType::TIMELINE;
    if is_timeline && CONFIG.lacks("timelines") {
        violation("a timeline semaphore on a device without them");
    }
    create(
        "semaphore",
        CONFIG.semaphores,
        Object {
            value: kind.initial_value,
            is_timeline,
        },
        out,
    )
}

unsafe extern "system" fn destroy(_: vk::Device, handle: vk::Fence, _: *const c_void) {
    objects::note_destroyed(handle);
    OBJECTS.lock().remove(&handle.as_raw());
}

unsafe extern "system" fn reset_fences(
    _: vk::Device,
    count: u32,
    fences: *const u64,
) -> vk::Result {
    slice(fences, count).iter().for_each(|&fence| {
        _ = OBJECTS
            .lock()
            .entry(fence)
            .and_modify(|object| object.value = 0)
    });
    vk::Result::SUCCESS
}

unsafe extern "system" fn fence_status(_: vk::Device, fence: u64) -> vk::Result {
    unless_lost(if OBJECTS.lock()[&fence].value == 1 {
        vk::Result::SUCCESS
    } else {
        vk::Result::NOT_READY
    })
}

unsafe extern "system" fn wait_for_fences(
    _: vk::Device,
    count: u32,
    fences: *const u64,
    for_all: vk::Bool32,
    timeout_ns: u64,
) -> vk::Result {
    wait(
        &Vec::from_iter(slice(fences, count).iter().map(|&fence| (fence, 1))),
        for_all != 0,
        timeout_ns,
    )
}

unsafe extern "system" fn counter_value(
    _: vk::Device,
    semaphore: u64,
    out: *mut u64,
) -> vk::Result {
    *out = OBJECTS.lock()[&semaphore].value;
    unless_lost(vk::Result::SUCCESS)
}

unsafe extern "system" fn wait_semaphores(
    _: vk::Device,
    info: *const vk::SemaphoreWaitInfo<'_>,
    timeout_ns: u64,
) -> vk::Result {
    let info = &*info;
    let handles = slice(info.p_semaphores, info.semaphore_count)
        .iter()
        .map(|semaphore| semaphore.as_raw());
    let points: Vec<_> = handles
        .zip(slice(info.p_values, info.semaphore_count).iter().copied())
        .collect();
    wait(
        &points,
        !info.flags.contains(vk::SemaphoreWaitFlags::ANY),
        timeout_ns,
    )
}

unsafe extern "system" fn signal_semaphore(
    _: vk::Device,
    info: *const vk::SemaphoreSignalInfo<'_>,
) -> vk::Result {
    signal(((*info).semaphore.as_raw(), (*info).value));
    vk::Result::SUCCESS
}

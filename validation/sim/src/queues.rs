//! Devices and their queues. Each queue is a thread that waits for its semaphores and then
//! submits to lavapipe's only queue.

use crate::config::{CONFIG, log, violation};
use crate::real::{self, call};
use crate::sync::{self, Point};
use crate::{clock, extras, find, objects, queries, slice};
use ash::vk::{self, Handle};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

crate::functions! {
    "vkCreateDevice" => create_device,
    "vkDestroyDevice" => destroy_device,
    "vkGetDeviceQueue" => get_queue,
    "vkGetDeviceQueue2" => get_queue2,
    "vkQueueSubmit" => submit,
    "vkQueueSubmit2" => submit2,
    "vkQueueWaitIdle" => queue_wait_idle,
    "vkDeviceWaitIdle" => device_wait_idle,
    "vkQueueBeginDebugUtilsLabel" => ignore,
    "vkQueueEndDebugUtilsLabel" => ignore,
    "vkSetDebugUtilsObjectName" => ignore,
}

const LOADER_MAGIC: usize = 0x01cd_c0de;

/// Held for each use of lavapipe's queue.
pub static EXECUTION: Mutex<()> = Mutex::new(());
static DEVICES: Mutex<BTreeMap<vk::Device, Arc<Device>>> = Mutex::new(BTreeMap::new());

pub struct Device {
    pub extensions: Vec<CString>,
    queues: BTreeMap<(u32, u32, vk::DeviceQueueCreateFlags), Box<Queue>>,
}

/// Its address is its handle.
#[repr(C)]
struct Queue {
    loader_data: AtomicUsize,
    batches: mpsc::Sender<Batch>,
}

#[derive(Default)]
struct Batch {
    waits: Vec<Point>,
    buffers: Vec<vk::CommandBuffer>,
    signals: Vec<Point>,
    is_protected: bool,
    /// Dropped when the batch is done.
    _done: Option<mpsc::Sender<()>>,
}

pub fn device(handle: vk::Device) -> Arc<Device> {
    DEVICES.lock()[&handle].clone()
}

impl Queue {
    unsafe fn start(device: ash::Device) -> Box<Self> {
        let (batches, receiver) = mpsc::channel::<Batch>();
        let real_queue = device.get_device_queue(0, 0);
        std::thread::spawn(move || {
            for batch in receiver {
                batch.waits.iter().copied().for_each(sync::wait_on_queue);
                for &buffer in &batch.buffers {
                    queries::execute(device.handle(), buffer, || {
                        let run = device.queue_submit(
                            real_queue,
                            &[vk::SubmitInfo::default().command_buffers(&[buffer])],
                            Default::default(),
                        );
                        run.and_then(|()| device.queue_wait_idle(real_queue))
                            .expect("lavapipe runs it");
                    });
                }
                batch.signals.iter().copied().for_each(sync::signal);
            }
        });
        Box::new(Self {
            loader_data: LOADER_MAGIC.into(),
            batches,
        })
    }

    unsafe fn of<'a>(handle: vk::Queue) -> &'a Self {
        &*std::ptr::with_exposed_provenance(handle.as_raw() as usize)
    }

    fn submit(&self, batches: impl Iterator<Item = Batch>, fence: vk::Fence) -> vk::Result {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let call = Some(CALLS.fetch_add(1, Ordering::Relaxed));
        if call == CONFIG.device_lost_at_submit {
            sync::lose_device();
        }
        let result = sync::unless_lost(if call == CONFIG.failing_submit {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        } else {
            vk::Result::SUCCESS
        });
        let last = (!fence.is_null()).then(|| Batch {
            signals: vec![(fence.as_raw(), 1)],
            ..Batch::default()
        });
        for batch in batches
            .chain(last)
            .filter(|_| result == vk::Result::SUCCESS)
        {
            if batch
                .buffers
                .iter()
                .any(|&buffer| queries::is_protected(buffer) != batch.is_protected)
            {
                violation("a batch that mixes protected and unprotected work");
            }
            batch
                .buffers
                .iter()
                .copied()
                .for_each(queries::note_submitted);
            self.batches.send(batch).expect("the queue's thread runs");
        }
        result
    }

    fn wait_idle(&self) {
        let (done, waiter) = mpsc::channel();
        self.batches
            .send(Batch {
                _done: Some(done),
                ..Batch::default()
            })
            .expect("the queue's thread runs");
        let _ = waiter.recv();
    }
}

fn points(semaphores: &[vk::Semaphore], values: &[u64]) -> Vec<Point> {
    semaphores
        .iter()
        .enumerate()
        .map(|(index, semaphore)| (semaphore.as_raw(), values.get(index).copied().unwrap_or(1)))
        .collect()
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    _: *const c_void,
    out: *mut vk::Device,
) -> vk::Result {
    clock::start();
    let names = slice(
        (*info).pp_enabled_extension_names,
        (*info).enabled_extension_count,
    )
    .iter()
    .map(|&name| CStr::from_ptr(name));
    if CONFIG.refuses_calibration && names.clone().any(extras::is_calibration) {
        log("refused device".into());
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    // lavapipe works without being told of features, and would refuse the simulated ones.
    let real_names: Vec<_> = names
        .clone()
        .filter(|name| !extras::is_simulated(name))
        .map(CStr::as_ptr)
        .collect();
    let one_queue = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let real_info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&one_queue)
        .enabled_extension_names(&real_names);
    let result = call!(PFN_vkCreateDevice(
        physical,
        &real_info,
        std::ptr::null(),
        out
    ));
    if result == vk::Result::SUCCESS {
        let get = real::function::<vk::PFN_vkGetDeviceProcAddr>("vkGetDeviceProcAddr");
        let real =
            ash::Device::load_with(|name| std::mem::transmute(get(*out, name.as_ptr())), *out);
        let requests = slice(
            (*info).p_queue_create_infos,
            (*info).queue_create_info_count,
        )
        .iter();
        let ids = requests.flat_map(|request| {
            (0..request.queue_count).map(|index| (request.queue_family_index, index, request.flags))
        });
        let queues = ids.map(|id| (id, Queue::start(real.clone()))).collect();
        DEVICES.lock().insert(
            *out,
            Arc::new(Device {
                extensions: names.map(CString::from).collect(),
                queues,
            }),
        );
    }
    result
}

unsafe extern "system" fn destroy_device(handle: vk::Device, _: *const c_void) {
    let _ = device_wait_idle(handle);
    DEVICES.lock().remove(&handle);
    objects::log_totals();
    call!(PFN_vkDestroyDevice(handle, std::ptr::null()));
}

unsafe extern "system" fn get_queue(
    handle: vk::Device,
    family: u32,
    index: u32,
    out: *mut vk::Queue,
) {
    get_queue2(
        handle,
        &vk::DeviceQueueInfo2::default()
            .queue_family_index(family)
            .queue_index(index),
        out,
    );
}

unsafe extern "system" fn get_queue2(
    handle: vk::Device,
    info: *const vk::DeviceQueueInfo2<'_>,
    out: *mut vk::Queue,
) {
    let id = (
        (*info).queue_family_index,
        (*info).queue_index,
        (*info).flags,
    );
    *out = vk::Queue::from_raw(
        device(handle)
            .queues
            .get(&id)
            .map_or(0, |queue| (&raw const **queue).expose_provenance() as u64),
    );
}

unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let convert = |batch: &vk::SubmitInfo<'_>| {
        let values = find::<vk::TimelineSemaphoreSubmitInfo<'_>>(batch.p_next)
            .map(|values| *values)
            .unwrap_or_default();
        Batch {
            waits: points(
                slice(batch.p_wait_semaphores, batch.wait_semaphore_count),
                slice(
                    values.p_wait_semaphore_values,
                    values.wait_semaphore_value_count,
                ),
            ),
            signals: points(
                slice(batch.p_signal_semaphores, batch.signal_semaphore_count),
                slice(
                    values.p_signal_semaphore_values,
                    values.signal_semaphore_value_count,
                ),
            ),
            buffers: slice(batch.p_command_buffers, batch.command_buffer_count).into(),
            is_protected: find::<vk::ProtectedSubmitInfo<'_>>(batch.p_next)
                .is_some_and(|info| (*info).protected_submit != 0),
            _done: None,
        }
    };
    Queue::of(queue).submit(slice(batches, count).iter().map(convert), fence)
}

unsafe extern "system" fn submit2(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo2<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let points = |infos: &[vk::SemaphoreSubmitInfo<'_>]| {
        infos
            .iter()
            .map(|info| (info.semaphore.as_raw(), info.value))
            .collect()
    };
    let convert = |batch: &vk::SubmitInfo2<'_>| Batch {
        waits: points(slice(
            batch.p_wait_semaphore_infos,
            batch.wait_semaphore_info_count,
        )),
        signals: points(slice(
            batch.p_signal_semaphore_infos,
            batch.signal_semaphore_info_count,
        )),
        buffers: slice(
            batch.p_command_buffer_infos,
            batch.command_buffer_info_count,
        )
        .iter()
        .map(|info| info.command_buffer)
        .collect(),
        is_protected: batch.flags.contains(vk::SubmitFlags::PROTECTED),
        _done: None,
    };
    Queue::of(queue).submit(slice(batches, count).iter().map(convert), fence)
}

unsafe extern "system" fn queue_wait_idle(queue: vk::Queue) -> vk::Result {
    Queue::of(queue).wait_idle();
    sync::unless_lost(vk::Result::SUCCESS)
}

unsafe extern "system" fn device_wait_idle(handle: vk::Device) -> vk::Result {
    for queue in device(handle).queues.values() {
        queue.wait_idle();
    }
    sync::unless_lost(vk::Result::SUCCESS)
}

unsafe extern "system" fn ignore() -> vk::Result {
    vk::Result::SUCCESS
}

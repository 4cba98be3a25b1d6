//! Turns lavapipe's timestamps into the simulated counter's, and checks each query's use as it executes.

use crate::config::{CONFIG, log, violation};
use crate::real::call;
use crate::{clock, extras, objects, physical, queues, slice};
use ash::vk;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::Ordering;

crate::functions! {
    "vkCreateQueryPool" => create_pool,
    "vkDestroyQueryPool" => destroy_pool,
    "vkResetQueryPool" => reset_from_host,
    "vkGetQueryPoolResults" => get_results,
    "vkBeginCommandBuffer" => begin_buffer,
    "vkCmdExecuteCommands" => execute_commands,
    "vkCmdResetQueryPool" => reset,
    "vkCmdWriteTimestamp" => write_timestamp,
    "vkCmdWriteTimestamp2" => write_timestamp2,
    "vkCmdBeginQuery" => begin_query,
    "vkCmdCopyQueryPoolResults" => copy_results,
}

#[derive(Clone, Copy, PartialEq)]
enum Query {
    Uninitialised,
    Reset,
    Written,
}

struct Pool {
    is_timestamps: bool,
    queries: Vec<Query>,
}

/// Results at `offset`, `stride` bytes apart.
#[derive(Clone, Copy)]
struct Layout {
    count: usize,
    stride: usize,
    flags: vk::QueryResultFlags,
}

#[derive(Clone)]
enum Command {
    Reset(vk::QueryPool, Range<usize>),
    Write(vk::QueryPool, usize),
    Copy { pool: vk::QueryPool, first: usize, to: vk::Buffer, offset: usize, layout: Layout },
    Execute(vk::CommandBuffer),
}

struct Buffer {
    family: vk::QueueFlags,
    is_protected: bool,
    /// The rule that a query recorded now would break.
    forbidden: Option<&'static str>,
    commands: Vec<Command>,
}

static POOLS: Mutex<BTreeMap<vk::QueryPool, Pool>> = Mutex::new(BTreeMap::new());
static BUFFERS: Mutex<BTreeMap<vk::CommandBuffer, Buffer>> = Mutex::new(BTreeMap::new());

pub fn add_buffer(handle: vk::CommandBuffer, family: u32, is_protected: bool) {
    let family = physical::families()[family as usize].queue_flags;
    BUFFERS.lock().insert(handle, Buffer { family, is_protected, forbidden: None, commands: Vec::new() });
}

pub fn forget_buffer(handle: vk::CommandBuffer) {
    BUFFERS.lock().remove(&handle);
}

pub fn is_protected(handle: vk::CommandBuffer) -> bool {
    BUFFERS.lock()[&handle].is_protected
}

pub fn forbid(handle: vk::CommandBuffer, rule: Option<&'static str>) {
    BUFFERS.lock().entry(handle).and_modify(|buffer| buffer.forbidden = rule);
}

fn record(handle: vk::CommandBuffer, command: Command) {
    BUFFERS.lock().entry(handle).and_modify(|buffer| {
        let is_general = buffer.family.intersects(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE);
        match (&command, buffer.forbidden) {
            (Command::Write(..), Some(rule)) => violation(rule),
            (Command::Write(..), _) if clock::valid_bits() == 0 => violation("a query on a device without timestamps"),
            (Command::Reset(..) | Command::Copy { .. }, _) if !is_general => {
                violation("a reset or a copy on a family without them")
            }
            _ => {}
        }
        buffer.commands.push(command);
    });
}

fn flattened(handle: vk::CommandBuffer) -> Vec<Command> {
    let commands = BUFFERS.lock()[&handle].commands.clone();
    commands
        .into_iter()
        .flat_map(
            |command| if let Command::Execute(secondary) = command { flattened(secondary) } else { vec![command] },
        )
        .collect()
}

/// Runs a command buffer by `run`, and then puts its effects right.
pub unsafe fn execute(device: vk::Device, handle: vk::CommandBuffer, run: impl FnOnce()) {
    let commands = flattened(handle);
    if commands.iter().any(|command| matches!(command, Command::Copy { .. })) {
        std::thread::sleep(std::time::Duration::from_millis(CONFIG.copy_delay_ms));
    }
    let _one_at_a_time = queues::EXECUTION.lock();
    run();
    let mut pools = POOLS.lock();
    for command in commands {
        match command {
            Command::Reset(pool, range) => {
                _ = pools.entry(pool).and_modify(|pool| pool.queries[range].fill(Query::Reset))
            }
            Command::Write(pool, index) => {
                if pools.get_mut(&pool).map(|pool| std::mem::replace(&mut pool.queries[index], Query::Written))
                    != Some(Query::Reset)
                {
                    violation("a query that was not reset");
                }
            }
            Command::Copy { pool, first, to, offset, layout } => {
                let pool = &pools[&pool];
                if layout.flags.contains(vk::QueryResultFlags::WAIT)
                    && pool.queries[first..][..layout.count].iter().any(|&query| query != Query::Written)
                {
                    violation("a wait for a query that was not written, which hangs a GPU");
                }
                convert(pool, objects::address_of(device, to).add(offset), layout);
            }
            Command::Execute(_) => {}
        }
    }
}

/// For 64-bit results, which is all that the tests ask for.
unsafe fn convert(pool: &Pool, results: *mut u8, layout: Layout) {
    if !pool.is_timestamps {
        return;
    }
    let mut truth = String::from("truth");
    for result in (0..layout.count).map(|index| results.add(index * layout.stride).cast::<u64>()) {
        if !layout.flags.contains(vk::QueryResultFlags::WITH_AVAILABILITY) || *result.add(1) != 0 {
            truth += &format!(" {}", *result);
            *result = clock::tick_at(*result, 0.0);
        }
    }
    if CONFIG.log_truth {
        log(truth);
    }
}

unsafe extern "system" fn create_pool(
    device: vk::Device,
    info: *const vk::QueryPoolCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::QueryPool,
) -> vk::Result {
    objects::create("query pool", 1, CONFIG.query_pools, || {
        let result = call!(PFN_vkCreateQueryPool(device, info, allocator, out));
        let queries = vec![Query::Uninitialised; (*info).query_count as usize];
        POOLS.lock().insert(*out, Pool { is_timestamps: (*info).query_type == vk::QueryType::TIMESTAMP, queries });
        result
    })
}

unsafe extern "system" fn destroy_pool(
    device: vk::Device,
    pool: vk::QueryPool,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    objects::note_destroyed(pool);
    POOLS.lock().remove(&pool);
    call!(PFN_vkDestroyQueryPool(device, pool, allocator));
}

unsafe extern "system" fn reset_from_host(device: vk::Device, pool: vk::QueryPool, first: u32, count: u32) {
    POOLS.lock().entry(pool).and_modify(|pool| pool.queries[first as usize..][..count as usize].fill(Query::Reset));
    call!(PFN_vkResetQueryPool(device, pool, first, count));
}

unsafe extern "system" fn get_results(
    device: vk::Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    size: usize,
    out: *mut c_void,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> vk::Result {
    // lavapipe idles its queue in here.
    let _one_at_a_time = queues::EXECUTION.lock();
    let result = call!(PFN_vkGetQueryPoolResults(device, pool, first, count, size, out, stride, flags));
    convert(&POOLS.lock()[&pool], out.cast(), Layout { count: count as usize, stride: stride as usize, flags });
    result
}

unsafe extern "system" fn begin_buffer(
    handle: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo<'_>,
) -> vk::Result {
    BUFFERS.lock().entry(handle).and_modify(|buffer| {
        let under_lock =
            extras::HOLDS_PROFILING_LOCK.load(Ordering::Relaxed).then_some("a query under the profiling lock");
        buffer.forbidden = buffer.is_protected.then_some("a query in protected work").or(under_lock);
        buffer.commands.clear();
    });
    call!(PFN_vkBeginCommandBuffer(handle, info))
}

unsafe extern "system" fn execute_commands(
    handle: vk::CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    slice(secondaries, count).iter().for_each(|&secondary| record(handle, Command::Execute(secondary)));
    call!(PFN_vkCmdExecuteCommands(handle, count, secondaries));
}

unsafe extern "system" fn reset(handle: vk::CommandBuffer, pool: vk::QueryPool, first: u32, count: u32) {
    record(handle, Command::Reset(pool, first as usize..(first + count) as usize));
    call!(PFN_vkCmdResetQueryPool(handle, pool, first, count));
}

unsafe extern "system" fn write_timestamp(
    handle: vk::CommandBuffer,
    stage: vk::PipelineStageFlags,
    pool: vk::QueryPool,
    index: u32,
) {
    record(handle, Command::Write(pool, index as usize));
    call!(PFN_vkCmdWriteTimestamp(handle, stage, pool, index));
}

unsafe extern "system" fn write_timestamp2(
    handle: vk::CommandBuffer,
    stage: vk::PipelineStageFlags2,
    pool: vk::QueryPool,
    index: u32,
) {
    if CONFIG.lacks("synchronization2") {
        violation("vkCmdWriteTimestamp2 without synchronization2");
    }
    record(handle, Command::Write(pool, index as usize));
    call!(PFN_vkCmdWriteTimestamp2(handle, stage, pool, index));
}

unsafe extern "system" fn begin_query(
    handle: vk::CommandBuffer,
    pool: vk::QueryPool,
    index: u32,
    flags: vk::QueryControlFlags,
) {
    record(handle, Command::Write(pool, index as usize));
    call!(PFN_vkCmdBeginQuery(handle, pool, index, flags));
}

unsafe extern "system" fn copy_results(
    handle: vk::CommandBuffer,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    to: vk::Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let layout = Layout { count: count as usize, stride: stride as usize, flags };
    record(handle, Command::Copy { pool, first: first as usize, to, offset: offset as usize, layout });
    call!(PFN_vkCmdCopyQueryPoolResults(handle, pool, first, count, to, offset, stride, flags));
}

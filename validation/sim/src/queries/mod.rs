//! Turns lavapipe's timestamps into the simulated counter's, and checks each query's use as it
//! executes.

mod hang;
mod recording;

use crate::config::{CONFIG, Driver, log, violation};
use crate::real::call;
use crate::{clock, extras, objects, physical, queues, slice};
use ash::vk;
use parking_lot::Mutex;
use recording::*;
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
    "vkCmdBeginRendering" => begin_rendering,
    "vkCmdEndRendering" => end_rendering,
    "vkCmdDispatch" => dispatch,
    "vkCmdDraw" => draw,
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
    /// It is a further slot of a query in multiview.
    ExtraView,
    /// That command buffer wrote it by mistake, along with a query before it.
    Spilled(vk::CommandBuffer),
}

struct Pool {
    is_timestamps: bool,
    queries: Vec<Query>,
    /// For each query, how many submitted commands that refer to it have yet to run.
    pending: Vec<u32>,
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
    Write {
        pool: vk::QueryPool,
        index: usize,
        views: Views,
        buffer: vk::CommandBuffer,
    },
    Copy {
        pool: vk::QueryPool,
        first: usize,
        to: vk::Buffer,
        offset: usize,
        layout: Layout,
    },
    Execute(vk::CommandBuffer),
    /// A draw or a dispatch, which is noted only where a hang is planted.
    Work,
}

/// How many slots a query takes, as far as dynamic rendering decides that.
#[derive(Clone, Copy)]
enum Views {
    InPass(usize),
    /// That of the latest pass, which has ended.
    AfterPass(usize),
}

impl Command {
    fn queries(&self) -> Option<(vk::QueryPool, Range<usize>)> {
        match *self {
            Self::Reset(pool, ref range) => Some((pool, range.clone())),
            Self::Write { pool, index, .. } => Some((pool, index..index + 1)),
            Self::Copy {
                pool,
                first,
                layout,
                ..
            } => Some((pool, first..first + layout.count)),
            Self::Execute(_) | Self::Work => None,
        }
    }
}

impl Pool {
    fn write(&mut self, index: usize, views: Views, buffer: vk::CommandBuffer) {
        if ![Query::Reset, Query::Spilled(buffer)]
            .contains(&std::mem::replace(&mut self.queries[index], Query::Written))
        {
            violation("a query that was not reset");
        }
        match views {
            Views::InPass(views) => self.queries[index + 1..index + views].fill(Query::ExtraView),
            Views::AfterPass(views) if CONFIG.driver == Driver::Anv => {
                match self.queries.get_mut(index + 1..index + views) {
                    None => violation("a write past the end of a pool"),
                    Some(next) if next.contains(&Query::Written) => {
                        violation("a write over a neighbour's result")
                    }
                    Some(next) => next.fill(Query::Spilled(buffer)),
                }
            }
            Views::AfterPass(_) => {}
        }
    }
}

struct Buffer {
    views: Views,
    family: vk::QueueFlags,
    is_protected: bool,
    /// The rule that a query recorded now would break.
    forbidden: Option<&'static str>,
    commands: Vec<Command>,
}

const STALE_COUNT: u64 = 1000;

static POOLS: Mutex<BTreeMap<vk::QueryPool, Pool>> = Mutex::new(BTreeMap::new());
static BUFFERS: Mutex<BTreeMap<vk::CommandBuffer, Buffer>> = Mutex::new(BTreeMap::new());

pub fn add_buffer(handle: vk::CommandBuffer, family: u32, is_protected: bool) {
    let family = physical::families()[family as usize].queue_flags;
    BUFFERS.lock().insert(
        handle,
        Buffer {
            views: Views::AfterPass(1),
            family,
            is_protected,
            forbidden: None,
            commands: Vec::new(),
        },
    );
}

pub fn forget_buffer(handle: vk::CommandBuffer) {
    BUFFERS.lock().remove(&handle);
}

pub fn is_protected(handle: vk::CommandBuffer) -> bool {
    BUFFERS.lock()[&handle].is_protected
}

pub fn forbid(handle: vk::CommandBuffer, rule: Option<&'static str>) {
    BUFFERS
        .lock()
        .entry(handle)
        .and_modify(|buffer| buffer.forbidden = rule);
}

fn record(handle: vk::CommandBuffer, command: Command) {
    BUFFERS.lock().entry(handle).and_modify(|buffer| {
        let is_general = buffer
            .family
            .intersects(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE);
        match (&command, buffer.forbidden) {
            (Command::Write { .. }, Some(rule)) => violation(rule),
            (Command::Write { .. }, _) if clock::valid_bits() == 0 => {
                violation("a query on a device without timestamps")
            }
            (Command::Reset(..) | Command::Copy { .. }, _) if !is_general => {
                violation("a reset or a copy on a family without them")
            }
            _ => {}
        }
        buffer.commands.push(command);
    });
}

fn record_write(buffer: vk::CommandBuffer, pool: vk::QueryPool, index: u32) {
    let views = BUFFERS.lock()[&buffer].views;
    record(
        buffer,
        Command::Write {
            pool,
            index: index as usize,
            views,
            buffer,
        },
    );
}

pub fn note_submitted(handle: vk::CommandBuffer) {
    change_pending(&flattened(handle), 1);
}

fn change_pending(commands: &[Command], change: i32) {
    let mut pools = POOLS.lock();
    for (pool, range) in commands.iter().filter_map(Command::queries) {
        for pending in pools
            .get_mut(&pool)
            .into_iter()
            .flat_map(|pool| &mut pool.pending[range.clone()])
        {
            *pending = pending.wrapping_add_signed(change);
        }
    }
}

fn flattened(handle: vk::CommandBuffer) -> Vec<Command> {
    let commands = BUFFERS.lock()[&handle].commands.clone();
    commands
        .into_iter()
        .flat_map(|command| {
            if let Command::Execute(secondary) = command {
                flattened(secondary)
            } else {
                vec![command]
            }
        })
        .collect()
}

/// Runs a command buffer by `run`, and then puts its effects right.
pub unsafe fn execute(device: vk::Device, handle: vk::CommandBuffer, run: impl FnOnce()) {
    let commands = flattened(handle);
    if commands
        .iter()
        .any(|command| matches!(command, Command::Copy { .. }))
    {
        std::thread::sleep(std::time::Duration::from_millis(CONFIG.copy_delay_ms));
    }
    let mut one_at_a_time = queues::EXECUTION.lock();
    run();
    hang::stand_still_if_planted(&commands, &mut one_at_a_time);
    change_pending(&commands, -1);
    if crate::sync::is_lost() {
        return;
    }
    let (mut pools, mut timestamps) = (POOLS.lock(), Vec::new());
    for command in commands {
        match command {
            Command::Reset(pool, range) => {
                _ = pools
                    .entry(pool)
                    .and_modify(|pool| pool.queries[range].fill(Query::Reset))
            }
            Command::Write {
                pool: handle,
                index,
                views,
                buffer,
            } => {
                let Some(pool) = pools.get_mut(&handle) else {
                    return violation("a query of a destroyed pool");
                };
                pool.write(index, views, buffer);
                if CONFIG.log_truth && pool.is_timestamps {
                    timestamps.push((handle, index));
                }
            }
            Command::Copy {
                pool,
                first,
                to,
                offset,
                layout,
            } => {
                let pool = &pools[&pool];
                if layout.flags.contains(vk::QueryResultFlags::WAIT)
                    && pool.queries[first..][..layout.count]
                        .iter()
                        .any(|&query| query != Query::Written)
                {
                    violation("a wait for a query that was not written, which hangs a GPU");
                }
                convert(
                    pool,
                    first,
                    objects::address_of(device, to).add(offset),
                    layout,
                );
            }
            Command::Execute(_) | Command::Work => {}
        }
    }
    log_truth(device, &timestamps);
}

/// Each read idles lavapipe, and so delays the batch's signal as no GPU would. Adjacent slots
/// therefore share one.
unsafe fn log_truth(device: vk::Device, timestamps: &[(vk::QueryPool, usize)]) {
    let mut truth = String::new();
    for adjacent in timestamps.chunk_by(|&(pool, index), &next| next == (pool, index + 1)) {
        let ((pool, first), mut times) = (adjacent[0], vec![0u64; adjacent.len()]);
        let (count, bytes, out) = (
            times.len() as u32,
            size_of_val(&times[..]),
            times.as_mut_ptr().cast(),
        );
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
unsafe fn convert(pool: &Pool, first: usize, results: *mut u8, layout: Layout) {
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
            values[0] = clock::tick_at(values[0], 0.0);
        } else if CONFIG.driver == Driver::Nvk && pool.queries[first + index] == Query::ExtraView {
            values.fill(STALE_COUNT);
            availability.fill(1);
        }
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
        let (count, is_timestamps) = (
            (*info).query_count as usize,
            (*info).query_type == vk::QueryType::TIMESTAMP,
        );
        if (*info).query_type == vk::QueryType::PIPELINE_STATISTICS {
            log(format!("statistics_pool {:?}", (*info).pipeline_statistics));
        }
        POOLS.lock().insert(
            *out,
            Pool {
                is_timestamps,
                queries: vec![Query::Uninitialised; count],
                pending: vec![0; count],
            },
        );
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

unsafe extern "system" fn reset_from_host(
    device: vk::Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
) {
    let (_one_at_a_time, range) = (
        queues::EXECUTION.lock(),
        first as usize..(first + count) as usize,
    );
    if let Some(pool) = POOLS.lock().get_mut(&pool) {
        if pool.pending[range.clone()]
            .iter()
            .any(|&pending| pending > 0)
        {
            violation("a host reset of a query that submitted work refers to");
        }
        pool.queries[range].fill(Query::Reset);
    }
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

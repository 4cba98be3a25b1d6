//! Turns lavapipe's timestamps into the simulated counter's, and checks each query's use as it
//! executes.

mod hang;
mod model;
mod recording;
mod results;

use crate::config::{CONFIG, PROFILE, log, violation};
use crate::real::call;
use crate::{clock, extras, objects, physical, queues, slice};
use ash::vk;
use parking_lot::Mutex;
use recording::*;
use results::{convert, get_results, log_truth};
use std::collections::BTreeMap;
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
    "vkCmdBeginRenderPass" => begin_render_pass,
    "vkCmdEndRenderPass" => end_render_pass,
    "vkCmdPipelineBarrier" => barrier,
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
    /// For each timestamp, the host time that the model gave it, if there is a model.
    modelled_ns: Vec<Option<u64>>,
    /// The valid bits of the family that last wrote to it.
    valid_bits: u32,
}

/// How results are laid out in memory. `stride` is in bytes.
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
        is_timestamp: bool,
    },
    Copy {
        pool: vk::QueryPool,
        first: usize,
        to: vk::Buffer,
        offset: usize,
        layout: Layout,
    },
    Execute(vk::CommandBuffer),
    Dispatch,
    Draw,
    Barrier {
        /// It makes all earlier writes visible to transfers.
        flushes_for_transfers: bool,
    },
    BeginPass,
    EndPass,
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
            _ => None,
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
            Views::AfterPass(views) if PROFILE.keeps_view_mask => {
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
    family: vk::QueueFamilyProperties,
    is_protected: bool,
    /// The rule that a query recorded now would break.
    forbidden: Option<&'static str>,
    commands: Vec<Command>,
}

static POOLS: Mutex<BTreeMap<vk::QueryPool, Pool>> = Mutex::new(BTreeMap::new());
static BUFFERS: Mutex<BTreeMap<vk::CommandBuffer, Buffer>> = Mutex::new(BTreeMap::new());

pub fn add_buffer(handle: vk::CommandBuffer, family: u32, is_protected: bool) {
    let family = physical::families()[family as usize];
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
            .queue_flags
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

fn record_write(buffer: vk::CommandBuffer, pool: vk::QueryPool, index: u32, is_timestamp: bool) {
    let views = BUFFERS.lock()[&buffer].views;
    record(
        buffer,
        Command::Write {
            pool,
            index: index as usize,
            views,
            buffer,
            is_timestamp,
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
    let modelled = model::run(&commands);
    run();
    hang::stand_still_if_planted(&commands, &mut one_at_a_time);
    change_pending(&commands, -1);
    if crate::sync::is_lost() {
        return;
    }
    let valid_bits = BUFFERS.lock()[&handle].family.timestamp_valid_bits;
    let mut pools = POOLS.lock();
    let mut timestamps = Vec::new();
    let mut is_flushed = false;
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
                ..
            } => {
                let Some(pool) = pools.get_mut(&handle) else {
                    return violation("a query of a destroyed pool");
                };
                pool.write(index, views, buffer);
                pool.modelled_ns[index] = modelled.get(&(handle, index)).copied();
                pool.valid_bits = valid_bits;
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
                let waits = layout.flags.contains(vk::QueryResultFlags::WAIT);
                if PROFILE.copies_need_memory_barrier && !waits && !is_flushed {
                    violation("a copy of results with no memory barrier before it");
                }
                convert(
                    pool,
                    first,
                    objects::address_of(device, to).add(offset),
                    layout,
                );
            }
            Command::Barrier {
                flushes_for_transfers,
            } => is_flushed |= flushes_for_transfers,
            _ => {}
        }
    }
    log_truth(device, &timestamps);
}

unsafe extern "system" fn create_pool(
    device: vk::Device,
    info: *const vk::QueryPoolCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::QueryPool,
) -> vk::Result {
    objects::create("query pool", 1, CONFIG.query_pools, || {
        let result = call!(PFN_vkCreateQueryPool(device, info, allocator, out));
        let count = (*info).query_count as usize;
        let is_timestamps = (*info).query_type == vk::QueryType::TIMESTAMP;
        if (*info).query_type == vk::QueryType::PIPELINE_STATISTICS {
            log(format!("statistics_pool {:?}", (*info).pipeline_statistics));
        }
        POOLS.lock().insert(
            *out,
            Pool {
                is_timestamps,
                queries: vec![Query::Uninitialised; count],
                pending: vec![0; count],
                modelled_ns: vec![None; count],
                valid_bits: clock::valid_bits(),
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
    let _one_at_a_time = queues::EXECUTION.lock();
    let range = first as usize..(first + count) as usize;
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

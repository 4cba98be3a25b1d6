//! The layer's state for one of the program's command buffers.

use super::commands::Action;
use super::history::{Origin, PoolHistory, Turn};
use super::recorder::{Beginning, Recorder, Usage};
use super::recording::Recording;
use crate::chain::Chain;
use crate::device::{Device, Family, Timing};
use crate::generated::hooks::DeviceTable;
use crate::handles::StateTable;
use crate::queries::ResultPath;
use crate::{fault, platform};
use ash::vk::{self, Handle};
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::model::Reason;
use tickline_control::settings::Level;

static BUFFERS: StateTable<CommandBuffer, 8192> = StateTable::new();

pub struct CommandPool {
    pub family: Arc<Family>,
    pub is_protected: bool,
    pub history: Arc<PoolHistory>,
    pub buffers: HashSet<vk::CommandBuffer>,
}

pub struct CommandBuffer {
    pub next: Arc<DeviceTable>,
    pub device: Arc<Device>,
    pub began_ns: u64,
    recorder: Recorder,
    sealed: Option<Arc<Recording>>,
    previous_usage: Usage,
    history: Arc<PoolHistory>,
    next_turn: Turn,
    /// Its previous recording was submitted more than once.
    was_reused: bool,
    is_secondary: bool,
    is_protected: bool,
}

impl CommandBuffer {
    pub fn register(
        handle: vk::CommandBuffer,
        device: &Arc<Device>,
        pool: &CommandPool,
        level: vk::CommandBufferLevel,
    ) {
        let state = Self {
            next: device.next.clone(),
            device: device.clone(),
            began_ns: 0,
            recorder: Recorder::idle(handle, pool.family.clone()),
            sealed: None,
            previous_usage: Usage::default(),
            history: pool.history.clone(),
            next_turn: Turn::FirstRecording,
            was_reused: false,
            is_secondary: level == vk::CommandBufferLevel::SECONDARY,
            is_protected: pool.is_protected,
        };
        BUFFERS.insert(handle.as_raw(), state);
    }

    /// Must come before the driver frees it, since the driver may hand the same handle to another thread at once.
    ///
    /// # Safety
    /// The program is freeing the command buffer.
    pub unsafe fn forget(handle: vk::CommandBuffer) {
        // SAFETY: freeing it is its last use.
        if let Some(mut state) = unsafe { BUFFERS.remove(handle.as_raw()) } {
            state.reset();
        }
    }

    /// # Safety
    /// The program is in a call that needs the command buffer externally synchronized, for as long as the result is used.
    #[inline(always)]
    pub unsafe fn exclusive<'a>(handle: vk::CommandBuffer) -> Option<&'a mut Self> {
        // SAFETY: by the contract, no other thread uses it.
        BUFFERS.get(handle.as_raw()).map(|mut state| unsafe { state.as_mut() })
    }

    /// # Safety
    /// The program is submitting or executing the command buffer, so no thread is recording it.
    pub unsafe fn recording(handle: vk::CommandBuffer) -> Option<Arc<Recording>> {
        // SAFETY: by the contract, other threads can only be reading it too.
        unsafe { BUFFERS.get(handle.as_raw())?.as_ref() }.sealed.clone()
    }

    /// The way to the recorder, which contains any panic in it.
    #[inline(always)]
    pub fn record<T>(&mut self, work: impl FnOnce(&mut Recorder, &Device) -> T) -> Option<T> {
        self.record_state(|recorder, device| {
            recorder.end_streak();
            work(recorder, device)
        })
    }

    /// The same for work that knows when it has to end a streak.
    #[inline(always)]
    pub fn record_state<T>(&mut self, work: impl FnOnce(&mut Recorder, &Device) -> T) -> Option<T> {
        let result = fault::contain(|| work(&mut self.recorder, &self.device));
        if result.is_none() {
            self.recorder.mark_broken();
        }
        result
    }

    #[inline(always)]
    pub fn continue_streak(&mut self, action: Action, down: impl Fn()) -> bool {
        self.recorder.continue_streak(action, down)
    }

    pub fn reset(&mut self) {
        if let Some(recording) = self.sealed.take() {
            recording.note_end_of_use();
            (self.next_turn, self.was_reused) = (Turn::LaterRecording, recording.is_reused());
        }
        self.recorder.reset();
    }

    /// # Safety
    /// The command buffer has just begun, with this valid `info`.
    pub unsafe fn begin(&mut self, info: &vk::CommandBufferBeginInfo<'_>) {
        self.began_ns = platform::now_ns();
        let mut beginning = Beginning {
            no_queries: self.reason_for_no_queries(info.flags),
            only_counts: (self.recorder.family.level < Level::Workload).then_some(Reason::Level),
            is_simultaneous: info.flags.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE),
            runs_once: info.flags.contains(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT),
            ..Beginning::default()
        };
        if beginning.no_queries.is_none() && beginning.runs_once {
            self.spare_unwanted_queries(&mut beginning);
        } else if beginning.no_queries.is_none() && !beginning.is_simultaneous {
            let (history, turn) = (self.history.clone(), self.next_turn);
            let is_spared =
                !self.was_reused && history.expects_single_use(turn) && self.spare_unwanted_queries(&mut beginning);
            beginning.origin = Some(Origin { history, turn, is_spared });
        }
        // For a primary the inheritance is ignored, and so is its render pass outside one. Either may be garbage.
        if self.is_secondary {
            // SAFETY: a secondary must have a valid inheritance, whose chain is valid too.
            let (inherited, chain) =
                unsafe { (&*info.p_inheritance_info, Chain::new((*info.p_inheritance_info).p_next)) };
            beginning.inherits_statistics = !inherited.pipeline_statistics.is_empty();
            if info.flags.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE) {
                let classic = self
                    .device
                    .render_passes
                    .read(inherited.render_pass, |pass| pass.subpass(inherited.subpass).view_mask);
                let dynamic =
                    || chain.find::<vk::CommandBufferInheritanceRenderingInfo>().map(|rendering| rendering.view_mask);
                beginning.continued_pass = Some(classic.or_else(dynamic).unwrap_or(0));
                beginning.is_per_tile = inherits_per_tile_execution(chain);
            }
        }
        self.recorder.begin(beginning, self.previous_usage);
    }

    /// This is only for a command buffer that will run once, since any other may still be submitted when its queries are
    /// wanted. Returns whether it will have fewer queries for that.
    fn spare_unwanted_queries(&self, beginning: &mut Beginning) -> bool {
        let session = self.device.session;
        beginning.bare = session.outlook.allow_bare_buffer();
        if beginning.bare.is_some() {
            beginning.no_queries = Some(Reason::RecordedBeforeStart);
            beginning.only_counts.get_or_insert(Reason::RecordedBeforeStart);
        } else if beginning.only_counts.is_some() {
            return false;
        } else if session.settings.budget.is_some() {
            beginning.is_sampled = true;
        } else if !session.outlook.is_sampled_frame(session.settings.every) {
            beginning.only_counts = Some(Reason::NotSampled);
        } else {
            return false;
        }
        true
    }

    fn reason_for_no_queries(&self, usage: vk::CommandBufferUsageFlags) -> Option<Reason> {
        let family = &self.recorder.family;
        let is_simultaneous = usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        let is_reusable = !usage.contains(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let may_need_gpu_reset = is_reusable || family.queries.path == ResultPath::Copy;
        Some(match family.timing {
            _ if fault::has_panicked() || self.device.is_lost() => Reason::Unknown,
            // A forked child's submits pass straight through, with no resets.
            _ if !self.device.session.process.is_current() => Reason::Unknown,
            Timing::None(reason) => reason,
            _ if self.is_protected => Reason::Protected,
            // A performance query may have to be the first and the last command of its command buffer.
            _ if self.device.profiling_locks.load(Ordering::Relaxed) > 0 => Reason::ProfilingLock,
            Timing::BracketsOnly => Reason::TransferOrVideoQueue,
            // It may run twice in one render pass, where no reset is legal.
            _ if is_simultaneous && self.is_secondary => Reason::SimultaneousSecondary,
            // Ordering the two queues could deadlock a program that waits before it signals.
            _ if is_simultaneous && family.has_several_queues => Reason::SimultaneousOnSeveralQueues,
            _ if is_reusable && family.has_several_queues && !family.has_timelines => Reason::ReusableWithoutTimelines,
            _ if may_need_gpu_reset && family.starved_queues.load(Ordering::Relaxed) > 0 => Reason::OutOfResources,
            Timing::Full => return None,
        })
    }

    /// The command buffer has just ended.
    pub fn seal(&mut self) {
        let (recording, usage) = self.recorder.seal();
        (self.sealed, self.previous_usage) = (Some(Arc::new(recording)), usage);
    }
}

/// `VkRenderPassTileShadingCreateInfoQCOM` is newer than `ash`.
fn inherits_per_tile_execution(chain: Chain<'_>) -> bool {
    #[repr(C)]
    struct TileShading(vk::BaseInStructure<'static>, u32);
    const STRUCTURE_TYPE: i32 = 1_000_309_002;
    const PER_TILE_EXECUTION: u32 = 2;
    let mut nodes = chain.nodes().filter(|(structure_type, _)| structure_type.as_raw() == STRUCTURE_TYPE);
    // SAFETY: a node of that type starts with a header and its flags.
    nodes.any(|(_, node)| unsafe { &*node.cast::<TileShading>() }.1 & PER_TILE_EXECUTION != 0)
}

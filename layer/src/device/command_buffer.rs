//! The layer's state for the program's command pools and command buffers.

use super::Device;
use super::beginning::{self, Traits};
use super::recent_passes::RecentPasses;
use super::twin_calls::TwinCaller;
use crate::cpu_meter::CallSampler;
use crate::details::PassTargets;
use crate::generated::tables::DeviceTable;
use crate::handles::StateTable;
use crate::objects::ProgramObjects;
use crate::pipelines::Pipelines;
use crate::record::{
    Action, ActionKind, Family, Ordinal, Origin, PoolHistory, Recorder, Recording, Reuse,
    StreakRecorder, Usage,
};
use crate::twins::{BoundOriginals, Twins};
use crate::{fault, platform};
use ash::vk::{self, Handle};
use std::collections::HashSet;
use std::sync::Arc;

/// The next recording can have the same queries if the driver is asked how far it has got. That keeps them few
/// and in the cache, which matters where they are objects in the process's memory, as on lavapipe.
const STEPS_WORTH_A_POLL: usize = 500;

static BUFFERS: StateTable<CommandBuffer, 8192> = StateTable::new();

/// Records the program's command with its queries. Given `false`, it records only the queries.
pub type RecordCommand<'a> = &'a dyn Fn(&mut CommandBuffer, bool);

/// Resetting or destroying a pool does the same to its command buffers, so it keeps a list of them.
pub struct CommandPool {
    pub family: Arc<Family>,
    pub is_protected: bool,
    pub history: Arc<PoolHistory>,
    pub buffers: HashSet<vk::CommandBuffer>,
}

/// One command buffer, over all its recordings. A hook finds it without a lock, and Vulkan's rules
/// give the hook sole use.
pub struct CommandBuffer {
    pub next: Arc<DeviceTable>,
    pub device: Arc<Device>,
    pub began_ns: u64,
    pub call_sampler: CallSampler,
    needs_pipelines: bool,
    pub handle: vk::CommandBuffer,
    family: Arc<Family>,
    pub(super) traits: Traits,
    pub(super) recorder: StreakRecorder,
    /// Set from the end of a recording until the next reset.
    sealed: Option<Arc<Recording>>,
    previous_usage: Usage,
    history: Arc<PoolHistory>,
    next_ordinal: Ordinal,
    /// Its previous recording was submitted more than once.
    was_reused: bool,
    pub recent_passes: RecentPasses,
    /// Those of the open pass, if pictures of them are wanted.
    pictured_targets: Option<Box<PassTargets>>,
    /// This is there while it records, on a device that has twins.
    pub(super) twin_caller: Option<Box<TwinCaller>>,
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
            call_sampler: CallSampler::staggered(),
            needs_pipelines: true,
            handle,
            family: pool.family.clone(),
            traits: Traits {
                is_secondary: level == vk::CommandBufferLevel::SECONDARY,
                is_protected: pool.is_protected,
            },
            recorder: StreakRecorder::default(),
            sealed: None,
            previous_usage: Usage::default(),
            history: pool.history.clone(),
            next_ordinal: Ordinal::FirstRecording,
            was_reused: false,
            recent_passes: RecentPasses::default(),
            pictured_targets: None,
            twin_caller: None,
        };
        BUFFERS.insert(handle.as_raw(), state);
    }

    /// This must come before the driver frees it, since the driver may hand the same handle to
    /// another thread at once.
    ///
    /// # Safety
    /// The program is freeing the command buffer.
    pub unsafe fn forget(handle: vk::CommandBuffer) {
        // SAFETY: freeing a command buffer is the program's last use of it, so no hook holds its
        // state or will look for it.
        if let Some(mut state) = unsafe { BUFFERS.remove(handle.as_raw()) } {
            state.reset();
        }
    }

    /// # Safety
    /// The program is in a call that needs the command buffer externally synchronized, for as long
    /// as the result is used.
    #[inline(always)]
    pub unsafe fn exclusive<'a>(handle: vk::CommandBuffer) -> Option<&'a mut Self> {
        // SAFETY: the program keeps its other threads from the command buffer, so this is the only
        // reference to the state.
        BUFFERS
            .get(handle.as_raw())
            .map(|mut state| unsafe { state.as_mut() })
    }

    /// # Safety
    /// The program is submitting or executing the command buffer.
    pub unsafe fn recording(handle: vk::CommandBuffer) -> Option<Arc<Recording>> {
        // SAFETY: it is executable or pending (VUID-vkQueueSubmit-pCommandBuffers-00070 and
        // VUID-vkCmdExecuteCommands-pCommandBuffers-00089), so other threads can only be reading
        // its state too.
        unsafe { BUFFERS.get(handle.as_raw())?.as_ref() }
            .sealed
            .clone()
    }

    /// Lets `work` use the recorder, and contains any panic in it.
    #[inline(always)]
    pub fn record<T>(
        &mut self,
        work: impl FnOnce(&mut Recorder, &ProgramObjects) -> T,
    ) -> Option<T> {
        self.record_in_streak(|recorder, objects| Some(work(recorder.settled()?, objects)))
            .flatten()
    }

    /// Like [`record`](Self::record), for work that may let a streak go on.
    #[inline(always)]
    pub fn record_in_streak<T>(
        &mut self,
        work: impl FnOnce(&mut StreakRecorder, &ProgramObjects) -> T,
    ) -> Option<T> {
        let result = fault::contain(|| work(&mut self.recorder, &self.device.objects));
        if result.is_none() {
            fault::contain(|| self.recorder.mark_broken());
        }
        result
    }

    /// This and the next two are the hooks' shortcuts. Each returns true if the command needs no handler.
    #[inline(always)]
    pub fn try_count(&mut self, command: u16, kind: ActionKind) -> bool {
        self.recorder.try_count(command, kind)
    }

    #[inline(always)]
    pub fn try_count_without_detail(&mut self, command: u16, kind: ActionKind) -> bool {
        !self.recorder.describes_structure() && self.recorder.try_count(command, kind)
    }

    #[inline(always)]
    pub fn ignores_pipelines(&self) -> bool {
        !self.needs_pipelines
    }

    #[inline(always)]
    pub fn continue_streak(&mut self, action: Action, down: impl Fn()) -> bool {
        self.recorder.continue_streak(action, down)
    }

    #[inline(always)]
    pub fn has_twins(&self) -> bool {
        self.twin_caller.is_some()
    }

    /// Does nothing on a device without twins.
    #[inline(always)]
    pub fn follow_originals(
        &mut self,
        follow: impl FnOnce(&mut BoundOriginals, &Twins, &Pipelines),
    ) {
        if let Some(caller) = &mut self.twin_caller
            && let Some(twins) = &self.device.objects.twins
        {
            std::hint::cold_path();
            fault::contain(|| follow(&mut caller.bound, twins, &self.device.objects.pipelines));
        }
    }

    /// Has `record` record the program's command, with a twin bound if this call is to run one.
    ///
    /// # Safety
    /// The program is recording that command.
    #[cold]
    pub unsafe fn record_with_twins(&mut self, action: Action, record: RecordCommand<'_>) {
        if let Some(call) = fault::contain(|| self.plan_trial_call(action)).flatten() {
            // SAFETY: the caller vouches for the command, which the call has just been planned for.
            unsafe { self.record_trial_call(&call, record) };
            self.record(|_, _| ());
            return;
        }
        let original = fault::contain(|| {
            // SAFETY: the caller vouches for the command, and these are the command buffer's own.
            unsafe {
                self.twin_caller.as_mut()?.before(
                    &self.device,
                    self.handle,
                    self.recorder.settled()?,
                    action,
                )
            }
        });
        record(self, true);
        // Each call has its own choice, so none may continue a streak.
        self.record(|_, _| ());
        if let Some((original, twins)) = original.flatten().zip(self.device.objects.twins.as_ref())
        {
            // SAFETY: the program had this bound, and keeps it live while it records.
            unsafe { twins.bind(self.handle, &original.bindable) };
        }
    }

    /// A pass is beginning or resuming.
    pub fn note_targets(&mut self, targets: impl FnOnce(&ProgramObjects) -> PassTargets) {
        let is_wanted = self.device.camera.is_some()
            && (self.device.session.demand.wants_pictures() || self.trial_caller().is_some());
        self.pictured_targets = is_wanted
            .then(|| fault::contain(|| targets(&self.device.objects).into()))
            .flatten();
    }

    #[inline(always)]
    pub fn has_noted_targets(&self) -> bool {
        self.pictured_targets.is_some()
    }

    /// # Safety
    /// The pass whose targets were noted has just ended or been suspended, and the recorder knows that.
    #[cold]
    pub unsafe fn take_pictures(&mut self) {
        let Some(targets) = self.pictured_targets.take() else {
            return;
        };
        if self.trial_caller().is_some() {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.take_trial_pictures(&targets) };
        }
        let (device, handle) = (self.device.clone(), self.handle);
        let Some(camera) = &device.camera else { return };
        self.record(|recorder, _| {
            // SAFETY: the recorder calls this only outside any pass, and never in a protected command
            // buffer. The pass has just left its targets in their final layouts, and the program has
            // had to keep other queues from those that it wrote.
            recorder.add_pictures(|| unsafe {
                camera.shoot(handle, &targets, &device.queues.readback)
            });
        });
    }

    pub fn reset(&mut self) {
        if let Some(recording) = self.sealed.take() {
            recording.note_end_of_use();
            let queries = recording.queries.as_ref();
            if let Some(queries) = queries.filter(|_| recording.steps.len() >= STEPS_WORTH_A_POLL) {
                // SAFETY: the command buffer is being reset or freed, which also ends the use of any primary that has it.
                unsafe {
                    queries.release_if_copied(|batch| self.device.queues.has_finished(batch))
                };
            }
            self.next_ordinal = Ordinal::LaterRecording;
            self.was_reused = recording.is_reused();
        }
        self.recorder.discard();
        self.twin_caller = None;
    }

    /// # Safety
    /// The command buffer has just begun, with this valid `info`.
    pub unsafe fn begin(&mut self, info: &vk::CommandBufferBeginInfo<'_>) {
        self.began_ns = platform::now_ns();
        let device = &*self.device;
        let family = &*self.family;
        // SAFETY: the caller passes the program's own `info` for this command buffer, whose traits
        // these are.
        let mut beginning = unsafe { beginning::fully_measured(device, family, self.traits, info) };
        let mut runs_once = beginning.reuse == Reuse::OneTime;
        match beginning.reuse {
            _ if beginning.refusal.is_some() => {}
            Reuse::OneTime => {
                beginning::spare_unwanted_queries(device, family, &mut beginning);
            }
            Reuse::Reusable => {
                let history = self.history.clone();
                let ordinal = self.next_ordinal;
                runs_once = !self.was_reused && history.expects_single_use(ordinal);
                let is_spared =
                    runs_once && beginning::spare_unwanted_queries(device, family, &mut beginning);
                beginning.origin = Some(Origin {
                    history,
                    ordinal,
                    is_spared,
                });
            }
            Reuse::Simultaneous => {}
        }
        self.twin_caller = device
            .objects
            .twins
            .as_ref()
            .map(|twins| TwinCaller::new(twins, &mut beginning, runs_once).into());
        self.needs_pipelines = beginning.needs_pipelines();
        self.recent_passes.rewind(self.next_ordinal);
        // SAFETY: the buffer has just begun, and only its hooks can reach the recorder, until the
        // end or a reset drops it.
        self.recorder.begin(unsafe {
            Recorder::begin(
                self.handle,
                self.family.clone(),
                beginning,
                &self.previous_usage,
            )
        });
    }

    /// The command buffer has just ended.
    pub fn seal(&mut self) {
        self.twin_caller = None;
        if let Some((recording, usage)) = self.recorder.seal() {
            self.sealed = Some(Arc::new(recording));
            self.previous_usage = usage;
        }
    }
}

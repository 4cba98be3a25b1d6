//! Has some of a command buffer's draws and dispatches run a twin of their pipeline.

use super::Device;
use super::trial_calls::TrialCaller;
use crate::record::{Action, ActionKind, Beginning, Coverage, Recorder};
use crate::twins::{BoundOriginals, Call, Moment, Original, Permission, Twins};
use ash::vk;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::model::{Reason, TwinObstacle};

/// What a recording needs for its twins.
pub struct TwinCaller {
    pub bound: BoundOriginals,
    permission: Permission,
    /// This is there under `tickline try`.
    pub trial: Option<TrialCaller>,
}

impl TwinCaller {
    /// Decides whether a recording that begins like this may have twins. Under `--counts=all`, it also
    /// takes the recording's queries away.
    pub fn new(twins: &Twins, beginning: &mut Beginning, runs_once: bool) -> Self {
        use Reason::*;
        let counts_all = twins.schedule.counts_all;
        let permission = match beginning.refusal {
            Some(RecordedBeforeStart) => Permission::NotNow,
            // Counters need no reset, and so any number of executions at once will do.
            None
            | Some(
                SimultaneousSecondary | SimultaneousOnSeveralQueues | ReusableWithoutTimelines,
            ) => match counts_all || runs_once {
                true => Permission::Granted,
                false => Permission::Never(TwinObstacle::Reused),
            },
            Some(_) => Permission::Never(TwinObstacle::CommandBuffer),
        };
        beginning.has_twins = true;
        if counts_all {
            beginning.refusal = Some(Counts);
            beginning.coverage = Coverage::All;
        }
        Self {
            bound: BoundOriginals::default(),
            trial: twins
                .trial
                .as_ref()
                .map(|_| TrialCaller::new(beginning.refusal, runs_once)),
            permission,
        }
    }

    /// Binds a twin if the next command is to run one, and then returns the original to bind again.
    ///
    /// # Safety
    /// The program is recording that command into `buffer`, whose recorder this is.
    pub unsafe fn before(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        recorder: &mut Recorder,
        action: Action,
    ) -> Option<Arc<Original>> {
        let objects = &device.objects;
        let twins = objects.twins.as_ref().filter(|it| it.trial.is_none())?;
        let call = self.call(device, twins, action)?;
        let catch_up = || device.collector.catch_up();
        let (mut calls, original) =
            self.bound
                .choose(twins, &objects.pipelines, &call, catch_up)?;
        if call.point == vk::PipelineBindPoint::COMPUTE {
            let bound = original.bound_resources(
                recorder.inputs(),
                &objects.descriptors,
                &objects.resources,
            );
            calls.bound_bytes = bound
                .as_ref()
                .map(|all| all.iter().map(|it| it.bytes).sum());
            calls.resources = bound.unwrap_or_default();
        }
        let twin = calls.twin.clone();
        recorder.add_twin_call(calls);
        // SAFETY: the command would run this twin's original, and the recording now holds the twin.
        unsafe { twins.bind(buffer, &twin.bindable) };
        Some(original)
    }

    fn call(&self, device: &Device, twins: &Twins, action: Action) -> Option<Call> {
        use vk::PipelineBindPoint as Point;
        let generated = Permission::Never(TwinObstacle::GeneratedCommands);
        let capture = device.session.demand.capture();
        let own = match self.permission {
            Permission::Granted if capture.is_none() && !twins.schedule.counts_all => {
                Permission::NotNow
            }
            permission => permission,
        };
        let (point, permission) = match action.kind {
            ActionKind::Draw | ActionKind::MeshDraw => (Point::GRAPHICS, own),
            ActionKind::Dispatch => (Point::COMPUTE, own),
            ActionKind::UncountableDraw => (Point::GRAPHICS, generated),
            ActionKind::UncountableDispatch => (Point::COMPUTE, generated),
            _ => return None,
        };
        Some(Call {
            point,
            size: (point == Point::COMPUTE && action.arguments != [0; 3])
                .then_some(action.arguments),
            moment: Moment {
                capture: capture.unwrap_or(0),
                frame: device.session.demand.frame(),
            },
            permission,
            is_interactive: device
                .session
                .process
                .has_own_frames
                .load(Ordering::Relaxed),
        })
    }
}

//! Decides which queries a command buffer gets, as it begins.

use super::Device;
use crate::chain::Chain;
use crate::driver::{ResultPath, Timing};
use crate::fault;
use crate::record::{Beginning, Coverage, Family, Reuse, Sharing};
use ash::vk;
use std::sync::atomic::Ordering;
use tickline_capture::model::Reason;
use tickline_control::settings::Level;

/// What is fixed about a command buffer when it is allocated.
#[derive(Clone, Copy)]
pub struct Traits {
    pub is_secondary: bool,
    pub is_protected: bool,
}

/// Returns the beginning of a command buffer that gets all the queries which are legal and which
/// the level asks for.
///
/// # Safety
/// The program is beginning a command buffer with these traits and this valid `info`.
pub unsafe fn fully_measured(
    device: &Device,
    family: &Family,
    traits: Traits,
    info: &vk::CommandBufferBeginInfo<'_>,
) -> Beginning {
    use vk::CommandBufferUsageFlags as Flags;
    let reuse = match info.flags {
        flags if flags.contains(Flags::SIMULTANEOUS_USE) => Reuse::Simultaneous,
        flags if flags.contains(Flags::ONE_TIME_SUBMIT) => Reuse::OneTime,
        _ => Reuse::Reusable,
    };
    let mut beginning = Beginning {
        refusal: reason_for_no_queries(device, family, traits, reuse),
        coverage: if family.settings.level < Level::Workload {
            Coverage::None(Reason::Level)
        } else {
            Coverage::All
        },
        reuse,
        ..Beginning::default()
    };
    // For a primary the inheritance is ignored, and so is its render pass outside one. Either may
    // be garbage.
    if traits.is_secondary {
        // SAFETY: a secondary has a valid inheritance
        // (VUID-vkBeginCommandBuffer-commandBuffer-00051).
        let inherited = unsafe { &*info.p_inheritance_info };
        // SAFETY: the chain of a valid structure is valid
        // (VUID-VkCommandBufferInheritanceInfo-pNext-pNext).
        let chain = unsafe { Chain::new(inherited.p_next) };
        beginning.inherits_statistics = !inherited.pipeline_statistics.is_empty();
        if info.flags.contains(Flags::RENDER_PASS_CONTINUE) {
            let passes = &device.objects.render_passes;
            let classic = passes.read(inherited.render_pass, |pass| {
                pass.subpass(inherited.subpass).view_mask
            });
            let dynamic = || {
                chain
                    .find::<vk::CommandBufferInheritanceRenderingInfo>()
                    .map(|info| info.view_mask)
            };
            beginning.continued_pass = Some(classic.or_else(dynamic).unwrap_or(0));
            beginning.is_per_tile = inherits_per_tile_execution(chain);
        }
    }
    beginning
}

fn reason_for_no_queries(
    device: &Device,
    family: &Family,
    traits: Traits,
    reuse: Reuse,
) -> Option<Reason> {
    let is_simultaneous = reuse == Reuse::Simultaneous;
    let is_reusable = reuse != Reuse::OneTime;
    let may_need_gpu_reset = is_reusable || family.queries.path == ResultPath::Copy;
    Some(match family.timing {
        _ if fault::has_panicked() || device.calls.is_lost() => Reason::Unknown,
        // A forked child's submits pass straight through, with no resets.
        _ if !device.session.process.is_current() => Reason::Unknown,
        Timing::None(reason) => reason,
        _ if traits.is_protected => Reason::Protected,
        // A performance query may have to be the first and the last command of its command buffer.
        _ if device.objects.profiling_locks.load(Ordering::Relaxed) > 0 => Reason::ProfilingLock,
        Timing::BracketsOnly => Reason::TransferOrVideoQueue,
        // It may run twice in one render pass, where no reset is legal.
        _ if is_simultaneous && traits.is_secondary => Reason::SimultaneousSecondary,
        // Ordering the two queues could deadlock a program that waits before it signals.
        _ if is_simultaneous && family.sharing != Sharing::OneQueue => {
            Reason::SimultaneousOnSeveralQueues
        }
        _ if is_reusable && family.sharing == Sharing::QueuesWithoutTimelines => {
            Reason::ReusableWithoutTimelines
        }
        _ if may_need_gpu_reset && family.starved_queues.load(Ordering::Relaxed) > 0 => {
            Reason::OutOfResources
        }
        Timing::Full => return None,
    })
}

/// Leaves out the queries that nobody wants now, and returns whether there were any. Call this only
/// for a command buffer that will run once, since any other may still be submitted when its queries
/// are wanted.
pub fn spare_unwanted_queries(device: &Device, family: &Family, beginning: &mut Beginning) -> bool {
    let demand = device.session.demand;
    beginning.uninstrumented = demand.allow_uninstrumented();
    let is_uninstrumented = beginning.uninstrumented.is_some();
    if is_uninstrumented {
        beginning.refusal = Some(Reason::RecordedBeforeStart);
    }
    if beginning.coverage != Coverage::All {
        return is_uninstrumented;
    }
    beginning.coverage = match &family.sampling {
        _ if is_uninstrumented => Coverage::None(Reason::RecordedBeforeStart),
        Some(rates) => Coverage::Sampled(rates.start()),
        None if demand.is_sampled_frame(family.settings.every) => Coverage::All,
        None => Coverage::None(Reason::NotSampled),
    };
    beginning.coverage != Coverage::All
}

/// `VkRenderPassTileShadingCreateInfoQCOM` is newer than `ash`.
fn inherits_per_tile_execution(chain: Chain<'_>) -> bool {
    #[repr(C)]
    struct TileShading(vk::BaseInStructure<'static>, u32);
    const STRUCTURE_TYPE: i32 = 1_000_309_002;
    const PER_TILE_EXECUTION: u32 = 2;
    let mut nodes = chain
        .nodes()
        .filter(|(structure_type, _)| structure_type.as_raw() == STRUCTURE_TYPE);
    // SAFETY: a node of that type starts with a header and its flags.
    nodes.any(|(_, node)| unsafe { &*node.cast::<TileShading>() }.1 & PER_TILE_EXECUTION != 0)
}

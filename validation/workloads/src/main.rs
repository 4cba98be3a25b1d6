//! Awkward but valid Vulkan programs with known answers: `tickline-workload NAME [NUMBER…]`.
//!
//! Each prints a line `OUTCOME {…}` for each device that it used, with a checksum of what the GPU
//! computed and a count of what it executed. The end-to-end tests hold captures against that.
//!
//! # Safety
//!
//! Every `unsafe fn` here has the contract of `tickline-shaders`: its calls are valid Vulkan, which
//! the tests check by running it under the validation layer. The few that are not, or cannot be
//! checked so, say why.

#![allow(unsafe_op_in_unsafe_fn, reason = "one contract covers the crate")]

mod commands;
#[cfg(unix)]
mod confinement;
#[cfg(unix)]
mod cpu_stalls;
mod creation;
mod generated_commands;
mod given_shaders;
mod hardware;
mod lifetime;
mod marks;
mod memory;
mod offers;
mod passes;
mod patterns;
mod pipelines;
#[cfg(unix)]
mod process_state;
mod random;
mod renaming;
mod rerecording;
mod reuse;
mod scene;
mod scripted;
mod slow_frames;
#[cfg(unix)]
mod window;
#[cfg(windows)]
mod windows_only;

use anyhow::{Context, Result};

macro_rules! workloads {
    ($($module:ident: $($name:ident),*;)*) => {
        &[$($((stringify!($name), $module::$name as unsafe fn() -> Result<()>),)*)*]
    };
}

type Workload = (&'static str, unsafe fn() -> Result<()>);

const WORKLOADS: &[Workload] = workloads! {
    commands: known_work, every_command, own_queries, inherited_queries, labels, hostile_names,
        many_draws, planted_errors, descriptors;
    reuse: resubmit, secondaries, nested_secondaries, simultaneous_primary, simultaneous_secondary,
        wait_before_signal, backlog, threads;
    passes: multiview, dispatches_after_multiview, buffers_after_multiview, suspend_resume,
        simultaneous_resume;
    memory: known_memory, borrowed_memory, placed_memory, growing_memory, exhausted_memory, one_upload, buffer_churn;
    patterns: patterns;
    given_shaders: given_shaders;
    pipelines: mesh_shaders, ray_tracing, shader_objects, pipeline_libraries, ignored_pointers;
    generated_commands: generated_commands;
    creation: vulkan_1_0, read_only_chain, unknown_chain, device_group_submit, tooling,
        layer_settings;
    lifetime: several_devices, instance_churn, exit_without_destroy, exit_from_thread,
        exit_while_held, exit_while_submitting, destroy_in_exit_handler, dispatches_in_exit_handler,
        no_work, soak;
    offers: all_instance_extensions, function_pointers;
    renaming: renamed_pipeline, short_lived_pipelines;
    hardware: paced, several_queues, binary_link, bare_link, queue_hopping, other_families,
        protected, profiling_lock, per_tile, device_group, frame_marks, survives_errors,
        future_extension, negative_viewport_height, independent_dispatches;
    random: random;
    rerecording: changing_targets, equal_frames, varied_draws, lone_buffers, kept_buffers, common_and_rare, varied_sizes;
    scripted: scripted;
    slow_frames: gpu_bound, cpu_bound, hitches, stalls, many_barriers, three_kernels;
    marks: frame_boundary_offer, vr_frames, unclosed_labels;
};

#[cfg(unix)]
const OF_THIS_SYSTEM: &[Workload] = workloads! {
    confinement: filtered, filter_after_frames, filter_before_work, unshare_between_instances,
        main_thread_exits_last;
    cpu_stalls: stall_in_a_crowd, stalls_on_locks, stalls_in_plugins;
    lifetime: fork;
    process_state: reused_descriptors, no_descriptors_left, floating_point_traps, pinned_thread,
        stack_use;
    window: present_bound, three_windows, switched_present_mode;
};

#[cfg(windows)]
const OF_THIS_SYSTEM: &[Workload] = workloads! {
    windows_only: scripted_with_window, launcher, ctrl_c, kill, crowded_journal;
};

/// The workload's numeric argument at that position.
fn argument(position: usize, default: u64) -> u64 {
    std::env::args()
        .nth(2 + position)
        .and_then(|text| text.parse().ok())
        .unwrap_or(default)
}

fn main() -> Result<()> {
    let all = || WORKLOADS.iter().chain(OF_THIS_SYSTEM);
    let names = || Vec::from_iter(all().map(|(name, _)| *name)).join(", ");
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let (_, workload) = all()
        .find(|(name, _)| *name == wanted)
        .with_context(|| format!("name one of: {}", names()))?;
    // SAFETY: each workload is a whole program, and needs nothing of its caller.
    unsafe { workload() }
}

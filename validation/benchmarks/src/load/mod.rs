//! The programs that overhead is measured on. Each times itself, and prints its [`Figures`] as one
//! line of JSON.
//!
//! # Safety
//!
//! Every `unsafe fn` here has the contract of `tickline-shaders`: its calls are valid Vulkan. A
//! test runs each load under the validation layer.

#![allow(unsafe_op_in_unsafe_fn, reason = "one contract covers the module")]

mod buffers;
mod floor;
mod frames;
mod own_process;

pub use floor::Floor;
pub use frames::RANKED_ROUNDS;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub const LINE_START: &str = "FIGURES ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Load {
    /// Small draws, recorded anew for each frame. The pipeline changes every twenty
    Draws,
    /// The same, with a tenth of them culled at random in each frame
    Changing,
    Dispatches,
    /// A submit for each dispatch
    Submits,
    /// The draws, recorded once
    Resubmitted,
    /// Two threads, each with a command buffer of the draws
    Threads,
    /// Draws that make a frame of 10 ms or more on lavapipe
    Heavy,
    /// The draws, in eight command buffers that are submitted as one batch
    Batches,
    /// The draws, with ten pipelines of rising cost
    Ranked,
    /// Buffers that are made, bound and destroyed
    Buffers,
}

#[derive(Clone, clap::Args)]
pub struct Arguments {
    pub load: Load,
    /// In each frame
    #[arg(long)]
    pub commands: u32,
    /// After the warm-up, it runs until both have passed
    #[arg(long, default_value_t = 8)]
    pub frames: usize,
    #[arg(long, default_value_t = 0.25)]
    pub seconds: f64,
    /// Issue these queries by hand
    #[arg(long)]
    pub floor: Option<Floor>,
    /// Leave out the one-time flag, as vkd3d-proton does
    #[arg(long)]
    pub flagless: bool,
    /// Use only the pipeline at this position
    #[arg(long)]
    pub only: Option<usize>,
    /// Start this many more threads, which call no Vulkan
    #[arg(long, default_value_t = 0)]
    pub bystanders: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    pub device: String,
    /// Medians over the frames: from begin to end of a command buffer for each of its commands, and
    /// of one submit call.
    pub record_ns: Option<f64>,
    pub submit_ns: Option<f64>,
    /// The median of the time between a command buffer's two timestamps, with `--floor ends`.
    pub gpu_ns: Option<f64>,
    /// The mean, so that a frame which is slow now and then counts.
    pub frame_ns: f64,
    /// The 99th percentile.
    pub slow_frame_ns: f64,
    /// These four include the warm-up.
    pub frames: u64,
    pub commands: u64,
    pub collector_ns: u64,
    pub watcher_ns: u64,
    /// After half of the least number of frames, and at the end.
    pub resident_bytes: [u64; 2],
}

pub fn run(arguments: &Arguments) -> Result<()> {
    own_process::keep_freed_memory();
    own_process::start_bystanders(arguments.bystanders);
    // SAFETY: the load is a whole program, and needs nothing of its caller.
    let figures = unsafe {
        match arguments.load {
            Load::Buffers => buffers::run(arguments),
            _ => frames::run(arguments),
        }
    }?;
    println!("{LINE_START}{}", serde_json::to_string(&figures)?);
    Ok(())
}

//! A seeded compute program, with all that is true of its steps.

use crate::{MS, Step, Synthetic};
use fastrand::Rng;
use tickline_capture::model::FrameEnd;

/// What the program takes to make a submit.
const SUBMIT_NS: u64 = 20_000;

pub struct PlantedLoop {
    pub capture: Vec<u8>,
    /// How many there are after any warm-up, and the GPU time of each.
    pub steps: u64,
    pub step_ns: u64,
    pub has_warm_up: bool,
    /// How many of the steps take several times as long.
    pub stalls: u64,
}

impl PlantedLoop {
    /// It uploads, by copies or with a kernel, and may then warm up. Its steps have one submit or
    /// several, and it waits for each step or only at its end.
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut capture = Synthetic {
            frames_end_by: FrameEnd::Submit,
            ..Synthetic::default()
        };
        let submit = |capture: &mut Synthetic, work: Step<'_>| {
            capture.now_ns += SUBMIT_NS;
            capture.submit(0, &[work]);
            capture.end_frame();
        };
        let dispatch = |pipeline, ns| Step::Dispatch {
            pipeline,
            invocations: 64,
            ns,
        };

        let packer = random.bool().then(|| capture.pipeline("pack weights"));
        for _ in 0..[1, 2, random.u32(3..60)][random.usize(0..3)] {
            let ns = random.u64(MS / 10..2 * MS);
            submit(
                &mut capture,
                packer.map_or(Step::Barrier { ns }, |it| dispatch(it, ns)),
            );
            capture.wait_for_gpu();
        }

        let layers = 0..[1, random.u32(2..6)][random.usize(0..2)];
        let layers = Vec::from_iter(layers.map(|layer| {
            let pipeline = capture.pipeline(&format!("layer {layer}"));
            (pipeline, random.u64(5 * MS..30 * MS))
        }));
        let steps = [1, 2, 3, random.u64(4..20), random.u64(20..60)][random.usize(0..5)];
        let has_warm_up = random.bool();
        let waits = random.bool();
        let stalled = (steps >= 12 && random.bool()).then(|| random.u64(6..steps - 2));
        let warm_up = has_warm_up.then(|| random.u64(3..30));
        let slowness = (0..steps).map(|step| if stalled == Some(step) { 6 } else { 1 });
        for slowness in warm_up.into_iter().chain(slowness) {
            for &(pipeline, ns) in &layers {
                submit(
                    &mut capture,
                    dispatch(pipeline, slowness * ns * random.u64(97..=103) / 100),
                );
            }
            if waits {
                capture.wait_for_gpu();
            }
        }
        capture.wait_for_gpu();
        Self {
            capture: capture.finish(),
            steps,
            step_ns: layers.iter().map(|it| it.1).sum(),
            has_warm_up,
            stalls: stalled.is_some().into(),
        }
    }
}

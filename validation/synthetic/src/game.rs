//! A capture like a game's, of any size.

use crate::{MS, Step, Synthetic};
use tickline_capture::model::CpuActivity;

const PASSES: [&str; 5] = ["shadows", "depth", "", "lighting", ""];
const GPU_FRAME_NS: u64 = 14 * MS;
const FRAME_NS: u64 = 16_666_667;
const HITCH_EVERY: u64 = 500;

/// It runs at 60 frames a second. Times and counts vary in every frame, and now and then a pipeline
/// compile makes a hitch.
#[derive(Clone, Copy, Debug)]
pub struct Game {
    pub frames: u64,
    /// In each frame. Besides them, a frame has one dispatch on a second queue and
    /// [`SCOPES`](Self::SCOPES).
    pub draws: u64,
    pub pipelines: u32,
    /// Each frame has one of this many draw lists, as under culling.
    pub draw_lists: u64,
    pub seed: u64,
}

impl Game {
    /// Two command buffers, a label and the passes.
    const SCOPES: u64 = 3 + PASSES.len() as u64;

    pub fn spans(self) -> u64 {
        self.frames * (self.draws + 1 + Self::SCOPES)
    }

    pub fn capture(self) -> Vec<u8> {
        self.capture_with_labels(&[])
    }

    /// Each frame's first draws get one of these labels each. [`spans`](Self::spans) leaves them out.
    pub fn capture_with_labels(self, labels: &[String]) -> Vec<u8> {
        let mut capture = Synthetic::default();
        let mut random = fastrand::Rng::with_seed(self.seed);
        let materials = Vec::from_iter(
            (0..self.pipelines).map(|number| capture.pipeline(&format!("material {number}"))),
        );
        let particles = capture.pipeline("particles");
        for frame in 0..self.frames {
            if frame % 50 == 0 {
                capture.hold_memory((100 + frame) << 20);
            }
            if frame % HITCH_EVERY == HITCH_EVERY / 10 {
                capture.call(CpuActivity::CreatePipelines, random.u64(40 * MS..90 * MS));
            }
            let until_ns = capture.now_ns + FRAME_NS;
            let list = random.u64(..self.draw_lists);
            capture.call(CpuActivity::Record, random.u64(MS..2 * MS));
            capture.submit(
                1,
                &[Step::Dispatch {
                    pipeline: particles,
                    invocations: 4096,
                    ns: random.u64(MS..2 * MS),
                }],
            );
            let mut steps = vec![Step::BeginLabel("scene")];
            for (pass, name) in (0..).zip(PASSES) {
                steps.push(Step::BeginPass(name));
                for draw in self.draws * pass / 5..self.draws * (pass + 1) / 5 {
                    let pipeline = materials[((draw * materials.len() as u64 / self.draws + list)
                        % materials.len() as u64)
                        as usize];
                    let usual_ns = GPU_FRAME_NS / self.draws * (1 + u64::from(pipeline) % 7) / 4;
                    let vertices = 300 + 3 * random.u64(..4) * u64::from(draw % 8 == 0);
                    let label = labels.get(draw as usize);
                    steps.extend(label.map(|name| Step::BeginLabel(name)));
                    steps.push(Step::Draw {
                        pipeline,
                        vertices,
                        ns: random.u64(usual_ns * 9 / 10..=usual_ns),
                    });
                    steps.extend(label.map(|_| Step::EndLabel));
                }
                steps.push(Step::EndPass);
            }
            steps.push(Step::EndLabel);
            capture.submit(0, &steps);
            capture.call(CpuActivity::Present, until_ns - capture.now_ns);
            capture.end_frame();
        }
        capture.finish()
    }
}

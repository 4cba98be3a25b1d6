//! A random program with all that the account has to tell apart, and the truth about it.

use crate::{MS, Step, Synthetic};
use fastrand::Rng;
use std::collections::BTreeMap;
use tickline_capture::model::FrameEnd;

const PIPELINES: usize = 6;
const PASSES: [&str; 3] = ["shadows", "world", "post"];
const STEPS: u64 = 90;

/// It has a start-up, slow first calls, a hitch, a one-off, and calls whose times vary. Without
/// iterations it has two phases.
#[derive(Clone, Copy, Debug)]
pub struct Mixture {
    pub seed: u64,
    /// Below 1, the capture is like one under `--budget` that times this share of the calls.
    pub sampling_rate: f64,
    /// Each pass is then a submit of its own, and no frame is presented.
    pub has_iterations: bool,
}

struct Program {
    mixture: Mixture,
    random: Rng,
    /// By the number of a pipeline, its calls and its true time so far.
    truth: BTreeMap<u32, (u64, u64)>,
}

impl Mixture {
    /// Also returns each pipeline's true time, by its name.
    pub fn capture(self) -> (Vec<u8>, BTreeMap<String, u64>) {
        let mut capture = Synthetic::with(|process, _| {
            process.settings.budget = (self.sampling_rate < 1.0).then_some(2.0)
        });
        capture.timestamp_ns = 700;
        if self.has_iterations {
            capture.frames_end_by = FrameEnd::Submit;
        }
        let name = |number: u32| format!("pipeline {number}");
        let pipelines =
            Vec::from_iter((1..=PIPELINES as u32 + 1).map(|it| capture.pipeline(&name(it))));
        let mut program = Program {
            mixture: self,
            random: Rng::with_seed(self.seed),
            truth: BTreeMap::new(),
        };
        let usual_ns = [(); PIPELINES].map(|()| program.random.u64(20_000..200_000));
        let [hitch, one_off] = [(); 2].map(|()| program.random.u64(10..STEPS));
        for step in 0..STEPS {
            let is_loading = step < if self.has_iterations { 2 } else { 20 };
            for (pass, name) in PASSES
                .into_iter()
                .enumerate()
                .filter(|(pass, _)| !is_loading || *pass == 0)
            {
                let mut steps = vec![Step::BeginLabel("scene"), Step::BeginPass(name)];
                for at in [2 * pass, 2 * pass + 1, (2 * pass + 2) % PIPELINES]
                    .into_iter()
                    .take(if is_loading { 1 } else { 3 })
                {
                    let slowness = if step == hitch && at == 3 { 30 } else { 1 };
                    program.draw(&mut steps, pipelines[at], 12, slowness * usual_ns[at]);
                }
                if step == one_off && pass == 0 {
                    program.draw(&mut steps, pipelines[PIPELINES], 1, 2 * MS);
                }
                steps.extend([Step::EndPass, Step::EndLabel, Step::Barrier { ns: 5000 }]);
                capture.now_ns += 1000;
                capture.submit(0, &steps);
                if self.has_iterations {
                    capture.end_frame();
                }
            }
            capture.wait_for_gpu();
            if !self.has_iterations {
                capture.end_frame();
            }
        }
        let truth = program
            .truth
            .into_iter()
            .map(|(number, (_, ns))| (name(number), ns));
        (capture.finish(), truth.collect())
    }
}

impl Program {
    /// As the layer does, it times each pipeline's first two calls, and counts a run of skipped ones
    /// as one command.
    fn draw(&mut self, steps: &mut Vec<Step<'static>>, pipeline: u32, calls: u32, usual_ns: u64) {
        let (earlier_calls, true_ns) = self.truth.entry(pipeline).or_default();
        for _ in 0..calls {
            let is_slow = *earlier_calls == 0 && pipeline.is_multiple_of(2);
            let ns = if is_slow {
                50 * MS
            } else {
                self.random.u64(usual_ns / 2..usual_ns * 3 / 2)
            };
            let is_timed = *earlier_calls < 2 || self.random.f64() < self.mixture.sampling_rate;
            *earlier_calls += 1;
            *true_ns += ns;
            match steps.last_mut() {
                _ if is_timed => steps.push(Step::Draw {
                    pipeline,
                    vertices: self.random.u64(1..100) * 3,
                    ns,
                }),
                Some(Step::Skipped {
                    pipeline: latest,
                    calls,
                    ns: run_ns,
                }) if *latest == pipeline => {
                    *calls += 1;
                    *run_ns += ns;
                }
                _ => steps.push(Step::Skipped {
                    pipeline,
                    calls: 1,
                    ns,
                }),
            }
        }
    }
}

//! Pairs each variant's times with the original's on like calls.

use std::collections::{BTreeMap, HashMap};
use tickline_capture::model::{Category, Counter, Span, Submission, Variant, hash_text};
use tickline_capture::read::{Context, Event};

/// These are a command's arguments, such as a dispatch's group counts.
pub type Size = [u32; 3];

const LEAST_SHARE_OF_A_SIZE: f64 = 0.05;

/// The original's time and a variant's, for the same work.
#[derive(Clone, Copy)]
pub struct Round {
    pub frame: u64,
    /// All rounds of draws have the same.
    pub size: Size,
    pub ns: [f64; 2],
    /// Rounds of a size that has more of the pipeline's time count for more.
    pub weight: f64,
    /// For draws, these are of their whole frames.
    pub frame_ns: [f64; 2],
}

/// What one variant ran in place of the original: one dispatch, or the draws of a frame.
#[derive(Clone, Default)]
struct Turn {
    /// This has the calls and their time.
    by_size: BTreeMap<Size, (f64, f64)>,
    frame_ns: f64,
}

#[derive(Default)]
pub struct Rounds {
    id: String,
    /// These go by the variant.
    rounds: BTreeMap<u32, Vec<Round>>,
    /// By the variant and the size, the original's turn and its own until both are there.
    waiting: HashMap<(u32, Size), [Option<Turn>; 2]>,
    variants: u32,
    /// The draws of the latest frame by their variants, and that frame's number and GPU time.
    draws: BTreeMap<u32, Turn>,
    frame: (u64, f64),
    /// Of each size of dispatch, this has the program's calls, and the original's timed calls with their time.
    sizes: BTreeMap<Size, [f64; 3]>,
    replayed_calls: f64,
    /// This has the latest turn's frame and variant, and whether a frame has had the turns of several.
    latest_turn: Option<(u64, u32)>,
    pub(super) has_mixed_frames: bool,
    /// By the variant, its calls with statistics and their fragments.
    fragments: BTreeMap<u32, [f64; 2]>,
    texels: HashMap<String, Vec<u8>>,
}

impl Rounds {
    /// `id` is the start of the pipeline's, and `variants` leaves out the original.
    pub fn new(id: &str, variants: usize) -> Self {
        Self {
            id: id.into(),
            variants: variants as u32,
            ..Self::default()
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        match event {
            Event::Submission(submission) => self.add_batch(context, submission),
            Event::Code(code) if !tickline_spirv::is_spirv(code.bytes) => {
                _ = self.texels.insert(hash_text(code.hash), code.bytes.into())
            }
            _ => {}
        }
    }

    fn add_batch(&mut self, context: &Context, submission: &Submission) {
        let frame = submission.batch.frame;
        if frame > self.frame.0 {
            for (variant, turn) in std::mem::take(&mut self.draws) {
                self.add_turn(
                    variant,
                    Size::default(),
                    Turn {
                        frame_ns: self.frame.1,
                        ..turn
                    },
                );
            }
            self.frame = (frame, 0.0);
        }
        let buffers = submission
            .spans
            .iter()
            .filter(|it| it.category == Category::CommandBuffer);
        self.frame.1 += buffers
            .filter_map(|it| it.time.ok())
            .map(|it| it.duration_ns() as f64)
            .sum::<f64>();
        let mut replay = Vec::new();
        for span in submission.spans.iter().filter(|it| it.pipeline != 0) {
            let Some(pipeline) = context
                .pipeline(submission.device, span.pipeline)
                .filter(|it| it.id.starts_with(&self.id))
            else {
                continue;
            };
            // The queries' share is an estimate, and must not leave nothing of a tiny call.
            let ns = span
                .time
                .ok()
                .map(|it| it.duration_ns().max(1) as f64)
                .map(|ns| (ns - submission.own_ns_in(span)).max(ns / 4.0));
            if let Some(Variant {
                index,
                is_replay: true,
            }) = pipeline.variant
            {
                replay.push((index, ns));
                continue;
            }
            let size = if span.category == Category::Dispatch {
                span.arguments
            } else {
                Size::default()
            };
            let variant = pipeline.variant.map(|it| it.index);
            let calls = f64::from(span.count.max(1));
            self.sizes.entry(size).or_default()[0] += calls;
            self.add_replay(size, &std::mem::take(&mut replay));
            if let (Some(variant), Some(ns)) = (variant, ns) {
                self.add_call(variant, submission, span, ns);
            }
        }
    }

    /// Noise only ever adds time, so the better of each variant's two runs counts.
    fn add_replay(&mut self, size: Size, runs: &[(u32, Option<f64>)]) {
        self.replayed_calls += runs.len() as f64;
        let best = |variant: u32| {
            let own = runs.iter().skip(1).filter(|it| it.0 == variant);
            own.map(|it| it.1)
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .reduce(f64::min)
        };
        let Some(original_ns) = best(0) else { return };
        self.note_original(size, 1.0, original_ns);
        for variant in 1..=self.variants {
            let round = best(variant).map(|ns| Round {
                frame: self.frame.0,
                size,
                ns: [original_ns, ns],
                weight: 0.0,
                frame_ns: [0.0; 2],
            });
            self.rounds.entry(variant).or_default().extend(round);
        }
    }

    fn note_original(&mut self, size: Size, calls: f64, ns: f64) {
        let [_, timed_calls, total_ns] = self.sizes.entry(size).or_default();
        *timed_calls += calls;
        *total_ns += ns;
    }

    fn add_call(&mut self, variant: u32, submission: &Submission, span: &Span, ns: f64) {
        let before = self.latest_turn.replace((self.frame.0, variant));
        self.has_mixed_frames |=
            before.is_some_and(|(frame, other)| frame == self.frame.0 && other != variant);
        let calls = f64::from(span.count.max(1));
        if span.category == Category::Dispatch {
            return self.add_turn(
                variant,
                span.arguments,
                Turn {
                    by_size: [(span.arguments, (calls, ns))].into(),
                    frame_ns: 0.0,
                },
            );
        }
        let sums = self
            .draws
            .entry(variant)
            .or_default()
            .by_size
            .entry(span.arguments)
            .or_default();
        *sums = (sums.0 + calls, sums.1 + ns);
        let statistics = submission
            .statistics(span)
            .into_iter()
            .flat_map(|it| it.iter());
        for (_, fragments) in statistics.filter(|it| it.0 == Counter::FragmentShaderInvocations) {
            let sums = self.fragments.entry(variant).or_default();
            *sums = [sums[0] + calls, sums[1] + fragments as f64];
        }
    }

    fn add_turn(&mut self, variant: u32, size: Size, turn: Turn) {
        let partners = if variant == 0 {
            1..=self.variants
        } else {
            variant..=variant
        };
        for partner in partners {
            let pair = self.waiting.entry((partner, size)).or_default();
            pair[usize::from(variant > 0)] = Some(turn.clone());
            let [Some(original), Some(own)] = pair.clone() else {
                continue;
            };
            *pair = Default::default();
            // Culling may give two frames different draws, so only those that both have count.
            let mut ns = [0.0; 2];
            for (arguments, &(calls, original_ns)) in &original.by_size {
                if let Some(&(own_calls, own_ns)) = own.by_size.get(arguments) {
                    ns = [ns[0] + original_ns, ns[1] + own_ns * calls / own_calls];
                }
            }
            let round = Round {
                frame: self.frame.0,
                size,
                ns,
                weight: 0.0,
                frame_ns: [original.frame_ns, own.frame_ns],
            };
            self.rounds
                .entry(partner)
                .or_default()
                .extend((ns[0] > 0.0).then_some(round));
        }
        // The first turn may have compiled.
        if variant == 0 && self.rounds.values().any(|it| !it.is_empty()) {
            turn.by_size
                .values()
                .for_each(|&(calls, ns)| self.note_original(size, calls, ns));
        }
    }

    /// Forgets the rounds of the frames before that one.
    pub fn start_at(&mut self, frame: u64) {
        self.rounds
            .values_mut()
            .for_each(|all| all.retain(|it| it.frame >= frame));
    }

    /// Returns them in order, with their weights.
    pub fn of_variant(&self, variant: u32) -> Vec<Round> {
        let mut rounds = self.rounds.get(&variant).cloned().unwrap_or_default();
        let mut counts = HashMap::<Size, f64>::new();
        rounds
            .iter()
            .for_each(|it| *counts.entry(it.size).or_default() += 1.0);
        for round in &mut rounds {
            let [calls, timed_calls, ns] = self.sizes.get(&round.size).copied().unwrap_or_default();
            let call_ns = if timed_calls > 0.0 {
                ns / timed_calls
            } else {
                round.ns[0]
            };
            round.weight = calls.max(1.0) * call_ns / counts[&round.size];
        }
        // Sizes that grow with each call never get a second round, so those with little time count as one.
        let whole: f64 = rounds.iter().map(|it| it.weight).sum();
        for round in rounds
            .iter_mut()
            .filter(|it| it.weight * counts[&it.size] < LEAST_SHARE_OF_A_SIZE * whole)
        {
            round.size = [u32::MAX; 3];
        }
        rounds
    }

    /// This is the original's, over the sizes that were timed.
    pub fn mean_call_ns(&self) -> Option<f64> {
        let timed = || self.sizes.values().filter(|it| it[1] > 0.0);
        let calls: f64 = timed().map(|it| it[0]).sum();
        (calls > 0.0).then(|| {
            timed()
                .map(|&[calls, timed_calls, ns]| calls * ns / timed_calls)
                .sum::<f64>()
                / calls
        })
    }

    pub fn real_calls(&self) -> f64 {
        self.sizes.values().map(|it| it[0]).sum()
    }

    pub(super) fn share_of_real_calls(&self) -> f64 {
        self.real_calls() / (self.real_calls() + self.replayed_calls).max(1.0)
    }

    pub(super) fn fragments_of_a_call(&self, variant: u32) -> Option<f64> {
        self.fragments
            .get(&variant)
            .map(|[calls, fragments]| fragments / calls)
    }

    pub(super) fn texels(&self, hash: &str) -> Option<&[u8]> {
        self.texels.get(hash).map(Vec::as_slice)
    }
}

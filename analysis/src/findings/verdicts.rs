//! Says what sets the pace of each phase. Phases with the same verdict share one finding.

use super::pace::{Activity, Pace, WORTH_NAMING, present_mode};
use super::{Facts, Hitches, Unit, cpu_side, share_of, whole};
use crate::report::{AccountReport, Finding, FindingKind};
use crate::sentence::{Sentence, sentence};
use crate::units::{count, counted, duration, fraction, percent};
use std::cmp::Reverse;
use tickline_capture::statistics::median;

const IDLE_FROM: f64 = 0.25;
/// A verdict for less of the ordinary time than this stands only in the table of phases.
const WORTH_A_FINDING: f64 = 0.05;
/// The threads' habits are of the whole run, so they describe only phases that have this much of it.
const NEARLY_ALL: f64 = 0.8;
const MOST_PHASES_NAMED: usize = 3;

/// It has the phases with enough ordinary frames, in order.
pub struct Verdicts(Vec<JudgedPhase>);

struct JudgedPhase {
    frames: [u64; 2],
    verdict: Option<FindingKind>,
    pace: Pace,
}

/// The phases that have one verdict.
struct Group<'a> {
    phases: Vec<&'a JudgedPhase>,
    pace: Pace,
    /// Its share of the ordinary time of all phases.
    share: f64,
    is_whole_run: bool,
}

impl Verdicts {
    pub fn of(facts: &Facts<'_>, hitches: &Hitches) -> Self {
        let activity = Activity::of(facts);
        let judge = |&frames: &[u64; 2]| {
            let pace = Pace::of_phase(facts, &activity, hitches, frames)?;
            Some(JudgedPhase {
                frames,
                verdict: pace.verdict(facts),
                pace,
            })
        };
        Self(facts.phases.iter().filter_map(judge).collect())
    }

    pub fn of_phase(&self, frames: [u64; 2]) -> Option<FindingKind> {
        let at = self.0.binary_search_by_key(&frames, |it| it.frames).ok()?;
        self.0[at].verdict
    }

    fn group(&self, verdict: Option<FindingKind>) -> Option<Group<'_>> {
        let phases = Vec::from_iter(self.0.iter().filter(|it| it.verdict == verdict));
        let pace = Pace::joined(phases.iter().map(|it| &it.pace));
        let all_ns = self.0.iter().map(|it| it.pace.elapsed_ns).sum();
        let share = fraction(pace.elapsed_ns, all_ns);
        (!phases.is_empty()).then_some(Group {
            is_whole_run: phases.len() == self.0.len(),
            phases,
            pace,
            share,
        })
    }

    /// That of the main phase comes first.
    pub fn findings(
        &self,
        facts: &Facts<'_>,
        account: &AccountReport,
        do_frames_alternate: bool,
    ) -> Vec<Finding> {
        use FindingKind::{CpuBound, GpuBound, PresentBound};
        let groups =
            [GpuBound, CpuBound, PresentBound].map(|kind| Some((kind, self.group(Some(kind))?)));
        let mut groups = Vec::from_iter(groups.into_iter().flatten());
        groups.retain(|(_, it)| it.share >= WORTH_A_FINDING || it.main_phase(account).is_some());
        groups
            .sort_by_key(|(_, it)| Reverse((it.main_phase(account).is_some(), it.pace.elapsed_ns)));
        let finding = |(kind, group): (FindingKind, Group<'_>)| {
            let typical = group
                .typical_frame(facts, account)
                .filter(|_| !do_frames_alternate);
            let (summary, share, evidence) = match kind {
                GpuBound => group.gpu_bound(facts, account),
                CpuBound => group.cpu_bound(facts),
                _ => group.present_bound(facts),
            };
            Finding {
                kind,
                summary,
                evidence: typical.into_iter().chain(evidence).collect(),
                share,
                at_stake_ns: group.pace.elapsed_ns,
                frames: Vec::new(),
            }
        };
        groups.into_iter().map(finding).collect()
    }

    /// This is for the phases in which no one thing sets the pace. In the others, the verdict has
    /// said why the GPU is idle.
    pub fn idle_gaps(&self, facts: &Facts<'_>) -> Option<Finding> {
        let group = self.group(None).filter(|it| it.share >= WORTH_A_FINDING)?;
        let pace = &group.pace;
        let share = (pace.programs_idleness() >= IDLE_FROM).then(|| 1.0 - pace.busy())?;
        let longest = pace.idle.iter().max_by_key(|gap| gap.duration_ns())?;
        let middle_ns = longest.start_ns.midpoint(longest.end_ns);
        let ends = facts.frames.ends;
        let frame = ends.get(ends.partition_point(|end| end.end_ns <= middle_ns));
        let median_ns = median(pace.idle.iter().map(|gap| gap.duration_ns()))?;
        let gaps = frame.map(|frame| {
            sentence!(
                "{}, of {} at the median. The longest is {}, in {}.",
                counted(pace.idle.len() as u64, "gap", "gaps"),
                duration(median_ns),
                duration(longest.duration_ns()),
                facts.terms.frame(frame.index)
            )
        });
        Some(Finding {
            kind: FindingKind::IdleGaps,
            summary: sentence!(
                "Idle gaps{}: no queue has work for {} of {}.",
                group.place(facts),
                percent(share),
                group.period(facts)
            ),
            evidence: gaps
                .into_iter()
                .chain([pace.meanwhile(facts)])
                .chain(pace.own_cpu())
                .collect(),
            share,
            at_stake_ns: pace.idle_ns,
            frames: Vec::from_iter(frame.map(|frame| frame.index)),
        })
    }
}

/// A summary, the share that it gives, and the evidence.
type Claim = (Sentence, f64, Vec<Sentence>);

impl Group<'_> {
    fn main_phase(&self, account: &AccountReport) -> Option<&JudgedPhase> {
        let [first, last] = account.usual_frames?;
        let mut phases = self.phases.iter().copied();
        phases.find(|it| it.frames[0] <= first && last <= it.frames[1])
    }

    /// Says which frames it is about, unless that is all.
    fn place(&self, facts: &Facts<'_>) -> Sentence {
        let mut stretches = Vec::from_iter(self.phases.iter().map(|it| it.frames));
        stretches.dedup_by(|next, kept| {
            (next[0] == kept[1] + 1)
                .then(|| kept[1] = next[1])
                .is_some()
        });
        let mut named = stretches.iter().map(|&it| facts.terms.frames(it));
        match (stretches.len(), named.next()) {
            _ if self.is_whole_run => Sentence::default(),
            (..=MOST_PHASES_NAMED, Some(first)) => named
                .fold(sentence!(" in {}", first), |text, it| {
                    sentence!("{} and {}", text, it)
                }),
            _ => sentence!(" in {} phases", count(self.phases.len() as u64)),
        }
    }

    /// What the shares are of, in words.
    fn period(&self, facts: &Facts<'_>) -> String {
        match facts.terms.unit {
            _ if self.pace.has_hitches => format!("the time between {}", facts.terms.hitches()),
            Unit::Iteration => "the iterations' time".into(),
            Unit::Frame | Unit::Submit => "the time".into(),
        }
    }

    /// The median of several phases, or of unlike submits, would describe none of them.
    fn typical_frame(&self, facts: &Facts<'_>, account: &AccountReport) -> Option<Sentence> {
        let (phase, place) = match self.phases[..] {
            _ if facts.terms.unit == Unit::Submit => return None,
            [only] => (only, Sentence::default()),
            _ => {
                let main = self.main_phase(account)?;
                (main, sentence!(" of {}", facts.terms.frames(main.frames)))
            }
        };
        let pace = &phase.pace;
        let [interval_ns, gpu_ns] = pace.medians_ns?;
        let own_share = pace.own_ns / (pace.elapsed_ns - pace.idle_ns).max(1) as f64;
        let own = match own_share < WORTH_NAMING {
            true => String::new(),
            false => format!(", {} of it the measuring", percent(own_share)),
        };
        Some(sentence!(
            "The median {}{} takes {}, and has {} of GPU work{}.",
            facts.terms.one(),
            place,
            duration(interval_ns),
            duration(gpu_ns),
            own
        ))
    }

    fn gpu_bound(&self, facts: &Facts<'_>, account: &AccountReport) -> Claim {
        let busy = self.pace.busy_without_measuring();
        let summary = sentence!(
            "GPU-bound{}: the GPU is busy {} of {}.",
            self.place(facts),
            percent(busy),
            self.period(facts)
        );
        let is_of_usual_frame = self.is_whole_run || self.main_phase(account).is_some();
        let costliest = costliest_pipeline(facts, account).filter(|_| is_of_usual_frame);
        (summary, busy, costliest.into_iter().collect())
    }

    fn present_bound(&self, facts: &Facts<'_>) -> Claim {
        let summary = sentence!(
            "Waiting on present{}: the GPU is busy only {} of {}, and the program is held back for {} of the rest.",
            self.place(facts),
            percent(self.pace.busy()),
            self.period(facts),
            percent(self.pace.held(facts))
        );
        let mode = present_mode(facts).map(|mode| sentence!("The present mode is {}.", mode));
        let evidence = [self.pace.meanwhile(facts)].into_iter().chain(mode);
        (summary, self.pace.busy(), evidence.collect())
    }

    fn cpu_bound(&self, facts: &Facts<'_>) -> Claim {
        let side = cpu_side::describe(facts, self.share >= NEARLY_ALL);
        let summary = sentence!(
            "{}{}: the GPU is busy only {} of {}, and waits for work.",
            side.verdict,
            self.place(facts),
            percent(self.pace.busy()),
            self.period(facts)
        );
        let in_calls = self.pace.idle_share_in_calls(facts);
        let calls =
            (!side.names_a_thread || in_calls >= IDLE_FROM).then(|| self.pace.meanwhile(facts));
        let evidence = side
            .evidence
            .into_iter()
            .map(Into::into)
            .chain(calls)
            .chain(self.pace.own_cpu());
        (summary, self.pace.busy(), evidence.collect())
    }
}

fn costliest_pipeline(facts: &Facts<'_>, account: &AccountReport) -> Option<Sentence> {
    let pipelines = facts.pipelines.iter().rev();
    let with_share = pipelines.filter(|it| it.cost.usual_share() > Some(0.0));
    let costliest = with_share.max_by_key(|it| it.cost.rank())?;
    let interval_ns = costliest.cost.usual.as_ref()?.interval_ns;
    let mut others = facts
        .pipelines
        .iter()
        .filter(|it| it.id != costliest.id)
        .filter_map(|it| it.cost.usual.as_ref()?.interval_ns);
    let doubt = match interval_ns {
        Some([low, high]) if others.any(|[_, other]| other > low) && high > 2 * low => format!(
            " Its samples allow {} to {}, so it may be another.",
            duration(low),
            duration(high)
        ),
        _ => String::new(),
    };
    Some(sentence!(
        "The costliest pipeline is \"{}\", with {} of {}.{}",
        costliest.link(),
        share_of(costliest)?,
        whole(facts, account),
        doubt
    ))
}

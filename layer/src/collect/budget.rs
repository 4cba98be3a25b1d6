//! Steers the sampling rates of `--budget` by what the queries are measured to cost.
//!
//! What is left of the budget after passes and labels is shared among the pipelines: half by their
//! time, which makes the large totals precise, and half equally, which makes sure that a rare
//! pipeline is timed too. The budget holds on the CPU too, as a share of the time that passes.

use super::walk::{FinishedBatch, Visitor};
use crate::record::{Recording, SamplingKey, SamplingRates, Step, Tag};
use crate::submit::Execution;
use std::collections::VecDeque;
use std::sync::Arc;
use tickline_capture::clock::TickWidth;
use tickline_capture::model::{Category, OwnTime, QueryCost};
use tickline_capture::statistics::median;

/// The rest of the budget is left for what timestamps do not show, such as cold caches and
/// resetting the queries.
const SHARE_TO_SPEND: f64 = 0.45;
/// This much of the budget goes to commands even where passes have used it all, so that there is
/// still an estimate.
const LEAST_SHARE_FOR_COMMANDS: f64 = 0.1;
/// A timed command also costs the CPU something, which counts where the GPU's cost is too small to
/// measure.
const LEAST_COMMAND_COST_NS: f64 = 1000.0;
/// Rates are set after whole frames that took at least the first time, or else after the second.
const SHORTEST_PERIOD_NS: u64 = 10_000_000;
const LONGEST_PERIOD_NS: u64 = 1_000_000_000;
/// What can be spent is at most the median over this many periods, so that a loading screen does not
/// loosen it. It tightens at once.
const KEPT_PERIODS: usize = 15;
/// A pipeline's calls count half as much after this long.
const HALF_LIFE_NS: f64 = 1e9;

/// What is known of the commands with one [`SamplingKey`].
#[derive(Clone, Copy, Default)]
struct Usage {
    recent_calls: f64,
    calls_in_period: f64,
    calls_in_frame: f64,
    most_calls_in_a_frame: f64,
    /// Over its timed calls but the first, which may have compiled it.
    ticks: f64,
    timed_calls: u64,
    is_draw: bool,
}

/// What has run since the rates were last set. Times are in ticks.
#[derive(Default)]
struct Period {
    started_ns: u64,
    frames: u64,
    calls: f64,
    programs_time: f64,
    /// The layer's own time that no rate can lower.
    fixed_time: f64,
}

/// What the layer has lately taken on the program's threads. The meter's samples are few, so one period
/// alone would be mostly chance.
#[derive(Default)]
struct CpuUse {
    /// These are the meter's total now, and as the period began.
    total_ns: u64,
    before_period_ns: u64,
    recent_own_ns: f64,
    recent_elapsed_ns: f64,
}

impl CpuUse {
    /// Ends a period, and returns the layer's recent share of the time.
    fn share(&mut self, elapsed_ns: u64, decay: f64) -> f64 {
        self.recent_own_ns =
            decay * self.recent_own_ns + (self.total_ns - self.before_period_ns) as f64;
        self.recent_elapsed_ns = decay * self.recent_elapsed_ns + elapsed_ns as f64;
        self.recent_own_ns / self.recent_elapsed_ns
    }
}

/// Steers the sampling rates, so that the measured cost of the queries stays within the user's
/// share of the GPU's time.
pub struct Budget {
    rates: Arc<SamplingRates>,
    share: f64,
    least_command_cost: f64,
    by_key: Vec<Usage>,
    /// The keys that have had calls.
    active: Vec<SamplingKey>,
    latest_frame: u64,
    period: Period,
    /// For each of the latest periods, the ticks that could be spent for each call.
    allowances: VecDeque<f64>,
    cpu: CpuUse,
    own: OwnTime,
}

impl Budget {
    pub fn new(rates: Arc<SamplingRates>, percent: f64, ns_per_tick: f64) -> Self {
        Self {
            rates,
            share: percent / 100.0,
            least_command_cost: LEAST_COMMAND_COST_NS
                / if ns_per_tick > 0.0 { ns_per_tick } else { 1.0 },
            by_key: vec![Usage::default(); SamplingKey::SLOTS],
            active: Vec::new(),
            latest_frame: 0,
            period: Period::default(),
            allowances: VecDeque::new(),
            cpu: CpuUse::default(),
            own: OwnTime::default(),
        }
    }

    /// `own_cpu_ns` is the total that the layer has taken on the program's threads.
    pub fn add(&mut self, batch: FinishedBatch<'_>, own: OwnTime, own_cpu_ns: u64) {
        self.cpu.total_ns = own_cpu_ns;
        let frame = batch.pending.batch.frame;
        let now_ns = batch.pending.batch.submitted_ns;
        let elapsed_ns = now_ns.saturating_sub(self.period.started_ns);
        if frame > self.latest_frame || elapsed_ns >= LONGEST_PERIOD_NS {
            self.end_frame();
            // The times of start-up are mostly compiling, and say nothing of what later frames can
            // afford.
            let was_startup = self.latest_frame == 0 && frame > 0;
            if elapsed_ns >= SHORTEST_PERIOD_NS && !was_startup && self.period.calls > 0.0 {
                self.set_rates(elapsed_ns);
            }
            if elapsed_ns >= SHORTEST_PERIOD_NS || was_startup {
                self.start_period(now_ns);
            }
            self.latest_frame = self.latest_frame.max(frame);
        }

        self.own = own;
        let mut tally = Tally {
            budget: self,
            width: batch.width,
            first: None,
            latest: None,
            latest_step: 0.0,
            busy: 0.0,
            sampling_time: 0.0,
        };
        batch.walk(&mut tally);
        let Tally {
            busy,
            sampling_time,
            ..
        } = tally;
        self.period.programs_time += (busy - own.total).max(0.0);
        self.period.fixed_time += (own.total - sampling_time).max(0.0);
    }

    fn start_period(&mut self, started_ns: u64) {
        self.cpu.before_period_ns = self.cpu.total_ns;
        self.period = Period {
            started_ns,
            ..Period::default()
        };
        for key in &self.active {
            self.by_key[key.slot()].calls_in_period = 0.0;
        }
    }

    fn count_calls(&mut self, key: SamplingKey, calls: f64, is_draw: bool) -> &mut Usage {
        let usage = &mut self.by_key[key.slot()];
        if usage.recent_calls == 0.0 {
            self.active.push(key);
        }
        usage.recent_calls += calls;
        usage.calls_in_period += calls;
        usage.calls_in_frame += calls;
        usage.is_draw = is_draw;
        self.period.calls += calls;
        usage
    }

    fn end_frame(&mut self) {
        self.period.frames += 1;
        for key in &self.active {
            let usage = &mut self.by_key[key.slot()];
            usage.most_calls_in_a_frame = usage
                .most_calls_in_a_frame
                .max(std::mem::take(&mut usage.calls_in_frame));
        }
    }

    fn query_cost(&self, is_draw: bool) -> QueryCost {
        if is_draw {
            self.own.inside_pass
        } else {
            self.own.outside_pass
        }
    }

    /// A command that is timed among untimed ones needs a timestamp on either side.
    fn command_cost(&self, is_draw: bool) -> f64 {
        let cost = self.query_cost(is_draw);
        2.0 * cost.timestamp + cost.statistics
    }

    fn set_rates(&mut self, elapsed_ns: u64) {
        let whole_budget = self.share * self.period.programs_time;
        let decay = 0.5f64.powf(elapsed_ns as f64 / HALF_LIFE_NS);
        let left_on_cpu = 1.0 - self.cpu.share(elapsed_ns, decay) / self.share;
        let spendable = (SHARE_TO_SPEND * whole_budget - self.period.fixed_time)
            .min(left_on_cpu * whole_budget)
            .max(LEAST_SHARE_FOR_COMMANDS * whole_budget);
        if self.allowances.len() == KEPT_PERIODS {
            self.allowances.pop_front();
        }
        let latest = spendable / self.period.calls;
        self.allowances.push_back(latest);
        let per_call = median(self.allowances.iter().copied()).map_or(latest, |it| it.min(latest));
        let per_frame = per_call * self.period.calls / self.period.frames as f64;

        let cost_of = |is_draw| self.command_cost(is_draw).max(self.least_command_cost);
        let usages = || self.active.iter().map(|key| &self.by_key[key.slot()]);
        let time_of = |usage: &Usage| {
            usage.recent_calls * usage.ticks / usage.timed_calls.saturating_sub(1).max(1) as f64
        };
        let all_time = usages().map(time_of).sum::<f64>().max(f64::MIN_POSITIVE);
        let demands = usages().map(|usage| Demand {
            weight: time_of(usage) / all_time + 1.0 / self.active.len() as f64,
            cost_of_all: usage.recent_calls * cost_of(usage.is_draw),
            // A pipeline that runs seldom but then very often must not make a hitch of the frame
            // that it runs in.
            highest_rate: ((per_frame / cost_of(usage.is_draw)).max(1.0)
                / usage.most_calls_in_a_frame)
                .min(1.0),
        });
        let allowance = per_call * usages().map(|usage| usage.recent_calls).sum::<f64>();
        let rates = share_out(allowance, &Vec::from_iter(demands));
        // The recent calls still include those of a phase that has just ended, whose allowance
        // must not go to the work that runs now.
        let cost_in_period =
            |(usage, rate): (&Usage, &f64)| rate * usage.calls_in_period * cost_of(usage.is_draw);
        let cost: f64 = usages().zip(&rates).map(cost_in_period).sum();
        let scale = (spendable / cost.max(f64::MIN_POSITIVE)).min(1.0);
        for (&key, rate) in self.active.iter().zip(rates) {
            self.rates.set(key, rate * scale);
        }

        for key in &self.active {
            let usage = &mut self.by_key[key.slot()];
            usage.recent_calls = (usage.recent_calls * decay).max(f64::MIN_POSITIVE);
        }
    }
}

/// One pipeline's claim on what can be spent.
struct Demand {
    weight: f64,
    /// What timing all of its calls would cost.
    cost_of_all: f64,
    highest_rate: f64,
}

/// Returns a rate for each demand. What one cannot use goes to the others.
fn share_out(mut allowance: f64, demands: &[Demand]) -> Vec<f64> {
    let need = |index: usize| {
        demands[index].cost_of_all * demands[index].highest_rate / demands[index].weight
    };
    let mut order = Vec::from_iter(0..demands.len());
    order.sort_by(|&one, &other| need(one).total_cmp(&need(other)));
    let mut weight_left: f64 = demands.iter().map(|demand| demand.weight).sum();
    let mut rates = vec![0.0; demands.len()];
    for index in order {
        let Demand {
            weight,
            cost_of_all,
            highest_rate,
        } = demands[index];
        rates[index] =
            (allowance * (weight / weight_left).min(1.0) / cost_of_all).min(highest_rate);
        allowance = (allowance - rates[index] * cost_of_all).max(0.0);
        weight_left -= weight;
    }
    rates
}

/// Adds one batch's sampled recordings to the usage of their pipelines.
struct Tally<'b> {
    budget: &'b mut Budget,
    width: TickWidth,
    /// The first and the latest tick of the current primary.
    first: Option<u64>,
    latest: Option<u64>,
    /// The ticks between the latest two timestamps.
    latest_step: f64,
    busy: f64,
    sampling_time: f64,
}

impl Tally<'_> {
    fn ticks_between(&self, start: Option<u64>, end: Option<u64>) -> f64 {
        start.zip(end).map_or(0.0, |(start, end)| {
            self.width.distance(start, end).max(0) as f64
        })
    }
}

impl<'a> Visitor<'a> for Tally<'_> {
    fn timestamp(&mut self, _: &Step, tick: Option<u64>) {
        self.latest_step = self.ticks_between(self.latest, tick);
        (self.first, self.latest) = (self.first.or(tick), tick.or(self.latest));
    }

    fn step(&mut self, recording: &'a Recording, step: &Step) {
        let calls = match step.tag {
            Tag::COMMAND if recording.is_sampled => 1.0,
            Tag::AGGREGATE if recording.is_sampled => f64::from(step.arguments[0]),
            _ => return,
        };
        let key = SamplingKey::new(step.pipeline, step.category, &recording.shader_sets);
        let is_draw = step.category == Category::Draw as u8;
        let own = self.budget.query_cost(is_draw);
        let cost = self.budget.command_cost(is_draw);
        let usage = self.budget.count_calls(key, calls, is_draw);
        if step.stamp_slots > 0 {
            if usage.timed_calls > 0 {
                usage.ticks += (self.latest_step - own.timestamp - own.statistics).max(0.0);
            }
            usage.timed_calls += 1;
            self.sampling_time += cost;
        }
    }

    fn end_execution(&mut self, _: &Execution) {
        self.busy += self.ticks_between(self.first, self.latest);
        (self.first, self.latest) = (None, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_rare_pipeline_cannot_use_goes_to_the_others() {
        let demand = |weight, cost_of_all, highest_rate| Demand {
            weight,
            cost_of_all,
            highest_rate,
        };
        let demands = [
            demand(3.0, 1000.0, 1.0),
            demand(1.0, 4.0, 1.0),
            demand(1.0, 1000.0, 1.0),
            demand(1.0, 32.0, 0.5),
        ];
        assert_eq!(share_out(100.0, &demands), [0.06, 1.0, 0.02, 0.5]);
    }

    /// Runs a frame of 10 ms with that many calls of each pipeline, and returns the share of it
    /// that the rates then let such a frame spend.
    fn run_frame(
        budget: &mut Budget,
        pipelines: std::ops::Range<u32>,
        calls: f64,
        own_cpu_ns: u64,
    ) -> f64 {
        const FRAME_NS: u64 = 10_000_000;
        let keys = pipelines.map(|number| SamplingKey::new(number, 1, &[]));
        budget.start_period(0);
        for key in keys.clone() {
            budget.count_calls(key, calls, true);
        }
        budget.period.programs_time = FRAME_NS as f64;
        budget.cpu.total_ns += own_cpu_ns;
        budget.end_frame();
        budget.set_rates(FRAME_NS);
        let rate = |key| (0..).find_map(|_| budget.rates.rate(key)).unwrap();
        let timed = keys.map(|key| calls * f64::from(rate(key)) / f64::from(u32::MAX));
        timed.sum::<f64>() * LEAST_COMMAND_COST_NS / FRAME_NS as f64
    }

    #[test]
    fn commands_get_only_what_the_cpu_has_left() {
        for (own_cpu_ns, expected) in [(0, 0.009), (150_000, 0.005), (900_000, 0.002)] {
            let mut budget = Budget::new(Arc::default(), 2.0, 1.0);
            let frames = (0..50).map(|_| run_frame(&mut budget, 1..3, 5000.0, own_cpu_ns));
            let spent = Vec::from_iter(frames)[49];
            assert!(
                (spent / expected - 1.0).abs() < 0.01,
                "{spent} with {own_cpu_ns}"
            );
        }
    }

    #[test]
    fn the_budget_holds_from_the_first_frame_of_a_new_phase() {
        for calls_before in [1.0, 5000.0] {
            let mut budget = Budget::new(Arc::default(), 2.0, 1.0);
            for _ in 0..100 {
                run_frame(&mut budget, 1..3, calls_before, 0);
            }
            for frame in 0..20 {
                let spent = run_frame(&mut budget, 10..30, 200.0, 0);
                assert!((0.001..0.02).contains(&spent), "{spent} in frame {frame}");
            }
        }
    }
}

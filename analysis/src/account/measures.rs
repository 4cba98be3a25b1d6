//! What the account adds up. A measure has a name, a unit and a rule for adding, and all else in the
//! account treats the measures alike.

use crate::tallies::tally::Tally;
use serde::{Deserialize, Serialize, Serializer};
use std::ops::{AddAssign, Index, IndexMut};
use tickline_capture::model::Counter;

/// An index into an [`Amount`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Measure(usize);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Sum,
    Maximum,
}

macro_rules! measures {
    ($($(#[$doc:meta])* $constant:ident = $name:literal, $rule:ident;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($constant,)* }
        const NAMES: &[&str] = &[$($name,)*];
        const RULES: [Rule; NAMES.len()] = [$(Rule::$rule,)*];
        impl Measure {
            $($(#[$doc])* pub const $constant: Self = Self(Position::$constant as usize);)*
        }
    };
}

// A name that ends in `_ns` is of a time, and any other of a count.
measures! {
    CALLS = "calls", Sum;
    /// A multi-draw counts as all the draws that it holds.
    DRAWS = "draws", Sum;
    /// This is above 0 where the draws are not simply the calls.
    MULTI_DRAWS = "multi_draws", Sum;
    /// The calls whose time was measured or estimated.
    CALLS_WITH_TIME = "calls_with_time", Sum;
    ESTIMATED_CALLS = "estimated_calls", Sum;
    /// The calls whose statistics were counted or estimated.
    CALLS_WITH_COUNTS = "calls_with_counts", Sum;
    UNCOUNTED_CALLS = "uncounted_calls", Sum;
    /// The program's own time, without Tickline's queries.
    TIME = "time_ns", Sum;
    /// The ends of that time's interval.
    LOW = "low_ns", Sum;
    HIGH = "high_ns", Sum;
    /// The part of it that is estimated.
    ESTIMATED_TIME = "estimated_time_ns", Sum;
    /// The part of it that is of the calls with counts.
    COUNTED_TIME = "counted_time_ns", Sum;
    /// The time of Tickline's queries.
    OWN = "own_ns", Sum;
    /// With skipped calls, the longest takes at least this.
    LONGEST_CALL = "longest_call_ns", Maximum;
    /// Of all shader stages.
    INVOCATIONS = "invocations", Sum;
}

impl Measure {
    const COUNT: usize = NAMES.len() + Counter::ALL.len();

    /// Each counter that a capture can hold is a measure too.
    pub fn of(counter: Counter) -> Self {
        Self(NAMES.len() + counter as usize)
    }

    pub fn name(self) -> &'static str {
        NAMES
            .get(self.0)
            .map_or_else(|| Counter::ALL[self.0 - NAMES.len()].key(), |&it| it)
    }

    pub fn rule(self) -> Rule {
        RULES.get(self.0).copied().unwrap_or(Rule::Sum)
    }
}

impl Serialize for Measure {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

/// Rounds a number that is not negative. `round` is a call into the C library on many targets.
#[inline]
fn whole(value: f64) -> f64 {
    (value + 0.5) as i64 as f64
}

/// A value for each measure. They are whole numbers, so a sum does not depend on its order.
#[derive(Clone, Debug)]
pub struct Amount([f64; Measure::COUNT]);

impl Default for Amount {
    fn default() -> Self {
        Self([0.0; Measure::COUNT])
    }
}

impl Amount {
    /// What was measured, with no estimate for the calls that were skipped.
    pub fn measured(tally: &Tally) -> Self {
        let mut amount = Self::default();
        amount[Measure::CALLS] = tally.calls as f64;
        amount[Measure::DRAWS] = tally.draws as f64;
        amount[Measure::MULTI_DRAWS] = f64::from(tally.draws > tally.calls);
        amount[Measure::CALLS_WITH_TIME] = tally.timed_calls as f64;
        amount[Measure::UNCOUNTED_CALLS] = tally.calls.saturating_sub(tally.counted_calls) as f64;
        amount[Measure::OWN] = whole(tally.own_ns);
        amount[Measure::LONGEST_CALL] = whole(tally.longest_ns);
        amount.add_counts(tally, 1.0);
        let ns = (tally.ns - tally.idle_ns - amount[Measure::OWN]).max(0.0);
        amount.add_time([ns; 3]);
        amount
    }

    pub fn of_time(ns: f64) -> Self {
        let mut amount = Self::default();
        amount[Measure::CALLS_WITH_TIME] = 1.0;
        amount.add_time([ns; 3]);
        amount
    }

    /// Adds the tally's statistics, scaled by that factor.
    pub fn add_counts(&mut self, tally: &Tally, factor: f64) {
        self[Measure::CALLS_WITH_COUNTS] += whole(tally.counted_calls as f64 * factor);
        for (counter, sum) in tally.statistics() {
            let value = whole(sum as f64 * factor);
            self[Measure::of(counter)] += value;
            self[Measure::INVOCATIONS] += if counter.counts_invocations() {
                value
            } else {
                0.0
            };
        }
    }

    /// Takes the low end, the estimate and the high end. It comes after the calls have been added.
    pub fn add_time(&mut self, times_ns: [f64; 3]) {
        for (measure, ns) in [Measure::LOW, Measure::TIME, Measure::HIGH]
            .into_iter()
            .zip(times_ns)
        {
            self[measure] = (self[measure] + ns).max(0.0);
        }
        let counted = self[Measure::CALLS_WITH_COUNTS] / self[Measure::CALLS_WITH_TIME].max(1.0);
        self[Measure::COUNTED_TIME] = whole(self[Measure::TIME] * counted);
    }

    pub fn count_own_time_as_programs(&mut self, ns: f64) {
        let ns = ns.min(self[Measure::OWN]);
        self[Measure::OWN] -= ns;
        self.add_time([ns; 3]);
    }

    /// Returns the time, unless no call has one.
    pub fn time_ns(&self) -> Option<f64> {
        (self[Measure::CALLS_WITH_TIME] > 0.0).then_some(self[Measure::TIME])
    }
}

impl Index<Measure> for Amount {
    type Output = f64;

    fn index(&self, measure: Measure) -> &f64 {
        &self.0[measure.0]
    }
}

impl IndexMut<Measure> for Amount {
    fn index_mut(&mut self, measure: Measure) -> &mut f64 {
        &mut self.0[measure.0]
    }
}

impl AddAssign<&Self> for Amount {
    fn add_assign(&mut self, other: &Self) {
        for index in 0..Measure::COUNT {
            let (own, value) = (&mut self.0[index], other.0[index]);
            *own = match Measure(index).rule() {
                Rule::Sum => *own + value,
                Rule::Maximum => own.max(value),
            };
        }
    }
}

/// Each call belongs to exactly one part of the account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Startup,
    /// The work before a compute program's iterations, and after them.
    LeadIn,
    After,
    SlowFirstCalls,
    /// Hitches, frames with work that does not recur, and frames that are not whole.
    OneOffs,
    /// The ordinary frames of the main phase, or of the chosen range.
    Steady,
    /// The ordinary frames of the other phases.
    OtherPhases,
}

impl Part {
    pub const ALL: [Self; 7] = [
        Self::Startup,
        Self::LeadIn,
        Self::After,
        Self::SlowFirstCalls,
        Self::OneOffs,
        Self::Steady,
        Self::OtherPhases,
    ];

    pub fn is_ordinary(self) -> bool {
        matches!(self, Self::Steady | Self::OtherPhases)
    }
}

/// A row's amount in each part that it has.
#[derive(Clone, Debug, Default)]
pub struct ByPart(Vec<(Part, Amount)>);

impl ByPart {
    pub fn add(&mut self, part: Part, amount: &Amount) {
        match self.0.iter_mut().find(|it| it.0 == part) {
            Some((_, sum)) => *sum += amount,
            None => self.0.push((part, amount.clone())),
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(part, amount)| self.add(*part, amount));
    }

    pub fn sum(&self, parts: &[Part]) -> Amount {
        let mut sum = Amount::default();
        for (_, amount) in self.0.iter().filter(|it| parts.contains(&it.0)) {
            sum += amount;
        }
        sum
    }
}

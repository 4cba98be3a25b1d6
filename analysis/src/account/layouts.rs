//! Which tables of pipelines, passes and labels there are, and what their columns hold.
//!
//! A column is data: one measure over another, in some parts of the account. The page gets the same
//! layouts, so a range that it adds up has the same tables as one that is asked for here.

use super::RowId;
use super::costs::Sums;
use super::measures::{Amount, Measure, Part};
use crate::report::Terms;
use crate::table::{Cell, Column, Table};
use crate::units::{count, duration, rate, share, short_duration};
use serde::Serialize;
use tickline_capture::model::Counter;

pub(super) const SHARE: &str = "share";
/// This is well above the share from which a command is followed, so that a row has all its time.
pub(super) const LEAST_SHARE_OF_A_DRAW: f64 = 0.005;

/// The parts that the main tables cover. Without a usual frame they give totals.
pub(super) fn main_parts(has_usual_frame: bool) -> &'static [Part] {
    use Part::*;
    if has_usual_frame {
        &[Steady]
    } else {
        &[Startup, LeadIn, After, OneOffs, Steady, OtherPhases]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Breakdown,
    Pipelines,
    Draws,
    Passes,
    Labels,
}

impl Kind {
    /// What all of them are, and what one is.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Breakdown => ["Breakdown", "Breakdown"],
            Self::Pipelines => ["Pipelines", "Pipeline"],
            Self::Draws => ["Draws", "Draw or dispatch"],
            Self::Passes => ["Passes", "Pass"],
            Self::Labels => ["Labels", "Label"],
        }
    }
}

/// What a column's measure is divided by.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Divisor {
    Nothing,
    /// The number of steady frames or iterations.
    Units,
    /// The GPU's time in the same parts.
    Whole,
    Measure(Measure),
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Format {
    Time,
    /// It may be under a nanosecond.
    ShortTime,
    Count,
    /// A count that need not be whole.
    Rate,
    Share,
}

#[derive(Clone, Serialize)]
pub(super) struct Formula {
    #[serde(flatten)]
    pub column: Column,
    pub parts: Vec<Part>,
    /// Two measures make an interval.
    measures: Vec<Measure>,
    divisor: Divisor,
    format: Format,
    /// The cell is empty unless all these are above 0.
    needs: Vec<Measure>,
    /// The cell is marked as an estimate if this is above 0.
    estimated_if: Option<Measure>,
}

#[derive(Serialize)]
pub(super) struct Layout {
    /// The table without columns and rows.
    pub table: Table,
    pub kind: Kind,
    /// It lists the rows that have calls or time in these parts, with the costliest first.
    pub parts: Vec<Part>,
    pub formulas: Vec<Formula>,
    /// It leaves out the rows with a smaller share of the GPU's time.
    pub least_share: f64,
    /// It is shown only where there is a usual frame, or else only where there is none.
    pub needs_usual_frame: bool,
}

impl Formula {
    fn new(
        title: &str,
        dispensable: u8,
        parts: &[Part],
        measure: Measure,
        divisor: Divisor,
        format: Format,
    ) -> Self {
        Self {
            column: Column {
                title: title.into(),
                dispensable,
            },
            parts: parts.into(),
            measures: vec![measure],
            divisor,
            format,
            needs: vec![measure],
            estimated_if: None,
        }
    }

    /// For a figure that rests on the calls' times.
    fn timed(self) -> Self {
        Self {
            needs: vec![Measure::CALLS_WITH_TIME],
            estimated_if: Some(Measure::ESTIMATED_CALLS),
            ..self
        }
    }

    fn needing(self, needs: &[Measure]) -> Self {
        Self {
            needs: needs.into(),
            ..self
        }
    }

    /// For a figure that rests on the calls' statistics.
    fn counted(self) -> Self {
        Self {
            estimated_if: Some(Measure::UNCOUNTED_CALLS),
            ..self
        }
    }

    pub fn used_measures(&self) -> impl Iterator<Item = Measure> {
        let divisor = match self.divisor {
            Divisor::Measure(measure) => Some(measure),
            _ => None,
        };
        self.measures
            .iter()
            .chain(&self.needs)
            .copied()
            .chain(self.estimated_if)
            .chain(divisor)
    }

    pub fn cell(&self, amount: &Amount, sums: &Sums) -> Cell {
        let divisor = match self.divisor {
            Divisor::Nothing => 1.0,
            Divisor::Units => sums.steady_units as f64,
            Divisor::Whole => sums.of(RowId::Whole, &self.parts)[Measure::TIME],
            Divisor::Measure(measure) => amount[measure],
        };
        if divisor == 0.0 || self.needs.iter().any(|&it| amount[it] == 0.0) {
            return Cell::default();
        }
        let show = |value: f64| match self.format {
            Format::Time => duration(value.round() as u64),
            Format::ShortTime => short_duration(value),
            Format::Count => count(value.round() as u64),
            Format::Rate => rate(value),
            Format::Share => share(value),
        };
        let texts = Vec::from_iter(self.measures.iter().map(|&it| show(amount[it] / divisor)));
        let mark = if self.estimated_if.is_some_and(|it| amount[it] > 0.0) {
            "~"
        } else {
            ""
        };
        Cell::figure(amount[self.measures[0]] / divisor, |_| {
            format!("{mark}{}", texts.join(" to "))
        })
    }
}

/// All of these cover the same calls.
fn cost_formulas(parts: &[Part], per: Divisor) -> Vec<Formula> {
    use {Format::*, Measure as M};
    let column = |title: &str, dispensable, measure, divisor, format| {
        Formula::new(title, dispensable, parts, measure, divisor, format)
    };
    let mut formulas = vec![
        column("GPU time", 0, M::TIME, per, Time).timed(),
        Formula {
            measures: vec![M::LOW, M::HIGH],
            ..column("interval", 2, M::LOW, per, Time).needing(&[M::ESTIMATED_CALLS, M::CALLS])
        },
        column("plus\nmeasuring", 7, M::OWN, per, Time),
        column(SHARE, 1, M::TIME, Divisor::Whole, Share).timed(),
        column("calls", 3, M::CALLS, per, Rate),
        column("draws", 3, M::DRAWS, per, Rate).needing(&[M::MULTI_DRAWS]),
        column(
            "mean\ncall",
            3,
            M::TIME,
            Divisor::Measure(M::CALLS_WITH_TIME),
            Time,
        )
        .timed()
        .needing(&[M::CALLS]),
        column("worst\ncall", 6, M::LONGEST_CALL, Divisor::Nothing, Time)
            .timed()
            .needing(&[M::LONGEST_CALL]),
        column(
            "per\ninvocation",
            4,
            M::COUNTED_TIME,
            Divisor::Measure(M::INVOCATIONS),
            ShortTime,
        )
        .counted()
        .needing(&[M::CALLS_WITH_TIME]),
    ];
    formulas.extend(Counter::columns().map(|(counter, title)| {
        column(
            &format!("{title}\nper call"),
            5,
            M::of(counter),
            Divisor::Measure(M::CALLS_WITH_COUNTS),
            Count,
        )
        .counted()
    }));
    formulas
}

fn node_formulas(parts: &[Part], per: Divisor) -> Vec<Formula> {
    let mut formulas = cost_formulas(parts, per);
    formulas.retain(|it| ["GPU time", SHARE, "calls"].contains(&it.column.title.as_str()));
    formulas
}

fn part_formula(title: &str, dispensable: u8, parts: &[Part]) -> Formula {
    Formula::new(
        title,
        dispensable,
        parts,
        Measure::TIME,
        Divisor::Nothing,
        Format::Time,
    )
    .timed()
}

pub(super) fn layouts(terms: Terms, has_stages: bool) -> Vec<Layout> {
    let one = terms.one();
    let many = terms.many();
    let one_offs = if terms.is_compute {
        "one-offs"
    } else {
        "hitches and\none-offs"
    };
    let layout = |kind: Kind, id: &str, what: &str, printed_rows, parts: &[Part], formulas| {
        let [title, heading] = kind.names();
        let table = Table {
            id: format!("{}{id}", title.to_lowercase()),
            title: format!("{title}, {what}"),
            heading: format!("{heading}, {what}"),
            printed_rows,
            ..Table::default()
        };
        Layout {
            table,
            kind,
            parts: parts.into(),
            formulas,
            least_share: if kind == Kind::Draws {
                LEAST_SHARE_OF_A_DRAW
            } else {
                0.0
            },
            needs_usual_frame: true,
        }
    };
    let kinds = [
        (Kind::Breakdown, 0),
        (Kind::Pipelines, 20),
        (Kind::Draws, 0),
        (Kind::Passes, 6),
        (Kind::Labels, 6),
    ];
    let mut layouts = Vec::new();
    for (kind, printed) in kinds {
        let formulas_of = |parts, per| match kind {
            Kind::Breakdown => node_formulas(parts, per),
            _ => cost_formulas(parts, per),
        };
        let steady = main_parts(true);
        layouts.push(layout(
            kind,
            "",
            &format!("in a usual {one}"),
            printed,
            steady,
            formulas_of(steady, Divisor::Units),
        ));
        if kind == Kind::Draws {
            continue;
        }
        let all = main_parts(false);
        let mut formulas = formulas_of(all, Divisor::Nothing);
        formulas.insert(
            1,
            part_formula("plus a slow\nfirst call", 3, &[Part::SlowFirstCalls]),
        );
        layouts.push(Layout {
            needs_usual_frame: false,
            ..layout(kind, "", "in all", printed, all, formulas)
        });
    }
    let stages = [
        (Part::Startup, "-at-start-up", "at start-up"),
        (Part::LeadIn, "-before", "before the iterations"),
        (Part::After, "-after", "after the iterations"),
    ];
    for (part, id, what) in stages.into_iter().filter(|_| has_stages) {
        layouts.push(layout(
            Kind::Pipelines,
            id,
            what,
            5,
            &[part],
            cost_formulas(&[part], Divisor::Nothing),
        ));
    }
    for (kind, printed) in [(Kind::Pipelines, 6), (Kind::Passes, 3), (Kind::Labels, 3)] {
        let shown: [(&str, &[Part]); 5] = [
            ("start-up", &[Part::Startup]),
            ("before and\nafter", &[Part::LeadIn, Part::After]),
            ("slow first\ncalls", &[Part::SlowFirstCalls]),
            (one_offs, &[Part::OneOffs]),
            ("other\nphases", &[Part::OtherPhases]),
        ];
        // The first two have tables of their own.
        let shown = &shown[if has_stages && kind == Kind::Pipelines {
            2
        } else {
            0
        }..];
        let parts = Vec::from_iter(shown.iter().flat_map(|it| it.1).copied());
        let mut formulas = vec![
            part_formula("GPU time", 0, &parts),
            Formula::new(
                "calls",
                2,
                &parts,
                Measure::CALLS,
                Divisor::Nothing,
                Format::Count,
            ),
        ];
        formulas.extend(
            shown
                .iter()
                .map(|(title, parts)| part_formula(title, 1, parts)),
        );
        layouts.push(layout(
            kind,
            "-apart",
            &format!("outside the usual {many}"),
            printed,
            &parts,
            formulas,
        ));
    }
    layouts
}

//! The sentences and tables of a comparison of work.

use super::counts::amount;
use super::{Conclusion, Document};
use crate::compare::{Alone, Both, Change, Comparison, Match, Verdict};
use crate::sentence::{Piece, capitalised};
use crate::table::{Cell, Row, Table, Tone};
use crate::units::{abridged, first_few, scaled};

const PRINTED_ROWS: usize = 10;
const MOST_PIPELINES_NAMED: usize = 3;

/// `opening` has the title, the sides and the warnings.
pub fn complete(opening: Document, comparison: &Comparison) -> Document {
    let unit = comparison.unit;
    let changed = || {
        comparison
            .pipelines
            .iter()
            .filter(|it| it.change.verdict.is_change())
    };
    let evidence = changed().take(MOST_PIPELINES_NAMED).map(|it| {
        let lines =
            Some(first_few(it.lines.iter().map(|it| &it.place))).filter(|it| !it.is_empty());
        let lines = lines.map_or_else(String::new, |places| format!(" It grew most at {places}."));
        vec![Piece::Text(format!(
            "\"{}\" does {}.{lines}",
            abridged(&it.title),
            clause(&it.change)
        ))]
    });
    let kinds = comparison
        .frame_work
        .iter()
        .filter(|(_, it)| it.old.max(it.new) > 0.0);
    let kinds = kinds.map(|(name, &both)| {
        Row::new(
            &name.replace('_', " "),
            sides(both)
                .into_iter()
                .chain([ratio(Some(both.new / both.old))]),
        )
    });
    let alone = |title: &str, all: &[Alone]| {
        Table::new(
            title,
            title,
            &[],
            all.iter().map(|it| Row::new(&abridged(&it.title), [])),
        )
        .printing(PRINTED_ROWS)
    };
    let mut tables = vec![
        Table::new(
            &capitalised(unit),
            &format!("Work per {unit}"),
            &[("old", 0), ("new", 0), ("ratio", 0)],
            kinds,
        ),
        pipelines(comparison),
        lines(changed()),
        alone("Only in the old", &comparison.only_old),
        alone("Only in the new", &comparison.only_new),
    ];
    tables.retain(|it| !it.rows.is_empty());
    Document {
        conclusions: vec![Conclusion {
            kind: None,
            summary: vec![Piece::Text(format!(
                "The {unit} does {}. This measures work, not time.",
                clause(&comparison.frame)
            ))],
            evidence: evidence.collect(),
            frames: Vec::new(),
        }],
        tables,
        notes: vec![format!(
            "Counts are exact, so one run a side decides. Operations are the arithmetic, the samples, the atomics and each 4 bytes of memory in one {unit}. \
             A ratio is new over old, of all those or of the kind that has grown most."
        )],
        ..opening
    }
}

fn clause(change: &Change) -> String {
    match (change.verdict, change.ratio.unwrap_or(1.0)) {
        (Verdict::Slower, ratio) => format!("more work: {ratio:.3} times the old"),
        (Verdict::Faster, ratio) => format!("less work: {ratio:.3} times the old"),
        _ => "the same work".into(),
    }
}

fn sides(Both { old, new }: Both<f64>) -> [Cell; 2] {
    [old, new].map(|it| Cell::figure(it, |it| scaled(it, "")))
}

fn ratio(ratio: Option<f64>) -> Cell {
    Cell::figure(ratio.filter(|it| it.is_finite()), |it| format!("{it:.3}"))
}

fn pipelines(comparison: &Comparison) -> Table {
    let row = |it: &Match| {
        let (word, tone) = match it.change.verdict {
            Verdict::Slower => ("more", Tone::Slower),
            Verdict::Faster => ("less", Tone::Faster),
            _ => ("same", Tone::Plain),
        };
        let cells = sides(it.work["operations"]).into_iter().chain([
            ratio(it.change.ratio),
            Cell::words(word),
            Cell::words(it.matched_by.words()),
        ]);
        Row {
            key: it.id.clone().unwrap_or_default(),
            tone,
            ..Row::new(&abridged(&it.title), cells)
        }
    };
    let columns = [
        ("old\noperations", 1),
        ("new\noperations", 1),
        ("ratio", 0),
        ("work", 0),
        ("matched by", 2),
    ];
    let changed = comparison
        .pipelines
        .iter()
        .filter(|it| it.change.verdict.is_change())
        .count();
    Table::new(
        "Pipelines",
        "Pipeline",
        &columns,
        comparison.pipelines.iter().map(row),
    )
    .printing(changed.min(PRINTED_ROWS))
}

fn lines<'a>(pipelines: impl Iterator<Item = &'a Match>) -> Table {
    let rows = pipelines.flat_map(|pipeline| {
        pipeline.lines.iter().map(|line| {
            let cells = sides(line.executions)
                .into_iter()
                .chain([amount(line.operations.new - line.operations.old, "")]);
            Row {
                key: format!("{} {}", pipeline.title, line.place),
                aside: format!("  {}", line.text),
                ..Row::new(&line.place, cells)
            }
        })
    });
    let columns = [
        ("old\nexecutions", 1),
        ("new\nexecutions", 1),
        ("more\noperations", 0),
    ];
    Table::new("Lines that grew", "Line that grew", &columns, rows).printing(PRINTED_ROWS)
}

//! The laws that the account of any capture obeys, whoever wrote the capture.

use std::collections::{BTreeMap, BTreeSet};
use tickline_analysis::document::Document;
use tickline_analysis::report::{By, Cost, Parts, Report, join_place};
use tickline_analysis::sentence::Piece;
use tickline_analysis::summary::Summary;
use tickline_analysis::table::Table;
use tickline_capture::model::{Category, Lane};
use tickline_capture::read::{Context, Ending, Event, read_all};

/// Shares are sums of rounded times.
const SHARE_TOLERANCE: f64 = 1e-3;

/// Takes a capture's events, and then checks the report of them.
#[derive(Default)]
pub struct Laws {
    summary: Summary,
    /// Some pass or label did not nest, or had no exact time. It then bounds nothing, and may
    /// overlap others or take in the work of other frames.
    loose_kinds: BTreeSet<Category>,
}

impl Laws {
    /// Returns the capture's report. It panics on the first law that is broken.
    pub fn check_capture(capture: &[u8]) -> Report {
        let mut laws = Self::default();
        let (context, ending) = read_all(capture, |context, event| laws.add(context, event))
            .expect("the capture opens");
        laws.check(&context, &ending)
    }

    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        if let Event::Submission(batch) | Event::OpenLabels(batch) = event {
            let scopes = batch.spans.iter().filter(|span| span.category.is_scope());
            let loose = scopes.filter(|it| it.lane != Lane::Main || it.inexact || it.time.is_err());
            self.loose_kinds.extend(loose.map(|span| span.category));
        }
        self.summary.add(context, event);
    }

    pub fn check(mut self, context: &Context, ending: &Ending) -> Report {
        let report = self.summary.report(context, ending);
        self.check_report(&report);
        report
    }

    /// The report may be of a range of the frames that were added.
    pub fn check_report(&self, report: &Report) {
        let is_exact = |kind| !self.loose_kinds.contains(&kind);
        let scopes = [
            (&report.passes, Category::Pass),
            (&report.labels, Category::Label),
        ];
        let exact_scopes = scopes
            .iter()
            .filter(|it| is_exact(it.1))
            .flat_map(|it| it.0);
        let pipelines = report.pipelines.iter().map(|it| (&it.title, &it.cost));
        for (name, cost) in pipelines.chain(exact_scopes.map(|it| (&it.name, &it.cost))) {
            parts_add_up_to_the_row(report, name, cost);
            row_lies_within_the_whole(report, name, cost);
        }
        rows_add_up_to_the_whole(report);
        nodes_add_up_to_their_parents(report);
        draws_lie_within_their_pipelines(report);
        if is_exact(Category::Pass) && is_exact(Category::Label) {
            pipelines_lie_within_their_places(report);
        }
        let document = Document::of_report(report, &report.hitches);
        for table in &document.tables {
            if table.id.starts_with("pipelines")
                || table.id.starts_with("passes") && is_exact(Category::Pass)
            {
                shares_add_up_to_at_most_the_whole(table);
            }
        }
        rows_are_in_the_order_of_the_usual_frame(report);
        figures_equal_their_cells(&document);
    }
}

fn listed(parts: Option<Parts>) -> [u64; 5] {
    let it = parts.unwrap_or_default();
    [
        it.startup_ns,
        it.slow_first_calls_ns,
        it.one_offs_ns,
        it.steady_ns,
        it.other_phases_ns,
    ]
}

/// Each command and each scope is rounded to whole nanoseconds.
fn tolerance_ns(report: &Report) -> u64 {
    let totals = &report.totals;
    let labels: u64 = report.labels.iter().map(|it| it.cost.calls).sum();
    4 * (totals.draws
        + totals.dispatches
        + totals.traces
        + totals.transfers
        + totals.barriers
        + totals.passes
        + totals.submissions
        + labels)
}

fn parts_add_up_to_the_row(report: &Report, name: &str, cost: &Cost) {
    let Some(parts) = cost.parts else {
        return assert_eq!(
            (cost.total_ns, cost.per_frame_ns),
            (None, None),
            "{name} has no parts"
        );
    };
    match cost.estimated_total_ns.zip(cost.estimated_interval_ns) {
        Some((estimate, [low, high])) => {
            assert_eq!(parts.programs_ns(), estimate, "the parts of {name}");
            assert!(
                (low..=high).contains(&estimate),
                "{name}: {estimate} is not from {low} to {high}"
            );
        }
        None => assert_eq!(
            Some(parts.programs_ns() + parts.own_ns),
            cost.total_ns,
            "the parts of {name}"
        ),
    }
    if let Some(per_frame_ns) = cost.per_frame_ns {
        let frames = report.account.usual_count;
        assert!(
            (per_frame_ns * frames).abs_diff(parts.steady_ns) <= frames,
            "the usual frame of {name}"
        );
        let interval = cost.usual.as_ref().and_then(|it| it.interval_ns);
        assert!(
            interval.is_none_or(|[low, high]| (low..=high).contains(&per_frame_ns)),
            "the usual interval of {name}"
        );
    }
}

fn row_lies_within_the_whole(report: &Report, name: &str, cost: &Cost) {
    for (row_ns, whole_ns) in listed(cost.parts)
        .into_iter()
        .zip(listed(report.account.whole.parts))
    {
        assert!(
            row_ns <= whole_ns + tolerance_ns(report),
            "{name} has {row_ns} of {whole_ns} ns"
        );
    }
}

fn rows_add_up_to_the_whole(report: &Report) {
    let account = &report.account;
    let whole = account.whole.parts.unwrap_or_default();
    let gpu_ns = report.totals.gpu_ns.unwrap_or(0);
    assert!(
        (whole.programs_ns() + whole.own_ns).abs_diff(gpu_ns) <= tolerance_ns(report),
        "{whole:?} is not {gpu_ns} ns"
    );
    let others = [
        &account.transfers,
        &account.barriers,
        &account.other_commands,
        &account.unaccounted,
    ];
    let rows = report
        .pipelines
        .iter()
        .map(|it| it.cost.parts)
        .chain(others.map(|it| it.parts));
    for (part, whole_ns) in listed(Some(whole)).into_iter().enumerate() {
        let rows_ns: u64 = rows.clone().map(|parts| listed(parts)[part]).sum();
        assert!(
            rows_ns.abs_diff(whole_ns) <= tolerance_ns(report),
            "in part {part}, the rows have {rows_ns} of {whole_ns} ns"
        );
    }
}

fn nodes_add_up_to_their_parents(report: &Report) {
    let root = &report.breakdown;
    assert_eq!(root.per_frame_ns, report.account.whole.per_frame_ns);
    let nodes = root.with_descendants();
    let tolerance_ns =
        8 * nodes.len() as u64 + tolerance_ns(report) / report.account.usual_count.max(1);
    for node in nodes.iter().filter(|it| !it.children.is_empty()) {
        let children_ns: u64 = node.children.iter().filter_map(|it| it.per_frame_ns).sum();
        let own_ns = node.per_frame_ns.unwrap_or(0);
        assert!(
            children_ns.abs_diff(own_ns) <= tolerance_ns,
            "the parts of {} have {children_ns} of {own_ns} ns",
            node.name
        );
    }
    for pipeline in report
        .pipelines
        .iter()
        .filter(|_| report.by == By::Pipeline)
    {
        let leaves = nodes
            .iter()
            .filter(|it| it.pipeline_id.as_ref() == Some(&pipeline.id));
        let leaves_ns: u64 = leaves.filter_map(|it| it.per_frame_ns).sum();
        let row_ns = pipeline.cost.per_frame_ns.unwrap_or(0);
        assert!(
            leaves_ns.abs_diff(row_ns) <= nodes.len() as u64,
            "{} has {leaves_ns} ns in the tree, and {row_ns} in its row",
            pipeline.title
        );
    }
}

fn draws_lie_within_their_pipelines(report: &Report) {
    for pipeline in report
        .pipelines
        .iter()
        .filter(|_| report.by == By::Pipeline)
    {
        let draws = report
            .draws
            .iter()
            .filter(|it| it.pipeline_id == pipeline.id);
        let draws_ns: u64 = draws.map(|it| it.per_frame_ns).sum();
        let row_ns = pipeline.cost.per_frame_ns.unwrap_or(0);
        assert!(
            draws_ns <= row_ns + 2 * report.draws.len() as u64,
            "the draws of {} have {draws_ns} of {row_ns} ns",
            pipeline.title
        );
    }
}

fn pipelines_lie_within_their_places(report: &Report) {
    // The numbers in a label read `#` in a place.
    let without_numbers =
        |text: &str| text.replace(|it: char| it.is_ascii_digit() || it == '#', "");
    let mut room_ns = BTreeMap::<String, u64>::new();
    for scope in report.passes.iter().chain(&report.labels) {
        let place = without_numbers(&join_place(&scope.place, &scope.name));
        *room_ns.entry(place).or_default() += scope.cost.total_ns.unwrap_or(0);
    }
    let mut used_ns = BTreeMap::<String, u64>::new();
    for it in report.pipelines.iter().flat_map(|it| &it.places) {
        *used_ns.entry(without_numbers(&it.place)).or_default() +=
            it.estimated_total_ns.or(it.total_ns).unwrap_or(0);
    }
    for (place, room_ns) in room_ns.iter().filter(|(place, _)| !place.is_empty()) {
        let used_ns = used_ns.get(place).copied().unwrap_or(0);
        assert!(
            used_ns <= room_ns + tolerance_ns(report),
            "the pipelines in {place} have {used_ns} of {room_ns} ns"
        );
    }
}

fn shares_add_up_to_at_most_the_whole(table: &Table) {
    let Some(column) = table.columns.iter().position(|it| it.title == "share") else {
        return;
    };
    let sum: f64 = table
        .rows
        .iter()
        .filter_map(|row| row.cells[column].number)
        .sum();
    assert!(
        sum <= 1.0 + SHARE_TOLERANCE,
        "the shares of {} add up to {sum}",
        table.id
    );
}

fn rows_are_in_the_order_of_the_usual_frame(report: &Report) {
    assert!(
        report
            .pipelines
            .iter()
            .map(|it| it.cost.per_frame_ns.unwrap_or(0))
            .rev()
            .is_sorted()
    );
    for scopes in [&report.passes, &report.labels] {
        assert!(
            scopes
                .iter()
                .map(|it| it.cost.per_frame_ns.unwrap_or(0))
                .rev()
                .is_sorted()
        );
    }
}

fn figures_equal_their_cells(document: &Document) {
    let sentences = document
        .conclusions
        .iter()
        .flat_map(|it| it.evidence.iter().chain([&it.summary]));
    for piece in sentences.flatten() {
        if let Piece::Figure(text, cited) = piece {
            let table = document.tables.iter().find(|it| it.id == cited.table);
            let cell = table.and_then(|it| it.cell(&cited.row, &cited.column)?.text());
            assert_eq!(
                cell.map(|it| it.replace(".0%", "%")).as_ref(),
                Some(text),
                "{cited:?}"
            );
        }
    }
}

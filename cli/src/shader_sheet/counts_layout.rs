//! Lays out what the counts say of one pipeline, for the terminal.

use super::heat::{Annotated, COLUMNS};
use crate::output::document::write_tables;
use crate::output::terminal::{ACCENT, FAINT, PLAIN, STRONG, Screen};
use tickline_analysis::document::{table_of_sizes, tables_of_heat};
use tickline_analysis::heat::Heat;
use tickline_analysis::report::{Bound, CountsReport};
use tickline_analysis::units::{counted, percent, scaled, share};

pub fn write_answer(screen: &mut Screen, counts: &CountsReport, heat: &Heat) {
    let main = &counts.sizes[0];
    let size = Some(main.in_words()).filter(|_| main.groups.is_some() && counts.sizes.len() > 1);
    let size = size.map_or_else(String::new, |it| format!(" with {it}"));
    let verdict = match main.bound {
        Bound::Unknown => format!("What bounds it{size} is unknown."),
        bound => format!("Its bound{size} is {}.", bound.word()),
    };
    screen.gap().paragraph(
        ("> ", ACCENT.bold()),
        (&format!("{verdict} {}", main.explanation), STRONG),
    );
    let hottest = [("loop", heat.loops.first()), ("line", heat.lines.first())]
        .into_iter()
        .filter_map(|(what, code)| Some((what, code.filter(|it| it.work.operations() > 0.0)?)))
        .map(|(what, line)| {
            let shares = [
                (line.arithmetic_share, "arithmetic"),
                (line.bytes_share, "bytes"),
                (line.samples_share, "samples"),
            ];
            let shares = shares.into_iter().filter_map(|(it, what)| {
                Some(format!(
                    "{} of the {what}",
                    share(it.filter(|&it| it > 0.0)?)
                ))
            });
            let shares = Some(Vec::from_iter(shares).join(" and ")).filter(|it| !it.is_empty());
            format!(
                "Its hottest {what} is {}{}.",
                line.place(),
                shares.map_or_else(String::new, |it| format!(", with {it}"))
            )
        });
    for remark in hottest
        .chain(heat.remarks())
        .chain(counts.remarks.iter().cloned())
    {
        screen.paragraph(("  - ", FAINT), (&remark, PLAIN));
    }
    write_tables(screen, &tables_of_heat(heat));
    screen.line(
        &format!(
            "Over {}. These are counts, not times.",
            counted(counts.calls, "counted call", "counted calls")
        ),
        FAINT,
    );
    write_tables(screen, &[table_of_sizes(counts)]);
    let kinds = [
        (counts.invocations, "", " invocations"),
        (counts.flops, "FLOP", ""),
        (counts.integer_ops, "", " integer operations"),
        (counts.bytes_loaded, "B", " loaded"),
        (counts.bytes_stored, "B", " stored"),
        (counts.shared_bytes, "B", " of shared memory"),
        (counts.samples, "", " samples"),
        (counts.atomics, "", " atomics"),
    ];
    let each = kinds
        .into_iter()
        .filter(|it| it.0 > 0)
        .map(|(sum, unit, what)| scaled(sum as f64 / counts.calls as f64, unit) + what);
    let lanes = counts
        .active_lanes
        .map(|it| format!("{} of the lanes active", percent(it)));
    screen
        .gap()
        .field("A call does", &Vec::from_iter(each.chain(lanes)).join(", "));
}

pub fn write_listing(screen: &mut Screen, listing: &Annotated) {
    let width = |column: usize| {
        listing
            .rows
            .iter()
            .map(|it| it.cells[column].len())
            .chain([COLUMNS[column].len()])
            .max()
            .unwrap_or(0)
    };
    let widths = [0, 1, 2, 3, 4].map(width);
    let line = |cells: [&str; 5], text: &str| {
        String::from_iter(
            cells
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("{cell:>width$}  ")),
        ) + text
    };
    screen.gap().line(&listing.title, STRONG);
    screen.code(line(COLUMNS, "").trim_end());
    for row in &listing.rows {
        screen.code(line(row.cells.each_ref().map(String::as_str), &row.text).trim_end());
    }
}

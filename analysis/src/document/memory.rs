//! The tables of heaps, resources and copies, in a report and in a comparison.

use crate::compare::{Comparison, MemoryDifference};
use crate::report::{
    CopiesReport, HeapReport, MemoryReport, Report, ResourceReport, heap_in_words,
};
use crate::sentence::capitalised;
use crate::table::{Cell, Row, Table};
use crate::units::{abridged, bytes, scaled};
use tickline_capture::model::CopyDirection;

const PRINTED_RESOURCES: usize = 5;
/// Smaller resources and copies are left to the page and to the JSON.
const PRINTED_FROM_BYTES: u64 = 1 << 20;
const MOST_SENTENCES: usize = 3;

fn size(size: impl Into<Option<u64>>) -> Cell {
    Cell::figure(size.into().map(|it| it as f64), |it| bytes(it as u64))
}

pub fn of_report(report: &Report) -> Vec<Table> {
    let tables = |memory: &MemoryReport| {
        [
            heaps(memory),
            resources(memory),
            copies(memory, report.account.terms.one()),
        ]
    };
    report.memory.iter().flat_map(tables).collect()
}

fn heaps(memory: &MemoryReport) -> Table {
    let used = Vec::from_iter(
        memory
            .heaps
            .iter()
            .filter(|it| it.allocated_bytes > 0 || it.imported_bytes > Some(0)),
    );
    let has_several_devices = used.iter().any(|it| it.device != used[0].device);
    let row = |heap: &&HeapReport| {
        let cells = [
            size(heap.allocated_bytes),
            size(heap.bound_bytes),
            size(heap.imported_bytes.filter(|&it| it > 0)),
            size(heap.usage_bytes),
            size(heap.budget_bytes),
            size(heap.size_bytes),
        ];
        let device = has_several_devices.then(|| format!("device {}", heap.device));
        Row::new(&capitalised(&heap_in_words(heap.heap, heap.place)), cells)
            .within(&device.unwrap_or_default())
    };
    let columns = [
        ("allocated", 0),
        ("bound", 1),
        ("imported", 3),
        ("by the\ndriver", 4),
        ("budget", 0),
        ("size", 2),
    ];
    Table::new(
        "Heaps",
        "Memory, at its most",
        &columns,
        used.iter().map(row),
    )
    .printing(PRINTED_RESOURCES)
}

fn resources(memory: &MemoryReport) -> Table {
    let row = |(index, resource): (usize, &ResourceReport)| {
        let cells = [
            size(resource.bytes),
            Cell::count(resource.count),
            Cell::words(resource.heap.map(|it| it.to_string()).unwrap_or_default()),
            Cell::words(resource.kind.words()),
            Cell::words(resource.format.as_deref().unwrap_or_default()),
        ];
        let remarks = [
            (resource.is_aliased, " aliased"),
            (resource.is_imported, " imported"),
        ];
        Row {
            key: index.to_string(),
            aside: remarks.iter().filter(|it| it.0).map(|it| it.1).collect(),
            ..Row::new(&resource.name, cells)
        }
    };
    let large = memory
        .resources
        .iter()
        .take_while(|it| it.bytes >= PRINTED_FROM_BYTES)
        .count();
    let columns = [
        ("size", 0),
        ("count", 1),
        ("heap", 0),
        ("kind", 2),
        ("format", 3),
    ];
    Table::new(
        "Resources",
        "Largest resources",
        &columns,
        memory.resources.iter().enumerate().map(row),
    )
    .printing(large.min(PRINTED_RESOURCES))
}

fn copies(memory: &MemoryReport, unit: &str) -> Table {
    let row = |copies: &CopiesReport| {
        let name = match copies.direction {
            CopyDirection::Upload => "Uploads",
            CopyDirection::Download => "Downloads",
            CopyDirection::Local => "Local copies",
        };
        Row::new(
            name,
            [
                size(copies.per_frame_bytes),
                size(copies.bytes),
                Cell::figure(copies.bytes_per_second, |it| scaled(it, "B/s")),
                Cell::count(copies.calls),
            ],
        )
    };
    let in_unit = format!("in a usual\n{unit}");
    let columns = [
        (in_unit.as_str(), 0),
        ("in all", 0),
        ("rate", 1),
        ("calls", 2),
    ];
    let is_notable = memory
        .copies
        .iter()
        .any(|it| it.bytes >= PRINTED_FROM_BYTES);
    Table::new("Copies", "Copies", &columns, memory.copies.iter().map(row)).printing(
        if is_notable {
            CopyDirection::ALL.len()
        } else {
            0
        },
    )
}

fn heap_of(difference: &MemoryDifference, is_new: bool) -> Option<String> {
    let side = if is_new {
        difference.new
    } else {
        difference.old
    }?;
    Some(heap_in_words(side.heap, side.place))
}

pub fn of_comparison(comparison: &Comparison) -> Table {
    let row = |it: &MemoryDifference| {
        let heaps = [false, true].map(|is_new| {
            Cell::words(
                heap_of(it, is_new)
                    .filter(|_| it.kind.is_some())
                    .unwrap_or_default(),
            )
        });
        let sizes = [it.old, it.new].map(|side| size(side.map(|it| it.bytes)));
        Row::new(&abridged(&it.name), sizes.into_iter().chain(heaps))
    };
    let columns = [("old", 0), ("new", 0), ("old heap", 1), ("new heap", 1)];
    Table::new(
        "Memory",
        "Changed memory",
        &columns,
        comparison.memory.iter().map(row),
    )
    .printing(PRINTED_RESOURCES)
}

/// A move may be the cause of any change in time, so it stands beside the verdict.
pub fn moves(comparison: &Comparison) -> impl Iterator<Item = String> {
    let moved = comparison.memory.iter().filter(|it| it.has_moved);
    moved.take(MOST_SENTENCES).filter_map(|it| {
        Some(format!(
            "\"{}\", with {}, has moved from {} to {}.",
            abridged(&it.name),
            bytes(it.new?.bytes),
            heap_of(it, false)?,
            heap_of(it, true)?
        ))
    })
}

//! Feeds damaged captures to the reader, the summary, the index and the exports. None may panic or
//! run out of memory.
//!
//! Checksums would turn away nearly every change to a file. So the mutator mostly unpacks one
//! chunk, changes its records and packs it again, as a faulty writer would.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use std::io::{Cursor, sink};
use std::ops::Range;
use tickline_analysis::FrameRange;
use tickline_analysis::export::{self, FileKind};
use tickline_analysis::index::Indexer;
use tickline_analysis::summary::Summary;
use tickline_capture::format::chunk;
use tickline_capture::read::Stages;
use tickline_capture::timeline::Sieve;
use tickline_synthetic::Game;

fuzz_target!(|capture: &[u8]| {
    let mut indexer = Indexer::default();
    // One thread takes the same path as many, and saves starting them for each input.
    let fed = match capture.len() % 3 {
        0 => indexer.feed(capture),
        _ => indexer.feed_in_parallel(&mut &*capture, 1),
    };
    let Ok((index, mut whole)) = fed.and_then(|()| indexer.finish()) else {
        return;
    };
    whole
        .frame_reports(&index.context, &index.ending)
        .for_each(drop);
    let range = FrameRange {
        first: index.report.frames.first.unwrap_or(0),
        last: None,
    };
    let mut seeker = index.seeker(Cursor::new(capture));
    let trees = seeker
        .trees(&[range.first, index.report.frames.last.unwrap_or(0)])
        .expect("the capture has not changed");
    trees.joined(|_| 4).for_each(drop);

    let kind = [
        FileKind::Json,
        FileKind::Perfetto,
        FileKind::Csv,
        FileKind::Parquet,
    ][capture.len() % 4];
    let mut part = Summary::of_range(range, &index);
    let mut export = export::start(kind, "", None, Sieve::default(), Box::new(sink())).unwrap();
    let read = seeker.events(
        range,
        Stages::only(|context, event| {
            part.add(context, event);
            export.add(context, event).unwrap();
        })
        .on_threads(1),
    );
    read.expect("the capture has not changed");
    export.finish(&index.context, &index.ending).unwrap();
    assert_eq!(
        part.report(&index.context, &index.ending).complete,
        index.report.complete
    );
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut chunks = unpack(&data[..size]);
    let changed = if chunks.is_empty() {
        Game {
            frames: 14,
            draws: 2,
            pipelines: 2,
            draw_lists: 2,
            seed: seed.into(),
        }
        .capture()
    } else if seed.is_multiple_of(16) {
        return fuzzer_mutate(data, size, max_size);
    } else {
        let (place, mut records) = chunks.swap_remove(seed as usize / 16 % chunks.len());
        let length = records.len();
        records.resize(length + 64, 0);
        let length = fuzzer_mutate(&mut records, length, length + 64);
        [
            &data[..place.start],
            &chunk::encode(&records[..length]),
            &data[place.end..size],
        ]
        .concat()
    };
    let size = changed.len().min(max_size);
    data[..size].copy_from_slice(&changed[..size]);
    size
});

/// Each sound chunk's place in the file, and its records.
fn unpack(capture: &[u8]) -> Vec<(Range<usize>, Vec<u8>)> {
    let mut at = chunk::FILE_HEADER_BYTES;
    let next = || {
        let start = at;
        let mut records = Vec::new();
        at += chunk::decode(capture.get(at..)?, &mut records).ok()??;
        Some((start..at, records))
    };
    std::iter::from_fn(next).collect()
}

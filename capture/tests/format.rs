//! Writes captures and reads them back: whole, in pieces, cut and corrupted.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickline_capture::clock::Sample;
use tickline_capture::format::chunk::{self, FILE_HEADER_BYTES};
use tickline_capture::format::limits::SHAPE_TABLE_WEIGHT;
use tickline_capture::model::*;
use tickline_capture::read::{Context, Ending, Event, ReadError, Reader, read_all};
use tickline_capture::timeline::{Timeline, json::JsonFormat};
use tickline_capture::write::{DeviceWriter, Directory, Records, ShapeId};

const VERTICES: CounterSet = CounterSet::of(&[Counter::InputAssemblyVertices]);
const FRAME_NS: u64 = 1_000_000;

fn pass_of(draws: usize) -> Shape {
    let draw = Command {
        category: Category::Draw,
        name: 0,
        count: 1,
        held: 1,
        pipeline: 0,
        arguments: [3, 1, 0],
        untimed: None,
        counters: VERTICES,
        uncounted: None,
        detail: None,
    };
    let start = [
        Op::Stamp,
        Op::BeginLabel("scene".into()),
        Op::BeginPass {
            name: None,
            detail: None,
        },
        Op::Stamp,
    ];
    Shape {
        ops: [
            &start[..],
            &vec![Op::Command(draw); draws],
            &[Op::Stamp, Op::EndPass, Op::EndLabel],
        ]
        .concat(),
        ..Shape::default()
    }
}

/// Frame N starts at N ms. Its draws take 10 ticks of 2 ns each, and the first has N vertices. Each
/// shape is `shape_of` its frame.
fn capture(frames: u64, draws: usize, shape_of: fn(u64) -> u128) -> Vec<u8> {
    let mut file = chunk::file_header();
    let mut records = Records::default();
    let mut directory = Directory::default();
    records.process(&Process::default());
    file.extend(records.take_chunk().bytes);
    let device = Device {
        timestamp_period_ns: 2.0,
        timestamp_bits: 36,
        queues: vec![Queue::default()],
        ..Device::default()
    };
    let mut writer = DeviceWriter::new(&device);
    writer.clock_sample(Sample {
        tick: 0,
        host_ns: 0,
        deviation_ns: 0,
    });
    for frame in 1..=frames {
        let shape = writer
            .known_shape(shape_of(frame))
            .unwrap_or_else(|| writer.define_shape(shape_of(frame), &pass_of(draws)));
        writer.measured_execution(
            shape,
            &Vec::from_iter((0..draws).map(|draw| if draw == 0 { frame } else { 3 })),
        );
        for stamp in 0..draws as u64 + 3 {
            writer.tick(Some(frame * FRAME_NS / 2 + 10 * stamp));
        }
        let seen_ns = (frame + 1) * FRAME_NS;
        writer.finish_submission(Batch {
            frame,
            submitted_ns: frame * FRAME_NS,
            seen_ns,
            ..Batch::default()
        });
        if frame % 4 == 0 || frame == frames {
            writer.clock_sample(Sample {
                tick: seen_ns / 2,
                host_ns: seen_ns,
                deviation_ns: 0,
            });
            let chunk = writer.take_chunk();
            directory.note(file.len() as u64, &chunk);
            file.extend(chunk.bytes);
        }
    }
    records.closing(&directory.close(file.len() as u64, "exit", Losses::new()));
    file.extend(records.take_chunk().bytes);
    file
}

fn small_capture() -> Vec<u8> {
    capture(10, 2, |_| 7)
}

fn read(bytes: &[u8]) -> Result<(Vec<Submission>, Context, Ending), ReadError> {
    let mut submissions = Vec::new();
    let mut timeline = Timeline::new(JsonFormat::default());
    let (context, ending) = read_all(bytes, |context, event| {
        timeline.add(context, event);
        if let Event::Submission(submission) = event {
            submissions.push(submission.clone());
        }
    })?;
    Ok((submissions, context, ending))
}

fn chunks(mut rest: &[u8]) -> Vec<Vec<u8>> {
    rest = &rest[FILE_HEADER_BYTES..];
    let next = || {
        let mut records = Vec::new();
        rest = &rest[chunk::decode(rest, &mut records).unwrap()?..];
        Some(records)
    };
    std::iter::from_fn(next).collect()
}

fn file_of(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk::file_header()
        .into_iter()
        .chain(chunks.iter().flat_map(|records| chunk::encode(records)))
        .collect()
}

#[test]
fn each_execution_gets_its_own_times_and_counters() {
    let (submissions, _, ending) = read(&small_capture()).unwrap();
    assert_eq!((submissions.len(), ending), (10, Ending::Complete));
    for (submission, frame) in submissions.iter().zip(1..) {
        let describe = |span: &Span| {
            let Interval { start_ns, end_ns } = span.time.unwrap();
            (
                span.category,
                start_ns - frame * FRAME_NS,
                end_ns - frame * FRAME_NS,
                submission.statistics(span).unwrap().values[0],
            )
        };
        let expected = [
            (Category::CommandBuffer, 0, 80, frame + 3),
            (Category::Label, 0, 80, frame + 3),
            (Category::Pass, 0, 80, frame + 3),
            (Category::Draw, 20, 40, frame),
            (Category::Draw, 40, 60, 3),
        ];
        assert_eq!(
            Vec::from_iter(submission.spans.iter().map(describe)),
            expected
        );
        assert_eq!(
            submission
                .busy_intervals()
                .map(Interval::duration_ns)
                .sum::<u64>(),
            80,
            "nested spans are not added up"
        );
    }
}

#[test]
fn the_directory_points_at_chunks() {
    let bytes = small_capture();
    let directory = read(&bytes).unwrap().1.closing.unwrap().directory;
    assert_eq!(
        Vec::from_iter(directory.iter().map(|entry| entry.frame)),
        [1, 5, 9]
    );
    assert!(
        directory.iter().all(|entry| chunk::decode(
            &bytes[entry.offset as usize..],
            &mut Vec::new()
        )
        .is_ok())
    );

    let long = read(&capture(20_000, 1, |_| 7))
        .unwrap()
        .1
        .closing
        .unwrap()
        .directory;
    assert!(
        (512..=1024).contains(&long.len())
            && long
                .windows(2)
                .all(|pair| pair[1].frame - pair[0].frame == 32)
    );
}

#[test]
fn every_prefix_is_a_readable_capture() {
    let bytes = small_capture();
    let whole = read(&bytes).unwrap().0;
    let mut counts = std::collections::BTreeSet::new();
    for length in 0..bytes.len() {
        match read(&bytes[..length]) {
            Ok((submissions, _, ending)) => {
                assert!(
                    ending == Ending::Cut
                        && submissions
                            .iter()
                            .zip(&whole)
                            .all(|(cut, whole)| cut.spans == whole.spans)
                );
                counts.insert(submissions.len());
            }
            Err(error) => assert!(
                counts.is_empty() && matches!(error, ReadError::Empty | ReadError::NoRecords)
            ),
        }
    }
    assert_eq!(Vec::from_iter(counts), [0, 4, 8, 10]);
}

/// `write` gets the shape of a pass with one draw, which has four timestamps. A tick is a nanosecond.
fn file_of_one_draw(write: impl FnOnce(&mut DeviceWriter, ShapeId)) -> Vec<u8> {
    let device = Device {
        timestamp_period_ns: 1.0,
        timestamp_bits: 64,
        queues: vec![Queue::default()],
        ..Device::default()
    };
    let mut records = Records::default();
    let mut writer = DeviceWriter::new(&device);
    records.process(&Process::default());
    let shape = writer.define_shape(1, &pass_of(1));
    write(&mut writer, shape);
    [
        chunk::file_header(),
        records.take_chunk().bytes,
        writer.take_chunk().bytes,
    ]
    .concat()
}

fn submit(writer: &mut DeviceWriter, shape: ShapeId, ticks: &[u64], queue_labels: &[QueueLabel]) {
    writer.measured_execution(shape, &[0]);
    ticks.iter().for_each(|&tick| writer.tick(Some(tick)));
    writer.finish_submission(Batch {
        submitted_ns: FRAME_NS,
        seen_ns: 2 * FRAME_NS,
        queue_labels: queue_labels.into(),
        ..Batch::default()
    });
}

/// A batch inside a label gets its spans at once, and any other only after the reader has moved on.
#[test]
fn a_batch_that_overlaps_the_one_before_it_is_moved_whole() {
    let label = QueueLabel {
        serial: 1,
        name: "frame".into(),
    };
    for labels in [&[][..], &[label]] {
        let file = file_of_one_draw(|writer, shape| {
            let sample = |tick| Sample {
                tick,
                host_ns: tick,
                deviation_ns: 1000,
            };
            writer.clock_sample(sample(FRAME_NS));
            for start in [1_500_000, 1_500_250] {
                submit(
                    writer,
                    shape,
                    &[0, 100, 200, 300].map(|it| start + it),
                    labels,
                );
            }
            writer.clock_sample(sample(2 * FRAME_NS));
        });
        let (submissions, ..) = read(&file).unwrap();
        let times = submissions.iter().flat_map(Submission::busy_intervals);
        assert_eq!(
            Vec::from_iter(times.map(|it| [it.start_ns, it.end_ns])),
            [[1_500_000, 1_500_300], [1_500_300, 1_500_600]]
        );
    }
}

#[test]
fn a_batch_that_lacks_a_timestamp_is_damage() {
    let file = file_of_one_draw(|writer, shape| submit(writer, shape, &[1, 2, 3], &[]));
    let (submissions, _, ending) = read(&file).unwrap();
    assert!(submissions.is_empty());
    assert!(
        matches!(ending, Ending::Damaged { cause, .. } if cause.contains("too few timestamps"))
    );
}

/// The layer of format 1.0 stored such results as they came.
#[test]
fn a_batch_of_all_zeros_is_unavailable() {
    let file = file_of_one_draw(|writer, shape| submit(writer, shape, &[0; 4], &[]));
    let submission = &read(&file).unwrap().0[0];
    let draw = submission.spans.last().unwrap();
    assert_eq!(
        (draw.time, submission.statistics(draw).is_some()),
        (Err(Reason::Unavailable), false)
    );
}

#[test]
fn no_flipped_bit_goes_unnoticed() {
    let mut bytes = small_capture();
    for at in FILE_HEADER_BYTES..bytes.len() {
        bytes[at] ^= 1 << (at % 8);
        assert!(
            !matches!(read(&bytes), Ok((.., Ending::Complete))),
            "at {at}"
        );
        bytes[at] ^= 1 << (at % 8);
    }
}

#[test]
fn later_record_kinds_are_skipped_and_later_majors_refused() {
    let mut records = chunks(&small_capture());
    records[1].splice(0..0, [99, 3, b'n', b'e', b'w']);
    let mut bytes = file_of(&records);
    bytes[10] = 9;
    assert!(
        matches!(read(&bytes), Ok((submissions, _, Ending::Complete)) if submissions.len() == 10)
    );
    bytes[8] = 2;
    assert!(matches!(read(&bytes), Err(ReadError::NewerVersion(2, 9))));
}

#[test]
fn what_a_later_minor_version_adds_to_a_shape_is_not_put_down_to_damage_alone() {
    let mut records = chunks(&small_capture());
    let shape_with_unknown_operation = [5, 3, 0, 1, 99];
    records[2].extend(shape_with_unknown_operation);
    let mut bytes = file_of(&records);
    bytes[10] = 9;
    let Ok((_, _, Ending::Damaged { cause, .. })) = read(&bytes) else {
        panic!("the reader stops there");
    };
    assert!(cause.ends_with("it has format 1.9, which needs a newer Tickline"));
}

#[test]
fn a_shape_is_stored_once_and_the_table_is_bounded() {
    let stored = |bytes: &[u8]| {
        chunks(bytes)
            .iter()
            .map(|records| records.windows(5).filter(|bytes| bytes == b"scene").count())
            .sum::<usize>()
    };
    assert_eq!(stored(&capture(20, 100, |_| 7)), 1);

    // The last frame has the shape of the first, which has been forgotten by then.
    let draws = 20_000;
    let frames = (SHAPE_TABLE_WEIGHT / pass_of(draws).weight()) as u64 + 2;
    assert_eq!(frames, 31);
    let bytes = capture(frames, draws, |frame| (frame % 30).into());
    let mut spans = Vec::new();
    let (_, ending) = read_all(&bytes[..], |_, event| {
        spans.extend(if let Event::Submission(it) = event {
            Some(it.spans.len())
        } else {
            None
        })
    })
    .unwrap();
    assert_eq!(
        (stored(&bytes), spans, ending),
        (31, vec![draws + 3; 31], Ending::Complete)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn the_events_do_not_depend_on_how_the_input_is_split(sizes in prop::collection::vec(1..300usize, 1..8)) {
        let bytes = small_capture();
        let mut reader = Reader::default();
        let mut spans = Vec::new();
        let mut rest = &bytes[..];
        for &size in sizes.iter().cycle() {
            let Some(piece) = rest.split_off(..size.min(rest.len())).filter(|piece| !piece.is_empty()) else { break };
            reader.feed(piece, &mut |_, event| if let Event::Submission(submission) = event { spans.push(submission.spans.clone()) }).unwrap();
        }
        prop_assert_eq!(reader.ending(), Ending::Complete);
        prop_assert_eq!(spans, Vec::from_iter(read(&bytes).unwrap().0.into_iter().map(|submission| submission.spans)));
    }

    /// These get past the checksum, as a faulty writer's would.
    #[test]
    fn garbage_in_sound_chunks_never_gives_a_backward_span(
        edits in prop::collection::vec((1..4usize, any::<prop::sample::Index>(), any::<u8>(), 1..10usize), 1..4),
    ) {
        let mut records = chunks(&small_capture());
        for (chunk, at, byte, repeats) in edits {
            let at = at.index(records[chunk].len());
            for old in records[chunk][at..].iter_mut().take(repeats) {
                *old = byte;
            }
        }
        let (submissions, ..) = read(&file_of(&records)).unwrap();
        prop_assert!(submissions.iter().flat_map(|submission| &submission.spans).flat_map(|span| span.time).all(|time| time.start_ns <= time.end_ns));
    }
}

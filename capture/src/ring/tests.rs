use super::*;
use crate::write::Records;

const SECOND: u64 = 1_000_000_000;

/// A frame takes a second. Its chunk has about that many bytes, and its number as its submissions.
fn run(limits: Limits, frames: u64, bytes: usize) -> Ring {
    let mut ring = Ring::new(limits);
    let mut noise = 1u32;
    ring.push(Entry::Landmark(Landmark::default()).into());
    let mut role = Role::StartsSegment { device: 0 };
    for frame in 0..frames {
        let time_ns = frame * SECOND + 1;
        let mut records = Records::default();
        let letters = (0..bytes).map(|_| {
            noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            char::from(b'a' + (noise >> 24) as u8 % 26)
        });
        records.notice(&String::from_iter(letters));
        let chunk = Chunk {
            submissions: frame,
            first: Some((frame, time_ns)),
            last_frame: Some(frame),
            role: std::mem::replace(&mut role, Role::ContinuesSegment { device: 0 }),
            ..records.take_chunk()
        };
        ring.push(Entry::Chunk(chunk).into());
        let losses = Losses::from([("submit_failed".into(), frame + 1)]);
        ring.push(Entry::Losses(losses.clone()).into());
        if ring.wants_landmark(time_ns, u64::MAX) {
            let landmark = Landmark {
                time_ns,
                wall_ms: 1000 * frame,
                open_frame: Some(frame),
                losses,
            };
            ring.push(Entry::Landmark(landmark).into());
            role = Role::StartsSegment { device: 0 };
        }
        assert!(ring.bytes() <= limits.bytes);
    }
    ring
}

/// Returns its frames, its losses and what cut it short.
fn contents(ring: &Ring, room: u64) -> (Vec<u64>, u64, Option<String>) {
    let Window {
        process,
        entries,
        mut cutter,
    } = ring.window(&Process::default(), room, "max_size").unwrap();
    let chunks = entries.iter().filter_map(|entry| cutter.chunk_for(entry));
    let frames = Vec::from_iter(chunks.filter_map(|chunk| chunk.last_frame));
    let excerpt = process.excerpt.unwrap();
    assert_eq!(excerpt.first_frame, frames[0]);
    (
        frames,
        cutter.losses()["submit_failed"],
        excerpt.cut_short_by,
    )
}

const ROOMY: Limits = Limits {
    time_ns: 16 * SECOND,
    bytes: 1 << 30,
};

#[test]
fn it_keeps_the_time_that_was_asked_and_little_more() {
    assert_eq!(
        contents(&run(ROOMY, 10, 100), u64::MAX),
        (Vec::from_iter(0..10), 10, None)
    );
    assert_eq!(
        contents(&run(ROOMY, 100, 100), u64::MAX),
        (Vec::from_iter(83..100), 17, None)
    );
}

#[test]
fn a_window_says_what_cut_it_short() {
    let small = Limits {
        bytes: 100_000,
        ..ROOMY
    };
    let (frames, _, cause) = contents(&run(small, 100, 10_000), u64::MAX);
    assert_eq!(
        (frames.len(), frames.last(), cause.as_deref()),
        (8, Some(&99), Some("ring_size"))
    );
    let (frames, _, cause) = contents(&run(ROOMY, 100, 10_000), 60_000);
    assert_eq!(
        (frames, cause.as_deref()),
        (Vec::from_iter(95..100), Some("max_size"))
    );
}

#[test]
fn a_device_joins_a_window_only_with_a_new_segment() {
    let mut cutter = Cutter::after(&Landmark::default());
    let roles = [
        Role::ContinuesSegment { device: 0 },
        Role::StartsSegment { device: 0 },
        Role::ContinuesSegment { device: 1 },
        Role::ContinuesSegment { device: 0 },
        Role::Independent,
    ];
    let taken = roles.map(|role| {
        cutter
            .chunk_for(&Entry::Chunk(Chunk {
                role,
                ..Chunk::default()
            }))
            .is_some()
    });
    assert_eq!(taken, [false, true, false, true, true]);
}

#[test]
fn a_mirror_that_is_cut_anywhere_has_the_whole_entries_before() {
    let ring = run(ROOMY, 30, 40);
    let mut stream = Vec::new();
    mirror::send_head(
        &mut stream,
        &mirror::Head {
            process: Process::default(),
            limits: ROOMY,
        },
    )
    .unwrap();
    for entry in ring.since(&mut Position::default()).unwrap() {
        mirror::send(&mut stream, &entry).unwrap();
    }
    let whole = contents(&ring, u64::MAX);
    assert_eq!(
        contents(&mirror::receive(&stream[..]).unwrap().1, u64::MAX),
        whole
    );
    for length in stream.len() / 2..stream.len() {
        let (_, copy) = mirror::receive(&stream[..length]).unwrap();
        assert!(whole.0.starts_with(&contents(&copy, u64::MAX).0));
        for entry in copy.since(&mut Position::default()).unwrap() {
            if let Entry::Chunk(chunk) = &*entry {
                assert!(
                    crate::format::chunk::decode(&chunk.bytes, &mut Vec::new())
                        .unwrap()
                        .is_some()
                );
            }
        }
    }
}

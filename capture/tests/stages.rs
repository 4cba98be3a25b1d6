//! Reading in stages gives what reading event by event does.

use std::path::Path;
use tickline_capture::read::{Context, Event, Reader, Stages};
use tickline_capture::timeline::{Timeline, json::JsonFormat};

/// The timeline has each event, with the names that the context had then.
fn all_that_is_read(bytes: &[u8], is_in_stages: bool) -> String {
    let mut reader = Reader::with_bookmarks();
    let mut timeline = Timeline::new(JsonFormat::default());
    let mut kinds = Vec::new();
    let mut visit = |context: &Context, event: Event<'_>| {
        kinds.push(format!("{:?}", std::mem::discriminant(&event)));
        timeline.add(context, event);
    };
    match is_in_stages {
        true => reader
            .feed_in_stages(&mut &*bytes, Stages::only(&mut visit).on_threads(3))
            .unwrap(),
        false => reader.feed(bytes, &mut visit).unwrap(),
    }
    let (_, ending) = reader.finish(&mut visit).unwrap();
    format!(
        "{kinds:?} {ending:?} {}",
        String::from_utf8(timeline.format.text).unwrap()
    )
}

#[test]
fn each_event_finds_the_same_context() {
    let versions = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/captures")
        .read_dir()
        .unwrap();
    let folders = versions.filter_map(|it| it.unwrap().path().read_dir().ok());
    let mut captures = Vec::from_iter(folders.flatten().map(|it| it.unwrap().path()));
    captures.retain(|it| {
        it.extension().is_some_and(|it| it == "tkl") && it.metadata().unwrap().len() < 30_000
    });
    assert!(captures.len() >= 10);
    for path in captures {
        let whole = std::fs::read(&path).unwrap();
        let mut damaged = whole.clone();
        damaged[whole.len() - 200] ^= 1;
        for bytes in [whole, damaged] {
            assert!(
                all_that_is_read(&bytes, true) == all_that_is_read(&bytes, false),
                "{path:?}"
            );
        }
    }
}

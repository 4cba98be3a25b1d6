//! Saves of a ring to real files, at made-up times.

use super::*;
use crate::process::Process;
use std::sync::atomic::{AtomicU32, Ordering};
use tickline_capture::model::{self, HangKind};
use tickline_capture::read::Reader;
use tickline_capture::ring::{Landmark, Limits, Ring};
use tickline_capture::write::Records;
use tickline_control::settings::Settings;

const MS: u64 = 1_000_000;

/// It has a ring of ten seconds, and goes on for one after a trigger.
struct Recorder {
    saves: Saves,
    ring: Ring,
    folder: PathBuf,
}

impl Recorder {
    fn new(change: impl FnOnce(&mut Settings)) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let number = MADE.fetch_add(1, Ordering::Relaxed);
        let folder =
            std::env::temp_dir().join(format!("tickline-saves-{}-{number}", std::process::id()));
        std::fs::create_dir(&folder).unwrap();
        let mut settings = Settings::new();
        settings.output = Some(folder.join("ring.tkl"));
        settings.ring = Some(Duration::from_secs(10));
        settings.after = Duration::from_secs(1);
        change(&mut settings);
        let origin = Origin {
            process: Process::current(),
            settings: Box::leak(settings.into()),
            utc_offset_seconds: 0,
        };
        let mut ring = Ring::new(Limits {
            time_ns: 10_000 * MS,
            bytes: 1 << 30,
        });
        ring.push(Entry::Landmark(Landmark::default()).into());
        let saves = Saves::new(origin, Box::leak(Box::default()));
        Self {
            saves,
            ring,
            folder,
        }
    }

    /// Adds a chunk that a reader shows as a notice.
    fn add(&mut self, at_ms: u64, text: &str) {
        let mut records = Records::default();
        records.notice(text);
        let entry = Arc::new(Entry::Chunk(records.take_chunk()));
        self.saves.add(&entry, at_ms * MS);
        self.ring.push(entry);
    }

    fn trigger(&mut self, at_ms: u64, cause: TriggerCause) {
        self.saves.write_some(at_ms * MS);
        self.save(Trigger {
            cause,
            time_ns: at_ms * MS,
            ..Trigger::default()
        });
    }

    fn save(&mut self, trigger: Trigger) {
        let window =
            |room, setting: &str| self.ring.window(&model::Process::default(), room, setting);
        self.saves.note_trigger(trigger, window);
    }

    /// Returns whether the hang has had the ring saved.
    fn hang(&mut self, id: u32, since_ms: u64, seen_ms: u64, is_over: bool) -> bool {
        let hang = Hang {
            id,
            kind: HangKind::Gpu,
            is_over,
            since_ns: since_ms * MS,
            seen_ns: seen_ms * MS,
            ..Hang::default()
        };
        self.saves
            .note_hang(&hang)
            .map(|trigger| self.save(trigger))
            .is_some()
    }

    fn paths(&self) -> Vec<PathBuf> {
        Vec::from_iter(self.folder.read_dir().unwrap().map(|it| it.unwrap().path()))
    }

    /// Returns the times of each file's triggers, with its notices.
    fn finish(&mut self) -> Vec<(Vec<u64>, String)> {
        self.saves.finish();
        let contents = |path: PathBuf| {
            let mut reader = Reader::default();
            reader
                .feed(&std::fs::read(path).unwrap(), &mut |_, _| {})
                .unwrap();
            let context = reader.context();
            assert!(context.closing.is_some());
            let times = context.triggers.iter().map(|it| it.time_ns / MS);
            (times.collect(), context.notices.iter().cloned().collect())
        };
        let mut files = Vec::from_iter(self.paths().into_iter().map(contents));
        files.sort();
        files
    }

    fn finish_with_triggers(&mut self) -> Vec<Vec<u64>> {
        self.finish().into_iter().map(|(times, _)| times).collect()
    }

    fn refusal(&self) -> String {
        self.saves.quota.status().0.refusal.unwrap_or_default()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}

#[test]
fn a_file_goes_on_after_its_trigger_until_the_last_results_are_in() {
    let mut recorder = Recorder::new(|_| {});
    recorder.add(100, "a");
    recorder.trigger(200, TriggerCause::Frame);
    recorder.add(1449, "b");
    recorder.saves.write_some(1449 * MS);
    assert_eq!(recorder.saves.quota.status().0.files, 0);
    recorder.add(1450, "c");
    recorder.saves.write_some(1450 * MS);
    assert_eq!(recorder.saves.quota.status().0.files, 1);
    assert_eq!(recorder.finish(), [(vec![200], "ab".into())]);
}

#[test]
fn close_triggers_share_a_file_and_distant_ones_do_not() {
    let mut recorder = Recorder::new(|_| {});
    for at_ms in [0, 1000, 2000, 3300] {
        recorder.trigger(at_ms, TriggerCause::Frame);
    }
    assert_eq!(
        recorder.finish_with_triggers(),
        [vec![0, 1000, 2000], vec![3300]]
    );
}

#[test]
fn triggers_prolong_a_file_by_at_most_twice_the_ring() {
    let mut recorder = Recorder::new(|_| {});
    for second in 0..25 {
        recorder.trigger(1000 * second, TriggerCause::Frame);
    }
    let first_triggers = recorder
        .finish_with_triggers()
        .into_iter()
        .map(|times| times[0]);
    assert_eq!(Vec::from_iter(first_triggers), [0, 21_000]);
}

#[test]
fn the_number_of_files_is_limited_but_for_one_failure() {
    let mut recorder = Recorder::new(|settings| settings.max_saves = 2);
    for at_ms in [0, 5000, 10_000, 15_000] {
        recorder.trigger(at_ms, TriggerCause::Frame);
    }
    assert_eq!(recorder.refusal(), "--max-saves 2 has been reached");
    for at_ms in [20_000, 25_000] {
        recorder.trigger(at_ms, TriggerCause::DeviceLost);
    }
    assert_eq!(recorder.finish_with_triggers(), [[0], [5000], [20_000]]);
}

#[test]
fn the_size_of_the_files_is_limited() {
    let mut recorder = Recorder::new(|settings| settings.max_saved_size = 100_000);
    for step in 0..100u64 {
        // Hashes hardly compress.
        let hashes = (0..100).map(|index| xxhash_rust::xxh3::xxh3_64_with_seed(&[index], step));
        recorder.add(
            500 * step,
            &String::from_iter(hashes.map(|hash| hash.to_string())),
        );
        if step % 10 == 9 {
            recorder.trigger(500 * step, TriggerCause::Request);
        }
    }
    recorder.finish();
    assert!(
        recorder
            .refusal()
            .starts_with("--max-saved-size has been reached")
    );
    let sizes = recorder
        .paths()
        .into_iter()
        .map(|path| path.metadata().unwrap().len());
    assert!((50_000..=100_000).contains(&sizes.sum::<u64>()));
}

#[test]
fn a_hang_that_ends_loses_its_file_and_the_next_must_last_twice_as_long() {
    let mut recorder = Recorder::new(|_| {});
    assert!(recorder.hang(1, 0, 3000, false));
    assert!(!recorder.hang(1, 0, 4000, false));
    recorder.saves.write_some(4500 * MS);
    assert_eq!(recorder.paths().len(), 1);
    recorder.hang(1, 0, 5000, true);
    assert_eq!(recorder.paths().len(), 0);
    assert!(!recorder.hang(2, 10_000, 19_999, false));
    assert!(recorder.hang(2, 10_000, 20_000, false));
    assert_eq!(recorder.finish_with_triggers(), [[20_000]]);
}

#[test]
fn a_hang_that_ends_leaves_a_file_that_has_another_reason() {
    let mut recorder = Recorder::new(|_| {});
    recorder.hang(1, 0, 3000, false);
    recorder.trigger(3500, TriggerCause::Request);
    recorder.hang(1, 0, 4000, true);
    assert_eq!(recorder.finish_with_triggers(), [[3000, 3500]]);
}

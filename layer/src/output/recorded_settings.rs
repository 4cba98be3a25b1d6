//! What a capture says of the settings.

use tickline_capture::model::{self, RecordedSettings};
use tickline_control::settings::{Counting, FrameBy, Level, Settings};

pub fn of(settings: &Settings) -> RecordedSettings {
    RecordedSettings {
        level: match settings.level {
            Level::Timing => model::Level::Timing,
            Level::Structure => model::Level::Structure,
            Level::Workload => model::Level::Workload,
            Level::Verbose => model::Level::Verbose,
        },
        stats: settings.stats,
        isolate: settings.isolate,
        merge_draws: settings.merge_draws,
        every: settings.every,
        budget: settings.budget,
        frame_by: match settings.frame_by {
            FrameBy::Auto => model::FrameBy::Auto,
            FrameBy::Present => model::FrameBy::Present,
            FrameBy::Submit => model::FrameBy::Submit,
        },
        shaders: settings.shaders,
        pictures: settings.pictures,
        counts: settings.counts.map(|counting| match counting {
            Counting::Some => model::Counting::Some,
            Counting::All => model::Counting::All,
        }),
        threads: settings.threads,
        stacks: settings.stacks,
        anonymous: settings.anonymous,
        frames: settings.frames,
        seconds: settings.seconds.map(|time| time.as_secs_f64()),
        delay: settings.delay.map(|time| time.as_secs_f64()),
        wait: settings.wait,
        ring: settings.ring.map(|time| time.as_secs_f64()),
        trigger: settings.trigger.map(|threshold| threshold.to_string()),
        max_size: settings.max_size,
        min_wait: settings.min_wait.as_secs_f64(),
        replace: settings.replace.iter().map(|it| it.id.clone()).collect(),
    }
}

//! The two sinks of a capture: `whole` writes all of it to a file, and `ring` keeps its latest part
//! in memory and has `saves` write that when there is a reason. Each file is an `open_capture`.

mod abandoned;
mod file;
mod hang_backoff;
mod name;
mod open_capture;
mod quota;
mod recorded_settings;
mod ring;
mod save;
mod saves;
mod whole;

pub use abandoned::reopen_abandoned;
pub use name::folder;
pub use quota::SaveQuota;
pub use ring::{RingSink, SharedRing};
pub use whole::FileSink;

use crate::generated::actions::ACTIONS;
use crate::platform;
use crate::privacy::given_name;
use crate::process::Process;
use std::time::{Duration, SystemTime};
use tickline_capture::model::{self, CommandInfo};
use tickline_control::settings::Settings;

/// What is the same for all of a process's capture files.
#[derive(Clone, Copy)]
pub struct Origin {
    pub process: &'static Process,
    pub settings: &'static Settings,
    pub utc_offset_seconds: i32,
}

/// When and where a capture began.
#[derive(Clone, Copy)]
pub struct Start {
    pub time_ns: u64,
    /// This frame was under way.
    pub partial_frame: Option<u64>,
}

impl Start {
    fn wall_time(self) -> SystemTime {
        SystemTime::now() - Duration::from_nanos(platform::now_ns() - self.time_ns)
    }
}

impl Origin {
    fn describe(self, start: Start) -> model::Process {
        let Self {
            process,
            settings,
            utc_offset_seconds,
        } = self;
        let commands = ACTIONS.iter().map(|(name, arguments)| CommandInfo {
            name: (*name).into(),
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
        });
        model::Process {
            tickline_version: env!("CARGO_PKG_VERSION").into(),
            program: given_name(settings, process.program.as_bytes()),
            pid: process.pid,
            main_thread: Some(process.main_thread),
            platform: Some(format!(
                "{}-{}",
                std::env::consts::OS,
                std::env::consts::ARCH
            )),
            host_clock: Some(platform::CLOCK_NAME.into()),
            started: humantime::format_rfc3339_millis(start.wall_time()).to_string(),
            started_ns: start.time_ns,
            utc_offset_seconds: Some(utc_offset_seconds),
            excerpt: None,
            partial_frame: start.partial_frame,
            note: settings.note.clone(),
            settings: recorded_settings::of(settings),
            commands: commands.collect(),
        }
    }
}

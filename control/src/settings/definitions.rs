//! The table of settings.

use super::values::{self, Expected};
use super::{FrameBy, Keys, Level, Readback, Replacement, Settings};
use std::ffi::OsStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Its flag takes no value, and turns it away from its default.
    Switch,
    Choice(&'static [&'static str]),
    /// Anything else, with the word that stands for the value in help texts.
    Value(&'static str),
    /// A switch whose flag may also be given a value, with the word that stands for that.
    SwitchOrValue(&'static str),
}

pub struct Definition {
    /// The `VK_EXT_layer_settings` key.
    pub key: &'static str,
    pub kind: Kind,
    /// As a user would type it. Empty for none.
    pub default: &'static str,
    pub help: &'static str,
    pub(super) apply: fn(&mut Settings, &OsStr) -> Result<(), Expected>,
}

impl Definition {
    pub fn by_key(key: &str) -> Option<&'static Self> {
        DEFINITIONS
            .iter()
            .find(|definition| definition.key.eq_ignore_ascii_case(key))
    }

    pub fn variable(&self) -> String {
        format!("TICKLINE_{}", self.key.to_uppercase())
    }

    pub fn is_on_by_default(&self) -> bool {
        self.kind == Kind::Switch && self.default == "true"
    }

    /// Without its dashes.
    pub fn flag(&self) -> String {
        format!(
            "{}{}",
            if self.is_on_by_default() { "no-" } else { "" },
            self.key.replace('_', "-")
        )
    }
}

macro_rules! definitions {
    ($($key:ident: $kind:expr, $default:literal, $parse:expr, $help:literal;)*) => {
        &[$(Definition {
            key: stringify!($key),
            kind: $kind,
            default: $default,
            help: $help,
            apply: |settings, text| $parse(text).map(|value| settings.$key = value.into()),
        },)*]
    };
}

pub const DEFINITIONS: &[Definition] = definitions! {
    output: Kind::Value("FILE"), "", values::path,
        "The capture to write: a .tkl file, a .json timeline, or a folder for PROGRAM-YYYYMMDD-HHMMSS-PID.tkl";
    only: Kind::Value("NAME"), "", values::program_name,
        "Profile only processes with this program name";
    level: Kind::Choice(&Level::NAMES), "workload", |text| values::choice(text, &Level::NAMES, &Level::ALL),
        "How much to record";
    stats: Kind::Switch, "true", values::switch,
        "Pipeline statistics for each draw and dispatch";
    isolate: Kind::Switch, "false", values::switch,
        "Put barriers between commands outside render passes, so that their times do not overlap";
    merge_draws: Kind::Switch, "false", values::switch,
        "Time consecutive draws with one pipeline as one span";
    every: Kind::Value("N"), "1", values::count,
        "Time single commands in only one frame of this many";
    budget: Kind::Value("PERCENT"), "", values::percent,
        "Time passes, labels and as many single commands as fit in this share of the GPU's time";
    readback: Kind::Choice(&Readback::NAMES), "auto", |text| values::choice(text, &Readback::NAMES, &Readback::ALL),
        "Whether the host reads query results, or the GPU copies them";
    frame_by: Kind::Choice(&FrameBy::NAMES), "auto", |text| values::choice(text, &FrameBy::NAMES, &FrameBy::ALL),
        "What ends a frame";
    shaders: Kind::Switch, "false", values::switch,
        "Keep the SPIR-V of each pipeline that ran, with the driver's figures and disassembly";
    pictures: Kind::SwitchOrValue("FRAME"), "", values::first_frame,
        "Keep small pictures of each pass's targets and of the window, in that frame or the first whole one";
    counts: Kind::SwitchOrValue("all"), "", values::counting,
        "Count what the shaders do line by line: in some calls, or in all of them and with no times";
    replace: Kind::Value("ID=FILE.spv"), "", Replacement::parse_all,
        "Swap that pipeline's shader of the same stage for the one in the file";
    threads: Kind::Switch, "true", values::switch,
        "How long each of the program's threads ran, slept or waited";
    stacks: Kind::Switch, "false", values::switch,
        "Record call stacks: where a thread was in a hitch, and the hottest functions";
    seccomp_allows: Kind::Value("LIST"), "", values::calls,
        "Optional system calls to make under a seccomp filter too: all, or some of threads,perf,control,descriptors,scheduling,cache,files";
    anonymous: Kind::Switch, "false", values::switch,
        "Hash the program's own names and labels, and leave out push constants";
    note: Kind::Value("TEXT"), "", values::text,
        "A note to keep in the capture";
    frames: Kind::Value("N"), "", values::count,
        "Stop each capture after this many frames";
    seconds: Kind::Value("TIME"), "", values::positive_time,
        "Stop each capture after this long";
    delay: Kind::Value("TIME"), "", values::time,
        "Start this long after the program makes its first device";
    wait: Kind::Switch, "false", values::switch,
        "Start only on F9, on `tickline ctl start`, or when the program asks";
    keys: Kind::Value("START,STOP"), "F9,F10", Keys::parse,
        "The keys that start and stop a capture under `tickline run`, such as Ctrl+F5,Ctrl+F6, or none";
    ring: Kind::Value("TIME"), "", values::positive_time,
        "Keep only this much, in memory, and write it when something goes wrong or on request";
    trigger: Kind::Value("TIME|Nx"), "", values::threshold,
        "Save the ring when a frame or an iteration takes this long, or so many times the usual";
    after: Kind::Value("TIME"), "2s", values::time,
        "A saved ring goes on for this long after its trigger";
    ring_size: Kind::Value("SIZE"), "256MiB", values::size_limit,
        "The most memory that the ring takes";
    max_saves: Kind::Value("N"), "20", values::count,
        "Save the ring to at most this many files";
    max_saved_size: Kind::Value("SIZE"), "2GiB", values::size_limit,
        "The most that those files take together";
    hang_time: Kind::Value("TIME"), "3s", values::positive_time,
        "Work that makes no progress for this long counts as hung, until it goes on";
    max_size: Kind::Value("SIZE"), "", values::size_limit,
        "End each capture before its file passes this size";
    warn_size: Kind::Value("SIZE"), "512MiB", values::size,
        "Warn once when a capture passes this size";
    min_wait: Kind::Value("TIME"), "25us", values::time,
        "CPU waits shorter than this are counted, not stored";
};

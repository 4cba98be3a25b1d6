//! The settings. Each is defined once, in [`DEFINITIONS`], and from there becomes a flag of
//! `tickline run`, an environment variable, a `VK_EXT_layer_settings` key and an entry in the
//! layer's manifest.

mod definitions;
mod keys;
mod output;
mod replacements;
mod values;

pub use definitions::{DEFINITIONS, Definition, Kind};
pub use keys::{Chord, Key, Keys, Modifier, Modifiers};
pub use output::{
    Naming, names_a_device_or_pipe, names_a_folder, names_a_timeline, warning_of_ending,
};
pub use replacements::Replacement;
pub use values::{START_UP, positive_time, time};

use crate::seccomp::{CallSet, Calls};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Timing,
    Structure,
    #[default]
    Workload,
    Verbose,
}

impl Level {
    pub const NAMES: [&str; 4] = ["timing", "structure", "workload", "verbose"];
    const ALL: [Self; 4] = [Self::Timing, Self::Structure, Self::Workload, Self::Verbose];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FrameBy {
    /// By present once the process has a surface or frame marks, and by submit until then.
    #[default]
    Auto,
    Present,
    Submit,
}

impl FrameBy {
    pub const NAMES: [&str; 3] = ["auto", "present", "submit"];
    const ALL: [Self; 3] = [Self::Auto, Self::Present, Self::Submit];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// How query results reach the layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readback {
    /// The host reads them, unless the driver is known to block there.
    #[default]
    Auto,
    /// A device without host query reset still copies them.
    Host,
    Copy,
}

impl Readback {
    pub const NAMES: [&str; 3] = ["auto", "host", "copy"];
    const ALL: [Self; 3] = [Self::Auto, Self::Host, Self::Copy];
}

/// Which calls run a counting twin of their pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counting {
    /// The others are timed.
    Some,
    All,
}

/// How long a frame or an iteration has to be for the ring to be saved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    Time(Duration),
    /// This is against those before it.
    Factor(f64),
}

impl fmt::Display for Threshold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) => humantime::format_duration(time).fmt(out),
            Self::Factor(factor) => write!(out, "{factor}x"),
        }
    }
}

/// Start from [`Settings::new`], which applies each definition's default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub output: Option<PathBuf>,
    pub only: Option<OsString>,
    pub level: Level,
    pub stats: bool,
    pub isolate: bool,
    pub merge_draws: bool,
    pub every: u64,
    /// The share of the GPU's time that measuring may take, in percent.
    pub budget: Option<f64>,
    pub readback: Readback,
    pub frame_by: FrameBy,
    pub shaders: bool,
    /// A capture takes them in its first whole frame from this one on.
    pub pictures: Option<u64>,
    pub counts: Option<Counting>,
    pub replace: Vec<Replacement>,
    /// This has no flag, and comes from `tickline try`.
    pub trial: Option<crate::trial::Plan>,
    pub threads: bool,
    pub stacks: bool,
    pub seccomp_allows: CallSet,
    pub anonymous: bool,
    pub note: Option<String>,
    pub frames: Option<u64>,
    pub seconds: Option<Duration>,
    pub delay: Option<Duration>,
    pub wait: bool,
    pub keys: Keys,
    pub ring: Option<Duration>,
    pub trigger: Option<Threshold>,
    pub after: Duration,
    pub ring_size: u64,
    pub max_saves: u64,
    pub max_saved_size: u64,
    pub hang_time: Duration,
    pub max_size: Option<u64>,
    pub warn_size: u64,
    pub min_wait: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{source_name} is {value:?}, but must be {expected}")]
pub struct SettingError {
    /// The flag, variable or key, as the user wrote it.
    pub source_name: String,
    pub value: OsString,
    pub expected: String,
}

impl Settings {
    pub fn new() -> Self {
        let mut settings = Self::default();
        for definition in DEFINITIONS {
            settings
                .set(definition, definition.key, definition.default.as_ref())
                .expect("the defaults are valid");
        }
        settings
    }

    /// An empty value leaves the setting as it is, as shells and Vulkan Configurator expect.
    pub fn set(
        &mut self,
        definition: &Definition,
        source_name: &str,
        value: &OsStr,
    ) -> Result<(), SettingError> {
        if value.as_encoded_bytes().trim_ascii().is_empty() {
            return Ok(());
        }
        (definition.apply)(self, value).map_err(|expected| SettingError {
            source_name: source_name.into(),
            value: value.into(),
            expected,
        })
    }

    pub fn apply_variable(&mut self, definition: &Definition) -> Result<(), SettingError> {
        let variable = definition.variable();
        self.set(
            definition,
            &variable,
            &std::env::var_os(&variable).unwrap_or_default(),
        )
    }

    pub fn apply_environment(&mut self) -> Result<(), SettingError> {
        self.trial = crate::trial::Plan::from_environment();
        DEFINITIONS
            .iter()
            .try_for_each(|definition| self.apply_variable(definition))
    }

    /// For when all sources have been applied.
    pub fn check(&self) -> Result<(), SettingError> {
        if let Some(budget) = self.budget
            && (self.every > 1 || self.merge_draws)
        {
            return Err(SettingError {
                source_name: "the budget".into(),
                value: format!("{budget}%").into(),
                expected: "left out with --every or --merge-draws, which choose what is timed in other ways".into(),
            });
        }
        if let Some(trigger) = self.trigger.filter(|_| self.ring.is_none()) {
            return Err(SettingError {
                source_name: "the trigger".into(),
                value: trigger.to_string().into(),
                expected: "given with a ring to save, as in --ring 30s".into(),
            });
        }
        if let Some(ring) = self
            .ring
            .filter(|_| self.frames.is_some() || self.seconds.is_some())
        {
            return Err(SettingError {
                source_name: "the ring".into(),
                value: humantime::format_duration(ring).to_string().into(),
                expected:
                    "left out with --frames or --seconds, which would end it with nothing written"
                        .into(),
            });
        }
        if self.stacks && !self.threads {
            return Err(SettingError {
                source_name: "the setting to watch threads".into(),
                value: "off".into(),
                expected: "on when call stacks are recorded".into(),
            });
        }
        if self.shaders && self.anonymous {
            return Err(SettingError {
                source_name: "the setting to keep shaders".into(),
                value: "on".into(),
                expected: "off in an anonymous capture, since SPIR-V holds names and paths".into(),
            });
        }
        if self.pictures.is_some() && self.anonymous {
            return Err(SettingError {
                source_name: "the setting to take pictures".into(),
                value: "on".into(),
                expected: "off in an anonymous capture, since they show what the program shows"
                    .into(),
            });
        }
        let needs_of_counts = [
            (
                self.anonymous,
                "off in an anonymous capture, since it keeps the counted SPIR-V, which holds names and paths",
            ),
            (
                self.level < Level::Workload,
                "off at the levels timing and structure, which follow no single command",
            ),
        ];
        if let Some((_, expected)) = needs_of_counts
            .iter()
            .find(|(is_unmet, _)| *is_unmet && self.counts.is_some())
        {
            return Err(SettingError {
                source_name: "the setting to count".into(),
                value: "on".into(),
                expected: expected.to_string(),
            });
        }
        let Some(delay) = self.delay.filter(|_| self.wait) else {
            return Ok(());
        };
        let value = humantime::format_duration(delay).to_string().into();
        Err(SettingError {
            source_name: "the delay".into(),
            value,
            expected: "left out when waiting for a start".into(),
        })
    }

    /// Whether `only` lets the program with that base name be profiled. As on Windows, case and
    /// `.exe` do not matter.
    pub fn wants_program(&self, program: &str) -> bool {
        let plain = |name: &str| {
            let name = name.to_lowercase();
            name.strip_suffix(".exe").unwrap_or(&name).to_owned()
        };
        self.only
            .as_ref()
            .is_none_or(|only| plain(&only.to_string_lossy()) == plain(program))
    }

    /// A capture that waits for a start, or keeps a ring, cannot do without the control socket.
    pub fn calls_under_any_filter(&self) -> CallSet {
        if self.wait || self.ring.is_some() {
            self.seccomp_allows.with(Calls::Control)
        } else {
            self.seccomp_allows
        }
    }

    /// Whether the layer has to be ready to make a second pipeline like any of the program's.
    #[inline]
    pub fn wants_twins(&self) -> bool {
        self.counts.is_some() || self.trial.is_some()
    }

    /// Whether the layer has to be able to copy what the program has drawn.
    pub fn wants_pictures(&self) -> bool {
        self.pictures.is_some() || self.trial.is_some()
    }

    /// Whether the layer follows the descriptors that are bound.
    #[inline]
    pub fn wants_inputs(&self) -> bool {
        self.level >= Level::Verbose || self.wants_twins()
    }

    /// Whether the driver is asked what it made of each shader. That changes the key of its shader
    /// cache, and so is never done unasked.
    pub fn wants_shader_statistics(&self) -> bool {
        self.level >= Level::Verbose || self.shaders
    }
}

#[cfg(test)]
mod tests;

//! Makes a flag of each setting.

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use std::ffi::OsString;
use tickline_control::platform::LACK_OF_STACKS;
use tickline_control::settings::{DEFINITIONS, Definition, Kind, START_UP, Settings};

/// The settings that were given as flags, each with its value as typed.
pub struct SettingFlags(pub Vec<(&'static Definition, OsString)>);

impl SettingFlags {
    pub fn variables(&self) -> Vec<(String, OsString)> {
        self.0
            .iter()
            .map(|(definition, value)| (definition.variable(), value.clone()))
            .collect()
    }

    /// What the layer will end up with. Flags win over variables.
    pub fn resolve(&self) -> anyhow::Result<Settings> {
        let mut settings = Settings::new();
        for definition in DEFINITIONS {
            match self.0.iter().find(|(given, _)| given.key == definition.key) {
                Some((_, value)) => {
                    settings.set(definition, &format!("--{}", definition.flag()), value)?
                }
                None => settings.apply_variable(definition)?,
            }
        }
        settings.check()?;
        if let Some(lack) = LACK_OF_STACKS.filter(|_| settings.stacks) {
            anyhow::bail!(lack);
        }
        Ok(settings)
    }
}

/// The headings of `--help`, each with the keys of its settings in their order.
const HEADINGS: [(&str, &[&str]); 6] = [
    (
        "Common settings",
        &[
            "output", "frames", "seconds", "wait", "budget", "pictures", "counts", "shaders",
            "stacks",
        ],
    ),
    ("What to capture", &["only", "delay", "keys", "frame_by"]),
    (
        "How much detail",
        &[
            "level",
            "stats",
            "threads",
            "isolate",
            "merge_draws",
            "every",
            "min_wait",
        ],
    ),
    (
        "Flight recorder",
        &[
            "ring",
            "trigger",
            "after",
            "hang_time",
            "ring_size",
            "max_saves",
            "max_saved_size",
        ],
    ),
    (
        "The capture's file",
        &["note", "anonymous", "max_size", "warn_size"],
    ),
    (ADVANCED, &["readback"]),
];
/// This also has the settings that no heading lists.
pub const ADVANCED: &str = "Advanced";

/// Returns the setting's heading, and its position under it.
fn place_in_help(key: &str) -> (usize, usize) {
    let mut headings = HEADINGS.iter().enumerate();
    headings
        .find_map(|(heading, (_, keys))| Some((heading, keys.iter().position(|&it| it == key)?)))
        .unwrap_or((HEADINGS.len() - 1, usize::MAX))
}

/// `run` and `bench` each have a `--replace` of their own form.
fn with_common_flag() -> impl Iterator<Item = &'static Definition> {
    DEFINITIONS.iter().filter(|it| it.key != "replace")
}

fn flag(definition: &Definition) -> Arg {
    let argument = Arg::new(definition.key)
        .long(definition.flag())
        .help_heading(HEADINGS[place_in_help(definition.key).0].0)
        .short((definition.key == "output").then_some('o'))
        .overrides_with(definition.key);
    let help = definition.help;
    let variable = definition.variable();
    let default = if definition.default.is_empty() {
        String::new()
    } else {
        format!(" [default: {}]", definition.default)
    };
    let with_value = |argument: Arg, name: String| {
        argument
            .value_name(name)
            .value_parser(value_parser!(OsString))
            .allow_negative_numbers(true)
            .help(format!("{help}{default} [{variable}]"))
    };
    match definition.kind {
        Kind::Switch if definition.is_on_by_default() => argument
            .action(ArgAction::SetTrue)
            .help(format!("Turn off: {help} [{variable}=0]")),
        Kind::Switch => argument
            .action(ArgAction::SetTrue)
            .help(format!("{help} [{variable}=1]")),
        Kind::Choice(names) => with_value(argument, names.join("|")),
        Kind::Value(name) => with_value(argument, name.into()),
        Kind::SwitchOrValue(name) => with_value(argument, name.into())
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("on"),
    }
}

impl clap::Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        let mut definitions = Vec::from_iter(with_common_flag());
        definitions.sort_by_key(|it| place_in_help(it.key));
        command.args(definitions.into_iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |definition: &Definition| match definition.kind {
            Kind::Switch => matches.get_flag(definition.key).then(|| {
                if definition.is_on_by_default() {
                    "0"
                } else {
                    "1"
                }
                .into()
            }),
            // Nobody gives a flag in order to turn it off.
            Kind::SwitchOrValue(_)
                if definition.key == "pictures"
                    && matches
                        .get_one::<OsString>(definition.key)
                        .is_some_and(|it| it == "0") =>
            {
                Some(START_UP.into())
            }
            _ => matches.get_one::<OsString>(definition.key).cloned(),
        };
        Ok(Self(
            with_common_flag()
                .filter_map(|definition| Some((definition, value(definition)?)))
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

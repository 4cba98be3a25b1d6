//! The flags that make variants. Flags with one name add up to one variant, and variants keep the
//! order of the line.

use crate::flags::with_home;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Variant {
    pub name: String,
    pub manifest: Option<PathBuf>,
    /// A part of its name.
    pub device: Option<String>,
    pub variables: Vec<(String, String)>,
    /// These follow the program's own.
    pub arguments: Vec<String>,
    pub replacements: Vec<String>,
}

pub struct Variants(pub Vec<Variant>);

/// Where every variant replaces a shader, one of this name comes first and replaces none.
const ORIGINAL: &str = "original";

const FLAGS: [(&str, &str, &str); 6] = [
    (
        "driver",
        "NAME=ICD.json",
        "Run the variant NAME on the driver with this manifest",
    ),
    (
        "device",
        "NAME=TEXT",
        "Run it on the device with this in its name",
    ),
    ("env", "NAME=VARIABLE=VALUE", "Set a variable for it"),
    (
        "arg",
        "NAME=TEXT",
        "Add one argument to the program's command line for it",
    ),
    (
        "replace",
        "NAME=ID=FILE",
        "Swap a shader of that pipeline for it. Alone, this is compared with the original",
    ),
    ("variant", "NAME", "A variant with nothing changed"),
];

impl Variants {
    fn add(&mut self, flag: &str, text: &str) -> Result<(), &'static str> {
        let (name, value) = match (flag, text.split_once('=')) {
            ("variant", _) => (text, ""),
            (_, Some(parts)) => parts,
            _ => return Err("it lacks the variant's name and an equals sign"),
        };
        let name = name.trim();
        if Path::new(name)
            .file_name()
            .is_none_or(|whole| whole != name)
        {
            return Err("a variant's name must be fit for a folder");
        }
        let at = self
            .0
            .iter()
            .position(|variant| variant.name == name)
            .unwrap_or_else(|| {
                self.0.push(Variant {
                    name: name.into(),
                    ..Variant::default()
                });
                self.0.len() - 1
            });
        let variant = &mut self.0[at];
        let was_given = match flag {
            "driver" => variant.manifest.replace(with_home(value)).is_some(),
            "device" => variant.device.replace(value.trim().into()).is_some(),
            "env" => {
                let (variable, value) = value
                    .split_once('=')
                    .filter(|(variable, _)| !variable.is_empty())
                    .ok_or("it needs a variant, a variable and a value")?;
                variant.variables.push((variable.into(), value.into()));
                false
            }
            "arg" => {
                variant.arguments.push(value.into());
                false
            }
            "replace" if !value.contains('=') => {
                return Err("it needs a variant, a pipeline's id and a file");
            }
            "replace" => {
                variant.replacements.push(value.into());
                false
            }
            _ => false,
        };
        if was_given {
            Err("that variant has one already")
        } else {
            Ok(())
        }
    }
}

impl clap::Args for Variants {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(flag, value, help)| {
            Arg::new(flag)
                .long(flag)
                .value_name(value)
                .help(help)
                .action(ArgAction::Append)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Variants {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::from_iter(FLAGS.into_iter().flat_map(|(flag, form, _)| {
            let values = matches.get_many::<String>(flag).into_iter().flatten();
            matches
                .indices_of(flag)
                .into_iter()
                .flatten()
                .zip(values)
                .map(move |(at, text)| (at, flag, form, text))
        }));
        given.sort();
        let mut variants = Self(Vec::new());
        for (_, flag, form, text) in given {
            let explain =
                |why| format!("cannot use --{flag} {text:?}: {why}. The form is --{flag} {form}");
            variants
                .add(flag, text)
                .map_err(|why| clap::Error::raw(ErrorKind::InvalidValue, explain(why)))?;
        }
        if !variants.0.is_empty()
            && variants
                .0
                .iter()
                .all(|it| !it.replacements.is_empty() && it.name != ORIGINAL)
        {
            let first = &variants.0[0];
            let manifest = first.manifest.clone();
            let device = first.device.clone();
            let variables = first.variables.clone();
            let arguments = first.arguments.clone();
            variants.0.insert(
                0,
                Variant {
                    name: ORIGINAL.into(),
                    manifest,
                    device,
                    variables,
                    arguments,
                    replacements: Vec::new(),
                },
            );
        }
        Ok(variants)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|variants| *self = variants)
    }
}

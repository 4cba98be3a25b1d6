//! The ways to run a load: bare, with its own queries, or under a layer.

use crate::load::{Figures, LINE_START};
use crate::measure::{Measured, measure, sibling};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::Command;
use tickline_analysis::index::Indexer;
use tickline_analysis::report::Report;

#[derive(Clone, Copy, PartialEq)]
pub enum Variant<'a> {
    NoLayer,
    /// With the load's name for it.
    Floor(&'a str),
    /// With its flags.
    Tickline(&'a str),
    Layer(&'a str),
}

pub const STAMPS: Variant = Variant::Floor("stamps");
pub const STATISTICS: Variant = Variant::Floor("statistics");
pub const RING: Variant = Variant::Tickline("--ring 1s");
pub const WAITING: Variant = Variant::Tickline("--wait");
pub const TIMING: Variant = Variant::Tickline("--level timing");
pub const NO_STATS: Variant = Variant::Tickline("--no-stats");
pub const WORKLOAD: Variant = Variant::Tickline("--level workload");
pub const MERGED: Variant = Variant::Tickline("--merge-draws");
pub const SAMPLED: Variant = Variant::Tickline("--every 8");
pub const BUDGET: Variant = Variant::Tickline("--budget 5%");

pub const ALL: [Variant; 13] = [
    Variant::NoLayer,
    WAITING,
    TIMING,
    Variant::Tickline("--level structure"),
    MERGED,
    SAMPLED,
    BUDGET,
    Variant::Floor("one-stamp"),
    STAMPS,
    NO_STATS,
    STATISTICS,
    WORKLOAD,
    Variant::Tickline("--level verbose"),
];

pub struct Ran {
    pub measured: Measured,
    /// Of the files that it left.
    pub bytes: u64,
}

impl<'a> Variant<'a> {
    pub fn name(self) -> String {
        match self {
            Self::NoLayer => "no layer".into(),
            Self::Floor(queries) => format!("floor, {queries}"),
            Self::Tickline(flags) => format!("`{flags}`"),
            Self::Layer(name) => name.into(),
        }
    }

    /// The floor with the same queries, if there is one.
    pub fn floor(self) -> Option<Self> {
        match self {
            NO_STATS => Some(STAMPS),
            WORKLOAD | Self::Tickline("--level verbose") => Some(STATISTICS),
            _ => None,
        }
    }

    /// `words` are the program and its arguments.
    pub fn command(self, words: &[OsString]) -> Result<Command> {
        let mut command = Command::new(if let Self::Tickline(_) = self {
            sibling("tickline")?.into()
        } else {
            words[0].clone()
        });
        match self {
            Self::NoLayer => command.args(&words[1..]),
            Self::Floor(queries) => command.args(&words[1..]).args(["--floor", queries]),
            Self::Tickline(flags) => command
                .arg("run")
                .args(flags.split(' '))
                .arg("--")
                .args(words),
            // The loader passes over a layer that it cannot find, and says so only when asked.
            Self::Layer(name) => command
                .args(&words[1..])
                .env("VK_INSTANCE_LAYERS", name)
                .env("VK_LOADER_DEBUG", "layer"),
        };
        Ok(command)
    }

    /// It runs in `folder`, which must be empty.
    pub fn run(self, words: &[OsString], folder: &Path) -> Result<Ran> {
        let measured = measure(self.command(words)?.current_dir(folder))?;
        let bytes = folder
            .read_dir()?
            .flatten()
            .flat_map(|file| file.metadata())
            .map(|file| file.len())
            .sum();
        let is_loaded = match self {
            Self::Layer(name) => measured
                .output
                .lines()
                .any(|line| line.contains("Insert") && line.contains(name)),
            WAITING => measured.output.contains("--wait was on"),
            // It writes nothing, so its caller looks for the layer's thread instead.
            RING => true,
            Self::Tickline(_) => bytes > 0,
            _ => true,
        };
        ensure!(
            is_loaded,
            "{} was not loaded:\n{:.2000}",
            self.name(),
            measured.output
        );
        Ok(Ran { measured, bytes })
    }
}

impl Ran {
    pub fn figures(&self) -> Result<Figures> {
        let line = self
            .measured
            .output
            .lines()
            .find_map(|line| line.strip_prefix(LINE_START));
        Ok(serde_json::from_str(
            line.context("the load printed no figures")?,
        )?)
    }
}

/// The words that run a load, from its own arguments.
pub fn load(arguments: &str) -> Result<Vec<OsString>> {
    let own = [std::env::current_exe()?.into(), "load".into()];
    Ok(own
        .into_iter()
        .chain(arguments.split(' ').map(OsString::from))
        .collect())
}

/// Returns the report of the capture that a run has left in that folder.
pub fn report_in(folder: &Path) -> Result<Report> {
    let mut files = folder.read_dir()?.flatten().map(|file| file.path());
    let capture = files
        .find(|path| path.extension() == Some("tkl".as_ref()))
        .context("there is no capture")?;
    let mut indexer = Indexer::default();
    indexer.feed(BufReader::new(File::open(capture)?))?;
    Ok(indexer.finish()?.0.report)
}

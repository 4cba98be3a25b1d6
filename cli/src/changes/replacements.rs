//! The tool's part in `--replace`: it checks the files beforehand, and hears what became of them.

use super::{module_file, pipeline_id};
use crate::flags::with_home;
use anyhow::{Context, Result};
use std::ffi::OsString;
use tickline_control::journal::{Event, ProcessEvent};
use tickline_control::settings::Replacement;

pub const VARIABLE: &str = "TICKLINE_REPLACE";

/// Returns them as the layer takes them, with ids and modules. `command` is the program's.
pub fn checked(texts: &[String], command: &[OsString]) -> Result<Vec<Replacement>> {
    let parts = texts
        .iter()
        .flat_map(|it| it.split(Replacement::SEPARATOR))
        .filter(|it| !it.trim().is_empty());
    let check = |text: &str| {
        let both = text
            .split_once('=')
            .filter(|(pipeline, file)| !pipeline.trim().is_empty() && !file.trim().is_empty());
        let (pipeline, file) = both.with_context(|| format!("--replace is {text:?}, but must be ID=FILE, with a pipeline's title or at least six digits of its id"))?;
        let file = module_file(&with_home(file.trim()))?;
        Ok(Replacement {
            id: pipeline_id(pipeline, command)?,
            file,
        })
    };
    parts.map(check).collect()
}

/// Returns a sentence for each that the layer did not carry out.
pub fn failures(wanted: &[Replacement], events: &[ProcessEvent]) -> Vec<Failure> {
    let is_done = |wanted: &Replacement| {
        events
            .iter()
            .any(|it| matches!(&it.event, Event::Replaced { id } if *id == wanted.id))
    };
    let undone = wanted.iter().filter(|it| !is_done(it));
    let failure = |Replacement { id, .. }: &Replacement| {
        let cause = events.iter().find_map(|it| match &it.event {
            Event::ReplacementRefused { id: refused, cause } if refused == id => Some(cause),
            _ => None,
        });
        Failure {
            is_known_to_user: cause.is_some(),
            text: match cause {
                Some(cause) => format!("--replace {id} is refused: {cause}"),
                None => format!(
                    "--replace {id} changed nothing, since the program made no pipeline or module with that id"
                ),
            },
        }
    };
    undone.map(failure).collect()
}

pub struct Failure {
    pub text: String,
    /// The layer has said it already, on the program's standard error.
    pub is_known_to_user: bool,
}

//! `tickline doctor`.

mod device;
mod loader;
mod queries;

use crate::output::text::{self, inert};
use anyhow::Result;
use serde::Serialize;
use std::io::{self, Write};
use std::process::ExitCode;

#[derive(Serialize)]
struct Examination {
    loader: loader::Findings,
    devices: Vec<device::Findings>,
}

/// Exits with 1 if there is no device on which the layer works.
pub fn run(as_json: bool) -> Result<ExitCode> {
    let out = &mut text::stdout();
    let (loader, names) = loader::examine()?;
    if !as_json {
        write_section(out, "Loader", loader.lines())?;
    }
    let mut devices = Vec::new();
    for (index, name) in names.into_iter().enumerate() {
        let findings = device::examine(index, name);
        if !as_json {
            writeln!(out)?;
            write_section(out, &findings.name, findings.lines())?;
        }
        devices.push(findings);
    }
    let works = devices.iter().any(|device| device.measured.is_some());
    if as_json {
        text::print_json(&Examination { loader, devices })?;
    }
    Ok(if works {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn write_section(out: &mut impl Write, title: &str, lines: Vec<(&str, String)>) -> io::Result<()> {
    writeln!(out, "{}", inert(title))?;
    lines
        .iter()
        .try_for_each(|(subject, finding)| writeln!(out, "  {subject:<18}{}", inert(finding)))
}

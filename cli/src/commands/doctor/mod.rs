//! `tickline doctor`.

mod device;
mod loader;
mod queries;

use crate::output::text::{self, inert};
use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, Write};
use std::process::Command;
use std::process::ExitCode;
use tickline_control::DISABLE_VARIABLE;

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

/// Runs a hidden command without the layer, and in a process of its own since a driver may crash.
fn measure_apart<T: DeserializeOwned>(command: &str, device: usize) -> Result<Option<T>> {
    let output = Command::new(std::env::current_exe()?)
        .args([command, &device.to_string()])
        .env(DISABLE_VARIABLE, "1")
        .output()?;
    // Layers and drivers may print to standard output too.
    Ok(String::from_utf8_lossy(&output.stdout)
        .lines()
        .find_map(|it| serde_json::from_str(it).ok()))
}

fn write_section(out: &mut impl Write, title: &str, lines: Vec<(&str, String)>) -> io::Result<()> {
    writeln!(out, "{}", inert(title))?;
    lines
        .iter()
        .try_for_each(|(subject, finding)| writeln!(out, "  {subject:<18}{}", inert(finding)))
}

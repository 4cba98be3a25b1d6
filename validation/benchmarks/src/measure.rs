//! Runs a program and takes its measure.

use anyhow::{Context, Result, ensure};
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Measured {
    pub seconds: f64,
    /// This is summed over its threads.
    pub cpu_seconds: f64,
    pub peak_mib: f64,
    /// Standard output and standard error together.
    pub output: String,
}

/// A program that was built with this one.
pub fn sibling(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(name);
    ensure!(
        path.exists(),
        "{} is missing: build it with `cargo xtask kit`",
        path.display()
    );
    Ok(path)
}

pub fn measure(command: &mut Command) -> Result<Measured> {
    let mut log = tempfile::tempfile()?;
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?);
    let started = Instant::now();
    let child = command
        .spawn()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?
        .id();
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`.
    let mut usage = unsafe { std::mem::zeroed::<libc::rusage>() };
    // SAFETY: both pointers are to live locals.
    let waited = unsafe { libc::wait4(child as i32, &mut status, 0, &mut usage) };
    let seconds = started.elapsed().as_secs_f64();
    let mut output = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut output))?;
    let output = String::from_utf8_lossy(&output).into_owned();
    ensure!(waited > 0 && status == 0, "{command:?} failed:\n{output}");
    let in_seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Measured {
        seconds,
        cpu_seconds: in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / 1024.0,
        output,
    })
}

/// There must be a value.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let quantile = tickline_capture::statistics::quantile(&mut Vec::from_iter(values), share);
    quantile.expect("there is a value")
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

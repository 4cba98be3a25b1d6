//! `tickline ctl`.

use crate::capture_file::CaptureFile;
use crate::new_file::{self, NewFile};
use crate::text::{bytes, counted, inert};
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tickline_capture::model::Closing;
use tickline_capture::read::{Ending, Reader};
use tickline_capture::write::Records;
use tickline_control::platform::listening_pids;
use tickline_control::socket::{self, Request, State, Status};

/// Long enough for ordinary frames, so that a script can read the file next. Frames that are held
/// do not hold up this.
const STOP_WAIT: Duration = Duration::from_secs(2);
/// What has finished on the GPU is in the file this much later.
const WRITE_DELAY: Duration = Duration::from_millis(350);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Which program, when several are running
    #[arg(long, global = true)]
    pid: Option<u32>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start a capture in a new file
    Start,
    /// Stop the capture, and let the program run on
    Stop,
    /// Copy the capture so far, while it goes on
    Snapshot {
        /// [default: the capture's name, with -snapshot]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Show the capture's state, frames and bytes
    Status,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let running = running(arguments.pid)?;
    let line = match (&arguments.action, &running[..]) {
        (Action::Status, _) => Vec::from_iter(running.iter().map(describe)).join("\n"),
        (Action::Start, [status]) => describe(&socket::ask(status.pid, Request::Start)?),
        (Action::Stop, [status]) => describe(&stop(status.pid)?),
        (Action::Snapshot { output }, [status]) => {
            inert(&snapshot(status, output.as_deref())?.to_string_lossy())
        }
        _ => {
            let programs = Vec::from_iter(
                running
                    .iter()
                    .map(|status| format!("{} ({})", status.pid, status.program)),
            );
            bail!(
                "several programs are being profiled; choose one with --pid: {}",
                programs.join(", ")
            )
        }
    };
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn running(pid: Option<u32>) -> Result<Vec<Status>> {
    if let Some(pid) = pid {
        return Ok(vec![socket::ask(pid, Request::Status).with_context(
            || format!("no Tickline layer answers in process {pid}"),
        )?]);
    }
    let running: Vec<_> = listening_pids()?
        .into_iter()
        .filter_map(|pid| socket::ask(pid, Request::Status).ok())
        .collect();
    ensure!(
        !running.is_empty(),
        "no program of this user's is running under Tickline with a Vulkan device"
    );
    Ok(running)
}

pub fn figures(status: &Status) -> String {
    format!(
        "{}, {}, {}",
        status.state.name(),
        counted(status.frames, "frame", "frames"),
        bytes(status.bytes)
    )
}

fn describe(status: &Status) -> String {
    let file = status
        .file
        .as_ref()
        .map(|file| format!(", {}", file.display()))
        .unwrap_or_default();
    inert(&format!(
        "{} {}: {}{file}",
        status.pid,
        status.program,
        figures(status)
    ))
}

fn stop(pid: u32) -> Result<Status> {
    let (mut status, started) = (socket::ask(pid, Request::Stop)?, Instant::now());
    while status.state == State::Stopping && started.elapsed() < STOP_WAIT {
        std::thread::sleep(Duration::from_millis(10));
        // The program may have ended meanwhile.
        let Ok(newer) = socket::ask(pid, Request::Status) else {
            break;
        };
        status = newer;
    }
    Ok(status)
}

/// The file is only ever appended to, so its whole chunks and a closing record make a complete
/// capture.
fn snapshot(status: &Status, output: Option<&Path>) -> Result<PathBuf> {
    std::thread::sleep(WRITE_DELAY);
    let file =
        socket::ask(status.pid, Request::Status).map_or(status.file.clone(), |newer| newer.file);
    let capture = PathBuf::from(file.context("nothing has been captured yet")?);
    let output = output.map_or_else(|| free_snapshot_name(&capture), PathBuf::from);
    let mut copy = NewFile::create(&output)?;

    let mut reader = Reader::default();
    CaptureFile::open(&capture)?.read(|input| reader.feed_from(input, &mut |_, _| {}))?;
    let mut records = Records::default();
    records.closing(&Closing {
        reason: "snapshot".into(),
        losses: reader.context().losses.clone(),
        ..Closing::default()
    });
    let closing = if reader.ending() == Ending::Cut {
        records.take_chunk().bytes
    } else {
        Vec::new()
    };
    let copied = io::copy(
        &mut File::open(&capture)?
            .take(reader.whole_bytes())
            .chain(&closing[..]),
        &mut copy.file,
    );
    copied.with_context(|| format!("cannot write {}", output.display()))?;
    copy.keep()?;
    Ok(output)
}

fn free_snapshot_name(capture: &Path) -> PathBuf {
    let name = |count: u32| {
        let mut name = capture.file_stem().unwrap_or_default().to_owned();
        name.push(if count == 1 {
            "-snapshot.tkl".into()
        } else {
            format!("-snapshot-{count}.tkl")
        });
        capture.with_file_name(name)
    };
    (1..u32::MAX)
        .map(name)
        .find(|path| new_file::ensure_name_is_free(path).is_ok())
        .unwrap_or_default()
}

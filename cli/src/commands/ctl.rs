//! `tickline ctl`.

use crate::capture_file::CaptureFile;
use crate::launch::programs;
use crate::launch::status_line::figures;
use crate::output::new_file::{self, NewFile};
use crate::output::text::{self, inert};
use anyhow::{Context, Result, bail, ensure};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tickline_capture::model::Closing;
use tickline_capture::read::{Ending, Reader};
use tickline_capture::write::Records;
use tickline_control::platform::{Endpoint, endpoints};
use tickline_control::socket::{Request, State, Status};

/// Long enough for ordinary frames, so that a script can read the file next. Frames that are held
/// do not hold up this.
const STOP_WAIT: Duration = Duration::from_secs(2);
/// What has finished on the GPU is in the file this much later.
const WRITE_DELAY: Duration = Duration::from_millis(350);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Which program, when several are running: its own id, or that of its `tickline run`
    #[arg(long, global = true)]
    pid: Option<u32>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start a capture in a new file
    Start,
    /// Stop the capture, and let the program run on
    Stop,
    /// Stop the capture if one is running, and otherwise start one. A running ring is saved
    Toggle,
    /// Write the ring to a file, and print its name once it is complete
    Save,
    /// Copy the capture so far, while it goes on
    Snapshot {
        /// [default: the capture's name, with -snapshot]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Show the capture's state, frames and bytes
    Status,
}

/// A program that listens, with its status unless it gave no answer.
struct Program {
    endpoint: Endpoint,
    status: Option<Status>,
}

impl Program {
    fn launcher(&self) -> Option<u32> {
        match &self.status {
            Some(status) => status.launcher,
            None => programs::launcher_by_environment(&self.endpoint),
        }
    }

    fn title(&self) -> String {
        let name = self
            .status
            .as_ref()
            .map_or("no answer", |status| &status.program);
        format!("{} ({name})", self.endpoint.pid)
    }

    fn silence(&self) -> String {
        format!(
            "{} does not answer; it may be suspended, or stopped in a debugger",
            self.endpoint.pid
        )
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let running = running(arguments.pid)?;
    let line = match (&arguments.action, &running[..]) {
        (Action::Status, _) if running.iter().any(|program| program.status.is_some()) => {
            let lines = running.iter().map(|program| {
                program
                    .status
                    .as_ref()
                    .map_or_else(|| program.silence(), describe)
            });
            Vec::from_iter(lines).join("\n")
        }
        (_, [silent @ Program { status: None, .. }]) => bail!("process {}", silent.silence()),
        (Action::Start, [only]) => describe(&only.endpoint.ask(Request::Start)?),
        (Action::Stop, [only]) => describe(&settle(&only.endpoint, Request::Stop)?),
        (Action::Toggle, [only]) => describe(&settle(&only.endpoint, Request::Toggle)?),
        (Action::Save, [only]) => inert(&save(only)?.to_string_lossy()),
        (Action::Snapshot { output }, [only]) => {
            inert(&snapshot(only, output.as_deref())?.to_string_lossy())
        }
        _ => {
            let titles = Vec::from_iter(running.iter().map(Program::title));
            bail!(
                "several programs are being profiled; choose one with --pid: {}",
                titles.join(", ")
            )
        }
    };
    Ok(writeln!(text::stdout(), "{line}")?)
}

/// A program that does not answer still counts, or a request that was meant for it would go to
/// another.
fn running(pid: Option<u32>) -> Result<Vec<Program>> {
    let mut endpoints = endpoints();
    if endpoints.iter().any(|endpoint| Some(endpoint.pid) == pid) {
        endpoints.retain(|endpoint| Some(endpoint.pid) == pid);
    }
    let ask = |endpoint: Endpoint| match endpoint.ask(Request::Status) {
        Ok(status) => Some(Program {
            endpoint,
            status: Some(status),
        }),
        // It may have ended since it was found.
        Err(_) => {
            let is_there = endpoint
                .connect()
                .err()
                .is_none_or(|error| error.kind() == io::ErrorKind::WouldBlock);
            is_there.then_some(Program {
                endpoint,
                status: None,
            })
        }
    };
    let mut running = Vec::from_iter(endpoints.into_iter().filter_map(ask));
    let Some(pid) = pid else {
        ensure!(
            !running.is_empty(),
            "no program of this user's is running under Tickline with a Vulkan device"
        );
        return Ok(running);
    };
    running.retain(|program| program.endpoint.pid == pid || program.launcher() == Some(pid));
    ensure!(
        !running.is_empty(),
        "no Tickline layer answers in process {pid}, or in one that it launched"
    );
    Ok(running)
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

/// If the request stops a capture, this waits a while for its file to be complete.
fn settle(endpoint: &Endpoint, request: Request) -> Result<Status> {
    let mut status = endpoint.ask(request)?;
    let started = Instant::now();
    while status.state == State::Stopping && started.elapsed() < STOP_WAIT {
        std::thread::sleep(Duration::from_millis(10));
        // The program may have ended meanwhile.
        let Ok(newer) = endpoint.ask(Request::Status) else {
            break;
        };
        status = newer;
    }
    Ok(status)
}

/// Returns once `--after` has passed and the file is complete.
fn save(Program { endpoint, status }: &Program) -> Result<PathBuf> {
    let status = status.as_ref().filter(|status| status.ring.is_some());
    let status = status
        .context("the program has no ring: run it with --ring, or use `tickline ctl snapshot`")?;
    ensure!(
        status.state == State::Capturing,
        "the ring is not running: `tickline ctl start` starts it"
    );
    let mut status = endpoint.ask(Request::Save)?;
    let triggers = status.ring.as_ref().map_or(0, |ring| ring.triggers);
    while status
        .ring
        .as_ref()
        .is_some_and(|ring| ring.settled_triggers < triggers)
    {
        std::thread::sleep(Duration::from_millis(20));
        status = endpoint.ask(Request::Status).context(
            "the program stopped answering first; its messages name any file that it saved",
        )?;
    }
    if let Some(cause) = status.ring.and_then(|ring| ring.refusal) {
        bail!("the ring was not saved: {cause}");
    }
    Ok(endpoint.reach(Path::new(&status.file.context("the ring was not saved")?)))
}

/// The file is only ever appended to, so its whole chunks and a closing record make a complete
/// capture.
fn snapshot(Program { endpoint, status }: &Program, output: Option<&Path>) -> Result<PathBuf> {
    let has_ring = status.as_ref().is_some_and(|status| status.ring.is_some());
    ensure!(
        !has_ring,
        "the program keeps a ring and no file: `tickline ctl save` writes it"
    );
    std::thread::sleep(WRITE_DELAY);
    let file = endpoint
        .ask(Request::Status)
        .ok()
        .or(status.clone())
        .and_then(|status| status.file);
    let capture = endpoint.reach(Path::new(&file.context("nothing has been captured yet")?));
    let output = output.map_or_else(|| free_snapshot_name(&capture), PathBuf::from);
    let copy = NewFile::create(&output)?;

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
        &mut copy.file.as_file(),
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

//! What a frame of a real engine costs, and how well a report knows that.

use super::variants::{self, TIMING, Variant, WAITING, WORKLOAD};
use crate::measure::{median, quantile};
use crate::table;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use tempfile::TempDir;
use tickline_analysis::units::duration;

const PROJECT: [(&str, &str); 3] = [
    (
        "project.godot",
        include_str!("../../../programs/godot/project.godot"),
    ),
    (
        "town.tscn",
        include_str!("../../../programs/godot/town.tscn"),
    ),
    ("town.gd", include_str!("../../../programs/godot/town.gd")),
];
const ARGUMENTS: &str = "--rendering-method forward_plus res://town.tscn";

/// The second is the same as the first, and so shows how much of a ratio is chance.
const VARIANTS: [Variant; 7] = [
    Variant::NoLayer,
    Variant::NoLayer,
    WAITING,
    TIMING,
    Variant::Tickline("--budget 2%"),
    WORKLOAD,
    Variant::Tickline("--level verbose"),
];

/// A shared machine's speed changes within a second. So the variants are all alive at once, and take turns of a
/// hundred frames.
const TURNS_IN_A_RUN: usize = 20;
/// This includes the two turns in which it loads, and the frames of each turn that `town.gd` does not time.
const FRAMES_IN_A_RUN: usize = (TURNS_IN_A_RUN + 2) * 120;
const GPU_TIME_FILE: &str = "gpu-time";

/// These are means over its frames.
#[derive(Clone, Copy, Default)]
struct Turn {
    frame_ns: f64,
    /// This is how long the main thread had a core.
    running_ns: f64,
    /// With no GPU, that thread does its work too. This is the mean over the whole run.
    stand_in_ns: f64,
}

type Round = [Turn; VARIANTS.len()];

/// An engine that waits for its turn.
struct Engine {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
}

impl Engine {
    fn start(variant: Variant<'_>, words: &[OsString]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut process = variant
            .command(words)?
            .current_dir(folder.path())
            .env("TICKLINE_RADEON_BUSY", folder.path().join(GPU_TIME_FILE))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let lines = BufReader::new(process.stdout.take().context("it has no output")?).lines();
        let mut engine = Self {
            process,
            lines,
            folder,
        };
        // It takes its first turn unasked, and loads in that and the next.
        engine.await_turn()?;
        engine.take_turn()?;
        Ok(engine)
    }

    fn take_turn(&mut self) -> Result<Turn> {
        writeln!(
            self.process.stdin.as_ref().context("it has no input")?,
            "go"
        )?;
        self.await_turn()
    }

    fn await_turn(&mut self) -> Result<Turn> {
        let parse = |line: String| {
            let (frame_ns, running_ns) = line.strip_prefix("FRAME_NS ")?.split_once(' ')?;
            Some(Turn {
                frame_ns: frame_ns.parse().ok()?,
                running_ns: running_ns.parse().ok()?,
                stand_in_ns: 0.0,
            })
        };
        self.lines
            .by_ref()
            .map_while(Result::ok)
            .find_map(parse)
            .context("the scene printed no time")
    }

    /// Returns the stand-in GPU's time in a frame, which is 0 on a real one.
    fn finish(mut self) -> Result<f64> {
        ensure!(self.process.wait()?.success(), "the engine failed");
        let ns = std::fs::read_to_string(self.folder.path().join(GPU_TIME_FILE))
            .map_or(Ok(0.0), |text| text.trim().parse())?;
        Ok(ns / FRAMES_IN_A_RUN as f64)
    }
}

pub fn print(runs: u32) -> Result<()> {
    let project = tempfile::tempdir()?;
    for (name, text) in PROJECT {
        std::fs::write(project.path().join(name), text)?;
    }
    let mut words = vec!["godot".into(), "--path".into(), project.path().into()];
    words.extend(ARGUMENTS.split(' ').map(OsString::from));
    let (shares, runs) = with_cores_awake(|| {
        let shares = VARIANTS
            .iter()
            .map(|&variant| reported_share(variant, &words))
            .collect::<Result<Vec<_>>>()?;
        let runs = (0..runs).map(|_| run(&words)).collect::<Result<Vec<_>>>()?;
        anyhow::Ok((shares, runs))
    })?;
    table::heading(
        "Godot",
        &[
            "",
            "Frame",
            "Over no layer",
            "The same without the stand-in GPU",
            "More time on the main thread, as a share of the frame",
            "The same without the stand-in GPU",
            "`overhead.cpu_share`",
        ],
    );
    for (at, variant) in VARIANTS.into_iter().enumerate() {
        let ratio = |ns_of: fn(&Turn) -> f64| {
            let ratios = || {
                runs.iter()
                    .map(|rounds| median(rounds.iter().map(|it| ns_of(&it[at]) / ns_of(&it[0]))))
            };
            let spread = (quantile(ratios(), 0.75) - quantile(ratios(), 0.25)) / 2.0;
            format!("{:.3} ± {spread:.3}", median(ratios()))
        };
        let added_share = |ns_of: fn(&Turn) -> f64| {
            median(
                runs.iter()
                    .flatten()
                    .map(|it| (ns_of(&it[at]) - ns_of(&it[0])) / it[at].frame_ns),
            )
        };
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        table::row(&[
            variant.name(),
            duration(median(runs.iter().flatten().map(|it| it[at].frame_ns)) as u64),
            ratio(|it| it.frame_ns),
            ratio(|it| it.frame_ns - it.stand_in_ns),
            percent(added_share(|it| it.running_ns)),
            percent(added_share(|it| it.running_ns - it.stand_in_ns)),
            shares[at].map(percent).unwrap_or_default(),
        ]);
    }
    Ok(())
}

fn run(words: &[OsString]) -> Result<Vec<Round>> {
    let mut engines = VARIANTS
        .iter()
        .map(|&variant| Engine::start(variant, words))
        .collect::<Result<Vec<_>>>()?;
    let mut order = Vec::from_iter(0..VARIANTS.len());
    let mut rounds = vec![Round::default(); TURNS_IN_A_RUN];
    for round in &mut rounds {
        fastrand::shuffle(&mut order);
        for &at in &order {
            round[at] = engines[at].take_turn()?;
        }
    }
    for (at, engine) in engines.into_iter().enumerate() {
        let stand_in_ns = engine.finish()?;
        for round in &mut rounds {
            round[at].stand_in_ns = stand_in_ns;
        }
    }
    Ok(rounds)
}

/// This needs a run of its own, since waiting for a turn would count as part of a frame. Such a run also shows that
/// the layer loads.
fn reported_share(variant: Variant<'_>, words: &[OsString]) -> Result<Option<f64>> {
    let folder = tempfile::tempdir()?;
    let ran = variant.run(
        &[words, &["--".into(), "3000".into()]].concat(),
        folder.path(),
    )?;
    let report = (ran.bytes > 0)
        .then(|| variants::report_in(folder.path()))
        .transpose()?;
    Ok(report.and_then(|it| it.overhead?.cpu_share))
}

/// The engine wakes its workers many times a frame, which takes longer on a core that sleeps. The layer's own
/// threads keep a core awake, and would otherwise seem to make the engine faster.
fn with_cores_awake<T>(work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    let spin = || {
        // SAFETY: the parameters are plain data, and this lowers only the calling thread's priority.
        unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) };
        while !is_done.load(Ordering::Relaxed) {
            std::hint::spin_loop();
        }
    };
    std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            threads.spawn(spin);
        }
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        result
    })
}

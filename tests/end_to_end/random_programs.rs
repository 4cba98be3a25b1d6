//! Seeded random programs. `TICKLINE_TEST_SEEDS=FIRST,COUNT` runs others than the usual few.

use crate::rig::*;
use serde_json::json;
use std::collections::BTreeMap;
use tickline_capture::model::{Category, Counter, Reason};
use tickline_shaders::Counts;

/// The validation layers slow down as a process ages.
const PROGRAMS_PER_PROCESS: u64 = 25;
const SETTINGS: [&str; 9] = [
    "",
    "--merge-draws",
    "--pictures --frame-by submit",
    "--every 2",
    "--level verbose",
    "--budget 20%",
    "--level timing",
    "--level structure",
    "--isolate",
];

/// Validation 1.4.341 takes the secondaries inside a pass that will be suspended for commands in
/// the gap after it.
const FALSE_ALARM: &str = "VUID-vkCmdExecuteCommands-pCommandBuffers-06021";

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22, Lavapipe26, Simulated, SimulatedCopying, Native] =>
        every_command_is_accounted_for,
    );
}

fn every_command_is_accounted_for(bench: &mut Bench) {
    let seeds =
        std::env::var("TICKLINE_TEST_SEEDS").unwrap_or(format!("0,{}", 7 * PROGRAMS_PER_PROCESS));
    let [first, count] = Vec::from_iter(
        seeds
            .split(',')
            .map(|number| number.parse::<u64>().unwrap()),
    )[..] else {
        panic!("{seeds} is not FIRST,COUNT")
    };
    bench.without_rasteriser_threads();
    for start in (first..first + count).step_by(PROGRAMS_PER_PROCESS as usize) {
        let turn = (start / PROGRAMS_PER_PROCESS) as usize;
        if bench.stack.is_simulated() {
            bench.simulate(
                json!({ "queues": 1 + turn / 2 % 2, "valid_bits": 36, "period_ns": 52.083 }),
            );
        }
        let program = format!(
            "tickline-workload random {start} {}",
            PROGRAMS_PER_PROCESS.min(first + count - start)
        );
        let (plain, profiled, capture) =
            bench.compare_program(SETTINGS[turn % SETTINGS.len()], &program);
        let mut messages = plain.validation_messages();
        messages.remove(FALSE_ALARM);
        assert_eq!(messages, Default::default(), "{program} is not valid");
        assert_eq!(profiled.checksums(), plain.checksums(), "{program}");
        let captured = counts_by_seed(&capture);
        for (seed, issued) in profiled
            .lines_after("PROGRAM")
            .iter()
            .map(|line| line.split_once(' ').unwrap())
        {
            assert_eq!(
                captured[seed],
                serde_json::from_str(issued).unwrap(),
                "seed {seed}"
            );
        }
        assert_eq!(
            captured.len() as u64,
            PROGRAMS_PER_PROCESS.min(first + count - start)
        );
        assert_measured_or_excused(&capture, &program);
        std::fs::remove_file(bench.path(&capture.file)).unwrap();
    }
}

fn counts_by_seed(capture: &Capture) -> BTreeMap<&str, Counts> {
    let mut by_seed = BTreeMap::<&str, Counts>::new();
    for span in &capture.spans {
        let Some(seed) = capture.batches[span.batch].queue_labels.first() else {
            continue;
        };
        let counts = by_seed.entry(&seed.name).or_default();
        let count = u64::from(span.count);
        match span.category {
            Category::Draw => counts.draws += count,
            Category::Dispatch => counts.dispatches += count,
            Category::Transfer => counts.transfers += count,
            Category::Barrier => counts.barriers += count,
            Category::Pass => counts.passes += 1,
            _ => {}
        }
    }
    by_seed
}

fn assert_measured_or_excused(capture: &Capture, program: &str) {
    use Reason::*;
    let settings = &capture.report["settings"];
    let is_sampled = settings["budget"].is_number() || settings["every"].as_u64() > Some(1);
    for span in capture
        .spans
        .iter()
        .filter(|span| !span.category.is_scope())
    {
        let is_excused = match span.time {
            Ok(_)
            | Err(
                Level | SimultaneousSecondary | SimultaneousResume | SimultaneousOnSeveralQueues,
            ) => true,
            Err(NotSampled | ReusedUnexpectedly) => is_sampled,
            Err(Pictures) => settings["pictures"].is_number(),
            Err(_) => false,
        };
        // A driver may count a vertex once, or once for each view.
        let vertices = span.statistics.get(&Counter::InputAssemblyVertices);
        let is_right = vertices.is_none_or(|&all| {
            [3, 6]
                .map(|each| each * u64::from(span.count))
                .contains(&all)
        }) && matches!(
            span.statistics.get(&Counter::ComputeShaderInvocations),
            None | Some(64)
        );
        assert!(
            is_excused && is_right,
            "{program}: {span:?} of {:?}",
            capture.batches[span.batch].queue_labels
        );
    }
}

//! Holds each claim of 1,000 reports against what is true of their programs.

use crate::findings::{kinds, text};
use crate::index;
use tickline_analysis::report::FindingKind::*;
use tickline_analysis::report::HitchCause;
use tickline_synthetic::{PlantedGame, PlantedLoop};

/// How many true things of one kind there were, and how many of them the reports have found.
#[derive(Default)]
struct Score {
    planted: u32,
    found: u32,
}

impl Score {
    fn add(&mut self, is_found: bool) {
        self.planted += 1;
        self.found += u32::from(is_found);
    }

    fn assert_at_least(&self, percent: u32, what: &str) {
        println!("{what}: {} of {}", self.found, self.planted);
        assert!(100 * self.found >= percent * self.planted, "{what}");
    }
}

#[test]
fn no_claim_about_a_game_is_false() {
    let mut verdicts = Score::default();
    let mut causes = Score::default();
    for seed in 0..500 {
        let game = PlantedGame::new(seed);
        let report = index(&game.capture).report;
        let context = format!(
            "seed {seed}: {:?} {:?}\n{}",
            game.scenes,
            game.stalls,
            text(&report)
        );
        let scene_of = |frame: u64| game.scenes.iter().rfind(|it| it.0 <= frame).unwrap();
        for phase in &report.phases {
            let (_, truth) = scene_of(phase.first.midpoint(phase.last));
            assert!(phase.verdict.is_none_or(|it| it == *truth), "{context}");
        }
        for scene in &game.scenes {
            let mut phases = report.phases.iter();
            verdicts.add(
                phases.any(|it| {
                    it.verdict.is_some() && scene_of(it.first.midpoint(it.last)) == scene
                }),
            );
        }

        let is_of =
            |stalled: u64, frame: u64| (stalled..stalled + game.frames_in_flight).contains(&frame);
        for hitch in &report.hitches {
            let stall = game.stalls.iter().find(|it| is_of(it.0, hitch.frame));
            let is_true = stall.is_some_and(|it| it.1 == hitch.cause || !hitch.cause.is_known());
            assert!(is_true, "{hitch:?} in {context}");
        }
        for &(frame, cause) in &game.stalls {
            causes.add(
                report
                    .hitches
                    .iter()
                    .any(|it| is_of(frame, it.frame) && it.cause == cause),
            );
        }

        for kind in kinds(&report) {
            let is_verdict = game.scenes.iter().any(|it| it.1 == kind);
            let compiles = game.stalls.iter().filter(|it| it.1 == HitchCause::Compile);
            let is_stutter = kind == Compiles && compiles.count() > 1;
            assert!(is_verdict || is_stutter || kind == Hitches, "{context}");
        }
    }
    verdicts.assert_at_least(99, "verdicts");
    causes.assert_at_least(95, "causes of hitches");
}

#[test]
fn no_claim_about_a_compute_program_is_false() {
    let mut steps = Score::default();
    let mut stalls = Score::default();
    for seed in 0..500 {
        let program = PlantedLoop::new(seed);
        let report = index(&program.capture).report;
        let context = format!(
            "seed {seed}: {} steps of {} ns, {:?}\n{}",
            program.steps,
            program.step_ns,
            report.iterations,
            text(&report)
        );
        let all_steps = program.steps + u64::from(program.has_warm_up);
        if let Some(found) = &report.iterations {
            assert!(
                found.median_ns.abs_diff(program.step_ns) < program.step_ns / 10,
                "{context}"
            );
            assert!(
                (program.steps - 1..=all_steps).contains(&found.count),
                "{context}"
            );
        }
        if all_steps >= 3 {
            steps.add(report.iterations.is_some());
        }
        assert!(report.hitches.len() as u64 <= program.stalls, "{context}");
        if program.stalls > 0 {
            stalls.add(!report.hitches.is_empty());
        }
        for kind in kinds(&report) {
            let is_true =
                matches!(kind, GpuBound | Hitches) || kind == FirstCalls && program.has_warm_up;
            assert!(is_true, "{context}");
        }
        assert!(!text(&report).contains("frame"), "{context}");
    }
    steps.assert_at_least(95, "steps");
    stalls.assert_at_least(95, "stalls");
}

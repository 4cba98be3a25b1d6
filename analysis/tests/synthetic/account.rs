//! The account's parts and ranks, its estimates against known totals, and its laws.

use crate::findings::{assert_says, run};
use crate::runs::side;
use crate::{index, report, seeded};
use fastrand::Rng;
use proptest::prelude::*;
use std::io::Cursor;
use tickline_analysis::FrameRange;
use tickline_analysis::compare::compare;
use tickline_analysis::report::{Cost, Report};
use tickline_analysis::summary::Summary;
use tickline_analysis::table::Table;
use tickline_capture::model::FrameEnd;
use tickline_capture::read::read_all;
use tickline_synthetic::Step::{self, *};
use tickline_synthetic::{Laws, MS, Mixture, Synthetic};

fn draw(pipeline: u32, ns: u64) -> Step<'static> {
    Draw {
        pipeline,
        vertices: 3,
        ns,
    }
}

fn cost<'a>(report: &'a Report, name: &str) -> &'a Cost {
    &report
        .pipelines
        .iter()
        .find(|it| it.name == name)
        .unwrap()
        .cost
}

fn pipelines_table(report: &Report) -> &Table {
    report
        .tables
        .iter()
        .find(|it| it.id == "pipelines")
        .unwrap()
}

fn of_range(capture: &[u8], range: FrameRange) -> Report {
    let index = index(capture);
    let mut summary = Summary::of_range(range, &index);
    let mut seeker = index.seeker(Cursor::new(capture));
    seeker.events(range, summary.stages()).unwrap();
    summary.report(&index.context, &index.ending)
}

fn under_budget() -> Synthetic {
    Synthetic::with(|process, _| process.settings.budget = Some(2.0))
}

/// A level loads for 20 frames of 500 ms. In the race of 300 frames, the cars' first call takes
/// 80 ms, the track takes 60 ms once, and a photo is taken once. Each timestamp costs 1 µs.
fn race() -> Vec<u8> {
    let mut capture = Synthetic::default();
    capture.timestamp_ns = 1000;
    let [loader, track, cars, photo] =
        ["loader", "track", "cars", "photo"].map(|name| capture.pipeline(name));
    for frame in 0..=320 {
        let work = match frame {
            0..=20 => vec![draw(loader, 500 * MS)],
            21 => vec![draw(track, 6 * MS), draw(cars, 80 * MS)],
            100 => vec![draw(track, 60 * MS), draw(cars, 2 * MS)],
            200 => vec![draw(track, 6 * MS), draw(cars, 2 * MS), draw(photo, MS)],
            _ => vec![draw(track, 6 * MS), draw(cars, 2 * MS)],
        };
        capture.submit(0, &[&[BeginPass("main")], &work[..], &[EndPass]].concat());
        capture.wait_for_gpu();
        capture.end_frame();
    }
    capture.finish()
}

#[test]
fn the_usual_frame_of_the_main_phase_comes_first() {
    let report = Laws::check_capture(&race());
    let rows = report
        .pipelines
        .iter()
        .map(|it| (&it.name[..], it.cost.per_frame_ns.unwrap()));
    assert_eq!(
        Vec::from_iter(rows),
        [
            ("track", 6 * MS),
            ("cars", 2 * MS),
            ("loader", 0),
            ("photo", 0)
        ]
    );
    assert_eq!(report.account.usual_count, 297);
    assert_says(
        &report,
        &["\"track\", with 75% of the GPU's time in frames 22 to 320"],
    );
    assert_eq!(pipelines_table(&report).rows.len(), 2);
}

#[test]
fn each_call_is_in_one_part() {
    let report = index(&race()).report;
    let in_ms = |cost: &Cost| {
        let it = cost.parts.unwrap();
        [
            it.startup_ns,
            it.slow_first_calls_ns,
            it.one_offs_ns,
            it.steady_ns,
            it.other_phases_ns,
        ]
        .map(|ns| ns / MS)
    };
    let parts = ["loader", "track", "cars", "photo"].map(|name| in_ms(cost(&report, name)));
    assert_eq!(
        parts,
        [
            [500, 0, 0, 0, 10_000],
            [0, 0, 72, 1782, 0],
            [0, 80, 4, 594, 0],
            [0, 0, 1, 0, 0]
        ]
    );
    assert_eq!(in_ms(&report.passes[0].cost), [500, 80, 77, 2376, 10_000]);
    assert_eq!(cost(&report, "track").parts.unwrap().own_ns, 300_000);
}

#[test]
fn all_figures_of_a_row_leave_out_its_slow_first_call() {
    let report = index(&race()).report;
    let cars = cost(&report, "cars");
    assert_eq!(
        cars.usual.as_ref().unwrap().ns_per_invocation,
        Some(2e6 / 33.0)
    );
    assert_eq!(
        (cars.ns_per_invocation, cars.worst_ns),
        (Some(2.001e6 / 33.0), Some(2_001_000))
    );
}

#[test]
fn a_range_is_ranked_by_its_own_frames() {
    let report = of_range(&race(), "5..10".parse().unwrap());
    assert_eq!(cost(&report, "loader").per_frame_ns, Some(500 * MS));
    // A hitch alone has no usual frame, so its table has totals.
    let report = of_range(&race(), FrameRange::of(100));
    assert_eq!(cost(&report, "track").per_frame_ns, None);
    assert_eq!(
        pipelines_table(&report).rows[0].cells[0].text().unwrap(),
        "60.0 ms"
    );
}

#[test]
fn a_pipeline_lists_its_costliest_places() {
    let names = Vec::from_iter(('a'..='z').map(String::from));
    let report = run(Synthetic::default(), 10, |capture| {
        let labelled = (1..)
            .zip(&names)
            .flat_map(|(ms, name)| [BeginLabel(name), draw(1, ms * MS), EndLabel]);
        capture.submit(0, &Vec::from_iter(labelled));
        capture.wait_for_gpu();
    });
    let places = &report.pipelines[0].places;
    let ends = [0, 16].map(|at| (&places[at].place[..], places[at].per_frame_ns.unwrap() / MS));
    assert_eq!(ends, [("z", 26), ("(all others)", 55)]);
}

/// One draw in 50 is 1,000 times as long as the others, and no sample meets it. Each sample is also
/// `bias` times as long as the draw would be among others.
fn heavy_tail(bias: u64) -> Report {
    let mut capture = under_budget();
    let pipeline = capture.pipeline("ground");
    for _ in 0..40 {
        let rest = Skipped {
            pipeline,
            calls: 49,
            ns: 48 * 10_000 + 10 * MS,
        };
        capture.submit(
            0,
            &[
                BeginPass("main"),
                draw(pipeline, bias * 10_000),
                rest,
                EndPass,
            ],
        );
        capture.wait_for_gpu();
        capture.end_frame();
    }
    Laws::check_capture(&capture.finish())
}

/// The text takes 10 ms in 100 draws, and the sky 10 ms in two. A timed draw takes 400 µs more.
#[test]
fn samples_that_read_long_do_not_give_a_pass_to_its_commonest_pipeline() {
    let mut capture = under_budget();
    let [text, sky] = ["text", "sky"].map(|name| capture.pipeline(name));
    let report = run(capture, 60, |capture| {
        let varying_ns = [MS, 9 * MS][capture.frame as usize % 2];
        let skipped = |pipeline, calls, ns| Skipped {
            pipeline,
            calls,
            ns,
        };
        let of_sky = match capture.frame % 7 {
            0 => vec![
                draw(sky, varying_ns + 400_000),
                skipped(sky, 1, 10 * MS - varying_ns),
            ],
            _ => vec![skipped(sky, 2, 10 * MS)],
        };
        let start = [
            BeginPass("main"),
            draw(text, 500_000),
            skipped(text, 99, 9_900_000),
        ];
        capture.submit(0, &[&start[..], &of_sky, &[EndPass]].concat());
        capture.wait_for_gpu();
    });
    let sky_ns = cost(&report, "sky").per_frame_ns.unwrap();
    assert!((5 * MS..15 * MS).contains(&sky_ns), "{sky_ns}");
}

#[test]
fn an_estimate_fits_the_pass_that_holds_its_calls() {
    for bias in [1, 500] {
        let report = heavy_tail(bias);
        let call = |column| {
            pipelines_table(&report)
                .cell(&report.pipelines[0].id, column)
                .unwrap()
                .number
        };
        assert!(call("worst\ncall") >= call("mean\ncall"));
        assert_eq!(
            cost(&report, "ground").per_frame_ns,
            Some(10_480_000 + bias * 10_000)
        );
        assert!(
            pipelines_table(&report).rows[0]
                .cells
                .iter()
                .flat_map(|it| it.text())
                .any(|it| it == "~3")
        );
    }
}

#[test]
fn work_without_any_sample_is_a_row_of_its_own() {
    let mut capture = under_budget();
    let [seen, unseen] = ["seen", "unseen"].map(|name| capture.pipeline(name));
    for _ in 0..10 {
        let skipped = |pipeline, ms| Skipped {
            pipeline,
            calls: 3,
            ns: ms * MS,
        };
        capture.submit(
            0,
            &[
                BeginPass("main"),
                draw(seen, MS),
                skipped(seen, 3),
                skipped(unseen, 6),
                EndPass,
            ],
        );
        capture.wait_for_gpu();
        capture.end_frame();
    }
    let report = Laws::check_capture(&capture.finish());
    assert_eq!(cost(&report, "seen").usual_share(), Some(0.4));
    assert_eq!(cost(&report, "unseen").per_frame_ns, None);
    assert_eq!(report.account.unaccounted.per_frame_ns, Some(6 * MS));
}

#[test]
fn estimates_are_close_to_the_true_totals() {
    let mut errors = Vec::new();
    let mut misses = 0;
    for seed in 0..12 {
        let (capture, true_ns) = Mixture {
            seed,
            sampling_rate: 0.05,
            has_iterations: false,
        }
        .capture();
        let report = index(&capture).report;
        let all_ns: u64 = true_ns.values().sum();
        for (name, &true_ns) in true_ns.iter().filter(|(_, ns)| 20 * **ns >= all_ns) {
            let cost = cost(&report, name);
            let [low, high] = cost.estimated_interval_ns.unwrap_or([true_ns; 2]);
            misses += usize::from(!(low..=high).contains(&true_ns));
            errors
                .push(cost.parts.unwrap().programs_ns().abs_diff(true_ns) as f64 / true_ns as f64);
        }
    }
    errors.sort_by(f64::total_cmp);
    let [usual, worst] = [errors[errors.len() / 2], errors[errors.len() - 1]];
    assert!(
        usual < 0.03 && worst < 0.2 && misses <= 1,
        "{usual} {worst}, {misses} of {} missed",
        errors.len()
    );
}

#[test]
fn equal_loops_under_a_budget_compare_as_equal() {
    let runs = |first_seed: u64, startup_ms: u64| {
        (first_seed..first_seed + 4).map(move |seed| {
            let mut random = Rng::with_seed(seed);
            let mut capture = under_budget();
            let pipeline = capture.pipeline("loop");
            for frame in 0..30 {
                let each_ns = if frame == 0 { startup_ms * MS } else { 100_000 };
                let samples = random.u32(1..5);
                let mut work = vec![draw(pipeline, each_ns); samples as usize];
                work.push(Skipped {
                    pipeline,
                    calls: 100 - samples,
                    ns: u64::from(100 - samples) * each_ns,
                });
                capture.submit(0, &work);
                capture.wait_for_gpu();
                capture.end_frame();
            }
            report(capture)
        })
    };
    let comparison = compare(&side("old", runs(0, 1)), &side("new", runs(4, 200)), 0.05).unwrap();
    for change in [&comparison.pipelines[0].change, &comparison.frame] {
        assert_eq!((change.ratio, change.same_work), (Some(1.0), Some(true)));
    }
}

#[test]
fn a_pipeline_that_runs_only_in_hitches_is_compared() {
    let with_probes = |ms: u64| {
        run(Synthetic::default(), 40, |capture| {
            let work = [draw(1, 10 * MS), draw(2, ms * MS)];
            capture.submit(0, &work[..if capture.frame % 12 == 0 { 2 } else { 1 }]);
            capture.wait_for_gpu();
        })
    };
    let [old, new] = [80, 2].map(with_probes);
    assert_eq!([old.hitches.len(), new.hitches.len()], [3, 0]);
    let comparison = compare(&side("old", [old]), &side("new", [new]), 0.05).unwrap();
    let change = &comparison.pipelines[0].change;
    assert_eq!((change.ratio, change.same_work), (Some(0.025), Some(true)));
}

#[test]
fn uploads_do_not_stand_for_the_inferences_after_them() {
    let inferences = |uploads: u64| {
        let mut capture = Synthetic::default();
        capture.frames_end_by = FrameEnd::Submit;
        run(capture, uploads + 4, |capture| {
            let work = if capture.frame < uploads {
                Barrier { ns: MS }
            } else {
                draw(1, 500 * MS)
            };
            capture.submit(0, &[work]);
            capture.wait_for_gpu();
        })
    };
    let [old, new] = [40, 60].map(inferences);
    assert_eq!(
        (old.pipelines[0].cost.per_frame_ns, old.hitches.len()),
        (Some(500 * MS), 0)
    );
    let comparison = compare(&side("old", [old]), &side("new", [new]), 0.05).unwrap();
    assert_eq!(
        [comparison.frame.old_ns, comparison.frame.new_ns],
        [Some(500 * MS); 2]
    );
}

#[test]
fn old_captures_obey_the_laws() {
    let formats = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/captures"));
    let files = formats
        .unwrap()
        .flat_map(|format| format.unwrap().path().read_dir().unwrap());
    for path in files
        .map(|file| file.unwrap().path())
        .filter(|it| it.extension().unwrap() == "tkl")
    {
        println!("{}", path.display());
        Laws::check_capture(&std::fs::read(path).unwrap());
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn any_program_and_any_range_of_it_obey_the_laws(
        seed: u64,
        sampling_rate in prop::sample::select(vec![1.0, 0.2, 0.01]),
        has_iterations: bool,
        first in 0..60u64,
        length in 0..60u64,
    ) {
        let (capture, _) = Mixture { seed, sampling_rate, has_iterations }.capture();
        let mut laws = Laws::default();
        let (context, ending) = read_all(&capture[..], |context, event| laws.add(context, event)).unwrap();
        laws.check_report(&of_range(&capture, FrameRange { first, last: Some(first + length) }));
        laws.check(&context, &ending);
    }
}

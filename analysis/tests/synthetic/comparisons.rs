use crate::report;
use fastrand::Rng;
use serde_json::json;
use tickline_analysis::compare::{Comparison, MatchedBy, Side, Verdict, compare};
use tickline_analysis::report::Report;
use tickline_capture::model::{Device, Pipeline, Process};
use tickline_synthetic::Step::*;
use tickline_synthetic::{MS, Synthetic};

const PIPELINES: usize = 200;
const TRIALS: usize = 100;

/// A start-up frame that is nothing like the rest, and two more. Each pipeline has one dispatch of
/// that many ns.
fn run_of(
    mut capture: Synthetic,
    pipelines: impl IntoIterator<Item = (Pipeline, u64, u64)>,
) -> Report {
    let steps = pipelines
        .into_iter()
        .map(|(pipeline, invocations, ns)| (capture.described_pipeline(pipeline), invocations, ns));
    let steps = Vec::from_iter(steps);
    for slowness in [50, 1, 1] {
        let work = steps.iter().map(|&(pipeline, invocations, ns)| Dispatch {
            pipeline,
            invocations,
            ns: slowness * ns,
        });
        capture.submit(
            0,
            &Vec::from_iter(
                [BeginLabel("all")]
                    .into_iter()
                    .chain(work)
                    .chain([EndLabel]),
            ),
        );
        capture.wait_for_gpu();
        capture.end_frame();
    }
    report(capture)
}

/// Gives reports of runs with that many pipelines, which go by their numbers, from the time of
/// each. Reading a capture for each of many thousand runs would take minutes.
pub fn run_maker(pipelines: usize) -> impl Fn(&[u64]) -> Report {
    let named = |number: usize| {
        (
            pipeline(
                &number.to_string(),
                &number.to_string(),
                &number.to_string(),
            ),
            64,
            MS,
        )
    };
    let model = run_of(Synthetic::default(), (0..pipelines).map(named));
    move |times_ns| {
        let (mut run, all_ns) = (model.clone(), times_ns.iter().sum());
        for row in &mut run.pipelines {
            row.cost.median_frame_ns = Some(times_ns[row.name.parse::<usize>().unwrap()]);
        }
        run.labels[0].cost.median_frame_ns = Some(all_ns);
        for times in run
            .frames
            .gpu_time
            .iter_mut()
            .chain(&mut run.frames.interval)
        {
            times.median_ns = all_ns;
        }
        run
    }
}

fn pipeline(id: &str, shaders: &str, name: &str) -> Pipeline {
    Pipeline {
        id: id.into(),
        shaders_hash: shaders.into(),
        name: (!name.is_empty()).then(|| name.into()),
        ..Pipeline::default()
    }
}

fn side(name: &str, runs: impl IntoIterator<Item = Report>) -> Side {
    Side {
        name: name.into(),
        runs: runs.into_iter().collect(),
        turns: None,
    }
}

pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// Deviations between runs: of the whole run, and of each pipeline by its number.
#[derive(Clone, Copy)]
struct Noise(f64, fn(usize) -> f64);

const OWN: Noise = Noise(0.0, |_| 0.01);
const COMMON: Noise = Noise(0.01, |_| 0.001);
const UNEVEN: Noise = Noise(0.005, |number| {
    if number % 50 == 49 {
        0.3
    } else {
        0.003 + 0.001 * (number % 20) as f64
    }
});

/// Pipeline 7 takes `ratio` times as long on the new side.
fn trials(
    runs: usize,
    pipelines: usize,
    Noise(common, own): Noise,
    ratio: f64,
) -> impl Iterator<Item = Comparison> {
    let (mut random, make_run) = (Rng::with_seed(6), run_maker(pipelines));
    let mut run = move |ratio: f64| {
        let whole = common * normal(&mut random);
        let times_ns = (0..pipelines).map(|number| {
            let noise = (whole + own(number) * normal(&mut random)).exp();
            (1e4 * (1 + number % 30) as f64 * noise * if number == 7 { ratio } else { 1.0 }) as u64
        });
        make_run(&Vec::from_iter(times_ns))
    };
    (0..TRIALS).map(move |_| {
        let [old, new] =
            [1.0, ratio].map(|ratio| side("", Vec::from_iter((0..runs).map(|_| run(ratio)))));
        compare(&old, &new, 0.05).unwrap()
    })
}

pub fn alarms(comparison: &Comparison) -> usize {
    let matches = comparison
        .pipelines
        .iter()
        .chain(&comparison.labels)
        .map(|it| &it.change);
    let all = matches.chain([&comparison.frame, &comparison.frame_interval]);
    all.filter(|change| matches!(change.verdict, Verdict::Slower | Verdict::Faster))
        .count()
}

fn assert_few_false_alarms(noise: Noise) {
    for runs in [2, 7] {
        let (mut alarmed, mut covered) = (0, 0);
        for comparison in trials(runs, PIPELINES, noise, 1.0) {
            alarmed += usize::from(alarms(&comparison) > 0);
            covered += comparison
                .pipelines
                .iter()
                .filter(|it| it.change.low <= Some(1.0) && Some(1.0) <= it.change.high)
                .count();
        }
        let coverage = covered as f64 / (TRIALS * PIPELINES) as f64;
        println!(
            "{runs} runs: {alarmed} of {TRIALS} raise a false alarm, and {coverage:.3} of the intervals hold the truth"
        );
        assert!(alarmed <= TRIALS / 20 && coverage > 0.92);
    }
}

#[test]
fn equal_sides_seldom_alarm_with_noise_of_each_pipelines_own() {
    assert_few_false_alarms(OWN);
}

#[test]
fn equal_sides_seldom_alarm_when_whole_runs_vary() {
    assert_few_false_alarms(COMMON);
}

#[test]
fn equal_sides_seldom_alarm_when_some_pipelines_are_far_noisier() {
    assert_few_false_alarms(UNEVEN);
}

fn found(runs: usize, noise: Noise) -> usize {
    let is_found = |comparison: &Comparison| {
        comparison
            .pipelines
            .iter()
            .any(|it| it.name == "7" && it.change.verdict == Verdict::Slower)
    };
    let found = trials(runs, PIPELINES, noise, 1.05)
        .filter(is_found)
        .count();
    println!("{runs} runs: found in {found} of {TRIALS}");
    found
}

#[test]
fn five_percent_is_found_under_one_percent_of_noise() {
    assert!(found(7, OWN) >= TRIALS * 9 / 10 && found(7, COMMON) >= TRIALS * 9 / 10);
}

/// A plain t-test would need a difference of 11% here.
#[test]
fn shared_variance_finds_it_with_three_runs() {
    assert!(found(3, OWN) >= TRIALS * 8 / 10);
}

#[test]
fn same_has_to_be_shown() {
    let verdicts = |noise| {
        Vec::from_iter(
            trials(7, 8, noise, 1.0)
                .next()
                .unwrap()
                .pipelines
                .iter()
                .map(|it| it.change.verdict),
        )
    };
    assert_eq!(verdicts(Noise(0.0, |_| 0.002)), [Verdict::Same; 8]);
    assert_eq!(verdicts(Noise(0.0, |_| 0.2)), [Verdict::Inconclusive; 8]);
}

#[test]
fn a_gate_needs_the_whole_interval_over_its_limit() {
    let comparison = trials(7, 8, OWN, 1.2).next().unwrap();
    let (worst, low) = (
        &comparison.pipelines[0],
        comparison.pipelines[0].change.low.unwrap(),
    );
    assert!(worst.name == "7" && (1.17..1.2).contains(&low), "{worst:?}");
    assert_eq!(
        [
            comparison.regressions(low - 1.001),
            comparison.regressions(low - 0.999)
        ],
        [vec!["7"], vec![]]
    );
}

#[test]
fn pipelines_match_by_the_strongest_likeness() {
    let sides = [
        [
            ("a", "s1", "renamed"),
            ("b1", "s2", ""),
            ("c1", "s3", "blur"),
            ("d1", "s4", ""),
            ("e", "s5", "gone"),
        ],
        [
            ("a", "s1", "other name"),
            ("b2", "s2", ""),
            ("c2", "t3", "blur"),
            ("d2", "t4", ""),
            ("f", "t5", "added"),
        ],
    ];
    let [old, new] = sides.map(|all| {
        side(
            "",
            [run_of(
                Synthetic::default(),
                all.map(|(id, shaders, name)| (pipeline(id, shaders, name), 64, MS)),
            )],
        )
    });
    let comparison = compare(&old, &new, 0.05).unwrap();
    let matches = comparison.pipelines.iter().map(|it| {
        (
            it.id.as_deref().unwrap(),
            it.new_id.as_deref().unwrap(),
            it.matched_by,
        )
    });
    let expected = [
        ("a", "a", MatchedBy::Content),
        ("b1", "b2", MatchedBy::Shaders),
        ("c1", "c2", MatchedBy::NameAndPlace),
        ("d1", "d2", MatchedBy::Place),
    ];
    assert_eq!(Vec::from_iter(matches), expected);
    assert_eq!(
        [&comparison.only_old, &comparison.only_new].map(|list| (
            list.len(),
            &list[0].name[..],
            list[0].frame_ns
        )),
        [(1, "gone", Some(MS)), (1, "added", Some(MS))]
    );
    assert!(comparison.warnings[0].starts_with("With one run a side, nothing can be concluded"));
    assert_eq!(
        json!(comparison.frame),
        json!({
            "old_ns": 5 * MS, "new_ns": 5 * MS, "ratio": 1.0, "low": null, "high": null, "verdict_low": null, "verdict_high": null,
            "verdict": "inconclusive", "runs_to_settle": null, "effect_ns": 0, "same_work": true, "runs_ns": { "old": [5 * MS], "new": [5 * MS] },
        })
    );
}

#[test]
fn other_work_compile_times_and_shader_statistics() {
    let run = |invocations, registers: u64| {
        let statistics = [(
            "compute".into(),
            [("registers".into(), registers.into())].into(),
        )]
        .into();
        let described = Pipeline {
            compile_ns: Some(registers * MS),
            shader_statistics: statistics,
            ..pipeline("b", "b", "b")
        };
        run_of(
            Synthetic::default(),
            [
                (pipeline("a", "a", "a"), invocations, invocations * 1000),
                (described, 64, registers * 100),
            ],
        )
    };
    let comparison = json!(
        compare(
            &side("", vec![run(100, 32); 3]),
            &side("", vec![run(200, 48); 3]),
            0.05
        )
        .unwrap()
    );
    let [more, spills] = [0, 1].map(|at| &comparison["pipelines"][at]);
    assert_eq!(
        json!([
            more["verdict"],
            more["same_work"],
            spills["verdict"],
            spills["same_work"]
        ]),
        json!(["slower", false, "slower", true])
    );
    assert_eq!(
        more["work"]["compute_shader_invocations"],
        json!({ "old": 100.0, "new": 200.0 })
    );
    assert_eq!(
        spills["compile_ns"],
        json!({ "old": 32 * MS, "new": 48 * MS })
    );
    assert_eq!(
        spills["shader_statistics"],
        json!([{ "executable": "compute", "name": "registers", "old": 32, "new": 48 }])
    );
    assert_eq!(comparison["frame"]["same_work"], false);
}

#[test]
fn sides_that_were_measured_differently_or_share_nothing() {
    let run = |id: &str, edit: fn(&mut Process, &mut Device), lost: Option<&str>| {
        let mut capture = Synthetic::with(edit);
        capture.losses.extend(lost.map(|kind| (kind.into(), 1)));
        vec![run_of(capture, [(pipeline(id, id, ""), 64, MS)]); 3]
    };
    let plain = side("old", run("a", |_, _| {}, None));
    assert_eq!(
        compare(
            &plain,
            &side("new", run("a", |process, _| process.pid = 2, None)),
            0.05
        )
        .unwrap()
        .warnings,
        [""; 0]
    );
    assert!(
        compare(&plain, &plain, 0.05).unwrap().warnings[0]
            .starts_with("The two sides have a run in common")
    );
    let isolated = |process: &mut Process, _: &mut Device| {
        process.pid = 2;
        process.settings.extend([
            ("isolate".into(), true.into()),
            ("level".into(), "verbose".into()),
        ])
    };
    assert_eq!(
        compare(
            &plain,
            &side("new", run("a", isolated, Some("writer_queue_full"))),
            0.05
        )
        .unwrap()
        .warnings,
        [
            "Measured differently. The level: workload in old, verbose in new.",
            "Measured differently. Isolation: off in old, on in new.",
            "3 runs of new lost data."
        ]
    );
    let other = side(
        "new",
        run("b", |process, _| process.program = "other".into(), None),
    );
    assert_eq!(
        compare(&plain, &other, 0.05).unwrap_err(),
        "old (synthetic) and new (other) have no pipeline in common"
    );
    assert!(
        compare(&plain, &side("new", [report(Synthetic::default())]), 0.05)
            .unwrap_err()
            .starts_with("new has no frame after start-up")
    );
}

/// Start-up has fifty times the work. "rare" runs in one frame of `period`.
fn run_of_length(frames: u64, period: u64, ns: u64) -> Side {
    let mut capture = Synthetic::default();
    let [usual, rare] = ["usual", "rare"].map(|name| capture.pipeline(name));
    for frame in 0..=frames {
        let steps = [usual, rare].map(|pipeline| Dispatch {
            pipeline,
            invocations: if frame == 0 { 3200 } else { 64 },
            ns,
        });
        capture.submit(0, &steps[..if frame % period == 0 { 2 } else { 1 }]);
        capture.wait_for_gpu();
        capture.end_frame();
    }
    side("", [report(capture)])
}

#[test]
fn start_up_and_the_length_of_a_run_change_neither_work_nor_effect() {
    let outcome = |new: Side| {
        let comparison = compare(&run_of_length(10, 5, MS), &new, 0.05).unwrap();
        let mut rows = Vec::from_iter(
            comparison
                .pipelines
                .iter()
                .map(|it| (it.name.clone(), it.change.same_work, it.change.effect_ns)),
        );
        rows.sort();
        json!([comparison.frame.same_work, rows])
    };
    assert_eq!(
        outcome(run_of_length(40, 5, 2 * MS)),
        json!([true, [["rare", true, MS / 5], ["usual", true, MS]]])
    );
    assert_eq!(
        outcome(run_of_length(10, 1, MS)),
        json!([false, [["rare", false, 0], ["usual", true, 0]]])
    );
}

#[test]
fn matches_by_place_alone_are_doubted() {
    let [old, new] = ["a", "b"].map(|id| {
        side(
            id,
            [run_of(
                Synthetic::default(),
                [(pipeline(id, id, ""), 64, MS)],
            )],
        )
    });
    assert!(
        compare(&old, &new, 0.05).unwrap().warnings[0]
            .starts_with("No pipeline has the same shaders or name")
    );
}

#[test]
fn each_row_agrees_with_itself() {
    let mut random = Rng::with_seed(19);
    for _ in 0..100 {
        let [old, new] = [(); 2].map(|()| {
            let spread = random.f64();
            let runs = (0..random.usize(1..6)).map(|_| {
                run_of_length(
                    random.u64(4..9),
                    random.u64(1..4),
                    (1e5 * (spread * normal(&mut random)).exp()) as u64,
                )
            });
            side("", Vec::from_iter(runs.flat_map(|it| it.runs)))
        });
        let comparison = compare(&old, &new, 0.05).unwrap();
        for change in comparison
            .pipelines
            .iter()
            .map(|it| &it.change)
            .chain([&comparison.frame, &comparison.frame_interval])
        {
            let [old_ns, new_ns] = [change.old_ns, change.new_ns].map(|ns| ns.unwrap() as f64);
            let (ratio, effect) = (change.ratio.unwrap(), change.effect_ns.unwrap() as f64);
            assert!(
                ratio == new_ns / old_ns
                    && effect * (ratio - 1.0) >= 0.0
                    && (effect != 0.0 || (new_ns - old_ns).abs() < 3.0),
                "{change:?}"
            );
            if let Some((low, high)) = change.verdict_low.zip(change.verdict_high) {
                let is_change = matches!(change.verdict, Verdict::Slower | Verdict::Faster);
                assert!(
                    (low..=high).contains(&ratio) && is_change != (low..=high).contains(&1.0),
                    "{change:?}"
                );
            }
        }
    }
}

/// A light scene and a heavy one, for that many frames each.
fn two_scenes(frames: [u64; 2], slowness: u64) -> Report {
    let mut capture = Synthetic::default();
    for (name, frames, ms) in [("menu", frames[0], 2), ("level", frames[1], 20)] {
        let pipeline = capture.pipeline(name);
        for _ in 0..frames {
            capture.submit(
                0,
                &[Dispatch {
                    pipeline,
                    invocations: 64,
                    ns: ms * MS * slowness / 100,
                }],
            );
            capture.wait_for_gpu();
            capture.end_frame();
        }
    }
    report(capture)
}

/// The median of all frames would be 2 ms on one side and 22 on the other.
#[test]
fn like_phases_are_compared() {
    let comparison = compare(
        &side("", [two_scenes([120, 60], 100)]),
        &side("", [two_scenes([60, 120], 110)]),
        0.05,
    )
    .unwrap();
    let ratios = comparison
        .phases
        .iter()
        .map(|it| &it.change)
        .chain([&comparison.frame]);
    assert_eq!(
        Vec::from_iter(ratios.map(|it| (1000.0 * it.ratio.unwrap()).round())),
        [1100.0; 3]
    );
}

/// Each scene has 60 frames, and in each frame its pipelines take that many ms.
fn scenes(scenes: &[&[(&str, u64)]]) -> Report {
    let mut capture = Synthetic::default();
    for scene in scenes {
        let steps = Vec::from_iter(scene.iter().map(|&(name, ms)| Dispatch {
            pipeline: capture.pipeline(name),
            invocations: 64,
            ns: ms * MS,
        }));
        for _ in 0..60 {
            capture.submit(0, &steps);
            capture.wait_for_gpu();
            capture.end_frame();
        }
    }
    report(capture)
}

#[test]
fn a_scene_is_paired_when_its_costliest_pipeline_changes() {
    let menu = &[("menu", 2)][..];
    let old = scenes(&[menu, &[("light", 12), ("shadow", 8)]]);
    let new = scenes(&[menu, &[("light", 12), ("shadow", 18)]]);
    assert_eq!(phase_ratios(old, new), [1.0, 1.5]);
}

#[test]
fn scenes_are_not_paired_by_their_order_alone() {
    let [menu, cave, town] = [[("menu", 2)], [("cave", 10)], [("town", 30)]];
    let swapped = phase_ratios(scenes(&[&cave, &town]), scenes(&[&town, &cave]));
    assert_eq!(swapped, [1.0, 1.0]);
    let unlike = phase_ratios(scenes(&[&menu, &cave]), scenes(&[&menu, &town]));
    assert_eq!(unlike, [0.0; 0]);
}

fn phase_ratios(old: Report, new: Report) -> Vec<f64> {
    let comparison = compare(&side("", [old]), &side("", [new]), 0.05).unwrap();
    let ratios = comparison.phases.iter().map(|it| it.change.ratio.unwrap());
    ratios.map(|it| (100.0 * it).round() / 100.0).collect()
}

#[test]
fn a_first_call_and_a_blocked_compile_are_no_figures() {
    let mut capture = Synthetic::with(|_, device| device.kind = "cpu".into());
    let usual = capture.pipeline("usual");
    let [late, idle] = [("late", 3), ("idle", 2)].map(|(name, ms)| {
        capture.described_pipeline(Pipeline {
            compile_ns: Some(ms * MS),
            ..pipeline(name, name, name)
        })
    });
    let dispatch = |pipeline| Dispatch {
        pipeline,
        invocations: 64,
        ns: 4 * MS,
    };
    capture.call(
        tickline_capture::model::CpuActivity::CreatePipelines,
        2 * MS,
    );
    for frame in 0..6 {
        capture.submit(
            0,
            &[
                dispatch(usual),
                dispatch(if frame == 4 { late } else { idle }),
            ],
        );
        if frame == 3 {
            capture.call(
                tickline_capture::model::CpuActivity::CreatePipelines,
                3 * MS,
            );
        }
        capture.wait_for_gpu();
        capture.end_frame();
    }
    let both = side("", [report(capture)]);
    let comparison = json!(compare(&both, &both, 0.05).unwrap().pipelines);
    let figures = |name: &str| {
        let row = comparison
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap();
        json!([
            row["ratio"],
            row["first_call_ns"]["old"],
            row["compile_ns"]["old"]
        ])
    };
    assert_eq!(
        [figures("late"), figures("idle")],
        [json!([null, 4 * MS, null]), json!([1.0, null, 2 * MS])]
    );
}

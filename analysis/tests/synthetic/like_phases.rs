//! Which phases of two sides are compared with each other.

use crate::report;
use crate::runs::side;
use tickline_analysis::compare::compare;
use tickline_analysis::report::Report;
use tickline_synthetic::Step::Dispatch;
use tickline_synthetic::Synthetic;

/// This is a number of frames, and the pipelines of each frame with their times in µs.
type Scene = (u64, &'static [(&'static str, u64)]);

fn scenes(scenes: &[Scene]) -> Report {
    let mut capture = Synthetic::default();
    for &(frames, pipelines) in scenes {
        let steps = Vec::from_iter(pipelines.iter().map(|&(name, micros)| Dispatch {
            pipeline: capture.pipeline(name),
            invocations: 64,
            ns: micros * 1000,
        }));
        for _ in 0..frames {
            capture.submit(0, &steps);
            capture.wait_for_gpu();
            capture.end_frame();
        }
    }
    report(capture)
}

fn phase_ratios(old: Report, new: Report) -> Vec<f64> {
    let comparison = compare(&side("", [old]), &side("", [new]), 0.05).unwrap();
    let ratios = comparison.phases.iter().map(|it| it.change.ratio.unwrap());
    ratios.map(|it| (100.0 * it).round() / 100.0).collect()
}

/// The median of all frames would be 2 ms on one side and 22 on the other.
#[test]
fn like_phases_are_compared() {
    let old = scenes(&[(120, &[("menu", 2000)]), (60, &[("level", 20_000)])]);
    let new = scenes(&[(60, &[("menu", 2200)]), (120, &[("level", 22_000)])]);
    let comparison = compare(&side("", [old]), &side("", [new]), 0.05).unwrap();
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

#[test]
fn a_scene_is_paired_when_its_costliest_pipeline_changes() {
    let menu: Scene = (60, &[("menu", 2000)]);
    let old = scenes(&[menu, (60, &[("light", 12_000), ("shadow", 8000)])]);
    let new = scenes(&[menu, (60, &[("light", 12_000), ("shadow", 18_000)])]);
    assert_eq!(phase_ratios(old, new), [1.0, 1.5]);
}

#[test]
fn scenes_are_not_paired_by_their_order_alone() {
    let menu: Scene = (60, &[("menu", 2000)]);
    let cave: Scene = (60, &[("cave", 10_000)]);
    let town: Scene = (60, &[("town", 30_000)]);
    let swapped = phase_ratios(scenes(&[cave, town]), scenes(&[town, cave]));
    assert_eq!(swapped, [1.0, 1.0]);
    let unlike = phase_ratios(scenes(&[menu, cave]), scenes(&[menu, town]));
    assert_eq!(unlike, [0.0; 0]);
}

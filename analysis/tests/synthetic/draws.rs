//! Single draws, what is found about them, and the creation of pipelines.

use crate::findings::{assert_says, kinds, run};
use tickline_analysis::report::{FindingKind::*, Report};
use tickline_capture::model::{CpuActivity, Pipeline};
use tickline_synthetic::Step::{self, *};
use tickline_synthetic::{MS, Synthetic};

const COLOUR: &str = "R8G8B8A8_UNORM";
const PIXELS: u64 = 640 * 480;

fn mesh(indices: u32, fragments: u64, us: u64) -> Step<'static> {
    DrawIndexed {
        pipeline: 1,
        indices,
        fragments,
        ns: us * 1000,
    }
}

/// Each frame has one pass to that format, with one pipeline.
fn scene(format: &'static str, draws: impl Fn(u64) -> Vec<Step<'static>>) -> Report {
    let mut capture = Synthetic::default();

    capture.described_pipeline(Pipeline {
        id: "1".repeat(16),
        name: Some("lit".into()),
        stages: vec!["vertex".into(), "fragment".into()],
        targets: vec![format.into()],
        ..Pipeline::default()
    });
    run(capture, 41, |capture| {
        capture.submit(
            0,
            &[
                vec![BeginPassTo(format)],
                draws(capture.frame),
                vec![EndPass],
            ]
            .concat(),
        );
        capture.wait_for_gpu();
    })
}

#[test]
fn a_draw_is_followed_wherever_it_comes_in_its_pass() {
    let report = scene(COLOUR, |frame| {
        let mut draws = vec![
            mesh(6, 200_000, 5000),
            mesh(36, 70, 1000),
            mesh(36, 70, 1000),
            mesh(900, 900, 3000),
        ];
        draws.rotate_left(frame as usize % 4);
        draws
    });
    let rows = report.draws.iter().map(|it| {
        (
            it.title.as_str(),
            it.per_frame_ns,
            it.calls,
            it.vertices,
            it.fragments,
        )
    });
    assert_eq!(
        Vec::from_iter(rows),
        [
            ("6 indices of lit", 5 * MS, 1.0, Some(6), Some(200_000)),
            ("900 indices of lit", 3 * MS, 1.0, Some(900), Some(900)),
            ("36 indices of lit", 2 * MS, 2.0, Some(36), Some(70)),
        ]
    );
    assert_eq!(kinds(&report), [GpuBound]);
}

#[test]
fn draws_whose_sizes_never_repeat_leave_room_for_one_that_does() {
    let report = scene(COLOUR, |frame| {
        let particles = (0..2000).map(|at| mesh(3 * (100 + 2000 * frame as u32 + at), 9, 2));
        particles.chain([mesh(6, 200_000, 5000)]).collect()
    });
    let rows = report
        .draws
        .iter()
        .map(|it| (it.title.as_str(), it.per_frame_ns));
    assert_eq!(Vec::from_iter(rows), [("6 indices of lit", 5 * MS)]);
}

#[test]
fn dense_geometry_is_costly_and_has_few_fragments() {
    let with_pebble = |format, fragments, us| {
        scene(format, |_| {
            vec![mesh(6, 200_000, 8000), mesh(49_920, fragments, us)]
        })
    };
    assert_says(
        &with_pebble(COLOUR, 6, 2000),
        &[
            "49,920 vertices for 6 fragments",
            "2.00 ms in a usual frame, which is 20%",
        ],
    );
    for report in [
        with_pebble(COLOUR, 90_000, 2000),
        with_pebble(COLOUR, 6, 50),
        with_pebble("D16_UNORM", 0, 2000),
    ] {
        assert!(!kinds(&report).contains(&DenseGeometry));
    }
}

#[test]
fn overdraw_shades_each_pixel_many_times() {
    let with_layers = |layers, us| scene(COLOUR, |_| vec![mesh(6, PIXELS, us); layers]);
    assert_says(
        &with_layers(12, 1000),
        &[
            "shades each pixel 12 times",
            "It takes 12.0 ms in a usual frame",
        ],
    );
    for report in [with_layers(3, 4000), with_layers(12, 10)] {
        assert!(!kinds(&report).contains(&Overdraw));
    }
}

#[test]
fn overdraw_names_no_pipeline_of_a_pass_with_a_longer_name() {
    let mut capture = Synthetic::default();
    let [_, sky] = ["smoke", "sky"].map(|name| capture.pipeline(name));
    let report = run(capture, 41, |capture| {
        let other = [
            BeginPassTo(COLOUR),
            Draw {
                pipeline: sky,
                vertices: 3,
                ns: 20 * MS,
            },
            EndPass,
        ];
        capture.submit(
            0,
            &[
                &[BeginPassTo(COLOUR)][..],
                &[mesh(6, PIXELS, 1000); 12],
                &[EndPass],
                &other,
            ]
            .concat(),
        );
        capture.wait_for_gpu();
    });
    assert_says(
        &report,
        &["Its costliest pipeline is \"smoke\", with 12.0 ms"],
    );
}

/// The program compiles for that long before its first frame, and for 80 ms in those frames.
fn compiling(loading_ms: u64, frames: &[u64]) -> Report {
    let mut capture = Synthetic::with(|process, _| process.started_ns = 1000 * MS);
    capture.pipeline("lit");
    capture.call(CpuActivity::CreatePipelines, loading_ms * MS);
    run(capture, 200, |capture| {
        if frames.contains(&capture.frame) {
            capture.call(CpuActivity::CreatePipelines, 80 * MS);
        }
        capture.submit(0, &[BeginPass(""), mesh(6, 100, 10_000), EndPass]);
        capture.wait_for_gpu();
    })
}

#[test]
fn compiles_matter_if_the_user_waits_for_them() {
    assert_says(
        &compiling(3000, &[]),
        &["Compiles: pipelines were being created for 3.00 s"],
    );
    let stuttering = compiling(10, &[50, 100, 150]);
    assert_says(
        &stuttering,
        &["3 pipelines were created during play, and 3 frames waited for them and lost 240 ms"],
    );
    let compiles = &stuttering.compiles;
    assert_eq!(
        [compiles.created, compiles.total_ns, compiles.during_play],
        [4, 250 * MS, 3]
    );
    assert!(!kinds(&compiling(200, &[])).contains(&Compiles));
}

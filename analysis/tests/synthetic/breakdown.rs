//! The usual frame as a tree, the passes in it, and the difference of two trees.

use crate::findings::run;
use crate::runs::side;
use tickline_analysis::compare::{NodeChange, compare};
use tickline_analysis::report::{BreakdownNode, Report};
use tickline_capture::model::Pipeline;
use tickline_synthetic::Step::{self, *};
use tickline_synthetic::{MS, Synthetic};

const DEPTH: &str = "D16_UNORM";

fn draw(pipeline: u32, ms: u64) -> Step<'static> {
    Draw {
        pipeline,
        vertices: 3,
        ns: ms * MS,
    }
}

fn dispatch(pipeline: u32, ms: u64) -> Step<'static> {
    Dispatch {
        pipeline,
        invocations: 64,
        ns: ms * MS,
    }
}

fn with_pipelines(names: &[&str]) -> Synthetic {
    let mut capture = Synthetic::default();
    for name in names {
        capture.pipeline(name);
    }
    capture
}

fn frames_of(capture: Synthetic, steps: impl Fn(u64) -> Vec<Step<'static>>) -> Report {
    run(capture, 41, |capture| {
        capture.submit(0, &steps(capture.frame));
        capture.wait_for_gpu();
    })
}

/// Reads "name MS (its children)".
fn outline(node: &BreakdownNode) -> String {
    let children = Vec::from_iter(node.children.iter().map(outline)).join(", ");
    let ms = node.per_frame_ns.unwrap() as f64 / MS as f64;
    format!("{} {ms} ({children})", node.name).replace(" ()", "")
}

#[test]
fn labels_hold_passes_which_hold_pipelines() {
    let report = frames_of(with_pipelines(&["caster", "lit", "blur"]), |_| {
        let cascade = |name| {
            [
                BeginLabel(name),
                BeginPassTo(DEPTH),
                draw(1, 4),
                EndPass,
                EndLabel,
            ]
        };
        let scene = [
            BeginLabel("Scene 3D"),
            BeginPass("opaque"),
            draw(2, 5),
            EndPass,
            Barrier { ns: MS },
            EndLabel,
        ];
        let overlay = [BeginLabel("Scene 2D"), dispatch(3, 2), EndLabel];
        [
            &cascade("Cascade 0")[..],
            &cascade("Cascade 1"),
            &scene,
            &overlay,
        ]
        .concat()
    });
    assert_eq!(
        outline(&report.breakdown),
        "frame 16 (Cascade # 8 (Render pass 640x480 to depth 8 (caster 8)), \
         Scene 3D 6 (opaque 5 (lit 5), (barriers) 1), Scene 2D 2 (blur 2))"
    );
    assert_eq!(report.breakdown.children[0].share, Some(0.5));
}

#[test]
fn without_labels_it_has_passes_and_runs_of_dispatches() {
    let report = frames_of(with_pipelines(&["cull", "lit", "blur"]), |_| {
        vec![
            dispatch(1, 1),
            BeginPass("opaque"),
            draw(2, 5),
            EndPass,
            dispatch(3, 2),
            dispatch(3, 2),
        ]
    });
    assert_eq!(
        outline(&report.breakdown),
        "frame 10 (opaque 5 (lit 5), Dispatches after opaque 4 (blur 4), Dispatches 1 (cull 1))"
    );
}

#[test]
fn a_pass_keeps_its_row_while_its_like_come_and_go() {
    let report = frames_of(with_pipelines(&["sun", "lamp", "grass"]), |frame| {
        let sun = [BeginPassTo(DEPTH), draw(1, 2), EndPass];
        // Culling leaves the grass out of some frames.
        let grass = &[draw(3, 0)][..(frame % 3 == 1).into()];
        [
            &sun[..if frame % 2 == 0 { 3 } else { 0 }],
            &[BeginPassTo(DEPTH)],
            grass,
            &[draw(2, 9), EndPass],
        ]
        .concat()
    });
    let rows = report
        .passes
        .iter()
        .map(|it| (it.name.as_str(), it.cost.per_frame_ns, it.cost.worst_ns));
    assert_eq!(
        Vec::from_iter(rows),
        [
            (
                "Render pass 640x480 to depth with lamp",
                Some(9 * MS),
                Some(9 * MS)
            ),
            ("Render pass 640x480 to depth", Some(MS), Some(2 * MS))
        ]
    );
    let target = &report.passes[0].draws_to.as_ref().unwrap().targets[0];
    assert_eq!(
        [&target.format, &target.load, &target.store],
        [DEPTH, "CLEAR", "STORE"]
    );
}

fn unnamed(id: &str) -> Pipeline {
    Pipeline {
        id: id.repeat(16),
        shaders_hash: id.repeat(16),
        ..Pipeline::default()
    }
}

/// Reads "name EFFECT (its children)".
fn changes(nodes: &[NodeChange]) -> String {
    let of_one = |it: &NodeChange| {
        format!(
            "{} {:+} ({})",
            it.name,
            it.effect_ns / MS as i64,
            changes(&it.children)
        )
        .replace(" ()", "")
    };
    Vec::from_iter(nodes.iter().map(of_one)).join(", ")
}

#[test]
fn two_trees_differ_where_the_time_has_changed() {
    let run = |edited: &str, is_new: bool| {
        let mut capture = with_pipelines(&["sky", "fog"]);
        capture.described_pipeline(unnamed(edited));
        frames_of(capture, |_| {
            let first = [BeginLabel("post"), BeginPass(""), draw(1, 3), EndPass];
            let second = [
                BeginPass(""),
                draw(3, if is_new { 9 } else { 4 }),
                EndPass,
                EndLabel,
            ];
            let fog = [BeginLabel("fog"), dispatch(2, 2), EndLabel];
            [&first[..], &second, &fog[..if is_new { 0 } else { 3 }]].concat()
        })
    };
    let comparison = compare(
        &side("old", [run("a", false)]),
        &side("new", [run("b", true)]),
        0.05,
    )
    .unwrap();
    assert_eq!(
        changes(&comparison.breakdown),
        "post +5 (Render pass 640x480 with aaaaaaaa +5 (aaaaaaaa +5), Render pass 640x480 +0 (sky +0)), fog -2 (fog -2)"
    );
    let in_tree = &comparison.breakdown[0].children[0];
    let row = &comparison.passes[0].change;
    assert_eq!(
        (in_tree.old_ns, in_tree.new_ns, Some(in_tree.effect_ns)),
        (row.old_ns, row.new_ns, row.effect_ns)
    );
}

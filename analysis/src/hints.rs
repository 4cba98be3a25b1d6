//! Says how to get a capture that tells more.

use crate::report::{Finding, FindingKind, Hitch, PipelineReport, Report};

use tickline_capture::read::{Context, TitleSource};

/// Each has the start of the name that an engine gives itself, in lower case, and what it takes for
/// that engine to name things.
const SWITCHES: &[(&str, &str)] = &[
    (
        "dxvk",
        "With DXVK_DEBUG=markers, DXVK passes on the program's own names and labels.",
    ),
    (
        "vkd3d",
        "If this is vkd3d-proton, VKD3D_CONFIG=debug_utils passes on the program's own names and labels.",
    ),
    (
        "godot",
        "With its argument --verbose, Godot labels its passes.",
    ),
    (
        "mesa zink",
        "With MESA_GPU_TRACES=markers, recent versions of Zink label their work.",
    ),
    (
        "angle",
        "With ANGLE_ENABLE_DEBUG_MARKERS=1, ANGLE labels its work with the OpenGL calls.",
    ),
    (
        "ggml",
        "With GGML_VK_DEBUG_MARKERS=1, recent versions of ggml label each dispatch.",
    ),
];

pub fn of(
    context: &Context,
    pipelines: &[PipelineReport],
    findings: &[Finding],
    hitches: &[Hitch],
    has_labels: bool,
) -> Vec<String> {
    // Labels show that the engine's switch is on already.
    let mut hints = if has_labels {
        Vec::new()
    } else {
        of_names(context, pipelines)
    };
    let settings = &context.process.settings;
    if settings.is_sampled() && !pipelines.is_empty() {
        hints.push("A capture without --budget or --every lists the costliest single draws and dispatches.".into());
    }
    let is_on_cpu = |hitch: &Hitch| {
        let is_named = findings.iter().any(|it| it.frames.contains(&hitch.frame));
        is_named && hitch.thread.is_some() && hitch.subject.is_none()
    };
    let blames_cpu =
        hitches.iter().any(is_on_cpu) || findings.iter().any(|it| it.kind == FindingKind::CpuBound);
    if blames_cpu && !settings.stacks {
        hints.push("A capture with --stacks names the functions that the threads were in.".into());
    }
    if !context.modules.is_empty() && context.names().functions.is_empty() && !settings.anonymous {
        hints.push("The functions have no names yet. --symbols finds them in the program's binaries and libraries.".into());
    }
    hints
}

pub fn of_counts(report: &Report) -> Option<String> {
    let settings = &report.settings;
    let would_tell =
        !report.pipelines.is_empty() && settings.counts.is_none() && !settings.anonymous;
    would_tell.then(|| {
        "A capture with --counts says which lines of each shader run most, and what bounds it."
            .into()
    })
}

fn of_names(context: &Context, pipelines: &[PipelineReport]) -> Vec<String> {
    let is_named = |it: &PipelineReport| it.title_source <= TitleSource::ModuleName;
    if pipelines.is_empty() || pipelines.iter().any(is_named) {
        return Vec::new();
    }
    let has_engine = |engine: &str| {
        let applications = context.devices.values().map(|device| &device.application);
        let mut names = applications.flat_map(|it| [&it.engine, &it.name]);
        names.any(|name| name.to_lowercase().starts_with(engine))
    };
    let switches = SWITCHES.iter().filter(|(engine, _)| has_engine(engine));
    switches
        .map(|(_, switch)| format!("No pipeline has a debug name. {switch}"))
        .collect()
}

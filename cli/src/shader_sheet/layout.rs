//! Lays out one pipeline for the terminal.

use super::code::{Form, StageCode};
use super::{Document, counts_layout, heat};
use crate::output::terminal::{Column, FAINT, PLAIN, Row, STRONG, Screen};
use crate::output::text::short_duration;
use crate::output::text::{count, counted, duration};
use serde_json::Value;
use tickline_analysis::driver_figures::{Figures, Topic};
use tickline_analysis::report::{PipelineReport, Report, ShaderReport};
use tickline_analysis::units::share;

pub fn write(screen: &mut Screen, report: &Report, document: &Document<'_>) {
    let pipeline = document.pipeline;
    screen.line(&pipeline.title, STRONG);
    let kind = pipeline.kind.replace('_', "-");
    screen.line(
        &format!("The {kind} pipeline {} of {}", pipeline.id, report.program),
        FAINT,
    );
    screen.warnings(&report.warnings);
    write_body(screen, report, document);
}

pub fn write_body(screen: &mut Screen, report: &Report, document: &Document<'_>) {
    let pipeline = document.pipeline;
    if let Some((counts, heat)) = pipeline.counts.as_ref().zip(document.heat) {
        counts_layout::write_answer(screen, counts, heat);
    }
    write_times(screen, report, pipeline);
    write_places_and_statistics(screen, pipeline);
    write_stages(screen.gap(), document);
    write_figures(screen, pipeline);
    let listings = document
        .heat
        .filter(|_| document.shows_code)
        .map(heat::annotated)
        .unwrap_or_default();
    listings
        .iter()
        .for_each(|it| counts_layout::write_listing(screen, it));
    let has_listing = |code: &StageCode| {
        document
            .heat
            .is_some_and(|heat| heat.listings.iter().any(|it| it.stage == code.stage))
    };
    for code in document
        .code
        .iter()
        .filter(|it| document.shows_code && !has_listing(it))
    {
        write_code(screen.gap(), code);
    }
    for listing in document.disassembly.iter().flatten() {
        screen
            .gap()
            .line(&format!("{}: {}", listing.executable, listing.name), STRONG);
        screen.code(&listing.text);
    }
    if !document.notes.is_empty() {
        screen.gap();
    }
    for note in &document.notes {
        screen.line(note, FAINT);
    }
}

/// A field that has no facts is left out.
fn write_facts(screen: &mut Screen, name: &str, facts: impl IntoIterator<Item = Option<String>>) {
    let facts = Vec::from_iter(facts.into_iter().flatten());
    if !facts.is_empty() {
        screen.field(name, &facts.join(", "));
    }
}

fn write_times(screen: &mut Screen, report: &Report, pipeline: &PipelineReport) {
    let cost = &pipeline.cost;
    let usual = cost.usual.as_ref();
    let about = |is_estimated: bool| if is_estimated { "~" } else { "" };
    let usual_mark = about(usual.is_some_and(|it| it.interval_ns.is_some()));
    let mark = about(cost.estimated_total_ns.is_some());
    let time = |ns: Option<u64>, what: &str| Some(format!("{mark}{} {what}", duration(ns?)));
    let unit = report.account.terms.one();
    write_facts(
        screen,
        "GPU time",
        [
            cost.per_frame_ns
                .map(|ns| format!("{usual_mark}{} in a usual {unit}", duration(ns))),
            cost.usual_share()
                .map(|it| format!("{usual_mark}{} of the GPU's time", share(it))),
            time(cost.parts.map(|it| it.programs_ns()), "in all")
                .or(Some("unknown, since no call was timed".into())),
        ],
    );
    let draws = pipeline.single_draws.filter(|&draws| draws != cost.calls);
    write_facts(
        screen,
        "Calls",
        [
            Some(count(cost.calls)),
            draws.map(|draws| format!("holding {}", counted(draws, "draw", "draws"))),
            (cost.timed_calls < cost.calls)
                .then(|| format!("{} of them timed", count(cost.timed_calls))),
        ],
    );
    write_facts(
        screen,
        "Each call",
        [
            time(cost.median_ns, "median"),
            time(cost.p95_ns, "p95"),
            usual
                .map_or(cost.ns_per_invocation, |it| it.ns_per_invocation)
                .map(|ns| format!("{mark}{} per invocation", short_duration(ns))),
        ],
    );
    let in_frame = |frame| format!("in frame {frame}");
    write_facts(
        screen,
        "First call",
        [
            pipeline.first_call_ns.map(duration),
            Some(in_frame(pipeline.first_frame)),
        ],
    );
    write_facts(
        screen,
        "Worst call",
        [
            cost.worst_ns.map(duration),
            pipeline.worst_frame.map(in_frame),
            (pipeline.first_call_ns > cost.worst_ns).then(|| "not counting the first".into()),
        ],
    );
    let cache = |hit| {
        if hit {
            "found in the program's pipeline cache"
        } else {
            "not in the program's pipeline cache, though the driver's own may have had it"
        }
    };
    write_facts(
        screen,
        "Compile",
        [
            pipeline.compile_ns.map(duration),
            pipeline
                .compile_blocked
                .then(|| "mostly while the GPU was busy, so it may have waited for that".into()),
            pipeline.cache_hit.map(|hit| cache(hit).into()),
        ],
    );
}

fn write_places_and_statistics(screen: &mut Screen, pipeline: &PipelineReport) {
    if pipeline.places.iter().any(|it| !it.place.is_empty()) {
        let rows = pipeline.places.iter().map(|it| {
            let name = if it.place.is_empty() {
                "(no pass or label)"
            } else {
                &it.place
            };
            let mark = if it.estimated_total_ns.is_some() {
                "~"
            } else {
                ""
            };
            let times = [it.per_frame_ns, it.estimated_total_ns.or(it.total_ns)];
            let times = times.map(|ns| Some(format!("{mark}{}", duration(ns?))));
            Row::new(name, times.into_iter().chain([Some(count(it.calls))]))
        });
        let columns = [
            Column::new("usually", 0),
            Column::new("in all", 0),
            Column::new("calls", 1),
        ];
        screen.table("Ran in", &columns, &Vec::from_iter(rows));
    }
    let cost = &pipeline.cost;
    let is_sampled = cost.counted_calls < cost.calls;
    let mark = if is_sampled { "~" } else { "" };
    let counted = cost.statistics.iter().filter(|&(_, &sum)| sum > 0);
    let rows = counted.map(|(counter, &sum)| {
        let per_call = sum
            .saturating_add(cost.counted_calls / 2)
            .checked_div(cost.counted_calls);
        Row::new(
            &counter.key().replace('_', " "),
            [
                per_call.map(|it| format!("{mark}{}", count(it))),
                Some(count(sum)),
            ],
        )
    });
    let columns = [
        Column::new("per call", 0),
        Column::new(
            if is_sampled {
                "in those counted"
            } else {
                "in all"
            },
            1,
        ),
    ];
    screen.table("Statistic", &columns, &Vec::from_iter(rows));
}

fn write_stages(screen: &mut Screen, Document { pipeline, code, .. }: &Document<'_>) {
    if pipeline.shaders.is_empty() {
        write_facts(screen, "Stages", pipeline.stages.iter().cloned().map(Some));
    }
    for shader in &pipeline.shaders {
        screen.field("Stage", &describe(shader));
        let code = code.iter().find(|it| it.hash == shader.shader.hash);
        let constants = shader.shader.constants.iter().map(|(id, value)| {
            let name = code.and_then(|code| code.constant_names.get(&id.parse().ok()?));
            Some(match name {
                Some(name) => format!("{name} ({id}) = {}", plain(value)),
                None => format!("{id} = {}", plain(value)),
            })
        });
        write_facts(screen, "  constants", constants);
    }
    write_facts(
        screen,
        "Workgroup",
        [pipeline
            .workgroup_size
            .map(|[x, y, z]| format!("{x}x{y}x{z}"))],
    );
    write_facts(
        screen,
        "Targets",
        pipeline.targets.iter().cloned().map(Some),
    );
    let (dynamic, fixed): (Vec<_>, Vec<_>) =
        pipeline.state.iter().partition(|(_, it)| *it == "dynamic");
    for (index, (name, value)) in fixed.into_iter().enumerate() {
        let state = format!("{}: {}", name.replace('_', " "), plain(value));
        screen.field(if index == 0 { "State" } else { "" }, &state);
    }
    write_facts(
        screen,
        "Dynamic",
        dynamic
            .into_iter()
            .map(|(name, _)| Some(name.replace('_', " "))),
    );
}

fn describe(ShaderReport { shader, origin, .. }: &ShaderReport) -> String {
    let mut facts = vec![shader.stage.replace('_', " ")];
    facts.extend(shader.name.as_ref().map(|name| format!("named {name}")));
    facts.extend(
        shader
            .source
            .as_ref()
            .map(|source| format!("from {source}")),
    );
    facts.extend(origin.as_ref().map(|origin| {
        let place = match &origin.symbol {
            Some(symbol) => format!("the array {symbol} in {}", origin.file),
            None => format!("the file {}", origin.file),
        };
        match origin.others {
            0 => place,
            others => format!(
                "{place} (or {} with the same code)",
                counted(others.into(), "other", "others")
            ),
        }
    }));
    facts.extend(shader.replaced.then(|| "put in by --replace".into()));
    facts.push(format!("entry point {}", shader.entry_point));
    facts.extend((shader.required_subgroup_size).map(|size| format!("subgroups of {size}")));
    facts.push(format!("module {}", shader.hash));
    facts.join(", ")
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(values) => Vec::from_iter(values.iter().map(plain)).join(", "),
        other => other.to_string(),
    }
}

fn write_figures(screen: &mut Screen, pipeline: &PipelineReport) {
    for (executable, figures) in &pipeline.shader_statistics {
        let figures = Figures(figures);
        let shown = figures.by_topic().into_iter();
        let rows = shown.map(|(topic, name, value)| Row {
            style: if topic == Topic::Other { FAINT } else { PLAIN },
            ..Row::new(
                name,
                [Some(value.as_u64().map_or_else(|| plain(value), count))],
            )
        });
        screen.table(
            &format!("The driver's {executable}"),
            &[Column::new("", 0)],
            &Vec::from_iter(rows),
        );
        if let Some(remark) = figures.remark() {
            screen.line(&remark, FAINT);
        }
    }
}

fn write_code(screen: &mut Screen, code: &StageCode) {
    let stage = code.stage.replace('_', " ");
    if let Some(failure) = &code.failure {
        let advice = "--spirv writes it for other tools.";
        screen.line(
            &format!(
                "The {stage} shader could not be decompiled: {}. {advice}",
                failure.trim_end_matches('.')
            ),
            FAINT,
        );
    }
    for file in &code.files {
        let heading = match code.form {
            Form::Source => format!("The {stage} shader's source {}", file.path),
            Form::Decompiled => format!("The {stage} shader, decompiled by SPIRV-Cross"),
        };
        screen.gap().line(heading.trim_end(), STRONG);
        screen.code(&file.text);
    }
}

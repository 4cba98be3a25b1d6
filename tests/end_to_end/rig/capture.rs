//! A capture, read whole, in a form that is easy to make assertions on.

use super::Bench;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use tickline_capture::format::chunk;
use tickline_capture::model::{
    Batch, Category, Counter, CpuSpan, Interval, Lane, Reason, Submission,
};
use tickline_capture::read::{self, Context, Event};
use tickline_shaders::Counts;
use tickline_synthetic::Laws;

/// A GPU span.
#[derive(Clone, Debug)]
pub struct Seen {
    /// An index into the capture's batches.
    pub batch: usize,
    pub category: Category,
    pub name: String,
    pub pipeline: String,
    pub lane: Lane,
    pub time: Result<Interval, Reason>,
    pub inexact: bool,
    pub count: u32,
    pub statistics: BTreeMap<Counter, u64>,
    pub detail: Value,
}

pub struct Capture {
    pub file: String,
    /// From `tickline report --json`.
    pub report: Value,
    pub batches: Vec<Batch>,
    pub spans: Vec<Seen>,
    pub cpu: Vec<CpuSpan>,
}

impl Capture {
    /// Checks what must hold of every capture.
    pub fn read(bench: &Bench, file: &str) -> Self {
        let report = bench.json(&format!("tickline report --json {file}"));
        let mut capture = Self {
            file: file.into(),
            report,
            batches: Vec::new(),
            spans: Vec::new(),
            cpu: Vec::new(),
        };
        let mut lanes = HashMap::<_, Vec<Interval>>::new();
        let bytes = std::fs::read(bench.path(file)).unwrap();
        let mut gather = |context: &Context, event: Event<'_>| match event {
            Event::Submission(submission) | Event::OpenLabels(submission) => {
                capture.batches.extend(
                    matches!(event, Event::Submission(_)).then(|| submission.batch.clone()),
                );
                capture.add_spans(context, submission);
                for (span, time) in submission
                    .spans
                    .iter()
                    .filter_map(|span| Some((span, span.time.ok()?)))
                {
                    lanes
                        .entry((submission.device, submission.batch.queue, span.lane))
                        .or_default()
                        .push(time);
                }
            }
            Event::Cpu(span) => capture.cpu.push(span),
            _ => {}
        };
        let mut laws = Laws::default();
        let visit = |context: &Context, event: Event<'_>| {
            gather(context, event);
            laws.add(context, event);
        };
        let (context, ending) = read::read_all(&bytes[..], visit).unwrap();
        laws.check(&context, &ending);
        lanes.into_values().for_each(assert_nested);
        capture
    }

    fn add_spans(&mut self, context: &Context, submission: &Submission) {
        self.spans.extend(submission.spans.iter().map(|span| {
            Seen {
                batch: self.batches.len() - 1,
                category: span.category,
                name: context.span_name(span).into(),
                pipeline: context
                    .pipeline(submission.device, span.pipeline)
                    .map(|pipeline| pipeline.name_or_id().into())
                    .unwrap_or_default(),
                lane: span.lane,
                time: span.time,
                inexact: span.inexact,
                count: span.count,
                statistics: submission
                    .statistics(span)
                    .into_iter()
                    .flat_map(|statistics| statistics.iter())
                    .collect(),
                detail: span
                    .detail
                    .as_ref()
                    .map_or(Value::Null, |detail| detail.to_json()),
            }
        }));
    }

    pub fn executed(&self) -> Counts {
        serde_json::from_value(self.report["totals"].clone()).unwrap()
    }

    pub fn frames(&self) -> u64 {
        self.report["frames"]["count"].as_u64().unwrap()
    }

    pub fn of(&self, category: Category) -> Vec<&Seen> {
        self.spans
            .iter()
            .filter(|span| span.category == category)
            .collect()
    }

    pub fn named(&self, name: &str) -> Vec<&Seen> {
        self.spans
            .iter()
            .filter(|span| span.name == name || span.pipeline == name)
            .collect()
    }

    /// One counter of each span with that name or pipeline.
    pub fn counters(&self, name: &str, counter: Counter) -> Vec<Option<u64>> {
        self.named(name)
            .iter()
            .map(|span| span.statistics.get(&counter).copied())
            .collect()
    }

    #[track_caller]
    pub fn pipeline(&self, name: &str) -> &Value {
        let pipelines = self.report["pipelines"].as_array().unwrap();
        pipelines
            .iter()
            .find(|pipeline| pipeline["name"] == name)
            .unwrap_or_else(|| panic!("no {name} in {pipelines:#?}"))
    }

    /// Returns all its records as they are before compression.
    pub fn decoded(&self, bench: &Bench) -> Vec<u8> {
        let bytes = std::fs::read(bench.path(&self.file)).unwrap();
        let mut rest = &bytes[chunk::FILE_HEADER_BYTES..];
        let mut all = Vec::new();
        let mut records = Vec::new();
        while let Some(length) = chunk::decode(rest, &mut records).unwrap() {
            all.extend(&records);
            rest = &rest[length..];
        }
        all
    }

    /// Returns the SPIR-V that it keeps.
    pub fn modules(&self, bench: &Bench) -> Vec<Vec<u8>> {
        let bytes = std::fs::read(bench.path(&self.file)).unwrap();
        let mut modules = Vec::new();
        let visit = |_: &Context, event: Event<'_>| {
            if let Event::Code(code) = event
                && tickline_spirv::is_spirv(code.bytes)
            {
                modules.push(code.bytes.to_vec());
            }
        };
        read::read_all(&bytes[..], visit).unwrap();
        modules
    }

    /// These are sorted, since the report has them by cost.
    pub fn titles(&self) -> Vec<String> {
        titles_in(&self.report)
    }

    pub fn warnings(&self) -> String {
        self.report["warnings"].to_string()
    }

    /// The report's `untimed` or `uncounted`, as an object from reasons to counts.
    pub fn unmeasured(&self, list: &str) -> Value {
        self.report[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| (row["reason"].as_str().unwrap(), row["commands"].clone()))
            .collect()
    }

    /// Exactly these commands lack a time and statistics, and a warning gives each reason.
    #[track_caller]
    pub fn assert_unmeasured(&self, untimed: Value, uncounted: Value) -> &Self {
        assert_eq!(
            (&self.unmeasured("untimed"), &self.unmeasured("uncounted")),
            (&untimed, &uncounted)
        );
        for reason in Reason::ALL.iter().filter(|reason| {
            untimed
                .get(reason.key())
                .or(uncounted.get(reason.key()))
                .is_some()
        }) {
            assert_eq!(
                self.warnings().contains(reason.explanation()),
                !reason.is_by_request(),
                "{reason:?}"
            );
        }
        self
    }

    /// This is for a program whose memory is in order.
    #[track_caller]
    pub fn assert_memory_raises_nothing(&self) {
        assert!(self.report["memory"]["resources"][0]["bytes"].as_u64() > Some(0));
        for finding in self.report["findings"].as_array().unwrap() {
            let kind = finding["kind"].as_str().unwrap();
            assert!(
                !["placement", "memory_budget", "memory_growth"].contains(&kind),
                "{finding:#}"
            );
        }
    }

    #[track_caller]
    pub fn assert_all_measured(&self) -> &Self {
        assert!(self.of(Category::Pass).iter().all(|pass| pass.time.is_ok()));
        self.assert_unmeasured(json!({}), json!({}))
    }
}

impl Seen {
    #[track_caller]
    pub fn interval(&self) -> Interval {
        self.time
            .unwrap_or_else(|reason| panic!("{} has no time: {reason:?}", self.name))
    }

    pub fn encloses(&self, inner: &Self) -> bool {
        self.interval().start_ns <= inner.interval().start_ns
            && inner.interval().end_ns <= self.interval().end_ns
    }
}

/// Returns the sorted titles of the pipelines in a report or a comparison.
pub fn titles_in(document: &Value) -> Vec<String> {
    let rows = document["pipelines"].as_array().unwrap().iter();
    let mut titles = Vec::from_iter(rows.map(|row| row["title"].as_str().unwrap().to_owned()));
    titles.sort();
    titles
}

fn assert_nested(mut lane: Vec<Interval>) {
    lane.sort_by_key(|time| (time.start_ns, std::cmp::Reverse(time.end_ns)));
    let mut open: Vec<Interval> = Vec::new();
    for time in lane {
        open.retain(|outer| outer.end_ns > time.start_ns);
        assert!(
            open.last().is_none_or(|outer| time.end_ns <= outer.end_ns),
            "{time:?} crosses {:?}",
            open.last()
        );
        open.push(time);
    }
}

//! A row for each span, for CSV and Parquet. Each row names its source, so that many captures can
//! be queried as one.

use super::Export;
use super::groups::{Groups, TableFormat};
use super::row::Row;
use crate::index::Index;
use crate::latest_pipeline::LatestPipeline;
use crate::nesting::Nesting;
use crate::passes::PassNames;
use crate::report::join_place;
use crate::rhythm::Rhythm;
use rustc_hash::FxHashMap;
use std::io;
use std::sync::Arc;
use tickline_capture::model::{Category, Submission};
use tickline_capture::read::{Context, Ending, Event};
use tickline_capture::timeline::Sieve;

const MOST_AWAITING: usize = 1 << 18;

#[derive(Clone, Default)]
struct Surroundings {
    labels: Option<Arc<str>>,
    pass: Option<Arc<str>>,
}

pub struct Table<F: TableFormat> {
    capture: String,
    sieve: Sieve,
    groups: Groups<F>,
    nesting: Nesting<Surroundings>,
    pass_names: PassNames,
    rhythm: Rhythm,
    first_calls: FirstCalls,
    /// The first CPU spans and frames may be in the file before their device is.
    awaiting_device: Vec<Event<'static>>,
}

/// For each pipeline's id, the frame of its first call until that has come.
struct FirstCalls(FxHashMap<String, Option<u64>>);

impl FirstCalls {
    fn take(&mut self, id: &str, frame: u64) -> bool {
        match self.0.get_mut(id) {
            Some(first) => first.take() == Some(frame),
            None => self.0.insert(id.into(), None).is_none(),
        }
    }
}

impl<F: TableFormat> Table<F> {
    pub fn new(capture: &str, index: Option<&Index>, sieve: Sieve, format: F) -> Self {
        let (nesting, awaiting_device) = Default::default();
        let pipelines = index.into_iter().flat_map(|it| &it.report.pipelines);
        Self {
            capture: capture.into(),
            sieve,
            groups: Groups::new(format),
            nesting,
            pass_names: index.map(|it| it.pass_names.clone()).unwrap_or_default(),
            rhythm: index.map(|it| it.whole().rhythm).unwrap_or_default(),
            first_calls: FirstCalls(
                pipelines
                    .map(|it| (it.id.clone(), Some(it.first_frame)))
                    .collect(),
            ),
            awaiting_device,
        }
    }

    fn gpu_rows(&mut self, context: &Context, submission: &Submission) -> io::Result<()> {
        let device = context.devices.get(&submission.device);
        let driver = device.map(|device| device.driver());
        let track = context.queue_title(submission.device, submission.batch.queue);
        let frame = submission.batch.frame;
        let iteration = self.rhythm.iteration_of(frame);
        let mut latest = LatestPipeline::new(context, submission);
        for (index, span) in submission.spans.iter().enumerate() {
            let around = self
                .nesting
                .around(index, span)
                .cloned()
                .unwrap_or_default();
            let name = self.pass_names.of_span(context, submission, index);
            if span.category == Category::Pass {
                self.nesting.enter(
                    index,
                    span,
                    Surroundings {
                        pass: Some(name.into()),
                        ..around.clone()
                    },
                );
            } else if span.category == Category::Label {
                let labels =
                    Some(join_place(around.labels.as_deref().unwrap_or_default(), name).into());
                self.nesting.enter(
                    index,
                    span,
                    Surroundings {
                        labels,
                        ..around.clone()
                    },
                );
            }
            let starts_run = latest.move_to(span);
            let pipeline = latest.pipeline;
            let is_first_call =
                pipeline.map(|it| starts_run && self.first_calls.take(&it.id, frame));
            if span.time.is_ok_and(|time| !self.sieve.keeps(time)) {
                continue;
            }
            // An indirect dispatch, and a run that was only counted, have no arguments.
            let has_groups = span.category == Category::Dispatch && span.arguments != [0; 3];
            let mut row = Row {
                device: device.map(|device| device.name.as_str()),
                driver: driver.as_deref(),
                frame: Some(frame),
                iteration,
                groups: has_groups.then_some(span.arguments),
                workgroup_size: pipeline.and_then(|it| it.workgroup_size),
                is_first_call,
                track: Some(&track),
                category: Some(span.category.key()),
                name: Some(name),
                labels: around.labels.as_deref(),
                pass: around.pass.as_deref(),
                pipeline: pipeline.map(|pipeline| pipeline.name_or_id()),
                title: latest.title,
                draws: (span.category == Category::Draw).then_some(span.held.into()),
                pipeline_id: pipeline.map(|pipeline| pipeline.id.as_str()),
                time: span.time.ok(),
                untimed: span.time.err().map(|reason| reason.key()),
                commands: (!span.category.is_scope()).then_some(span.count.into()),
                ..Row::of(&self.capture, context)
            };
            for (counter, value) in submission
                .statistics(span)
                .into_iter()
                .flat_map(|statistics| statistics.iter())
            {
                row.statistics[counter as usize] = Some(value);
            }
            self.groups.add(&row)?;
        }
        Ok(())
    }

    fn catch_up(&mut self, context: &Context) -> io::Result<()> {
        std::mem::take(&mut self.awaiting_device)
            .into_iter()
            .try_for_each(|event| self.rows(context, event))
    }

    fn rows(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        let (category, name, time, frame, track) = match event {
            Event::Submission(work) | Event::OpenLabels(work) => {
                return self.gpu_rows(context, work);
            }
            Event::Cpu(span) if self.sieve.keeps(span.time()) => {
                let track = format!("{} {}", context.thread_name(span.thread), span.thread);
                ("cpu", span.activity.key(), span.time(), None, Some(track))
            }
            Event::Frame(frame) => (
                "frame",
                frame.ended_by.key(),
                frame.time(),
                Some(frame.index),
                None,
            ),
            _ => return Ok(()),
        };
        // Nearly every program has one device, and frames are compared by its driver too.
        let device = context.devices.values().next_back();
        let driver = device.map(|device| device.driver());
        let row = Row {
            device: device.map(|device| device.name.as_str()),
            driver: driver.as_deref(),
            frame,
            iteration: frame.and_then(|it| self.rhythm.iteration_of(it)),
            track: track.as_deref(),
            category: Some(category),
            name: Some(name),
            time: Some(time),
            ..Row::of(&self.capture, context)
        };
        self.groups.add(&row)
    }
}

impl<F: TableFormat> Export for Table<F> {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        let waits = context.devices.is_empty() && self.awaiting_device.len() < MOST_AWAITING;
        match event {
            Event::Cpu(span) if waits => self.awaiting_device.push(Event::Cpu(span)),
            Event::Frame(frame) if waits => self.awaiting_device.push(Event::Frame(frame)),
            _ => {
                return self
                    .catch_up(context)
                    .and_then(|()| self.rows(context, event));
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, context: &Context, _: &Ending) -> io::Result<Sieve> {
        self.catch_up(context)?;
        self.groups.finish().map(|()| self.sieve)
    }
}

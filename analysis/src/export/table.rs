//! A row for each span, for CSV and Parquet. Each row names its source, so that many captures can
//! be queried as one.

use super::Export;
use crate::index::Index;
use crate::nesting::Nesting;
use crate::passes::PassNames;
use crate::report::join_place;
use crate::rhythm::Rhythm;
use rustc_hash::FxHashMap;
use std::io;
use std::rc::Rc;
use tickline_capture::model::{Category, Counter, Interval, Submission};
use tickline_capture::read::{Context, Ending, Event};
use tickline_capture::timeline::Sieve;

const MOST_AWAITING: usize = 1 << 18;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(Option<&'a str>),
    Number(Option<u64>),
}

pub trait Sink {
    fn row(&mut self, row: &Row<'_>) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}

/// Their names, each with an empty cell of its type.
pub fn columns() -> Vec<(&'static str, Cell<'static>)> {
    let mut columns = Vec::new();
    Row::default().for_each_cell(|name, cell| columns.push((name, cell)));
    columns
}

#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    capture: Option<&'a str>,
    program: Option<&'a str>,
    started: Option<&'a str>,
    note: Option<&'a str>,
    device: Option<&'a str>,
    driver: Option<&'a str>,
    frame: Option<u64>,
    track: Option<&'a str>,
    category: Option<&'a str>,
    name: Option<&'a str>,
    labels: Option<&'a str>,
    pass: Option<&'a str>,
    pipeline: Option<&'a str>,
    pipeline_id: Option<&'a str>,
    title: Option<&'a str>,
    draws: Option<u64>,
    time: Option<Interval>,
    untimed: Option<&'a str>,
    commands: Option<u64>,
    iteration: Option<u64>,
    groups: Option<[u32; 3]>,
    workgroup_size: Option<[u32; 3]>,
    is_first_call: Option<bool>,
    statistics: [Option<u64>; Counter::ALL.len()],
}

impl<'a> Row<'a> {
    fn of(capture: &'a str, context: &'a Context) -> Self {
        let process = &context.process;
        let program = Some(process.program.as_str());
        let started = Some(process.started.as_str());
        Self {
            capture: Some(capture),
            program,
            started,
            note: process.note.as_deref(),
            ..Self::default()
        }
    }

    /// Visits them in the order of the columns, each with its column's name.
    #[inline(always)]
    pub fn for_each_cell(&self, mut visit: impl FnMut(&'static str, Cell<'a>)) {
        use Cell::{Number, Text};
        visit("capture", Text(self.capture));
        visit("program", Text(self.program));
        visit("started", Text(self.started));
        visit("note", Text(self.note));
        visit("device", Text(self.device));
        visit("driver", Text(self.driver));
        visit("frame", Number(self.frame));
        visit("track", Text(self.track));
        visit("category", Text(self.category));
        visit("name", Text(self.name));
        visit("labels", Text(self.labels));
        visit("pass", Text(self.pass));
        visit("pipeline", Text(self.pipeline));
        visit("pipeline_id", Text(self.pipeline_id));
        visit("start_ns", Number(self.time.map(|time| time.start_ns)));
        visit("duration_ns", Number(self.time.map(Interval::duration_ns)));
        visit("untimed", Text(self.untimed));
        visit("commands", Number(self.commands));
        for (counter, &value) in Counter::ALL.iter().zip(&self.statistics) {
            visit(counter.key(), Number(value));
        }
        // Scripts may count on the places of the columns before these.
        let along = |size: Option<[u32; 3]>, axis: usize| Number(size.map(|it| it[axis].into()));
        visit("title", Text(self.title));
        visit("draws", Number(self.draws));
        visit("iteration", Number(self.iteration));
        visit("groups_x", along(self.groups, 0));
        visit("groups_y", along(self.groups, 1));
        visit("groups_z", along(self.groups, 2));
        visit("workgroup_x", along(self.workgroup_size, 0));
        visit("workgroup_y", along(self.workgroup_size, 1));
        visit("workgroup_z", along(self.workgroup_size, 2));
        visit("is_first_call", Number(self.is_first_call.map(u64::from)));
    }
}

#[derive(Clone, Default)]
struct Surroundings {
    labels: Option<Rc<str>>,
    pass: Option<Rc<str>>,
}

pub struct Table<S> {
    capture: String,
    sieve: Sieve,
    sink: S,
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

impl<S: Sink> Table<S> {
    pub fn new(capture: &str, index: Option<&Index>, sieve: Sieve, sink: S) -> Self {
        let (nesting, awaiting_device) = Default::default();
        let pipelines = index.into_iter().flat_map(|it| &it.report.pipelines);
        Self {
            capture: capture.into(),
            sieve,
            sink,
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
            let pipeline = context.pipeline(submission.device, span.pipeline);
            let is_first_call = pipeline.map(|it| self.first_calls.take(&it.id, frame));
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
                title: context.title(submission.device, span.pipeline),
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
            self.sink.row(&row)?;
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
        self.sink.row(&row)
    }
}

impl<S: Sink> Export for Table<S> {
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
        self.sink.finish().map(|()| self.sieve)
    }
}

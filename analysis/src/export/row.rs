//! The columns of the table of spans.

use tickline_capture::model::{Counter, Interval};
use tickline_capture::read::Context;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(Option<&'a str>),
    Number(Option<u64>),
}

/// Their names, each with an empty cell of its type.
pub fn columns() -> Vec<(&'static str, Cell<'static>)> {
    let mut columns = Vec::new();
    Row::default().for_each_cell(|name, cell| columns.push((name, cell)));
    columns
}

#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    pub capture: Option<&'a str>,
    pub program: Option<&'a str>,
    pub started: Option<&'a str>,
    pub note: Option<&'a str>,
    pub device: Option<&'a str>,
    pub driver: Option<&'a str>,
    pub frame: Option<u64>,
    pub track: Option<&'a str>,
    pub category: Option<&'a str>,
    pub name: Option<&'a str>,
    pub labels: Option<&'a str>,
    pub pass: Option<&'a str>,
    pub pipeline: Option<&'a str>,
    pub pipeline_id: Option<&'a str>,
    pub title: Option<&'a str>,
    pub draws: Option<u64>,
    pub time: Option<Interval>,
    pub untimed: Option<&'a str>,
    pub commands: Option<u64>,
    pub iteration: Option<u64>,
    pub groups: Option<[u32; 3]>,
    pub workgroup_size: Option<[u32; 3]>,
    pub is_first_call: Option<bool>,
    pub statistics: [Option<u64>; Counter::ALL.len()],
}

impl<'a> Row<'a> {
    pub fn of(capture: &'a str, context: &'a Context) -> Self {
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

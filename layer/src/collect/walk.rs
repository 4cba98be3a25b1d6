//! The one walk over a finished batch, which joins each recording's steps to their results.

use super::results::{BatchResults, Results};
use crate::record::{Recording, Step, Tag};
use crate::submit::{Execution, Pending};
use tickline_capture::clock::TickWidth;
use tickline_capture::model::Reason;

/// Visits a batch's contents in the order in which they ran. A tick is `None` where the driver
/// gave no credible one.
pub trait Visitor<'a> {
    fn open_bracket(&mut self, _tick: Option<u64>) {}

    fn close_bracket(&mut self, _tick: Option<u64>) {}

    /// A primary or a secondary begins. It may take the counters out of `results`, and must leave
    /// the ticks.
    fn begin_recording(
        &mut self,
        _recording: &'a Recording,
        _results: Result<&mut Results<'a>, Reason>,
    ) {
    }

    /// Called for each step with a timestamp in a measured recording, just before
    /// [`step`](Self::step).
    fn timestamp(&mut self, _step: &Step, _tick: Option<u64>) {}

    /// The two timestamps that the layer wrote around no work, to measure what its queries cost.
    /// The next tick that is visited ends that measurement.
    fn empty_queries(&mut self, _step: &Step, _ticks: [Option<u64>; 2]) {}

    /// A secondary's own steps follow the step that executes it.
    fn step(&mut self, _recording: &'a Recording, _step: &Step) {}

    /// Called after the bracket that the execution closes, if any.
    fn end_execution(&mut self, _execution: &Execution) {}
}

/// A batch that has finished, with all of its results.
#[derive(Clone, Copy)]
pub struct FinishedBatch<'a> {
    pub pending: &'a Pending,
    pub results: &'a BatchResults,
    /// The width of its queue's timestamps.
    pub width: TickWidth,
}

impl<'a> FinishedBatch<'a> {
    pub fn walk(self, visitor: &mut impl Visitor<'a>) {
        let mut parts = self.results.parts();
        let mut brackets = self
            .pending
            .brackets
            .as_ref()
            .and_then(|queries| Results::new(queries, parts.next()?.ok()?).ok());
        let mut bracket_tick = || brackets.as_mut()?.tick(1);
        for execution in &self.pending.executions {
            if execution.opens_bracket {
                visitor.open_bracket(bracket_tick());
            }
            walk_recording(
                &execution.recording,
                execution.unmeasured,
                &mut parts,
                visitor,
            );
            if execution.closes_bracket {
                visitor.close_bracket(bracket_tick());
            }
            visitor.end_execution(execution);
        }
    }
}

fn walk_recording<'a>(
    recording: &'a Recording,
    unmeasured: Option<Reason>,
    parts: &mut impl Iterator<Item = Result<&'a [u64], Reason>>,
    visitor: &mut impl Visitor<'a>,
) {
    let own_results = match &recording.queries {
        Some(queries) => parts
            .next()
            .unwrap_or(Err(Reason::Unavailable))
            .and_then(|words| Results::new(queries, words)),
        None => Ok(Results::default()),
    };
    let mut results = unmeasured.map_or(own_results, Err);
    visitor.begin_recording(recording, results.as_mut().map_err(|reason| *reason));

    let mut secondaries = recording.secondaries.iter();
    for step in &recording.steps {
        match &mut results {
            Ok(results) if step.stamp_slots > 0 => {
                visitor.timestamp(step, results.tick(step.stamp_slots))
            }
            Ok(results) if step.tag == Tag::EMPTY_QUERIES => {
                visitor.empty_queries(step, [results.tick(1), results.tick(1)])
            }
            _ => {}
        }
        visitor.step(recording, step);
        if step.tag == Tag::EXECUTE
            && let Some(secondary) = secondaries.next()
        {
            walk_recording(secondary, unmeasured, parts, visitor);
        }
    }
}

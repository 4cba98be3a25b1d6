//! What is kept of each row's single calls, besides their sums in the ledger.

use super::call_times::CallTimes;
use super::lines::Subject;
use super::naming::BatchNames;
use super::rows::pipeline_bit;
use tickline_capture::model::{Lane, Span, Submission};

/// Each list is in the order of its rows.
#[derive(Default)]
pub struct RowTimes {
    pub pipelines: Vec<PipelineTimes>,
    /// These are of the rows that `--by` asks for, and are there whenever those are.
    pub regrouped: Option<Vec<PipelineTimes>>,
    /// The last rows may be missing, if they only stand for places.
    pub scopes: Vec<ScopeTimes>,
}

#[derive(Default)]
pub struct PipelineTimes {
    /// A first call that was timed by itself is not among them, since it may turn out to be slow.
    pub calls: CallTimes,
    /// What the queries of its timed calls cost, if the capture says so.
    pub query_ns: Option<f64>,
    /// The last frame in which it ran.
    pub last_frame: u64,
}

#[derive(Default)]
pub struct ScopeTimes {
    pub calls: CallTimes,
    pub unclosed_calls: u64,
}

/// What a batch's row says of its pipelines.
#[derive(Clone, Copy, Default)]
pub struct BatchPipelines {
    /// Each has set its [`pipeline_bit`].
    pub bits: u32,
    /// This row had taken longest in the frame by the end of the batch.
    pub costliest: u32,
    pub costliest_ns: u64,
}

impl RowTimes {
    pub fn add(&mut self, submission: &Submission, names: &BatchNames) -> BatchPipelines {
        let mut found = BatchPipelines::default();
        let mut crossings = submission.crossings.iter();
        for (_, span, named) in names.of(submission) {
            match named.subject {
                Subject::Pipeline { row, regrouped, .. } => {
                    let in_frame_ns = add_call(&mut self.pipelines, row, submission, span);
                    found.bits |= pipeline_bit(row);
                    if in_frame_ns > found.costliest_ns {
                        (found.costliest, found.costliest_ns) = (row, in_frame_ns);
                    }
                    if let Some(rows) = &mut self.regrouped {
                        add_call(rows, regrouped, submission, span);
                    }
                }
                Subject::Scope { row, .. } => {
                    let is_unclosed = span.lane != Lane::Main
                        && crossings.next().is_some_and(|it| it.is_unclosed);
                    let times = row_among(&mut self.scopes, row);
                    if is_unclosed {
                        times.unclosed_calls += 1;
                    } else if let Ok(time) = span.time {
                        let (frame, ns) = (submission.batch.frame, time.duration_ns());
                        times.calls.add_to_frame(frame, ns);
                        times.calls.add_call(frame, ns);
                    }
                }
                Subject::Commands(_) | Subject::Draw { .. } => {}
            }
        }
        found
    }
}

#[inline(always)]
fn row_among<T: Default>(rows: &mut Vec<T>, row: u32) -> &mut T {
    if row as usize >= rows.len() {
        rows.resize_with(row as usize + 1, T::default);
    }
    &mut rows[row as usize]
}

/// Returns the row's time in the frame so far, or 0 if the command has no time.
#[inline(always)]
fn add_call(rows: &mut Vec<PipelineTimes>, row: u32, submission: &Submission, span: &Span) -> u64 {
    // Rows are made in order, each at its first call.
    let is_first_call = row as usize == rows.len();
    let times = row_among(rows, row);
    let frame = submission.batch.frame;
    times.last_frame = times.last_frame.max(frame);
    let Ok(time) = span.time else {
        return 0;
    };
    let ns = time.duration_ns();
    if submission.own_time.is_some() {
        *times.query_ns.get_or_insert(0.0) += submission.own_ns_in(span);
    }
    if span.count > 1 {
        times.calls.add_call(frame, ns / u64::from(span.count));
    } else if !(is_first_call && span.count == 1) {
        times.calls.add_call(frame, ns);
    }
    times.calls.add_to_frame(frame, ns)
}

//! Follows the costliest single draws and dispatches from frame to frame.
//!
//! Commands are the same one if they have the same place, pipeline and arguments. Each batch gives
//! the ledger only its costliest. That choice depends on nothing but the batch, so any range of
//! frames has the cells that it has in the whole capture.

use super::lines::Subject;
use super::naming::{BatchNames, NamedSpan};
use super::scopes::PlaceId;
use rustc_hash::FxHashMap;
use tickline_capture::model::{Span, SpanName, Submission};

/// A command is followed in the batches in which it has this share of the time, and is among so
/// many of the costliest.
const LEAST_SHARE: f64 = 0.002;
const MOST_IN_BATCH: usize = 48;
/// A pipeline whose arguments change in each frame must leave room for the others.
const MOST_OF_ONE_PIPELINE: u32 = 256;
const MOST_ROWS: usize = 16_384;
const BUCKET_BITS: u32 = 11;

/// One draw or dispatch, or several equal ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Draw {
    /// Its pipeline's rows, as in [`Subject::Pipeline`].
    pub pipeline: u32,
    pub regrouped: u32,
    pub place: PlaceId,
    /// An index into the process's `commands`.
    pub command: u16,
    pub arguments: [u32; 3],
}

/// A command that has been chosen: the index of its span, and its row.
#[derive(Clone, Copy)]
pub struct Followed {
    pub span: u32,
    pub row: u32,
}

#[derive(Default)]
pub struct Draws {
    pub rows: Vec<Draw>,
    by_draw: FxHashMap<Draw, u32>,
    rows_of_pipeline: FxHashMap<(u32, PlaceId), u32>,
    /// The current batch's timed commands.
    noted: Vec<Noted>,
    /// Equal commands add their times to the same bucket. So those in a light one are cheap, and
    /// need no look-up.
    buckets_ns: Vec<f64>,
    /// There is one for each bucket.
    memos: Vec<Memo>,
    candidates: Vec<Candidate>,
    /// Each is the index of a span, and that of its candidate.
    members: Vec<(u32, u32)>,
    chosen: Vec<usize>,
    /// This has only the candidates whose bucket had another before them.
    collided: FxHashMap<Call, u32>,
}

#[derive(Clone, Copy, Default)]
struct Memo {
    /// This is the position of the bucket's first candidate, unless it is left from an earlier batch.
    candidate: u32,
    /// The command that was last followed, and its row.
    followed: Option<(Call, u32)>,
}

struct Candidate {
    call: Call,
    bucket: u32,
    ns: f64,
    /// This is the index of its first span.
    span: u32,
    /// It gets this once it is chosen.
    row: Option<u32>,
}

struct Noted {
    span: u32,
    line: u32,
    bucket: u32,
}

/// A command's line, its name and its arguments.
type Call = (u32, u16, [u32; 3]);

impl Draws {
    /// Returns the batch's costliest commands.
    pub fn choose(
        &mut self,
        submission: &Submission,
        names: &BatchNames,
        gpu_ns: u64,
    ) -> Vec<Followed> {
        if self.buckets_ns.is_empty() {
            self.buckets_ns.resize(1 << BUCKET_BITS, 0.0);
            self.memos.resize(1 << BUCKET_BITS, Memo::default());
        }
        for (index, span, named) in names.of(submission) {
            if let (Subject::Pipeline { .. }, Ok(time), ..=1) =
                (named.subject, span.time, span.count)
            {
                self.note(
                    index,
                    span,
                    named.number,
                    time.duration_ns().cast_signed() as f64,
                );
            }
        }
        let least_ns = LEAST_SHARE * gpu_ns as f64;
        self.find_candidates(submission, least_ns);
        self.give_rows_to_costliest(names, least_ns);
        let mut followed = Vec::with_capacity(self.members.len());
        followed.extend(self.members.drain(..).filter_map(|(span, candidate)| {
            let row = self.candidates[candidate as usize].row?;
            Some(Followed { span, row })
        }));
        self.candidates.clear();
        followed
    }

    /// Takes a single timed command with a pipeline, by its index in the batch.
    #[inline(always)]
    fn note(&mut self, index: usize, span: &Span, line: u32, ns: f64) {
        let [first, second, third] = span.arguments;
        let mixed = first ^ second.rotate_left(11) ^ third.rotate_left(22) ^ line.rotate_left(17);
        let bucket = mixed.wrapping_mul(0x9e37_79b9) >> (u32::BITS - BUCKET_BITS);
        self.buckets_ns[bucket as usize] += ns;
        self.noted.push(Noted {
            span: index as u32,
            line,
            bucket,
        });
    }

    fn give_rows_to_costliest(&mut self, names: &BatchNames, least_ns: f64) {
        let mut chosen = std::mem::take(&mut self.chosen);
        chosen.extend((0..self.candidates.len()).filter(|&at| self.candidates[at].ns >= least_ns));
        if chosen.len() > MOST_IN_BATCH {
            let ns_of = |at: usize| self.candidates[at].ns;
            let costliest_first = |&one: &usize, &other: &usize| {
                ns_of(other).total_cmp(&ns_of(one)).then(one.cmp(&other))
            };
            chosen.select_nth_unstable_by(MOST_IN_BATCH, costliest_first);
            chosen.truncate(MOST_IN_BATCH);
            chosen.sort_unstable_by(costliest_first);
        }
        for at in chosen.drain(..) {
            let Candidate {
                call, bucket, span, ..
            } = self.candidates[at];
            self.candidates[at].row = match self.memos[bucket as usize].followed {
                Some((followed, row)) if followed == call => Some(row),
                _ => names.spans[span as usize]
                    .and_then(|named| self.row(named, call))
                    .inspect(|&row| self.memos[bucket as usize].followed = Some((call, row))),
            };
        }
        self.chosen = chosen;
    }

    /// Adds up the equal commands in the heavy buckets.
    fn find_candidates(&mut self, submission: &Submission, least_ns: f64) {
        for noted in &self.noted {
            let bucket = noted.bucket;
            if self.buckets_ns[bucket as usize] < least_ns {
                continue;
            }
            let span = &submission.spans[noted.span as usize];
            let (&SpanName::Command(command), Ok(time)) = (&span.name, span.time) else {
                continue;
            };
            let call = (noted.line, command, span.arguments);
            let first = &mut self.memos[bucket as usize].candidate;
            let next = self.candidates.len() as u32;
            let candidate = match self.candidates.get(*first as usize) {
                Some(it) if it.call == call => *first,
                Some(it) if it.bucket == bucket => *self.collided.entry(call).or_insert(next),
                _ => {
                    *first = next;
                    next
                }
            };
            if candidate == next {
                self.candidates.push(Candidate {
                    call,
                    bucket,
                    ns: 0.0,
                    span: noted.span,
                    row: None,
                });
            }
            self.candidates[candidate as usize].ns += time.duration_ns().cast_signed() as f64;
            self.members.push((noted.span, candidate));
        }
        self.collided.clear();
        for noted in self.noted.drain(..) {
            self.buckets_ns[noted.bucket as usize] = 0.0;
        }
    }

    /// Returns `None` for a new command that there is no room for.
    fn row(&mut self, named: NamedSpan, (_, command, arguments): Call) -> Option<u32> {
        let Subject::Pipeline { row, regrouped, .. } = named.subject else {
            return None;
        };
        let draw = Draw {
            pipeline: row,
            regrouped,
            place: named.place,
            command,
            arguments,
        };
        if let Some(&row) = self.by_draw.get(&draw) {
            return Some(row);
        }
        let siblings = self
            .rows_of_pipeline
            .entry((draw.pipeline, draw.place))
            .or_default();
        if *siblings == MOST_OF_ONE_PIPELINE || self.rows.len() == MOST_ROWS {
            return None;
        }
        *siblings += 1;
        self.by_draw.insert(draw, self.rows.len() as u32);
        self.rows.push(draw);
        Some(self.rows.len() as u32 - 1)
    }
}

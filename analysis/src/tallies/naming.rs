//! Decides which row, place and line each span belongs to. The later stages only add up by those numbers.

use super::enclosures::Enclosures;
use super::lines::{Line, LineNumbers, Subject};
use super::pipelines::Pipelines;
use super::scopes::{PlaceId, Scopes};
use crate::passes::Scope;
use rustc_hash::FxHashMap;
use tickline_capture::model::{Category, Lane, Span, Submission};
use tickline_capture::read::Context;

#[derive(Default)]
pub struct Naming {
    pub pipelines: Pipelines,
    /// The rows that `--by` asks for. Findings still go by pipeline.
    pub regrouped: Option<Pipelines>,
    pub scopes: Scopes,
    lines: LineNumbers,
    /// For each row of a pipeline, what its latest call was, which the next one nearly always shares.
    latest_calls: Vec<Option<LatestCall>>,
    /// By device and queue, the frame of the latest outermost scope, and the place inside that.
    latest_scopes: FxHashMap<(u32, u32), (u64, PlaceId)>,
    nesting: Nesting,
}

pub struct BatchNames {
    /// There is one for each span. That of a command buffer is `None`.
    pub spans: Vec<Option<NamedSpan>>,
    /// These have the next numbers after those of the earlier batches.
    pub new_lines: Vec<Line>,
}

#[derive(Clone, Copy)]
pub struct NamedSpan {
    /// This is its line's number among those that have been named. The ledger has numbers of its own.
    pub number: u32,
    /// These two repeat the line's.
    pub subject: Subject,
    pub place: PlaceId,
}

/// The scopes around a span, as in a [`Line`].
#[derive(Clone, Copy, Default, PartialEq)]
struct Around {
    place: PlaceId,
    holder: PlaceId,
    after: PlaceId,
}

#[derive(Clone, Copy)]
struct LatestCall {
    around: Around,
    regrouped: u32,
    line: u32,
}

/// Where the walk through a batch has got to.
#[derive(Default)]
struct Nesting {
    innermost: Level,
    /// With the outermost first.
    outer: Vec<Level>,
}

#[derive(Clone, Copy, Default)]
struct Level {
    around: Around,
    /// This is the index of its last span.
    last_inside: usize,
}

impl Nesting {
    /// Leaves the scopes that end before the span with that index.
    #[inline(always)]
    fn move_to(&mut self, index: usize) {
        while index > self.innermost.last_inside
            && let Some(outer) = self.outer.pop()
        {
            self.innermost = outer;
        }
    }

    fn outermost(&mut self) -> &mut Around {
        &mut self.outer.first_mut().unwrap_or(&mut self.innermost).around
    }
}

impl Naming {
    pub fn note_batch(&mut self, submission: &Submission) {
        let tables = std::iter::once(&mut self.pipelines).chain(&mut self.regrouped);
        tables.for_each(|table| table.note_batch(submission));
    }

    pub fn name(&mut self, context: &Context, submission: &Submission) -> BatchNames {
        let known_lines = self.lines.lines.len();
        let batch = &submission.batch;
        let queue = (submission.device, batch.queue);
        let mut latest_scope = self.latest_scopes.get(&queue).copied().unwrap_or_default();
        self.nesting.outer.clear();
        self.nesting.innermost = Level {
            around: Around {
                after: latest_scope.1.filter(|_| latest_scope.0 == batch.frame),
                ..Around::default()
            },
            last_inside: usize::MAX,
        };
        let mut enclosures = Enclosures::new(submission);
        let mut spans = vec![None; submission.spans.len()];
        for (index, (span, named)) in submission.spans.iter().zip(&mut spans).enumerate() {
            if enclosures.changes_at(index) {
                self.nesting.outermost().place =
                    enclosures.move_to(index, context, &mut self.scopes);
            }
            self.nesting.move_to(index);
            match span.category {
                Category::CommandBuffer => {}
                Category::Pass | Category::Label => {
                    *named = Some(self.name_scope(context, submission, index, &mut latest_scope))
                }
                _ => self.name_command(context, submission, span, named),
            }
        }
        self.latest_scopes.insert(queue, latest_scope);
        BatchNames {
            spans,
            new_lines: self.lines.lines[known_lines..].into(),
        }
    }

    #[inline(always)]
    fn name_scope(
        &mut self,
        context: &Context,
        submission: &Submission,
        index: usize,
        latest_scope: &mut (u64, PlaceId),
    ) -> NamedSpan {
        let span = &submission.spans[index];
        let nests = span.lane == Lane::Main;
        let mut level = self.nesting.innermost;
        let around = if nests {
            level.around
        } else {
            Around::default()
        };
        let scope = Scope::of_span(submission, index);
        let row = self.scopes.row(context, submission, scope, around.place);
        let is_holder = nests && span.time.is_ok() && !span.inexact;
        if nests {
            let place = self.scopes.rows[row as usize].inside;
            if around.place.is_none() {
                *latest_scope = (submission.batch.frame, place);
                level.around.after = place;
            }
            self.nesting.outer.push(level);
            self.nesting.innermost = Level {
                around: Around {
                    place,
                    holder: if is_holder { place } else { around.holder },
                    after: None,
                },
                last_inside: index + span.inner as usize,
            };
        }
        self.named(Subject::Scope { row, is_holder }, around)
    }

    /// Returned, the result would be built on the stack and copied. That stalls on its narrow fields, and doubles
    /// this stage's time.
    #[inline(always)]
    fn name_command(
        &mut self,
        context: &Context,
        submission: &Submission,
        span: &Span,
        out: &mut Option<NamedSpan>,
    ) {
        let around = self.nesting.innermost.around;
        let Some(row) = self.pipelines.row(context, submission, span, around.place) else {
            *out = Some(self.named(Subject::Commands(span.category), around));
            return;
        };
        let regrouped = (self.regrouped.as_mut())
            .and_then(|it| it.row(context, submission, span, around.place))
            .unwrap_or(row);
        let subject = |is_first_call| Subject::Pipeline {
            row,
            regrouped,
            is_first_call,
        };
        let (line, is_first_call) = match self.latest_calls.get(row as usize) {
            Some(Some(latest)) if latest.around == around && latest.regrouped == regrouped => {
                (latest.line, false)
            }
            Some(_) => {
                let line = self.line(subject(false), around);
                self.latest_calls[row as usize] = Some(LatestCall {
                    around,
                    regrouped,
                    line,
                });
                (line, false)
            }
            // Rows are made in order, each at its first call.
            None => {
                self.latest_calls.push(None);
                let is_timed_alone = self.pipelines.rows[row as usize].first.ns.is_some();
                (self.line(subject(is_timed_alone), around), is_timed_alone)
            }
        };
        *out = Some(NamedSpan {
            number: line,
            subject: subject(is_first_call),
            place: around.place,
        });
    }

    #[inline(always)]
    fn named(&mut self, subject: Subject, around: Around) -> NamedSpan {
        NamedSpan {
            number: self.line(subject, around),
            subject,
            place: around.place,
        }
    }

    #[inline(always)]
    fn line(&mut self, subject: Subject, around: Around) -> u32 {
        let is_in_run = around.place.is_none() && matches!(subject, Subject::Pipeline { .. });
        self.lines.of(Line {
            subject,
            place: around.place,
            holder: around.holder,
            after: around.after.filter(|_| is_in_run),
        })
    }
}

impl BatchNames {
    /// Gives each span but the command buffers, with its index.
    #[inline(always)]
    pub fn of<'a>(
        &'a self,
        submission: &'a Submission,
    ) -> impl Iterator<Item = (usize, &'a Span, &'a NamedSpan)> {
        let both = submission.spans.iter().zip(&self.spans).enumerate();
        both.filter_map(|(index, (span, named))| Some((index, span, named.as_ref()?)))
    }
}

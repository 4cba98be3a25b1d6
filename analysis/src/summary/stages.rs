//! The stages in which a summary takes an event. Each has tallies of its own, and leaves a note for the later ones.

use super::Summary;
use super::batches::{Batches, Circumstances};
use super::surroundings::Surroundings;
use crate::tallies::books::Books;
use crate::tallies::creations::Creations;
use crate::tallies::draws::{Draws, Followed};
use crate::tallies::naming::{BatchNames, Naming};
use crate::tallies::row_times::RowTimes;
use tickline_capture::model::{CpuActivity, Submission};
use tickline_capture::read::{Context, Event, Stages};

/// What the earlier stages have found of a batch.
pub struct BatchNote {
    names: BatchNames,
    /// Labels that the capture left open are no batch, and have none.
    circumstances: Option<Circumstances>,
    /// These frames have ended since the batch before, each after that many nanoseconds.
    ended_frames: Vec<(u64, u64)>,
    /// Skipped commands have no arguments, so under sampling no single one can be followed.
    is_sampled: bool,
    followed: Vec<Followed>,
}

impl BatchNote {
    fn gpu_ns(&self) -> u64 {
        self.circumstances.map_or(0, Circumstances::gpu_ns)
    }
}

/// This does all that needs the context.
struct FirstStage<'a> {
    naming: &'a mut Naming,
    creations: &'a mut Creations,
    surroundings: &'a mut Surroundings,
    ended_frames: &'a mut Vec<(u64, u64)>,
    iteration_at: Option<&'a str>,
}

impl Summary {
    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        let (mut first, times, batches, draws, books) = self.parts();
        if let Some(note) = &mut first.add(context, event)
            && let Event::Submission(submission) | Event::OpenLabels(submission) = event
        {
            add_times(times, batches, submission, note);
            choose_draws(draws, submission, note);
            enter(books, submission, note);
        }
    }

    /// These do the same as [`add`](Self::add), for a reader that uses all cores.
    pub fn stages(&mut self) -> Stages<'_, BatchNote> {
        let (mut first, times, batches, draws, books) = self.parts();
        Stages::new(move |context, event| first.add(context, event))
            .then(|submission, note| add_times(times, batches, submission, note))
            .then(|submission, note| choose_draws(draws, submission, note))
            .then(|submission, note| enter(books, submission, note))
    }

    fn parts(
        &mut self,
    ) -> (
        FirstStage<'_>,
        &mut RowTimes,
        &mut Batches,
        &mut Draws,
        &mut Books,
    ) {
        let work = &mut self.work;
        let first = FirstStage {
            naming: &mut work.naming,
            creations: &mut work.creations,
            surroundings: &mut self.surroundings,
            ended_frames: &mut self.ended_frames,
            iteration_at: self.selection.iteration_at.as_deref(),
        };
        (
            first,
            &mut work.times,
            &mut self.batches,
            &mut work.draws,
            &mut work.books,
        )
    }
}

impl FirstStage<'_> {
    fn add(&mut self, context: &Context, event: Event<'_>) -> Option<BatchNote> {
        match event {
            Event::Submission(submission) => {
                self.naming.note_batch(submission);
                let circumstances = Circumstances::of(context, submission, self.iteration_at);
                return Some(self.note(context, submission, Some(circumstances)));
            }
            Event::OpenLabels(labels) => return Some(self.note(context, labels, None)),
            Event::Frame(frame) => self
                .ended_frames
                .push((frame.index, frame.time().duration_ns())),
            Event::Cpu(span) if span.activity == CpuActivity::CreatePipelines => {
                self.creations.add_call(span)
            }
            Event::Creation(creation) => self.creations.add(creation),
            _ => {}
        }
        self.surroundings.add(context, event);
        None
    }

    fn note(
        &mut self,
        context: &Context,
        submission: &Submission,
        circumstances: Option<Circumstances>,
    ) -> BatchNote {
        let names = self.naming.name(context, submission);
        self.surroundings.add_spans(context, submission, &names);
        BatchNote {
            names,
            circumstances,
            ended_frames: std::mem::take(self.ended_frames),
            is_sampled: context.process.settings.is_sampled(),
            followed: Vec::new(),
        }
    }
}

fn add_times(
    times: &mut RowTimes,
    batches: &mut Batches,
    submission: &Submission,
    note: &BatchNote,
) {
    let pipelines = times.add(submission, &note.names);
    let facts = batches.add_spans(submission, &note.names);
    if let Some(circumstances) = note.circumstances {
        batches.add_row(submission, circumstances, facts, pipelines);
    }
}

fn choose_draws(draws: &mut Draws, submission: &Submission, note: &mut BatchNote) {
    if !note.is_sampled {
        note.followed = draws.choose(submission, &note.names, note.gpu_ns());
    }
}

fn enter(books: &mut Books, submission: &Submission, note: &BatchNote) {
    for &(frame, ns) in &note.ended_frames {
        books.ledger.note_interval(frame, ns);
    }
    if !submission.spans.is_empty() {
        books.enter(submission, &note.names, &note.followed, note.gpu_ns());
    }
}

//! Adds up a capture's events, and gives a report of those so far at any time.
//!
//! # Internals
//!
//! Spans go into tallies of bounded size and are dropped. What stays is a row for each frame, batch
//! and pass, the times of the CPU's calls and the longest stalls. Asking for a report sorts those
//! lists, but never changes what a later report says.

mod batches;
mod frame_figures;
mod judgement;
mod reporting;
mod stages;
mod surroundings;

pub use crate::account::Timeline;
pub use crate::rhythm::Selection;
pub use crate::tallies::rows::FrameRow;
pub use stages::BatchNote;

use crate::FrameRange;
use crate::findings::Hitches;
use crate::memory::{HeapChart, MemoryHistory};
use crate::passes::PassNames;
use crate::report::{By, PictureReport, Report};
use crate::rhythm::Rhythm;
use crate::tallies::counts::AllPrices;
use crate::tallies::pipeline_labels;
use crate::tallies::pipelines::Pipelines;
use crate::tallies::work::Work;
use batches::Batches;
use judgement::Judgement;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use surroundings::Surroundings;
use tickline_capture::read::Context;

/// Takes the reader's events one by one, from a whole capture or from a range of its frames.
#[derive(Default)]
pub struct Summary {
    range: Option<FrameRange>,
    selection: Selection,
    /// A range is given this. Otherwise it is that of the latest report.
    pub(crate) whole: Whole,
    /// The capture has work of frames after the range.
    has_later_work: bool,
    work: Work,
    batches: Batches,
    surroundings: Surroundings,
    /// The ledger hears of these with the next batch. Each has its interval.
    ended_frames: Vec<(u64, u64)>,
}

/// What has been concluded from all of a capture, and holds for a range of its frames too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Whole {
    pub(crate) rhythm: Rhythm,
    judgement: Judgement,
    pictures: Vec<PictureReport>,
    prices: AllPrices,
    memory: MemoryHistory,
}

impl Summary {
    /// This is for a caller that brings only the events of those frames. `has_later_work` says that
    /// the capture goes on after them, so that the last is whole.
    pub(crate) fn of_frames(
        range: FrameRange,
        has_later_work: bool,
        whole: &Whole,
        pass_names: &PassNames,
    ) -> Self {
        let whole = Whole {
            rhythm: whole.rhythm.within(range),
            judgement: whole.judgement.within(range),
            pictures: whole.pictures.clone(),
            prices: whole.prices.clone(),
            memory: whole.memory.clone(),
        };
        let mut summary = Self {
            range: Some(range),
            whole,
            has_later_work,
            ..Self::default()
        };
        summary.work.naming.scopes.pass_names.clone_from(pass_names);
        summary
            .surroundings
            .counts
            .prices
            .clone_from(&summary.whole.prices);
        summary.surroundings.ignores_memory_changes = true;
        summary
    }

    pub(crate) fn labels_of_pipelines(&self, context: &Context) -> BTreeMap<String, String> {
        pipeline_labels::of(&self.work, context)
    }

    pub fn pass_names(&self) -> &PassNames {
        &self.work.naming.scopes.pass_names
    }

    /// Those of the latest report.
    pub fn hitches(&self) -> &Hitches {
        &self.whole.judgement.hitches
    }

    /// These are of the latest report too.
    pub fn heap_charts(&self, report: &Report) -> Vec<HeapChart> {
        report
            .memory
            .as_ref()
            .map(|it| self.whole.memory.charts(&it.heaps))
            .unwrap_or_default()
    }

    /// Has it note the pipelines inside each pass and label, for a page. This comes before the first
    /// event.
    pub fn note_contents(&mut self) {
        self.work.books.contents = Some(Default::default());
    }

    /// This comes before the first event.
    pub fn group_by(&mut self, by: By) {
        self.work.naming.regrouped = (by != By::Pipeline).then(|| Pipelines::new(by));
        self.work.times.regrouped = (by != By::Pipeline).then(Vec::new);
    }

    /// This comes before the first event. A range takes over that of the whole capture.
    pub fn select(&mut self, selection: Selection) {
        self.selection = selection;
    }
}

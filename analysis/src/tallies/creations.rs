//! The calls that created pipelines, and which pipelines those were.

use crate::report::{Compiles, CompilingThread};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tickline_capture::model::{CpuSpan, Creation};
use tickline_capture::read::Context;

const MOST_IDS: usize = 1 << 20;
const MOST_THREADS: usize = 200;

#[derive(Default)]
pub struct Creations {
    calls: Vec<CpuSpan>,
    /// By its id, how often each was created as a whole pipeline.
    ids: FxHashMap<u64, u64>,
}

/// The frame with which play begins, and when it does.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Play {
    pub frame: u64,
    pub start_ns: u64,
}

impl Creations {
    pub fn add_call(&mut self, call: CpuSpan) {
        self.calls.push(call);
    }

    pub fn add(&mut self, creation: &Creation) {
        for created in &creation.pipelines {
            if let Some(id) = as_number(&created.id).filter(|_| self.ids.len() < MOST_IDS) {
                let is_part = created.is_part || created.sketch.ends_with(" library");
                *self.ids.entry(id).or_default() += u64::from(!is_part);
            }
        }
    }

    /// Whether the pipeline with that id was created during the capture.
    pub fn has(&self, id: &str) -> bool {
        as_number(id).is_some_and(|id| self.ids.contains_key(&id))
    }

    /// `used_ids` are those of all the pipelines that ran, where that is known.
    pub fn report<'a>(
        &self,
        context: &Context,
        used_ids: Option<impl Iterator<Item = &'a str>>,
        play: Option<Play>,
    ) -> Compiles {
        let mut by_thread = BTreeMap::<u32, CompilingThread>::new();
        for call in &self.calls {
            let thread = by_thread.entry(call.thread).or_default();
            let (count, ns) = (call.subject.max(1), call.time().duration_ns());
            thread.created = thread.created.saturating_add(count);
            thread.total_ns = thread.total_ns.saturating_add(ns);
            if play.is_some_and(|play| call.start_ns >= play.start_ns) {
                thread.during_play = thread.during_play.saturating_add(count);
                thread.during_play_ns = thread.during_play_ns.saturating_add(ns);
            }
        }
        let mut threads =
            Vec::from_iter(by_thread.into_iter().map(|(id, thread)| CompilingThread {
                id,
                name: context.thread_name(id).into(),
                ..thread
            }));
        threads.sort_by_key(|it| Reverse(it.total_ns));
        let sum = |figure: fn(&CompilingThread) -> u64| {
            threads.iter().map(figure).fold(0, u64::saturating_add)
        };
        // Format 1.0 does not say which pipelines a call made.
        let used = used_ids.filter(|_| self.calls.is_empty() || !self.ids.is_empty());
        let used = used.map(|ids| FxHashSet::from_iter(ids.filter_map(as_number)));
        Compiles {
            created: sum(|it| it.created),
            total_ns: sum(|it| it.total_ns),
            used: used
                .as_ref()
                .map(|used| self.ids.keys().filter(|id| used.contains(id)).count() as u64),
            never_used: used.map(|used| {
                let unused = self.ids.iter().filter(|(id, _)| !used.contains(id));
                unused.map(|(_, times)| times).sum()
            }),
            play_from: play.map(|it| it.frame),
            during_play: sum(|it| it.during_play),
            during_play_ns: sum(|it| it.during_play_ns),
            threads: threads.into_iter().take(MOST_THREADS).collect(),
        }
    }
}

fn as_number(id: &str) -> Option<u64> {
    u64::from_str_radix(id, 16).ok()
}

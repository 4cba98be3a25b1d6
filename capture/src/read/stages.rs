//! Reads on all cores, for a visitor whose work is divided into stages.
//!
//! One core at a time reads the next records into a parcel. That leaves most of the spans to be made, which any number
//! of cores can do at once. The [relay](crate::relay) then takes the parcel through the visitor's stages.

use super::draft::Draft;
use super::events::visit_host_events;
use super::listener::Listener;
use super::records::{Record, describe};
use super::scopes::Scopes;
use super::{Bookmark, Context, Event, ReadError};
use crate::clock::Quality;
use crate::format::RecordKind;
use crate::format::wire::Cursor;
use crate::model::{Device, Span, Submission};
use crate::relay;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

/// A parcel is full once it has this many spans, or as many bytes as those would take.
const SPANS_IN_PARCEL: usize = 8192;

type FirstStage<'a, Note> = Box<dyn FnMut(&Context, Event<'_>) -> Option<Note> + Send + 'a>;
type LaterStage<'a, Note> = Box<dyn FnMut(&Submission, &mut Note) + Send + 'a>;

/// A visitor in parts, which may run at the same time on different stretches of a capture. Each gets its input in
/// order, so the result does not depend on the number of threads.
pub struct Stages<'a, Note> {
    first: FirstStage<'a, Note>,
    later: Vec<LaterStage<'a, Note>>,
    threads: usize,
}

impl<'a> Stages<'a, ()> {
    /// This is for a visitor in one part.
    pub fn only(mut visit: impl FnMut(&Context, Event<'_>) + Send + 'a) -> Self {
        Self::new(move |context, event| {
            visit(context, event);
            None
        })
    }
}

impl<'a, Note: 'a> Stages<'a, Note> {
    /// The first stage gets all events. Only those with a submission can go on to the later ones, and they do if it
    /// returns a note.
    pub fn new(first: impl FnMut(&Context, Event<'_>) -> Option<Note> + Send + 'a) -> Self {
        Self {
            first: Box::new(first),
            later: Vec::new(),
            threads: relay::threads(),
        }
    }

    pub fn then(mut self, stage: impl FnMut(&Submission, &mut Note) + Send + 'a) -> Self {
        self.later.push(Box::new(stage));
        self
    }

    /// Otherwise there is one for each core.
    pub fn on_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// `admits` sees each event before the first stage, and may keep it from all of them.
    pub fn behind<'b>(
        self,
        mut admits: impl FnMut(Event<'_>) -> bool + Send + 'b,
    ) -> Stages<'b, Note>
    where
        'a: 'b,
    {
        let mut first = self.first;
        Stages {
            first: Box::new(move |context, event| admits(event).then(|| first(context, event))?),
            later: self.later,
            threads: self.threads,
        }
    }

    /// Has the stages work on these, and leaves them for more.
    pub fn by_ref(&mut self) -> Stages<'_, Note> {
        let borrowed = Stages::new(&mut *self.first).on_threads(self.threads);
        self.later
            .iter_mut()
            .fold(borrowed, |stages, later| stages.then(later))
    }

    /// This is for an event that no record holds, and that has no submission.
    pub fn add_host_event(&mut self, context: &Context, event: Event<'_>) {
        (self.first)(context, event);
    }

    /// `step` tells its listener of the next record, or returns `false` at the end. An owned context is kept up to
    /// date with the records, so that each event finds it just as it would with one thread. A borrowed one is that of
    /// the whole capture, and stays as it is.
    pub(super) fn run(
        self,
        mut context: Cow<'_, Context>,
        mut step: impl FnMut(&mut dyn Listener) -> Result<bool, ReadError> + Send,
    ) -> Result<(), ReadError> {
        let mut first = self.first;
        let mut stages: Vec<relay::Stage<'_, Parcel<Note>>> = vec![Box::new(move |parcel| {
            parcel.deliver(&mut context, &mut first)
        })];
        for mut later in self.later {
            stages.push(Box::new(move |parcel| parcel.deliver_notes(&mut later)));
        }
        let mut has_more = Ok(true);
        let fill = |parcel: &mut Parcel<Note>| {
            parcel.clear();
            while matches!(has_more, Ok(true)) && !parcel.is_full() {
                has_more = step(parcel);
            }
            !parcel.items.is_empty()
        };
        relay::run(self.threads, fill, Parcel::make_spans, stages);
        has_more.map(drop)
    }
}

struct Parcel<Note> {
    items: Vec<Item>,
    bodies: Vec<u8>,
    /// The first `used` belong to the items. The others are kept for their buffers.
    drafts: Vec<Draft>,
    used: usize,
    spans: usize,
    /// Each has the position of its item.
    notes: Vec<(usize, Note)>,
    spare_scopes: Scopes,
}

enum Item {
    Device(Box<Device>, Quality),
    /// The range is in the parcel's bodies.
    Record(RecordKind, Range<usize>),
    /// This is an index into the parcel's drafts.
    Submission(usize),
    OpenLabels(Box<Submission>),
    Bookmark(Box<Bookmark>),
}

impl<Note> Default for Parcel<Note> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            bodies: Vec::new(),
            drafts: Vec::new(),
            used: 0,
            spans: 0,
            notes: Vec::new(),
            spare_scopes: Scopes::default(),
        }
    }
}

impl<Note> Parcel<Note> {
    fn is_full(&self) -> bool {
        self.spans + self.items.len() + self.bodies.len() / size_of::<Span>() >= SPANS_IN_PARCEL
    }

    fn clear(&mut self) {
        // Each buffer would otherwise come to be as large as the largest submission.
        self.drafts.truncate(self.used);
        self.drafts.retain(|draft| !draft.is_oversized());
        self.items.clear();
        self.bodies.clear();
        self.used = 0;
        self.spans = 0;
    }

    fn make_spans(&mut self) {
        self.notes.clear();
        for draft in &mut self.drafts[..self.used] {
            draft.finish(&mut self.spare_scopes);
        }
    }

    fn deliver(&mut self, context: &mut Cow<'_, Context>, first: &mut FirstStage<'_, Note>) {
        for (position, item) in self.items.iter().enumerate() {
            if let Cow::Owned(context) = context {
                item.describe(context, &self.bodies);
            }
            let event = match item {
                Item::Device(..) => continue,
                Item::Record(kind, range) => {
                    let body = Cursor(&self.bodies[range.clone()]);
                    let mut visit = |context: &Context, event: Event<'_>| {
                        first(context, event);
                    };
                    // The reader has met any fault too, and reports it.
                    let _ = visit_host_events(context, *kind, body, &mut visit);
                    continue;
                }
                &Item::Submission(index) => Event::Submission(&self.drafts[index].submission),
                Item::OpenLabels(labels) => Event::OpenLabels(labels),
                Item::Bookmark(bookmark) => Event::Bookmark(bookmark),
            };
            self.notes
                .extend(first(context, event).map(|note| (position, note)));
        }
    }

    fn deliver_notes(&mut self, later: &mut LaterStage<'_, Note>) {
        for (position, note) in &mut self.notes {
            match &self.items[*position] {
                &Item::Submission(index) => later(&self.drafts[index].submission, note),
                Item::OpenLabels(labels) => later(labels, note),
                _ => {}
            }
        }
    }
}

impl Item {
    /// Does to that context what its record did to the reader's.
    fn describe(&self, context: &mut Context, bodies: &[u8]) {
        match self {
            Self::Device(device, clock) => {
                context.devices.insert(device.id, (**device).clone());
                context.clocks.insert(device.id, *clock);
            }
            Self::Record(kind, range) => {
                // The reader has met any fault too, and reports it.
                let _ = describe(context, *kind, Cursor(&bodies[range.clone()]));
            }
            Self::Submission(_) => context.closing = None,
            Self::OpenLabels(_) | Self::Bookmark(_) => {}
        }
    }
}

impl<Note> Listener for Parcel<Note> {
    fn event(&mut self, _: &Context, event: Event<'_>) {
        match event {
            Event::OpenLabels(labels) => {
                self.spans += labels.spans.len();
                self.items.push(Item::OpenLabels(labels.clone().into()));
            }
            Event::Bookmark(bookmark) => self.items.push(Item::Bookmark(bookmark.clone().into())),
            // The first stage makes the rest of their records.
            _ => {}
        }
    }

    fn submission(&mut self, _: &Context, draft: &mut Draft, _: &mut Scopes) {
        if self.used == self.drafts.len() {
            self.drafts.push(Draft::default());
        }
        self.spans += draft.size_in_spans();
        std::mem::swap(draft, &mut self.drafts[self.used]);
        self.items.push(Item::Submission(self.used));
        self.used += 1;
    }

    fn begin_chunk(&mut self, context: &Context, devices: &BTreeSet<u32>) {
        for device in devices.iter().filter_map(|id| context.devices.get(id)) {
            self.items.push(Item::Device(
                device.clone().into(),
                context.clock(device.id),
            ));
        }
    }

    fn record(&mut self, Record { kind, body, .. }: Record<'_>) {
        if !matches!(
            kind,
            RecordKind::Shape | RecordKind::Submission | RecordKind::ClockSample
        ) {
            let start = self.bodies.len();
            self.bodies.extend_from_slice(body.0);
            self.items
                .push(Item::Record(kind, start..self.bodies.len()));
        }
    }
}

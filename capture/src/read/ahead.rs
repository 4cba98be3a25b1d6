//! Reads on one thread while another takes the events.
//!
//! The reading thread unpacks the chunks and makes the spans. It sends those over in parcels, with all the
//! other records as they are. The visiting thread keeps a context of its own up to date with those, so each
//! event finds it just as it would with one thread.

use super::events::visit_host_events;
use super::listener::Listener;
use super::records::{Record, describe};
use super::{Bookmark, Context, Event, ReadError, Reader, Visitor};
use crate::clock::Quality;
use crate::format::RecordKind;
use crate::format::wire::Cursor;
use crate::model::{Device, Span, Submission};
use std::collections::BTreeSet;
use std::io::BufRead;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, SyncSender};

/// A parcel is sent once it has this many spans, or as many bytes as those would take.
const SPANS_IN_PARCEL: usize = 4096;
const PARCELS_AHEAD: usize = 4;

#[derive(Default)]
struct Parcel {
    items: Vec<Item>,
    bodies: Vec<u8>,
    /// The first `used` belong to the items. The others are kept for their buffers.
    submissions: Vec<Submission>,
    used: usize,
    spans: usize,
}

enum Item {
    Device(Box<Device>, Quality),
    /// The range is in the parcel's bodies.
    Record(RecordKind, Range<usize>),
    /// This is an index into the parcel's submissions.
    Submission(usize),
    OpenLabels(Box<Submission>),
    Bookmark(Bookmark),
}

impl Reader {
    /// This is [`feed_from`](Self::feed_from) on two threads, for a large input.
    pub fn feed_ahead(
        &mut self,
        input: &mut (dyn BufRead + Send),
        visit: Visitor<'_>,
    ) -> Result<(), ReadError> {
        let mut context = self.context().clone();
        let (full, to_visit) = mpsc::sync_channel(PARCELS_AHEAD);
        let (visited, empty) = mpsc::channel();
        std::thread::scope(|threads| {
            let reading = threads.spawn(move || {
                let mut packer = Packer {
                    parcel: Parcel::default(),
                    full,
                    empty,
                };
                let read = self.tell_of_all(input, &mut packer);
                packer.send();
                read
            });
            for parcel in to_visit {
                parcel.deliver(&mut context, visit);
                // The other thread may be done.
                let _ = visited.send(parcel);
            }
            reading
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

impl Parcel {
    fn deliver(&self, context: &mut Context, mut visit: Visitor<'_>) {
        for item in &self.items {
            match item {
                Item::Device(device, clock) => {
                    context.devices.insert(device.id, (**device).clone());
                    context.clocks.insert(device.id, *clock);
                }
                Item::Record(kind, range) => {
                    let body = Cursor(&self.bodies[range.clone()]);
                    // The reading thread meets any fault too, and reports it.
                    let _ = describe(context, *kind, body)
                        .and_then(|()| visit_host_events(context, *kind, body, &mut visit));
                }
                &Item::Submission(index) => {
                    context.closing = None;
                    visit(context, Event::Submission(&self.submissions[index]))
                }
                Item::OpenLabels(labels) => visit(context, Event::OpenLabels(labels)),
                Item::Bookmark(bookmark) => visit(context, Event::Bookmark(bookmark)),
            }
        }
    }

    fn clear(&mut self) {
        // Each buffer would otherwise come to be as large as the largest submission.
        self.submissions.truncate(self.used);
        self.submissions
            .retain(|it| it.spans.capacity() <= 4 * it.spans.len().max(16));
        self.items.clear();
        self.bodies.clear();
        self.used = 0;
        self.spans = 0;
    }
}

struct Packer {
    parcel: Parcel,
    full: SyncSender<Parcel>,
    empty: Receiver<Parcel>,
}

impl Packer {
    fn add(&mut self, item: Item) {
        let parcel = &mut self.parcel;
        parcel.items.push(item);
        if parcel.spans + parcel.items.len() + parcel.bodies.len() / size_of::<Span>()
            >= SPANS_IN_PARCEL
        {
            self.send();
        }
    }

    fn send(&mut self) {
        // Only a panic of the visitor's closes the channel, and that is passed on.
        let _ = self.full.send(std::mem::take(&mut self.parcel));
        self.parcel = self.empty.try_recv().unwrap_or_default();
        self.parcel.clear();
    }
}

fn size_in_spans(submission: &Submission) -> usize {
    submission.spans.len() + submission.enclosures.len() + submission.inserted_labels.len()
}

impl Listener for Packer {
    fn event(&mut self, _: &Context, event: Event<'_>) {
        match event {
            Event::OpenLabels(labels) => {
                self.parcel.spans += size_in_spans(labels);
                self.add(Item::OpenLabels(labels.clone().into()));
            }
            Event::Bookmark(bookmark) => self.add(Item::Bookmark(bookmark.clone())),
            // The other thread makes the rest of their records.
            _ => {}
        }
    }

    fn submission(&mut self, _: &Context, submission: &mut Submission) {
        let parcel = &mut self.parcel;
        let index = parcel.used;
        if index == parcel.submissions.len() {
            parcel.submissions.push(Submission::default());
        }
        parcel.used += 1;
        parcel.spans += size_in_spans(submission);
        std::mem::swap(submission, &mut parcel.submissions[index]);
        self.add(Item::Submission(index));
    }

    fn begin_chunk(&mut self, context: &Context, devices: &BTreeSet<u32>) {
        for device in devices.iter().filter_map(|id| context.devices.get(id)) {
            self.add(Item::Device(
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
            let start = self.parcel.bodies.len();
            self.parcel.bodies.extend_from_slice(body.0);
            self.add(Item::Record(kind, start..start + body.0.len()));
        }
    }
}

//! What the reader tells as it goes.

use super::draft::Draft;
use super::records::Record;
use super::scopes::Scopes;
use super::{Context, Event};
use std::collections::BTreeSet;

/// A closure takes only the events. A listener that keeps them for later needs the rest.
pub trait Listener {
    fn event(&mut self, context: &Context, event: Event<'_>);

    /// It may keep the draft, and leave any other in its place. `spare` is for finishing it.
    fn submission(&mut self, context: &Context, draft: &mut Draft, spare: &mut Scopes) {
        self.event(context, Event::Submission(draft.finish(spare)));
    }

    /// Those devices or their clocks have changed, and are now as they will be for the chunk's events.
    fn begin_chunk(&mut self, _context: &Context, _devices: &BTreeSet<u32>) {}

    /// This comes before the record's events.
    fn record(&mut self, _record: Record<'_>) {}
}

impl<F: FnMut(&Context, Event<'_>)> Listener for F {
    fn event(&mut self, context: &Context, event: Event<'_>) {
        self(context, event);
    }
}

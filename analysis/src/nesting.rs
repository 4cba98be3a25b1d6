//! Follows which scopes are around each span of a submission.

use tickline_capture::model::{Lane, Span};

/// Holds a value of the caller's for each open scope.
pub struct Nesting<T> {
    /// With the index of the last span inside each.
    open: Vec<(usize, T)>,
}

impl<T> Default for Nesting<T> {
    fn default() -> Self {
        Self { open: Vec::new() }
    }
}

impl<T> Nesting<T> {
    /// The innermost scope around a span. Call it for each span of a submission, in order.
    #[inline]
    pub fn around(&mut self, index: usize, span: &Span) -> Option<&T> {
        while self
            .open
            .pop_if(|&mut (last, _)| last < index || index == 0)
            .is_some()
        {}
        self.open
            .last()
            .filter(|_| span.lane == Lane::Main)
            .map(|(_, value)| value)
    }

    pub fn enter(&mut self, index: usize, span: &Span, value: T) {
        self.open.push((index + span.inner as usize, value));
    }
}

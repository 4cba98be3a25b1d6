//! Finds the pipelines of a batch's spans. Draws come in runs, so most need no look-up.

use tickline_capture::model::{Pipeline, Span, Submission};
use tickline_capture::read::Context;

pub struct LatestPipeline<'a> {
    context: &'a Context,
    device: u32,
    number: u32,
    pub pipeline: Option<&'a Pipeline>,
    pub title: Option<&'a str>,
}

impl<'a> LatestPipeline<'a> {
    pub fn new(context: &'a Context, submission: &Submission) -> Self {
        Self {
            context,
            device: submission.device,
            number: 0,
            pipeline: None,
            title: None,
        }
    }

    /// Returns whether that span has another pipeline than the one before it.
    #[inline]
    pub fn move_to(&mut self, span: &Span) -> bool {
        let is_other = std::mem::replace(&mut self.number, span.pipeline) != span.pipeline;
        if is_other {
            self.pipeline = self.context.pipeline(self.device, span.pipeline);
            self.title = self.context.title(self.device, span.pipeline);
        }
        is_other
    }
}

//! The command-buffer labels that are open on a queue.
//!
//! The reader keeps the same stack from the batches that it is given. This one also sees the
//! batches that no capture holds, so that it can tell the reader where things stand after a gap.

use crate::record::Tag;
use crate::submit::Execution;
use tickline_capture::format::limits::LABEL_DEPTH;

/// The labels that are open on a queue, which a capture needs when it starts in the middle of them.
#[derive(Clone, Default)]
pub struct LabelStack {
    pub names: Vec<Vec<u8>>,
    /// Counts the batches that have been followed.
    pub batches: u64,
}

impl LabelStack {
    pub fn follow(&mut self, executions: &[Execution]) {
        self.batches += 1;
        // Labels in a secondary must balance.
        for recording in executions
            .iter()
            .map(|execution| &execution.recording)
            .filter(|recording| recording.changes_labels)
        {
            for step in &recording.steps {
                match step.tag {
                    Tag::BEGIN_LABEL => {
                        if self.names.len() == LABEL_DEPTH {
                            self.names.remove(0);
                        }
                        self.names.push(recording.name(step).into());
                    }
                    Tag::END_LABEL => {
                        self.names.pop();
                    }
                    _ => {}
                }
            }
        }
    }
}

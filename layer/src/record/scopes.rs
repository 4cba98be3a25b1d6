//! Records render passes, labels and secondaries. Each `before_` and `after_` method goes on that
//! side of the program's command.

use super::pass::{Entry, PassStart};
use super::recorder::Recorder;
use super::recording::Recording;
use super::step::{Step, Tag};
use crate::pictures::Shot;
use std::sync::Arc;
use tickline_capture::model::{Picture, Unreadable};

impl Recorder {
    pub fn before_pass(&mut self, start: &PassStart, describe: impl FnOnce(&mut Vec<u8>)) {
        if start.resumes {
            self.note_resumption();
            self.push(Step::new(Tag::RESUME_PASS));
        } else {
            self.pass.note_action();
            self.stamp();
            let detail = if self.describes_structure {
                self.log.store_detail(describe)
            } else {
                0
            };
            let arguments = self
                .log
                .store_name(start.classic.as_ref().map_or(&[], |pass| &pass.name));
            self.push(Step {
                detail,
                arguments,
                ..Step::new(Tag::BEGIN_PASS)
            });
        }
    }

    /// The first command in the pass takes a timestamp of its own, so that it does not pay for
    /// loads and clears.
    pub fn after_pass_began(&mut self, start: PassStart) {
        self.pass.begin(start);
        self.timer.note_work();
        if !self.timer.has_stamp() {
            self.stamp_even_in_pass();
        }
    }

    pub fn after_next_subpass(&mut self, is_inline: bool) {
        self.pass.next_subpass(is_inline);
        self.timer.note_work();
    }

    pub fn before_pass_ends(&mut self) {
        self.end_merged_draws();
        if self.pass.will_suspend() {
            self.stamp_even_in_pass();
        }
    }

    pub fn after_pass_ended(&mut self) {
        self.pass.end();
        self.timer.note_work();
        if self.pass.is_outside() {
            self.stamp();
            self.push(Step::new(Tag::END_PASS));
            self.log.ended_passes += 1;
        } else {
            self.push(Step::new(Tag::SUSPEND_PASS));
        }
    }

    /// Call this right after [`after_pass_ended`](Self::after_pass_ended). Unless the pass is only
    /// suspended, `shoot` may record commands, and returns its pictures.
    pub fn add_pictures(&mut self, shoot: impl FnOnce() -> Vec<Shot>) {
        if !self.pass.is_outside() {
            return;
        }
        // Without queries, nothing would tell when the copies have finished.
        let shots = match self.timer.refusal() {
            None => shoot(),
            Some(_) => vec![Shot::missing(
                Picture::default(),
                Unreadable::UnmeasuredBuffer,
            )],
        };
        self.timer.note_work();
        self.log.pictures.push(shots);
        if let Some(end) = self.log.steps.last_mut() {
            end.arguments[0] = self.log.pictures.len() as u32;
        }
    }

    pub fn before_per_tile(&mut self) {
        self.stamp();
        self.pass.set_per_tile(true);
    }

    pub fn after_per_tile(&mut self) {
        self.pass.set_per_tile(false);
    }

    pub fn begin_label(&mut self, name: &[u8]) {
        self.stamp();
        self.log.open_label();
        let arguments = self.log.store_name(name);
        self.push(Step {
            arguments,
            ..Step::new(Tag::BEGIN_LABEL)
        });
    }

    pub fn end_label(&mut self) {
        self.stamp();
        self.log.close_label();
        self.push(Step::new(Tag::END_LABEL));
    }

    /// It takes no timestamp, and so is placed at the one before it.
    pub fn insert_label(&mut self, name: &[u8], ends_frame: bool) {
        self.end_merged_draws();
        self.log.ends_frame |= ends_frame;
        let arguments = self.log.store_name(name);
        self.push(Step {
            arguments,
            ..Step::new(Tag::INSERT_LABEL)
        });
    }

    /// Returns whether the secondaries are being timed from outside, for
    /// [`after_secondaries`](Self::after_secondaries).
    pub fn before_secondaries(&mut self, recordings: impl Iterator<Item = Arc<Recording>>) -> bool {
        self.end_merged_draws();
        let first = self.log.secondaries.len();
        self.log.secondaries.extend(recordings);
        let added = &self.log.secondaries[first..];
        let wants_bracket = added.iter().any(|secondary| secondary.wants_bracket);
        match added
            .iter()
            .map(|secondary| secondary.entry)
            .find(|&entry| entry != Entry::NoAction)
        {
            Some(Entry::Resumes) => self.note_resumption(),
            Some(_) => self.pass.note_action(),
            None => {}
        }

        if wants_bracket || !self.timer.has_stamp() {
            self.stamp();
        }
        let is_bracketed = wants_bracket && self.timer.is_at_stamp();
        if is_bracketed {
            self.push(Step::new(Tag::BEGIN_SECONDARIES));
        }
        for index in first..self.log.secondaries.len() {
            self.push(Step::new(Tag::EXECUTE));
            self.pass.follow_secondary(self.log.secondaries[index].exit);
        }
        self.timer.note_work();
        is_bracketed
    }

    pub fn after_secondaries(&mut self, is_bracketed: bool) {
        if is_bracketed {
            self.stamp();
            self.push(Step::new(Tag::END_SECONDARIES));
        }
    }
}

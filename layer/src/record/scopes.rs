//! Records render passes, labels and secondaries. Each `before_` and `after_` method goes on that side of the
//! program's command.

use super::RenderPass;
use super::recorder::{Place, Recorder};
use super::recording::{Entry, Exit, Recording};
use super::step::{Step, Tag};
use std::sync::Arc;
use tickline_capture::model::Reason;

#[derive(Default)]
pub struct PassStart {
    pub classic: Option<Arc<RenderPass>>,
    /// The first subpass's, for a classic pass.
    pub view_mask: u32,
    pub is_inline: bool,
    pub resumes: bool,
    pub will_suspend: bool,
}

impl Recorder {
    pub fn before_pass(&mut self, start: &PassStart, describe: impl FnOnce(&mut Vec<u8>)) {
        if start.resumes {
            self.note_resumption();
            self.push(Step::new(Tag::RESUME_PASS));
        } else {
            self.note_action();
            self.stamp();
            let detail = if self.describes_structure() { self.store_detail(describe) } else { 0 };
            self.push_named(
                Step { detail, ..Step::new(Tag::BEGIN_PASS) },
                start.classic.as_ref().map_or(&[], |pass| &pass.name),
            );
        }
    }

    /// The first command in the pass takes a timestamp of its own, so that it does not pay for loads and clears.
    pub fn after_pass_began(&mut self, start: PassStart) {
        self.enter_subpass(start.is_inline, start.view_mask);
        self.classic_pass = start.classic.map(|pass| (pass, 0));
        self.will_suspend = start.will_suspend;
        if !self.has_stamp {
            self.stamp();
        }
    }

    fn note_resumption(&mut self) {
        if self.place == Place::Unknown {
            self.entry = Entry::Resumes;
            // It could run twice in one chain of passes, which leaves no place for a reset in between.
            if self.is_simultaneous {
                self.no_queries.get_or_insert(Reason::SimultaneousResume);
            }
        }
    }

    pub fn after_next_subpass(&mut self, is_inline: bool) {
        let view_mask = self.classic_pass.as_mut().map_or(0, |(pass, subpass)| {
            *subpass += 1;
            pass.subpass(*subpass).view_mask
        });
        self.enter_subpass(is_inline, view_mask);
    }

    pub fn before_pass_ends(&mut self) {
        self.end_run();
        if self.will_suspend {
            self.stamp();
        }
    }

    pub fn after_pass_ended(&mut self) {
        (self.views, self.at_stamp, self.classic_pass) = (1, false, None);
        if std::mem::take(&mut self.will_suspend) {
            self.place = Place::Gap;
            self.push(Step::new(Tag::SUSPEND_PASS));
        } else {
            self.place = Place::Outside;
            self.stamp();
            self.push(Step::new(Tag::END_PASS));
        }
    }

    pub fn before_per_tile(&mut self) {
        self.stamp();
        self.is_per_tile = true;
    }

    pub fn after_per_tile(&mut self) {
        self.is_per_tile = false;
    }

    pub fn begin_label(&mut self, name: &[u8]) {
        self.stamp();
        self.open_labels += 1;
        self.push_named(Step::new(Tag::BEGIN_LABEL), name);
    }

    pub fn end_label(&mut self) {
        self.stamp();
        self.ends_earlier_label |= self.open_labels == 0;
        self.open_labels = self.open_labels.saturating_sub(1);
        self.push(Step::new(Tag::END_LABEL));
    }

    fn push_named(&mut self, step: Step, name: &[u8]) {
        self.push(Step { arguments: [self.bytes.len() as u32, name.len() as u32, 0], ..step });
        self.bytes.extend_from_slice(name);
    }

    /// Returns whether the secondaries are being timed from outside, for [`after_secondaries`](Self::after_secondaries).
    pub fn before_secondaries(&mut self, recordings: impl Iterator<Item = Arc<Recording>>) -> bool {
        self.end_run();
        let first = self.secondaries.len();
        self.secondaries.extend(recordings);
        let added = first..self.secondaries.len();
        let is_in_pass = matches!(self.place, Place::InlinePass | Place::SecondariesOnly);
        let entries = self.secondaries[added.clone()].iter().map(|secondary| secondary.entry);
        match entries.into_iter().find(|&entry| entry != Entry::NoAction) {
            Some(Entry::Resumes) => self.note_resumption(),
            Some(_) => self.note_action(),
            None => {}
        }

        let wants_bracket = self.secondaries[added.clone()].iter().any(|secondary| secondary.wants_bracket);
        if wants_bracket || !self.has_stamp {
            self.stamp();
        }
        let is_bracketed = wants_bracket && self.at_stamp;
        if is_bracketed {
            self.push(Step::new(Tag::BEGIN_SECONDARIES));
        }
        for index in added {
            self.push(Step::new(Tag::EXECUTE));
            match self.secondaries[index].exit {
                Exit::Closed if !is_in_pass => self.place = Place::Outside,
                Exit::Suspended if !is_in_pass => self.place = Place::Gap,
                _ => {}
            }
        }
        self.at_stamp = false;
        is_bracketed
    }

    pub fn after_secondaries(&mut self, is_bracketed: bool) {
        if is_bracketed {
            self.stamp();
            self.push(Step::new(Tag::END_SECONDARIES));
        }
    }
}

//! Follows where in the structure of render passes the next command of a recording will land.
//!
//! Nothing at all may be recorded between a suspended render pass and its resumption, and that gap
//! can span whole command buffers. At `vkBeginCommandBuffer` it is unknown whether this one lies in
//! such a gap, so its first timestamp has to wait for its first action.

use crate::render_pass::RenderPass;
use std::sync::Arc;
use tickline_capture::model::Reason;

/// What a recording's first action says of the state that it starts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    NoAction,
    Fresh,
    Resumes,
}

/// Says whether a render pass is suspended after a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It has no action, so a pass is suspended after it if one was before it.
    Unchanged,
    Closed,
    Suspended,
}

/// What the command that begins a render pass says of it.
#[derive(Default)]
pub struct PassStart {
    /// `None` for dynamic rendering.
    pub classic: Option<Arc<RenderPass>>,
    /// For a classic pass, `view_mask` and `is_inline` are those of the first subpass.
    pub view_mask: u32,
    pub is_inline: bool,
    pub resumes: bool,
    pub will_suspend: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PassState {
    /// There has been no action yet. That is outside a pass, but one may be suspended.
    Unknown,
    Outside,
    Inline,
    /// Inside an inline subpass, in commands that a tiling GPU runs once for each tile.
    PerTile,
    /// The subpass may hold nothing but `vkCmdExecuteCommands`.
    SecondariesOnly,
    Gap,
}

/// What is still to come of the pass that is open.
enum Ahead {
    End,
    Suspension,
    /// The subpasses of a classic pass after the one with that index.
    Subpasses(Arc<RenderPass>, u32),
}

/// The render-pass state of one recording.
pub struct PassTracker {
    state: PassState,
    entry: Entry,
    views: u8,
    ahead: Ahead,
}

impl PassTracker {
    /// `continued_view_mask` is set for a secondary that runs inside a render pass.
    pub fn new(continued_view_mask: Option<u32>) -> Self {
        let mut tracker = Self {
            state: PassState::Unknown,
            entry: Entry::NoAction,
            views: 1,
            ahead: Ahead::End,
        };
        if let Some(view_mask) = continued_view_mask {
            tracker.entry = Entry::Fresh;
            tracker.enter_subpass(true, view_mask);
        }
        tracker
    }

    /// Says why no query may be recorded here, if that is so.
    #[inline(always)]
    pub fn restriction(&self) -> Option<Reason> {
        match self.state {
            PassState::Outside | PassState::Inline => None,
            PassState::PerTile => Some(Reason::PerTile),
            PassState::Unknown | PassState::SecondariesOnly | PassState::Gap => {
                Some(Reason::Unavailable)
            }
        }
    }

    /// A query takes this many slots here, which is one for each view.
    #[inline(always)]
    pub fn views(&self) -> u8 {
        self.views
    }

    #[inline(always)]
    pub fn is_inside(&self) -> bool {
        matches!(
            self.state,
            PassState::Inline | PassState::PerTile | PassState::SecondariesOnly
        )
    }

    /// Unlike not being inside, this rules out a gap.
    #[inline(always)]
    pub fn is_outside(&self) -> bool {
        self.state == PassState::Outside
    }

    pub fn will_suspend(&self) -> bool {
        matches!(self.ahead, Ahead::Suspension)
    }

    pub fn entry(&self) -> Entry {
        self.entry
    }

    pub fn exit(&self) -> Exit {
        match self.state {
            PassState::Unknown => Exit::Unchanged,
            PassState::Gap => Exit::Suspended,
            _ => Exit::Closed,
        }
    }

    /// An action that is no resumption proves that no pass is suspended.
    #[inline(always)]
    pub fn note_action(&mut self) {
        if self.state == PassState::Unknown {
            self.state = PassState::Outside;
            self.entry = Entry::Fresh;
        }
    }

    /// Returns whether the pass was suspended in an earlier command buffer.
    pub fn note_resumption(&mut self) -> bool {
        if self.state == PassState::Unknown {
            self.entry = Entry::Resumes;
        }
        self.state == PassState::Unknown
    }

    pub fn begin(&mut self, start: PassStart) {
        self.enter_subpass(start.is_inline, start.view_mask);
        self.ahead = match start.classic {
            Some(pass) => Ahead::Subpasses(pass, 0),
            None if start.will_suspend => Ahead::Suspension,
            None => Ahead::End,
        };
    }

    pub fn next_subpass(&mut self, is_inline: bool) {
        let mut view_mask = 0;
        if let Ahead::Subpasses(pass, subpass) = &mut self.ahead {
            *subpass += 1;
            view_mask = pass.subpass(*subpass).view_mask;
        }
        self.enter_subpass(is_inline, view_mask);
    }

    fn enter_subpass(&mut self, is_inline: bool, view_mask: u32) {
        self.state = if is_inline {
            PassState::Inline
        } else {
            PassState::SecondariesOnly
        };
        self.views = view_mask.count_ones().max(1) as u8;
    }

    pub fn end(&mut self) {
        self.state = if self.will_suspend() {
            PassState::Gap
        } else {
            PassState::Outside
        };
        self.views = 1;
        self.ahead = Ahead::End;
    }

    pub fn set_per_tile(&mut self, is_per_tile: bool) {
        if matches!(self.state, PassState::Inline | PassState::PerTile) {
            self.state = if is_per_tile {
                PassState::PerTile
            } else {
                PassState::Inline
            };
        }
    }

    /// A secondary that is executed outside a pass may have resumed, ended or suspended one.
    pub fn follow_secondary(&mut self, exit: Exit) {
        match exit {
            _ if self.is_inside() => {}
            Exit::Closed => self.state = PassState::Outside,
            Exit::Suspended => self.state = PassState::Gap,
            Exit::Unchanged => {}
        }
    }
}

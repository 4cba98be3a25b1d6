//! Counts the commands that get no query, at the cost of a few instructions each.
//!
//! The recorder decides for the first command of a kind, and admits more of that kind. Their counts reach the
//! log only when the recorder is next needed, which is before anything else is logged or any pipeline changes.

use super::action::ActionKind;

/// How long the decision for one command holds for others of its kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Validity {
    UntilLogged,
    WholeRecording,
}

/// The commands of one kind that are not in the log yet.
#[derive(Clone, Copy, Default)]
pub struct Count {
    pub calls: u32,
    /// How many more draws than commands there are, since a multi-draw holds several.
    pub surplus: u32,
    /// The latest of them gives its name to all.
    pub command: u16,
}

/// One recording's counts. Each set has a bit for each [`ActionKind`].
#[derive(Default)]
pub struct UntimedCommands {
    admitted: u16,
    /// These are still admitted once their counts have been logged.
    always_admitted: u16,
    unlogged: u16,
    /// Under `--budget`, this is the sum of the sampling rates of the commands so far, as a fraction of 2³².
    sum: u32,
    rates: [u32; ActionKind::ALL.len()],
    counts: [Count; ActionKind::ALL.len()],
}

#[inline(always)]
fn bit_of(kind: ActionKind) -> u16 {
    1 << kind as u16
}

impl UntimedCommands {
    pub fn starting_at(sum: u32) -> Self {
        Self {
            sum,
            ..Self::default()
        }
    }

    /// Returns whether the next command, which has that rate, is to be timed.
    #[inline(always)]
    pub fn samples(&mut self, rate: u32) -> bool {
        let is_chosen;
        (self.sum, is_chosen) = self.sum.overflowing_add(rate);
        is_chosen
    }

    /// Counts a command that the recorder has decided not to time, and lets others of its kind follow.
    #[inline(always)]
    pub fn admit(&mut self, command: u16, kind: ActionKind, rate: u32, validity: Validity) {
        self.admitted |= bit_of(kind);
        if validity == Validity::WholeRecording {
            self.always_admitted |= bit_of(kind);
        }
        self.rates[kind as usize] = rate;
        self.add(command, kind);
    }

    /// Returns false, and changes nothing, if the recorder has to decide on this command. It cannot panic.
    #[inline(always)]
    pub fn try_add(&mut self, command: u16, kind: ActionKind) -> bool {
        if self.admitted & bit_of(kind) == 0 {
            return false;
        }
        let Some(sum) = self.sum.checked_add(self.rates[kind as usize]) else {
            return false;
        };
        self.sum = sum;
        self.add(command, kind);
        true
    }

    #[inline(always)]
    fn add(&mut self, command: u16, kind: ActionKind) {
        self.unlogged |= bit_of(kind);
        let count = &mut self.counts[kind as usize];
        count.calls = count.calls.wrapping_add(1);
        count.command = command;
    }

    /// Does nothing unless the latest command, which is of that kind, was counted here.
    #[inline]
    pub fn add_surplus(&mut self, kind: ActionKind, draws: u32) {
        if self.unlogged & bit_of(kind) != 0 {
            let count = &mut self.counts[kind as usize];
            count.surplus = count.surplus.wrapping_add(draws);
        }
    }

    #[inline(always)]
    pub fn has_unlogged(&self) -> bool {
        self.unlogged != 0
    }

    /// Gives the counts for the log, one kind at a time.
    #[inline(always)]
    pub fn take(&mut self) -> Option<(ActionKind, Count)> {
        self.admitted = self.always_admitted;
        let kind = *ActionKind::ALL.get(self.unlogged.trailing_zeros() as usize)?;
        self.unlogged &= !bit_of(kind);
        Some((kind, std::mem::take(&mut self.counts[kind as usize])))
    }
}

//! Decides which presents end a frame, in a program that may have several windows.
//!
//! A frame is one round, in which each window that is drawn regularly is presented once.

use smallvec::SmallVec;

/// These are a device's id and a swapchain's handle.
pub type WindowId = (u32, u64);

#[derive(Default)]
pub struct Rounds {
    windows: SmallVec<[Window; 4]>,
    has_had_round: bool,
    latest_present_ns: u64,
}

struct Window {
    id: WindowId,
    /// The round waits for it. A window that is drawn only now and then must not hold frames up.
    is_regular: bool,
    was_in_previous_round: bool,
    is_in_round: bool,
}

/// The frames that one present ends.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Ends {
    /// A window has dropped out, so the round had really ended with the present at this time.
    pub earlier_ns: Option<u64>,
    pub is_end: bool,
}

impl Rounds {
    /// A swapchain that replaces another takes its part in the round.
    pub fn add(&mut self, id: WindowId, replaced: WindowId) {
        match self.windows.iter_mut().find(|window| window.id == replaced) {
            Some(window) => window.id = id,
            None => self.windows.push(Window {
                id,
                is_regular: !self.has_had_round,
                was_in_previous_round: false,
                is_in_round: false,
            }),
        }
    }

    pub fn remove(&mut self, id: WindowId) {
        self.windows.retain(|window| window.id != id);
    }

    pub fn present(&mut self, ids: &[WindowId], now_ns: u64) -> Ends {
        let mut ends = Ends::default();
        if self
            .windows
            .iter()
            .any(|it| it.is_in_round && ids.contains(&it.id))
        {
            ends.earlier_ns = Some(self.latest_present_ns);
            self.end_round();
        }
        self.latest_present_ns = now_ns;
        for window in self.windows.iter_mut() {
            window.is_in_round |= ids.contains(&window.id);
        }
        ends.is_end = self
            .windows
            .iter()
            .all(|it| it.is_in_round || !it.is_regular);
        if ends.is_end {
            self.end_round();
        }
        ends
    }

    fn end_round(&mut self) {
        self.has_had_round = true;
        for window in self.windows.iter_mut() {
            let was_in = std::mem::take(&mut window.is_in_round);
            window.is_regular = was_in && (window.is_regular || window.was_in_previous_round);
            window.was_in_previous_round = was_in;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A capital letter makes a window, and a small one presents it. The result has a bar at each
    /// end of a frame.
    fn frames(script: &str) -> String {
        let mut rounds = Rounds::default();
        let mut text = String::new();
        for letter in script.chars() {
            let id = (0, letter.to_ascii_lowercase().into());
            if letter.is_uppercase() {
                rounds.add(id, (0, 0));
                continue;
            }
            let ends = rounds.present(&[id], 0);
            text.extend(ends.earlier_ns.map(|_| '|'));
            text.push(letter);
            text.extend(ends.is_end.then_some('|'));
        }
        text
    }

    #[test]
    fn a_frame_is_one_round_of_the_regular_windows() {
        for (script, expected) in [
            ("Aaaa", "a|a|a|"),
            ("ABCabcabcabc", "abc|abc|abc|"),
            ("ABaaaa", "a|a|a|a|"),
            ("AaaBbaababa", "a|a|ba|a|ba|ba|"),
            ("AaBbababaaaa", "a|ba|ba|ba|a|a|a|"),
            ("AaaBbbbb", "a|a|b|b|b|b|"),
        ] {
            assert_eq!(frames(script), expected);
        }
    }
}

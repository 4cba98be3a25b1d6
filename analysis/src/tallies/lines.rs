//! What the ledger has lines for, and their numbers.

use super::scopes::PlaceId;
use rustc_hash::FxHashMap;
use tickline_capture::model::Category;

/// What a line of the ledger is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// `regrouped` is its row under `--by`. A row's first call has a line to itself.
    Pipeline {
        row: u32,
        regrouped: u32,
        is_first_call: bool,
    },
    /// Some of the calls of a pipeline, whose line is `within`.
    Draw { row: u32, within: u32 },
    /// Commands without a pipeline.
    Commands(Category),
    /// A pass or a label. `is_holder` says that its time is exact and that it nests.
    Scope { row: u32, is_holder: bool },
}

/// One subject in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub subject: Subject,
    pub place: PlaceId,
    /// The innermost exactly timed scope around it, whose time bounds its own. `None` is its batch.
    pub holder: PlaceId,
    /// For a pipeline in no place, the pass or the label that came before it in its frame.
    pub after: PlaceId,
}

/// Numbers the lines in the order in which they are first asked for.
#[derive(Default)]
pub struct LineNumbers {
    pub lines: Vec<Line>,
    by_line: FxHashMap<Line, u32>,
    /// For each line, the one that was asked for after it last time. Frames repeat themselves, so
    /// that spares most look-ups.
    successors: Vec<u32>,
    latest: u32,
}

impl LineNumbers {
    #[inline(always)]
    pub fn of(&mut self, line: Line) -> u32 {
        let previous = self.latest as usize;
        let guess = self.successors.get(previous).copied();
        self.latest = match guess.filter(|&it| self.lines[it as usize] == line) {
            Some(number) => number,
            None => {
                let number = self.look_up(line);
                self.successors[previous] = number;
                number
            }
        };
        self.latest
    }

    #[inline(never)]
    fn look_up(&mut self, line: Line) -> u32 {
        *self.by_line.entry(line).or_insert_with(|| {
            self.lines.push(line);
            self.successors.push(0);
            self.lines.len() as u32 - 1
        })
    }
}

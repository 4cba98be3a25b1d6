//! Finds the commands inside a pass or a label, even one that began in an earlier batch.

use rustc_hash::FxHashMap;

/// A label that crosses batches is known only at its end, so this many commands are kept until then.
const MOST_LOGGED_COMMANDS: usize = 200_000;
const MOST_CONTENTS: usize = 100_000;

/// Running sums over a queue's timed commands.
#[derive(Clone, Copy, Default)]
pub struct Running {
    pub timed_ns: f64,
    pub own_ns: f64,
}

/// A queue's commands, since the last batch that left no label open. A scope that does not nest
/// finds its contents here, by their times.
#[derive(Default)]
pub struct CommandLog {
    entries: Vec<Entry>,
    /// The positions and the lines of the first calls that may turn out to be slow.
    pub long_first_calls: Vec<(usize, u32)>,
    /// How many commands there have been, whether they were logged or not, and their sums.
    pub commands: usize,
    pub sums: Running,
    pub latest_start_ns: u64,
    is_cut: bool,
}

struct Entry {
    start_ns: u64,
    line: u32,
    calls: u32,
    before: Running,
}

/// A position in a log, and the sums before it.
pub type Mark = (usize, Running);

impl CommandLog {
    /// This comes before the command is added to the sums.
    #[inline(always)]
    pub fn push(&mut self, start_ns: u64, line: u32, calls: u32) {
        self.latest_start_ns = self.latest_start_ns.max(start_ns);
        self.entries.push(Entry {
            start_ns: self.latest_start_ns,
            line,
            calls,
            before: self.sums,
        });
    }

    pub fn end(&self) -> Mark {
        (self.commands, self.sums)
    }

    fn mark(&self, position: usize) -> Mark {
        self.entries
            .get(position)
            .map_or(self.end(), |it| (position, it.before))
    }

    pub fn mark_at(&self, ns: u64) -> Mark {
        self.mark(self.entries.partition_point(|it| it.start_ns < ns))
    }

    pub fn end_batch(&mut self, leaves_labels_open: bool) {
        if !leaves_labels_open || self.entries.len() > MOST_LOGGED_COMMANDS {
            self.entries.clear();
            self.long_first_calls.clear();
            self.commands = 0;
            self.sums = Running::default();
            self.is_cut = leaves_labels_open;
        }
    }
}

/// The commands inside each pass and label, over all frames.
#[derive(Default)]
pub struct Contents {
    /// By the scope's row and the commands' line.
    pub inside: FxHashMap<(u32, u32), Content>,
    pub is_incomplete: bool,
}

#[derive(Default)]
pub struct Content {
    pub calls: u64,
    pub untimed_calls: u64,
    /// The program's time in the others.
    pub ns: f64,
}

impl Contents {
    /// Takes the commands between those positions in the log. Only a scope that crosses others can have begun before
    /// the log does.
    pub fn add(&mut self, scope: u32, crosses: bool, log: &CommandLog, [first, end]: [usize; 2]) {
        self.is_incomplete |= log.is_cut && crosses && first == 0;
        let mut position = first;
        let inside = log.entries.get(first..end).unwrap_or_default();
        for run in inside.chunk_by(|one, next| one.line == next.line) {
            position += run.len();
            self.add_run(scope, run, log.mark(position).1);
        }
    }

    /// The commands of a run have one line. `after_run` has the sums after the last.
    fn add_run(&mut self, scope: u32, run: &[Entry], after_run: Running) {
        let key = (scope, run[0].line);
        if self.inside.len() >= MOST_CONTENTS && !self.inside.contains_key(&key) {
            self.is_incomplete = true;
            return;
        }
        let content = self.inside.entry(key).or_default();
        let afters = run[1..].iter().map(|it| it.before).chain([after_run]);
        for (entry, after) in run.iter().zip(afters) {
            let ns = after.timed_ns - entry.before.timed_ns;
            content.calls += u64::from(entry.calls);
            content.untimed_calls += if ns == 0.0 { u64::from(entry.calls) } else { 0 };
            content.ns += ns - (after.own_ns - entry.before.own_ns);
        }
    }
}

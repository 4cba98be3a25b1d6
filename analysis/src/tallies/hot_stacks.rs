//! The call stacks of running threads, and the functions that they make hottest.

use crate::report::FunctionReport;
use crate::units::fraction;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use tickline_capture::model::{Address, ThreadState, Watch};
use tickline_capture::read::{Context, function_names};

/// Past this many, a new stack keeps only its inner end. Past twice as many, it is only counted.
const MOST_STACKS: usize = 1 << 15;
const SHORT_DEPTH: usize = 3;
const MOST_FUNCTIONS: usize = 100;
const MOST_CALLERS: usize = 8;

/// The names come at the end of a capture, so until then stacks go by their addresses.
#[derive(Default)]
pub struct HotStacks {
    /// These go by thread too.
    stacks: FxHashMap<(u32, Box<[Address]>), u64>,
    total_ns: u64,
}

#[derive(Default)]
struct Function {
    self_ns: u64,
    total_ns: u64,
    by_thread: BTreeMap<u32, u64>,
    by_callers: BTreeMap<Vec<String>, u64>,
}

impl HotStacks {
    pub fn add(&mut self, watch: &Watch) {
        let stacks = watch.stacks.iter().filter(|_| watch.late_frame != Some(0));
        for stack in stacks.filter(|stack| stack.state == ThreadState::Running) {
            self.total_ns = self.total_ns.saturating_add(stack.ns);
            let mut key = (stack.thread, Box::<[_]>::from(&stack.addresses[..]));
            if self.stacks.len() >= MOST_STACKS && !self.stacks.contains_key(&key) {
                key.1 = key.1.iter().take(SHORT_DEPTH).copied().collect();
            }
            if self.stacks.len() < 2 * MOST_STACKS || self.stacks.contains_key(&key) {
                add(self.stacks.entry(key).or_default(), stack.ns);
            }
        }
    }

    pub fn reports(&self, context: &Context) -> Vec<FunctionReport> {
        let mut functions = BTreeMap::<String, Function>::new();
        for ((thread, addresses), &ns) in &self.stacks {
            let names = function_names(context, addresses);
            for name in BTreeSet::from_iter(&names) {
                add(&mut functions.entry(name.clone()).or_default().total_ns, ns);
            }
            if let Some((name, callers)) = names.split_first() {
                let function = functions.entry(name.clone()).or_default();
                let callers = callers.iter().take(MOST_CALLERS).cloned().collect();
                add(&mut function.self_ns, ns);
                add(function.by_thread.entry(*thread).or_default(), ns);
                add(function.by_callers.entry(callers).or_default(), ns);
            }
        }
        let report = |(name, function): (String, Function)| {
            Some(FunctionReport {
                name,
                self_ns: function.self_ns,
                total_ns: function.total_ns,
                share: fraction(function.self_ns, self.total_ns),
                thread: context.thread_name(heaviest(function.by_thread)?).into(),
                callers: heaviest(function.by_callers)?,
            })
        };
        let mut reports = Vec::from_iter(functions.into_iter().filter_map(report));
        reports.sort_by_key(|it| Reverse(it.self_ns));
        reports.truncate(MOST_FUNCTIONS);
        reports
    }
}

fn add(total_ns: &mut u64, ns: u64) {
    *total_ns = total_ns.saturating_add(ns);
}

fn heaviest<T>(times: BTreeMap<T, u64>) -> Option<T> {
    times
        .into_iter()
        .max_by_key(|&(_, ns)| ns)
        .map(|(key, _)| key)
}

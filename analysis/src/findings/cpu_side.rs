//! What the threads do in the ordinary frames of a program that leaves the GPU idle.

use super::{Facts, capitalised, chain};
use crate::tallies::threads::Habit;
use crate::units::{fraction, percent};
use tickline_capture::model::ThreadState::{self, Preempted, Running, Sleeping};

/// A thread must have been watched for this long, and for half as long as any other.
const LEAST_WATCHED_NS: u64 = 100_000_000;
const MOST: f64 = 0.5;

pub struct CpuSide {
    /// This starts the finding's summary.
    pub verdict: &'static str,
    pub evidence: Vec<String>,
    pub names_a_thread: bool,
}

/// `is_whole_run` says that the threads' habits are of the frames in question.
pub fn describe(facts: &Facts<'_>, is_whole_run: bool) -> CpuSide {
    if !is_whole_run {
        return CpuSide {
            verdict: "The CPU sets the pace",
            evidence: Vec::new(),
            names_a_thread: false,
        };
    }
    let longest_ns = facts
        .threads
        .habits()
        .map(|(_, it)| it.ordinary.total_ns())
        .max();
    let least_ns = (longest_ns.unwrap_or(0) / 2).max(LEAST_WATCHED_NS);
    let threads = || {
        facts
            .threads
            .habits()
            .filter(|(_, it)| it.ordinary.total_ns() >= least_ns)
    };
    let share = |habit: &Habit, states: &[ThreadState]| {
        fraction(
            states
                .iter()
                .map(|&it| habit.ordinary[it])
                .fold(0, u64::saturating_add),
            habit.ordinary.total_ns(),
        )
    };
    let most_at = |states: &[ThreadState], counts: &dyn Fn(u32) -> bool| {
        let threads = threads().filter(|&(id, _)| counts(id));
        threads.max_by(|one, other| {
            share(one.1, states)
                .total_cmp(&share(other.1, states))
                .then(other.0.cmp(&one.0))
        })
    };
    let Some((busiest, its)) = most_at(&[Running, Preempted], &|_| true) else {
        return CpuSide {
            verdict: "The CPU sets the pace",
            evidence: vec![
                "This capture cannot tell computing from a frame limiter or a sleep.".into(),
            ],
            names_a_thread: false,
        };
    };
    let mut activity = format!("runs {} of the time", percent(share(its, &[Running])));
    if share(its, &[Preempted]) >= 0.1 {
        activity += &format!(
            ", and waits for a core for {}",
            percent(share(its, &[Preempted]))
        );
    }
    let busiest_thread = format!(
        "Of all threads, the busiest is {}, which {activity}.",
        facts.thread_title(busiest)
    );
    let sleeper = most_at(&[Sleeping], &|id| facts.leads(id))
        .filter(|(_, it)| share(it, &[Sleeping]) >= MOST);
    match sleeper {
        _ if share(its, &[Running, Preempted]) >= MOST => CpuSide {
            verdict: "CPU-bound",
            evidence: [busiest_thread]
                .into_iter()
                .chain(hottest_function(facts))
                .collect(),
            names_a_thread: true,
        },
        Some((sleeper, its)) => {
            let who = capitalised(&facts.thread_title(sleeper));
            let sleep = format!(
                "{who} sleeps {} of the time, as under a frame limiter.",
                percent(share(its, &[Sleeping]))
            );
            CpuSide {
                verdict: "The program mostly sleeps",
                evidence: vec![sleep],
                names_a_thread: true,
            }
        }
        None => CpuSide {
            verdict: "The CPU sets the pace",
            evidence: [busiest_thread]
                .into_iter()
                .chain(hottest_function(facts))
                .collect(),
            names_a_thread: true,
        },
    }
}

fn hottest_function(facts: &Facts<'_>) -> Option<String> {
    let hottest = facts.functions.first()?;
    let functions = Vec::from_iter([&hottest.name].into_iter().chain(&hottest.callers).cloned());
    Some(format!(
        "The hottest function has {} of all samples: {}.",
        percent(hottest.share),
        chain(&functions)
    ))
}

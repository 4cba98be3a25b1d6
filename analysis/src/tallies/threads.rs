//! What each thread usually does, and what it did instead while a frame was late.
//!
//! The watches are reduced as they come. All that stays is a habit for each thread, and a few
//! suspects for each of the longest stalls.

use crate::report::ThreadReport;
use crate::units::fraction;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tickline_capture::model::{Interval, StackTime, StateTimes, ThreadState, ThreadTime, Watch};
use tickline_capture::read::Context;

/// A habit is mostly that of this much time before, so it follows the program's phases.
const MEMORY_NS: f64 = 1e9;
/// A thread that wants a core for less of the time shows too little of how often it gets one.
const LEAST_SHARE_FOR_A_SPEED: f64 = 0.05;
const MOST_THREADS: usize = 4096;
const MOST_REPORTED: usize = 200;
const MOST_STALLS: usize = 2000;
const MOST_SUSPECTS: usize = 8;
const MOST_STACKS: usize = 32;

#[derive(Default)]
pub struct Threads {
    habits: FxHashMap<u32, Habit>,
    /// These are in the order of their times.
    stalls: Vec<Stall>,
    /// This joins the watches of the latest late frame, until another watch comes.
    open: Option<Watch>,
}

#[derive(Clone, Default)]
pub struct Habit {
    /// These two are of ordinary frames, and fade with time.
    recent_ns: [f64; ThreadState::ALL.len()],
    recent_time_slices: f64,
    /// This is of all frames that were not late.
    pub ordinary: StateTimes,
    after_startup: StateTimes,
    seen_ns: u64,
}

/// The time for which one frame was overdue.
#[derive(Clone)]
pub struct Stall {
    pub time: Interval,
    pub suspects: Vec<Suspect>,
}

/// A thread that spent much of a stall in one state other than idleness.
#[derive(Clone)]
pub struct Suspect {
    pub thread: u32,
    pub state: ThreadState,
    pub times: StateTimes,
    pub time_slices: u64,
    /// This is the share of its time that it usually spends so. A new thread has none.
    pub usual_share: Option<f64>,
    pub usual_time_slices_per_ns: f64,
    /// It spent far more of the time so than it usually does.
    pub is_unusual: bool,
    /// It is usually woken again and again, and now was not.
    pub is_stuck: bool,
    /// It was still at it after the frame had ended.
    pub went_on: bool,
    /// This has the thread that held its lock, and what that one mostly did meanwhile.
    pub lock_holder: Option<(u32, Option<ThreadState>)>,
    pub stacks: Vec<StackTime>,
}

impl Threads {
    pub fn add(&mut self, watch: &Watch) {
        if let Some(ended) = self
            .open
            .take_if(|open| open.late_frame != watch.late_frame)
        {
            self.keep(self.judge(&ended, Some(watch)));
        }
        if watch.late_frame == Some(0) {
            return;
        }
        let fading = (-(watch.time.duration_ns() as f64) / MEMORY_NS).exp();
        for time in &watch.threads {
            let habit = self.habits.entry(time.thread).or_default();
            habit.after_startup += time.times;
            habit.seen_ns = watch.time.end_ns;
            if watch.late_frame.is_none() {
                habit.learn(time, fading);
            }
        }
        if self.habits.len() > MOST_THREADS.max(2 * watch.threads.len()) {
            self.habits
                .retain(|_, habit| habit.seen_ns == watch.time.end_ns);
        }
        match &mut self.open {
            _ if watch.late_frame.is_none() => {}
            Some(open) => extend(open, watch),
            None => self.open = Some(watch.clone()),
        }
    }

    fn keep(&mut self, stall: Stall) {
        self.stalls.push(stall);
        if self.stalls.len() == MOST_STALLS {
            self.stalls
                .sort_by_key(|stall| Reverse(stall.time.duration_ns()));
            self.stalls.truncate(MOST_STALLS / 2);
            self.stalls.sort_by_key(|stall| stall.time.start_ns);
        }
    }

    fn judge(&self, stall: &Watch, next: Option<&Watch>) -> Stall {
        let suspect = |time| suspect(time, self.habits.get(&time.thread), stall, next);
        let mut suspects = Vec::from_iter(stall.threads.iter().filter_map(suspect));
        suspects.sort_by_key(|it| Reverse((it.is_unusual, it.is_stuck, it.ns())));
        suspects.truncate(MOST_SUSPECTS);
        suspects.shrink_to_fit();
        Stall {
            time: stall.time,
            suspects,
        }
    }

    /// Returns the longest stall that lies mostly in that time.
    pub fn stall_in(&self, time: Interval) -> Option<Stall> {
        let is_inside = |stall: Interval| {
            stall
                .overlap(time)
                .is_some_and(|both| both.duration_ns() >= stall.duration_ns() / 2)
        };
        let from = self
            .stalls
            .partition_point(|it| it.time.end_ns <= time.start_ns);
        let near = self.stalls[from..]
            .iter()
            .take_while(|it| it.time.start_ns < time.end_ns);
        let longest = near
            .filter(|it| is_inside(it.time))
            .max_by_key(|it| it.time.duration_ns());
        let open = self.open.iter().filter(|it| is_inside(it.time));
        let all = longest
            .cloned()
            .into_iter()
            .chain(open.map(|it| self.judge(it, None)));
        all.max_by_key(|it| it.time.duration_ns())
    }

    /// Returns what the threads did while the last frame was late, if that never ended.
    pub fn unended_stall(&self) -> Option<&Watch> {
        self.open.as_ref()
    }

    /// Returns the share of the thread's time that it spent in that state outside that stall, before
    /// it or after it.
    pub fn share_elsewhere(&self, suspect: &Suspect) -> f64 {
        let habit = self.habits.get(&suspect.thread);
        let all = habit.map(|it| it.after_startup).unwrap_or_default();
        fraction(
            all[suspect.state].saturating_sub(suspect.times[suspect.state]),
            all.total_ns().saturating_sub(suspect.times.total_ns()),
        )
    }

    /// These come in no order.
    pub fn habits(&self) -> impl Iterator<Item = (u32, &Habit)> {
        self.habits.iter().map(|(&thread, habit)| (thread, habit))
    }

    pub fn reports(&self, context: &Context) -> Vec<ThreadReport> {
        let mut habits = Vec::from_iter(self.habits());
        habits.sort_by_key(|&(id, habit)| (Reverse(habit.after_startup[ThreadState::Running]), id));
        let report = |(id, habit): (u32, &Habit)| ThreadReport {
            id,
            name: context.thread_name(id).into(),
            is_main: context.process.is_main_thread(id),
            watched_ns: habit.after_startup.total_ns(),
            states_ns: habit.after_startup.iter().collect(),
        };
        habits.into_iter().take(MOST_REPORTED).map(report).collect()
    }
}

impl Habit {
    fn learn(&mut self, time: &ThreadTime, fading: f64) {
        self.ordinary += time.times;
        self.recent_time_slices = self.recent_time_slices * fading + time.time_slices as f64;
        for (recent_ns, &state) in self.recent_ns.iter_mut().zip(ThreadState::ALL) {
            *recent_ns = *recent_ns * fading + time.times[state] as f64;
        }
    }

    fn recent_total_ns(&self) -> Option<f64> {
        Some(self.recent_ns.iter().sum()).filter(|&ns| ns > 0.0)
    }

    fn share(&self, state: ThreadState) -> Option<f64> {
        Some(self.recent_ns[state as usize] / self.recent_total_ns()?)
    }
}

impl Suspect {
    /// A thread that wants a core counts as busy for all that time, whether it gets one or not.
    pub fn ns(&self) -> u64 {
        ns_in(self.times, self.state)
    }
}

fn ns_in(times: StateTimes, state: ThreadState) -> u64 {
    if state.is_blocked() {
        times[state]
    } else {
        times[ThreadState::Running].saturating_add(times[ThreadState::Preempted])
    }
}

fn extend(open: &mut Watch, later: &Watch) {
    open.time = open.time.hull(later.time);
    let mut threads = BTreeMap::<u32, ThreadTime>::new();
    for &time in open.threads.iter().chain(&later.threads) {
        *threads.entry(time.thread).or_default() += time;
    }
    open.threads = threads.into_values().take(MOST_THREADS).collect();
    let room = (MOST_STACKS * MOST_THREADS).saturating_sub(open.stacks.len());
    open.stacks.extend(later.stacks.iter().take(room).cloned());
}

fn suspect(
    time: &ThreadTime,
    habit: Option<&Habit>,
    stall: &Watch,
    next: Option<&Watch>,
) -> Option<Suspect> {
    use ThreadState::*;
    let times = time.times;
    let stall_ns = stall.time.duration_ns() as f64;
    let states = [Running, Sleeping, Disk, Pipe, Lock, Events].into_iter();
    let mut state = states.max_by_key(|&state| ns_in(times, state))?;
    let share = ns_in(times, state) as f64 / stall_ns.max(1.0);
    if share < 0.4 {
        return None;
    }
    let usual = |state| habit.and_then(|habit| habit.share(state));
    // One rival for its core halves a thread's speed. On a machine that is always busy, it is slowed
    // so in every frame, and what has grown is its own work.
    let usual_speed = usual(Running)
        .zip(usual(Preempted))
        .filter(|(ran, queued)| ran + queued >= LEAST_SHARE_FOR_A_SPEED)
        .map_or(1.0, |(ran, queued)| ran / (ran + queued));
    if state == Running && fraction(times[Running], ns_in(times, Running)) <= 0.55 * usual_speed {
        state = Preempted;
    }
    let usual_kind = match state {
        Running | Preempted => usual(Running)
            .zip(usual(Preempted))
            .map(|(ran, queued)| ran + queued),
        _ => usual(state),
    };
    let usual_kind = usual_kind.unwrap_or(0.0);
    let is_newly_starved = state == Preempted
        && times[Preempted] as f64 / stall_ns - usual(Preempted).unwrap_or(0.0) >= 0.3;
    let is_unusual = share - usual_kind >= 0.3 || is_newly_starved;
    let usual_time_slices_per_ns = habit
        .and_then(|it| Some(it.recent_time_slices / it.recent_total_ns()?))
        .unwrap_or(0.0);
    let expected_time_slices = usual_time_slices_per_ns * stall_ns;
    let has_few_time_slices = time.time_slices as f64 <= expected_time_slices / 3.0;
    // On a busy machine each preemption begins a time slice too, so their count hides this.
    let has_stopped_resting = !state.is_blocked() && share >= 0.97 && usual_kind <= 0.92;
    let is_stuck = expected_time_slices >= 3.0 && (has_few_time_slices || has_stopped_resting);
    if state.is_blocked() && !is_unusual && !is_stuck {
        return None;
    }

    let of_thread = |watch: &Watch, id| {
        watch
            .threads
            .iter()
            .find(|it| it.thread == id)
            .map(|it| it.times)
    };
    let went_on = next
        .filter(|next| next.late_frame.is_none())
        .is_some_and(|next| {
            let later_ns =
                of_thread(next, time.thread).map_or(0, |times| ns_in(times, state)) as f64;
            let next_ns = next.time.duration_ns() as f64;
            later_ns - usual_kind * next_ns >= (stall_ns / 5.0).min(next_ns / 2.0).max(10e6)
        });
    let holder = |id| {
        (
            id,
            of_thread(stall, id).and_then(|times| Some(times.longest()?.0)),
        )
    };
    let mut stacks = Vec::from_iter(stall.stacks_of(time.thread, state));
    // Most samples have a stack of their own, so those are thinned evenly.
    stacks.sort_by_key(|stack| Reverse(stack.ns));
    let heavy = stacks.len().min(MOST_STACKS / 2);
    let stride = (stacks.len() - heavy).div_ceil(MOST_STACKS / 2).max(1);
    let thinned = stacks[heavy..].chunks(stride).map(|like| StackTime {
        ns: like
            .iter()
            .map(|stack| stack.ns)
            .fold(0, u64::saturating_add),
        ..like[0].clone()
    });
    Some(Suspect {
        thread: time.thread,
        state,
        times,
        time_slices: time.time_slices,
        usual_share: usual(state),
        usual_time_slices_per_ns,
        is_unusual,
        is_stuck,
        went_on,
        lock_holder: time.lock_holder.filter(|_| state == Lock).map(holder),
        stacks: stacks[..heavy]
            .iter()
            .map(|&stack| stack.clone())
            .chain(thinned)
            .collect(),
    })
}

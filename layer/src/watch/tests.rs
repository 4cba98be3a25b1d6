//! The sampler on a made-up program, in made-up time.

use super::budget::CpuBudget;
use super::deadline::FrameDeadlines;
use super::sampler::{Observed, Output, Sampler};
use super::thread_table::MOST_THREADS;
use super::window::Window;
use crate::platform::{Activity, Counters, ThreadSource};
use std::cell::{Cell, RefCell};
use tickline_capture::model::ThreadState::{self, *};
use tickline_capture::model::{Frame, FrameEnd, StateTimes, Watch};

const MS: u64 = 1_000_000;
const FRAME_MS: u64 = 10;
const STALLED_FRAME: u64 = 100;
const STALL_MS: u64 = 400;
const STALL: std::ops::Range<u64> = STALLED_FRAME * FRAME_MS..STALLED_FRAME * FRAME_MS + STALL_MS;
const LOADER: u32 = 1;

/// The last thread runs for 8 ms of each frame, but spends the stall in one state. The others idle.
struct Program {
    threads: u32,
    stalled: ThreadState,
    /// The first thread exits at this time, but stays listed.
    exit_ms: u64,
    /// The watcher's CPU time for each reading of a thread's counters.
    cost_ns: u64,
    now_ms: Cell<u64>,
    worker: Cell<Counters>,
    own_time_ns: Cell<u64>,
    window: RefCell<Window>,
    observed: RefCell<Vec<Observed>>,
}

impl Program {
    fn new(threads: u32, stalled: ThreadState) -> Self {
        Self {
            threads,
            stalled,
            exit_ms: u64::MAX,
            cost_ns: 500,
            now_ms: 0.into(),
            worker: Cell::default(),
            own_time_ns: 0.into(),
            window: Window::new(0, None).into(),
            observed: RefCell::default(),
        }
    }

    fn worker_state(&self, ms: u64) -> ThreadState {
        match ms % FRAME_MS {
            _ if STALL.contains(&ms) => self.stalled,
            0..8 => Running,
            _ => Waiting,
        }
    }

    /// Keeps the counters as the kernel does, which adds a wait for a core only when it ends.
    fn pass_one_ms(&self) {
        let ms = self.now_ms.replace(self.now_ms.get() + 1);
        let mut counters = self.worker.get();
        if self.worker_state(ms) == Running {
            counters.ran_ns += MS;
            let before = self.worker_state(ms.saturating_sub(1));
            counters.time_slices += u64::from(before != Running);
            counters.queued_ns += u64::from(before == Preempted) * STALL_MS * MS;
        }
        self.worker.set(counters);
    }

    fn run(self, length_ms: u64) -> Self {
        let deadlines = FrameDeadlines::new(0, 0);
        let mut sampler = Sampler::new(&self, &self, None, 0);
        let mut wake_ns = 0;
        for ms in 1..=length_ms {
            self.pass_one_ms();
            let ends_frame = ms % FRAME_MS == 0 && !STALL.contains(&(ms - 1));
            if ends_frame {
                let current = deadlines.current();
                deadlines.note_end(Frame {
                    index: current.index,
                    start_ns: current.start_ns,
                    end_ns: ms * MS,
                    ended_by: FrameEnd::Present,
                });
            }
            if ms * MS >= wake_ns || ends_frame && sampler.late_frame.is_some() {
                wake_ns = sampler.step(ms * MS, deadlines.current());
            }
        }
        self
    }

    fn watches(&self, late_frame: Option<u64>) -> Vec<Watch> {
        let watch = |observed: &Observed| match observed {
            Observed::Watch(watch) if watch.late_frame == late_frame => Some(watch.clone()),
            _ => None,
        };
        self.observed.borrow().iter().filter_map(watch).collect()
    }

    fn times(&self, thread: u32, late_frame: Option<u64>) -> StateTimes {
        let mut sum = StateTimes::default();
        for watch in self.watches(late_frame) {
            let own = watch.threads.iter().filter(|time| time.thread == thread);
            own.for_each(|time| sum += time.times);
        }
        sum
    }

    /// Returns the worker's longest state in the stall, and its milliseconds.
    fn stall(&self) -> (ThreadState, u64) {
        let times = self.times(self.threads, Some(STALLED_FRAME));
        times.longest().map(|(state, ns)| (state, ns / MS)).unwrap()
    }
}

impl ThreadSource for &Program {
    type Handle = u32;

    fn thread_ids(&mut self, _: usize) -> Vec<u32> {
        (1..=self.threads).collect()
    }

    fn open(&self, id: u32) -> Option<u32> {
        Some(id)
    }

    fn counters(&self, &id: &u32, _: Option<Counters>) -> Option<Counters> {
        self.own_time_ns.set(self.own_time_ns.get() + self.cost_ns);
        Some(if id == self.threads {
            self.worker.get()
        } else {
            // Exiting takes a little time.
            let ran_ns = u64::from(id == 1 && self.now_ms.get() >= self.exit_ms);
            Counters {
                ran_ns,
                ..Counters::default()
            }
        })
    }

    fn activity(&mut self, &mut id: &mut u32) -> Option<Activity> {
        if id != self.threads {
            return (id > 1 || self.now_ms.get() < self.exit_ms).then_some(Activity::of(Waiting));
        }
        Some(match self.worker_state(self.now_ms.get()) {
            Preempted => Activity::of(Running),
            Lock => Activity {
                lock_holder: Some(LOADER),
                ..Activity::of(Lock)
            },
            state => Activity::of(state),
        })
    }

    fn name(&self, id: &u32) -> Option<Vec<u8>> {
        Some(format!("thread {id}").into())
    }

    fn own_time_ns(&self) -> u64 {
        self.own_time_ns.get()
    }
}

impl Output for Program {
    fn add(&self, observed: Observed) {
        self.observed.borrow_mut().push(observed);
    }

    fn change_window<T>(&self, change: impl FnOnce(&mut Window) -> T) -> T {
        change(&mut self.window.borrow_mut())
    }
}

/// The frame is late after 13 of the stall's 400 ms. The 10 ms after the stall are part of it too.
#[test]
fn each_stall_is_counted_in_its_state_from_the_deadline_on() {
    for state in [Sleeping, Running, Disk, Pipe, Lock, Preempted] {
        let program = Program::new(3, state).run(2000);
        let (found, ms) = program.stall();
        assert!(
            found == state && (387..=397).contains(&ms),
            "{state:?}: {found:?} for {ms}"
        );
        let holder = program.watches(Some(STALLED_FRAME))[0].threads[2].lock_holder;
        assert_eq!(holder, (state == Lock).then_some(LOADER));
    }
}

#[test]
fn a_stall_leaves_no_trace_in_the_ordinary_frames() {
    let times = Program::new(3, Sleeping).run(5000).times(3, None);
    let running_percent = 100 * times[Running] / times.total_ns();
    assert!(
        times[Sleeping] == 0 && (79..=80).contains(&running_percent),
        "{times:?}"
    );
}

#[test]
fn the_last_of_450_threads_is_watched_like_the_first() {
    let among = |threads| Program::new(threads, Sleeping).run(2000).stall();
    assert_eq!(among(450), among(3));
}

#[test]
fn a_thread_that_has_exited_is_in_no_stall() {
    let program = Program {
        exit_ms: 500,
        ..Program::new(3, Sleeping)
    };
    let program = program.run(2000);
    assert_eq!(program.times(1, Some(STALLED_FRAME)).total_ns(), 0);
    assert_eq!(program.stall().0, Sleeping);
}

#[test]
fn costly_samples_become_rarer_and_a_long_stall_is_still_seen() {
    let program = Program {
        cost_ns: MS / 2,
        ..Program::new(3, Sleeping)
    };
    let program = program.run(20_000);
    let own_ms = program.own_time_ns.get() / MS;
    assert!((100..=125).contains(&own_ms), "{own_ms}");
    assert_eq!(program.stall().0, Sleeping);
}

#[test]
fn one_dear_sample_leaves_a_debt_but_no_long_gap() {
    let mut budget = CpuBudget::new(false, 0);
    let mut own_time_ns = 0;
    let mut charge = |cost_ns| {
        own_time_ns += cost_ns;
        budget.charge(2 * MS, own_time_ns);
        assert!(!budget.is_exhausted());
        budget.affordable_gap_ns() / MS
    };
    assert_eq!([100_000, 30 * MS, 100_000].map(&mut charge), [0, 18, 18]);
}

#[test]
fn too_many_threads_are_mentioned_once() {
    let program = Program::new(MOST_THREADS as u32 + 1, Sleeping).run(1000);
    let observed = program.observed.borrow();
    let notices = observed
        .iter()
        .filter(|it| matches!(it, Observed::Notice(_)));
    assert_eq!(notices.count(), 1);
}

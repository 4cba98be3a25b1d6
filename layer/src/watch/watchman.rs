//! The watcher's thread. It decides when to look.

use super::Shared;
use super::account::Gap;
use super::pulse::Beat;
use super::roster::Roster;
use super::stacks::{DRAIN_PERIOD_NS, Stacks};
use super::window::Window;
use crate::capture::HostEvent;
use crate::output::Origin;
use crate::platform::{self, FoundModule, Probes, Unwinder};
use crate::privacy::given_name;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tickline_capture::model::{Module, Thread};

const MS: u64 = 1_000_000;
/// Ordinary looks come this far apart on average, but at random, so that they keep step with no
/// rhythm of the program's.
const ORDINARY_GAP_NS: u64 = 120 * MS;
const SHORTEST_GAP_NS: u64 = 2 * MS;
/// Close looks come this part of the frame's age apart.
const AGE_PER_GAP: u64 = 8;
const WINDOW_NS: u64 = 500 * MS;
const ENROLMENT_GAP_NS: u64 = 10 * MS;
/// The thread may run for one part in this many of the time, and for one in that many with stacks.
const TIME_PER_COST: u64 = 180;
const TIME_PER_COST_WITH_STACKS: u64 = 50;
/// This much of that allowance can be saved up for a stall.
const MOST_CREDIT_NS: i64 = 20 * MS as i64;

struct Watchman<'a> {
    origin: Origin,
    shared: &'a Shared,
    roster: Roster,
    stacks: Option<Stacks>,
    late_frame: Option<u64>,
    looked_ns: u64,
    next_look_ns: u64,
    enrolled_ns: u64,
    /// This is how much longer it may run, and that is how long it had run when this was reckoned.
    credit_ns: i64,
    own_time_ns: u64,
}

/// This is the whole life of the thread.
pub fn run(origin: Origin, shared: &Shared) {
    let probes = match Probes::new(&origin.process.program) {
        Ok(probes) => probes,
        Err(cause) => {
            return shared.notice(format!("The threads were not watched, because {cause}."));
        }
    };
    let refuse = |cause| shared.notice(format!("There are no call stacks, because {cause}."));
    let unwinder = (origin.settings.stacks).then(|| Unwinder::new().map_err(refuse).ok());
    let now_ns = platform::now_ns();
    let mut watchman = Watchman {
        origin,
        shared,
        roster: Roster::new(probes),
        stacks: unwinder.flatten().map(Stacks::new),
        late_frame: None,
        looked_ns: now_ns,
        next_look_ns: now_ns + ENROLMENT_GAP_NS,
        enrolled_ns: now_ns,
        credit_ns: MOST_CREDIT_NS / 4,
        own_time_ns: 0,
    };
    watchman.roster.enrol(now_ns);
    *shared.window() = Window::new(now_ns, None);
    while !shared.is_over.load(Ordering::Relaxed) {
        watchman.take_turn();
    }
}

impl Watchman<'_> {
    fn take_turn(&mut self) {
        let (now_ns, beat) = (platform::now_ns(), self.shared.pulse.beat());
        let late_from_ns = self.late_from_ns(beat);
        let is_late = now_ns >= late_from_ns || self.late_frame == Some(beat.frame);
        let late_frame = is_late.then_some(beat.frame);
        if let Some(stacks) = &mut self.stacks {
            let samples = stacks.of_running();
            self.pass_on_news();
            self.shared.window().add_stacks(samples);
        }
        if late_frame != self.late_frame || now_ns >= self.next_look_ns {
            self.look(now_ns, late_frame);
            self.next_look_ns = now_ns + self.gap_ns(now_ns, beat);
        }

        let is_sampling = self.stacks.as_ref().is_some_and(Stacks::is_sampling);
        let alarms = [
            (!is_late).then_some(late_from_ns),
            is_sampling.then_some(now_ns + DRAIN_PERIOD_NS),
        ];
        let wake_ns = alarms
            .into_iter()
            .flatten()
            .fold(self.next_look_ns, u64::min);
        if !is_late || self.shared.pulse.beat().frame == beat.frame {
            let pause = Duration::from_nanos(wake_ns.saturating_sub(platform::now_ns()));
            drop(self.shared.woken.wait_timeout(self.shared.window(), pause));
        }
    }

    /// With its allowance spent, it attends only to long stalls.
    fn late_from_ns(&self, beat: Beat) -> u64 {
        beat.late_from_ns
            + if self.credit_ns < 0 {
                ORDINARY_GAP_NS
            } else {
                0
            }
    }

    fn gap_ns(&self, now_ns: u64, beat: Beat) -> u64 {
        let debt_ns = self.credit_ns.min(0).unsigned_abs();
        // Start-up is always late, and is never a hitch.
        if self.late_frame.is_some_and(|frame| frame > 0) && debt_ns == 0 {
            let age_ns = now_ns.saturating_sub(beat.start_ns);
            return (age_ns / AGE_PER_GAP).clamp(SHORTEST_GAP_NS, ORDINARY_GAP_NS);
        }
        let chance = xxhash_rust::xxh3::xxh3_64(&now_ns.to_ne_bytes()) % ORDINARY_GAP_NS;
        ORDINARY_GAP_NS / 2 + chance + (debt_ns * self.time_per_cost()).min(WINDOW_NS)
    }

    fn time_per_cost(&self) -> u64 {
        if self.stacks.is_some() {
            TIME_PER_COST_WITH_STACKS
        } else {
            TIME_PER_COST
        }
    }

    fn look(&mut self, now_ns: u64, late_frame: Option<u64>) {
        let is_turn = late_frame != self.late_frame;
        let gap = match is_turn {
            _ if now_ns > self.next_look_ns + ORDINARY_GAP_NS => Gap::Overlong,
            true => Gap::EndsAtTurn,
            false => Gap::Ordinary,
        };
        let elapsed_ns = now_ns - std::mem::replace(&mut self.looked_ns, now_ns);
        let times = self.roster.look(now_ns, elapsed_ns, gap);
        if now_ns >= self.enrolled_ns + ENROLMENT_GAP_NS {
            let was_overfull = self.roster.is_overfull;
            self.roster.enrol(now_ns);
            self.enrolled_ns = now_ns;
            if self.roster.is_overfull && !was_overfull {
                let watched = self.roster.members.len();
                self.shared.notice(format!(
                    "Only {watched} of the program's threads were watched at a time."
                ));
            }
        }
        let mut blocked = Vec::new();
        if let Some(stacks) = &mut self.stacks {
            let was_refused = stacks.refusal.is_some();
            stacks.sample_the_busy(&self.roster, &times, now_ns);
            if let Some(cause) = stacks.refusal.as_ref().filter(|_| !was_refused) {
                self.shared.notice(format!(
                    "Running threads were not sampled, because {cause}."
                ));
            }
            if late_frame.is_some() && !is_turn {
                blocked = stacks.of_blocked(&self.roster, &times);
            }
        }
        self.pass_on_news();

        let mut window = self.shared.window();
        window.add_times(&times, now_ns);
        window.add_stacks(blocked);
        let is_due = is_turn || window.time.duration_ns() >= WINDOW_NS;
        let watch = is_due.then(|| window.take()).flatten();
        (window.late_frame, self.late_frame) = (late_frame, late_frame);
        drop(window);
        self.shared
            .is_frame_late
            .store(late_frame.is_some(), Ordering::Relaxed);
        self.shared
            .capture
            .add_host_events(watch.map(HostEvent::Watch));
        self.settle_credit(elapsed_ns);
    }

    fn settle_credit(&mut self, elapsed_ns: u64) {
        let own_time_ns = platform::thread_time_ns();
        let spent_ns = own_time_ns - std::mem::replace(&mut self.own_time_ns, own_time_ns);
        let change_ns = (elapsed_ns / self.time_per_cost()) as i64 - spent_ns as i64;
        // The first stack through a large library copies its tables, which must not blind it for
        // long.
        self.credit_ns = (self.credit_ns + change_ns).clamp(-MOST_CREDIT_NS / 4, MOST_CREDIT_NS);
    }

    /// Names and modules go into the capture ahead of the window that refers to them.
    fn pass_on_news(&mut self) {
        let Origin {
            process, settings, ..
        } = self.origin;
        let names = self.roster.new_names.drain(..).map(|(id, name)| {
            HostEvent::Thread(Thread {
                id,
                name: given_name(settings, &name),
            })
        });
        let modules = self
            .stacks
            .iter_mut()
            .flat_map(|it| it.unwinder.new_modules.drain(..));
        let modules = modules.map(
            |FoundModule {
                 number,
                 path,
                 build_id,
             }| {
                let name = given_name(
                    settings,
                    path.file_name().unwrap_or_default().as_encoded_bytes(),
                );
                let build_id = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
                process.note_binary(path);
                HostEvent::Module(Module {
                    number,
                    name,
                    build_id,
                })
            },
        );
        let news = Vec::from_iter(names.chain(modules));
        if !news.is_empty() {
            self.shared.capture.add_host_events(news);
        }
    }
}

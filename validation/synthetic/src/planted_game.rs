//! A seeded game, with all that is true of its phases and its stalls.

use crate::{MS, Step, Synthetic};
use fastrand::Rng;
use std::collections::VecDeque;
use tickline_analysis::report::{FindingKind, HitchCause};
use tickline_capture::model::{CpuActivity, Interval, Swapchain, ThreadState, ThreadTime};

const REFRESH_NS: u64 = 16_666_667;
const MAIN: u32 = 1;
const WORKER: u32 = 2;
/// It sleeps all the time, and wakes every 20 ms.
const AUDIO: u32 = 3;

pub struct PlantedGame {
    pub capture: Vec<u8>,
    /// The first frame of each scene, and what sets its pace.
    pub scenes: Vec<(u64, FindingKind)>,
    /// The frame of each stall, and its cause.
    pub stalls: Vec<(u64, HitchCause)>,
    /// A stall of the GPU holds up a frame this much later, at most.
    pub frames_in_flight: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Stall {
    Sleep,
    /// A compile in the background goes on for far longer, and has no part in it.
    SleepBesideCompile,
    Spin,
    OwnCompile,
    /// The worker translates a shader for most of the time, and then creates the pipeline.
    WorkerCompile,
    Gpu,
}

struct Scene {
    pipeline: u32,
    cpu_ns: u64,
    gpu_ns: u64,
    interval_ns: u64,
}

struct Player {
    random: Rng,
    capture: Synthetic,
    is_synchronized: bool,
    /// Threads that want a core get one for only this share of the time.
    speed: f64,
    frames_in_flight: usize,
    fences_ns: VecDeque<u64>,
    /// What the threads did in the current frame.
    states: Vec<(u32, ThreadState, Interval)>,
}

impl PlantedGame {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let is_synchronized = random.bool();
        let present_mode = if is_synchronized { "FIFO" } else { "IMMEDIATE" };
        let mut player = Player {
            capture: Synthetic::with(|_, device| {
                device.swapchain = Some(Swapchain {
                    present_mode: tickline_capture::model::Named::Name(present_mode.into()),
                    ..Swapchain::default()
                })
            }),
            is_synchronized,
            speed: if random.bool() { 1.0 } else { 0.45 },
            frames_in_flight: random.usize(1..=3),
            fences_ns: VecDeque::new(),
            states: Vec::new(),
            random: random.fork(),
        };
        let has_stalls = random.u32(0..3) > 0;
        let mut scenes = Vec::new();
        let mut stalls = Vec::new();
        for number in 0..random.u32(1..=3) {
            let (scene, verdict) = player.new_scene(number);
            scenes.push((player.capture.frame, verdict));
            let frames = random.u64(40..80);
            let stalled = has_stalls.then(|| random.u64(15..frames - 10));
            for frame in 0..frames {
                let stall = (stalled == Some(frame)).then(|| Stall::choose(&mut random));
                stalls.extend(stall.map(|it| (player.capture.frame, it.cause())));
                player.play(&scene, stall);
            }
        }
        Self {
            scenes,
            stalls,
            frames_in_flight: player.frames_in_flight as u64,
            capture: player.capture.finish(),
        }
    }
}

impl Stall {
    fn choose(random: &mut Rng) -> Self {
        use Stall::*;
        let all = [
            Sleep,
            SleepBesideCompile,
            Spin,
            OwnCompile,
            WorkerCompile,
            Gpu,
        ];
        all[random.usize(..all.len())]
    }

    fn cause(self) -> HitchCause {
        match self {
            Self::Sleep | Self::SleepBesideCompile => HitchCause::Sleep,
            Self::Spin => HitchCause::Cpu,
            Self::OwnCompile | Self::WorkerCompile => HitchCause::Compile,
            Self::Gpu => HitchCause::Pipeline,
        }
    }
}

impl Player {
    fn new_scene(&mut self, number: u32) -> (Scene, FindingKind) {
        let long_ns = self.random.u64(20 * MS..50 * MS);
        let short_ns = self.random.u64(MS..3 * MS);
        let (cpu_ns, gpu_ns, verdict) =
            match self.random.u32(0..2 + u32::from(self.is_synchronized)) {
                0 => (short_ns, long_ns, FindingKind::GpuBound),
                1 => (long_ns, short_ns, FindingKind::CpuBound),
                _ => (short_ns, 2 * MS, FindingKind::PresentBound),
            };
        let scene = Scene {
            pipeline: self.capture.pipeline(&format!("scene {number}")),
            cpu_ns,
            gpu_ns,
            interval_ns: cpu_ns.max(gpu_ns).max(REFRESH_NS),
        };
        (scene, verdict)
    }

    fn play(&mut self, scene: &Scene, stall: Option<Stall>) {
        let start_ns = self.capture.now_ns;
        let stall_ns = scene.interval_ns * self.random.u64(5..20);
        let cpu_ns = self.jitter(scene.cpu_ns);
        self.spend(ThreadState::Running, |it| {
            it.call(CpuActivity::Record, cpu_ns)
        });
        if let Some(stall) = stall {
            self.stall(stall, stall_ns);
        }
        let draw = Step::Draw {
            pipeline: scene.pipeline,
            vertices: 3,
            ns: self.jitter(scene.gpu_ns)
                + if stall == Some(Stall::Gpu) {
                    stall_ns
                } else {
                    0
                },
        };
        self.fences_ns.push_back(self.capture.submit(0, &[draw]));
        if self.fences_ns.len() >= self.frames_in_flight
            && let Some(fence_ns) = self.fences_ns.pop_front()
        {
            self.spend(ThreadState::Waiting, |it| it.wait_until(fence_ns));
        }
        if self.is_synchronized {
            let rest_ns = (start_ns + REFRESH_NS).saturating_sub(self.capture.now_ns);
            self.spend(ThreadState::Events, |it| {
                it.call(CpuActivity::Present, rest_ns)
            });
        }
        let end_ns = self.capture.now_ns;
        let due_ns = end_ns.min(start_ns + scene.interval_ns * 5 / 4);
        self.watch(start_ns, due_ns, false);
        self.watch(due_ns, end_ns, true);
        self.states.clear();
        self.capture.end_frame();
    }

    fn stall(&mut self, stall: Stall, ns: u64) {
        use CpuActivity::CreatePipelines;
        let start_ns = self.capture.now_ns;
        let time = Interval {
            start_ns,
            end_ns: start_ns + ns,
        };
        match stall {
            Stall::Sleep => self.spend(ThreadState::Sleeping, |it| it.now_ns += ns),
            Stall::SleepBesideCompile => {
                self.capture.call_on(WORKER, CreatePipelines, 2 * ns);
                self.states.push((WORKER, ThreadState::Running, time));
                self.stall(Stall::Sleep, ns);
            }
            Stall::Spin => self.spend(ThreadState::Running, |it| it.now_ns += ns),
            Stall::OwnCompile => {
                self.spend(ThreadState::Running, |it| it.call(CreatePipelines, ns))
            }
            Stall::WorkerCompile => {
                let creation_ns = ns * self.random.u64(20..100) / 100;
                self.states.push((WORKER, ThreadState::Running, time));
                self.spend(ThreadState::Waiting, |it| {
                    it.now_ns += ns - creation_ns;
                    it.call_on(WORKER, CreatePipelines, creation_ns);
                    it.now_ns += creation_ns;
                });
            }
            Stall::Gpu => {}
        }
    }

    /// The main thread is in that state for as long as the action takes.
    fn spend(&mut self, state: ThreadState, action: impl FnOnce(&mut Synthetic)) {
        let start_ns = self.capture.now_ns;
        action(&mut self.capture);
        let end_ns = self.capture.now_ns;
        self.states
            .push((MAIN, state, Interval { start_ns, end_ns }));
    }

    fn watch(&mut self, start_ns: u64, end_ns: u64, is_late: bool) {
        let time = Interval { start_ns, end_ns };
        let of_thread = |thread: u32| {
            let mut sum = ThreadTime {
                thread,
                time_slices: u64::from(thread == MAIN),
                ..ThreadTime::default()
            };
            for &(_, state, during) in self.states.iter().filter(|it| it.0 == thread) {
                sum.times[state] += during.overlap(time).map_or(0, Interval::duration_ns);
            }
            let wanted_ns = sum.times[ThreadState::Running];
            sum.times[ThreadState::Running] = (wanted_ns as f64 * self.speed) as u64;
            sum.times[ThreadState::Preempted] = wanted_ns - sum.times[ThreadState::Running];
            let rest_ns = time.duration_ns() - sum.times.total_ns();
            if thread == AUDIO {
                sum.time_slices = end_ns / (20 * MS) - start_ns / (20 * MS);
                sum.times[ThreadState::Sleeping] = rest_ns;
            } else {
                sum.times[ThreadState::Waiting] += rest_ns;
            }
            sum
        };
        if start_ns < end_ns {
            let threads = [MAIN, WORKER, AUDIO].map(of_thread);
            self.capture.watch_past(time, is_late, threads.into());
        }
    }

    fn jitter(&mut self, ns: u64) -> u64 {
        ns * self.random.u64(95..=105) / 100
    }
}

//! Times the steps of a long task.

use anyhow::Result;
use std::time::{Duration, Instant};

pub struct Steps {
    started: Instant,
    finished: Vec<(&'static str, Duration)>,
}

impl Steps {
    /// Runs the task, and prints the time of each of its steps even if one fails.
    pub fn of(task: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut steps = Self {
            started: Instant::now(),
            finished: Vec::new(),
        };
        let result = task(&mut steps);
        steps.finished.push(("In all", steps.started.elapsed()));
        eprintln!();
        for (name, time) in steps.finished {
            eprintln!("{:>6.0} s  {name}", time.as_secs_f64());
        }
        result
    }

    pub fn run<T>(&mut self, name: &'static str, step: impl FnOnce() -> Result<T>) -> Result<T> {
        eprintln!("xtask: {name}");
        let started = Instant::now();
        let result = step();
        self.finished.push((name, started.elapsed()));
        result
    }
}

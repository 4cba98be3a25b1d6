//! Keeps each test's time, to show where a run's time goes.

use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const SLOWEST_SHOWN: usize = 20;

static TIMES: Mutex<BTreeMap<String, Duration>> = Mutex::new(BTreeMap::new());

pub fn measure<T>(name: String, test: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = test();
    TIMES.lock().insert(name, started.elapsed());
    result
}

pub fn print_slowest() {
    let times = TIMES.lock();
    let mut modules = BTreeMap::<String, Duration>::new();
    for (name, &time) in times.iter() {
        let module = name.split("::").next().unwrap();
        *modules.entry(module.into()).or_default() += time;
    }
    // A short run would only repeat its list of tests.
    if times.len() > SLOWEST_SHOWN {
        print_table("The slowest modules", &modules);
        print_table("The slowest tests", &times);
    }
}

fn print_table(title: &str, times: &BTreeMap<String, Duration>) {
    let mut rows = Vec::from_iter(times);
    rows.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    println!("{title}:");
    for (name, time) in rows.into_iter().take(SLOWEST_SHOWN) {
        println!("{:>6.1} s  {name}", time.as_secs_f64());
    }
}

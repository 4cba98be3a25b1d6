//! Shares out work among the cores, where parts of it have to be done in order.
//!
//! Each core takes a parcel and carries it through all the stages, so its data stay in that core's cache. A stage is
//! handed from each parcel to the next like a baton. It thus meets them in order, and the result is the same on any
//! number of cores. The longest stage bounds the speed.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::thread;

/// Further cores would only wait for the longest stage, and each would hold a parcel.
const MOST_THREADS: usize = 8;

pub type Stage<'a, Parcel> = Box<dyn FnMut(&mut Parcel) + Send + 'a>;

pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS))
}

/// `fill` overwrites a used parcel with the next, until it returns `false`. `prepare` gets the parcels in any order,
/// and each of the stages then gets them in the order in which they were filled.
pub fn run<Parcel: Default>(
    threads: usize,
    fill: impl FnMut(&mut Parcel) -> bool + Send,
    prepare: impl Fn(&mut Parcel) + Sync,
    stages: Vec<Stage<'_, Parcel>>,
) {
    let (hand_over, batons) = mpsc::channel();
    for stage in stages {
        hand_over.send(stage).expect("the receiver is at hand");
    }
    drop(hand_over);
    let start = Mutex::new(Some(Start { fill, batons }));
    let carry_parcels = || {
        let mut parcel = Parcel::default();
        loop {
            let (hand_over, next_batons) = mpsc::channel();
            let Some(batons) = Start::take_parcel(&start, &mut parcel, next_batons) else {
                return;
            };
            prepare(&mut parcel);
            // A panic drops the sender, so that no later parcel waits for ever.
            for mut stage in batons {
                stage(&mut parcel);
                let _ = hand_over.send(stage);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(carry_parcels);
        }
        carry_parcels();
    });
}

struct Start<Fill, Baton> {
    fill: Fill,
    /// The latest parcel's thread sends each stage here once it is done with it.
    batons: Receiver<Baton>,
}

impl<Fill, Baton> Start<Fill, Baton> {
    /// Returns where the stages for that parcel will arrive, unless all parcels have been taken.
    fn take_parcel<Parcel>(
        start: &Mutex<Option<Self>>,
        parcel: &mut Parcel,
        next_batons: Receiver<Baton>,
    ) -> Option<Receiver<Baton>>
    where
        Fill: FnMut(&mut Parcel) -> bool,
    {
        let mut guard = start.lock().ok()?;
        let start = guard.as_mut()?;
        if (start.fill)(parcel) {
            return Some(std::mem::replace(&mut start.batons, next_batons));
        }
        // The other threads must not ask for more after the end.
        *guard = None;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    fn numbers(mut all: std::ops::Range<u32>) -> impl FnMut(&mut u32) -> bool + Send {
        move |parcel| all.next().map(|next| *parcel = next).is_some()
    }

    #[test]
    fn parcels_are_prepared_at_once_and_reach_each_stage_in_order() {
        for threads in [1, 2, 8] {
            // This would hang unless that many parcels were being prepared at the same time.
            let all_at_once = Barrier::new(threads);
            let (mut first, mut second) = (Vec::new(), Vec::new());
            run(
                threads,
                numbers(0..400),
                |parcel| {
                    all_at_once.wait();
                    *parcel *= 2;
                },
                vec![
                    Box::new(|parcel| {
                        first.push(*parcel);
                        *parcel += 1;
                    }),
                    Box::new(|parcel| second.push(*parcel)),
                ],
            );
            assert_eq!(first, Vec::from_iter((0..800).step_by(2)));
            assert_eq!(second, Vec::from_iter((1..800).step_by(2)));
        }
    }

    #[test]
    fn a_panic_in_a_stage_reaches_the_caller() {
        let outcome = std::panic::catch_unwind(|| {
            let stages: Vec<Stage<'_, u32>> =
                vec![Box::new(|parcel| assert_ne!(*parcel, 17)), Box::new(|_| {})];
            run(4, numbers(0..100), |_| {}, stages)
        });
        assert!(outcome.is_err());
    }
}

//! Shows what each thread did: closely while a frame was late, and in outline at other times.

use super::Argument::{Number, Other};
use super::{Arguments, Format, Slice, Timeline, TrackKey};
use crate::model::{ThreadState, Watch};
use crate::read::{Context, heaviest_chain};

impl<F: Format> Timeline<F> {
    pub(super) fn thread_states(&mut self, context: &Context, watch: &Watch) {
        let late = watch
            .notable_states()
            .map(|(thread, state)| (thread, state, "thread", state.key()));
        let usual = watch.busy_threads().filter(|_| F::SHOWS_PERIODS);
        let usual = usual.map(|thread| (thread, ThreadState::Running, "thread.usual", "busy"));
        for (thread, state, category, name) in late.chain(usual) {
            if !self.sieve.keeps(watch.time) {
                continue;
            }
            let mut arguments = Arguments::default();
            for (state, ns) in thread.times.iter() {
                arguments.add(format!("{}_ns", state.key()), Number(ns));
            }
            if let Some(holder) = thread.lock_holder {
                arguments.add("lock_holder", Number(holder.into()));
            }
            if let Some(chain) = heaviest_chain(context, watch.stacks_of(thread.thread, state)) {
                arguments.add("stack", Other(chain.functions.join(" ← ").into()));
            }
            let thread = thread.thread;
            let track = self.track(context, TrackKey::ThreadStates { thread });
            self.format.slice(&Slice {
                track,
                category,
                name,
                time: watch.time,
                arguments,
                flow: None,
            });
        }
    }
}

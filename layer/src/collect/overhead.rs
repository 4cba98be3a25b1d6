//! Measures what the layer's queries cost on the GPU, and feeds that to `--budget`.

use super::Context;
use super::budget::Budget;
use super::own_time::OwnTimeMeter;
use super::walk::FinishedBatch;
use crate::session::Session;
use std::sync::atomic::Ordering;
use tickline_capture::model::{Device, OwnTime};

pub struct OverheadControl {
    own_time: OwnTimeMeter,
    budget: Option<Budget>,
    session: &'static Session,
}

impl OverheadControl {
    pub fn new(context: &Context, device: &Device) -> Self {
        let period_ns = device.timestamp_period_ns;
        let budget = (context.sampling.clone()).zip(context.session.settings.budget);
        Self {
            own_time: OwnTimeMeter::new(period_ns),
            session: context.session,
            budget: budget.map(|(rates, percent)| Budget::new(rates, percent, period_ns)),
        }
    }

    pub fn has_budget(&self) -> bool {
        self.budget.is_some()
    }

    /// Returns how many of the batch's ticks are the layer's own, once that is known.
    pub fn measure(&mut self, batch: FinishedBatch<'_>) -> Option<OwnTime> {
        let own_time = self.own_time.measure(batch);
        if let Some(budget) = &mut self.budget {
            budget.add(
                batch,
                own_time.unwrap_or_default(),
                self.session.own_cpu_ns.load(Ordering::Relaxed),
            );
        }
        own_time
    }
}

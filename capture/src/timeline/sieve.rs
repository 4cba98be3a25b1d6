//! Leaves short spans out of an export.

use crate::model::Interval;
use serde::Serialize;

/// It counts what it leaves out, so that this is never mistaken for data that was lost.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Sieve {
    pub shorter_than_ns: u64,
    pub spans: u64,
}

impl Sieve {
    pub fn new(shorter_than_ns: u64) -> Self {
        Self {
            shorter_than_ns,
            spans: 0,
        }
    }

    pub fn keeps_all(&self) -> bool {
        self.shorter_than_ns == 0
    }

    #[inline]
    pub fn keeps(&mut self, time: Interval) -> bool {
        let keeps = time.duration_ns() >= self.shorter_than_ns;
        self.spans += u64::from(!keeps);
        keeps
    }
}

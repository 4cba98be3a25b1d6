//! Stands where call stacks cannot be taken. Neither type has any value, so only the refusals run.

use super::FoundModule;
use std::convert::Infallible;
use tickline_capture::model::Address;
use tickline_control::platform::LACK_OF_STACKS;

pub const SAMPLE_PERIOD_NS: u64 = 0;

pub struct Unwinder {
    never: Infallible,
    pub new_modules: Vec<FoundModule>,
}

pub enum StackSampler {}

fn refusal() -> String {
    LACK_OF_STACKS.unwrap_or_default().into()
}

impl Unwinder {
    pub fn new() -> Result<Self, String> {
        Err(refusal())
    }

    pub fn begin_batch(&mut self) {
        match self.never {}
    }

    pub fn of_blocked(&mut self, _: [u64; 2]) -> Vec<Address> {
        match self.never {}
    }

    pub fn of_sample(&mut self, sample: &Infallible) -> Vec<Address> {
        match *sample {}
    }
}

impl StackSampler {
    pub fn open(_: u32) -> Result<Option<Self>, String> {
        Err(refusal())
    }

    pub fn drain(&mut self, _: &mut Vec<u8>, _: impl FnMut(Infallible)) -> u64 {
        match *self {}
    }
}

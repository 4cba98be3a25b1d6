//! The analysis of captures whose contents are known exactly.

mod account;
mod breakdown;
mod causes;
mod comparisons;
mod cores;
mod draws;
mod exports;
mod findings;
mod iterations;
mod like_phases;
mod overhead;
mod rhythm;
mod runs;
mod seeking;
mod sequential;
mod summaries;
mod truth;
mod verdicts;

use proptest::test_runner::{Config, RngSeed};
use tickline_analysis::index::{Index, Indexer};
use tickline_analysis::report::Report;
use tickline_synthetic::{Laws, Synthetic};

fn index(capture: &[u8]) -> Index {
    let mut indexer = Indexer::default();
    indexer.feed(capture).unwrap();
    indexer.finish().unwrap().0
}

fn report(capture: Synthetic) -> Report {
    Laws::check_capture(&capture.finish())
}

fn seeded(cases: u32) -> Config {
    Config {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::with_cases(cases)
    }
}

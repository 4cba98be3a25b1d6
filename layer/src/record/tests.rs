//! Where the recorder puts its queries.

use super::pass::Entry;
use super::testing::{family, record};
use super::{Beginning, Coverage, Exit, Recording, Reuse, SHADER_SET, SamplingKey, Tag};
use crate::driver::fake::{MOST_POOLS, RECORDED, Recorded};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use tickline_capture::model::{Category, Reason};

/// In a script, `T` is a timestamp and parentheses are a statistics query. The other words are the
/// program's commands.
#[track_caller]
fn assert_records(
    merges_draws: bool,
    beginning: Beginning,
    expected: &'static str,
) -> Arc<Recording> {
    let script = expected
        .split(' ')
        .filter(|word| !["T", "(", ")"].contains(word));
    let recording = record(
        &family(|settings| settings.merge_draws = merges_draws),
        beginning,
        script,
    );
    let words = RECORDED.take().into_iter().map(|command| match command {
        Recorded::Timestamp(..) => "T",
        Recorded::BeginQuery(..) => "(",
        Recorded::EndQuery => ")",
        Recorded::Programs(word) => word,
    });
    assert_eq!(Vec::from_iter(words).join(" "), expected);
    recording
}

#[test]
fn each_kind_of_pass_gets_the_queries_that_are_legal_in_it() {
    use {Entry::*, Exit::*};
    let cases = [
        ("label", NoAction, Unchanged),
        ("T ( dispatch ) T ( dispatch ) T copy T", Fresh, Closed),
        (
            "T begin T ( draw ) T ( draw ) T bind_other ( draw ) T end T",
            Fresh,
            Closed,
        ),
        ("T begin_for_secondaries label end T", Fresh, Closed),
        (
            "T begin_suspending T ( draw ) T end label",
            Fresh,
            Suspended,
        ),
        (
            "T begin_suspending T end resume T ( draw ) T end T",
            Fresh,
            Closed,
        ),
        ("label resume T ( draw ) T end T", Resumes, Closed),
        ("resume_suspending T ( draw ) T end", Resumes, Suspended),
        (
            "T begin T per_tile draw draw end_per_tile T ( draw ) T end T",
            Fresh,
            Closed,
        ),
        (
            "count T dispatch T dispatch T stop_counting ( dispatch ) T",
            Fresh,
            Closed,
        ),
    ];
    for (script, entry, exit) in cases {
        let recording = assert_records(false, Beginning::default(), script);
        assert_eq!((recording.entry, recording.exit), (entry, exit), "{script}");
    }
}

#[test]
fn a_simultaneous_buffer_that_resumes_a_pass_is_left_to_a_bracket() {
    let beginning = Beginning {
        reuse: Reuse::Simultaneous,
        ..Beginning::default()
    };
    assert!(assert_records(false, beginning, "resume draw end dispatch").wants_bracket);
}

/// The next draw may be one that the layer does not know, and invalid under the open query.
#[test]
fn merged_draws_end_before_other_shaders_are_bound() {
    for script in [
        "T begin T ( draw bind draw ) T bind_other ( draw draw ) T end T",
        "T begin T ( draw draw ) T bind_shaders ( draw ) T end T",
    ] {
        assert_records(true, Beginning::default(), script);
    }
}

/// The timestamp before the draws is still the latest one there, but no other may follow them.
#[test]
fn draws_are_not_merged_where_no_timestamp_may_end_them() {
    let recording = assert_records(
        true,
        Beginning::default(),
        "T begin T per_tile draw draw end_per_tile end T",
    );
    let draws = recording
        .steps
        .iter()
        .filter(|step| step.tag == Tag::COMMAND);
    assert_eq!(
        Vec::from_iter(draws.map(|step| step.untimed)),
        [Reason::PerTile as u8; 2]
    );
}

/// Returns a valid script, in which each number picks one of the commands that may come next.
fn valid_script(choices: &[(usize, usize)]) -> Vec<&'static str> {
    let mut script = Vec::new();
    let mut pass = None::<&str>;
    let mut is_suspended = false;
    for &(choice, repeats) in choices {
        let legal: &[&str] = match pass {
            None if is_suspended => &["resume", "resume_suspending", "label"],
            None => &[
                "dispatch",
                "copy",
                "label",
                "begin",
                "begin_multiview",
                "begin_for_secondaries",
                "begin_suspending",
            ],
            Some("begin_for_secondaries") => &["end"],
            Some(_) => &[
                "draw",
                "draw",
                "bind",
                "bind_other",
                "bind_shaders",
                "label",
                "end",
            ],
        };
        let word = legal[choice % legal.len()];
        if word == "end" {
            is_suspended = pass
                .take()
                .is_some_and(|start| start.ends_with("suspending"));
        } else if word.starts_with("begin") || word.starts_with("resume") {
            pass = Some(word);
        }
        script.extend(std::iter::repeat_n(
            word,
            if ["draw", "dispatch"].contains(&word) {
                repeats
            } else {
                1
            },
        ));
    }
    script.extend(pass.map(|_| "end"));
    script
}

/// Holds what was recorded against Vulkan's rules for queries, and returns how many slots it
/// writes.
fn count_legal_slots(recorded: &[Recorded]) -> usize {
    let mut pass = None::<&str>;
    let mut is_suspended = false;
    let mut is_counting = false;
    let mut written = HashSet::new();
    for &command in recorded {
        match command {
            Recorded::Timestamp(pool, index) | Recorded::BeginQuery(pool, index) => {
                assert!(!is_suspended && !is_counting && pass != Some("begin_for_secondaries"));
                let views = if pass == Some("begin_multiview") {
                    3
                } else {
                    1
                };
                assert!(
                    (index..index + views).all(|index| written.insert((pool, index))),
                    "a slot is written twice"
                );
                is_counting = matches!(command, Recorded::BeginQuery(..));
            }
            Recorded::EndQuery => assert!(std::mem::take(&mut is_counting)),
            Recorded::Programs("end") => {
                assert!(!is_counting);
                is_suspended = pass
                    .take()
                    .is_some_and(|start| start.ends_with("suspending"));
            }
            Recorded::Programs(word) if word.starts_with("begin") || word.starts_with("resume") => {
                assert!(!is_counting);
                pass = Some(word);
                is_suspended = false;
            }
            Recorded::Programs(_) => {}
        }
    }
    assert!(!is_counting);
    written.len()
}

/// How many commands there are of each category and pipeline, by the number of labels and edges of passes before them.
type Census = BTreeMap<(usize, u8, u32), u32>;

fn census_of_script(script: &[&str], by_pipeline: bool) -> Census {
    let mut census = Census::new();
    let mut edges = 0;
    let mut graphics = 1;
    let mut shader_sets = SHADER_SET..;
    for &word in script {
        let (category, pipeline) = match word {
            "draw" => (Category::Draw, graphics),
            "dispatch" => (Category::Dispatch, 2),
            "copy" => (Category::Transfer, 0),
            _ => {
                match word {
                    "bind" => graphics = 1,
                    "bind_other" => graphics = 3,
                    "bind_shaders" => graphics = shader_sets.next().unwrap(),
                    _ => edges += 1,
                }
                continue;
            }
        };
        let pipeline = if by_pipeline { pipeline } else { 0 };
        *census.entry((edges, category as u8, pipeline)).or_default() += 1;
    }
    census
}

fn census_of_log(recording: &Recording) -> Census {
    let mut census = Census::new();
    let mut edges = 0;
    for step in &recording.steps {
        let calls = match step.tag {
            Tag::COMMAND => 1,
            Tag::AGGREGATE => step.arguments[0],
            Tag::STAMP | Tag::EMPTY_QUERIES => continue,
            _ => {
                edges += 1;
                continue;
            }
        };
        *census
            .entry((edges, step.category, step.pipeline))
            .or_default() += calls;
    }
    census
}

#[test]
fn each_kind_of_command_adds_its_own_rate_to_the_sample() {
    let family = family(|_| {});
    let rates = family.sampling.as_ref().unwrap();
    rates.set(SamplingKey::new(2, Category::Dispatch as u8, &[]), 0.25);
    rates.set(SamplingKey::new(0, Category::Transfer as u8, &[]), 0.05);
    let beginning = Beginning {
        coverage: Coverage::Sampled(u32::MAX / 100),
        ..Beginning::default()
    };
    let recording = record(&family, beginning, ["dispatch", "copy"].repeat(1002));
    let timed = |category: Category| {
        let steps = recording.steps.iter();
        steps
            .filter(|it| it.tag == Tag::COMMAND && it.category == category as u8)
            .count()
    };
    // The first two of each are timed in any case. In one recording, only the total of the rest is exact.
    assert_eq!(
        timed(Category::Dispatch) + timed(Category::Transfer),
        4 + 250 + 50
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::with_cases(600) })]

    #[test]
    fn any_valid_recording_gets_legal_queries_and_a_log_that_matches_them(
        choices in prop::collection::vec((0..21usize, 1..80usize), 0..40),
        merges_draws: bool,
        most_pools in 0..12usize,
        coverage in prop::sample::select(&[
            Coverage::All, Coverage::Sampled(0), Coverage::None(Reason::Level), Coverage::None(Reason::NotSampled),
        ]),
    ) {
        let script = valid_script(&choices);
        let family = family(|settings| settings.merge_draws = merges_draws && coverage == Coverage::All);
        family.sampling.as_ref().unwrap().set(SamplingKey::new(1, Category::Draw as u8, &[]), 0.1);
        MOST_POOLS.set(most_pools);
        let recording = record(&family, Beginning { coverage, ..Beginning::default() }, script.iter().copied());

        let written = count_legal_slots(&RECORDED.take());
        let in_log = recording.steps.iter().map(|step| usize::from(step.stamp_slots + step.counter_slots));
        let to_reset = recording.queries.iter().flat_map(|queries| queries.slots.counts());
        prop_assert_eq!((in_log.sum::<usize>(), to_reset.sum::<u32>() as usize), (written, written));

        let by_pipeline = coverage != Coverage::None(Reason::Level);
        prop_assert_eq!(census_of_log(&recording), census_of_script(&script, by_pipeline));
    }
}

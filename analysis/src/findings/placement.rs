//! Resources that shaders or passes use, in system memory, on a GPU that has memory of its own.

use super::Facts;
use crate::memory::{Group, Level, MemoryHistory, Role};
use crate::report::{AccountReport, Finding, FindingKind, PipelineReport, Place, ScopeReport};
use crate::sentence::{Sentence, Target, sentence};
use crate::units::{bytes, count, counted, duration, fraction};
use std::cmp::Reverse;
use tickline_capture::format::detail::Decoded;
use tickline_capture::model::{Level as CaptureLevel, StoredDetail};

/// Less than this is data that the CPU renews for each frame, and is there on purpose.
const LEAST_BYTES: u64 = 16 << 20;
/// A target is read and written again and again, so a small one costs too.
const LEAST_BYTES_OF_TARGETS: u64 = 1 << 20;
/// A buffer this much smaller than the largest resource holds parameters, and is no part of the mistake.
const TRIFLE_BELOW_ONE_IN: u64 = 128;
const MOST_NAMED: usize = 3;

pub fn finding(facts: &Facts<'_>, account: &AccountReport) -> Option<Finding> {
    let passes = passes_across_bus(facts);
    let mut misplaced = Vec::from_iter(
        facts
            .memory
            .groups
            .iter()
            .filter(|it| is_used_across_bus(facts, it, !passes.is_empty()))
            .filter_map(|it| Some((it.series.peak(facts.range)?, it))),
    );
    // Many small textures are as slow as one large one.
    let bytes_of = |all: &[(Level, &Group)], role: Role| {
        all.iter()
            .filter(|it| it.1.role == role)
            .map(|it| it.0.bytes)
            .fold(0, u64::saturating_add)
    };
    for (role, least) in [
        (Role::Target, LEAST_BYTES_OF_TARGETS),
        (Role::Texture, LEAST_BYTES),
        (Role::LargeStorage, LEAST_BYTES),
        (Role::Other, LEAST_BYTES),
    ] {
        let is_enough = bytes_of(&misplaced, role) >= least;
        misplaced.retain(|it| it.0.count > 0 && (is_enough || it.1.role != role));
    }
    misplaced.sort_by_key(|it| Reverse(it.0.bytes));
    let least = misplaced
        .first()
        .map_or(0, |it| it.0.bytes / TRIFLE_BELOW_ONE_IN);
    misplaced.retain(|it| it.0.bytes >= least || it.1.role != Role::LargeStorage);
    let (_, largest) = misplaced
        .first()
        .filter(|_| !facts.pipelines.is_empty() || facts.gpu_ns > 0)?;
    // Resources that share their bytes have no more than their heap has.
    let heaps = facts.memory.heaps.iter().filter(|(key, _)| {
        misplaced
            .iter()
            .any(|it| (it.1.device, it.1.heap) == (key.0, Some(key.1)))
    });
    let held = heaps
        .flat_map(|(_, it)| [it.bound.peak(facts.range), it.imported.peak(facts.range)])
        .flatten()
        .map(|it| it.bytes)
        .fold(0, u64::saturating_add);
    let total = misplaced
        .iter()
        .map(|it| it.0.bytes)
        .fold(0, u64::saturating_add)
        .min(held);
    let mut evidence = Vec::from_iter(
        misplaced
            .iter()
            .take(MOST_NAMED)
            .map(|&(peak, group)| describe(facts, peak, group)),
    );
    let rest = misplaced
        .iter()
        .skip(MOST_NAMED)
        .map(|it| it.0.count)
        .sum::<u64>();
    evidence.extend(
        (rest > 0).then(|| sentence!("And {}.", counted(rest, "smaller one", "smaller ones"))),
    );
    let passes = if bytes_of(&misplaced, Role::Target) > 0 {
        passes
    } else {
        Vec::new()
    };
    evidence.extend(passes.first().map(|pass| {
        let time = pass.cost.per_frame_ns.map(|ns| {
            format!(
                ", and takes {} in a usual {}",
                duration(ns),
                facts.terms.one()
            )
        });
        sentence!(
            "\"{}\" draws to system memory{}.",
            Sentence::link(pass.title(), Target::Scope(pass.key(true))),
            time.unwrap_or_default()
        )
    }));
    let users = Vec::from_iter(
        facts
            .pipelines
            .iter()
            .filter(|it| misplaced.iter().any(|(_, group)| is_user(facts, it, group))),
    );
    let is_only_targets = misplaced.iter().all(|it| it.1.role == Role::Target);
    if users.is_empty()
        && !is_only_targets
        && facts.context.process.settings.level < CaptureLevel::Verbose
    {
        evidence.push(
            "A capture with --level verbose or --counts names the pipelines that use them.".into(),
        );
    }
    let advice = if misplaced.iter().any(|it| it.1.fell_back) {
        "The program had asked for video memory, and the driver refused. Free some, before tuning any shader."
    } else {
        "Allocate them from a DEVICE_LOCAL memory type, before tuning any shader."
    };
    evidence.push(advice.into());
    let costs = users
        .iter()
        .map(|it| &it.cost)
        .chain(passes.iter().map(|it| &it.cost));
    let known_ns = costs
        .filter_map(|it| it.parts)
        .map(|it| it.programs_ns())
        .reduce(u64::saturating_add);
    let whole_ns = account.whole.parts.map_or(0, |it| it.programs_ns());
    let all_bound = facts
        .memory
        .heaps
        .values()
        .filter_map(|it| it.bound.peak(facts.range))
        .map(|it| it.bytes)
        .fold(0, u64::saturating_add);
    Some(Finding {
        kind: FindingKind::Placement,
        summary: sentence!(
            "In system memory: {} that shaders or passes use lies across the bus, and not in the GPU's own memory. The largest is \"{}\".",
            bytes(total),
            largest.title()
        ),
        evidence,
        share: fraction(total, all_bound.max(total)),
        // Where the users are not known, it may be about any of the time.
        at_stake_ns: known_ns.map_or(whole_ns, |ns| ns.min(whole_ns)),
        frames: Vec::new(),
    })
}

fn place_of(facts: &Facts<'_>, group: &Group) -> Option<Place> {
    MemoryHistory::place(facts.context, group.device, group.heap?)
}

/// This is of the large storage buffers there that are not for staging.
fn storage_bytes(facts: &Facts<'_>, place: Place) -> u64 {
    let groups = facts.memory.groups.iter();
    groups
        .filter(|it| {
            it.role == Role::LargeStorage && !it.is_staging && place_of(facts, it) == Some(place)
        })
        .filter_map(|it| Some(it.series.peak(facts.range)?.bytes))
        .fold(0, u64::saturating_add)
}

fn is_used_across_bus(facts: &Facts<'_>, group: &Group, has_such_pass: bool) -> bool {
    let is_in_system_memory = place_of(facts, group) == Some(Place::System);
    let pushes_descriptors = facts
        .context
        .devices
        .get(&group.device)
        .is_some_and(|it| it.pushes_descriptors);
    // A program that has its data in video memory may keep a pool for the CPU with the same usage, as IREE does.
    let is_the_data = || {
        group.fell_back || storage_bytes(facts, Place::System) > storage_bytes(facts, Place::Video)
    };
    let may_be_used_unseen =
        || (group.has_address || pushes_descriptors) && !group.is_staging && is_the_data();
    is_in_system_memory
        && match group.role {
            Role::Target => has_such_pass,
            Role::Texture => true,
            Role::LargeStorage => {
                !group.users.is_empty()
                    || group.is_in_descriptor && !group.is_staging
                    || may_be_used_unseen()
            }
            Role::Other => group.fell_back && group.usage.contains("_BUFFER"),
        }
}

/// The costliest comes first.
fn passes_across_bus<'a>(facts: &Facts<'a>) -> Vec<&'a ScopeReport> {
    let is_across_bus = |memory_type: u8| {
        facts
            .context
            .devices
            .values()
            .any(|it| it.is_across_bus(memory_type))
    };
    let has_such_target = |detail: &StoredDetail| match detail.decoded() {
        Some(Decoded::Pass(_, targets)) => targets
            .iter()
            .filter_map(|it| it.memory_type)
            .any(is_across_bus),
        _ => false,
    };
    let rows = facts
        .scopes
        .rows
        .iter()
        .zip(facts.scope_reports)
        .filter(|(row, _)| row.details.iter().flatten().any(has_such_target));
    let mut passes = Vec::from_iter(rows.map(|(_, report)| report));
    passes.sort_by_key(|it| Reverse(it.cost.rank()));
    passes
}

fn is_user(facts: &Facts<'_>, pipeline: &PipelineReport, group: &Group) -> bool {
    group
        .users
        .iter()
        .filter_map(|&number| facts.context.pipeline(group.device, number))
        .any(|it| it.id == pipeline.id)
}

fn describe(facts: &Facts<'_>, peak: Level, group: &Group) -> Sentence {
    let several = if peak.count > 1 {
        format!(" in {} {}s", count(peak.count), group.kind.words())
    } else {
        String::new()
    };
    let mut users = Vec::from_iter(
        facts
            .pipelines
            .iter()
            .filter(|it| is_user(facts, it, group)),
    );
    users.sort_by_key(|it| Reverse(it.cost.rank()));
    let used = match users[..] {
        [] => Sentence::default(),
        [only] => sentence!(" \"{}\" uses it.", only.link()),
        [first, ..] => sentence!(
            " \"{}\" and {} use it.",
            first.link(),
            counted(users.len() as u64 - 1, "other pipeline", "other pipelines")
        ),
    };
    sentence!(
        "\"{}\" has {}{}, in heap {}.{}",
        group.title(),
        bytes(peak.bytes),
        several,
        group.heap.unwrap_or(0).to_string(),
        used
    )
}

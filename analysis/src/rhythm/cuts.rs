//! Cuts a list of submits into the pieces that repeat.
//!
//! A cut is made wherever the program has waited for the GPU, or else wherever one kind of submit
//! comes. The one that makes most submits into like pieces wins. A submit's kind is the set of its
//! pipelines, so sizes may grow as the run goes.

use super::most_common;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use tickline_capture::statistics::quantile;

const FEWEST_PIECES: usize = 3;
const MOST_KINDS_TRIED: usize = 16;
/// Work that repeats before or after other such work is taken for the step only if it has this
/// share of that one's GPU time.
const LEAST_SHARE_OF_RIVAL: f64 = 0.05;
const MOST_RIVALS: usize = 4;

#[derive(Clone, Copy)]
pub struct Submit {
    /// It is 0 for one that only copies.
    pub kind: u32,
    pub follows_wait: bool,
    pub gpu_ns: f32,
}

/// One way to cut the submits, without the unlike pieces at both ends.
pub struct Cut {
    /// These are where the pieces start, and then where the last one ends.
    pub edges: Vec<u32>,
    pub usual_length: usize,
    /// This many submits are in like pieces.
    coverage: usize,
}

/// Returns the pieces that are the program's step. Uploads and a prompt may repeat too, but they
/// come first, and are fewer or shorter than the steps.
pub fn of_step(submits: &[Submit]) -> Option<Cut> {
    let gpu_ns = |range: Range<usize>| {
        let times = submits[range].iter().map(|it| f64::from(it.gpu_ns));
        times.sum::<f64>()
    };
    let mut step = best_within(submits, 0..submits.len())?;
    if let Some(earlier) = best_within(submits, 0..step.span().start)
        && gpu_ns(step.span()) < LEAST_SHARE_OF_RIVAL * gpu_ns(earlier.span())
    {
        step = earlier;
    }
    for _ in 0..MOST_RIVALS {
        let is_rather_the_step = |later: &Cut| {
            let [own_ns, later_ns] = [&step, later].map(|it| gpu_ns(it.span()));
            let are_longer = later_ns / later.pieces() as f64 > own_ns / step.pieces() as f64;
            later_ns >= LEAST_SHARE_OF_RIVAL * own_ns
                && (are_longer || later.pieces() > step.pieces())
        };
        match best_within(submits, step.span().end..submits.len()).filter(is_rather_the_step) {
            Some(later) => step = later,
            None => break,
        }
    }
    let own_ns = gpu_ns(step.span());
    // Uploads are of all sizes, where steps are alike.
    let pieces = step.edges.windows(2);
    let mut pieces_ns =
        Vec::from_iter(pieces.map(|it| gpu_ns(it[0] as usize..it[1] as usize) as u64));
    let [short_ns, long_ns] = [0.2, 0.8].map(|share| quantile(&mut pieces_ns, share).unwrap_or(0));
    let later_ns = gpu_ns(step.span().end..submits.len());
    let is_only_preparation = later_ns > own_ns
        || 2 * long_ns > 3 * short_ns
            && later_ns > 2.0 * long_ns as f64
            && later_ns > LEAST_SHARE_OF_RIVAL * own_ns;
    let with_pipelines = submits.iter().filter(|it| it.kind != 0).count();
    let is_a_large_part =
        4 * step.coverage >= with_pipelines || 4.0 * own_ns >= gpu_ns(0..submits.len());
    (is_a_large_part && !is_only_preparation).then_some(step)
}

/// A wait is the program's own sign that a unit is done, so that cut needs only to be as good as
/// any. Of the others the longest wins, since a unit may repeat within itself, as a model's layers
/// do.
fn best_within(all: &[Submit], range: Range<usize>) -> Option<Cut> {
    let submits = &all[range.clone()];
    let only_copies = all.iter().all(|it| it.kind == 0);
    let mut kinds = BTreeMap::<u32, usize>::new();
    for submit in submits {
        *kinds.entry(submit.kind).or_default() += 1;
    }
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|&(_, count)| Reverse(count));
    let cut_at_kind =
        |&(kind, _): &(u32, usize)| Cut::at(submits, only_copies, &|it| it.kind == kind);
    let scores = kinds.iter().take(MOST_KINDS_TRIED).filter_map(|kind| {
        let cut = cut_at_kind(kind)?;
        Some((cut.usual_length, cut.coverage, Reverse(cut.edges[0]), kind))
    });
    let scores = Vec::from_iter(scores);
    let best = scores.iter().map(|score| score.1).max().unwrap_or(0);
    // The two kinds of cut may differ by a piece at each end.
    let is_as_good = |coverage: usize, length: usize| 100 * (coverage + 2 * length) >= 97 * best;
    let by_kind = || {
        let longest = scores.iter().filter(|it| is_as_good(it.1, it.0)).max()?;
        cut_at_kind(longest.3)
    };
    let by_wait = Cut::at(submits, only_copies, &|it| it.follows_wait);
    let mut cut = by_wait
        .filter(|cut| is_as_good(cut.coverage, cut.usual_length))
        .or_else(by_kind)?;
    cut.edges
        .iter_mut()
        .for_each(|it| *it += range.start as u32);
    Some(cut)
}

impl Cut {
    /// Cuts at each of those positions, whatever the pieces are like. The last piece is no longer
    /// than the usual one, and is left out if the end of the run has cut it to under half.
    pub fn at_starts(mut edges: Vec<u32>, submits: usize) -> Option<Self> {
        let lengths = edges.windows(2).map(|it| (it[1] - it[0]) as usize);
        let last_start = *edges.last()? as usize;
        let usual_length = most_common(lengths).unwrap_or(submits - last_start);
        let mut end = submits.min(last_start + usual_length);
        if 2 * (end - last_start) < usual_length {
            end = last_start;
        } else {
            edges.push(end as u32);
        }
        Some(Self {
            coverage: end - edges[0] as usize,
            edges,
            usual_length,
        })
    }

    pub fn pieces(&self) -> usize {
        self.edges.len() - 1
    }

    pub fn span(&self) -> Range<usize> {
        self.edges[0] as usize..self.edges[self.pieces()] as usize
    }

    /// A run of copies repeats only in a program that does nothing else.
    fn at(
        submits: &[Submit],
        only_copies: bool,
        starts_piece: &dyn Fn(&Submit) -> bool,
    ) -> Option<Self> {
        let starts = (0..)
            .zip(submits)
            .filter(|(_, it)| starts_piece(it))
            .map(|(at, _)| at);
        let edges = Vec::from_iter(starts.chain([submits.len() as u32]));
        let range =
            |piece: usize| -> Range<usize> { edges[piece] as usize..edges[piece + 1] as usize };
        let pieces = 0..edges.len() - 1;
        let sets = pieces
            .clone()
            .map(|piece| (submits[range(piece)].iter()).fold(0, |set, it| set | it.kind));
        let sets = Vec::<u32>::from_iter(sets);
        let with_work = pieces.clone().filter(|&it| only_copies || sets[it] != 0);
        let (usual_set, usual_length) =
            most_common(with_work.map(|it| (sets[it], range(it).len())))?;
        let is_alike = |&piece: &usize| {
            let mut neighbours = [piece.wrapping_sub(1), piece + 1].into_iter();
            (sets[piece] == usual_set || neighbours.any(|it| sets.get(it) == Some(&sets[piece])))
                && 4 * (sets[piece] ^ usual_set).count_ones() <= usual_set.count_ones()
                && 4 * range(piece).len().abs_diff(usual_length) <= usual_length
        };
        let alike = pieces.clone().filter(is_alike);
        (alike.clone().count() >= FEWEST_PIECES).then_some(())?;
        let cut = Self {
            edges: edges[alike.clone().next()?..=alike.clone().next_back()? + 1].into(),
            usual_length,
            coverage: alike.map(|piece| range(piece).len()).sum(),
        };
        (4 * cut.coverage >= 3 * cut.span().len()).then_some(cut)
    }
}

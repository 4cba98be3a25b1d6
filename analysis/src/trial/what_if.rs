//! Says which part of a pipeline's draws takes their time, from what each what-if has gained.

use super::{Rounds, VariantReport};
use serde::Serialize;
use tickline_capture::statistics::median;

/// These are the what-ifs' numbers as variants.
const ONE_PIXEL: u32 = 1;
const CONSTANT_COLOUR: u32 = 2;
const NO_BLENDING: u32 = 3;
const NO_CALL: u32 = 4;

/// No part with less of the time than this is the answer.
const LEAST_SHARE: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Vertices,
    Shading,
    Blending,
    /// This is rasterising, testing and writing them, with neither shading nor blending as the cause.
    Pixels,
    Unknown,
}

#[derive(Serialize)]
pub struct WhatIfs {
    pub answer: Limit,
    /// These are shares of the draws' time, and need not add up.
    pub vertices: Option<f64>,
    pub shading: Option<f64>,
    pub blending: Option<f64>,
    /// This is how much less GPU time a frame without the draws took.
    pub most_gain_ns: Option<i64>,
}

/// Whether an interval is good enough to say which part takes the time.
pub(super) fn is_narrow([low, high]: [f64; 2]) -> bool {
    high.min(1.0) - low <= 0.25
}

impl WhatIfs {
    /// The variants are the what-ifs in the order of their numbers.
    pub(super) fn of(
        variants: &[VariantReport],
        rounds: &Rounds,
        warnings: &mut Vec<String>,
    ) -> Self {
        let variant = |number: u32| variants.get(number as usize - 1);
        let fragments = rounds
            .fragments_of_a_call(0)
            .zip(rounds.fragments_of_a_call(ONE_PIXEL));
        // A driver may shade a whole block of pixels for the one.
        let has_failed = fragments.is_some_and(|(all, left)| left > 256.0 && left > all / 2.0);
        warnings.extend(has_failed.then(|| "The scissor of one pixel did not take effect: the draws had as many fragments with it.".into()));
        let vertices = variant(ONE_PIXEL)
            .filter(|it| it.high.is_some() && !has_failed)
            .and_then(|it| it.ratio)
            .map(|it| it.min(1.0));
        // Neither can truly save more than the pixels take.
        let gain = |number| {
            let report = variant(number)?;
            let gain = if report.high? < 1.0 {
                1.0 - report.ratio?
            } else {
                0.0
            };
            Some(gain.min(1.0 - vertices.unwrap_or(0.0)))
        };
        let (shading, blending) = (gain(CONSTANT_COLOUR), gain(NO_BLENDING));
        let is_settled = |it: &VariantReport| {
            it.explanation.is_some()
                || it
                    .low
                    .zip(it.high)
                    .is_some_and(|(low, high)| is_narrow([low, high]))
        };
        let answer = match (vertices, shading.unwrap_or(0.0), blending.unwrap_or(0.0)) {
            (None, ..) => Limit::Unknown,
            _ if variant(ONE_PIXEL).is_some_and(|it| it.low >= Some(0.5)) => Limit::Vertices,
            _ if ![ONE_PIXEL, CONSTANT_COLOUR, NO_BLENDING]
                .into_iter()
                .filter_map(variant)
                .all(is_settled) =>
            {
                Limit::Unknown
            }
            (Some(0.5..), ..) => Limit::Vertices,
            (_, shading, blending) if shading.max(blending) < LEAST_SHARE => Limit::Pixels,
            (_, shading, blending) if shading >= blending => Limit::Shading,
            _ => Limit::Blending,
        };
        let gains = rounds
            .of_variant(NO_CALL)
            .into_iter()
            .map(|it| it.frame_ns[0] - it.frame_ns[1]);
        Self {
            answer,
            vertices,
            shading,
            blending,
            most_gain_ns: median(gains).map(|ns: f64| ns as i64),
        }
    }
}

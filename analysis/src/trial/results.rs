//! Says whether a variant computed or drew the same as the original.

use super::Evidence;
use crate::units::count;
use serde::Serialize;
use std::collections::BTreeMap;
use tickline_capture::model::{
    Difference, Elements, Mismatch, Numbers, Picture, TexelLayout, TrialResult, Unreadable,
    is_depth_format,
};

/// An error counts as the original's own variation up to this many times that.
const VARIATION_FACTOR: f64 = 4.0;

/// The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Identical,
    Close,
    Unchecked,
    Different,
}

pub(super) struct Checked {
    pub outcome: Outcome,
    pub largest_error: Option<f64>,
    pub explanation: Option<String>,
    pub pictures: Option<Pictures>,
}

/// One target, as the original and as the variant drew it.
pub struct Pictures {
    picture: Picture,
    texels: [Vec<u8>; 2],
}

impl Pictures {
    /// Returns PNG files of the two, and of their difference.
    pub fn files(&self) -> Option<[Vec<u8>; 3]> {
        let [original, variant] = &self.texels;
        crate::picture::pair_with_difference(
            &self.picture.format,
            self.picture.texels.as_ref()?,
            [original, variant],
        )
    }
}

impl Checked {
    fn unchecked(cause: &str) -> Self {
        Self {
            outcome: Outcome::Unchecked,
            largest_error: None,
            explanation: Some(cause.into()),
            pictures: None,
        }
    }

    /// `variation` is between two runs of the original. `place` puts an element's index into words.
    fn of(
        difference: Option<Difference>,
        variation: Option<Difference>,
        place: impl Fn(u64) -> String,
    ) -> Self {
        let Some(difference) = difference else {
            return Self {
                outcome: Outcome::Identical,
                largest_error: None,
                explanation: None,
                pictures: None,
            };
        };
        let error = difference.largest_error;
        let largest_error = Some(error).filter(|&it| it < f64::MAX);
        let is_variation = variation.is_some_and(|it| error / VARIATION_FACTOR <= it.largest_error);
        let (outcome, explanation) = match difference.first_wrong {
            Some(mismatch)
                if variation.is_some_and(|it| it.first_wrong.is_some()) && is_variation =>
            {
                return Self::unchecked(&format!(
                    "two runs of the original differ as much from each other, as at {}",
                    place(mismatch.index)
                ));
            }
            Some(Mismatch { index, bits }) if !is_variation => {
                let [old, new] = bits.map(|it| shown(difference.elements, it));
                let others = match difference.count {
                    1 => "Nothing else differs there".into(),
                    all => format!("{} numbers differ there", count(all)),
                };
                (
                    Outcome::Different,
                    format!(
                        "{} is {new}, where the original has {old}. {others}",
                        place(index)
                    ),
                )
            }
            _ => {
                let own = variation.map_or_else(String::new, |it| {
                    format!(", and the original varies by {:.1e}", it.largest_error)
                });
                (
                    Outcome::Close,
                    format!("the largest error is {error:.1e} of the values around it{own}"),
                )
            }
        };
        Self {
            outcome,
            largest_error,
            explanation: Some(explanation),
            pictures: None,
        }
    }

    fn worst(all: impl Iterator<Item = Self>) -> Option<Self> {
        let rank = |it: &Self| {
            (
                it.outcome,
                it.largest_error
                    .filter(|_| it.outcome == Outcome::Close)
                    .map(f64::to_bits),
            )
        };
        all.reduce(|worst, next| {
            if rank(&next) > rank(&worst) {
                next
            } else {
                worst
            }
        })
    }
}

fn shown(elements: Elements, bits: u64) -> String {
    match elements {
        Elements::Bits => format!("{bits:#010x}"),
        Elements::Normalised8 | Elements::Normalised16 => bits.to_string(),
        Elements::Float64 => elements.value(bits).to_string(),
        Elements::Float16 | Elements::Float32 | Elements::CoarseFloat => {
            (elements.value(bits) as f32).to_string()
        }
    }
}

pub(super) fn judge(evidence: &Evidence<'_>, variant: u32) -> Checked {
    if evidence.entrants[variant as usize - 1].is_what_if {
        return Checked {
            explanation: None,
            ..Checked::unchecked("")
        };
    }
    // What was compared does not vouch for the calls that were not.
    let uncompared = evidence.unchecked.first().map(|it| Checked::unchecked(it));
    let compared = of_kernel(evidence, variant).or_else(|| of_draws(evidence, variant));
    Checked::worst(uncompared.into_iter().chain(compared)).unwrap_or_else(|| {
        Checked::unchecked(match evidence.has_fixed_turns {
   true => "its command buffer is submitted again and again, which gives no picture of each variant",
   false => "no results of it came back: it writes nothing, or ran in too few frames",
 })
    })
}

fn of_kernel(evidence: &Evidence<'_>, wanted: u32) -> Option<Checked> {
    let of_variant = |wanted: u32| {
        evidence
            .context
            .trial_results
            .iter()
            .filter_map(move |it| match *it {
                TrialResult::Written {
                    variant,
                    set,
                    binding,
                    difference,
                } if variant == wanted => Some(((set, binding), difference)),
                _ => None,
            })
    };
    Checked::worst(
        of_variant(wanted).map(|(place @ (set, binding), difference)| {
            let variations = of_variant(0)
                .filter(|it| it.0 == place)
                .filter_map(|it| it.1);
            let variation =
                variations.max_by(|one, other| one.largest_error.total_cmp(&other.largest_error));
            let bytes = difference.map_or(0, |it| it.elements.bytes() as u64);
            Checked::of(difference, variation, |index| {
                format!(
                    "element {index} (byte {}) of set {set}, binding {binding}",
                    index * bytes
                )
            })
        }),
    )
}

/// The scene stands still where two frames of the original are alike, and the variant's two between them too.
fn of_draws(evidence: &Evidence<'_>, wanted: u32) -> Option<Checked> {
    let mut targets = BTreeMap::<(u32, u32), [Vec<&Picture>; 2]>::new();
    for result in &evidence.context.trial_results {
        if let TrialResult::Drawn {
            variant,
            series,
            position,
            picture,
        } = result
            && [0, wanted].contains(variant)
        {
            targets.entry((*series, *position)).or_default()[usize::from(*variant > 0)]
                .push(picture);
        }
    }
    let mut by_series = BTreeMap::<u32, Vec<Checked>>::new();
    let mut lack = None;
    for ((series, _), pictures) in &targets {
        // What the pass does not keep, or keeps beside a colour, cannot hide a wrong picture.
        let matters = |it: &&&Picture| {
            !is_depth_format(&it.format)
                && !matches!(
                    it.missing,
                    Some(Unreadable::NotStored | Unreadable::OnlyRead | Unreadable::Transient)
                )
        };
        lack = lack.or(pictures
            .iter()
            .flatten()
            .filter(matters)
            .find_map(|it| it.missing));
        if pictures
            .iter()
            .all(|all| all.len() >= 2 && all.iter().all(|it| it.texels.is_some()))
        {
            by_series
                .entry(*series)
                .or_default()
                .extend(of_target(evidence, pictures));
        }
    }
    // A scene that has come to rest says more than one that was still moving.
    let each = by_series
        .into_values()
        .filter_map(|it| Checked::worst(it.into_iter()));
    let (moving, still): (Vec<_>, Vec<_>) = each.partition(|it| it.outcome == Outcome::Unchecked);
    let lack = lack.map(|it| {
        Checked::unchecked(&format!(
            "there is no picture of its target: {}",
            it.explanation()
        ))
    });
    let compared = Checked::worst(still.into_iter()).or(moving.into_iter().next());
    Checked::worst(compared.into_iter().chain(lack))
}

fn of_target(evidence: &Evidence<'_>, pictures: &[Vec<&Picture>; 2]) -> Option<Checked> {
    if pictures
        .iter()
        .any(|all| all.iter().any(|it| it.texels != all[0].texels))
        || pictures[0][0].format != pictures[1][0].format
    {
        return Some(Checked::unchecked(
            "the scene does not stand still, so no two frames can be compared",
        ));
    }
    let picture = pictures[0][0];
    let layout = TexelLayout::of(&picture.format)?;

    let [original, variant] = pictures
        .each_ref()
        .map(|all| evidence.rounds.texels(&all[0].texels.as_ref()?.hash));
    let (original, variant) = original
        .zip(variant)
        .filter(|(one, other)| one.len() == other.len())?;
    let (elements, unpacked) = match (Elements::of_texels(&layout), layout.numbers) {
        (
            Elements::Bits,
            Numbers::Normalised | Numbers::SignedNormalised | Numbers::UnsignedFloat,
        ) => {
            let elements = if is_depth_format(&picture.format) {
                Elements::Float32
            } else {
                Elements::CoarseFloat
            };
            (
                elements,
                Some([original, variant].map(|it| crate::picture::as_floats(&layout, it))),
            )
        }
        (elements, _) => (elements, None),
    };
    let [old, new] = unpacked.as_ref().map_or([original, variant], |both| {
        both.each_ref().map(Vec::as_slice)
    });
    let elements_in_a_texel =
        (old.len() / (original.len() / layout.bytes).max(1) / elements.bytes()).max(1);
    let place = |index: u64| {
        let texel = index / elements_in_a_texel as u64;
        let width = u64::from(picture.width.max(1));
        let target = picture.name.as_ref().map_or_else(
            || format!("the {} target", picture.format),
            |name| format!("\"{name}\""),
        );
        format!(
            "a component of pixel {}, {} of {target}",
            texel % width,
            texel / width
        )
    };
    Some(Checked {
        pictures: Some(Pictures {
            picture: picture.clone(),
            texels: [original.into(), variant.into()],
        }),
        ..Checked::of(Difference::between(old, new, elements), None, place)
    })
}

//! What `tickline try` learns of the results of its variants.

use super::{Numbers, Picture, TexelLayout};
use half::f16;
use serde::{Deserialize, Serialize};

/// An error is held against the largest of this many neighbours, since a sum that cancels is no more
/// exact than its terms.
const NEIGHBOURS: usize = 32;

/// Marks a pipeline as a twin, which has the id of its original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// The original's own code is 0.
    pub index: u32,
    /// Its call is an extra one before the program's, on the same inputs. Otherwise it takes the place of that.
    pub is_replay: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialResult {
    /// A kernel's variant has run on the same inputs as the original. For variant 0, the original has run twice.
    Written {
        variant: u32,
        set: u32,
        binding: u32,
        difference: Option<Difference>,
    },
    /// This is a whole target after a pass with a variant's draws. Pictures of one `series` are of frames that
    /// follow each other, and `position` counts those of one frame.
    Drawn {
        variant: u32,
        series: u32,
        position: u32,
        picture: Picture,
    },
}

/// What the bytes of a result stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Elements {
    /// These are words of integers, or of several types.
    Bits,
    Float16,
    Float32,
    Float64,
    /// It has 32 bits, and was unpacked from a colour of far fewer.
    CoarseFloat,
    Normalised8,
    Normalised16,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub elements: Elements,
    /// How many of them differ at all.
    pub count: u64,
    /// For floats it is relative to the neighbours, and for normalised numbers to 1. It is the largest number
    /// where there is no measure, as for bits or a NaN.
    pub largest_error: f64,
    /// This is the first that rounding does not explain.
    pub first_wrong: Option<Mismatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    pub index: u64,
    /// These are the bits of the original's element, and of the variant's.
    pub bits: [u64; 2],
}

impl Elements {
    pub fn of_floats(bits: Option<u32>) -> Self {
        match bits {
            Some(16) => Self::Float16,
            Some(32) => Self::Float32,
            Some(64) => Self::Float64,
            _ => Self::Bits,
        }
    }

    pub fn of_texels(layout: &TexelLayout) -> Self {
        let first = layout.components.first().map(|it| it.bits);
        let bits = first.filter(|&bits| layout.components.iter().all(|it| it.bits == bits));
        match (layout.numbers, bits) {
            (Numbers::Float, _) => Self::of_floats(bits),
            (Numbers::Normalised, Some(8)) => Self::Normalised8,
            (Numbers::Normalised, Some(16)) => Self::Normalised16,
            _ => Self::Bits,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Normalised8 => 1,
            Self::Float16 | Self::Normalised16 => 2,
            Self::Bits | Self::Float32 | Self::CoarseFloat => 4,
            Self::Float64 => 8,
        }
    }

    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Bits => bits as f64,
            Self::Float16 => f16::from_bits(bits as u16).into(),
            Self::Float32 | Self::CoarseFloat => f32::from_bits(bits as u32).into(),
            Self::Float64 => f64::from_bits(bits),
            Self::Normalised8 => bits as f64 / 255.0,
            Self::Normalised16 => bits as f64 / 65535.0,
        }
    }

    /// Another order of a long sum stays within this error.
    fn tolerance(self) -> f64 {
        match self {
            Self::Bits => 0.0,
            Self::Float16 => 1e-2,
            Self::Float32 => 1e-4,
            Self::Float64 => 1e-11,
            Self::CoarseFloat => 1.0 / 31.0,
            Self::Normalised8 => 1.5 / 255.0,
            Self::Normalised16 => 1e-4,
        }
    }

    fn all_in(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks(self.bytes()).map(|it| {
            it.iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        })
    }

    /// Returns what an error among those elements is divided by.
    fn scale(self, neighbours: &[u8]) -> f64 {
        match self {
            Self::Bits => 0.0,
            Self::Normalised8 | Self::Normalised16 => 1.0,
            _ => self
                .all_in(neighbours)
                .map(|it| self.value(it).abs())
                .filter(|it| it.is_finite())
                .fold(0.0, f64::max),
        }
    }
}

impl Difference {
    /// Returns `None` if the two have the same bytes. They have the same length.
    pub fn between(original: &[u8], variant: &[u8], elements: Elements) -> Option<Self> {
        let mut difference = Self {
            elements,
            count: 0,
            largest_error: 0.0,
            first_wrong: None,
        };
        let step = NEIGHBOURS * elements.bytes();
        let groups = original
            .chunks(step)
            .zip(variant.chunks(step))
            .zip((0..).step_by(NEIGHBOURS));
        for ((original, variant), first) in
            groups.filter(|((original, variant), _)| original != variant)
        {
            let scale = elements.scale(original);
            let pairs = elements.all_in(original).zip(elements.all_in(variant));
            for (index, (old, new)) in (first..).zip(pairs).filter(|(_, (old, new))| old != new) {
                difference.add(
                    Mismatch {
                        index,
                        bits: [old, new],
                    },
                    scale,
                );
            }
        }
        (difference.count > 0).then_some(difference)
    }

    fn add(&mut self, mismatch: Mismatch, scale: f64) {
        let [old, new] = mismatch.bits.map(|it| self.elements.value(it));
        let error = match (old - new).abs() / scale {
            // These are zeros of two signs, or two kinds of NaN.
            _ if old == new || old.is_nan() && new.is_nan() => 0.0,
            error if error.is_finite() => error,
            _ => f64::MAX,
        };
        self.count += 1;
        self.largest_error = self.largest_error.max(error);
        if error > self.elements.tolerance() {
            self.first_wrong.get_or_insert(mismatch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(original: &[f32], variant: &[f32]) -> Option<Difference> {
        let [original, variant] = [original, variant]
            .map(|all| Vec::from_iter(all.iter().flat_map(|it| it.to_le_bytes())));
        Difference::between(&original, &variant, Elements::Float32)
    }

    #[test]
    fn an_error_is_held_against_the_neighbours() {
        let wrong_index = |original: &[f32], variant: &[f32]| {
            between(original, variant)
                .unwrap()
                .first_wrong
                .map(|it| it.index)
        };
        assert_eq!(between(&[1.0, f32::NAN], &[1.0, f32::NAN]), None);
        assert_eq!(wrong_index(&[100.0, 1e-6, 0.0], &[100.0, 3e-6, -0.0]), None);
        assert_eq!(wrong_index(&[1e-6, 1e-6], &[1e-6, 3e-6]), Some(1));
        assert_eq!(
            wrong_index(&[f32::INFINITY, 1.0], &[f32::INFINITY, 2.0]),
            Some(1)
        );
        assert_eq!(
            wrong_index(&[0.0; 40], &[&[0.0; 39][..], &[f32::NAN]].concat()),
            Some(39)
        );
    }

    #[test]
    fn bits_are_never_close_and_a_colour_may_be_off_by_one() {
        let is_wrong = |variant: u8, elements| {
            Difference::between(&[9, 0, 0, 64], &[variant, 0, 0, 64], elements)
                .unwrap()
                .first_wrong
                .is_some()
        };
        assert_eq!(
            [
                is_wrong(10, Elements::Bits),
                is_wrong(10, Elements::Normalised8),
                is_wrong(11, Elements::Normalised8)
            ],
            [true, false, true]
        );
    }
}

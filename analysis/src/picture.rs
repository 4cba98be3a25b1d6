//! Turns the texels of a picture into colours that a person can recognise, whatever their format.

use tickline_capture::model::{Component, Numbers, TexelLayout, Texels};
use tickline_capture::statistics::quantile;

/// A few texels may be brighter than white, so that a sun does not leave all else black.
const SHARE_UP_TO_WHITE: f64 = 0.98;

/// Returns `None` if the bytes are not those texels in that format.
pub fn png(format: &str, texels: &Texels, bytes: &[u8]) -> Option<Vec<u8>> {
    encode(texels, &colours(&layout_of(format, texels, bytes)?, bytes))
}

/// Returns files of two pictures on one scale, and of their difference. In that, an equal pixel is black, and any other is
/// bright enough to be seen.
pub fn pair_with_difference(
    format: &str,
    texels: &Texels,
    bytes: [&[u8]; 2],
) -> Option<[Vec<u8>; 3]> {
    const FAINTEST: u8 = 64;
    let layout = layout_of(format, texels, bytes[0]).and(layout_of(format, texels, bytes[1]))?;
    let both = colours(&layout, &bytes.concat());
    let (first, second) = both.split_at(both.len() / 2);
    let are_equal = bytes[0]
        .chunks(layout.bytes)
        .zip(bytes[1].chunks(layout.bytes))
        .map(|(one, other)| one == other);
    let difference = first
        .iter()
        .zip(second)
        .zip(are_equal)
        .map(|((one, other), is_equal)| {
            [0, 1, 2].map(|at| {
                one[at]
                    .abs_diff(other[at])
                    .saturating_add(if is_equal { 0 } else { FAINTEST })
            })
        });
    Some([
        encode(texels, first)?,
        encode(texels, second)?,
        encode(texels, &Vec::from_iter(difference))?,
    ])
}

/// Returns the bytes of a 32-bit float for each component that means something.
pub fn as_floats(layout: &TexelLayout, bytes: &[u8]) -> Vec<u8> {
    let exponent = layout.components.iter().find(|it| it.letter == 'E');
    let components = || {
        layout
            .components
            .iter()
            .filter(|it| !['E', 'X'].contains(&it.letter))
    };
    let texels = bytes.chunks_exact(layout.bytes).map(bits_of);
    texels
        .flat_map(|bits| {
            components().flat_map(move |it| value(layout.numbers, bits, it, exponent).to_le_bytes())
        })
        .collect()
}

fn bits_of(texel: &[u8]) -> u128 {
    let mut widened = [0; 16];
    widened[..texel.len()].copy_from_slice(texel);
    u128::from_le_bytes(widened)
}

fn layout_of(format: &str, texels: &Texels, bytes: &[u8]) -> Option<TexelLayout> {
    let count = u64::from(texels.columns) * u64::from(texels.rows);
    TexelLayout::of(format)
        .filter(|it| count.checked_mul(it.bytes as u64) == Some(bytes.len() as u64))
}

fn encode(texels: &Texels, colours: &[[u8; 3]]) -> Option<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, texels.columns, texels.rows);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(colours.as_flattened()).ok()?;
    writer.finish().ok()?;
    Some(file)
}

/// Alpha is left out, since in a render target it is seldom transparency.
fn colours(layout: &TexelLayout, bytes: &[u8]) -> Vec<[u8; 3]> {
    let find = |letter| layout.components.iter().find(|it| it.letter == letter);
    let only = layout.components.first().filter(|_| find('G').is_none());
    let channels = ['R', 'G', 'B'].map(|letter| only.or(find(letter)));
    let texel = |bytes: &[u8]| {
        let bits = bits_of(bytes);
        channels.map(|it| it.map_or(0.0, |it| value(layout.numbers, bits, it, find('E'))))
    };
    let values = Vec::from_iter(bytes.chunks_exact(layout.bytes).map(texel));
    let finite = || values.iter().flatten().copied().filter(|it| it.is_finite());
    let [black, white] = match layout.numbers {
        // Most of a scene lies in a sliver of the range of depths, and the background at its end.
        _ if find('D').is_some() => range(finite().filter(|&it| it > 0.0 && it < 1.0)),
        Numbers::Normalised => [0.0, 1.0],
        Numbers::SignedNormalised => [-1.0, 1.0],
        Numbers::Unsigned | Numbers::Signed => range(finite().chain([0.0])),
        Numbers::Float | Numbers::UnsignedFloat => {
            let bright = quantile(&mut Vec::from_iter(finite()), SHARE_UP_TO_WHITE);
            [0.0, bright.unwrap_or(1.0).max(1.0)]
        }
    };
    let is_linear_light =
        matches!(layout.numbers, Numbers::Float | Numbers::UnsignedFloat) && find('D').is_none();
    let byte = |value: f32| {
        let level = ((value - black) / (white - black)).clamp(0.0, 1.0);
        (255.0 * if is_linear_light { srgb(level) } else { level }).round() as u8
    };
    values.iter().map(|texel| texel.map(byte)).collect()
}

/// Returns the lowest and the highest, or 0 and 1 where those do not differ.
fn range(values: impl Iterator<Item = f32>) -> [f32; 2] {
    let ends = values.fold([f32::MAX, f32::MIN], |[low, high], it| {
        [low.min(it), high.max(it)]
    });
    if ends[0] < ends[1] { ends } else { [0.0, 1.0] }
}

fn srgb(linear: f32) -> f32 {
    if linear <= 0.003_130_8 {
        12.92 * linear
    } else {
        1.055 * linear.powf(1.0 / 2.4) - 0.055
    }
}

fn value(
    numbers: Numbers,
    texel: u128,
    component: &Component,
    shared_exponent: Option<&Component>,
) -> f32 {
    let field = |it: &Component| (texel >> it.shift) as u32 & u32::MAX >> (32 - it.bits);
    let (raw, bits) = (field(component), component.bits);
    let signed = (raw << (32 - bits)).cast_signed() >> (32 - bits);
    let most = (u32::MAX >> (32 - bits)) as f32;
    match (numbers, shared_exponent) {
        (Numbers::Normalised, _) => raw as f32 / most,
        (Numbers::SignedNormalised, _) => signed as f32 / (most / 2.0).floor(),
        (Numbers::Unsigned, _) => raw as f32,
        (Numbers::Signed, _) => signed as f32,
        (Numbers::Float, _) if bits == 32 => f32::from_bits(raw),
        (Numbers::Float, _) => small_float(raw & 0x7fff, 10).copysign(signed as f32),
        (Numbers::UnsignedFloat, None) => small_float(raw, bits - 5),
        (Numbers::UnsignedFloat, Some(exponent)) => {
            raw as f32 * (field(exponent) as f32 - 15.0 - bits as f32).exp2()
        }
    }
}

/// Halves and the unsigned floats of 10 and 11 bits all have five bits of exponent.
fn small_float(bits: u32, mantissa_bits: u32) -> f32 {
    let fraction = (bits & ((1 << mantissa_bits) - 1)) as f32 / (1 << mantissa_bits) as f32;
    match bits >> mantissa_bits {
        0 => fraction * (-14f32).exp2(),
        31 => f32::INFINITY,
        exponent => (1.0 + fraction) * (exponent as f32 - 15.0).exp2(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(format: &str, words: &[u32]) -> Vec<[u8; 3]> {
        let bytes = Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
        colours(&TexelLayout::of(format).unwrap(), &bytes)
    }

    #[test]
    fn each_kind_of_number_gives_its_colour() {
        assert_eq!(shown("B8G8R8A8_SRGB", &[0x0011_2233]), [[0x11, 0x22, 0x33]]);
        assert_eq!(
            shown("A2B10G10R10_UNORM_PACK32", &[0x3ff << 10]),
            [[0, 255, 0]]
        );
        // These are 1, 0.5 and -1, and then 1, 0.5 and 0.
        assert_eq!(
            shown("R16G16B16A16_SFLOAT", &[0x3800_3c00, 0xbc00]),
            [[255, 188, 0]]
        );
        assert_eq!(
            shown("B10G11R11_UFLOAT_PACK32", &[15 << 6 | 14 << 17]),
            [[255, 188, 0]]
        );
        assert_eq!(
            shown("E5B9G9R9_UFLOAT_PACK32", &[16 << 27 | 128 << 9 | 256]),
            [[255, 188, 0]]
        );
        assert_eq!(
            shown("R8G8_SNORM", &[0x0000_817f]),
            [[255, 0, 128], [128; 3]]
        );
        assert_eq!(shown("R32_UINT", &[2, 8]), [[64; 3], [255; 3]]);
    }

    #[test]
    fn depth_is_stretched_between_the_nearest_and_the_furthest_thing() {
        let depths = [0.0, 0.90, 0.92, 0.98, 1.0, f32::NAN].map(f32::to_bits);
        let levels = Vec::from_iter(shown("D32_SFLOAT", &depths).iter().map(|it| it[0]));
        assert_eq!(levels, [0, 0, 64, 255, 255, 0]);
    }

    #[test]
    fn bytes_of_another_length_make_no_file() {
        let texels = Texels {
            columns: 2,
            rows: 2,
            ..Texels::default()
        };
        assert!(png("R8_UNORM", &texels, &[0; 4]).is_some());
        assert!(png("R8_UNORM", &texels, &[0; 5]).is_none());
    }
}

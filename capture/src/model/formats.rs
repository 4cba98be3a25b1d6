//! The formats of render targets, by Vulkan's names without their prefix.

/// Whether it holds depth or stencil, and no colour.
pub fn is_depth_format(format: &str) -> bool {
    ["D1", "D2", "D3", "X8_D", "S8"]
        .iter()
        .any(|start| format.starts_with(start))
}

/// Reads "R8_UNORM+1 more+depth", unless there are none.
pub fn formats_in_words<'a>(formats: impl Iterator<Item = &'a str>) -> Option<String> {
    let (depth, colour): (Vec<_>, Vec<_>) = formats.partition(|it| is_depth_format(it));
    let mut words = Vec::from_iter(colour.first().map(|format| format.to_string()));
    words.extend((colour.len() > 1).then(|| format!("{} more", colour.len() - 1)));
    words.extend(depth.first().map(|_| "depth".into()));
    (!words.is_empty()).then(|| words.join("+"))
}

/// How a texel lies in the buffer that its image was copied to. Of depth and stencil it has depth.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TexelLayout {
    pub bytes: usize,
    pub components: Vec<Component>,
    pub numbers: Numbers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    /// Its letter in the format's name.
    pub letter: char,
    /// Where it starts in the texel, read as one little-endian number.
    pub shift: u32,
    pub bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// From 0 to 1. An sRGB format is such too.
    Normalised,
    SignedNormalised,
    Unsigned,
    Signed,
    Float,
    UnsignedFloat,
}

impl TexelLayout {
    /// Returns `None` for a compressed or a planar format, and for any other whose name does not
    /// spell out its texel.
    pub fn of(format: &str) -> Option<Self> {
        // Depth of 24 bits is copied into the low end of 32.
        let format = if format.contains("D24_") {
            "X8D24_UNORM_PACK32"
        } else {
            format
        };
        let mut words = format.split('_');
        let (mut letters, numbers) = (words.next()?, words.next()?);
        let is_packed = words.any(|word| word.starts_with("PACK"));
        let numbers = match numbers {
            "UNORM" | "SRGB" => Numbers::Normalised,
            "SNORM" => Numbers::SignedNormalised,
            "UINT" | "USCALED" => Numbers::Unsigned,
            "SINT" | "SSCALED" => Numbers::Signed,
            "SFLOAT" => Numbers::Float,
            "UFLOAT" => Numbers::UnsignedFloat,
            _ => return None,
        };
        let mut components = Vec::new();
        while let Some(letter) = letters.chars().next() {
            let rest = letters.strip_prefix(['R', 'G', 'B', 'A', 'D', 'S', 'E', 'X'])?;
            let digits;
            (digits, letters) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            let bits = digits.parse().ok().filter(|bits| (1..=32).contains(bits))?;
            components.push(Component {
                letter,
                shift: 0,
                bits,
            });
        }
        // The name of a packed format starts at the highest bit.
        if is_packed {
            components.reverse();
        }
        let mut bits = 0;
        for component in &mut components {
            component.shift = bits;
            bits += component.bits;
        }
        let is_float_of_known_size = |it: &Component| match numbers {
            Numbers::Float => [16, 32].contains(&it.bits),
            Numbers::UnsignedFloat => (5..=11).contains(&it.bits),
            _ => true,
        };
        let is_plain =
            bits.is_multiple_of(8) && (8..=u128::BITS).contains(&bits) && !format.contains("422");
        (is_plain && components.iter().all(is_float_of_known_size)).then_some(Self {
            bytes: bits as usize / 8,
            components,
            numbers,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_layout() {
        let layout = |format| {
            let layout = TexelLayout::of(format)?;
            let components = layout.components.iter();
            let components = components.map(|it| format!(" {}{}+{}", it.letter, it.shift, it.bits));
            Some(format!(
                "{}:{}",
                layout.bytes,
                String::from_iter(components)
            ))
        };
        for (format, expected) in [
            ("B8G8R8A8_SRGB", "4: B0+8 G8+8 R16+8 A24+8"),
            ("B10G11R11_UFLOAT_PACK32", "4: R0+11 G11+11 B22+10"),
            ("R16G16_SFLOAT", "4: R0+16 G16+16"),
            ("D24_UNORM_S8_UINT", "4: D0+24 X24+8"),
            ("D32_SFLOAT_S8_UINT", "4: D0+32"),
            ("D16_UNORM", "2: D0+16"),
        ] {
            assert_eq!(layout(format).as_deref(), Some(expected));
        }
        for format in [
            "BC1_RGB_UNORM_BLOCK",
            "G8_B8R8_2PLANE_420_UNORM",
            "G8B8G8R8_422_UNORM",
            "R64_UINT",
            "1000",
            "_UNORM",
        ] {
            assert_eq!(layout(format), None, "{format}");
        }
    }
}

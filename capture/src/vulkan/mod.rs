//! What Vulkan's numbers mean. A capture holds the numbers, and its reader makes the words.

#[rustfmt::skip]
mod generated;

pub use generated::*;

/// The values of an enum in order, each with Vulkan's name less its prefix.
pub struct Enum(&'static [(i32, &'static str)]);

/// The positions of the bits of a mask, each with its name.
pub struct Flags(&'static [(u32, &'static str)]);

/// The bytes of a block of texels, the block's extent, and the bytes of a texel in each plane.
#[derive(Clone, Copy)]
pub struct FormatSize(u8, [u8; 3], [u8; 3]);

/// The part of an image that a copy is of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aspect {
    Whole,
    Depth,
    Stencil,
    Plane(usize),
}

fn look_up<T: Copy>(table: &[(i32, T)], value: i32) -> Option<T> {
    Some(table[table.binary_search_by_key(&value, |it| it.0).ok()?].1)
}

impl Enum {
    /// It is empty for a value that is newer than this Tickline.
    pub fn name(&self, value: i32) -> &'static str {
        look_up(self.0, value).unwrap_or_default()
    }

    /// Returns the name, or else the number.
    pub fn word(&self, value: i32) -> String {
        look_up(self.0, value).map_or_else(|| value.to_string(), Into::into)
    }
}

impl Flags {
    /// Reads "VERTEX_SHADER | COPY". Bits without a name come last, as one number.
    pub fn words(&self, mask: u64) -> String {
        let set = self.0.iter().filter(|(bit, _)| mask >> bit & 1 != 0);
        let unnamed = set.clone().fold(mask, |rest, (bit, _)| rest & !(1 << bit));
        let names = set.map(|&(_, name)| name.to_owned());
        Vec::from_iter(names.chain((unnamed != 0).then(|| format!("{unnamed:#x}")))).join(" | ")
    }
}

/// Returns how many bytes that many texels of a format take when they are packed tightly.
pub fn packed_bytes(format: i32, aspect: Aspect, extent: [u32; 3]) -> Option<u64> {
    let FormatSize(block_bytes, block, plane_bytes) = look_up(FORMAT_SIZES, format)?;
    let (bytes, block) = match aspect {
        Aspect::Whole => (block_bytes, block),
        // Depth of 24 bits is copied as 32.
        Aspect::Depth if FORMAT.name(format).starts_with("D16") => (2, block),
        Aspect::Depth => (4, block),
        Aspect::Stencil => (1, block),
        Aspect::Plane(plane) => (*plane_bytes.get(plane)?, [1; 3]),
    };
    let blocks = extent
        .into_iter()
        .zip(block)
        .map(|(texels, side)| u64::from(texels.div_ceil(side.into())));
    Some(blocks.fold(bytes.into(), u64::saturating_mul))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_prefixes() {
        assert_eq!(
            [
                FORMAT.word(37),
                FORMAT.word(157),
                PRESENT_MODE.word(2),
                IMAGE_LAYOUT.word(1_000_001_002),
                FORMAT.word(-7)
            ],
            [
                "R8G8B8A8_UNORM",
                "ASTC_4X4_UNORM_BLOCK",
                "FIFO",
                "PRESENT_SRC_KHR",
                "-7"
            ]
        );
        assert_eq!(PIPELINE_STAGE.words(0x8 | 1 << 32), "VERTEX_SHADER | COPY");
        assert_eq!(CULL_MODE.words(0x11), "FRONT | 0x10");
    }

    #[test]
    fn sizes_go_by_blocks_aspects_and_planes() {
        let [bc1, d24_s8, nv12] = [131, 129, 1_000_156_003];
        assert_eq!(packed_bytes(bc1, Aspect::Whole, [10, 4, 1]), Some(3 * 8));
        assert_eq!(
            [Aspect::Depth, Aspect::Stencil].map(|it| packed_bytes(d24_s8, it, [2, 2, 1])),
            [Some(16), Some(4)]
        );
        assert_eq!(
            [0, 1].map(|it| packed_bytes(nv12, Aspect::Plane(it), [4, 4, 1])),
            [Some(16), Some(32)]
        );
    }
}

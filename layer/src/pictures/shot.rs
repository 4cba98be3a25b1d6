//! A picture on its way from the GPU.

use crate::queries::{ScratchImage, Slice};
use tickline_capture::model::{Picture, Texels, Unreadable, hash_text};
use xxhash_rust::xxh3::xxh3_64;

const LONGEST_SIDE: u32 = 256;

/// Which texels of an area a picture has.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub width: u32,
    pub height: u32,
    pub texel_bytes: usize,
    pub is_whole: bool,
}

pub struct Shot {
    /// It lacks its texels, and where in the capture it belongs.
    picture: Picture,
    copy: Option<Copied>,
}

/// This holds the whole of each row of the grid.
pub(super) struct Copied {
    pub grid: Grid,
    pub rows: Slice,
    pub _resolved: Option<ScratchImage>,
}

impl Grid {
    /// Returns the coordinates of the picture's texels along a side of that length.
    fn along(self, length: u32) -> impl ExactSizeIterator<Item = u32> {
        let step = if self.is_whole {
            1
        } else {
            self.width.max(self.height).div_ceil(LONGEST_SIDE)
        };
        let count = length.div_ceil(step);
        (0..count).map(move |at| {
            (u64::from(2 * at + 1) * u64::from(length) / u64::from(2 * count)) as u32
        })
    }

    pub fn rows(self) -> impl ExactSizeIterator<Item = u32> {
        self.along(self.height)
    }

    /// A copy has to start at a multiple of both its texel's size and 4.
    pub fn row_bytes(self) -> usize {
        self.width.next_multiple_of(4) as usize * self.texel_bytes
    }
}

impl Shot {
    pub fn missing(picture: Picture, reason: Unreadable) -> Self {
        Self {
            picture: Picture {
                missing: Some(reason),
                ..picture
            },
            copy: None,
        }
    }

    pub(super) fn copied(picture: Picture, copy: Copied) -> Self {
        Self {
            picture,
            copy: Some(copy),
        }
    }

    /// Returns the picture, and its texels with their hash if it has any.
    ///
    /// # Safety
    /// A batch with its copy has finished, and the device has not been destroyed.
    pub unsafe fn develop(&self) -> (Picture, Option<(u64, Vec<u8>)>) {
        let mut picture = self.picture.clone();
        let Some(Copied { grid, rows, .. }) = &self.copy else {
            return (picture, None);
        };
        let mut bytes = Vec::new();
        for row in 0..grid.rows().len() {
            for x in grid.along(grid.width) {
                let start = row * grid.row_bytes() + x as usize * grid.texel_bytes;
                // SAFETY: the caller knows that the copy has finished, and its barrier with it.
                bytes.extend(unsafe { rows.bytes(start..start + grid.texel_bytes) });
            }
        }
        let hash = xxh3_64(&bytes);
        picture.texels = Some(Texels {
            columns: grid.along(grid.width).len() as u32,
            rows: grid.rows().len() as u32,
            hash: hash_text(hash),
        });
        (picture, Some((hash, bytes)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_area_keeps_every_texel_and_a_large_one_is_thinned_evenly() {
        let grid = |width, height| Grid {
            width,
            height,
            texel_bytes: 3,
            is_whole: false,
        };
        assert_eq!(Vec::from_iter(grid(256, 3).rows()), [0, 1, 2]);
        assert_eq!(Vec::from_iter(grid(1024, 12).rows()), [2, 6, 10]);
        assert_eq!(Vec::from_iter(grid(16_384, 1).rows()), [0]);
        assert_eq!(grid(1920, 1080).rows().len(), 135);
        assert_eq!(grid(5, 1).row_bytes(), 24);
    }
}

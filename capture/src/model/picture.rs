//! Small pictures of what passes drew, and of what was presented.

use serde::{Deserialize, Serialize};

/// One layer of one target, or the reason why the capture lacks it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Picture {
    pub device: u32,
    pub queue: u32,
    pub frame: u64,
    /// This counts the frame's passes on that queue, from 0. A presented image has none.
    pub pass: Option<u32>,
    /// The debug name of the image or of its view.
    pub name: Option<String>,
    /// This is empty where not even the pass's targets are known.
    pub format: super::Named,
    pub samples: u32,
    /// This is there if the pass drew to several layers.
    pub layer: Option<u32>,
    /// The size of the area that it shows.
    pub width: u32,
    pub height: u32,
    pub texels: Option<Texels>,
    pub missing: Option<Unreadable>,
}

/// Evenly spread texels of the area, row by row, as a copy of the image gives them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Texels {
    pub columns: u32,
    pub rows: u32,
    /// The key of the [`Code`](super::Code) that holds them.
    pub hash: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unreadable {
    RecordedEarlier,
    UnmeasuredBuffer,
    NotStored,
    OnlyRead,
    Transient,
    CannotBeCopied,
    MultisampledDepth,
    Volume,
    Format,
    NoRoom,
    #[serde(other)]
    Unknown,
}

impl Unreadable {
    /// Completes "There is no picture, because…".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::RecordedEarlier => {
                "its command buffer was recorded before that frame (--pictures=0 takes those of start-up)"
            }
            Self::UnmeasuredBuffer => "Tickline can add nothing to its command buffer",
            Self::NotStored => "the pass does not store it",
            Self::OnlyRead => "the pass only reads it",
            Self::Transient => "it is transient, and may have no memory",
            Self::CannotBeCopied => "the image was made in a way that allows no copy",
            Self::MultisampledDepth => "Vulkan cannot copy multisampled depth",
            Self::Volume => "it is a slice of a 3D image",
            Self::Format => "Tickline cannot show its format",
            Self::NoRoom => "there was no memory for it",
            Self::Unknown => "of a cause that only a later Tickline knows",
        }
    }
}

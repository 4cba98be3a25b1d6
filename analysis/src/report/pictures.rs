//! What `--pictures` took.

use serde::{Deserialize, Serialize};
use tickline_capture::model::Picture;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PictureReport {
    /// This is its pass's place and name, or says that it was presented.
    pub title: String,
    /// This is the key of its pass's row, unless the capture lacks that frame's work.
    pub row: Option<String>,
    #[serde(flatten)]
    pub picture: Picture,
}

impl PictureReport {
    /// Reads "shadow atlas, D16_UNORM, 512x512, layer 2".
    pub fn target(&self) -> String {
        let picture = &self.picture;
        let is_known = !picture.format.is_empty();
        let parts = [
            picture.name.clone(),
            is_known.then(|| picture.format.to_string()),
            is_known.then(|| format!("{}x{}", picture.width, picture.height)),
            (picture.samples > 1).then(|| format!("{} samples", picture.samples)),
            picture.layer.map(|layer| format!("layer {layer}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }

    /// Completes "There is no picture, because…", if that is so.
    pub fn lack(&self) -> Option<&'static str> {
        Some(self.picture.missing?.explanation())
    }
}

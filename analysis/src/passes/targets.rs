//! What a render pass draws to, from its detail in the capture.

use crate::labels::without_counters;
use serde::{Deserialize, Serialize};
use tickline_capture::model::{Detail, formats_in_words};

/// At the `timing` level all of this is unknown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PassTargets {
    /// The size of its render area.
    pub width: Option<u32>,
    pub height: Option<u32>,
    /// It draws to this many layers or views of each target.
    pub layers: u32,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// The debug name of the view or of its image.
    pub name: Option<String>,
    pub is_swapchain: bool,
    pub format: String,
    pub samples: u32,
    /// Where the executions of a pass differ, these two list what they have, as in `CLEAR or LOAD`.
    pub load: String,
    pub store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Recorded {
    width: Option<u32>,
    height: Option<u32>,
    views: u32,
    layers: u32,
    attachments: Vec<Target>,
}

impl PassTargets {
    pub fn of(detail: &Detail) -> Self {
        let recorded: Recorded = (detail.as_ref())
            .and_then(|it| serde_json::from_value(it.to_json()).ok())
            .unwrap_or_default();
        Self {
            width: recorded.width,
            height: recorded.height,
            layers: recorded.views.max(recorded.layers).max(1),
            targets: recorded.attachments,
        }
    }

    /// Takes in another execution of the same pass.
    pub fn joined(mut self, other: Self) -> Self {
        self.width = self.width.max(other.width);
        self.height = self.height.max(other.height);
        self.layers = self.layers.max(other.layers);
        for (own, other) in self.targets.iter_mut().zip(other.targets) {
            if own.name != other.name {
                own.name = own.name.as_deref().map(without_counters);
            }
            for (known, operation) in [(&mut own.load, other.load), (&mut own.store, other.store)] {
                if !known.split(" or ").any(|it| it == operation) {
                    *known += &format!(" or {operation}");
                }
            }
        }
        self
    }

    /// Reads "Render pass 512x512 to shadow atlas". Targets that take turns often differ in a
    /// number, so that is left out.
    pub(super) fn title(&self, kind: &str) -> String {
        let mut title = kind.to_owned();
        if let Some((width, height)) = self.width.zip(self.height) {
            title += &format!(" {width}x{height}");
        }
        let named = self.targets.iter().find_map(|it| match &it.name {
            _ if it.is_swapchain => Some("the window".into()),
            name => name.as_deref().map(without_counters),
        });
        let formats = self.targets.iter().map(|it| it.format.as_str());
        if let Some(targets) = named.or_else(|| formats_in_words(formats)) {
            title += &format!(" to {targets}");
        }
        title
    }
}

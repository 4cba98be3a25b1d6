//! What `tickline try` asks of the layer.

use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// It holds a [`Plan`] as JSON. Only the tool sets it.
pub const VARIABLE: &str = "TICKLINE_RUN_TRIAL";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// This is the start of a pipeline's id.
    pub id: String,
    /// A variant goes by its index here. The first is the original, with no change.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    None,
    /// The file has a module, or the same one for several versions of SPIR-V.
    Shader(PathBuf),
    /// The name may be the constant's id. Both are as the user typed them.
    Constant {
        name: String,
        value: String,
    },
    WhatIf(WhatIf),
}

/// An experiment that takes a part of a draw's work away, and so spoils its picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WhatIf {
    OnePixel,
    ConstantColour,
    NoBlending,
    NoCall,
}

impl Plan {
    pub fn from_environment() -> Option<Self> {
        serde_json::from_str(&std::env::var(VARIABLE).ok()?).ok()
    }
}

//! What the span of a pipeline's creation says of it.

use tickline_capture::model::{Created, hash_text};

pub struct Sketch {
    pub id: u64,
    /// This is of the last stage that has a name.
    pub last_name: Option<String>,
    pub last_stage: &'static str,
    pub is_library: bool,
    /// It is a library or a shader object.
    pub is_part: bool,
    pub compile_ns: Option<u64>,
    pub cache_hit: Option<bool>,
}

impl Sketch {
    /// This is left to a thread of the layer's.
    pub fn into_record(self) -> Created {
        let name = self.last_name.unwrap_or_else(|| self.last_stage.into());
        Created {
            id: hash_text(self.id),
            sketch: if self.is_library {
                name + " library"
            } else {
                name
            },
            is_part: self.is_part,
            compile_ns: self.compile_ns,
            cache_hit: self.cache_hit,
        }
    }
}

//! Values of Vulkan's enums in the JSON records.

use crate::vulkan::Enum;
use serde::{Deserialize, Serialize};

/// The layer writes the number, and the reader turns it into the name. Formats before 1.2 have the name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Named {
    Number(i32),
    Name(String),
}

impl Named {
    pub(crate) fn put_in_words(&mut self, names: &Enum) {
        if let Self::Number(value) = *self {
            *self = Self::Name(names.word(value));
        }
    }
}

impl Default for Named {
    fn default() -> Self {
        Self::Name(String::new())
    }
}

/// It is empty until the reader has put it in words.
impl std::ops::Deref for Named {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Number(_) => "",
            Self::Name(name) => name,
        }
    }
}

impl std::fmt::Display for Named {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        str::fmt(self, out)
    }
}

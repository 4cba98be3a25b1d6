//! The shaders that are to be swapped.

use super::values::Expected;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

const SHORTEST_ID: usize = 6;
const LONGEST_ID: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    /// This is the start of a pipeline's id, or of a module's hash.
    pub id: String,
    pub file: PathBuf,
}

impl Replacement {
    /// In a variable or a layer setting, this stands between two replacements.
    pub const SEPARATOR: &str = ";";

    /// Returns the text as the start of an id, if it is one.
    pub fn id_in(text: &str) -> Option<String> {
        let id = text.trim().to_lowercase();
        ((SHORTEST_ID..=LONGEST_ID).contains(&id.len())
            && id.bytes().all(|it| it.is_ascii_hexdigit()))
        .then_some(id)
    }

    pub fn parse_all(text: &OsStr) -> Result<Vec<Self>, Expected> {
        let parse = |text: &str| {
            let (id, file) = text.split_once('=')?;
            Some(Self {
                id: Self::id_in(id)?,
                file: Some(file.trim()).filter(|it| !it.is_empty())?.into(),
            })
        };
        let all = text.to_str().and_then(|text| {
            text.split(Self::SEPARATOR)
                .filter(|it| !it.trim().is_empty())
                .map(parse)
                .collect()
        });
        all.ok_or_else(|| {
            "ID=FILE.spv, with at least six digits of a pipeline's id as `tickline shader` shows it"
                .into()
        })
    }

    /// Returns the text that [`Self::parse_all`] reads as those.
    pub fn join(all: &[Self]) -> OsString {
        Vec::from_iter(
            all.iter()
                .map(|it| format!("{}={}", it.id, it.file.display())),
        )
        .join(Self::SEPARATOR)
        .into()
    }
}

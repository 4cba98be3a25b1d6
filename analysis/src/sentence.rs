//! Sentences that keep their figures and their links apart from their words.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

/// What a link leads to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Frame(u64),
    /// The first and the last frame.
    Range([u64; 2]),
    /// A pipeline's row, by its key.
    Pipeline(String),
    /// A pass's or a label's row, by its key.
    Scope(String),
}

/// Names the cell of a table that a figure repeats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    pub table: String,
    pub row: String,
    pub column: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Text(String),
    Figure(String, Citation),
    Link(String, Target),
}

impl Piece {
    pub fn text(&self) -> &str {
        let (Self::Text(text) | Self::Figure(text, _) | Self::Link(text, _)) = self;
        text
    }
}

pub fn plain(pieces: &[Piece]) -> String {
    pieces.iter().map(Piece::text).collect()
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// It reads as its plain text, and is that in JSON. The index keeps its pieces.
#[derive(Clone, Default, PartialEq)]
pub struct Sentence {
    text: String,
    pieces: Vec<Piece>,
}

/// Puts strings and sentences in the places that `{}` marks in a literal.
macro_rules! sentence {
    ($template:literal $(, $argument:expr)* $(,)?) => {
        $crate::sentence::Sentence::fill($template, [$($crate::sentence::Sentence::from($argument)),*])
    };
}
pub(crate) use sentence;

impl Sentence {
    pub(crate) fn fill<const N: usize>(template: &str, arguments: [Self; N]) -> Self {
        debug_assert_eq!(template.matches("{}").count(), N, "{template}");
        let mut arguments = arguments.into_iter();
        let mut pieces = Vec::new();
        for text in template.split("{}") {
            pieces.push(Piece::Text(text.into()));
            pieces.extend(arguments.next().into_iter().flat_map(|it| it.pieces));
        }
        pieces.into()
    }

    pub fn link(text: impl Into<String>, target: Target) -> Self {
        vec![Piece::Link(text.into(), target)].into()
    }

    pub fn capitalised(mut self) -> Self {
        if let Some(Piece::Text(text) | Piece::Link(text, _)) = self.pieces.first_mut() {
            *text = capitalised(text);
        }
        self.pieces.into()
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }
}

impl From<Vec<Piece>> for Sentence {
    fn from(mut pieces: Vec<Piece>) -> Self {
        pieces.retain(|piece| !piece.text().is_empty());
        Self {
            text: plain(&pieces),
            pieces,
        }
    }
}

impl From<String> for Sentence {
    fn from(text: String) -> Self {
        vec![Piece::Text(text)].into()
    }
}

impl From<&str> for Sentence {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl std::ops::Deref for Sentence {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl PartialEq<&str> for Sentence {
    fn eq(&self, other: &&str) -> bool {
        self.text == *other
    }
}

impl fmt::Display for Sentence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(out)
    }
}

impl fmt::Debug for Sentence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(out)
    }
}

impl Serialize for Sentence {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if out.is_human_readable() {
            out.serialize_str(&self.text)
        } else {
            self.pieces.serialize(out)
        }
    }
}

impl<'de> Deserialize<'de> for Sentence {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Vec::<Piece>::deserialize(input).map(Self::from)
    }
}

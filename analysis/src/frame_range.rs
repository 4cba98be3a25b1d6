//! The frames that a user asks for.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrameRange {
    pub first: u64,
    /// `None` runs to the end of the capture.
    pub last: Option<u64>,
}

impl FrameRange {
    pub fn of(frame: u64) -> Self {
        Self {
            first: frame,
            last: Some(frame),
        }
    }

    pub fn single(self) -> Option<u64> {
        self.last.filter(|&last| last == self.first)
    }

    pub fn contains(self, frame: u64) -> bool {
        self.meets([frame, frame])
    }

    /// Whether it has a frame from `first` to `last`.
    pub fn meets(self, [first, last]: [u64; 2]) -> bool {
        last >= self.first && self.last.is_none_or(|own| first <= own)
    }
}

impl FromStr for FrameRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ends = ["..=", "...", "..", "-", ":"]
            .into_iter()
            .find_map(|between| text.split_once(between));
        let (first, last) = ends.unwrap_or((text, text));
        let number = |end: &str| {
            Some(end.trim())
                .filter(|end| !end.is_empty())
                .map(str::parse::<u64>)
                .transpose()
        };
        match (number(first), number(last)) {
            (Ok(Some(first)), Ok(Some(last))) if first > last => {
                Err(format!("frame {first} comes after frame {last}"))
            }
            // Some would read "-5" as the last five.
            (Ok(first), Ok(last)) if first.or(last).is_some() && !text.trim().starts_with('-') => {
                Ok(Self {
                    first: first.unwrap_or(0),
                    last,
                })
            }
            _ => {
                Err("write a frame such as 120, or a range such as 100..200, 100.. or ..200".into())
            }
        }
    }
}

impl fmt::Display for FrameRange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.last {
            Some(last) if last == self.first => write!(out, "frame {last}"),
            Some(last) => write!(out, "frames {} to {last}", self.first),
            None => write!(out, "frames from {} on", self.first),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_as_people_type_them() {
        let parse = |text: &str| text.parse().map(|FrameRange { first, last }| (first, last));
        for text in [
            "10..20",
            " 10 .. 20 ",
            "10..=20",
            "10...20",
            "10-20",
            "10:20",
        ] {
            assert_eq!(parse(text), Ok((10, Some(20))), "{text}");
        }
        assert_eq!(
            ["7", "7..", "..7"].map(parse),
            [Ok((7, Some(7))), Ok((7, None)), Ok((0, Some(7)))]
        );
        assert_eq!(parse("9..3"), Err("frame 9 comes after frame 3".into()));
        assert!(
            ["", "..", "-5", "1,5", "1.5", "a..b", "1..2..3"]
                .into_iter()
                .all(|text| parse(text).is_err())
        );
    }
}

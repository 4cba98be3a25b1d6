//! The keys that start and stop a capture.

use super::values::Expected;
use std::ffi::OsStr;
use std::fmt;

/// With neither, no key does anything. One chord for both starts and stops by turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keys {
    pub start: Option<Chord>,
    pub stop: Option<Chord>,
}

/// A key, with exactly these modifiers held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chord {
    pub modifiers: Modifiers,
    pub key: Key,
}

/// This says whether each [`Modifier`] is held, by its number.
pub type Modifiers = [bool; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    Ctrl,
    Alt,
    Shift,
    Super,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// This goes from 1 to 24.
    Function(u8),
    /// This is a digit or a capital letter, in ASCII.
    Character(u8),
    Insert,
    Delete,
    Home,
    End,
    PageUp,
    PageDown,
    Pause,
    ScrollLock,
}

impl Keys {
    pub fn parse(text: &OsStr) -> Result<Self, Expected> {
        let text = text
            .to_string_lossy()
            .to_lowercase()
            .replace([' ', '_'], "");
        let chords = match Vec::from_iter(text.split(','))[..] {
            ["none" | "off"] => return Ok(Self::default()),
            [both] => Chord::parse(both).zip(Chord::parse(both)),
            [start, stop] => Chord::parse(start).zip(Chord::parse(stop)),
            _ => None,
        };
        let keys = chords.map(|(start, stop)| Self {
            start: Some(start),
            stop: Some(stop),
        });
        keys.ok_or_else(|| {
            "one or two keys such as Ctrl+F5,Ctrl+F6, or none. The keys are F1 to F24, letters, digits, Insert, Delete, \
             Home, End, PageUp, PageDown, Pause and ScrollLock, with any of Ctrl, Alt, Shift and Super".into()
        })
    }
}

impl Chord {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(['+', '-']);
        let key = Key::parse(parts.next_back()?)?;
        let mut modifiers = Modifiers::default();
        for part in parts {
            let modifier = match part {
                "ctrl" | "control" => Modifier::Ctrl,
                "alt" => Modifier::Alt,
                "shift" => Modifier::Shift,
                "super" | "win" => Modifier::Super,
                _ => return None,
            };
            modifiers[modifier as usize] = true;
        }
        Some(Self { modifiers, key })
    }
}

impl Key {
    fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "insert" | "ins" => Self::Insert,
            "delete" | "del" => Self::Delete,
            "home" => Self::Home,
            "end" => Self::End,
            "pageup" | "pgup" => Self::PageUp,
            "pagedown" | "pgdn" => Self::PageDown,
            "pause" => Self::Pause,
            "scrolllock" => Self::ScrollLock,
            _ => match *text.as_bytes() {
                [only] if only.is_ascii_alphanumeric() => {
                    Self::Character(only.to_ascii_uppercase())
                }
                _ => {
                    let number = text.strip_prefix('f')?.parse().ok();
                    Self::Function(number.filter(|it| (1..=24).contains(it))?)
                }
            },
        })
    }
}

impl fmt::Display for Chord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for modifier in [
            Modifier::Ctrl,
            Modifier::Alt,
            Modifier::Shift,
            Modifier::Super,
        ] {
            if self.modifiers[modifier as usize] {
                write!(out, "{modifier:?}+")?;
            }
        }
        match self.key {
            Key::Function(number) => write!(out, "F{number}"),
            Key::Character(code) => write!(out, "{}", char::from(code)),
            named => write!(out, "{named:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_as_people_type_them() {
        let shown = |text: &str| {
            let keys = Keys::parse(text.as_ref()).ok()?;
            Some(
                Vec::from_iter(
                    [keys.start, keys.stop]
                        .iter()
                        .flatten()
                        .map(Chord::to_string),
                )
                .join(","),
            )
        };
        for (typed, expected) in [
            ("f9, F10", "F9,F10"),
            (
                " shift + control + Page Up ,Alt-f",
                "Ctrl+Shift+PageUp,Alt+F",
            ),
            ("Scroll_Lock", "ScrollLock,ScrollLock"),
            ("None", ""),
        ] {
            assert_eq!(shown(typed).as_deref(), Some(expected));
        }
        for typed in ["F0", "F25", "F9,", "F9,F10,F11", "Ctrl", "Hyper+F9", "é"] {
            assert_eq!(shown(typed), None, "{typed}");
        }
    }
}

//! Turns a keyboard's raw presses and releases into chords.

use std::collections::BTreeMap;
use tickline_control::settings::{Chord, Key, Modifier, Modifiers};

#[derive(Clone, Copy)]
pub enum Meaning {
    Key(Key),
    Modifier(Modifier),
}

/// The keys that are down, by the system's codes.
#[derive(Default)]
pub struct Keyboard(BTreeMap<u32, Meaning>);

impl Keyboard {
    /// A key that repeats because it is held gives no further chord.
    pub fn press(&mut self, code: u32, meaning: Meaning) -> Option<Chord> {
        let (None, Meaning::Key(key)) = (self.0.insert(code, meaning), meaning) else {
            return None;
        };
        let mut modifiers = Modifiers::default();
        for held in self.0.values() {
            if let Meaning::Modifier(modifier) = *held {
                modifiers[modifier as usize] = true;
            }
        }
        Some(Chord { modifiers, key })
    }

    pub fn release(&mut self, code: u32) {
        self.0.remove(&code);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_modifier_makes_another_chord_until_both_its_keys_are_up() {
        let mut keyboard = Keyboard::default();
        let f9 = Meaning::Key(Key::Function(9));
        let tap = |keyboard: &mut Keyboard| {
            let chords = [keyboard.press(9, f9), keyboard.press(9, f9)];
            keyboard.release(9);
            Vec::from_iter(chords.iter().flatten().map(Chord::to_string))
        };
        for code in [1, 2] {
            assert_eq!(
                keyboard.press(code, Meaning::Modifier(Modifier::Shift)),
                None
            );
        }
        keyboard.release(1);
        assert_eq!(tap(&mut keyboard), ["Shift+F9"]);
        keyboard.release(2);
        assert_eq!(tap(&mut keyboard), ["F9"]);
    }
}

//! Numbers distinct texts in the order of their first use.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Dictionary {
    entries: Vec<Entry>,
    numbers: FxHashMap<Box<str>, usize>,
    latest: usize,
}

struct Entry {
    text: Box<str>,
    /// This was asked for after it last time. Spans repeat themselves, so that spares most look-ups.
    successor: usize,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn text(&self, number: usize) -> &str {
        &self.entries[number].text
    }

    #[inline]
    pub fn find(&mut self, text: &str) -> Option<usize> {
        let guess = self.entries.get(self.latest)?.successor;
        if self.text(guess) == text {
            self.latest = guess;
        } else {
            self.move_to(*self.numbers.get(text)?);
        }
        Some(self.latest)
    }

    /// The text must be new.
    pub fn add(&mut self, text: &str) -> usize {
        let number = self.len();
        self.entries.push(Entry {
            text: text.into(),
            successor: number,
        });
        self.numbers.insert(text.into(), number);
        self.move_to(number);
        number
    }

    fn move_to(&mut self, number: usize) {
        self.entries[self.latest].successor = number;
        self.latest = number;
    }
}

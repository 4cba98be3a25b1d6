//! Numbers, text and lists inside a record.

use super::Malformed;
use std::sync::Arc;

const OUT_OF_RANGE: Malformed = Malformed("a number is out of range");
const CUT_SHORT: Malformed = Malformed("a record ends too early");
/// This bound on a host time lets arithmetic on times go unchecked.
pub const LATEST_NS: u64 = (1 << 62) - 1;

#[inline]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

pub trait Put {
    fn number(&mut self, value: impl Into<u64>);
    fn bytes(&mut self, bytes: &[u8]);

    /// Stores `value` as its distance from `base`.
    #[inline]
    fn difference(&mut self, value: u64, base: u64) {
        self.number(zigzag(value.wrapping_sub(base) as i64));
    }

    /// No value of the enums that a capture holds is negative.
    #[inline]
    fn enumerant(&mut self, value: i32) {
        self.number(value.cast_unsigned());
    }

    /// Stores one more than the value, or 0.
    #[inline]
    fn optional_number(&mut self, value: Option<impl Into<u64>>) {
        self.number(value.map_or(0, |it| it.into().saturating_add(1)));
    }

    fn optional_text(&mut self, text: &Option<Arc<str>>) {
        self.bytes(text.as_deref().unwrap_or_default().as_bytes());
    }

    fn list<T>(&mut self, items: &[T], mut put: impl FnMut(&mut Self, &T)) {
        self.number(items.len() as u64);
        for item in items.iter() {
            put(self, item);
        }
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn number(&mut self, value: impl Into<u64>) {
        for_each_byte(value.into(), |byte| self.push(byte));
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

pub const LONGEST_NUMBER: usize = 10;

/// Gathers a few numbers on the stack. Its length stays in a register, while a vector's is stored
/// after every byte.
pub struct Burst<const BYTES: usize> {
    bytes: [u8; BYTES],
    length: usize,
}

impl<const BYTES: usize> Default for Burst<BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const BYTES: usize> Burst<BYTES> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            bytes: [0; BYTES],
            length: 0,
        }
    }

    #[inline(always)]
    pub fn number(&mut self, value: impl Into<u64>) {
        for_each_byte(value.into(), |byte| {
            (self.bytes[self.length], self.length) = (byte, self.length + 1)
        });
    }

    #[inline(always)]
    pub fn move_to(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.bytes[..std::mem::take(&mut self.length)]);
    }
}

#[inline(always)]
fn for_each_byte(mut value: u64, mut put: impl FnMut(u8)) {
    while value >= 0x80 {
        put(value as u8 | 0x80);
        value >>= 7;
    }
    put(value as u8);
}

/// The unread rest of a record.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64, Malformed> {
        let (value, rest) = match *self.0 {
            [low @ ..0x80, ref rest @ ..] => (low.into(), rest),
            [low, high @ ..0x80, ref rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(high) << 7, rest)
            }
            _ => Self::long_number(self.0).ok_or(CUT_SHORT)?,
        };
        self.0 = rest;
        Ok(value)
    }

    /// This is for a column that has nothing but numbers.
    pub fn numbers_left(&self) -> usize {
        self.0.iter().filter(|&&byte| byte < 0x80).count()
    }

    /// Reads all the rest.
    pub fn json<T: serde::de::DeserializeOwned>(self) -> Result<T, Malformed> {
        serde_json::from_slice(self.0)
            .map_err(|_| Malformed("a description is not the JSON that it should be"))
    }

    /// Returns it with the bytes after it. It takes no cursor, so that the caller's can stay in registers.
    fn long_number(bytes: &[u8]) -> Option<(u64, &[u8])> {
        let mut value = 0;
        for (index, &byte) in bytes.iter().take(LONGEST_NUMBER).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Some((value, &bytes[index + 1..]));
            }
        }
        None
    }

    #[inline(always)]
    pub fn narrow<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        self.number()?.try_into().map_err(|_| OUT_OF_RANGE)
    }

    pub fn enumerant(&mut self) -> Result<i32, Malformed> {
        self.narrow().map(u32::cast_signed)
    }

    pub fn optional_number<T: TryFrom<u64>>(&mut self) -> Result<Option<T>, Malformed> {
        let value = self.number()?.checked_sub(1);
        value.map(T::try_from).transpose().map_err(|_| OUT_OF_RANGE)
    }

    #[inline]
    pub fn difference(&mut self, base: u64) -> Result<u64, Malformed> {
        Ok(base.wrapping_add(unzigzag(self.number()?) as u64))
    }

    /// A host time stored as a difference.
    #[inline]
    pub fn time(&mut self, base: u64) -> Result<u64, Malformed> {
        Some(self.difference(base)?)
            .filter(|&ns| ns <= LATEST_NS)
            .ok_or(Malformed("a time is out of range"))
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = self.narrow()?;
        let (bytes, rest) = self.0.split_at_checked(length).ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(bytes)
    }

    pub fn text(&mut self) -> Result<Arc<str>, Malformed> {
        Ok(String::from_utf8_lossy(self.bytes()?).into())
    }

    #[inline]
    pub fn optional_text(&mut self) -> Result<Option<Arc<str>>, Malformed> {
        let bytes = self.bytes()?;
        Ok((!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into()))
    }

    /// An item takes a byte at least, so the bytes that are really there bound what the claimed
    /// count can allocate.
    pub fn list<T>(
        &mut self,
        most: usize,
        mut item: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        let count: usize = self.narrow()?;
        if count > most {
            return Err(Malformed("a list is too long"));
        }
        let mut items = Vec::with_capacity(count.min(self.0.len()));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

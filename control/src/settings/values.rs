//! Reads values as people type them.

use super::{Counting, Threshold};
use crate::seccomp::CallSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Completes "…but must be".
pub type Expected = String;

/// This stands for frame 0.
pub const START_UP: &str = "start-up";

/// A capture's opening and closing records need room whatever else it holds.
const SMALLEST_SIZE_LIMIT: u64 = 16 << 10;
/// Keeps sums of times within 64 bits of nanoseconds.
const LONGEST_TIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

fn word(text: &OsStr) -> String {
    text.to_string_lossy().trim().to_lowercase()
}

pub fn text(text: &OsStr) -> Result<String, Expected> {
    Ok(text.to_string_lossy().into())
}

pub fn calls(text: &OsStr) -> Result<CallSet, Expected> {
    word(text).parse()
}

pub fn path(text: &OsStr) -> Result<PathBuf, Expected> {
    Ok(text.into())
}

/// People paste the whole path as often as the name, and under Wine that is a Windows path.
pub fn program_name(text: &OsStr) -> Result<OsString, Expected> {
    let path = text.to_string_lossy().trim().replace('\\', "/");
    Path::new(&path)
        .file_name()
        .map(OsString::from)
        .ok_or_else(|| "a program's name".into())
}

pub fn switch(text: &OsStr) -> Result<bool, Expected> {
    match word(text).as_str() {
        "1" | "true" | "on" | "yes" => Ok(true),
        "0" | "false" | "off" | "no" => Ok(false),
        _ => Err("1, true, on or yes, or 0, false, off or no".into()),
    }
}

/// "0" is off, as for any switch, so frame 0 has a word of its own.
pub fn first_frame(text: &OsStr) -> Result<Option<u64>, Expected> {
    match switch(text) {
        Ok(is_on) => Ok(is_on.then_some(1)),
        Err(_) if word(text) == START_UP => Ok(Some(0)),
        Err(_) => word(text)
            .parse()
            .map(Some)
            .map_err(|_| format!("a frame's number, {START_UP}, on or off")),
    }
}

pub fn counting(text: &OsStr) -> Result<Option<Counting>, Expected> {
    match switch(text) {
        Ok(is_on) => Ok(is_on.then_some(Counting::Some)),
        Err(_) if word(text) == "all" => Ok(Some(Counting::All)),
        Err(_) => Err("all, on or off".into()),
    }
}

pub fn choice<T: Copy>(text: &OsStr, names: &[&str], choices: &[T]) -> Result<T, Expected> {
    let position = names.iter().position(|&name| name == word(text));
    position
        .map(|position| choices[position])
        .ok_or_else(|| format!("one of {}", names.join(", ")))
}

pub fn count(text: &OsStr) -> Result<u64, Expected> {
    word(text)
        .parse()
        .ok()
        .filter(|&count| count > 0)
        .ok_or_else(|| "a whole number above 0, in digits alone".into())
}

/// A bare number is percent too.
pub fn percent(text: &OsStr) -> Result<f64, Expected> {
    let text = word(text);
    let number = text
        .strip_suffix('%')
        .unwrap_or(&text)
        .trim_end()
        .parse()
        .ok();
    number
        .filter(|&percent| percent > 0.0 && percent <= 100.0)
        .ok_or_else(|| "a share above 0 and up to 100%, such as 2% or 0.5%".into())
}

/// A bare number is seconds.
pub fn time(text: &OsStr) -> Result<Duration, Expected> {
    let text = with_leading_zeros(&word(text));
    // The library would read "1 30s" as 130 s.
    let words = Vec::from_iter(text.split_whitespace());
    let splits_a_number = words
        .windows(2)
        .any(|pair| pair[0].ends_with(char::is_numeric) && pair[1].starts_with(char::is_numeric));
    let time = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text)
            .ok()
            .filter(|_| !splits_a_number),
    };
    time.filter(|&time| time < LONGEST_TIME)
        .ok_or_else(|| "a time such as 1.5, 30s, 250ms or 2min".into())
}

/// People leave out the zero of "0.5s", but the library needs it.
fn with_leading_zeros(text: &str) -> String {
    let mut result = String::new();
    for character in text.chars() {
        if character == '.' && !result.ends_with(char::is_numeric) {
            result.push('0');
        }
        result.push(character);
    }
    result
}

pub fn positive_time(text: &OsStr) -> Result<Duration, Expected> {
    Some(time(text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "a time above 0".into())
}

/// A bare number is refused, since 3 could be seconds, milliseconds or a factor.
pub fn threshold(text: &OsStr) -> Result<Threshold, Expected> {
    let typed = word(text);
    let threshold = match typed.strip_suffix(['x', '×']) {
        Some(factor) => {
            let factor = factor.trim_end().parse().ok();
            factor
                .filter(|&it: &f64| it > 1.0 && it.is_finite())
                .map(Threshold::Factor)
        }
        None if typed.parse::<f64>().is_ok() => None,
        None => positive_time(text).ok().map(Threshold::Time),
    };
    threshold
        .ok_or_else(|| "a time with its unit, such as 50ms, or a factor above 1, such as 3x".into())
}

pub fn size(text: &OsStr) -> Result<u64, Expected> {
    word(text)
        .parse()
        .map(|size: bytesize::ByteSize| size.as_u64())
        .map_err(|_| "a size such as 512MiB or 2 GB".into())
}

pub fn size_limit(text: &OsStr) -> Result<u64, Expected> {
    Some(size(text)?)
        .filter(|&size| size >= SMALLEST_SIZE_LIMIT)
        .ok_or_else(|| "at least 16KiB".into())
}

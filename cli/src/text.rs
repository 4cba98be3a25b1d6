//! Numbers and foreign text, for a terminal.

use std::io::Write;

pub use tickline_analysis::units::{count, counted, duration, percent};

/// Writes one line to standard error.
pub fn say(message: &str) {
    let _ = writeln!(std::io::stderr(), "tickline: {}", inert(message));
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}

/// Spells out whatever could move the cursor, change colours or reorder the line.
pub fn inert(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                result.extend(character.escape_unicode())
            }
            _ if character.is_control() => result.extend(character.escape_default()),
            _ => result.push(character),
        }
    }
    result
}

pub fn bytes(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_spelt_out_and_scripts_are_kept() {
        assert_eq!(
            inert("a\x1b[2J\n\u{9b}\u{202e}影 \"é\""),
            "a\\u{1b}[2J\\n\\u{9b}\\u{202e}影 \"é\""
        );
    }
}

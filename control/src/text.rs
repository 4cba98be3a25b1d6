//! Foreign text, for the messages and the file names of both the layer and the tool.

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

/// Returns a program's name in a form that leaves room for more in a file's name, and that is safe
/// to list.
pub fn as_part_of_file_name(program: &str) -> String {
    const LONGEST_BYTES: usize = 100;
    program[..program.floor_char_boundary(LONGEST_BYTES)].replace(char::is_control, "_")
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

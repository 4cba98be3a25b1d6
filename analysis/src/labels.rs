//! Tells the counters in a label from its words.

/// Puts `#` for each counter, so that "Frame 1" and "Frame 2" read the same. The digit of "3D" is
/// none.
pub fn without_counters(name: &str) -> String {
    replace_numbers(name, |digits, rest| {
        digits.len() == 1 && rest.starts_with('D')
    })
}

pub fn without_numbers(name: &str) -> String {
    replace_numbers(name, |_, _| false)
}

/// `is_kept` gets a number's digits and the character after them.
fn replace_numbers(name: &str, is_kept: impl Fn(&str, &str) -> bool) -> String {
    let runs = name.split_inclusive(|c: char| !c.is_ascii_digit());
    runs.flat_map(|run| {
        let (digits, rest) = run.split_at(run.bytes().take_while(u8::is_ascii_digit).count());
        let stays = digits.is_empty() || is_kept(digits, rest);
        [if stays { digits } else { "#" }, rest]
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dimension_is_no_counter() {
        for (label, expected) in [
            ("Render 3D Pass (L17)", "Render 3D Pass (L#)"),
            ("Texture2DArray 12", "Texture2DArray #"),
            ("12Draws é4", "#Draws é#"),
        ] {
            assert_eq!(without_counters(label), expected);
        }
        assert_eq!(without_numbers("3D 4"), "#D #");
    }
}

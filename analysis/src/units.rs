//! Numbers as people read them.

/// To three significant digits.
pub fn duration(ns: u64) -> String {
    let ns = ns as f64;
    let (scale, unit) = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|(scale, _)| ns >= scale * 0.9995)
        .unwrap_or((1.0, "ns"));
    let value = ns / scale;
    let decimals = if scale == 1.0 || value >= 99.95 {
        0
    } else if value >= 9.995 {
        1
    } else {
        2
    };
    format!("{} {unit}", fixed(value, decimals))
}

/// Rounds a half up, as the page's script does.
fn fixed(value: f64, decimals: u8) -> String {
    let scale = 10f64.powi(decimals.into());
    format!("{:.*}", decimals.into(), (value * scale).round() / scale)
}

/// A real GPU runs thousands of invocations side by side, so each may account for far less than a
/// nanosecond.
pub fn short_duration(ns: f64) -> String {
    match ns {
        ..1.0 => format!("{} ps", fixed(ns * 1e3, 1)),
        ..100.0 => format!("{} ns", fixed(ns, 1)),
        _ => duration(ns.round() as u64),
    }
}

/// For a count that need not be whole, such as the calls in a frame.
pub fn rate(value: f64) -> String {
    match value {
        _ if value >= 100.0 || value.fract() == 0.0 => count(value.round() as u64),
        ..0.01 => "<0.01".into(),
        ..1.0 => fixed(value, 2),
        _ => fixed(value, 1),
    }
}

pub fn frame_rate(per_second: f64) -> String {
    if per_second < 99.95 {
        fixed(per_second, 1)
    } else {
        count(per_second.round() as u64)
    }
}

/// Of a fraction, to a tenth of a percent.
pub fn share(fraction: f64) -> String {
    format!("{}%", fixed(100.0 * fraction, 1))
}

pub fn bytes(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// Gives three significant digits and a decimal prefix, as in "1.25 GFLOP" or "80.0 M".
pub fn scaled(value: f64, unit: &str) -> String {
    let prefixes = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let text = match prefixes
        .into_iter()
        .find(|(scale, _)| value >= scale * 0.9995)
    {
        Some((scale, prefix)) => {
            let value = value / scale;
            let decimals = u8::from(value < 99.95) + u8::from(value < 9.995);
            format!("{} {prefix}{unit}", fixed(value, decimals))
        }
        None => format!("{} {unit}", rate(value)),
    };
    text.trim_end().into()
}

/// With thousands set apart.
pub fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}

/// As in "1 frame" and "2 frames".
pub fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// Lists the first three, and counts the rest.
pub fn first_few(names: impl ExactSizeIterator<Item: AsRef<str>>) -> String {
    const SHOWN: usize = 3;
    let rest = names.len().saturating_sub(SHOWN);
    let shown = Vec::from_iter(names.take(SHOWN).map(|name| name.as_ref().to_owned())).join(", ");
    match rest {
        0 => shown,
        rest => format!("{shown} and {} more", count(rest as u64)),
    }
}

/// Cuts each long hash in a title to its first digits, as translation layers name shaders by those.
pub fn abridged(title: &str) -> String {
    const SHORTEST_CUT: usize = 20;
    const KEPT: usize = 8;
    let mut result = String::new();
    for piece in title.split_inclusive(|it: char| !it.is_ascii_hexdigit()) {
        let digits = piece.bytes().take_while(u8::is_ascii_hexdigit).count();
        if digits < SHORTEST_CUT {
            result += piece;
        } else {
            result.extend([&piece[..KEPT], "…", &piece[digits..]]);
        }
    }
    result
}

/// Of a fraction, to a whole percent.
pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

/// 0 where there is no whole.
pub fn fraction(part: u64, whole: u64) -> f64 {
    if whole == 0 {
        0.0
    } else {
        part as f64 / whole as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits_across_units() {
        let texts = [
            0,
            999,
            1_000,
            9_996,
            999_499,
            999_500,
            16_666_667,
            125_000_000_000,
        ]
        .map(duration);
        assert_eq!(
            texts,
            [
                "0 ns", "999 ns", "1.00 µs", "10.0 µs", "999 µs", "1.00 ms", "16.7 ms", "125 s"
            ]
        );
    }

    #[test]
    fn only_long_hashes_are_abridged() {
        let hash = "0123456789abcdef".repeat(2);
        assert_eq!(
            abridged(&format!("VS_{hash} + é{hash}")),
            "VS_01234567… + é01234567…"
        );
        assert_eq!(
            abridged("blur (0123456789abcdef)"),
            "blur (0123456789abcdef)"
        );
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!(
            [7, 1_000, 12_003_040].map(count),
            ["7", "1,000", "12,003,040"]
        );
    }
}

//! Progress bars. They show only on a terminal, and leave nothing behind.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Less is read before anybody would look for a bar.
const FEWEST_BYTES: u64 = 4 << 20;

pub fn of_bytes(length: u64) -> ProgressBar {
    if length < FEWEST_BYTES {
        return ProgressBar::hidden();
    }
    bar(
        length,
        "reading {wide_bar} {binary_bytes} of {binary_total_bytes}, {eta} left",
    )
}

pub fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::new(length)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

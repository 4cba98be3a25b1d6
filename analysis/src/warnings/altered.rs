//! Says that a capture is not of the program as it was built.

use crate::report::Report;
use crate::units::first_few;

pub fn warning(report: &Report) -> Option<String> {
    let asked = &report.settings.replace;
    if asked.is_empty() {
        return None;
    }
    let altered = Vec::from_iter(
        report
            .pipelines
            .iter()
            .filter(|it| it.is_altered())
            .map(|it| format!("\"{}\"", it.short_title())),
    );
    Some(match altered[..] {
        [] => format!(
            "--replace named {}, but no pipeline here has a replaced shader.",
            first_few(asked.iter())
        ),
        _ => format!(
            "The program was altered: --replace changed a shader of {}.",
            first_few(altered.iter())
        ),
    })
}

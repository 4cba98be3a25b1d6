//! Finds the pipeline that the user means.

use anyhow::{Result, bail, ensure};
use tickline_analysis::report::{PipelineReport, Report};
use tickline_analysis::units::first_few;
use tickline_capture::model::{Level, short_id};

/// The closest kind of match decides, so that a whole title wins over a longer one that starts with
/// it.
pub fn choose<'a>(report: &'a Report, typed: &str) -> Result<&'a PipelineReport> {
    ensure!(
        !report.pipelines.is_empty(),
        "the capture has no pipelines: {}",
        match report.settings.level {
            Level::Timing => "--level timing leaves them out",
            _ => "it has no draw or dispatch",
        }
    );
    let typed = typed.trim();
    let loose = typed.trim_matches(['"', '“', '”']).to_lowercase();
    ensure!(!loose.is_empty(), "name a pipeline, by its id or its title");
    let tests: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == typed,
        &|name| name.to_lowercase() == loose,
        &|name| name.starts_with(typed),
        &|name| starts_as_shown(&name.to_lowercase(), &loose),
    ];
    for test in tests {
        let is_meant =
            |it: &&PipelineReport| [&it.id, &it.title, &it.name].iter().any(|it| test(it));
        match Vec::from_iter(report.pipelines.iter().filter(is_meant))[..] {
            [] => {}
            [only] => return Ok(only),
            ref several => bail!(
                "\"{typed}\" fits {} pipelines; give one's id: {}",
                several.len(),
                listed(several.iter().copied())
            ),
        }
    }
    bail!(
        "no pipeline's id or title starts with \"{typed}\". The capture has {}",
        listed(report.pipelines.iter())
    )
}

/// A table shows an ellipsis where it has left part of a title out.
fn starts_as_shown(name: &str, shown: &str) -> bool {
    let mut pieces = shown.split('…');
    let rest = pieces.next().and_then(|first| name.strip_prefix(first));
    let rest = rest.and_then(|rest| pieces.try_fold(rest, |rest, it| Some(rest.split_once(it)?.1)));
    rest.is_some()
}

fn listed<'a>(pipelines: impl ExactSizeIterator<Item = &'a PipelineReport>) -> String {
    first_few(pipelines.map(|it| format!("{} \"{}\"", short_id(&it.id), it.short_title())))
}

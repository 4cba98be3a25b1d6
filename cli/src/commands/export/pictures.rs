//! `tickline export --pictures`.

use crate::capture_file::CaptureFile;
use crate::output::new_file::NewFile;
use crate::output::text::{self, counted};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use tickline_analysis::report::PictureReport;

const LONGEST_NAME: usize = 120;

pub fn write(path: &Path, folder: &Path) -> Result<()> {
    let capture = CaptureFile::open(path)?;
    capture.ensure_is_file("--pictures")?;
    let index = capture.index()?;
    let pictures = &index.report.pictures;
    ensure!(
        !pictures.is_empty(),
        "{} has no pictures: `tickline run --pictures` takes them",
        path.display()
    );
    let mut files = Vec::new();
    for (number, report) in (1..).zip(pictures) {
        match capture.picture(&index, &report.picture)? {
            Some(png) => files.push((folder.join(file_name(number, report)), png)),
            None => {
                let what = [report.title.as_str(), &report.target()].join(" ");
                let lack = report.lack().unwrap_or("its texels are not in the capture");
                text::say(&format!(
                    "no picture of {}, because {lack}",
                    what.trim_end()
                ));
            }
        }
    }
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    // A name that is taken is found before any file is written.
    for (path, _) in &files {
        NewFile::create(path)?;
    }
    for (path, png) in &files {
        NewFile::create(path)?.keep_with(png)?;
    }
    let written = counted(files.len() as u64, "picture", "pictures");
    text::say(&format!("wrote {written} to {}", folder.display()));
    Ok(())
}

/// The words come from the profiled program, so only their plain letters and digits are kept.
fn file_name(number: usize, report: &PictureReport) -> String {
    let text = format!("{} {}", report.title, report.target());
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let mut name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    name.truncate(LONGEST_NAME);
    format!("{number:03}-{name}.png")
}

//! Writes one zip with all that a driver's maintainer needs to act on a comparison.

use super::variants::Variant;
use crate::capture_file::{CaptureFile, cannot_read};
use crate::commands::compare::{self, runs::ROUNDS_FILE, runs::run_stem};
use crate::output::markdown::literal;
use crate::output::new_file::NewFile;
use crate::output::text::{self, counted, inert};
use crate::{platform, shader_sheet};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use tickline_analysis::compare::{Comparison, Match, Side, Verdict};
use tickline_analysis::report::By;
use tickline_capture::model::short_id;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const MOST_PIPELINES: usize = 50;
const LINES_OF_CONTEXT: usize = 3;

pub struct Bundle<'a> {
    pub command: &'a [OsString],
    pub variants: &'a [Variant],
    pub sides: &'a [Side],
    pub comparisons: &'a [Comparison],
    pub folder: &'a Path,
    pub is_anonymous: bool,
}

type Files = Vec<(String, Vec<u8>)>;

impl Bundle<'_> {
    pub fn write(&self, path: &Path) -> Result<()> {
        let (tables, page) = compare::documents(self.comparisons)?;
        let mut files: Files = vec![
            ("comparison.html".into(), page.into()),
            (
                "comparison.json".into(),
                serde_json::to_vec_pretty(self.comparisons)?,
            ),
        ];
        let mut pipelines = 0;
        let mut changed = 0;
        for comparison in self.comparisons {
            let leading = most_of_the_change(comparison);
            let all = comparison
                .pipelines
                .iter()
                .enumerate()
                .filter(|&(at, it)| at < leading || has_changed(it))
                .map(|it| it.1);
            changed += all.clone().count() as u64;
            for matched in all.take(MOST_PIPELINES) {
                files.extend(self.files_of(comparison, matched)?);
                pipelines += 1;
            }
        }
        // With these, `compare` on the unpacked captures comes to the same verdicts.
        for side in self.sides {
            let name = format!("captures/{}/{ROUNDS_FILE}", side.name);
            files.push((name, serde_json::to_vec(&side.rounds)?));
            for (name, capture) in self
                .captures_of(side)
                .into_iter()
                .filter(|_| !self.is_anonymous)
            {
                let log = capture.with_extension("log");
                files.push((
                    name.replace(".tkl", ".log")
                        .replacen("captures/", "logs/", 1),
                    std::fs::read(&log).with_context(|| cannot_read(&log))?,
                ));
            }
        }
        let cut = if pipelines < changed {
            format!("{pipelines} of the ")
        } else {
            String::new()
        };
        let captures = Vec::from_iter(self.sides.iter().flat_map(|side| self.captures_of(side)));
        let names = files
            .iter()
            .map(|(name, _)| name)
            .chain(captures.iter().map(|(name, _)| name));
        let listing = String::from_iter(names.map(|name| format!("- {}\n", literal(name))));
        let holds = format!(
            "{}, the comparison, the machine's CPU and kernel, and {} of {cut}{}",
            counted(captures.len() as u64, "capture", "captures"),
            if self.is_anonymous {
                "the state"
            } else {
                "the command, the variants' variables, the runs' output, and the code, state, sizes, push constants and disassembly"
            },
            counted(changed, "changed pipeline", "changed pipelines")
        );
        let also = if self.is_anonymous {
            ""
        } else {
            " The captures have the SPIR-V of every pipeline that ran."
        };
        let summary = format!(
            "{}\n{tables}\n### What this holds\n\nIt holds {holds}.{also}\n\n{listing}",
            self.set_up()
        );
        files.insert(0, ("summary.md".into(), summary.into()));

        let new = NewFile::create(path)?;
        let write = || -> Result<()> {
            let mut zip = ZipWriter::new(new.file.as_file());
            let options = SimpleFileOptions::default();
            for (name, bytes) in &files {
                zip.start_file(name, options)?;
                zip.write_all(bytes)?;
            }
            for (name, capture) in &captures {
                zip.start_file(
                    name,
                    options.large_file(capture.metadata()?.len() >= u32::MAX.into()),
                )?;
                std::io::copy(&mut std::fs::File::open(capture)?, &mut zip)?;
            }
            Ok(zip.finish().map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        new.keep()?;
        text::say(&format!(
            "{} holds {holds}.{also} Its summary.md lists each file",
            path.display()
        ));
        Ok(())
    }

    /// Returns each file's name in the zip, and its path.
    fn captures_of(&self, side: &Side) -> Vec<(String, PathBuf)> {
        let rounds = side.rounds.iter().flat_map(|it| &it.numbers);
        let with_path = |name: String| {
            (
                format!("captures/{}/{name}", side.name),
                self.folder.join(&side.name).join(name),
            )
        };
        rounds
            .map(|&round| with_path(format!("{}.tkl", run_stem(round))))
            .collect()
    }

    fn set_up(&self) -> String {
        let mut facts = vec![format!("Tickline {}", env!("CARGO_PKG_VERSION"))];
        facts.extend(
            platform::describe_machine()
                .into_iter()
                .map(|(what, value)| format!("{what}: {}", value.as_deref().unwrap_or("unknown"))),
        );
        if !self.is_anonymous {
            let quoted = |word: &OsString| {
                Some(word.to_string_lossy())
                    .filter(|it| !it.contains(' '))
                    .map_or_else(|| format!("{word:?}"), Into::into)
            };
            facts.push(format!(
                "Command: {}",
                Vec::from_iter(self.command.iter().map(quoted)).join(" ")
            ));
            let variables = self
                .variants
                .iter()
                .flat_map(|variant| variant.variables.iter().map(move |it| (&variant.name, it)));
            facts.extend(
                variables.map(|(name, (variable, value))| format!("In {name}: {variable}={value}")),
            );
            let with_arguments = self.variants.iter().filter(|it| !it.arguments.is_empty());
            facts.extend(
                with_arguments
                    .map(|it| format!("In {}: the arguments {:?}", it.name, it.arguments)),
            );
        }
        format!(
            "### The set-up\n\n{}",
            String::from_iter(facts.iter().map(|fact| format!("- {}\n", literal(fact))))
        )
    }

    /// Each side's files come from the first of its runs that has the pipeline.
    fn files_of(&self, comparison: &Comparison, matched: &Match) -> Result<Files> {
        let id = matched.id.as_deref().unwrap_or_default();
        let folder = format!(
            "pipelines/{}/{}",
            comparison.new.name,
            short_id(id).replace(|it: char| !it.is_ascii_alphanumeric(), "_")
        );
        let mut files = Files::new();
        let mut texts = Vec::new();
        for (which, name, id) in [
            ("old", &comparison.old.name, &matched.id),
            ("new", &comparison.new.name, &matched.new_id),
        ] {
            let side = self
                .sides
                .iter()
                .find(|side| side.name == *name)
                .context("a side is missing")?;
            let run = side
                .runs
                .iter()
                .position(|run| run.pipelines.iter().any(|it| Some(&it.id) == id.as_ref()));
            let path = &self.captures_of(side)[run.context("a pipeline is missing")?].1;
            let evidence = shader_sheet::evidence(
                &CaptureFile::open(path)?,
                id.as_deref().unwrap_or_default(),
            )?;
            files.push((
                format!("{folder}/{which}/pipeline.txt"),
                format!("{}\n\n{}", inert(&matched.title), evidence.sheet).into(),
            ));
            files.extend(
                evidence
                    .modules
                    .into_iter()
                    .map(|(name, bytes)| (format!("{folder}/{which}/{name}"), bytes)),
            );
            let warm_up = self
                .folder
                .join(&side.name)
                .join("not-compared/warm-up.tkl");
            let sizes = sizes_of(
                if warm_up.exists() { &warm_up } else { path },
                id.as_deref().unwrap_or_default(),
            )?;
            texts.push([evidence.figures, evidence.disassembly, sizes]);
        }
        for (at, name) in ["figures", "disassembly", "dispatches"]
            .into_iter()
            .enumerate()
        {
            let [old, new] = [&texts[0][at], &texts[1][at]];
            let present = [("old", old), ("new", new)]
                .into_iter()
                .filter(|(_, text)| !text.is_empty());
            files.extend(present.map(|(which, text)| {
                (format!("{folder}/{which}/{name}.txt"), text.clone().into())
            }));
            if old != new && !old.is_empty() && !new.is_empty() {
                let difference = diffy::DiffOptions::new()
                    .set_context_len(LINES_OF_CONTEXT)
                    .set_original_filename(comparison.old.name.clone())
                    .set_modified_filename(comparison.new.name.clone())
                    .create_patch(old, new)
                    .to_string();
                files.push((format!("{folder}/{name}.diff"), difference.into()));
            }
        }
        Ok(files)
    }
}

fn has_changed(matched: &Match) -> bool {
    matches!(matched.change.verdict, Verdict::Slower | Verdict::Faster)
        || matched.shader_statistics.iter().any(|it| it.has_changed())
}

/// Returns how many pipelines it takes, from the greatest effect on, to make up most of a change in the frame.
fn most_of_the_change(comparison: &Comparison) -> usize {
    const MOST: f64 = 0.8;
    let effects = || {
        comparison
            .pipelines
            .iter()
            .map(|it| it.change.effect_ns.unwrap_or(0).abs() as f64)
    };
    let has_moved = comparison
        .frame
        .ratio
        .is_some_and(|it| (it - 1.0).abs() > comparison.margin)
        || comparison.frame.verdict.is_change();
    let mut wanted = if has_moved {
        MOST * effects().sum::<f64>()
    } else {
        0.0
    };
    effects()
        .take_while(|effect| {
            wanted -= effect;
            wanted + effect > 0.0
        })
        .count()
}

/// Returns a line for each size of a kernel, with any push constants that the capture has.
fn sizes_of(capture: &Path, id: &str) -> Result<String> {
    let report = CaptureFile::open(capture)?
        .grouped_by(By::Size)
        .index()?
        .report;
    let rows = report
        .pipelines
        .iter()
        .filter(|it| it.id == id && it.kind == "compute");
    let mut lines = Vec::from_iter(rows.map(|row| {
        let size = row
            .size
            .filter(|&it| it != [0; 3])
            .map_or("indirect or other sizes".into(), |[x, y, z]| {
                format!("{x}x{y}x{z} groups")
            });
        let constants = row
            .push_constants
            .as_ref()
            .map_or_else(String::new, |it| format!(", push constants {it}"));
        format!(
            "{size}{constants}: {}\n",
            counted(row.cost.calls, "call", "calls")
        )
    }));
    lines.sort();
    Ok(lines.concat())
}

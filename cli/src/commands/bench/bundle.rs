//! Writes one zip with all that a driver's maintainer needs to act on a comparison.

use super::variants::Variant;
use crate::capture_file::CaptureFile;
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
            let all = comparison.pipelines.iter().filter(|it| has_changed(it));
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
                "the command, the variants' variables, and the code, state and disassembly"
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
            texts.push([evidence.figures, evidence.disassembly]);
        }
        for (at, name) in ["figures", "disassembly"].into_iter().enumerate() {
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

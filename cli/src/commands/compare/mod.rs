//! `tickline compare`, and the outputs that `tickline bench` shares with it.

mod grown_lines;
pub mod runs;

use crate::flags::selection::SelectionFlags;
use crate::flags::symbols::SymbolFlags;
use crate::output::new_file::{self, NewFile};
use crate::output::terminal::Screen;
use crate::output::{document, markdown, text};
use crate::page;
use anyhow::{Result, anyhow};
use serde::Serialize;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use tickline_analysis::compare::{self, Comparison, Gate, Measure, Side};
use tickline_analysis::document::Document;
use tickline_analysis::units::first_few;

/// The exit status where a row measures over the limit of the gate, but is not proven to be.
const UNDECIDED: u8 = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// A capture, or a folder with one for each run
    old: PathBuf,
    /// The same for the other side
    new: PathBuf,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    symbols: SymbolFlags,
}

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON, for scripts
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown, for a merge request
    #[arg(long)]
    markdown: bool,
    /// Also write a page, with the runs of both sides
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Exit with 1 if the frame or a pipeline is slower, with its whole interval above this, and
    /// with 3 if one measures above it without proof. With --counts=all it goes by work
    #[arg(long, value_name = "PERCENT", value_parser = percent_as_fraction)]
    pub fail_over: Option<f64>,
    /// Two times are the same if they are shown to be within this
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = percent_as_fraction)]
    margin: f64,
    #[command(flatten)]
    pub selection: SelectionFlags,
}

pub fn percent_as_fraction(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    number
        .map(|number| number / 100.0)
        .ok_or("write a percentage, such as 5 or 2.5")
}

pub fn run(
    Arguments {
        old,
        new,
        options,
        symbols,
    }: &Arguments,
) -> Result<ExitCode> {
    options.check()?;
    let symbols = symbols.load()?;
    let [old, new] =
        [old, new].map(|path| runs::read_side(path, symbols.as_ref(), &options.selection));
    let mut sides = [old?, new?];
    // A path may tell as much as the names that an anonymous capture hides.
    if sides
        .iter()
        .flat_map(|side| &side.runs)
        .any(|run| run.settings.anonymous)
    {
        sides[0].name = "old".into();
        sides[1].name = "new".into();
    }
    let comparison = options.compare(&sides[0], &sides[1])?;
    options.present(std::slice::from_ref(&comparison), &comparison)
}

/// Returns the comparisons as Markdown, and as a page.
pub fn documents(comparisons: &[Comparison]) -> Result<(String, String)> {
    let documents = worded(comparisons);
    Ok((
        as_markdown(&documents),
        page::comparisons(&documents, comparisons),
    ))
}

/// The legend is the same for all, so only the last has it.
fn worded(comparisons: &[Comparison]) -> Vec<Document> {
    let mut documents = Vec::from_iter(comparisons.iter().map(Document::of_comparison));
    documents
        .iter_mut()
        .rev()
        .skip(1)
        .for_each(|it| it.notes.clear());
    documents
}

fn as_markdown(documents: &[Document]) -> String {
    Vec::from_iter(documents.iter().map(markdown::of)).join("\n")
}

impl Options {
    /// Before any long work.
    pub fn check(&self) -> Result<()> {
        self.html.iter().try_for_each(|path| {
            new_file::ensure_name_is_free(path)?;
            new_file::scratch_file_in(new_file::folder_of(path)).map(drop)
        })
    }

    pub fn compare(&self, old: &Side, new: &Side) -> Result<Comparison> {
        let mut comparison = compare::compare(old, new, self.margin)
            .map_err(|cause| anyhow!("cannot compare: {cause}"))?;
        grown_lines::add(&mut comparison, [old, new])?;
        Ok(comparison)
    }

    /// `json` is what `--json` prints.
    pub fn present(&self, comparisons: &[Comparison], json: &impl Serialize) -> Result<ExitCode> {
        let documents = worded(comparisons);
        if let Some(path) = &self.html {
            NewFile::create(path)?.keep_with(page::comparisons(&documents, comparisons))?;
        }
        let printed = match (self.json, self.markdown) {
            (true, _) => text::print_json(json),
            (_, true) => text::stdout()
                .write_all(as_markdown(&documents).as_bytes())
                .map_err(Into::into),
            _ => {
                let mut screen = Screen::for_stdout();
                documents
                    .iter()
                    .for_each(|it| document::write(&mut screen, it));
                screen.print().map_err(Into::into)
            }
        };
        // A pipe that closed early must not open the gate.
        match self
            .fail_over
            .and_then(|over| tell_of_gate(comparisons, over))
        {
            Some(status) => Ok(status),
            None => printed.map(|()| ExitCode::SUCCESS),
        }
    }
}

/// Returns the exit status, unless all pass.
fn tell_of_gate(comparisons: &[Comparison], over: f64) -> Option<ExitCode> {
    let percent = (1e6 * over).round() / 1e4;
    let gates = Vec::from_iter(comparisons.iter().map(|it| it.gate(over)));
    for (gate, comparison) in gates.iter().zip(comparisons) {
        let side = &comparison.new.name;
        if !gate.proven.is_empty() {
            let names = first_few(gate.proven.iter());
            let worse = if comparison.measure == Measure::Work {
                "more work"
            } else {
                "slower"
            };
            text::say(&format!("{worse} by over {percent}% in {side}: {names}"));
        } else if !gate.unproven.is_empty() {
            let names = first_few(gate.unproven.iter());
            text::say(&format!(
                "measured over {percent}% slower in {side}, which takes more runs to prove or rule out: {names}"
            ));
        }
    }
    if gates.iter().any(|it| !it.proven.is_empty()) {
        return Some(ExitCode::FAILURE);
    }
    gates
        .iter()
        .any(Gate::is_open_question)
        .then(|| UNDECIDED.into())
}

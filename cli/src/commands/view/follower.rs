//! Follows a capture as it grows.

use super::standing::{SILENCE, Standing};
use crate::capture_file::{CaptureFile, cannot_read};
use crate::kept_peaks::KeptPeaks;
use crate::page::Figures;
use crate::{platform, shader_sheet};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tickline_analysis::frame_tree::FrameTree;
use tickline_analysis::index::{Indexer, Seeker};
use tickline_analysis::page::{MOST_SPANS_PER_FRAME, Series};
use tickline_analysis::report::Report;
use tickline_analysis::summary::{Selection, Timeline};
use tickline_analysis::{FrameRange, warnings};
use tickline_capture::read::ReadError;
use tickline_capture::relay;
use tickline_symbols::Symbols;

const REFRESH: Duration = Duration::from_secs(1);
/// The first chunk holds the process's id and its start, so this tells one capture from the next of
/// the same name.
const HEAD_BYTES: u64 = 1 << 16;

pub struct Follower {
    path: PathBuf,
    head: Vec<u8>,
    /// This changes whenever reading starts over, and differs from one server to the next.
    generation: u32,
    indexer: Indexer,
    symbols: Option<Symbols>,
    selection: Selection,
    fed_bytes: u64,
    grown_at: Option<Instant>,
    standing: Standing,
    report: Report,
    pub figures: Figures,
    /// The generation and the bytes that the figures are of.
    figures_of: (u32, u64),
    refreshed_at: Instant,
}

/// What one browser has been sent. A browser that polls keeps this itself.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Seen {
    generation: Option<u32>,
    chunks: usize,
    figures_of: Option<(u32, u64)>,
    is_by_iteration: bool,
}

/// What brings a browser up to date.
#[derive(Serialize)]
pub struct News<'a> {
    pub seen: Seen,
    /// Tells one capture from another, also across a restart of the server.
    capture: (u32, &'a str),
    standing: &'a Standing,
    pub frames: Option<Series>,
    pub figures: Option<&'a Figures>,
}

fn new_indexer(selection: &Selection) -> Indexer {
    let mut indexer = Indexer::default();
    indexer.summary.note_contents();
    indexer.summary.select(selection.clone());
    indexer
}

impl Follower {
    pub fn start(path: &Path, symbols: Option<Symbols>, selection: Selection) -> Result<Self> {
        let mut indexer = new_indexer(&selection);
        let fed_bytes = CaptureFile::open(path)?.read(|input| {
            let mut counted = input.take(u64::MAX);
            indexer
                .feed_in_parallel(&mut counted, relay::threads())
                .map(|()| u64::MAX - counted.limit())
        })?;
        let report = report_so_far(&mut indexer, symbols.as_ref());
        let generation = std::process::id();
        let age = path.metadata()?.modified()?.elapsed().unwrap_or_default();
        let mut follower = Self {
            path: path.into(),
            head: head_of(&File::open(path)?)?,
            generation,
            symbols,
            selection,
            fed_bytes,
            grown_at: Instant::now().checked_sub(age),
            standing: Standing::of(&indexer.reader().ending(), None, || true),
            figures: Figures::of(&report, &indexer.summary),
            report,
            indexer,
            figures_of: (generation, fed_bytes),
            refreshed_at: Instant::now(),
        };
        follower.judge(None);
        Ok(follower)
    }

    pub fn poll(&mut self) {
        let read = self.read_more();
        let is_another = self.figures_of.0 != self.generation;
        if self.refreshed_at.elapsed() < REFRESH && !is_another {
            return;
        }
        if self.figures_of != (self.generation, self.fed_bytes) {
            self.report = report_so_far(&mut self.indexer, self.symbols.as_ref());
            self.figures = Figures::of(&self.report, &self.indexer.summary);
            self.figures_of = (self.generation, self.fed_bytes);
        }
        self.judge(read.err());
        self.refreshed_at = Instant::now();
    }

    fn judge(&mut self, error: Option<ReadError>) {
        let trouble = error.map(|error| match self.path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                format!("{} has been moved or removed", self.path.display())
            }
            _ => format!("{} cannot be read: {error}", self.path.display()),
        });
        // The program may be on another machine, and then only the file's growth shows it.
        let reader = self.indexer.reader();
        let has_grown = self.grown_at.is_some_and(|it| it.elapsed() < SILENCE);
        let is_alive = || has_grown || platform::runs_with_layer(reader.context().process.pid);
        self.standing = Standing::of(&reader.ending(), trouble.as_deref(), is_alive);
    }

    fn read_more(&mut self) -> Result<(), ReadError> {
        let mut file = File::open(&self.path)?;
        let length = file.metadata()?.len();
        let head = head_of(&file)?;
        if length < self.fed_bytes || !head.starts_with(&self.head) {
            (self.generation, self.indexer, self.fed_bytes) = (
                self.generation.wrapping_add(1),
                new_indexer(&self.selection),
                0,
            );
        }
        self.head = head;
        let from = file.seek(SeekFrom::Start(self.fed_bytes))?;
        if length > from {
            self.grown_at = Some(Instant::now());
        }
        let mut new = file.take(length - from);
        let fed = self.indexer.feed(BufReader::new(&mut new));
        self.fed_bytes = length - new.limit();
        fed
    }

    pub fn news(&mut self, seen: Seen) -> News<'_> {
        let chunks = self.indexer.chunks();
        // A frame's end and its GPU work arrive apart, so each sends its row again. None waits for
        // a later frame.
        let changed_from = match chunks.get(seen.chunks..) {
            Some(new) if seen.generation == Some(self.generation) => {
                new.iter().filter_map(|chunk| chunk.first_frame()).min()
            }
            _ => Some(0),
        };
        let now = Seen {
            generation: Some(self.generation),
            chunks: chunks.len(),
            figures_of: Some(self.figures_of),
            is_by_iteration: self.indexer.summary.groups().is_some(),
        };
        let has_new_figures = seen.figures_of != now.figures_of;
        let changed_from = if seen.is_by_iteration || now.is_by_iteration {
            has_new_figures.then_some(0)
        } else {
            changed_from
        };
        News {
            seen: now,
            capture: (self.report.pid, &self.report.started),
            standing: &self.standing,
            frames: changed_from.map(|from| Series::of(&mut self.indexer.summary, from)),
            figures: has_new_figures.then_some(&self.figures),
        }
    }

    fn seek<'a, T>(
        &'a self,
        read: impl FnOnce(&mut Seeker<'a, File>) -> Result<T, ReadError>,
    ) -> Result<T> {
        let open_and_read = || read(&mut self.indexer.seeker(File::open(&self.path)?));
        open_and_read().with_context(|| cannot_read(&self.path))
    }

    pub fn tree(&self, frame: u64) -> Result<FrameTree<'_>> {
        self.seek(|seeker| seeker.trees(&[frame]))?
            .joined(|_| MOST_SPANS_PER_FRAME)
            .next()
            .context("The capture has no such frame.")
    }

    /// A range is read again, which gives it single frames where the whole has joined them.
    pub fn timeline(&self, range: Option<FrameRange>) -> Result<Timeline> {
        let Some(range) = range else {
            return Ok(self.indexer.timeline());
        };
        let mut summary = self.indexer.summary_of_range(range);
        self.seek(|seeker| seeker.events(range, summary.stages()))?;
        Ok(summary.timeline(self.indexer.reader().context()))
    }

    pub fn sheet(&self, id: &str) -> Result<shader_sheet::Sheet> {
        let pipeline = self
            .report
            .pipelines
            .iter()
            .find(|it| it.id == id)
            .context("The capture has no such pipeline.")?;
        shader_sheet::sheet(
            &self.report,
            pipeline,
            self.symbols.as_ref(),
            |hash| self.seek(|it| it.code(hash)),
            true,
        )
    }

    /// Returns a PNG file of the report's picture with that index.
    pub fn picture(&self, number: &str) -> Result<Vec<u8>> {
        let report = self
            .report
            .pictures
            .get(number.parse::<usize>()?)
            .context("The capture has no such picture.")?;
        self.seek(|it| it.png(&report.picture))?
            .context("The capture lacks that picture.")
    }
}

fn report_so_far(indexer: &mut Indexer, symbols: Option<&Symbols>) -> Report {
    if let Some(symbols) = symbols {
        indexer.add_names(symbols.names_for(indexer.reader().context()));
    }
    let peaks = KeptPeaks::load();
    indexer.add_peaks(|device| peaks.of(device));
    let mut report = indexer.report_so_far();
    // The page's standing says which of the two it is.
    report
        .warnings
        .retain(|warning| warning != warnings::INCOMPLETE);
    report
}

fn head_of(file: &File) -> std::io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head).map(|_| head)
}

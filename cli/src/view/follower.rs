//! Follows a capture as it grows.

use crate::capture_file::{CaptureFile, cannot_read};
use crate::page::{self, Series};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tickline_analysis::frame_tree::FrameTree;
use tickline_analysis::index::{Indexer, Seeker};
use tickline_capture::read::ReadError;
use tickline_symbols::Symbols;

const REFRESH: Duration = Duration::from_secs(1);
/// The first chunk holds the process's id and its start, so this tells one capture from the next of
/// the same name.
const HEAD_BYTES: u64 = 1 << 16;

pub struct Follower {
    path: PathBuf,
    head: Vec<u8>,
    /// Counts the captures that have had the name.
    generation: u32,
    indexer: Indexer,
    symbols: Option<Symbols>,
    fed_bytes: u64,
    figures: serde_json::Value,
    /// The generation and the bytes that the figures are of.
    figures_of: (u32, u64),
    figures_at: Instant,
}

/// What one browser has been sent.
#[derive(Default)]
pub struct Seen {
    /// With the generation.
    chunks: Option<(u32, usize)>,
    figures_of: Option<(u32, u64)>,
    is_by_iteration: bool,
}

impl Follower {
    pub fn start(path: &Path, symbols: Option<Symbols>) -> Result<Self> {
        let mut indexer = Indexer::default();
        let fed_bytes = CaptureFile::open(path)?.read(|input| {
            let mut counted = input.take(u64::MAX);
            indexer
                .feed(&mut counted)
                .map(|()| u64::MAX - counted.limit())
        })?;
        let figures = figures_so_far(&mut indexer, symbols.as_ref());
        let head = head_of(&File::open(path)?)?;
        let (figures_of, figures_at) = ((0, fed_bytes), Instant::now());
        Ok(Self {
            path: path.into(),
            head,
            generation: 0,
            indexer,
            symbols,
            fed_bytes,
            figures,
            figures_of,
            figures_at,
        })
    }

    pub fn poll(&mut self) {
        // While the file is gone or is no capture, the page keeps what it has.
        let _ = self.read_more();
        if self.figures_of != (self.generation, self.fed_bytes)
            && self.figures_at.elapsed() >= REFRESH
        {
            self.figures = figures_so_far(&mut self.indexer, self.symbols.as_ref());
            (self.figures_of, self.figures_at) =
                ((self.generation, self.fed_bytes), Instant::now());
        }
    }

    fn read_more(&mut self) -> Result<(), ReadError> {
        let mut file = File::open(&self.path)?;
        let (length, head) = (file.metadata()?.len(), head_of(&file)?);
        if length < self.fed_bytes || !head.starts_with(&self.head) {
            (self.generation, self.indexer, self.fed_bytes) =
                (self.generation + 1, Indexer::default(), 0);
        }
        self.head = head;
        let from = file.seek(SeekFrom::Start(self.fed_bytes))?;
        let mut new = file.take(length - from);
        let fed = self.indexer.feed(BufReader::new(&mut new));
        self.fed_bytes = length - new.limit();
        fed
    }

    pub fn snapshot(&mut self) -> (serde_json::Value, Series) {
        (
            self.figures.clone(),
            Series::of(&mut self.indexer.summary, 0),
        )
    }

    /// The kinds and the JSON of the events that bring a browser up to date.
    pub fn news(&mut self, seen: &mut Seen) -> serde_json::Result<Vec<(&'static str, String)>> {
        let (mut news, chunks) = (Vec::new(), self.indexer.chunks());
        // A frame's end and its GPU work arrive apart, so each sends its row again. None waits for
        // a later frame.
        let changed_from = match seen.chunks.replace((self.generation, chunks.len())) {
            Some((generation, sent)) if generation == self.generation => chunks[sent..]
                .iter()
                .filter_map(|chunk| chunk.first_frame())
                .min(),
            _ => Some(0),
        };
        let is_by_iteration = self.indexer.summary.iterations().is_some();
        let has_new_figures = seen.figures_of.replace(self.figures_of) != Some(self.figures_of);
        let changed_from = match std::mem::replace(&mut seen.is_by_iteration, is_by_iteration) {
            false if !is_by_iteration => changed_from,
            _ => has_new_figures.then_some(0),
        };
        if let Some(from) = changed_from {
            news.push((
                "frames",
                serde_json::to_string(&Series::of(&mut self.indexer.summary, from))?,
            ));
        }
        if has_new_figures {
            news.push(("figures", self.figures.to_string()));
        }
        Ok(news)
    }

    pub fn tree(&self, frame: u64) -> Result<Option<FrameTree>> {
        let read = || {
            Seeker::new(
                File::open(&self.path)?,
                self.indexer.reader().context(),
                self.indexer.chunks(),
            )
            .trees([frame])
        };
        let mut tree = read().with_context(|| cannot_read(&self.path))?.pop();
        for tree in tree.iter_mut() {
            tree.fold(page::MOST_SPANS_PER_FRAME);
        }
        Ok(tree)
    }
}

fn figures_so_far(indexer: &mut Indexer, symbols: Option<&Symbols>) -> serde_json::Value {
    if let Some(symbols) = symbols {
        indexer.add_names(symbols.names_for(indexer.reader().context()));
    }
    page::figures(&indexer.report_so_far())
}

fn head_of(file: &File) -> std::io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head).map(|_| head)
}

//! Opens a capture, and keeps its index beside it.

use crate::kept_peaks::KeptPeaks;
use crate::output::{new_file, progress, text};
use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, File, Metadata};
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use tickline_analysis::frame_tree::Trees;
use tickline_analysis::index::{Fingerprint, Index, Indexer, Seeker};
use tickline_analysis::report::{By, Report};
use tickline_analysis::summary::{Selection, Summary};
use tickline_analysis::{FrameRange, TimeRange};
use tickline_capture::model::{Names, Picture, RecordedSettings};
use tickline_capture::read::{self, Event, ReadError, Reader, Stages};
use tickline_capture::relay;
use tickline_symbols::Symbols;

/// The capture as it was when it was opened, even if it grows.
pub struct CaptureFile<'a> {
    path: &'a Path,
    file: File,
    metadata: Metadata,
    /// Each of these gives another report than the one in the index beside the capture.
    symbols: Option<&'a Symbols>,
    by: By,
    selection: Selection,
    peaks: KeptPeaks,
}

impl<'a> CaptureFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        ensure!(
            !path.is_dir(),
            "{} is a folder: name a .tkl file in it",
            path.display()
        );
        let open = || {
            File::open(path).and_then(|file| {
                Ok(Self {
                    path,
                    metadata: file.metadata()?,
                    file,
                    symbols: None,
                    by: By::Pipeline,
                    selection: Selection::default(),
                    peaks: KeptPeaks::load(),
                })
            })
        };
        open().with_context(|| cannot_read(path))
    }

    pub fn with_symbols(self, symbols: Option<&'a Symbols>) -> Self {
        Self { symbols, ..self }
    }

    pub fn grouped_by(self, by: By) -> Self {
        Self { by, ..self }
    }

    pub fn with_selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// A pipe can be read only once, and so has none.
    pub fn index_unless_pipe(&self) -> Result<Option<Index>> {
        self.metadata.is_file().then(|| self.index()).transpose()
    }

    /// `what` has to read it more than once.
    pub fn ensure_is_file(&self, what: &str) -> Result<()> {
        let name = self.path.display();
        ensure!(
            self.metadata.is_file(),
            "{what} needs a file, and {name} is a pipe"
        );
        Ok(())
    }

    /// Hands all its bytes to `read`, with a progress bar.
    pub fn read<T>(
        &self,
        read: impl FnOnce(&mut (dyn BufRead + Send)) -> Result<T, ReadError>,
    ) -> Result<T> {
        // A pipe has no length, and can be read only once.
        let length = if self.metadata.is_file() {
            self.metadata.len()
        } else {
            u64::MAX
        };
        let _ = (&self.file).rewind();
        let input = progress::of_bytes(self.metadata.len()).wrap_read((&self.file).take(length));
        read(&mut BufReader::with_capacity(1 << 18, input)).with_context(|| cannot_read(self.path))
    }

    /// From beside the capture if it is there and sound.
    pub fn index(&self) -> Result<Index> {
        let fingerprint = self.fingerprint();
        match fingerprint.and_then(|fingerprint| {
            Index::read(fingerprint, &fs::read(self.index_path().ok()?).ok()?)
        }) {
            Some(index) => Ok(index),
            None => Ok(self.summarise_as(fingerprint, Indexer::default())?.0),
        }
    }

    /// Reads it through, for a caller that needs each frame's row.
    pub fn summarise(&self) -> Result<(Index, Summary)> {
        self.summarise_as(self.fingerprint(), Indexer::default())
    }

    /// This is the same, with the pipelines inside each pass and label too.
    pub fn summarise_for_page(&self) -> Result<(Index, Summary)> {
        let mut indexer = Indexer::default();
        indexer.summary.note_contents();
        self.summarise_as(self.fingerprint(), indexer)
    }

    pub fn symbols(&self) -> Option<&Symbols> {
        self.symbols
    }

    fn summarise_as(
        &self,
        fingerprint: Option<Fingerprint>,
        mut indexer: Indexer,
    ) -> Result<(Index, Summary)> {
        indexer.summary.group_by(self.by);
        indexer.summary.select(self.selection.clone());
        let (index, summary) = self.read(|input| {
            indexer.feed_in_parallel(input, relay::threads())?;
            if let Some(names) = self.names_from_symbols(indexer.reader().context()) {
                indexer.add_names(names);
            }
            indexer.add_peaks(|device| self.peaks.of(device));
            indexer.finish()
        })?;
        self.ensure_something_is_selected(&index.report)?;
        if let Some(fingerprint) = fingerprint {
            // The index only saves time, so a read-only folder or a full disk is no error.
            let _ = self.save(&index, fingerprint);
        }
        Ok((index, summary))
    }

    fn ensure_something_is_selected(&self, report: &Report) -> Result<()> {
        let name = self.path.display();
        let Selection { skip, iteration_at } = &self.selection;
        let units = report.account.terms.many();
        ensure!(
            *skip == 0 || !report.phases.is_empty(),
            "--skip {skip} leaves none of the {units} of {name}"
        );
        ensure!(
            iteration_at.is_none() || report.iterations.is_some(),
            "cannot use --iteration-at: in {name}, that pipeline runs in no whole frame after start-up"
        );
        Ok(())
    }

    /// Returns a reader that has been through all the descriptions, and through none of the events.
    pub fn skim(&self) -> Result<Reader> {
        let mut reader = Reader::for_context_only();
        self.read(|input| reader.feed_from(input, &mut |_, _| {}))?;
        Ok(reader)
    }

    /// Reads only as far as the description of the process.
    pub fn settings(&self) -> Result<RecordedSettings> {
        const ENOUGH_BYTES: u64 = 64 << 10;
        let mut reader = Reader::for_context_only();
        self.read(|input| reader.feed_from(input.take(ENOUGH_BYTES), &mut |_, _| {}))?;
        Ok(reader.context().process.settings.clone())
    }

    /// Gives each event in order. With an index, the context has all the names of the whole capture.
    /// Otherwise each event has the names that came before it.
    pub fn all_events(
        &self,
        index: Option<&Index>,
        mut visit: impl FnMut(&read::Context, Event<'_>) + Send,
    ) -> Result<(read::Context, read::Ending)> {
        let mut reader = Reader::default();
        match index {
            Some(index) => reader.foresee_names(&index.context),
            None if self.symbols.is_some() => self.ensure_is_file("--symbols")?,
            None => {}
        }
        self.read(|input| {
            reader.feed_in_stages(input, Stages::only(&mut visit))?;
            reader.finish(&mut visit)
        })
    }

    fn names_from_symbols(&self, context: &read::Context) -> Option<Names> {
        let names = self.symbols?.names_for(context);
        let name = self.path.display();
        if names.is_empty() && context.pipelines().len() > 0 {
            text::say(&if context.pipelines().all(|it| it.shaders.is_empty()) {
                format!("{name} is of format 1.0, which lacks the hashes that --symbols needs")
            } else if !context.modules.is_empty() {
                format!("--symbols has none of the shaders or the builds of the binaries of {name}")
            } else {
                format!("--symbols has none of the shaders of {name}")
            });
        }
        Some(names)
    }

    /// Returns `None` where no index is read or written.
    fn fingerprint(&self) -> Option<Fingerprint> {
        if self.symbols.is_some()
            || self.by != By::Pipeline
            || self.selection != Selection::default()
        {
            return None;
        }
        let modified = self
            .metadata
            .modified()
            .ok()
            .filter(|_| self.metadata.is_file())?;
        Fingerprint::of(&self.file, self.metadata.len(), modified, &self.peaks.bytes).ok()
    }

    /// A name such as `/dev/stdin` may lead to a file, and the index belongs beside that file.
    fn index_path(&self) -> Result<PathBuf> {
        Ok(fs::canonicalize(self.path)?.with_added_extension("index"))
    }

    fn save(&self, index: &Index, fingerprint: Fingerprint) -> Result<()> {
        let path = self.index_path()?;
        let scratch = new_file::scratch_file_in(new_file::folder_of(&path))?;
        // It holds the capture's names, so it is no more public than the capture.
        scratch
            .as_file()
            .set_permissions(self.metadata.permissions())?;
        index.write(fingerprint, &mut scratch.as_file())?;
        Ok(scratch.persist(&path)?)
    }

    pub fn frames_at(&self, index: &Index, time: TimeRange) -> Result<FrameRange> {
        let name = self.path.display();
        let process = &index.context.process;
        let whole = index
            .time_of_frames()
            .with_context(|| format!("{name} has no frames"))?;
        let frames = self.seeker(index)?.frames_in(time.within(process, whole));
        frames
            .with_context(|| cannot_read(self.path))?
            .with_context(|| {
                format!(
                    "{name} has no frame at that time. It covers {}",
                    TimeRange::describe(process, whole)
                )
            })
    }

    /// Fails if the capture has none of those frames.
    pub fn events<'b, Note: 'b>(
        &self,
        index: &Index,
        range: FrameRange,
        stages: Stages<'b, Note>,
    ) -> Result<()> {
        let name = self.path.display();
        let frames = &index.report.frames;
        match frames.first.zip(frames.last) {
            None => bail!("{name} has no frames"),
            Some((first, last)) if !range.meets([first, last]) => {
                bail!(
                    "{name} has {}, so not {range}",
                    FrameRange {
                        first,
                        last: Some(last)
                    }
                )
            }
            Some(_) => self
                .seeker(index)?
                .events(range, stages)
                .with_context(|| cannot_read(self.path)),
        }
    }

    pub fn trees<'b>(&self, index: &'b Index, frames: &[u64]) -> Result<Trees<'b>> {
        self.seeker(index)?
            .trees(frames)
            .with_context(|| cannot_read(self.path))
    }

    /// Returns the module or the listing with that hash, if `--shaders` kept it.
    pub fn code(&self, index: &Index, hash: &str) -> Result<Option<Vec<u8>>> {
        self.seeker(index)?
            .code(hash)
            .with_context(|| cannot_read(self.path))
    }

    /// Returns the picture as a PNG file, unless the capture lacks its texels.
    pub fn picture(&self, index: &Index, picture: &Picture) -> Result<Option<Vec<u8>>> {
        self.seeker(index)?
            .png(picture)
            .with_context(|| cannot_read(self.path))
    }

    /// Each has the file open by itself, since several threads may seek at once.
    fn seeker<'b>(&self, index: &'b Index) -> Result<Seeker<'b, File>> {
        ensure!(
            self.metadata.is_file(),
            "--frames, --html, --pictures and `shader` need a file, and {} is a pipe",
            self.path.display()
        );
        Ok(index.seeker(File::open(self.path).with_context(|| cannot_read(self.path))?))
    }
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

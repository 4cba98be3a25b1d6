//! What the reader has learnt of a capture so far, apart from its events.

use super::titles::{Title, TitleSource, Titles};
use crate::clock::{Method, Quality};
use crate::model::{
    Address, Closing, CommandInfo, Created, Device, GpuState, Hang, Losses, Module, Names, Peaks,
    Picture, Pipeline, Process, Queue, Span, SpanName, TrialResult, Trigger, Watch, short_id,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Code at further addresses goes by its binary's name.
const MOST_ADDRESSES: usize = 1 << 19;
const MOST_PICTURES: usize = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Context {
    pub process: Process,
    pub devices: BTreeMap<u32, Device>,
    /// These two go by the device.
    pub gpu_states: BTreeMap<u32, GpuState>,
    pub peaks: BTreeMap<u32, Peaks>,
    pub thread_names: HashMap<u32, String>,
    /// By module number.
    pub modules: BTreeMap<u32, Module>,
    /// What the system kept the layer from recording.
    pub notices: BTreeSet<String>,
    /// The addresses in the call stacks. An index has their names instead.
    #[serde(skip)]
    addresses: HashSet<Address>,
    /// By id. One that has ended is taken out.
    pub hangs: BTreeMap<u32, Hang>,
    pub triggers: Vec<Trigger>,
    /// Those of the latest frame that has any. An earlier one was a try that missed some passes.
    pub pictures: Vec<Picture>,
    #[serde(skip)]
    pub trial_results: Vec<TrialResult>,
    pub losses: Losses,
    /// Waits that were too short to keep.
    pub short_waits: u64,
    /// Present if it is the last record read.
    pub closing: Option<Closing>,
    /// By device and pipeline number.
    pipelines: FxHashMap<(u32, u32), (Pipeline, Title)>,
    /// The device and the number of the latest pipeline with each id.
    by_id: HashMap<String, (u32, u32)>,
    titles: Titles,
    names: Names,
    /// By a pipeline's id, the label that it always runs under.
    pub(super) labels: BTreeMap<String, String>,
    pub(super) clocks: BTreeMap<u32, Quality>,
}

impl Context {
    pub fn pipeline(&self, device: u32, number: u32) -> Option<&Pipeline> {
        Some(&self.pipelines.get(&(device, number))?.0)
    }

    /// The order is arbitrary.
    pub fn pipelines(&self) -> impl ExactSizeIterator<Item = &Pipeline> {
        self.pipelines.values().map(|(pipeline, _)| pipeline)
    }

    /// Returns the best name for a pipeline, which none with another id has so far.
    pub fn title(&self, device: u32, number: u32) -> Option<&str> {
        Some(
            self.titles
                .unique(&self.pipelines.get(&(device, number))?.1),
        )
    }

    pub fn title_source(&self, device: u32, number: u32) -> Option<TitleSource> {
        Some(self.pipelines.get(&(device, number))?.1.source)
    }

    /// A capture describes only the pipelines that ran in it.
    pub fn title_of_created(&self, created: &Created) -> Cow<'_, str> {
        let known = self.by_id.get(&created.id);
        match known.and_then(|&(device, number)| self.title(device, number)) {
            Some(title) => title.into(),
            None => format!("{} ({})", created.sketch, short_id(&created.id)).into(),
        }
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    /// The order is arbitrary.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.addresses.iter().copied()
    }

    pub(super) fn note_addresses(&mut self, watch: &Watch) {
        if self.addresses.len() < MOST_ADDRESSES {
            let stacks = watch.stacks.iter();
            self.addresses.extend(stacks.flat_map(|it| &it.addresses));
        }
    }

    pub(super) fn add_picture(&mut self, mut picture: Picture) {
        picture.format.put_in_words(&crate::vulkan::FORMAT);
        if self
            .pictures
            .first()
            .is_some_and(|it| it.frame < picture.frame)
        {
            self.pictures.clear();
        }
        let is_latest = self
            .pictures
            .first()
            .is_none_or(|it| it.frame == picture.frame);
        if is_latest && self.pictures.len() < MOST_PICTURES {
            self.pictures.push(picture);
        }
    }

    pub(super) fn add_pipeline(&mut self, pipeline: Pipeline) {
        let pipeline = pipeline.with_words().with_corrected_statistics();
        let key = (pipeline.device, pipeline.number);
        let label = self.labels.get(&pipeline.id).map(String::as_str);
        let title = self.titles.add(&pipeline, &self.names, label);
        self.by_id.insert(pipeline.id.clone(), key);
        self.pipelines.insert(key, (pipeline, title));
    }

    pub(super) fn add_names(&mut self, names: Names) {
        self.names.add(names);
        self.retitle();
    }

    /// Takes, by a pipeline's id, the label that it always runs under. Only a walk through all the
    /// events can tell that.
    pub fn set_labels(&mut self, labels: BTreeMap<String, String>) {
        if labels != self.labels {
            self.labels = labels;
            self.retitle();
        }
    }

    fn retitle(&mut self) {
        self.titles = Titles::default();
        for (pipeline, title) in self.pipelines.values_mut() {
            let label = self.labels.get(&pipeline.id).map(String::as_str);
            *title = self.titles.add(pipeline, &self.names, label);
        }
    }

    pub fn command(&self, span: &Span) -> Option<&CommandInfo> {
        match span.name {
            SpanName::Command(index) => self.process.commands.get(usize::from(index)),
            _ => None,
        }
    }

    pub fn command_name(&self, index: u16) -> &str {
        let command = self.process.commands.get(usize::from(index));
        command.map_or("unknown command", |command| &command.name)
    }

    pub fn span_name<'a>(&'a self, span: &'a Span) -> &'a str {
        match &span.name {
            &SpanName::Command(index) => self.command_name(index),
            SpanName::Fixed(name) => name,
            SpanName::Given(name) => name,
        }
    }

    pub fn queue_title(&self, device: u32, queue: u32) -> String {
        let queue = self
            .devices
            .get(&device)
            .and_then(|device| device.queues.get(queue as usize));
        queue.map_or_else(|| "queue".into(), Queue::title)
    }

    pub fn thread_name(&self, thread: u32) -> &str {
        self.thread_names
            .get(&thread)
            .filter(|name| !name.is_empty())
            .map_or("thread", String::as_str)
    }

    pub fn clock(&self, device: u32) -> Quality {
        self.clocks.get(&device).copied().unwrap_or(UNTIMED)
    }

    /// The clock of the device whose times deserve the least trust.
    pub fn worst_clock(&self) -> Quality {
        self.clocks
            .values()
            .copied()
            .max_by_key(|quality| (quality.method, quality.error_ns))
            .unwrap_or(UNTIMED)
    }
}

const UNTIMED: Quality = Quality {
    method: Method::None,
    error_ns: None,
    measured_period_ns: None,
    resolution_ns: None,
    jumps: 0,
    calibration_refuted: false,
};

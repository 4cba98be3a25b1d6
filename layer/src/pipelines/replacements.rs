//! Decides which shaders `--replace` swaps, and says so or why not.

use super::{Module, Parts, Stage};
use crate::lock::{Mutex, rank};
use crate::messages::say;
use crate::process::Process;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use tickline_capture::model::hash_text;
use tickline_control::journal::Event;
use tickline_control::settings::Replacement;
use tickline_spirv::Interface;

#[derive(Default)]
pub struct Replacements {
    /// Each has its shader for one version of SPIR-V or several, with the latest first.
    all: Vec<Vec<NewShader>>,
    /// A program may make the same pipeline again and again.
    told: Mutex<HashSet<Event>, rank::Replacements>,
}

pub struct NewShader {
    id: String,
    pub code: Vec<u32>,
    pub module: Arc<Module>,
}

/// One stage that is to be swapped.
pub struct Swap<'a> {
    /// Its index among the parts' stages.
    pub stage: usize,
    pub shader: &'a NewShader,
    pub entry_point: &'a [u8],
}

impl Replacements {
    pub fn load(wanted: &[Replacement], module_of: impl Fn(&[u8]) -> Arc<Module>) -> Self {
        let mut replacements = Self::default();
        for Replacement { id, file } in wanted {
            match NewShader::load(id, file, &module_of) {
                Ok(versions) => replacements.all.push(versions),
                Err(cause) => replacements.refuse(id, &format!("{} {cause}", file.display())),
            }
        }
        replacements
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The first `linked` of its stages come from libraries. `obstacle` says why the others cannot
    /// be swapped either.
    pub fn swaps_for(&self, parts: &Parts, linked: usize, obstacle: Option<&str>) -> Vec<Swap<'_>> {
        let id = hash_text(parts.id());
        let mut swaps = Vec::<Swap<'_>>::new();
        for versions in &self.all {
            let shader = &versions[0];
            let is_of_pipeline = !parts.is_library && id.starts_with(&shader.id);
            let is_of_module = |at: &usize| {
                *at >= linked && hash_text(parts.stages[*at].module.hash()).starts_with(&shader.id)
            };
            let candidates = Vec::from_iter(
                (0..parts.stages.len()).filter(|at| is_of_pipeline || is_of_module(at)),
            );
            if candidates.is_empty() {
                continue;
            }
            match obstacle.map_or_else(
                || NewShader::swaps_of_any(versions, parts, &candidates, linked),
                |cause| Err(cause.into()),
            ) {
                Ok(new)
                    if new
                        .iter()
                        .any(|new| swaps.iter().any(|it| it.stage == new.stage)) =>
                {
                    self.refuse(&shader.id, "another --replace has that stage already")
                }
                Ok(new) => swaps.extend(new),
                Err(cause) => self.refuse(&shader.id, &cause),
            }
        }
        swaps
    }

    pub fn note_done(&self, swap: &Swap<'_>) {
        let id = swap.shader.id.clone();
        self.tell(Event::Replaced { id });
    }

    pub fn note_failed(&self, swap: &Swap<'_>, cause: &str) {
        self.refuse(&swap.shader.id, cause);
    }

    fn refuse(&self, id: &str, cause: &str) {
        let refusal = Event::ReplacementRefused {
            id: id.into(),
            cause: cause.into(),
        };
        if self.tell(refusal) {
            say(format_args!("--replace {id} is refused: {cause}"));
        }
    }

    /// Returns whether that is news.
    fn tell(&self, event: Event) -> bool {
        let is_new = self.told.lock().insert(event.clone());
        Process::current().tell(is_new.then_some(event));
        is_new
    }
}

impl NewShader {
    /// Returns each version that the file has. An error completes "The file…".
    pub fn load(
        id: &str,
        file: &Path,
        module_of: impl Fn(&[u8]) -> Arc<Module>,
    ) -> Result<Vec<Self>, String> {
        let bytes = std::fs::read(file).map_err(|error| format!("cannot be read: {error}"))?;
        let version = |code: &[u8]| Self {
            id: id.into(),
            module: module_of(code),
            code: code
                .as_chunks()
                .0
                .iter()
                .map(|&word| u32::from_le_bytes(word))
                .collect(),
        };
        Ok(tickline_spirv::versions_in(&bytes)?
            .into_iter()
            .map(version)
            .collect())
    }

    /// Takes the latest version that fits. If none does, the oldest has the best reason.
    pub fn swaps_of_any<'a>(
        versions: &'a [Self],
        parts: &Parts,
        candidates: &[usize],
        linked: usize,
    ) -> Result<Vec<Swap<'a>>, String> {
        let mut swaps = Err(String::new());
        for version in versions {
            swaps = swaps.or_else(|_| version.swaps_among(parts, candidates, linked));
        }
        swaps
    }

    /// Of several entry points for a stage, that with the original's name comes first. No other
    /// will do if the original is one of several too.
    fn interface_for(&self, stage: &Stage) -> Option<&Interface> {
        let is_of_stage = |it: &&Interface| Some(it.model) == stage.execution_model();
        let has_siblings = stage.module.interfaces.iter().filter(is_of_stage).count() > 1;
        let mut of_stage = self.module.interfaces.iter().filter(is_of_stage);
        let namesake = of_stage
            .clone()
            .find(|it| it.entry_point == stage.entry_point());
        namesake.or_else(|| of_stage.next().filter(|_| !has_siblings))
    }

    /// A file with several stages swaps all of them, or none.
    fn swaps_among(
        &self,
        parts: &Parts,
        candidates: &[usize],
        linked: usize,
    ) -> Result<Vec<Swap<'_>>, String> {
        let found = candidates
            .iter()
            .filter_map(|&at| Some((at, self.interface_for(&parts.stages[at])?)));
        let swaps = found.map(|(at, interface)| self.swap(parts, at, interface, linked));
        let swaps = swaps.collect::<Result<Vec<_>, _>>()?;
        if swaps.is_empty() {
            let stages = Vec::from_iter(candidates.iter().map(|&at| parts.stages[at].stage_name()));
            return Err(format!(
                "the file has no {} shader for that entry point",
                stages.join(" or ")
            ));
        }
        Ok(swaps)
    }

    fn swap<'a>(
        &'a self,
        parts: &Parts,
        at: usize,
        interface: &'a Interface,
        linked: usize,
    ) -> Result<Swap<'a>, String> {
        let stage = &parts.stages[at];
        let name = stage.stage_name();
        let hash = hash_text(stage.module.hash());
        if at < linked {
            return Err(format!(
                "its {name} shader was compiled earlier, in a library that other pipelines may share. --replace {hash}=FILE.spv swaps that module in all of them"
            ));
        }
        let mut originals = stage.module.interfaces.iter();
        let original = originals
            .find(|it| it.model == interface.model && it.entry_point == stage.entry_point());
        let original = original
            .ok_or("the program gave the driver no SPIR-V of it, so its interface is unknown")?;
        interface
            .fits_in_place_of(original)
            .map_err(|cause| format!("the new {name} shader {cause}"))?;
        Ok(Swap {
            stage: at,
            shader: self,
            entry_point: &interface.entry_point,
        })
    }
}

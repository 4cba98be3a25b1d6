//! The descriptions of a device's pipelines, by number, in bounded memory.
//!
//! Pipelines with the same identity and name share an entry. An entry outlives its last object,
//! because the collector may have yet to describe it, and because the program may make the same
//! pipeline again. Numbers are never used twice.

use super::{Executables, Parts, ShaderSet, Stage};
use smallvec::SmallVec;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use tickline_capture::model::{TwinObstacle, Variant};

/// How many entries are kept once their objects are destroyed.
const KEPT_UNUSED: usize = 1024;
/// A recording may hold any number that an object has had. Past this many, a new name replaces the
/// latest one.
const MOST_NUMBERS_OF_OBJECT: usize = 16;
/// Once this many names of one identity have gone into captures, new names lose their digits. At
/// twice as many they all become one. This bounds the reader's memory too.
const MOST_EXACT_NAMES: u32 = 4096;
const OTHER_NAMES: &str = "(other names)";

/// One of the program's objects, by its handle. The two kinds may have equal handles.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    Pipeline(u64),
    Shader(u64),
}

/// What is known of a pipeline's creation.
#[derive(Clone, Default)]
pub struct Compiled {
    /// Unknown if its creation was deferred, or if its call made several and the driver did not tell.
    pub ns: Option<u64>,
    pub cache_hit: Option<bool>,
    pub executables: Executables,
}

/// All that never changes about a pipeline. A shader object is like a pipeline of one stage.
pub struct Made {
    id: u64,
    pub parts: Parts,
    pub compiled: Compiled,
}

impl Made {
    pub fn new(parts: Parts, compiled: Compiled) -> Arc<Self> {
        Arc::new(Self {
            id: parts.id(),
            parts,
            compiled,
        })
    }
}

/// An entry as it is now.
pub struct Described {
    pub version: u32,
    pub made: Arc<Made>,
    pub name: Option<String>,
    pub twin_obstacle: Option<TwinObstacle>,
    pub variant: Option<Variant>,
}

struct Entry {
    made: Arc<Made>,
    variant: Option<Variant>,
    name: Option<String>,
    twin_obstacle: Option<TwinObstacle>,
    /// Rises with each change of those two.
    version: u32,
    /// Counts the objects that have or had its number, and are not destroyed.
    owners: u32,
    /// With no owners, when the last one was destroyed.
    unused_since_ns: u64,
    /// More than one object has had its number, at once or in turn.
    was_shared: bool,
    was_described: bool,
    /// It belongs to one object that has had many names, and cannot be found by its name.
    is_private: bool,
}

impl Entry {
    fn new(made: Arc<Made>, name: Option<String>) -> Self {
        Self {
            made,
            name,
            twin_obstacle: None,
            variant: None,
            version: 0,
            owners: 0,
            unused_since_ns: 0,
            was_shared: false,
            was_described: false,
            is_private: false,
        }
    }
}

/// The entries with one `id`.
#[derive(Default)]
struct Identity {
    by_name: HashMap<Option<String>, u32>,
    names_described: u32,
}

/// The numbers that one object has had, with the current one last.
struct Owner {
    numbers: SmallVec<[u32; 2]>,
    /// A driver may hand out one handle for equal objects.
    copies: u32,
}

#[derive(Default)]
pub struct Catalogue {
    latest_number: u32,
    entries: HashMap<u32, Entry>,
    identities: HashMap<u64, Identity>,
    owners: HashMap<Object, Owner>,
    /// The entries without owners, by the time since which they have had none.
    unused: BTreeSet<(u64, u32)>,
    shader_sets: HashMap<ShaderSet, u32>,
    /// Rises whenever an entry changes or goes.
    pub changes: u64,
}

impl Catalogue {
    /// Returns the new object's number.
    pub fn add(&mut self, object: Object, made: Arc<Made>) -> u32 {
        let number = self.acquire(made, None);
        let owner = self.owners.entry(object).or_insert(Owner {
            numbers: SmallVec::new(),
            copies: 0,
        });
        owner.copies += 1;
        owner.numbers.push(number);
        number
    }

    pub fn remove(&mut self, object: Object, now_ns: u64) {
        let Some(owner) = self.owners.get_mut(&object) else {
            return;
        };
        owner.copies -= 1;
        if owner.copies == 0 {
            for number in self
                .owners
                .remove(&object)
                .into_iter()
                .flat_map(|owner| owner.numbers)
            {
                self.release(number, now_ns);
            }
        }
    }

    /// Returns the number of the entry for this identity and name, and counts one more owner of it.
    fn acquire(&mut self, made: Arc<Made>, name: Option<String>) -> u32 {
        let identity = self.identities.entry(made.id).or_default();
        let number = *identity.by_name.entry(name.clone()).or_insert_with(|| {
            self.latest_number += 1;
            self.latest_number
        });
        let entry = self
            .entries
            .entry(number)
            .and_modify(|entry| entry.was_shared = true)
            .or_insert_with(|| Entry::new(made, name));
        self.unused.remove(&(entry.unused_since_ns, number));
        entry.owners += 1;
        number
    }

    fn release(&mut self, number: u32, now_ns: u64) {
        let Some(entry) = self.entries.get_mut(&number) else {
            return;
        };
        entry.owners -= 1;
        if entry.owners == 0 {
            entry.unused_since_ns = now_ns;
            self.unused.insert((now_ns, number));
        }
    }

    /// Returns the object's new number.
    pub fn rename(&mut self, object: Object, name: String) -> Option<u32> {
        let numbers = &self
            .owners
            .get(&object)
            .filter(|_| !name.is_empty())?
            .numbers;
        let number = *numbers.last()?;
        let is_last_number = numbers.len() + 1 >= MOST_NUMBERS_OF_OBJECT;
        let entry = self.entries.get_mut(&number)?;
        let identity = self.identities.get_mut(&entry.made.id)?;
        let name = Some(identity.bounded(name));

        // Recordings may hold the number already, so a first name goes to the entry itself where no
        // other object has it.
        let is_first_name =
            entry.name.is_none() && !entry.was_shared && !identity.by_name.contains_key(&name);
        if is_first_name {
            identity.by_name.remove(&None);
            identity.by_name.insert(name.clone(), number);
        }
        if is_first_name || entry.is_private {
            entry.name = name;
            entry.version += 1;
            self.changes += 1;
            return Some(number);
        }
        let made = entry.made.clone();
        let number = if is_last_number {
            self.add_private(made, name)
        } else {
            self.acquire(made, name)
        };
        let numbers = &mut self.owners.get_mut(&object)?.numbers;
        if let Some(earlier) = numbers.iter().position(|&earlier| earlier == number) {
            numbers.remove(earlier);
            self.entries.get_mut(&number)?.owners -= 1;
        }
        numbers.push(number);
        Some(number)
    }

    fn add_private(&mut self, made: Arc<Made>, name: Option<String>) -> u32 {
        self.latest_number += 1;
        let entry = Entry {
            owners: 1,
            is_private: true,
            ..Entry::new(made, name)
        };
        self.entries.insert(self.latest_number, entry);
        self.latest_number
    }

    /// Returns the number of the pipeline that these shader objects amount to.
    pub fn number_of_shader_set(&mut self, set: &ShaderSet) -> u32 {
        if let Some(&number) = self.shader_sets.get(set) {
            return number;
        }
        let shaders = Vec::from_iter(set.0.iter().filter_map(|number| self.entries.get(number)));
        let names = Vec::from_iter(shaders.iter().filter_map(|shader| shader.name.as_deref()));
        let stage = |shader: &&Entry| {
            let mut stage: Stage = shader.made.parts.stages.first()?.clone();
            stage.name.clone_from(&shader.name);
            Some(stage)
        };
        let compiled = Compiled {
            ns: shaders.iter().map(|shader| shader.made.compiled.ns).sum(),
            ..Compiled::default()
        };
        let made = Made::new(
            Parts::of_stages(shaders.iter().filter_map(stage).collect()),
            compiled,
        );
        let identity = self.identities.entry(made.id).or_default();
        let name = (!names.is_empty()).then(|| identity.bounded(names.join(" + ")));
        let number = self.acquire(made, name);
        // A shader object alone amounts to its own entry, which the set must not keep for ever.
        if let Some(entry) = self
            .entries
            .get_mut(&number)
            .filter(|_| set.0.contains(&number))
        {
            entry.owners -= 1;
            if entry.owners == 0 {
                self.unused.insert((entry.unused_since_ns, number));
            }
        }
        self.shader_sets.insert(*set, number);
        number
    }

    pub fn id_of(&self, number: u32) -> Option<u64> {
        Some(self.entries.get(&number)?.made.id)
    }

    /// Its entry is never forgotten.
    pub fn add_variant(&mut self, original: u32, variant: Variant) -> Option<u32> {
        let original = self.entries.get(&original)?;
        let number = self.add_private(original.made.clone(), original.name.clone());
        self.entries.get_mut(&number)?.variant = Some(variant);
        Some(number)
    }

    pub fn note_twin_obstacle(&mut self, number: u32, obstacle: TwinObstacle) {
        if let Some(entry) = self.entries.get_mut(&number)
            && entry.twin_obstacle.replace(obstacle) != Some(obstacle)
        {
            entry.version += 1;
            self.changes += 1;
        }
    }

    /// Returns `None` if its version is the one known already.
    pub fn describe(&mut self, number: u32, known_version: Option<u32>) -> Option<Described> {
        let entry = self.entries.get_mut(&number)?;
        let version = entry
            .version
            .wrapping_add(entry.made.parts.module_namings());
        if known_version == Some(version) {
            return None;
        }
        if !std::mem::replace(&mut entry.was_described, true)
            && let Some(identity) = self.identities.get_mut(&entry.made.id)
        {
            identity.names_described += 1;
        }
        Some(Described {
            version,
            made: entry.made.clone(),
            name: entry.name.clone(),
            twin_obstacle: entry.twin_obstacle,
            variant: entry.variant,
        })
    }

    pub fn has(&self, number: u32) -> bool {
        self.entries.contains_key(&number)
    }

    /// All work that was submitted before that time has been described, so what was destroyed
    /// before it can go.
    pub fn forget_destroyed(&mut self, before_ns: u64) {
        let changes = self.changes;
        while let Some(&(since_ns, number)) = self.unused.first()
            && self.unused.len() > KEPT_UNUSED
            && since_ns < before_ns
        {
            self.unused.pop_first();
            self.forget(number);
        }
        if self.changes == changes {
            return;
        }
        let is_destroyed = |number: &u32| *number != 0 && !self.entries.contains_key(number);
        let gone = Vec::from_iter(
            self.shader_sets
                .extract_if(|set, _| set.0.iter().any(is_destroyed)),
        );
        for (_, number) in gone
            .into_iter()
            .filter(|(set, number)| !set.0.contains(number))
        {
            self.release(number, before_ns);
        }
    }

    fn forget(&mut self, number: u32) {
        self.changes += 1;
        let Some(Entry {
            made,
            name,
            is_private: false,
            ..
        }) = self.entries.remove(&number)
        else {
            return;
        };
        if let Some(identity) = self.identities.get_mut(&made.id) {
            identity.by_name.remove(&name);
            if identity.by_name.is_empty() {
                self.identities.remove(&made.id);
            }
        }
    }
}

impl Identity {
    fn bounded(&self, name: String) -> String {
        let is_known = |name: &String| self.by_name.contains_key(&Some(name.clone()));
        if self.names_described < MOST_EXACT_NAMES || is_known(&name) {
            return name;
        }
        let mut characters = Vec::from_iter(name.chars().map(|character| {
            if character.is_ascii_digit() {
                '#'
            } else {
                character
            }
        }));
        characters.dedup_by(|next, kept| (*next, *kept) == ('#', '#'));
        let without_digits = String::from_iter(characters);
        if self.names_described < 2 * MOST_EXACT_NAMES || is_known(&without_digits) {
            without_digits
        } else {
            OTHER_NAMES.into()
        }
    }
}

#[cfg(test)]
mod tests;

//! The large arguments that the commands of one batch have in common.
//!
//! At `verbose` an engine's draw has hundreds of values, and nearly all are those of the draw before. Building them
//! anew for each would take most of an export's time.

use super::Argument;
use crate::model::{BoundSet, Pipeline, StoredDetail};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::rc::Rc;

/// A set's number, its encoded descriptors and its dynamic offsets.
type SetKey<'a> = (u32, Option<&'a [u8]>, Vec<u32>);

#[derive(Default)]
pub struct SharedValues<'a> {
    /// These go by the pipeline's number.
    shader_statistics: FxHashMap<u32, Rc<Value>>,
    descriptor_sets: FxHashMap<SetKey<'a>, Rc<Value>>,
}

impl<'a> SharedValues<'a> {
    pub fn shader_statistics(&mut self, number: u32, pipeline: &Pipeline) -> Argument<'a> {
        let build = || json!(pipeline.shader_statistics).into();
        let value = self.shader_statistics.entry(number).or_insert_with(build);
        Argument::Shared(value.clone())
    }

    /// `set` is one of that detail's.
    pub fn descriptor_set(
        &mut self,
        detail: &'a StoredDetail,
        set: &BoundSet<Vec<u32>>,
    ) -> Argument<'a> {
        let descriptors = set.index.and_then(|index| detail.descriptor_set(index));
        let key = (set.number, descriptors, set.dynamic_offsets.clone());
        let build = || detail.of_set(set).into();
        let value = self.descriptor_sets.entry(key).or_insert_with(build);
        Argument::Shared(value.clone())
    }
}

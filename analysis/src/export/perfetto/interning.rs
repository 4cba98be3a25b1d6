//! Has each text written once, and called by a number from then on.

use super::schema::{Annotation, InternedData, InternedText, TrackEvent};
use rustc_hash::FxHashMap;
use serde_json::Value;
use tickline_capture::timeline::Arguments;

/// Past this many of one kind, new texts are written out each time, so that memory stays bounded.
const MOST_TEXTS: usize = 100_000;

#[derive(Default)]
pub struct Interner {
    categories: Table,
    event_names: Table,
    annotation_names: Table,
    annotation_values: Table,
    gpu_names: Table,
}

#[derive(Default)]
struct Table {
    numbers: FxHashMap<String, u64>,
    unwritten: Vec<InternedText>,
}

impl Table {
    /// Returns 0, which stands for no text, if there is no room.
    fn number(&mut self, text: &str) -> u64 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        if self.numbers.len() == MOST_TEXTS {
            return 0;
        }
        let iid = self.numbers.len() as u64 + 1;
        self.numbers.insert(text.into(), iid);
        self.unwritten.push(InternedText {
            iid,
            text: text.into(),
        });
        iid
    }

    fn number_or_text(&mut self, text: &str) -> (u64, Option<String>) {
        let number = self.number(text);
        (number, (number == 0).then(|| text.into()))
    }
}

impl Interner {
    /// This goes into the packet that first uses those texts.
    pub fn take_new(&mut self) -> Option<InternedData> {
        let take = |table: &mut Table| std::mem::take(&mut table.unwritten);
        let new = InternedData {
            categories: take(&mut self.categories),
            event_names: take(&mut self.event_names),
            annotation_names: take(&mut self.annotation_names),
            annotation_values: take(&mut self.annotation_values),
            gpu_names: take(&mut self.gpu_names),
            graphics_contexts: Vec::new(),
        };
        (new != InternedData::default()).then_some(new)
    }

    /// This is for a queue or a stage, which cannot be named in any other way.
    pub fn gpu_name(&mut self, name: &str) -> Option<u64> {
        Some(self.gpu_names.number(name)).filter(|&number| number != 0)
    }

    pub fn event(&mut self, category: &str, name: &str, arguments: &Arguments) -> TrackEvent {
        let (name_iid, name) = match category {
            // No two of these have the same name.
            "frame" | "iteration" => (0, Some(name.into())),
            _ => self.event_names.number_or_text(name),
        };
        TrackEvent {
            category_iids: vec![self.categories.number(category)],
            name_iid,
            name,
            annotations: self.annotations(arguments),
            ..TrackEvent::default()
        }
    }

    /// Perfetto counts an annotation without a value as an error.
    fn annotations(&mut self, arguments: &Arguments) -> Vec<Annotation> {
        let named = |(name, value): (&String, &Value)| {
            let annotation = self.annotation(value)?;
            let (name_iid, name) = self.annotation_names.number_or_text(name);
            Some(Annotation {
                name_iid,
                name,
                ..annotation
            })
        };
        arguments.iter().filter_map(named).collect()
    }

    fn annotation(&mut self, value: &Value) -> Option<Annotation> {
        let mut annotation = Annotation::default();
        match value {
            Value::Null => {}
            Value::Bool(value) => annotation.bool_value = Some(*value),
            Value::Number(number) if number.is_u64() => annotation.uint_value = number.as_u64(),
            Value::Number(number) => annotation.double_value = number.as_f64(),
            Value::String(text) => {
                (annotation.string_iid, annotation.string_value) =
                    self.annotation_values.number_or_text(text)
            }
            Value::Array(items) => {
                annotation.array_values =
                    items.iter().filter_map(|it| self.annotation(it)).collect()
            }
            Value::Object(entries) => annotation.dict_entries = self.annotations(entries),
        }
        (annotation != Annotation::default()).then_some(annotation)
    }
}

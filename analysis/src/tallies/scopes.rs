//! A row for each pass and label, told apart by name and by place: the labels and the pass around
//! it.

use crate::labels::{without_counters, without_numbers};
use crate::passes::{PassNames, PassTargets, Scope};
use crate::report::join_place;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tickline_capture::model::{Category, Detail, SpanName, Submission};
use tickline_capture::read::Context;
use xxhash_rust::xxh3::xxh3_64;

/// Some programs put a frame number in every label. Past this many rows of one kind, new names lose
/// their numbers. Past twice as many, they share one row.
const MOST_ROWS: usize = 4096;
const OTHERS: &str = "(all others)";
/// A pass whose targets take turns has a detail for each turn.
const MOST_DETAILS: usize = 8;
const RECENT_LABELS: usize = 16_384;

/// A row whose place and name stand for it. `None` is outside all passes and labels.
pub type PlaceId = Option<u32>;

#[derive(Default)]
pub struct Scopes {
    pub rows: Vec<ScopeRow>,
    /// By kind, place and the hash of the name.
    by_name: FxHashMap<(Category, PlaceId, u64), u32>,
    /// By the place around it and the hash of its name as a place.
    places: FxHashMap<(PlaceId, u64), u32>,
    pass_rows: usize,
    /// These go by the address of their text, which all executions of one shape share. Reading that text would be
    /// slow, since other threads keep changing the count of references beside it.
    recent_labels: Vec<Option<RecentLabel>>,
    pub pass_names: PassNames,
}

#[derive(Clone)]
struct RecentLabel {
    name: Arc<str>,
    place: PlaceId,
    row: u32,
}

pub struct ScopeRow {
    pub category: Category,
    pub name: String,
    pub place: PlaceId,
    /// The place of what runs inside it.
    pub inside: PlaceId,
    /// The distinct details that a pass has had.
    pub details: Vec<Detail>,
}

impl ScopeRow {
    pub fn targets(&self) -> Option<PassTargets> {
        self.details
            .iter()
            .map(PassTargets::of)
            .reduce(PassTargets::joined)
    }

    /// What runs inside "Frame 1" and inside "Frame 2" is in the same place.
    pub fn name_as_place(&self) -> String {
        as_place(self.category, &self.name)
    }
}

impl Scopes {
    pub fn row(
        &mut self,
        context: &Context,
        submission: &Submission,
        scope: Scope<'_>,
        place: PlaceId,
    ) -> u32 {
        if let (Category::Label, SpanName::Given(name)) = (scope.category, scope.name) {
            return self.label_row(name, place);
        }
        let name = self.pass_names.of_scope(context, submission, scope);
        let row = match self.by_name.get(&key_of(scope.category, place, name)) {
            Some(&row) => row,
            None => {
                let name = name.to_owned();
                self.named(scope.category, place, &name)
            }
        };
        let details = &mut self.rows[row as usize].details;
        if scope.category == Category::Pass
            && details.len() < MOST_DETAILS
            && !details.contains(scope.detail)
        {
            details.push(scope.detail.clone());
        }
        row
    }

    fn label_row(&mut self, name: &Arc<str>, place: PlaceId) -> u32 {
        let slot = Arc::as_ptr(name).addr() / align_of::<u128>() % RECENT_LABELS;
        match self.recent_labels.get(slot) {
            Some(Some(known)) if Arc::ptr_eq(&known.name, name) && known.place == place => {
                known.row
            }
            _ => {
                let row = self.named(Category::Label, place, name);
                self.recent_labels.resize(RECENT_LABELS, None);
                self.recent_labels[slot] = Some(RecentLabel {
                    name: name.clone(),
                    place,
                    row,
                });
                row
            }
        }
    }

    /// Returns the rows that stand for a place and for those around it, from the inside out.
    pub fn outwards(&self, place: PlaceId) -> impl Iterator<Item = &ScopeRow> {
        let row_of = |place: PlaceId| Some(&self.rows[place? as usize]);
        std::iter::successors(row_of(place), move |row| row_of(row.place))
    }

    fn named(&mut self, category: Category, place: PlaceId, name: &str) -> u32 {
        let key = key_of(category, place, name);
        if let Some(&row) = self.by_name.get(&key) {
            return row;
        }
        let rows = if category == Category::Pass {
            self.pass_rows
        } else {
            self.rows.len() - self.pass_rows
        };
        if rows >= 2 * MOST_ROWS && (place, name) != (None, OTHERS) {
            let general = key_of(category, place, &without_numbers(name));
            return self
                .by_name
                .get(&general)
                .copied()
                .unwrap_or_else(|| self.named(category, None, OTHERS));
        }
        if rows >= MOST_ROWS && name.contains(|c: char| c.is_ascii_digit()) {
            return self.named(category, place, &without_numbers(name));
        }
        let row = self.rows.len() as u32;
        let inside = *self
            .places
            .entry((place, xxh3_64(as_place(category, name).as_bytes())))
            .or_insert(row);
        self.rows.push(ScopeRow {
            category,
            name: name.into(),
            place,
            inside: Some(inside),
            details: Vec::new(),
        });
        self.pass_rows += usize::from(category == Category::Pass);
        self.by_name.insert(key, row);
        row
    }

    pub fn place_name(&self, place: PlaceId) -> String {
        let row = place.map(|row| &self.rows[row as usize]);
        row.map_or_else(String::new, |row| {
            join_place(&self.place_name(row.place), &row.name_as_place())
        })
    }
}

fn key_of(category: Category, place: PlaceId, name: &str) -> (Category, PlaceId, u64) {
    (category, place, xxh3_64(name.as_bytes()))
}

fn as_place(category: Category, name: &str) -> String {
    if category == Category::Label {
        without_counters(name)
    } else {
        name.into()
    }
}

//! Finds the pipelines that always run under one label, which can then be their title.

use super::lines::Subject;
use super::work::Work;
use std::collections::BTreeMap;
use tickline_capture::model::Category;
use tickline_capture::read::Context;

/// Returns each such pipeline's innermost label, by its id.
pub fn of(work: &Work, context: &Context) -> BTreeMap<String, String> {
    // An anonymous label is a hash, which says less than a description.
    if context.process.settings.anonymous {
        return BTreeMap::new();
    }
    // A row that has run under several labels, or under none, has `None` here.
    let mut by_row = BTreeMap::<u32, Option<String>>::new();
    for line in &work.books.ledger.lines {
        if let Subject::Pipeline { row, .. } = line.subject {
            let mut scopes = work.naming.scopes.outwards(line.place);
            let label = scopes.find(|it| it.category == Category::Label);
            let label = label.map(|it| it.name_as_place());
            let known = by_row.entry(row).or_insert_with(|| label.clone());
            known.take_if(|known| Some(&*known) != label.as_ref());
        }
    }
    let mut uses = BTreeMap::<&str, usize>::new();
    for label in by_row.values().flatten() {
        *uses.entry(label).or_default() += 1;
    }
    // A label around most pipelines, such as "Frame 7", tells none of them apart.
    let is_telling = |label: &&String| {
        uses[label.as_str()] <= (by_row.len() / 2).max(2) && label.contains(char::is_alphabetic)
    };
    let with_id = |(&row, label): (&u32, &Option<String>)| {
        let (device, number) = *work.naming.pipelines.rows[row as usize].members.first()?;
        let id = context.pipeline(device, number)?.id.clone();
        Some((id, label.as_ref().filter(is_telling)?.clone()))
    };
    by_row.iter().filter_map(with_id).collect()
}

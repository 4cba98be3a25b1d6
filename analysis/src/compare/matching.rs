//! Pairs the subjects of two sides, by the strongest likeness that singles out one on each.

use super::MatchedBy;
use super::subjects::Subject;
use crate::passes::without_ids;
use std::collections::BTreeMap;

pub struct Matches<'a> {
    pub pairs: Vec<([Subject<'a>; 2], MatchedBy)>,
    pub unmatched: [Vec<Subject<'a>>; 2],
}

pub fn pipelines(sides: [Vec<Subject<'_>>; 2], is_same_program: bool) -> Matches<'_> {
    let mut matches = Matches {
        pairs: Vec::new(),
        unmatched: sides,
    };
    matches.pair(MatchedBy::Content, |it| Some(&it.pipeline()?.id));
    matches.pair(MatchedBy::Shaders, |it| Some(&it.pipeline()?.shaders_hash));
    matches.pair(MatchedBy::Shaders, |it| {
        it.pipeline()
            .map(|own| (&own.shaders_hash, it.place, own.order_in_place))
    });
    let named = |it: &Subject<'_>| {
        it.is_named().then(|| {
            (
                it.name.to_owned(),
                it.pipeline().map(|own| own.kind.clone()),
            )
        })
    };
    matches.pair(MatchedBy::NameAndPlace, |it| Some((named(it)?, it.place)));
    matches.pair(MatchedBy::NameAndPlace, |it| {
        Some((named(it)?, it.place, it.pipeline()?.order_in_place))
    });
    matches.pair(MatchedBy::Name, named);
    // Nothing but its place is known of a pipeline without a name, which says something only within
    // one program.
    matches.pair(MatchedBy::Place, |it| {
        it.pipeline()
            .filter(|own| is_same_program && !own.is_named)
            .map(|own| (&own.kind, it.place, own.order_in_place))
    });
    matches.pair(MatchedBy::Place, |it| {
        it.pipeline()
            .filter(|own| is_same_program && !own.is_named)
            .map(|own| (&own.kind, without_ids(it.place), own.order_in_place))
    });
    matches
}

pub fn scopes(sides: [Vec<Subject<'_>>; 2]) -> Matches<'_> {
    let mut matches = Matches {
        pairs: Vec::new(),
        unmatched: sides,
    };
    matches.pair(MatchedBy::NameAndPlace, |it| Some((it.place, it.name)));
    matches.pair(MatchedBy::Name, |it| Some(it.name));
    matches.pair(MatchedBy::Place, |it| {
        Some([it.place, it.name].map(without_ids))
    });
    matches
}

impl<'a> Matches<'a> {
    fn pair<K: Ord>(&mut self, matched_by: MatchedBy, key: impl Fn(&Subject<'a>) -> Option<K>) {
        let mut groups = BTreeMap::<Option<K>, [Vec<Subject<'a>>; 2]>::new();
        for (side, subjects) in std::mem::take(&mut self.unmatched).into_iter().enumerate() {
            for subject in subjects {
                groups.entry(key(&subject)).or_default()[side].push(subject);
            }
        }
        for (key, group) in groups {
            if key.is_some() && group.iter().all(|side| side.len() == 1) {
                self.pairs
                    .push((group.map(|mut side| side.remove(0)), matched_by));
            } else {
                for (rest, side) in self.unmatched.iter_mut().zip(group) {
                    rest.extend(side);
                }
            }
        }
    }
}

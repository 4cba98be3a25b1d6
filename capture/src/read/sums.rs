//! Adds up the counters of the commands inside each open scope.

use crate::model::{CounterSums, Statistics};
use serde::{Deserialize, Serialize};

/// A command adds only to the innermost scope, and a scope hands its sums outwards when it closes. That keeps both
/// cheap at any depth.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ScopeSums {
    /// Each open scope has one, with the outermost first. It lacks what the later ones hold.
    levels: Vec<CounterSums>,
}

impl ScopeSums {
    #[inline]
    pub fn open(&mut self) {
        self.levels.push(CounterSums::default());
    }

    #[inline]
    pub fn add(&mut self, statistics: Statistics<'_>) {
        if let Some(innermost) = self.levels.last_mut() {
            innermost.add(statistics);
        }
    }

    /// Gives `take` the sums of the scope at that depth. Those that opened after it stay open.
    #[inline]
    pub fn close(&mut self, depth: usize, take: impl FnOnce(Statistics<'_>)) {
        let (outer, rest) = self.levels.split_at_mut(depth);
        let (own, later) = rest.split_first().expect("each open scope has a level");
        if let Some(parent) = outer.last_mut() {
            parent.add(own.statistics());
        }
        if later.is_empty() {
            take(own.statistics());
            self.levels.truncate(depth);
        } else {
            let mut all = own.clone();
            later.iter().for_each(|it| all.add(it.statistics()));
            take(all.statistics());
            self.levels.remove(depth);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::CounterSet;

    #[test]
    fn scopes_that_cross_have_just_what_ran_while_they_were_open() {
        let mut sums = ScopeSums::default();
        let add = |sums: &mut ScopeSums, value| {
            sums.add(Statistics {
                set: CounterSet(1),
                values: &[value],
            })
        };
        let mut closed = Vec::<u64>::new();
        for value in [1, 10, 100] {
            sums.open();
            add(&mut sums, value);
        }
        sums.close(1, |it| closed.extend(it.values));
        add(&mut sums, 1000);
        sums.close(1, |it| closed.extend(it.values));
        add(&mut sums, 10_000);
        sums.close(0, |it| closed.extend(it.values));
        assert_eq!(closed, [110, 1100, 11_111]);
    }
}

//! Finds the row of the pass that each picture is of.

use super::scopes::Scopes;
use crate::report::{PictureReport, join_place, scope_key};
use rustc_hash::FxHashMap;
use tickline_capture::model::{Picture, Submission};
use tickline_capture::read::Context;

#[derive(Default)]
pub struct PicturedPasses {
    /// By device and queue, the latest frame and how many passes it has had.
    counts: FxHashMap<(u32, u32), (u64, u32)>,
    /// By device, queue, frame and that count, the rows among the scopes.
    rows: FxHashMap<(u32, u32, u64, u32), u32>,
}

impl PicturedPasses {
    /// Takes each pass in order. A picture is in the capture before its batch is.
    pub fn add(&mut self, context: &Context, submission: &Submission, row: u32) {
        if context.process.settings.pictures.is_none() {
            return;
        }
        let (device, batch) = (submission.device, &submission.batch);
        let (frame, count) = self.counts.entry((device, batch.queue)).or_default();
        if std::mem::replace(frame, batch.frame) != batch.frame {
            *count = 0;
        }
        if context
            .pictures
            .first()
            .is_some_and(|it| it.frame == batch.frame)
        {
            self.rows
                .insert((device, batch.queue, batch.frame, *count), row);
        }
        *count += 1;
    }

    pub fn reports(&self, context: &Context, scopes: &Scopes) -> Vec<PictureReport> {
        let report = |picture: &Picture| {
            let row = picture.pass.and_then(|pass| {
                self.rows
                    .get(&(picture.device, picture.queue, picture.frame, pass))
            });
            let pass = row.map(|&row| {
                let row = &scopes.rows[row as usize];
                join_place(&scopes.place_name(row.place), &row.name)
            });
            PictureReport {
                row: pass.as_deref().map(|title| scope_key(title, true)),
                title: match (pass, picture.pass) {
                    (Some(title), _) => title,
                    (None, Some(count)) => format!("Pass {}", u64::from(count) + 1),
                    (None, None) => "Presented".into(),
                },
                picture: picture.clone(),
            }
        };
        let mut reports = Vec::from_iter(context.pictures.iter().map(report));
        reports.sort_by_key(|it| it.picture.pass.is_none());
        reports
    }
}

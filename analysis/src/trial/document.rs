//! The sentences and the table of a trial.

use super::{Limit, Outcome, Trial, VariantReport, WhatIfs};
use crate::compare::Verdict;
use crate::document::{Conclusion, Document};
use crate::sentence::{Piece, capitalised};
use crate::table::{Cell, Row, Table, Tone};
use crate::units::{counted, duration, percent};

fn conclusion(summary: String, evidence: impl IntoIterator<Item = String>) -> Conclusion {
    Conclusion {
        kind: None,
        summary: vec![Piece::Text(summary)],
        evidence: evidence
            .into_iter()
            .map(|it| vec![Piece::Text(it)])
            .collect(),
        frames: Vec::new(),
    }
}

impl Trial {
    pub fn document(&self) -> Document {
        let of_call = self
            .call_ns
            .map(|ns| format!(". A call takes {}", duration(ns)));
        let of_unit = self
            .per_frame_ns
            .map(|ns| format!(", and all in a usual {} {}", self.unit, duration(ns)));
        let conclusions = match &self.what_if {
            Some(what_ifs) => vec![self.answer(what_ifs)],
            None => self.variants.iter().map(|it| self.judgement(it)).collect(),
        };
        let is_open = match &self.what_if {
            Some(what_ifs) => what_ifs.answer == Limit::Unknown,
            None => self
                .variants
                .iter()
                .any(|it| it.verdict == Verdict::Inconclusive && it.result != Outcome::Different),
        };
        Document {
            title: self.title.clone(),
            subtitles: vec![format!("Pipeline {}{}{}", self.id, of_call.unwrap_or_default(), of_unit.unwrap_or_default())],
            warnings: self.warnings.clone(),
            conclusions,
            tables: vec![self.table()],
            notes: Vec::from_iter(is_open.then(|| "More rounds would narrow an interval: let the program run for longer, and raise --time-limit.".into())),
            ..Document::default()
        }
    }

    fn judgement(&self, variant: &VariantReport) -> Conclusion {
        let name = &variant.name;
        let effect = |verb: &str| {
            let in_frame = variant
                .effect_ns
                .map(|ns| format!("{} in a usual {}", duration(ns.unsigned_abs()), self.unit));
            let in_call = variant.ratio.zip(self.call_ns).map(|(ratio, ns)| {
                format!(
                    "{} in each call",
                    duration(((ratio - 1.0).abs() * ns as f64) as u64)
                )
            });
            in_frame
                .or(in_call)
                .map_or_else(String::new, |it| format!(", and would {verb} {it}"))
        };
        let ratio = variant.ratio.unwrap_or(1.0);
        let summary = match variant.verdict {
            _ if variant.result == Outcome::Different => {
                format!("{name} gives a different result, so its time means nothing.")
            }
            Verdict::Faster => format!(
                "{name} is faster: it takes {ratio:.3} of the time{}.",
                effect("save")
            ),
            Verdict::Slower => format!(
                "{name} is slower: it takes {ratio:.3} of the time{}.",
                effect("add")
            ),
            Verdict::Same => format!(
                "{name} takes the same time, within {}.",
                percent(self.margin)
            ),
            Verdict::Inconclusive => format!(
                "{name} has no verdict after {}.",
                counted(variant.rounds as u64, "round", "rounds")
            ),
        };
        let explanation = variant.explanation.as_deref().unwrap_or_default();
        let result = match variant.result {
            Outcome::Identical => "Its results are identical.".into(),
            Outcome::Close => format!("Its results are close: {explanation}."),
            Outcome::Different => format!("{}.", capitalised(explanation)),
            Outcome::Unchecked => format!("Its results are unchecked, because {explanation}."),
        };
        let pictures = (!variant.pictures.is_empty())
            .then(|| format!("The pictures are {}.", variant.pictures.join(", ")));
        conclusion(summary, [result].into_iter().chain(pictures))
    }

    fn answer(&self, what_ifs: &WhatIfs) -> Conclusion {
        let summary = match what_ifs.answer {
            Limit::Vertices => {
                "Vertices take the time. Draw fewer, or make the stages before the rasteriser cheaper."
            }
            Limit::Shading => {
                "Shading takes the time. Make the fragment shader cheaper, or shade fewer fragments."
            }
            Limit::Blending => {
                "Blending takes the time. Cover fewer pixels, or use a narrower target."
            }
            Limit::Pixels => {
                "Rasterising takes the time, and neither shading nor blending. Cover fewer pixels, or draw fewer small triangles."
            }
            Limit::Unknown => {
                "What takes the time is unknown, since the experiments were not measured well enough."
            }
        };
        let of_shares = [
            what_ifs.vertices.map(|it| format!("With hardly a pixel to fill, {} of the draws' time remains.", percent(it))),
            what_ifs.shading.map(|it| format!("A constant colour is shown to save {} of it.", percent(it))),
            what_ifs.blending.map(|it| format!("Drawing without blending is shown to save {} of it.", percent(it))),
            what_ifs.most_gain_ns.map(|ns| match u64::try_from(ns) {
                Ok(ns) => format!("A frame without the draws takes {} less of the GPU. That is the most that could be gained.", duration(ns)),
                Err(_) => "A frame without the draws takes no less of the GPU, so there is nothing to gain.".into(),
            }),
        ];
        let left_out = self.variants.iter().filter_map(|it| {
            Some(format!(
                "Not tried: {}, because {}.",
                it.name,
                it.explanation.as_ref()?
            ))
        });
        // The table has the figures with their intervals, which is all that loose ones are good for.
        let settled = of_shares
            .into_iter()
            .flatten()
            .filter(|_| what_ifs.answer != Limit::Unknown);
        conclusion(summary.into(), settled.chain(left_out))
    }

    fn table(&self) -> Table {
        let row = |it: &VariantReport| {
            let (verdict, tone) = match it.verdict {
                _ if it.result == Outcome::Different => ("void", Tone::Slower),
                Verdict::Slower => ("slower", Tone::Slower),
                Verdict::Faster => ("faster", Tone::Faster),
                Verdict::Same => ("same", Tone::Plain),
                Verdict::Inconclusive => ("inconclusive", Tone::Plain),
            };
            let result = ["identical", "close", "unchecked", "different"][it.result as usize];
            let cells = [
                Cell::figure(it.ratio, |it| format!("{it:.3}")),
                it.low
                    .zip(it.high)
                    .map(|(low, high)| Cell::words(format!("{low:.3} to {high:.3}")))
                    .unwrap_or_default(),
                Cell::signed_time(it.effect_ns),
                Cell::count(it.rounds as u64),
                Cell::words(verdict),
                if self.what_if.is_some() {
                    Cell::default()
                } else {
                    Cell::words(result)
                },
            ];
            Row {
                tone,
                ..Row::new(&it.name, cells)
            }
        };
        let columns = [
            ("ratio", 0),
            ("interval", 1),
            ("effect", 2),
            ("rounds", 3),
            ("verdict", 0),
            ("result", 0),
        ];
        Table::new(
            "Variants",
            "Variant",
            &columns,
            self.variants.iter().filter(|it| it.rounds > 0).map(row),
        )
    }
}

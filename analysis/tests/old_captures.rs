//! Captures that earlier versions wrote must open whole, and report the same. `tests/captures` has
//! them, each with its report. Never write those files again: add a folder for a new version of the
//! format.

use serde_json::{Value, json};
use std::path::Path;
use tickline_analysis::index::Indexer;

/// Their words and their rules may improve.
const JUDGEMENTS: [&str; 3] = ["warnings", "findings", "hitches"];

/// A later version may add fields.
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, then)| assert_holds(&now[name], then, &format!("{path}.{name}"))),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (at, then) in items.iter().enumerate() {
                // Rows are ranked by the usual frame, and were by their totals.
                let is_same_row = |it: &&Value| {
                    then["calls"].is_u64()
                        && ["name", "place"].iter().all(|key| it[key] == then[key])
                };
                let row = now.as_array().unwrap().iter().find(is_same_row);
                assert_holds(row.unwrap_or(&now[at]), then, &format!("{path}[{at}]"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn each_level_of_each_format_reports_the_same() {
    let formats = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/captures")
        .read_dir()
        .unwrap();
    for format in formats.map(|entry| entry.unwrap().path()) {
        let levels = ["timing", "structure", "workload", "verbose"].map(|it| (it, it));
        let with_counts =
            Some(("counts", "verbose")).filter(|_| format.join("counts.tkl").exists());
        for (name, level) in levels.into_iter().chain(with_counts) {
            let read =
                |ending: &str| std::fs::read(format.join(name).with_extension(ending)).unwrap();
            let mut indexer = Indexer::default();
            indexer.feed(&read("tkl")[..]).unwrap();
            let report = indexer.finish().unwrap().0.report;
            assert!(
                report.complete && report.settings.level.key() == level && report.totals.draws > 0
            );
            // Through text, as the stored one went.
            let now = serde_json::from_str(&json!(report).to_string()).unwrap();
            let mut then: Value = serde_json::from_slice(&read("json")).unwrap();
            // A later version may offer more kinds of capture, and so have more hints.
            let hints = then
                .as_object_mut()
                .unwrap()
                .remove("hints")
                .unwrap_or(json!([]));
            for hint in hints.as_array().unwrap() {
                assert!(report.hints.iter().any(|it| it == hint), "{hint}");
            }
            then.as_object_mut()
                .unwrap()
                .retain(|name, _| !JUDGEMENTS.contains(&name.as_str()));
            assert_holds(&now, &then, &format!("{}: {name}", format.display()));
        }
    }
}

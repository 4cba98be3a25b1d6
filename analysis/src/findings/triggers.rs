//! Says why a ring was saved.

use super::Hitches;
use crate::FrameRange;
use crate::report::{Terms, TriggerReport};
use crate::sentence::{Sentence, sentence};
use crate::time_of_day::time_of_day;
use crate::units::duration;
use tickline_capture::model::{Trigger, TriggerCause};
use tickline_capture::read::Context;

pub fn reports(
    context: &Context,
    terms: Terms,
    hitches: &Hitches,
    range: Option<FrameRange>,
) -> Vec<TriggerReport> {
    let wanted = context
        .triggers
        .iter()
        .filter(|it| range.is_none_or(|range| range.contains(it.frame)));
    let report = |(position, trigger): (usize, &Trigger)| {
        let since_start_ns = trigger.time_ns.saturating_sub(context.process.started_ns);
        let time = time_of_day(&context.process, trigger.time_ns);
        let verb = if position == 0 {
            "Saved"
        } else {
            "Triggered again"
        };
        let when = time
            .as_ref()
            .map_or(String::new(), |time| format!(" at {time}"));
        let began_ns = since_start_ns.saturating_sub(trigger.length_ns.unwrap_or(0));
        let hitch = hitches.worst_between(began_ns, since_start_ns);
        let hitch = hitch.filter(|it| it.cause.is_known());
        let cause = hitch.map(|it| sentence!(": {}", it.explanation.clone()));
        TriggerReport {
            cause: trigger.cause,
            frame: trigger.frame,
            since_start_ns,
            time_of_day: time,
            length_ns: trigger.length_ns,
            limit_ns: trigger.limit_ns,
            explanation: sentence!(
                "{}{}, because {}{}.",
                verb,
                when,
                reason(trigger, terms),
                cause.unwrap_or_default()
            ),
        }
    };
    wanted.enumerate().map(report).collect()
}

fn reason(trigger: &Trigger, terms: Terms) -> Sentence {
    let frame = terms.frame(trigger.frame);
    let took = || {
        let [length, limit] =
            [trigger.length_ns, trigger.limit_ns].map(|ns| duration(ns.unwrap_or(0)));
        format!("took {length}, against a limit of {limit}")
    };
    match trigger.cause {
        TriggerCause::Frame => sentence!("{} {}", frame, took()),
        TriggerCause::Iteration => sentence!("the iteration from {} {}", frame, took()),
        TriggerCause::Request => sentence!("`tickline ctl` or a key asked for it in {}", frame),
        TriggerCause::Program => sentence!("the program asked for it in {}", frame),
        TriggerCause::DeviceLost => sentence!("the device was lost in {}", frame),
        TriggerCause::Hang => sentence!("the work came to a standstill in {}", frame),
        TriggerCause::Death => match &trigger.exit_status {
            Some(status) => sentence!("the program died after {} ({})", frame, status.as_str()),
            None => sentence!(
                "the program ended after {} without running its exit handlers, as in a crash or a kill",
                frame
            ),
        },
        TriggerCause::Unknown => "of something that this version of Tickline does not know".into(),
    }
}

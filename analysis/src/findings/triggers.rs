//! Says why a ring was saved.

use super::Hitches;
use crate::FrameRange;
use crate::report::TriggerReport;
use crate::time_of_day::time_of_day;
use crate::units::duration;
use tickline_capture::model::{Trigger, TriggerCause};
use tickline_capture::read::Context;

pub fn reports(
    context: &Context,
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
        let cause = hitch.map_or(String::new(), |it| format!(": {}", it.explanation));
        TriggerReport {
            cause: trigger.cause,
            frame: trigger.frame,
            since_start_ns,
            time_of_day: time,
            length_ns: trigger.length_ns,
            limit_ns: trigger.limit_ns,
            explanation: format!("{verb}{when}, because {}{cause}.", reason(trigger)),
        }
    };
    wanted.enumerate().map(report).collect()
}

fn reason(trigger: &Trigger) -> String {
    let frame = trigger.frame;
    let took = || {
        let [length, limit] =
            [trigger.length_ns, trigger.limit_ns].map(|ns| duration(ns.unwrap_or(0)));
        format!("took {length}, against a limit of {limit}")
    };
    match trigger.cause {
        TriggerCause::Frame => format!("frame {frame} {}", took()),
        TriggerCause::Iteration => format!("the iteration from frame {frame} {}", took()),
        TriggerCause::Request => format!("`tickline ctl` or a key asked for it in frame {frame}"),
        TriggerCause::Program => format!("the program asked for it in frame {frame}"),
        TriggerCause::DeviceLost => format!("the device was lost in frame {frame}"),
        TriggerCause::Hang => format!("the work came to a standstill in frame {frame}"),
        TriggerCause::Death => match &trigger.exit_status {
            Some(status) => format!("the program died after frame {frame} ({status})"),
            None => format!(
                "the program ended after frame {frame} without running its exit handlers, as in a crash or a kill"
            ),
        },
        TriggerCause::Unknown => "of something that this version of Tickline does not know".into(),
    }
}

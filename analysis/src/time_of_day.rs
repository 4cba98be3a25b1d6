//! Moments of a capture as a user knows them: in seconds from its start, or by the clock on the
//! wall of the machine that made it.

use std::str::FromStr;
use std::time::UNIX_EPOCH;
use tickline_capture::model::{Interval, Process};

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// Returns the nanoseconds since local midnight, or since UTC's if the capture knows no better.
fn start_of(process: &Process) -> Option<i128> {
    let started = humantime::parse_rfc3339(&process.started)
        .ok()?
        .duration_since(UNIX_EPOCH)
        .ok()?;
    let offset = i128::from(process.utc_offset_seconds.unwrap_or(0)) * SECOND;
    Some((started.as_nanos() as i128 + offset).rem_euclid(DAY))
}

pub fn time_of_day(process: &Process, time_ns: u64) -> Option<String> {
    let ns = start_of(process)? + i128::from(time_ns) - i128::from(process.started_ns);
    let ms = ns.rem_euclid(DAY) / 1_000_000;
    let zone = if process.utc_offset_seconds.is_some() {
        ""
    } else {
        " UTC"
    };
    Some(format!(
        "{:02}:{:02}:{:02}.{:03}{zone}",
        ms / 3_600_000,
        ms / 60_000 % 60,
        ms / 1000 % 60,
        ms % 1000
    ))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Moment {
    SinceStart(i128),
    SinceMidnight(i128),
}

/// The time that a user asks for. An end that is `None` is that of the capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    first: Option<Moment>,
    last: Option<Moment>,
}

impl TimeRange {
    /// `whole` is the time that the capture covers. A time of day is taken on the nearest day.
    pub fn within(self, process: &Process, whole: Interval) -> Interval {
        let started = i128::from(process.started_ns);
        let place = |moment: Moment, around: i128| match moment {
            Moment::SinceStart(ns) => started + ns,
            Moment::SinceMidnight(ns) => {
                let on_first_day = started + ns - start_of(process).unwrap_or(0);
                around + (on_first_day - around + DAY / 2).rem_euclid(DAY) - DAY / 2
            }
        };
        let middle = i128::from(whole.start_ns) + i128::from(whole.duration_ns() / 2).min(DAY / 2);
        let first = self.first.map(|it| place(it, middle));
        let last = self
            .last
            .map(|it| place(it, first.map_or(middle, |first| first + DAY / 2)));
        let clamped = |ns: i128| ns.clamp(0, u64::MAX.into()) as u64;
        Interval {
            start_ns: first.map_or(0, clamped),
            end_ns: last.map_or(u64::MAX, clamped),
        }
    }

    /// Writes that time in both the ways that a user can ask for it.
    pub fn describe(process: &Process, time: Interval) -> String {
        let seconds = |ns: u64| ns.saturating_sub(process.started_ns) as f64 / 1e9;
        let by_clock = time_of_day(process, time.start_ns).zip(time_of_day(process, time.end_ns));
        let by_clock = by_clock.map_or(String::new(), |(first, last)| {
            format!(", or {first}..{last}")
        });
        format!(
            "{:.1}..{:.1}{by_clock}",
            seconds(time.start_ns),
            seconds(time.end_ns)
        )
    }
}

impl Moment {
    /// Also returns the unit that it was written to, which is what it covers when it stands alone.
    fn parse(text: &str) -> Option<(Self, i128)> {
        let text = text.strip_suffix("UTC").unwrap_or(text).trim_end();
        let seconds = |text: &str| {
            let number = text
                .parse::<f64>()
                .ok()
                .filter(|it| (0.0..1e9).contains(it))?;
            let decimals = text
                .split_once('.')
                .map_or(0, |(_, digits)| digits.len().min(9));
            Some((
                (number * 1e9).round() as i128,
                SECOND / 10i128.pow(decimals as u32),
            ))
        };
        let part = |text: &str, limit: i128| {
            text.parse::<i128>()
                .ok()
                .filter(|it| (0..limit).contains(it))
        };
        let minutes =
            |hours, minutes| Some((part(hours, 24)? * 60 + part(minutes, 60)?) * 60 * SECOND);
        match Vec::from_iter(text.split(':'))[..] {
            [time] => {
                let with_unit = || {
                    Some((
                        humantime::parse_duration(time).ok()?.as_nanos() as i128,
                        SECOND,
                    ))
                };
                seconds(time)
                    .or_else(with_unit)
                    .map(|(ns, unit)| (Self::SinceStart(ns), unit))
            }
            [hour, minute] => Some((Self::SinceMidnight(minutes(hour, minute)?), 60 * SECOND)),
            [hour, minute, second] => {
                let (ns, unit) = seconds(second).filter(|&(ns, _)| ns < 60 * SECOND)?;
                Some((Self::SinceMidnight(minutes(hour, minute)? + ns), unit))
            }
            _ => None,
        }
    }

    fn later_by(self, more_ns: i128) -> Self {
        match self {
            Self::SinceStart(ns) => Self::SinceStart(ns + more_ns),
            Self::SinceMidnight(ns) => Self::SinceMidnight(ns + more_ns),
        }
    }
}

impl FromStr for TimeRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let help = || {
            "write seconds from the start such as 90..100, or times of day such as 14:05:20..14:05:30".to_owned()
        };
        let text = text.trim();
        let Some((first, last)) = ["..=", "...", "..", "-"]
            .into_iter()
            .find_map(|between| text.split_once(between))
        else {
            let (moment, unit) = Moment::parse(text).ok_or_else(help)?;
            return Ok(Self {
                first: Some(moment),
                last: Some(moment.later_by(unit)),
            });
        };
        let end = |text: &str| match text.trim() {
            "" => Ok(None),
            text => Moment::parse(text)
                .map(|(moment, _)| Some(moment))
                .ok_or_else(help),
        };
        match (end(first)?, end(last)?) {
            (Some(Moment::SinceStart(from)), Some(Moment::SinceStart(to))) if from > to => {
                Err(format!("{} comes after {}", first.trim(), last.trim()))
            }
            // Some would read "-5" as the last five seconds.
            (first, last) if first.or(last).is_some() && !text.starts_with('-') => {
                Ok(Self { first, last })
            }
            _ => Err(help()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STARTED_MS: u64 = 1_000_000;

    /// It starts ten seconds before local midnight.
    fn process() -> Process {
        Process {
            started: "2026-03-01T21:59:50.000Z".into(),
            started_ns: STARTED_MS * 1_000_000,
            utc_offset_seconds: Some(7200),
            ..Process::default()
        }
    }

    #[test]
    fn ranges_as_people_type_them() {
        let whole = Interval {
            start_ns: STARTED_MS * 1_000_000,
            end_ns: (STARTED_MS + 100_000) * 1_000_000,
        };
        let ms = |text: &str| {
            let time = text.parse::<TimeRange>().unwrap().within(&process(), whole);
            [time.start_ns, time.end_ns].map(|ns| (ns / 1_000_000) as i64 - STARTED_MS as i64)
        };
        for text in [
            "5..70",
            " 5.0 .. 70s ",
            "5-1m10s",
            "23:59:55..0:01",
            "5000ms...00:01:00.000",
        ] {
            assert_eq!(ms(text), [5000, 70_000], "{text}");
        }
        assert_eq!(ms("23:59..00:00"), [-50_000, 10_000]);
        assert_eq!(
            ["00:00:02", "12.5"].map(ms),
            [[12_000, 13_000], [12_500, 12_600]]
        );
        for text in [
            "", "..", "-5", "9..3", "1,5..2", "24:00", "1:60", "1:2:60", "noon", "nan", "1..2..3",
        ] {
            assert!(text.parse::<TimeRange>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_time_of_day_is_local_where_the_capture_knows_that() {
        let time_ns = (STARTED_MS + 12_345) * 1_000_000;
        assert_eq!(time_of_day(&process(), time_ns).unwrap(), "00:00:02.345");
        let old = Process {
            utc_offset_seconds: None,
            ..process()
        };
        assert_eq!(time_of_day(&old, time_ns).unwrap(), "22:00:02.345 UTC");
    }
}

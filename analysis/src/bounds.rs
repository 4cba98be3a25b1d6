//! Says what bounds a kernel, where its counts and its time show that. `docs/counts.md` has the rules.

use crate::report::Bound;
use crate::shader_work::ShaderWork;
use crate::units::{bytes, count, counted, duration, percent, scaled};
use tickline_capture::model::Peaks;

/// From this share of a peak on, nothing else can be the greater limit.
const NEAR_PEAK: f64 = 0.5;
/// Further from a peak, a kernel is bound by it only if all else would take this much less time.
const DOMINANCE: f64 = 4.0;
/// A chain in which each operation waits for the last reaches few percent of the arithmetic peak, and
/// scattered loads reach a tenth of the memory's.
const LEAST_SHARE_OF_ARITHMETIC: f64 = 0.02;
const LEAST_SHARE_OF_MEMORY: f64 = 0.1;
/// Bytes that are asked for faster than this come from a cache.
const MOST_SHARE_OF_UNCACHED: f64 = 1.2;
const FEW_LANES: f64 = 0.5;
/// This is a tenth of what 16 lanes of PCIe 3 carry, which scattered loads reach.
const LEAST_BYTES_PER_NS_OF_BUS: f64 = 1.5;
/// These stand in for accesses that have no peak of their own, as so many bytes from memory.
const BYTES_OF_A_SAMPLE: f64 = 16.0;
const BYTES_OF_AN_ATOMIC: f64 = 64.0;
const BYTES_OF_A_BARRIER: f64 = 4.0;
const SPEED_OF_SHARED_MEMORY: f64 = 8.0;

/// A mean call of one size.
pub struct Call {
    pub work: ShaderWork,
    pub ns: Option<f64>,
    pub bound_bytes: Option<f64>,
    /// This much of that lies in system memory, on a GPU that has memory of its own.
    pub far_bytes: f64,
    /// Only a kernel has this.
    pub workgroup: Option<Workgroup>,
}

#[derive(Clone, Copy)]
pub struct Workgroup {
    pub invocations: f64,
    pub subgroup_size: Option<u32>,
}

pub struct Verdict {
    pub bound: Bound,
    pub share_of_limit: Option<f64>,
    pub explanation: String,
}

impl Workgroup {
    /// Returns the share of its subgroups' lanes that a workgroup has invocations for.
    pub fn filled_lanes(self) -> f64 {
        let size = f64::from(self.subgroup_size.unwrap_or(1));
        self.invocations / ((self.invocations / size).ceil() * size)
    }
}

/// The time that each part of a call would take at the device's peaks, as a share of its real time.
struct Shares {
    arithmetic: f64,
    asked: f64,
    /// This is for the lesser of the bytes that it asks for and those that it has bound.
    least_traffic: Option<f64>,
    other_accesses: f64,
}

impl Shares {
    fn of(call: &Call, ns: f64, peaks: &Peaks) -> Self {
        let work = &call.work;
        let share = |amount: f64, per_second: f64| amount / per_second / (ns / 1e9);
        let others = work.shared_bytes / SPEED_OF_SHARED_MEMORY
            + work.samples * BYTES_OF_A_SAMPLE
            + work.atomics() * BYTES_OF_AN_ATOMIC
            + work.barriers * BYTES_OF_A_BARRIER;
        Self {
            arithmetic: share(work.flops, peaks.flops_per_second)
                + share(work.integer_ops, peaks.integer_ops_per_second),
            asked: share(work.needed_bytes(), peaks.bytes_per_second),
            least_traffic: call
                .bound_bytes
                .map(|it| share(it.min(work.needed_bytes()), peaks.bytes_per_second)),
            other_accesses: share(others, peaks.bytes_per_second),
        }
    }

    /// Without the bound ranges, only a rate that memory could have delivered says anything.
    fn traffic(&self) -> f64 {
        self.least_traffic.unwrap_or(
            if (NEAR_PEAK..=MOST_SHARE_OF_UNCACHED).contains(&self.asked) {
                self.asked
            } else {
                0.0
            },
        )
    }
}

pub fn judge(call: &Call, peaks: Option<&Peaks>) -> Verdict {
    let unknown = |explanation: String| Verdict {
        bound: Bound::Unknown,
        share_of_limit: None,
        explanation,
    };
    let Some(ns) = call.ns.filter(|&ns| ns > 0.0) else {
        return of_divergence(call).unwrap_or_else(|| unknown("No call of it was timed.".into()));
    };
    if let Some(verdict) = of_bus(call, ns, peaks) {
        return verdict;
    }
    let Some(peaks) = peaks.filter(|it| {
        it.flops_per_second
            .min(it.integer_ops_per_second)
            .min(it.bytes_per_second)
            > 0.0
    }) else {
        let lack = "The device's peaks are not known. `tickline doctor` measures and keeps them.";
        return of_divergence(call).unwrap_or_else(|| unknown(lack.into()));
    };
    let shares = Shares::of(call, ns, peaks);
    let traffic = shares.traffic();
    // Fixed-function work may be what a draw waits for, and no count shows that.
    let is_kernel = call.workgroup.is_some();
    let by_arithmetic = || of_arithmetic(call, ns, shares.arithmetic);
    let by_memory = || of_memory(call, traffic, peaks);
    let launch = of_launch(call, ns, peaks);
    if launch.is_none() && shares.arithmetic.max(traffic) >= NEAR_PEAK {
        return if shares.arithmetic >= traffic {
            by_arithmetic()
        } else {
            by_memory()
        };
    }
    if let Some(verdict) = launch.or_else(|| of_divergence(call)) {
        return verdict;
    }
    if is_kernel
        && shares.arithmetic
            >= LEAST_SHARE_OF_ARITHMETIC.max(DOMINANCE * (shares.asked + shares.other_accesses))
    {
        return by_arithmetic();
    }
    let cached = shares.asked - traffic;
    if is_kernel
        && traffic
            >= LEAST_SHARE_OF_MEMORY
                .max(DOMINANCE * (shares.arithmetic + shares.other_accesses))
                .max(cached)
    {
        return by_memory();
    }
    let of_bound = shares.least_traffic.filter(|&it| it < shares.asked / 2.0).map_or_else(String::new, |it| {
        format!(", most of them again and again: reading what it has bound once would take {} of its time", percent(it))
    });
    unknown(format!(
        "It reaches {} of the arithmetic peak. It asks for bytes at {} of the memory's peak{of_bound}.",
        percent(shares.arithmetic),
        percent(shares.asked)
    ))
}

fn of_arithmetic(call: &Call, ns: f64, share: f64) -> Verdict {
    let rate = scaled(call.work.arithmetic() / ns * 1e9, "");
    let remark = match share {
        ..NEAR_PEAK => {
            " It does little else, so its operations wait for each other, or are slow ones such as divisions."
        }
        1.1.. => {
            " The peak is that of plain 32-bit numbers, and the driver may have dropped some operations."
        }
        _ => "",
    };
    Verdict {
        bound: Bound::Arithmetic,
        share_of_limit: Some(share),
        explanation: format!(
            "It does {rate} operations a second, which is {} of the device's peak.{remark}",
            percent(share)
        ),
    }
}

fn of_memory(call: &Call, share: f64, peaks: &Peaks) -> Verdict {
    let moved = call.bound_bytes.map_or(call.work.needed_bytes(), |it| {
        it.min(call.work.needed_bytes())
    });
    let remark = if share > MOST_SHARE_OF_UNCACHED {
        " That much fits in a cache."
    } else {
        ""
    };
    Verdict {
        bound: Bound::Memory,
        share_of_limit: Some(share),
        explanation: format!(
            "A call moves {}, at {} of the memory's peak of {}.{remark}",
            bytes(moved as u64),
            percent(share),
            scaled(peaks.bytes_per_second, "B/s")
        ),
    }
}

/// The peak is that of video memory, so it says nothing of bytes that cross the bus.
fn of_bus(call: &Call, ns: f64, peaks: Option<&Peaks>) -> Option<Verdict> {
    let bound_bytes = call.bound_bytes.filter(|_| call.far_bytes > 0.0)?;
    // At least this much crosses it, if all that is bound is read alike.
    let crossing = call.far_bytes * (call.work.needed_bytes() / bound_bytes).min(1.0);
    let is_near_peak = peaks
        .map(|it| Shares::of(call, ns, it))
        .is_some_and(|it| it.arithmetic.max(it.traffic()) >= NEAR_PEAK);
    (crossing / ns >= LEAST_BYTES_PER_NS_OF_BUS && !is_near_peak).then(|| Verdict {
        bound: Bound::Memory,
        share_of_limit: None,
        explanation: format!(
            "A call moves {} of system memory across the bus, at {}.",
            bytes(crossing as u64),
            scaled(1e9 * crossing / ns, "B/s")
        ),
    })
}

fn of_launch(call: &Call, ns: f64, peaks: &Peaks) -> Option<Verdict> {
    let groups = (call.work.invocations / call.workgroup?.invocations).round();
    let filled = groups / peaks.filling_groups as f64;
    let (share, explanation) = if filled <= 0.5 {
        let groups = counted(groups as u64, "workgroup", "workgroups");
        (
            filled,
            format!(
                "A call has {groups}, and it takes {} to keep the device busy.",
                count(peaks.filling_groups)
            ),
        )
    } else if ns <= 2.0 * peaks.dispatch_ns {
        let [own, empty] = [ns, peaks.dispatch_ns].map(|it| duration(it as u64));
        (
            peaks.dispatch_ns / ns,
            format!("A call takes {own}, and an empty dispatch takes {empty}."),
        )
    } else {
        return None;
    };
    Some(Verdict {
        bound: Bound::Launch,
        share_of_limit: Some(share.min(1.0)),
        explanation,
    })
}

/// Lanes that a small workgroup leaves empty have not diverged. Nor have those of small triangles, so a
/// draw gets no such verdict.
fn of_divergence(call: &Call) -> Option<Verdict> {
    let active = call.work.active_lanes()?;
    (active / call.workgroup?.filled_lanes() < FEW_LANES).then(|| Verdict {
        bound: Bound::Divergence,
        share_of_limit: Some(active),
        explanation: format!(
            "{} of the lanes are active in a mean instruction, and the others wait for them.",
            percent(active)
        ),
    })
}

/// Names what stands out in a mean call, and can be acted on.
pub fn remarks(call: &Call, bound: Bound) -> Vec<String> {
    /// A load of one number at a time is worth a remark from this many in an invocation on.
    const MANY_LOADS: f64 = 16.0;
    let work = &call.work;
    let each = |amount: f64| amount / work.invocations.max(1.0);
    let mut remarks = Vec::new();
    if let Some(bound_bytes) = call.bound_bytes.filter(|&it| call.far_bytes > it / 10.0) {
        let [bound, far] = [bound_bytes, call.far_bytes].map(|it| bytes(it as u64));
        remarks.push(format!(
            "Of the {bound} that it has bound, {far} lie in system memory, which is many times slower for this GPU than its own."
        ));
    }
    if each(work.global_atomics) >= 0.9 {
        remarks.push(format!(
            "Each invocation makes {} on a buffer or an image. Where they go to the same place, combine them in the subgroup or the workgroup first.",
            counted(each(work.global_atomics).round() as u64, "atomic operation", "atomic operations")
        ));
    }
    let width = (work.bytes_loaded - work.aggregate_bytes) / work.loads;
    if call.workgroup.is_some()
        && each(work.loads) >= MANY_LOADS
        && width <= 4.0
        && bound != Bound::Arithmetic
    {
        remarks.push(format!(
            "Its loads are narrow: each invocation makes {}, of {width:.1} bytes on average. Neighbouring numbers can be loaded 16 bytes at a time.",
            count(each(work.loads).round() as u64)
        ));
    }
    if work.aggregate_bytes > work.bytes_loaded / 4.0 {
        remarks.push(format!("Of the bytes that it loads, {} are large structures, of which a driver loads only the parts that are used. Its rates and the shares of its lines leave those out.", percent(work.aggregate_bytes / work.bytes_loaded)));
    }
    if let Some(workgroup) = call.workgroup.filter(|it| it.filled_lanes() <= 0.75) {
        remarks.push(format!(
            "Its workgroups of {} fill only {} of their subgroups of {}.",
            count(workgroup.invocations as u64),
            percent(workgroup.filled_lanes()),
            workgroup.subgroup_size.unwrap_or(1)
        ));
    }
    remarks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_from_system_memory_is_bound_by_the_bus() {
        const GIB: f64 = (1 << 30) as f64;
        let verdict = |far_bytes, ns| {
            let work = ShaderWork {
                bytes_loaded: GIB,
                ..ShaderWork::default()
            };
            judge(
                &Call {
                    work,
                    ns: Some(ns),
                    bound_bytes: Some(GIB),
                    far_bytes,
                    workgroup: None,
                },
                None,
            )
        };
        let across_bus = verdict(GIB, GIB / 10.0);
        assert_eq!(across_bus.bound, Bound::Memory);
        assert_eq!(
            across_bus.explanation,
            "A call moves 1.0 GiB of system memory across the bus, at 10.0 GB/s."
        );
        assert_eq!(verdict(0.0, GIB / 10.0).bound, Bound::Unknown);
        assert_eq!(verdict(GIB, 10.0 * GIB).bound, Bound::Unknown);
    }
}

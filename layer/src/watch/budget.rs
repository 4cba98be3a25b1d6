//! Keeps the watcher's own CPU time within a share of the time that passes.

const MS: i64 = 1_000_000;
/// The thread may run for 1 ns in every 180, or in every 50 when it takes stacks.
const TIME_PER_COST: u64 = 180;
const TIME_PER_COST_WITH_STACKS: u64 = 50;
/// It can save up this much for a stall.
const MOST_CREDIT_NS: i64 = 20 * MS;
const FIRST_CREDIT_NS: i64 = 5 * MS;
/// The first stack through a large library copies its tables, which must not blind it for long.
const DEAREST_SAMPLE_NS: u64 = 5 * MS as u64;
/// Until the debt is this deep, it still samples the start and the end of each stall. Stalls come in
/// clusters, and the first would otherwise hide the next.
const MOST_DEBT_NS: i64 = 20 * MS;

/// A token bucket of CPU time.
pub struct CpuBudget {
    time_per_cost: u64,
    /// The CPU time that is left to spend. It is negative in debt.
    credit_ns: i64,
    /// The thread's CPU clock at the latest charge.
    own_time_ns: u64,
    /// What the latest two samples cost.
    costs_ns: [u64; 2],
}

impl CpuBudget {
    pub fn new(takes_stacks: bool, own_time_ns: u64) -> Self {
        Self {
            time_per_cost: if takes_stacks {
                TIME_PER_COST_WITH_STACKS
            } else {
                TIME_PER_COST
            },
            credit_ns: FIRST_CREDIT_NS,
            own_time_ns,
            costs_ns: [0; 2],
        }
    }

    pub fn charge(&mut self, elapsed_ns: u64, own_time_ns: u64) {
        let spent_ns = own_time_ns - std::mem::replace(&mut self.own_time_ns, own_time_ns);
        self.costs_ns = [self.costs_ns[1], spent_ns];
        let change_ns =
            (elapsed_ns / self.time_per_cost) as i64 - spent_ns.min(DEAREST_SAMPLE_NS) as i64;
        self.credit_ns = (self.credit_ns + change_ns).clamp(-2 * MOST_DEBT_NS, MOST_CREDIT_NS);
    }

    pub fn is_exhausted(&self) -> bool {
        self.credit_ns < -MOST_DEBT_NS
    }

    /// Returns the time that pays for one sample, or 0 while there is credit. A single dear sample,
    /// such as the first through a large library, does not count.
    pub fn affordable_gap_ns(&self) -> u64 {
        let cost_ns = self.costs_ns[0].min(self.costs_ns[1]);
        if self.credit_ns < 0 {
            cost_ns * self.time_per_cost
        } else {
            0
        }
    }

    /// How long the thread has to be idle to pay its debt off.
    pub fn repayment_ns(&self) -> u64 {
        self.credit_ns.min(0).unsigned_abs() * self.time_per_cost
    }
}

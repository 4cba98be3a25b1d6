//! Registers each test on each of its stacks, and says so where a stack is missing.

use super::{Bench, Stack, installed, timings};
use libtest_mimic::{Arguments, Completion, Trial};
use parking_lot::{Mutex, RwLock};
use std::any::Any;
use std::panic::{catch_unwind, resume_unwind};
use std::process::ExitCode;

/// A software GPU's times mean something only while nothing else wants the cores.
static MACHINE: RwLock<()> = RwLock::new(());

/// A `tickline ctl` under Wine would find the programs of any other test there.
static WINDOWS: Mutex<()> = Mutex::new(());

/// If it is set, the tests run on [`Stack::Native`] and on nothing else.
pub const NATIVE_VARIABLE: &str = "TICKLINE_TEST_NATIVE";

/// It names the set of tests to run: `quick`, `this-machine` or `other-targets`. Without it, all run.
const TIER_VARIABLE: &str = "TICKLINE_TEST_TIER";

/// These reach each module of the layer and both paths of results, on one stack each.
fn is_quick(name: &str) -> bool {
    let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    has_any(&["awkward_programs::", "levels::", "start_and_stop::"]) && name.ends_with("lavapipe26")
        || has_any(&["simulated_queues::", "faults::"]) && name.ends_with("simulated")
        || has_any(&["radv::"]) && name.ends_with("vangogh")
}

fn is_in_chosen_tier(name: &str, stack: Stack, needs: Needs) -> bool {
    let is_for_other_targets = stack.foreign_folder().is_some()
        || matches!(needs, Needs::Wine | Needs::Packages | Needs::Engines);
    match std::env::var(TIER_VARIABLE).as_deref() {
        Ok("quick") => is_quick(name),
        Ok("this-machine") => !is_for_other_targets,
        Ok("other-targets") => is_for_other_targets,
        Ok(other) => panic!("{other} is no tier"),
        Err(_) => true,
    }
}

/// What a test unwinds with if its program fails without the layer, on a device that may lack what
/// it needs.
pub(super) struct Unsupported;

#[derive(Default)]
pub struct Suite {
    sharing: Vec<Trial>,
    /// These run last, since each would otherwise leave a core idle while it waits for its turn.
    alone: Vec<Trial>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    TheMachineAlone,
    /// On any stack, for a program that comes from there.
    Conda,
    /// The right to run a program behind [`IN_NAMESPACES`], which some systems withhold.
    Namespaces,
    /// Wine's prefix, which one test at a time can use, and namespaces too.
    Wine,
    /// The packages, and a tool that `cargo install` made.
    Packages,
    /// Godot and IREE, and the machine alone.
    Engines,
}

pub const IN_NAMESPACES: &str = "unshare --map-root-user --pid --mount --fork";

/// `tests!(suite, stacks => one, another)`, or with what they need before the stacks.
macro_rules! tests {
    ($suite:expr, needs $needs:ident, $stacks:expr => $($test:ident),+ $(,)?) => {
        $($suite.add(concat!(module_path!(), "::", stringify!($test)), $stacks, $crate::rig::Needs::$needs, $test);)+
    };
    ($suite:expr, $stacks:expr => $($test:ident),+ $(,)?) => {
        tests!($suite, needs Nothing, $stacks => $($test),+)
    };
}
pub(crate) use tests;

fn missing_part(stack: Stack, needs: Needs) -> Option<&'static str> {
    let parts = [
        (
            (stack.is_new() || needs == Needs::Conda).then_some("conda"),
            "the newer Vulkan stack, which needs micromamba",
        ),
        (
            stack.radv_chip().map(|_| "radv"),
            "RADV and Mesa's shim, which come from Debian 12",
        ),
        (
            (needs == Needs::Wine).then_some("wine"),
            "Wine and DXVK, which come from Debian",
        ),
        (
            (needs == Needs::Engines).then_some("godot"),
            "Godot, which comes from Debian for x86-64",
        ),
        (
            stack.foreign_folder(),
            "Debian's cross compilers, on x86-64",
        ),
    ];
    let is_missing = |folder| !installed(folder).join("installed.txt").exists();
    parts
        .into_iter()
        .find(|(folder, _)| folder.is_some_and(is_missing))
        .map(|(_, what)| what)
}

/// Puts this thread, and the programs that it starts, ahead of whatever else runs on the machine.
/// Without the privilege for that, the tests of real times need a quiet machine.
fn take_priority() {
    let _ = rustix::process::setpriority_process(None, -20);
}

/// Even without its own thread, Zink on rare occasions presents to a window that glmark2 has destroyed, and Xlib then
/// ends the program. A test that has met this gets a second try.
fn has_presented_too_late(panic: &(dyn Any + Send)) -> bool {
    panic
        .downcast_ref::<String>()
        .is_some_and(|it| it.contains("BadDrawable") && it.contains("X_PutImage"))
}

impl Suite {
    pub fn add(&mut self, name: &str, stacks: &[Stack], needs: Needs, test: fn(&mut Bench)) {
        let is_native = std::env::var_os(NATIVE_VARIABLE).is_some();
        let is_alone = matches!(needs, Needs::TheMachineAlone | Needs::Wine | Needs::Engines);
        let trials = if is_alone {
            &mut self.alone
        } else {
            &mut self.sharing
        };
        for &stack in stacks
            .iter()
            .filter(|&&stack| (stack == Stack::Native) == is_native)
        {
            let name =
                format!("{}::on_{stack:?}", name.trim_start_matches("end_to_end::")).to_lowercase();
            if !is_in_chosen_tier(&name, stack, needs) {
                continue;
            }
            trials.push(Trial::ignorable_test(name.clone(), move || {
                if let Some(lack) = missing_part(stack, needs) {
                    return match std::env::var_os("CI") {
                        Some(_) => Err(format!("CI must have {lack}").into()),
                        None => Ok(Completion::ignored_with(format!("needs {lack}"))),
                    };
                }
                if matches!(needs, Needs::Namespaces | Needs::Wine)
                    && Bench::new(stack).run(&format!("{IN_NAMESPACES} true")).code != Some(0)
                {
                    return Ok(Completion::ignored_with("this system allows no namespaces"));
                }
                let _windows = stack.is_windows().then(|| WINDOWS.lock());
                let _guards = if is_alone {
                    (Some(MACHINE.write()), None)
                } else {
                    (None, Some(MACHINE.read()))
                };
                if is_alone {
                    take_priority();
                }
                let attempt = || catch_unwind(|| test(&mut Bench::new(stack)));
                let outcome = timings::measure(name, || match attempt() {
                    Err(cause) if has_presented_too_late(&*cause) => attempt(),
                    outcome => outcome,
                });
                match outcome {
                    Ok(()) => Ok(Completion::Completed),
                    Err(cause) if cause.is::<Unsupported>() => Ok(Completion::ignored_with(
                        "its program fails without the layer too",
                    )),
                    Err(cause) => resume_unwind(cause),
                }
            }));
        }
    }

    pub fn run(self) -> ExitCode {
        let mut trials = self.sharing;
        trials.extend(self.alone);
        let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
        timings::print_slowest();
        super::foreign::stop_wine();
        conclusion.exit_code()
    }
}

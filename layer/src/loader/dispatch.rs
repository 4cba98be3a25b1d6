//! The macros that make hooks of the generated list of commands.

/// What the generated list refers to.
pub mod prelude {
    pub(crate) use super::{calls_down, hook_body, hooks};
    pub(crate) use crate::cpu_meter::{self, HookSampler, TimedCall};
    pub use crate::device::CommandBuffer;
    pub use crate::hooks::*;
    pub use crate::loader::{DeviceEntry, InstanceEntry};
    pub use crate::raw::Pointer;
    pub use crate::record::{Action, ActionKind::*};
    pub use ash::vk;
}

/// Makes a hook for each command, and a function that finds a hook by its command's name.
macro_rules! hooks {
    ($find:ident; $(
        $name:ident($first:ident: $first_type:ty $(, $parameter:ident: $type:ty)*) -> $result:ty
            = $form:ident $([$($replaced:ident),*])? $module:ident::$handler:ident($($argument:expr),*)
            $(unless $shortcut:ident($($hint:expr),*))?;
    )*) => {
        pub fn $find(name: &str) -> vk::PFN_vkVoidFunction {
            let hook = match name {
                $(stringify!($name) => $name as *const (),)*
                _ => return None,
            };
            // SAFETY: this is a function with the signature that the registry gives that name, and
            // the program casts it back to that.
            unsafe { $crate::raw::untyped(hook) }
        }

        $(unsafe extern "system" fn $name($first: $first_type $(, $parameter: $type)*) -> $result {
            // SAFETY: the program passes a live handle and synchronizes it, which is what the
            // look-ups need. Its other arguments go unchanged to the handler for this very command,
            // and to the next layer.
            unsafe { hook_body!($form [$($($replaced),*)?], $name($first: $first_type $(, $parameter: $type)*) -> $result, $module::$handler($($argument),*) $(unless $shortcut($($hint),*))?) }
        })*
    };
}
pub(crate) use hooks;

/// Finds the state, and gives the handler a closure that calls down. That takes the parameters in
/// brackets, if any, in place of the program's. After `unless` comes a method of the command buffer's, which may
/// deal with the command in place of the handler.
///
/// A hook is handed out only where the next layer has the function, so the defaults here are never
/// returned.
macro_rules! hook_body {
    (CommandBuffer [], $name:ident($first:ident: $first_type:ty $(, $rest:ident: $type:ty)*) -> $result:ty, $module:ident::$handler:ident($($argument:expr),*)
        $(unless $shortcut:ident($($hint:expr),*))?) => {{
        calls_down!($name($first: $first_type $(, $rest: $type)*) -> $result);
        // All three ways out of the hook are jumps with the arguments where they are, so a shortcut saves no register.
        #[inline(never)]
        unsafe extern "system" fn handle(buffer: &mut CommandBuffer $(, $rest: $type)*) -> $result {
            let $first = buffer.handle;
            let Some(mut next) = buffer.next.$name else { return Default::default() };
            let mut timed = None;
            if buffer.call_sampler.picks_command() {
                std::hint::cold_path();
                if buffer.device.session.demand.capture().is_some() {
                    next = timed_next;
                    timed = Some(TimedCall::of_command());
                }
            }
            let down = move || {
                // SAFETY: the hook passes on the program's own arguments.
                unsafe { next($first $(, $rest)*) }
            };
            // A call that is timed has to do just what the others do, or it would neither stand for them nor leave the same log.
            let takes_shortcut = false $(|| buffer.call_sampler.picks_command() && buffer.$shortcut($($hint),*))?;
            #[allow(unused_unsafe, reason = "only some handlers are unsafe")]
            let result = if takes_shortcut {
                down()
            } else {
                // SAFETY: those arguments go to the handler for this very command, with the state of its command buffer.
                unsafe { $module::$handler(buffer, down $(, $argument)*) }
            };
            if let Some(timed) = timed {
                timed.end();
            }
            result
        }
        let Some(buffer) = CommandBuffer::exclusive($first) else { return pass_on($first $(, $rest)*) };
        buffer.call_sampler.move_to_next_call();
        let takes_shortcut = false $(|| !buffer.call_sampler.picks_command() && buffer.$shortcut($($hint),*))?;
        if takes_shortcut {
            buffer.next.$name.map(|next| next($first $(, $rest)*)).unwrap_or_default()
        } else {
            handle(buffer $(, $rest)*)
        }
    }};
    // A program that waits or polls loses no time to the layer, so those calls are not timed.
    (DeviceEntry [], $name:ident($first:ident: $first_type:ty $(, $rest:ident: $type:ty)*) -> $result:ty, waits::$handler:ident()) => {{
        let Some(entry) = DeviceEntry::of($first) else { return Default::default() };
        let Some(next) = entry.next.$name else { return Default::default() };
        let down = || next($first $(, $rest)*);
        match entry.profiled() {
            Some(device) => waits::$handler(device, down),
            None => down(),
        }
    }};
    (DeviceEntry [$($replaced:ident),*], $name:ident($first:ident: $first_type:ty $(, $rest:ident: $type:ty)*) -> $result:ty, $module:ident::$handler:ident($($argument:expr),*)) => {{
        calls_down!($name($first: $first_type $(, $rest: $type)*) -> $result);
        let Some(entry) = DeviceEntry::of($first) else { return Default::default() };
        let Some(mut next) = entry.next.$name else { return Default::default() };
        let Some(device) = entry.profiled() else { return next($first $(, $rest)*) };
        let session = device.session;
        static SAMPLER: HookSampler = HookSampler::new();
        let timed = session.demand.capture().and_then(|_| SAMPLER.begin_call());
        if timed.is_some() {
            next = timed_next;
        }
        let result = $module::$handler(device, |$($replaced),*| next($first $(, $rest)*) $(, $argument)*);
        if let Some(timed) = timed {
            SAMPLER.end_call(timed);
            session.report_own_cpu();
        }
        result
    }};
    (InstanceEntry [$($replaced:ident),*], $name:ident($first:ident: $first_type:ty $(, $rest:ident: $type:ty)*) -> $result:ty, $module:ident::$handler:ident($($argument:expr),*)) => {{
        let Some(entry) = InstanceEntry::of($first) else { return Default::default() };
        let Some(next) = entry.next.$name else { return Default::default() };
        match entry.profiled() {
            Some(instance) => $module::$handler(instance, |$($replaced),*| next($first $(, $rest)*) $(, $argument)*),
            None => next($first $(, $rest)*),
        }
    }};
}
pub(crate) use hook_body;

/// Makes `pass_on`, which finds the next layer's function and calls it, and `timed_next`, which also tells the CPU meter
/// how long that took. They have that function's type, so a handler is compiled once for the calls that are timed and for the others.
macro_rules! calls_down {
    ($name:ident($first:ident: $first_type:ty $(, $rest:ident: $type:ty)*) -> $result:ty) => {
        #[cold]
        #[inline(never)]
        unsafe extern "system" fn pass_on($first: $first_type $(, $rest: $type)*) -> $result {
            // SAFETY: this stands in for the next layer's function, and its caller has the same duties.
            unsafe {
                let next = DeviceEntry::of($first).and_then(|entry| entry.next.$name);
                next.map(|next| next($first $(, $rest)*)).unwrap_or_default()
            }
        }

        #[cold]
        unsafe extern "system" fn timed_next($first: $first_type $(, $rest: $type)*) -> $result {
            // SAFETY: this stands in for the next layer's function too, and passes on its caller's arguments.
            cpu_meter::below(|| unsafe { pass_on($first $(, $rest)*) })
        }
    };
}
pub(crate) use calls_down;

//! The macros that make hooks of the generated list of commands.

/// What the generated list refers to.
pub mod prelude {
    pub(crate) use super::{hook_body, hooks};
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
            = $form:ident $([$($replaced:ident),*])? $module:ident::$handler:ident($($argument:expr),*);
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
            unsafe { hook_body!($form [$($($replaced),*)?], $name($first $(, $parameter)*), $module::$handler($($argument),*)) }
        })*
    };
}
pub(crate) use hooks;

/// Finds the state, and gives the handler a closure that calls down. That takes the parameters in
/// brackets, if any, in place of the program's.
///
/// A hook is handed out only where the next layer has the function, so the defaults here are never
/// returned.
macro_rules! hook_body {
    (CommandBuffer [], $name:ident($first:ident $(, $rest:ident)*), $module:ident::$handler:ident($($argument:expr),*)) => {{
        let Some(buffer) = CommandBuffer::exclusive($first) else {
            std::hint::cold_path();
            let next = DeviceEntry::of($first).and_then(|entry| entry.next.$name);
            return next.map(move |next| next($first $(, $rest)*)).unwrap_or_default();
        };
        let Some(next) = buffer.next.$name else { return Default::default() };
        $module::$handler(buffer, move || next($first $(, $rest)*) $(, $argument)*)
    }};
    ($owner:ident [$($replaced:ident),*], $name:ident($first:ident $(, $rest:ident)*), $module:ident::$handler:ident($($argument:expr),*)) => {{
        let Some(owner) = $owner::of($first) else { return Default::default() };
        let Some(next) = owner.next.$name else { return Default::default() };
        match owner.profiled() {
            Some(state) => $module::$handler(state, |$($replaced),*| next($first $(, $rest)*) $(, $argument)*),
            None => next($first $(, $rest)*),
        }
    }};
}
pub(crate) use hook_body;

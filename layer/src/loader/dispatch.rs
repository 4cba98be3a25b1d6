//! The macro that makes dispatch tables and hooks of the generated list of commands.

use ash::vk;

/// What the generated list refers to.
pub mod prelude {
    pub(crate) use super::{hook_body, hooks};
    pub use crate::chain::Pointer;
    pub use crate::hooks::*;
    pub use crate::loader::{DeviceEntry, Instance};
    pub use crate::record::{Action, ActionKind::*, CommandBuffer};
    pub use ash::vk;
}

/// # Safety
/// `F` is the function pointer type that `function` really has.
pub unsafe fn typed<F: Copy>(function: vk::PFN_vkVoidFunction) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<unsafe extern "system" fn()>()) };
    // SAFETY: by the contract.
    function.map(|function| unsafe { std::mem::transmute_copy(&function) })
}

pub fn untyped(function: *const ()) -> vk::PFN_vkVoidFunction {
    // SAFETY: callers pass function items. Vulkan's callers cast the result back before calling it.
    unsafe { std::mem::transmute(function) }
}

/// Each alias has an entry and a hook of its own, so a call goes down under the name that the program used.
macro_rules! hooks {
    ($table:ident; $(
        $name:ident($first:ident: $first_type:ty $(, $parameter:ident: $type:ty)*) -> $result:ty
            = $form:ident $([$($replaced:ident),*])? $module:ident::$handler:ident($($argument:expr),*);
    )*) => {
        /// The next layer's functions.
        pub struct $table {
            $(pub $name: Option<unsafe extern "system" fn($first_type $(, $type)*) -> $result>,)*
        }

        impl $table {
            /// # Safety
            /// `resolve` returns nothing, or the function that it is asked for.
            pub unsafe fn load(mut resolve: impl FnMut(&std::ffi::CStr) -> vk::PFN_vkVoidFunction) -> Self {
                let mut resolve = |name: &str| resolve(std::ffi::CStr::from_bytes_with_nul(name.as_bytes()).ok()?);
                // SAFETY: each field has the signature that the registry gives its name.
                unsafe { Self { $($name: $crate::loader::dispatch::typed(resolve(concat!(stringify!($name), "\0"))),)* } }
            }

            pub fn hook(name: &str) -> vk::PFN_vkVoidFunction {
                $crate::loader::dispatch::untyped(match name {
                    $(stringify!($name) => $name as *const (),)*
                    _ => return None,
                })
            }
        }

        $(unsafe extern "system" fn $name($first: $first_type $(, $parameter: $type)*) -> $result {
            // SAFETY: the program's call is valid, which is all that the look-ups, the handler and the next layer need.
            unsafe { hook_body!($form [$($($replaced),*)?], $name($first $(, $parameter)*), $module::$handler($($argument),*)) }
        })*
    };
}
pub(crate) use hooks;

/// Finds the state, and gives the handler a closure that calls down. That takes the parameters in brackets, if any, in
/// place of the program's.
///
/// A hook is handed out only where the next layer has the function, so the defaults here are never returned.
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

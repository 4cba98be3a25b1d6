//! lavapipe's own functions.

use crate::config::CONFIG;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::ffi::CStr;

type Untyped = unsafe extern "system" fn();

/// Mesa's functions are the same for every instance and device, so the first answer serves for all.
static KNOWN: RwLock<BTreeMap<String, Untyped>> = RwLock::new(BTreeMap::new());

pub unsafe fn export<F: Copy>(name: &CStr) -> F {
    let library = libc::dlopen(CONFIG.lavapipe.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
    assert!(
        !library.is_null(),
        "cannot load lavapipe: {:?}",
        CStr::from_ptr(libc::dlerror())
    );
    std::mem::transmute_copy(&libc::dlsym(library, name.as_ptr()))
}

pub fn remember(name: &str, function: Untyped) {
    KNOWN.write().entry(name.into()).or_insert(function);
}

/// For a function that the loader has looked up, as it must have before calling this shim's
/// version.
pub unsafe fn function<F: Copy>(name: &str) -> F {
    std::mem::transmute_copy(&KNOWN.read()[name])
}

/// Calls the function that the named pointer type is for.
macro_rules! call {
    ($type:ident($($argument:expr),*)) => {
        $crate::real::function::<ash::vk::$type>(&stringify!($type)["PFN_".len()..])($($argument),*)
    };
}
pub(crate) use call;

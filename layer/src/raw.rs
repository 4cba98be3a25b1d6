//! Vulkan's function pointers, and its arrays and strings, where null stands for empty.

use ash::vk;
use std::ffi::{CStr, c_char, c_void};

pub type Pointer = *const c_void;

/// # Safety
/// `F` is the function pointer type that `function` really has.
pub unsafe fn typed<F: Copy>(function: vk::PFN_vkVoidFunction) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<unsafe extern "system" fn()>()) };
    // SAFETY: the caller knows the function's type, and the assertion shows that `F` has a
    // pointer's size.
    function.map(|function| unsafe { std::mem::transmute_copy(&function) })
}

/// # Safety
/// `function` is null or the address of a function. Whoever calls the result casts it back to that
/// function's type.
pub unsafe fn untyped(function: *const ()) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller passes a function's address, and null becomes `None`.
    unsafe { std::mem::transmute(function) }
}

/// # Safety
/// Unless it is null or `count` is 0, `first` points to `count` values that last for `'a`.
#[inline]
pub unsafe fn slice<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if first.is_null() || count == 0 {
        &[]
    } else {
        // SAFETY: the pointer is not null here, so the caller knows that it points to `count`
        // values.
        unsafe { std::slice::from_raw_parts(first, count as usize) }
    }
}

/// # Safety
/// `text` is null or a C string that lasts for `'a`.
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    if text.is_null() {
        &[]
    } else {
        // SAFETY: the pointer is not null here, so the caller knows that it is a C string.
        unsafe { CStr::from_ptr(text) }.to_bytes()
    }
}

/// A name or a label, cut to a length that no viewer could show anyway.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn name<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller passes null or a C string that lasts for `'a`.
    let bytes = unsafe { bytes(text) };
    &bytes[..bytes.len().min(1024)]
}

/// A string that a driver wrote into a fixed array.
pub fn fixed_text(array: &[c_char]) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(array);
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

/// Runs one of Vulkan's two-call enumerations. Empty on failure.
pub fn enumerate<T: Default + Clone>(call: impl Fn(&mut u32, *mut T) -> vk::Result) -> Vec<T> {
    let mut count = 0;
    let _ = call(&mut count, std::ptr::null_mut());
    let mut items = vec![T::default(); count as usize];
    let succeeded = count > 0 && call(&mut count, items.as_mut_ptr()).as_raw() >= 0;
    items.truncate(if succeeded { count as usize } else { 0 });
    items
}

//! Vulkan's arrays and strings, where null stands for empty.

use ash::vk;
use std::ffi::{CStr, c_char};

/// # Safety
/// Unless it is null or `count` is 0, `first` points to `count` values that last for `'a`.
#[inline]
pub unsafe fn slice<'a, T>(first: *const T, count: u32) -> &'a [T] {
    // SAFETY: by the contract, given that the pointer is not null.
    if first.is_null() || count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } }
}

/// # Safety
/// `text` is null or a C string that lasts for `'a`.
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: by the contract, given that the pointer is not null.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// A name or a label, cut to a length that no viewer could show anyway.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn name<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the same contract.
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

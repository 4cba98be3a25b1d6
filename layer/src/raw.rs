//! Views of the program's arrays and strings, where null stands for empty.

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

//! Asks the system's loader which binaries are loaded. No file is opened for that.

use ash::vk;
use std::ffi::{CStr, OsString, c_void};
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use tickline_control::platform::system::{checked, wide};
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

const MOST_BINARIES: usize = 2048;
const LONGEST_PATH: usize = 1 << 15;

/// Looks a function up in a library that is loaded already.
///
/// # Safety
/// `F` is that function's type, and the library stays loaded while it is used.
pub(super) unsafe fn export<F: Copy>(library: &str, name: &CStr) -> Option<F> {
    // SAFETY: both names end in a zero, and the caller knows the function's type.
    unsafe {
        let library = Some(GetModuleHandleW(wide(library).as_ptr())).filter(|it| !it.is_null())?;
        let function = GetProcAddress(library, name.as_ptr().cast())?;
        crate::raw::typed(crate::raw::untyped(function as *const ()))
    }
}

/// This rises whenever a library is loaded.
pub fn count_of_loads() -> u64 {
    type Notify = extern "system" fn(u32, *const c_void, *const c_void);
    type Register = unsafe extern "system" fn(u32, Notify, *const c_void, *mut *mut c_void) -> i32;
    static LOADS: AtomicU64 = AtomicU64::new(1);
    static COUNTING: Once = Once::new();
    extern "system" fn count(_: u32, _: *const c_void, _: *const c_void) {
        LOADS.fetch_add(1, SeqCst);
    }
    // SAFETY: that is the function's documented type. Neither library is ever unloaded.
    COUNTING.call_once(|| unsafe {
        if let Some(register) = export::<Register>("ntdll.dll", c"LdrRegisterDllNotification") {
            register(0, count, null(), &mut null_mut());
        }
    });
    LOADS.load(SeqCst)
}

/// Returns the paths of the program and of its libraries.
pub fn loaded_binaries() -> Vec<PathBuf> {
    let (mut modules, mut bytes): (Vec<HMODULE>, _) = (vec![null_mut(); MOST_BINARIES], 0);
    let room = size_of_val(&modules[..]) as u32;
    // SAFETY: the array has that many bytes.
    unsafe { K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), room, &mut bytes) };
    modules.truncate(bytes as usize / size_of::<HMODULE>());
    modules.into_iter().filter_map(path_of).collect()
}

fn path_of(module: HMODULE) -> Option<PathBuf> {
    let mut path = vec![0; LONGEST_PATH];
    // SAFETY: the buffer has that length, and a module that has gone since only makes the call
    // fail.
    let length = unsafe { GetModuleFileNameW(module, path.as_mut_ptr(), LONGEST_PATH as u32) };
    (length > 0).then(|| OsString::from_wide(&path[..length as usize]).into())
}

pub fn own_library_path() -> Option<PathBuf> {
    library_of(own_library_path as *const _)
}

pub fn library_of(function: *const c_void) -> Option<PathBuf> {
    let flags =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    let mut module = null_mut();
    // SAFETY: with that flag the name is an address, which is not read.
    checked(unsafe { GetModuleHandleExW(flags, function.cast(), &mut module) }).ok()?;
    path_of(module)
}

/// Returns the version of the Vulkan loader that the program has loaded.
pub fn loader_version() -> Option<u32> {
    let mut version = 0;
    // SAFETY: the loader exports the function with this type, and is calling the layer right now.
    let result = unsafe {
        export::<vk::PFN_vkEnumerateInstanceVersion>("vulkan-1.dll", c"vkEnumerateInstanceVersion")?(
            &mut version,
        )
    };
    (result == vk::Result::SUCCESS).then_some(version)
}

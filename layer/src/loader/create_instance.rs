//! `vkCreateInstance` and `vkDestroyInstance`.

use super::link::Links;
use super::{dispatch_key, layer_settings, neighbours};
use crate::chain::Chain;
use crate::driver::{Application, Instance, InstanceCalls};
use crate::generated::tables::InstanceTable;
use crate::handles::StateTable;
use crate::process::Process;
use crate::raw::typed;
use crate::wait::wait_until;
use crate::{fault, messages, platform, raw};
use ash::vk::{self, Handle};
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tickline_control::DISABLE_VARIABLE;
use tickline_control::journal::Milestone;
use tickline_control::settings::Settings;

const PROPERTIES2: &CStr = ash::khr::get_physical_device_properties2::NAME;

static INSTANCES: StateTable<InstanceEntry, 31> = StateTable::new();
static INSTANCE_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The last instance waits this long for the layer's threads, which a stalled disk can hold up.
const THREAD_EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// What the layer needs to pass an instance's calls on, whether or not it profiles its devices.
pub struct InstanceEntry {
    pub handle: vk::Instance,
    pub driver: Instance,
    pub next: InstanceTable,
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// This is `None` where the layer only passes calls through.
    pub settings: Option<Settings>,
}

impl InstanceEntry {
    /// # Safety
    /// `handle` is a live instance or physical device, and stays so while the result is used.
    pub unsafe fn of<'a>(handle: impl Handle) -> Option<&'a Self> {
        // SAFETY: the entry is removed only when the instance is destroyed, and is never changed.
        unsafe { Some(INSTANCES.get(dispatch_key(handle))?.as_ref()) }
    }

    pub fn profiled(&self) -> Option<&Instance> {
        self.settings.as_ref().map(|_| &self.driver)
    }
}

/// Every device extension that the layer wants depends on Vulkan 1.1 or on [`PROPERTIES2`]. These
/// are the two ways to get that for a program that asks for neither.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Upgrade {
    /// The usual way, since the program cannot see it. The loader would offer it the functions of
    /// an extension, whatever a layer says.
    Version,
    /// AMD's own driver withholds `VK_AMD_negative_viewport_height` from an instance of 1.1, which
    /// would break a program that needs it.
    Extension,
}

impl Upgrade {
    /// No device can be asked for its driver yet, but the loader has loaded all drivers' libraries.
    fn choose() -> Self {
        let is_amds = |library: &std::path::PathBuf| {
            let name = library.file_name().unwrap_or_default().to_string_lossy();
            name.to_ascii_lowercase().starts_with("amdvlk")
        };
        match fault::contain(|| platform::loaded_binaries().iter().any(is_amds)) {
            Some(true) => Self::Extension,
            _ => Self::Version,
        }
    }
}

pub unsafe extern "system" fn create(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    instance: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: `info` is valid for the whole call (VUID-vkCreateInstance-pCreateInfo-parameter), and
    // so are its chain, its application and its array of extensions.
    let (info, chain, application_info, extensions) = unsafe {
        let info = &*info;
        let extensions = raw::slice(
            info.pp_enabled_extension_names,
            info.enabled_extension_count,
        );
        (
            info,
            Chain::new(info.p_next),
            info.p_application_info.as_ref(),
            extensions,
        )
    };
    // SAFETY: its names are null or C strings (VUID-VkApplicationInfo-pApplicationName-parameter).
    let application = unsafe { Application::new(application_info) };
    let Some(links) = Links::find(chain, vk::StructureType::LOADER_INSTANCE_CREATE_INFO) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let get_proc_addr = links.next_layer().get_instance_proc_addr;
    // SAFETY: the loader's link has the next layer's look-up, which returns the function that it is
    // asked for.
    let next = unsafe {
        typed::<vk::PFN_vkCreateInstance>(get_proc_addr(
            vk::Instance::null(),
            c"vkCreateInstance".as_ptr(),
        ))
    };
    let Some(next) = next else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let down = |info: &vk::InstanceCreateInfo<'_>| {
        links.advance();
        // SAFETY: these are the program's own arguments, with at most a copy of its application
        // info that outlives the call.
        unsafe { next(info, allocator, instance) }
    };
    // SAFETY: the chain is that of the program's valid `info`.
    let read_settings = || unsafe { settings_if_profiling(chain) };
    let settings = fault::contain(|| platform::with_default_floats(read_settings)).flatten();
    if fault::has_panicked() {
        fault::contain(|| Process::current().note_any_fault());
    }

    // SAFETY: each name is a C string
    // (VUID-VkInstanceCreateInfo-ppEnabledExtensionNames-parameter).
    let program_has_properties2 = extensions
        .iter()
        .any(|&name| unsafe { raw::bytes(name) } == PROPERTIES2.to_bytes());
    let needs_upgrade = settings.is_some()
        && !program_has_properties2
        && application.api_version < vk::API_VERSION_1_1;
    let upgrade = needs_upgrade.then(Upgrade::choose).filter(|upgrade| {
        let result = match upgrade {
            Upgrade::Version => {
                let own = application_info.copied().unwrap_or_default();
                down(&info.application_info(&own.api_version(vk::API_VERSION_1_1)))
            }
            Upgrade::Extension => {
                down(&info.enabled_extension_names(&[extensions, &[PROPERTIES2.as_ptr()]].concat()))
            }
        };
        result == vk::Result::SUCCESS
    });
    let is_raised_to_1_1 = upgrade == Some(Upgrade::Version);
    let is_1_1 = is_raised_to_1_1 || application.api_version >= vk::API_VERSION_1_1;
    let result = upgrade.map_or_else(|| down(info), |_| vk::Result::SUCCESS);
    if settings.is_some() {
        fault::contain(|| note_outcome(result));
    }
    if result != vk::Result::SUCCESS {
        return result;
    }

    // SAFETY: the call succeeded, so the next layer has written its new instance there.
    let handle = unsafe { *instance };
    // SAFETY: that instance is live, and the name is a C string.
    let resolve = |name: &CStr| unsafe { get_proc_addr(handle, name.as_ptr()) };
    // SAFETY: the look-up is the next layer's, and returns the function that it is asked for or
    // null.
    let (next, calls) = unsafe {
        (
            InstanceTable::load(resolve),
            InstanceCalls::load(handle, is_1_1, resolve),
        )
    };
    let driver = Instance {
        calls,
        application,
        has_properties2_extension: program_has_properties2 || upgrade == Some(Upgrade::Extension),
        is_raised_to_1_1,
        drawing_layers_above: (settings.as_ref())
            .and_then(|_| fault::contain(|| neighbours::drawing_layers_above(&links)))
            .unwrap_or_default(),
    };
    INSTANCE_COUNT.fetch_add(1, Ordering::Relaxed);
    // SAFETY: the handle is a live instance.
    INSTANCES.insert(
        unsafe { dispatch_key(handle) },
        InstanceEntry {
            handle,
            driver,
            next,
            get_proc_addr,
            settings,
        },
    );
    result
}

fn note_outcome(result: vk::Result) {
    let process = Process::current();
    match result {
        vk::Result::SUCCESS => process.reach(Milestone::Instance),
        _ => process.note(Milestone::InstanceFailed, Some(format!("VK_{result:?}"))),
    }
}

/// # Safety
/// The chain is that of a valid `VkInstanceCreateInfo`.
unsafe fn settings_if_profiling(chain: Chain<'_>) -> Option<Settings> {
    // A loader that finds the layer through VK_INSTANCE_LAYERS does not look at this variable.
    if std::env::var_os(DISABLE_VARIABLE).is_some() {
        return None;
    }
    platform::seccomp::note_new_instance();
    let process = Process::current();
    let mut settings = Settings::new();
    // SAFETY: the chain is that of the program's `VkInstanceCreateInfo`.
    let applied = unsafe { layer_settings::apply(chain, &mut settings) };
    if let Err(error) = applied
        .and_then(|()| settings.apply_environment())
        .and_then(|()| settings.check())
    {
        if !process.has_reached(Milestone::BadSetting) {
            process.fail(Milestone::BadSetting, format!("not capturing: {error}"));
        }
        return None;
    }
    platform::seccomp::allow(settings.calls_under_any_filter());
    let is_wanted = settings.wants_program(&process.program);
    if !is_wanted {
        process.reach(Milestone::OtherProgram);
    }
    is_wanted.then_some(settings)
}

pub unsafe extern "system" fn destroy(
    instance: vk::Instance,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    if instance.is_null() {
        return;
    }
    // The last device has told each thread to end. A program may count on being alone after this
    // call, as `unshare(CLONE_NEWUSER)` does.
    if INSTANCE_COUNT.fetch_sub(1, Ordering::Relaxed) == 1 {
        let are_gone = || !platform::has_threads() || messages::is_blocked();
        fault::contain(|| wait_until(THREAD_EXIT_TIMEOUT, are_gone));
    }
    // SAFETY: the instance is live (VUID-vkDestroyInstance-instance-parameter), and the program
    // synchronizes this last use of it, so no hook holds its entry.
    unsafe {
        if let Some(state) = INSTANCES.remove(dispatch_key(instance)) {
            (state.driver.calls.core.fp_v1_0().destroy_instance)(instance, allocator);
        }
    }
}

//! Asks the driver how much of each heap the process uses, and may use.

use super::Adapter;
use ash::{ext, vk};
use tickline_capture::model::MemoryChange;

pub struct BudgetSampler {
    physical_device: vk::PhysicalDevice,
    get_properties: vk::PFN_vkGetPhysicalDeviceMemoryProperties2,
}

impl BudgetSampler {
    /// A software device has only the machine's memory, so its budget says nothing of a GPU.
    pub fn new(adapter: &Adapter<'_>) -> Option<Self> {
        let can_ask =
            adapter.version >= vk::API_VERSION_1_1 || adapter.instance.has_properties2_extension;
        let is_gpu = adapter.properties.device_type != vk::PhysicalDeviceType::CPU;
        (can_ask && is_gpu && adapter.has_extension(ext::memory_budget::NAME)).then_some(Self {
            physical_device: adapter.handle,
            get_properties: adapter.instance.calls.get_memory_properties2?,
        })
    }

    /// # Safety
    /// The instance is live.
    pub unsafe fn sample(&self) -> Vec<MemoryChange> {
        /// Other processes move a budget all the time, and smaller steps would only fill the capture.
        const STEP_BYTES: u64 = 1 << 20;
        let mut figures = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut figures);
        // SAFETY: the version or the instance's extension offers the function. The structure is of the
        // physical device, so its extension need only be supported, which `new` has checked.
        unsafe { (self.get_properties)(self.physical_device, &mut properties) };
        let heaps = 0..properties.memory_properties.memory_heap_count;
        let figures = heaps.zip(figures.heap_budget.into_iter().zip(figures.heap_usage));
        let rounded = |bytes: u64| bytes.saturating_add(STEP_BYTES / 2) / STEP_BYTES * STEP_BYTES;
        // A heap's budget is never 0, so a driver that leaves it so has not answered.
        figures
            .filter(|(_, (budget, _))| *budget > 0)
            .map(|(heap, (budget, usage))| MemoryChange::Budget {
                heap,
                budget: rounded(budget),
                usage: rounded(usage),
            })
            .collect()
    }
}

//! What the layer remembers of a `VkRenderPass`.

use crate::chain::Chain;
use crate::details::Attachment;
use crate::raw;
use ash::vk;

/// A classic render pass. Recordings need its view masks, and pipelines need to know what its
/// subpasses use.
#[derive(Clone, Default)]
pub struct RenderPass {
    pub name: Vec<u8>,
    pub attachments: Vec<Attachment>,
    pub subpasses: Vec<Subpass>,
    /// For each subpass, these are the formats that it renders to, with depth and stencil last.
    pub targets: Vec<Vec<vk::Format>>,
}

/// What one subpass means for the queries inside it and for the pipelines that are made for it.
#[derive(Clone, Copy, Default)]
pub struct Subpass {
    pub view_mask: u32,
    /// These decide which of a pipeline's state pointers are valid.
    pub uses_color: bool,
    pub uses_depth_stencil: bool,
}

/// The two versions of the create info name their members alike.
macro_rules! describe {
    ($info:ident, |$index:ident, $subpass:ident| $view_mask:expr) => {
        RenderPass {
            name: Vec::new(),
            attachments: (raw::slice($info.p_attachments, $info.attachment_count).iter())
                .map(|used| Attachment::new(used.format, used.samples, used.load_op, used.store_op))
                .collect(),
            subpasses: (raw::slice($info.p_subpasses, $info.subpass_count)
                .iter()
                .enumerate())
            .map(|($index, $subpass)| Subpass {
                view_mask: $view_mask,
                uses_color: (raw::slice(
                    $subpass.p_color_attachments,
                    $subpass.color_attachment_count,
                )
                .iter())
                .any(|color| color.attachment != vk::ATTACHMENT_UNUSED),
                uses_depth_stencil: ($subpass.p_depth_stencil_attachment.as_ref())
                    .is_some_and(|depth| depth.attachment != vk::ATTACHMENT_UNUSED),
            })
            .collect(),
            targets: (raw::slice($info.p_subpasses, $info.subpass_count).iter())
                .map(|subpass| {
                    let all = raw::slice($info.p_attachments, $info.attachment_count);
                    (raw::slice(subpass.p_color_attachments, subpass.color_attachment_count).iter())
                        .chain(subpass.p_depth_stencil_attachment.as_ref())
                        .filter_map(|used| Some(all.get(used.attachment as usize)?.format))
                        .collect()
                })
                .collect(),
        }
    };
}

impl RenderPass {
    /// # Safety
    /// `info` is valid.
    pub unsafe fn new(info: &vk::RenderPassCreateInfo<'_>) -> Self {
        // SAFETY: in the caller's valid `info`, each array has the length that its count gives
        // (VUID-VkRenderPassCreateInfo-pAttachments-parameter, -pSubpasses-parameter and
        // VUID-VkSubpassDescription-pColorAttachments-parameter).
        unsafe {
            let multiview = Chain::new(info.p_next).find::<vk::RenderPassMultiviewCreateInfo>();
            let masks = multiview.map_or(&[][..], |multiview| {
                raw::slice(multiview.p_view_masks, multiview.subpass_count)
            });
            describe!(info, |index, subpass| masks
                .get(index)
                .copied()
                .unwrap_or(0))
        }
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn new2(info: &vk::RenderPassCreateInfo2<'_>) -> Self {
        // SAFETY: in the caller's valid `info`, each array has the length that its count gives
        // (VUID-VkRenderPassCreateInfo2-pAttachments-parameter, -pSubpasses-parameter and
        // VUID-VkSubpassDescription2-pColorAttachments-parameter).
        unsafe { describe!(info, |_index, subpass| subpass.view_mask) }
    }

    pub fn subpass(&self, index: u32) -> Subpass {
        self.subpasses
            .get(index as usize)
            .copied()
            .unwrap_or_default()
    }
}

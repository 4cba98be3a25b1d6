//! What the layer remembers of a `VkRenderPass`.

use crate::chain::Chain;
use crate::details::{Attachment, PassTargets, Resources, Target, has_read_only_depth};
use crate::raw;
use ash::vk;
use tickline_capture::model::Unreadable;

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
    ($info:ident, |$index:ident, $subpass:ident| $view_mask:expr, $depth_resolve:expr) => {
        RenderPass {
            name: Vec::new(),
            attachments: (0..)
                .zip(raw::slice($info.p_attachments, $info.attachment_count))
                .map(|(index, used)| {
                    let mut subpasses = raw::slice($info.p_subpasses, $info.subpass_count).iter();
                    let is_written = subpasses.any(|$subpass| {
                        let count = $subpass.color_attachment_count;
                        let depth = ($subpass.p_depth_stencil_attachment.as_ref())
                            .filter(|it| !has_read_only_depth(it.layout));
                        (raw::slice($subpass.p_color_attachments, count).iter())
                            .chain(raw::slice($subpass.p_resolve_attachments, count))
                            .chain(depth)
                            .chain($depth_resolve)
                            .any(|it| it.attachment == index)
                    });
                    // Another attachment may have taken its memory by the end of the pass.
                    let may_alias = vk::AttachmentDescriptionFlags::MAY_ALIAS;
                    let obstacle = match used.flags.contains(may_alias) {
                        true => Some(Unreadable::CannotBeCopied),
                        false => (!is_written).then_some(Unreadable::OnlyRead),
                    };
                    Attachment {
                        format: used.format,
                        samples: used.samples,
                        load: used.load_op,
                        store: used.store_op,
                        final_layout: used.final_layout,
                        obstacle,
                    }
                })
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

/// Returns the attachment that the subpass resolves its depth to.
///
/// # Safety
/// `subpass` is valid.
unsafe fn depth_resolve<'a>(
    subpass: &vk::SubpassDescription2<'a>,
) -> Option<&'a vk::AttachmentReference2<'a>> {
    // SAFETY: the chain is valid, and the reference in it is null or valid
    // (VUID-VkSubpassDescriptionDepthStencilResolve-pDepthStencilResolveAttachment-parameter).
    unsafe {
        let resolve =
            Chain::new(subpass.p_next).find::<vk::SubpassDescriptionDepthStencilResolve>()?;
        resolve
            .p_depth_stencil_resolve_attachment
            .as_ref()
            .filter(|_| resolve.depth_resolve_mode != vk::ResolveModeFlags::NONE)
    }
}

/// Returns the views for an imageless framebuffer.
///
/// # Safety
/// `info` is valid.
#[inline]
pub unsafe fn given_views<'a>(info: &vk::RenderPassBeginInfo<'a>) -> &'a [vk::ImageView] {
    // SAFETY: the chain of the caller's valid `info` is valid, and so is the array in it
    // (VUID-VkRenderPassAttachmentBeginInfo-pAttachments-parameter).
    unsafe {
        let given = Chain::new(info.p_next).find::<vk::RenderPassAttachmentBeginInfo>();
        given.map_or(&[], |it| raw::slice(it.p_attachments, it.attachment_count))
    }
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
            describe!(
                info,
                |index, subpass| masks.get(index).copied().unwrap_or(0),
                None
            )
        }
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn new2(info: &vk::RenderPassCreateInfo2<'_>) -> Self {
        // SAFETY: in the caller's valid `info`, each array has the length that its count gives
        // (VUID-VkRenderPassCreateInfo2-pAttachments-parameter, -pSubpasses-parameter and
        // VUID-VkSubpassDescription2-pColorAttachments-parameter).
        unsafe {
            describe!(
                info,
                |_index, subpass| subpass.view_mask,
                depth_resolve(subpass)
            )
        }
    }

    /// # Safety
    /// `info` is valid, and begins this pass.
    pub unsafe fn targets_at(
        &self,
        info: &vk::RenderPassBeginInfo<'_>,
        resources: &Resources,
    ) -> PassTargets {
        let framebuffer = resources.framebuffers.get(info.framebuffer);
        // SAFETY: the caller's `info` is valid.
        let given = unsafe { given_views(info) };
        let mut views = framebuffer.iter().flat_map(|it| &it.views).chain(given);
        let target = |&attachment: &Attachment| Target {
            attachment,
            image: views.next().and_then(|&view| resources.viewed_image(view)),
        };
        PassTargets {
            area: info.render_area,
            view_mask: self.subpass(0).view_mask,
            targets: self.attachments.iter().map(target).collect(),
            layers: framebuffer.as_ref().map_or(1, |it| it.layers),
            subpasses: self.subpasses.len(),
        }
    }

    pub fn subpass(&self, index: u32) -> Subpass {
        self.subpasses
            .get(index as usize)
            .copied()
            .unwrap_or_default()
    }
}

//! Puts the details of passes and commands into words.

use crate::format::detail::{self, Decoded};
use crate::model::{
    AttachmentDetail, BarrierDetail, BoundSet, DescriptorDetail, PassDetail, ResourcePart,
    StoredDetail,
};
use crate::vulkan;
use serde_json::{Value, json};

impl StoredDetail {
    /// Returns `None` for one that is damaged, or that only a later Tickline knows.
    pub fn decoded(&self) -> Option<Decoded<'_>> {
        detail::decode(self.bytes()).ok()
    }

    /// Returns an object, or else null.
    pub fn to_json(&self) -> Value {
        match self.decoded() {
            None => Value::Null,
            Some(Decoded::Json(text)) => serde_json::from_slice(text).unwrap_or_default(),
            Some(Decoded::Pass(pass, attachments)) => of_pass(pass, &attachments),
            Some(Decoded::Barrier(barrier, transitions)) => of_barrier(barrier, &transitions),
            Some(Decoded::Copy(copy)) => json!({ "bytes": copy.bytes }),
            Some(Decoded::Inputs {
                sets,
                push_constants,
            }) => {
                let mut inputs = json!({ "descriptor_sets": Value::from_iter(sets.iter().map(|set| self.of_set(set))) });
                if !push_constants.is_empty() {
                    inputs["push_constants"] = in_hexadecimal(push_constants).into();
                }
                inputs
            }
        }
    }

    pub fn copy(&self) -> Option<crate::model::CopyDetail> {
        match self.decoded()? {
            Decoded::Copy(copy) => Some(copy),
            _ => None,
        }
    }

    /// Returns them as words of eight hexadecimal digits.
    pub fn push_constants(&self) -> Option<String> {
        match self.decoded()? {
            Decoded::Inputs { push_constants, .. } => {
                (!push_constants.is_empty()).then(|| in_hexadecimal(push_constants))
            }
            _ => Some(self.to_json()["push_constants"].as_str()?.into()),
        }
    }

    pub(crate) fn of_set(&self, set: &BoundSet<Vec<u32>>) -> Value {
        let mut described = json!({ "set": set.number });
        let stored = set.index.and_then(|index| self.descriptor_set(index));
        if let Some((all, descriptors)) =
            stored.and_then(|bytes| detail::decode_descriptor_set(bytes).ok())
        {
            described["descriptors"] = descriptors.iter().map(of_descriptor).collect();
            if let not_shown @ 1.. = all.saturating_sub(descriptors.len() as u64) {
                described["not_shown"] = not_shown.into();
            }
        }
        if !set.dynamic_offsets.is_empty() {
            described["dynamic_offsets"] = set.dynamic_offsets.as_slice().into();
        }
        described
    }
}

fn in_hexadecimal(bytes: &[u8]) -> String {
    let words = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| format!("{:08x}", u32::from_le_bytes(word)));
    Vec::from_iter(words).join(" ")
}

fn with_name(mut described: Value, name: &[u8]) -> Value {
    if !name.is_empty() {
        described["name"] = String::from_utf8_lossy(name).into();
    }
    described
}

fn of_pass(pass: PassDetail, attachments: &[AttachmentDetail<'_>]) -> Value {
    let of_attachment = |attachment: &AttachmentDetail<'_>| {
        let mut described = json!({
            "format": vulkan::FORMAT.word(attachment.format),
            "samples": attachment.samples,
            "load": vulkan::LOAD_OP.word(attachment.load),
            "store": vulkan::STORE_OP.word(attachment.store),
        });
        if attachment.is_swapchain {
            described["is_swapchain"] = true.into();
        }
        with_name(described, attachment.name)
    };
    let mut described = json!({
        "width": pass.width,
        "height": pass.height,
        "views": pass.view_mask.count_ones().max(1),
        "subpasses": pass.subpasses,
        "attachments": Value::from_iter(attachments.iter().map(of_attachment)),
    });
    if pass.layers > 1 {
        described["layers"] = pass.layers.into();
    }
    described
}

fn of_barrier(barrier: BarrierDetail, transitions: &[[i32; 2]]) -> Value {
    let [source_stages, destination_stages] = barrier
        .stages
        .map(|mask| vulkan::PIPELINE_STAGE.words(mask));
    let [source_access, destination_access] =
        barrier.accesses.map(|mask| vulkan::ACCESS.words(mask));
    let transitions = transitions.iter().map(|layouts| {
        layouts
            .map(|layout| vulkan::IMAGE_LAYOUT.word(layout))
            .join(" to ")
    });
    json!({
        "source_stages": source_stages,
        "source_access": source_access,
        "destination_stages": destination_stages,
        "destination_access": destination_access,
        "buffers": barrier.buffers,
        "images": barrier.images,
        "layout_transitions": Value::from_iter(transitions),
    })
}

fn of_descriptor(descriptor: &DescriptorDetail<'_>) -> Value {
    let mut described = match descriptor.resource.map(|it| (it.number, it.part)) {
        None => json!({}),
        Some((number, ResourcePart::Range { offset, bytes })) => {
            json!({ "buffer": number, "offset": offset, "bytes": bytes })
        }
        Some((
            _,
            ResourcePart::View {
                number,
                format,
                size,
            },
        )) => json!({ "view": number, "format": vulkan::FORMAT.word(format), "size": size }),
    };
    described["binding"] = descriptor.binding.into();
    described["element"] = descriptor.element.into();
    described["type"] = vulkan::DESCRIPTOR_TYPE
        .word(descriptor.descriptor_type)
        .into();
    with_name(described, descriptor.resource.map_or(&[], |it| it.name))
}

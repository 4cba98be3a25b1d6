//! What a shader asks of its pipeline, and so whether another can take its place.

use crate::instructions::{self, Instruction};
use crate::uses::Uses;
use spirv::{Capability, Decoration, ExecutionModel, Op, StorageClass};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Every Vulkan device has these.
const CORE_CAPABILITIES: [Capability; 10] = [
    Capability::Matrix,
    Capability::Shader,
    Capability::InputAttachment,
    Capability::Sampled1D,
    Capability::Image1D,
    Capability::SampledBuffer,
    Capability::ImageBuffer,
    Capability::StorageImageExtendedFormats,
    Capability::ImageQuery,
    Capability::DerivativeControl,
];
/// Types may nest without end in a malformed module.
const DEEPEST_TYPE: u32 = 6;

/// The interface of one entry point. Each variable has its type in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    /// SPIR-V's word for a stage.
    pub model: ExecutionModel,
    pub entry_point: Vec<u8>,
    version: u32,
    capabilities: BTreeSet<u32>,
    /// Inputs and outputs are keyed by location and component.
    inputs: BTreeMap<(u32, u32), String>,
    outputs: BTreeMap<(u32, u32), String>,
    /// Each has its set and binding. Several variables may share one descriptor.
    descriptors: BTreeSet<((u32, u32), String)>,
    /// The offsets of their start and their end.
    push_constants: Option<(u32, u32)>,
}

#[derive(Default)]
struct Declarations<'a> {
    types: HashMap<u32, Instruction<'a>>,
    constants: HashMap<u32, u32>,
    /// Keyed by the target, the member if any, and the decoration.
    decorations: HashMap<(u32, Option<u32>, Decoration), u32>,
    /// Each has its id, its storage class and its pointer's type.
    variables: Vec<(u32, StorageClass, u32)>,
}

impl Interface {
    pub fn of_each_entry_point(code: &[u8]) -> Vec<Self> {
        let mut declarations = Declarations::default();
        let mut capabilities = BTreeSet::new();
        let version = instructions::version(code);
        for instruction in instructions::before_functions(code) {
            declarations.note(instruction);
            capabilities.extend(
                instruction
                    .words::<1>()
                    .filter(|_| instruction.opcode == Op::Capability)
                    .into_iter()
                    .flatten(),
            );
        }
        let entry_points =
            instructions::before_functions(code).filter(|it| it.opcode == Op::EntryPoint);
        let uses = Uses::of(code);
        let of_entry_point = |instruction: Instruction<'_>| {
            let [model, function] = instruction.words()?;
            let name = instruction.text(2);
            let listed = BTreeSet::from_iter(instruction.words_from(3 + name.len() / 4));
            let mut interface = Self {
                model: ExecutionModel::from_u32(model)?,
                entry_point: name.into(),
                version,
                capabilities: capabilities.clone(),
                inputs: BTreeMap::new(),
                outputs: BTreeMap::new(),
                descriptors: BTreeSet::new(),
                push_constants: None,
            };
            // A pipeline's layout has to cover only the resources that are used.
            let used = uses.reached_from(function);
            for &variable @ (id, class, _) in &declarations.variables {
                let is_between_stages =
                    [StorageClass::Input, StorageClass::Output].contains(&class);
                let counted = if is_between_stages { &listed } else { &used };
                if counted.contains(&id) {
                    interface.add(&declarations, variable);
                }
            }
            Some(interface)
        };
        entry_points.filter_map(of_entry_point).collect()
    }

    fn add(
        &mut self,
        all: &Declarations<'_>,
        (id, class, pointer): (u32, StorageClass, u32),
    ) -> Option<()> {
        let [_, _, type_id] = all.types.get(&pointer)?.words()?;
        match class {
            StorageClass::PushConstant => {
                let offset_of = |member| {
                    all.decorations
                        .get(&(type_id, Some(member), Decoration::Offset))
                };
                let first = (0..).map_while(offset_of).min()?;
                self.push_constants = Some((*first, all.size(type_id, DEEPEST_TYPE)?));
            }
            StorageClass::Input | StorageClass::Output => {
                let of_block = || {
                    all.decorations
                        .get(&(type_id, Some(0), Decoration::Location))
                        .copied()
                };
                let place = (
                    all.decoration(id, Decoration::Location).or_else(of_block)?,
                    all.decoration(id, Decoration::Component).unwrap_or(0),
                );
                let variables = if class == StorageClass::Input {
                    &mut self.inputs
                } else {
                    &mut self.outputs
                };
                variables.insert(place, all.describe(type_id, None, DEEPEST_TYPE)?);
            }
            _ => {
                let place = (
                    all.decoration(id, Decoration::DescriptorSet).unwrap_or(0),
                    all.decoration(id, Decoration::Binding)?,
                );
                self.descriptors
                    .insert((place, all.describe(type_id, Some(class), DEEPEST_TYPE)?));
            }
        }
        Some(())
    }

    /// The layer knows only that the pipeline and the device suit the original, so this one may ask
    /// for nothing more. The error completes "The new shader…".
    pub fn fits_in_place_of(&self, original: &Self) -> Result<(), String> {
        let version = |word: u32| format!("{}.{}", word >> 16 & 0xff, word >> 8 & 0xff);
        if self.version > original.version {
            return Err(format!(
                "is SPIR-V {}, and the original only {}",
                version(self.version),
                version(original.version)
            ));
        }
        if let Some(number) = self
            .capabilities
            .difference(&original.capabilities)
            .find(|&&it| !CORE_CAPABILITIES.iter().any(|&core| core as u32 == it))
        {
            return Err(format!(
                "has capability {number}, which the original lacks and the program may not have enabled"
            ));
        }
        if let Some(((location, _), kind)) = self
            .inputs
            .iter()
            .find(|&(place, kind)| original.inputs.get(place) != Some(kind))
        {
            return Err(format!(
                "reads {kind} at location {location}, which the original does not"
            ));
        }
        // Nothing reads a fragment shader's outputs, so it may leave some out.
        let is_lacking = |&(place, kind): &(&(u32, u32), &String)| {
            self.outputs
                .get(place)
                .map_or(self.model != ExecutionModel::Fragment, |own| own != kind)
        };
        if let Some(((location, _), kind)) = original.outputs.iter().find(is_lacking) {
            return Err(format!(
                "does not write {kind} at location {location}, as the original does"
            ));
        }
        if let Some(((set, binding), kind)) =
            self.descriptors.difference(&original.descriptors).next()
        {
            return Err(format!(
                "has {kind} at set {set}, binding {binding}, which the original does not"
            ));
        }
        match (self.push_constants, original.push_constants) {
            (Some(_), None) => Err("uses push constants, which the original does not".into()),
            (Some((first, end)), Some((lowest, highest))) if first < lowest || end > highest => {
                Err(format!(
                    "has bytes {first} to {end} of the push constants, and the original only {lowest} to {highest}"
                ))
            }
            _ => Ok(()),
        }
    }
}

impl<'a> Declarations<'a> {
    fn note(&mut self, instruction: Instruction<'a>) -> Option<()> {
        let value = |operand| instruction.words_from(operand).next().unwrap_or(0);
        match instruction.opcode {
            Op::Decorate => {
                let [id, decoration] = instruction.words()?;
                self.decorations
                    .insert((id, None, Decoration::from_u32(decoration)?), value(2));
            }
            Op::MemberDecorate => {
                let [id, member, decoration] = instruction.words()?;
                self.decorations.insert(
                    (id, Some(member), Decoration::from_u32(decoration)?),
                    value(3),
                );
            }
            Op::Constant | Op::SpecConstant => _ = self.constants.insert(value(1), value(2)),
            Op::Variable => {
                self.variables
                    .push((value(1), StorageClass::from_u32(value(2))?, value(0)))
            }
            Op::TypeBool
            | Op::TypeInt
            | Op::TypeFloat
            | Op::TypeVector
            | Op::TypeMatrix
            | Op::TypeImage
            | Op::TypeSampler
            | Op::TypeSampledImage
            | Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypeStruct
            | Op::TypePointer
            | Op::TypeAccelerationStructureKHR => _ = self.types.insert(value(0), instruction),
            _ => {}
        }
        Some(())
    }

    fn decoration(&self, id: u32, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(id, None, decoration)).copied()
    }

    /// Puts a type into words. `class` is given for a descriptor, where the contents of a buffer are
    /// left out, since they do not matter to the pipeline layout.
    fn describe(&self, id: u32, class: Option<StorageClass>, depth: u32) -> Option<String> {
        let declaration = *self.types.get(&id)?;
        let depth = depth.checked_sub(1)?;
        let operand = |at| declaration.words_from(at).next();
        let inner = || self.describe(operand(1)?, class, depth);
        Some(match declaration.opcode {
            Op::TypeInt => format!(
                "{}int{}",
                if operand(2)? == 0 { "u" } else { "" },
                operand(1)?
            ),
            Op::TypeFloat => format!("float{}", operand(1)?),
            Op::TypeVector | Op::TypeMatrix => format!("{}x{}", inner()?, operand(2)?),
            Op::TypeArray => format!(
                "{}[{}]",
                inner()?,
                self.constants.get(&operand(2)?).unwrap_or(&0)
            ),
            Op::TypeRuntimeArray => format!("{}[]", inner()?),
            Op::TypeImage => {
                let shape = ["1D", "2D", "3D", "cube", "rectangle", "buffer", "subpass"]
                    .get(operand(2)? as usize)
                    .unwrap_or(&"other");
                let traits = [
                    (operand(4)? == 1, " array"),
                    (operand(5)? == 1, " multisampled"),
                    (operand(6)? == 2, " storage"),
                ];
                format!(
                    "a {shape}{} image of {}",
                    String::from_iter(traits.iter().filter(|it| it.0).map(|it| it.1)),
                    inner()?
                )
            }
            Op::TypeSampler => "a sampler".into(),
            Op::TypeSampledImage => format!("{} with a sampler", inner()?),
            Op::TypeStruct
                if class == Some(StorageClass::StorageBuffer)
                    || self.decoration(id, Decoration::BufferBlock).is_some() =>
            {
                "a storage buffer".into()
            }
            Op::TypeStruct if class.is_some() => "a uniform buffer".into(),
            Op::TypeStruct => {
                let members = declaration
                    .words_from(1)
                    .map(|member| self.describe(member, None, depth.min(3)));
                format!(
                    "{{{}}}",
                    members.take(32).collect::<Option<Vec<_>>>()?.join(", ")
                )
            }
            Op::TypeAccelerationStructureKHR => "an acceleration structure".into(),
            _ => "a value".into(),
        })
    }

    /// A matrix is taken to have no padding between its columns.
    fn size(&self, id: u32, depth: u32) -> Option<u32> {
        let declaration = *self.types.get(&id)?;
        let depth = depth.checked_sub(1)?;
        let operand = |at| declaration.words_from(at).next();
        match declaration.opcode {
            Op::TypeInt | Op::TypeFloat => Some(operand(1)? / 8),
            Op::TypeVector | Op::TypeMatrix => {
                self.size(operand(1)?, depth)?.checked_mul(operand(2)?)
            }
            Op::TypeArray => self
                .decoration(id, Decoration::ArrayStride)?
                .checked_mul(*self.constants.get(&operand(2)?)?),
            Op::TypeStruct => {
                let with_offset = |(member, type_id)| {
                    Some((
                        *self
                            .decorations
                            .get(&(id, Some(member), Decoration::Offset))?,
                        type_id,
                    ))
                };
                let (offset, last) = (0..)
                    .zip(declaration.words_from(1))
                    .filter_map(with_offset)
                    .max()?;
                offset.checked_add(self.size(last, depth)?)
            }
            _ => Some(8),
        }
    }
}

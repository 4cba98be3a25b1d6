//! What a shader asks of its pipeline, and so whether another can take its place.

use crate::instructions::{self, Instruction, op};
use crate::uses::Uses;
use std::collections::{BTreeMap, BTreeSet, HashMap};

const DECORATION_BUFFER_BLOCK: u32 = 3;
const DECORATION_ARRAY_STRIDE: u32 = 6;
const DECORATION_LOCATION: u32 = 30;
const DECORATION_COMPONENT: u32 = 31;
const DECORATION_BINDING: u32 = 33;
const DECORATION_SET: u32 = 34;
const DECORATION_OFFSET: u32 = 35;
const CLASS_INPUT: u32 = 1;
const CLASS_OUTPUT: u32 = 3;
const CLASS_PUSH_CONSTANT: u32 = 9;
const CLASS_STORAGE_BUFFER: u32 = 12;
const MODEL_FRAGMENT: u32 = 4;
/// Every Vulkan device has these: Matrix, Shader, InputAttachment, Sampled1D, Image1D,
/// SampledBuffer, ImageBuffer, StorageImageExtendedFormats, ImageQuery and DerivativeControl.
const CORE_CAPABILITIES: [u32; 10] = [0, 1, 40, 43, 44, 46, 47, 49, 50, 51];
/// Types may nest without end in a malformed module.
const DEEPEST_TYPE: u32 = 6;

/// That of one entry point. Each variable has its type in words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// This is its execution model, which is SPIR-V's word for a stage.
    pub model: u32,
    pub entry_point: Vec<u8>,
    version: u32,
    capabilities: BTreeSet<u32>,
    /// These two go by location and component.
    inputs: BTreeMap<(u32, u32), String>,
    outputs: BTreeMap<(u32, u32), String>,
    /// These go by set and binding, where several variables may be one descriptor.
    descriptors: BTreeSet<((u32, u32), String)>,
    /// These are the first byte and the end.
    push_constants: Option<(u32, u32)>,
}

#[derive(Default)]
struct Declarations<'a> {
    types: HashMap<u32, Instruction<'a>>,
    constants: HashMap<u32, u32>,
    /// These go by the target, the member if any, and the decoration.
    decorations: HashMap<(u32, Option<u32>, u32), u32>,
    /// Each has its id, its storage class and its pointer's type.
    variables: Vec<[u32; 3]>,
}

impl Interface {
    pub fn of_each_entry_point(code: &[u8]) -> Vec<Self> {
        let (mut declarations, mut shared) = (Declarations::default(), Self::default());
        shared.version = code
            .get(4..)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |&word| u32::from_le_bytes(word));
        for instruction in instructions::before_functions(code) {
            declarations.note(instruction);
            shared.capabilities.extend(
                instruction
                    .words::<1>()
                    .filter(|_| instruction.opcode == op::CAPABILITY)
                    .into_iter()
                    .flatten(),
            );
        }
        let entry_points =
            instructions::before_functions(code).filter(|it| it.opcode == op::ENTRY_POINT);
        let uses = Uses::of(code);
        let of_entry_point = |instruction: Instruction<'_>| {
            let ([model, function], name) = (instruction.words()?, instruction.text(2));
            let listed = BTreeSet::from_iter(instruction.words_from(3 + name.len() / 4));
            let mut interface = Self {
                model,
                entry_point: name.into(),
                ..shared.clone()
            };
            // A pipeline's layout has to cover only the resources that are used.
            let used = uses.reached_from(function);
            for &variable @ [id, class, _] in &declarations.variables {
                let is_between_stages = [CLASS_INPUT, CLASS_OUTPUT].contains(&class);
                let counted = if is_between_stages { &listed } else { &used };
                if counted.contains(&id) {
                    interface.add(&declarations, variable);
                }
            }
            Some(interface)
        };
        entry_points.filter_map(of_entry_point).collect()
    }

    fn add(&mut self, all: &Declarations<'_>, [id, class, pointer]: [u32; 3]) -> Option<()> {
        let [_, _, type_id] = all.types.get(&pointer)?.words()?;
        match class {
            CLASS_PUSH_CONSTANT => {
                let offset_of = |member| {
                    all.decorations
                        .get(&(type_id, Some(member), DECORATION_OFFSET))
                };
                let first = (0..).map_while(offset_of).min()?;
                self.push_constants = Some((*first, all.size(type_id, DEEPEST_TYPE)?));
            }
            CLASS_INPUT | CLASS_OUTPUT => {
                let of_block = || {
                    all.decorations
                        .get(&(type_id, Some(0), DECORATION_LOCATION))
                        .copied()
                };
                let place = (
                    all.decoration(id, DECORATION_LOCATION).or_else(of_block)?,
                    all.decoration(id, DECORATION_COMPONENT).unwrap_or(0),
                );
                let variables = if class == CLASS_INPUT {
                    &mut self.inputs
                } else {
                    &mut self.outputs
                };
                variables.insert(place, all.describe(type_id, None, DEEPEST_TYPE)?);
            }
            _ => {
                let place = (
                    all.decoration(id, DECORATION_SET).unwrap_or(0),
                    all.decoration(id, DECORATION_BINDING)?,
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
            .find(|it| !CORE_CAPABILITIES.contains(it))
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
                .map_or(self.model != MODEL_FRAGMENT, |own| own != kind)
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
            op::DECORATE => {
                let [id, decoration] = instruction.words()?;
                self.decorations.insert((id, None, decoration), value(2));
            }
            op::MEMBER_DECORATE => {
                let [id, member, decoration] = instruction.words()?;
                self.decorations
                    .insert((id, Some(member), decoration), value(3));
            }
            op::CONSTANT | op::SPEC_CONSTANT => _ = self.constants.insert(value(1), value(2)),
            op::VARIABLE => self.variables.push([value(1), value(2), value(0)]),
            op::TYPE_BOOL..=op::TYPE_POINTER | op::TYPE_ACCELERATION_STRUCTURE => {
                _ = self.types.insert(value(0), instruction)
            }
            _ => {}
        }
        Some(())
    }

    fn decoration(&self, id: u32, decoration: u32) -> Option<u32> {
        self.decorations.get(&(id, None, decoration)).copied()
    }

    /// A descriptor has its storage class. What its buffer holds is no matter for the pipeline.
    fn describe(&self, id: u32, class: Option<u32>, depth: u32) -> Option<String> {
        let (declaration, depth) = (*self.types.get(&id)?, depth.checked_sub(1)?);
        let operand = |at| declaration.words_from(at).next();
        let inner = || self.describe(operand(1)?, class, depth);
        Some(match declaration.opcode {
            op::TYPE_INT => format!(
                "{}int{}",
                if operand(2)? == 0 { "u" } else { "" },
                operand(1)?
            ),
            op::TYPE_FLOAT => format!("float{}", operand(1)?),
            op::TYPE_VECTOR | op::TYPE_MATRIX => format!("{}x{}", inner()?, operand(2)?),
            op::TYPE_ARRAY => format!(
                "{}[{}]",
                inner()?,
                self.constants.get(&operand(2)?).unwrap_or(&0)
            ),
            op::TYPE_RUNTIME_ARRAY => format!("{}[]", inner()?),
            op::TYPE_IMAGE => {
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
            op::TYPE_SAMPLER => "a sampler".into(),
            op::TYPE_SAMPLED_IMAGE => format!("{} with a sampler", inner()?),
            op::TYPE_STRUCT
                if class == Some(CLASS_STORAGE_BUFFER)
                    || self.decoration(id, DECORATION_BUFFER_BLOCK).is_some() =>
            {
                "a storage buffer".into()
            }
            op::TYPE_STRUCT if class.is_some() => "a uniform buffer".into(),
            op::TYPE_STRUCT => {
                let members = declaration
                    .words_from(1)
                    .map(|member| self.describe(member, None, depth.min(3)));
                format!(
                    "{{{}}}",
                    members.take(32).collect::<Option<Vec<_>>>()?.join(", ")
                )
            }
            op::TYPE_ACCELERATION_STRUCTURE => "an acceleration structure".into(),
            _ => "a value".into(),
        })
    }

    /// A matrix is taken to have no padding between its columns.
    fn size(&self, id: u32, depth: u32) -> Option<u32> {
        let (declaration, depth) = (*self.types.get(&id)?, depth.checked_sub(1)?);
        let operand = |at| declaration.words_from(at).next();
        match declaration.opcode {
            op::TYPE_INT | op::TYPE_FLOAT => Some(operand(1)? / 8),
            op::TYPE_VECTOR | op::TYPE_MATRIX => {
                self.size(operand(1)?, depth)?.checked_mul(operand(2)?)
            }
            op::TYPE_ARRAY => self
                .decoration(id, DECORATION_ARRAY_STRIDE)?
                .checked_mul(*self.constants.get(&operand(2)?)?),
            op::TYPE_STRUCT => {
                let with_offset = |(member, type_id)| {
                    Some((
                        *self
                            .decorations
                            .get(&(id, Some(member), DECORATION_OFFSET))?,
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

//! Finds the workgroup size of each entry point in a SPIR-V module.

use std::collections::HashMap;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_ENTRY_POINT: u32 = 15;
const OP_EXECUTION_MODE: u32 = 16;
const OP_CONSTANT: u32 = 43;
const OP_CONSTANT_COMPOSITE: u32 = 44;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_SPEC_CONSTANT_COMPOSITE: u32 = 51;
const OP_FUNCTION: u32 = 54;
const OP_DECORATE: u32 = 71;
const OP_EXECUTION_MODE_ID: u32 = 331;

const MODE_LOCAL_SIZE: u32 = 17;
const MODE_LOCAL_SIZE_ID: u32 = 38;
const DECORATION_SPEC_ID: u32 = 1;
const DECORATION_BUILT_IN: u32 = 11;
const BUILT_IN_WORKGROUP_SIZE: u32 = 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub default: u32,
    /// The specialization constant that overrides it.
    pub constant: Option<u32>,
}

/// By the entry point's name. A size that is computed from other constants is left out.
pub fn workgroup_sizes(code: &[u32]) -> Vec<(Vec<u8>, [Dimension; 3])> {
    let mut entry_points = Vec::new();
    let (mut literal_sizes, mut size_ids) = (HashMap::new(), HashMap::new());
    let (mut constants, mut constant_ids, mut composites) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    let mut built_in = None;

    let mut rest = code
        .get(HEADER_WORDS..)
        .filter(|_| code[0] == MAGIC)
        .unwrap_or_default();
    while let Some(([first, operands @ ..], next)) = rest
        .first()
        .and_then(|first| rest.split_at_checked((first >> 16) as usize))
    {
        match (first & 0xffff, operands) {
            (OP_ENTRY_POINT, [_, id, name @ ..]) => {
                let name: &[u8] = bytemuck::cast_slice(name);
                entry_points.push((
                    *id,
                    name.split(|&byte| byte == 0).next().unwrap_or_default(),
                ));
            }
            (OP_EXECUTION_MODE, &[id, MODE_LOCAL_SIZE, x, y, z]) => {
                literal_sizes.insert(id, [x, y, z]);
            }
            (OP_EXECUTION_MODE_ID, &[id, MODE_LOCAL_SIZE_ID, x, y, z]) => {
                size_ids.insert(id, [x, y, z]);
            }
            (OP_DECORATE, &[id, DECORATION_SPEC_ID, constant]) => {
                constant_ids.insert(id, constant);
            }
            (OP_DECORATE, &[id, DECORATION_BUILT_IN, BUILT_IN_WORKGROUP_SIZE]) => {
                built_in = Some(id)
            }
            (OP_CONSTANT | OP_SPEC_CONSTANT, &[_, id, value]) => {
                constants.insert(id, value);
            }
            (OP_CONSTANT_COMPOSITE | OP_SPEC_CONSTANT_COMPOSITE, &[_, id, x, y, z]) => {
                _ = composites.insert(id, [x, y, z])
            }
            (OP_FUNCTION, _) => break,
            _ => {}
        }
        rest = next;
    }

    let dimension = |id: &u32| {
        Some(Dimension {
            default: *constants.get(id)?,
            constant: constant_ids.get(id).copied(),
        })
    };
    let from_ids = |[x, y, z]: &[u32; 3]| Some([dimension(x)?, dimension(y)?, dimension(z)?]);
    // The built-in takes precedence over the execution modes.
    let size = |entry_point| match (built_in, literal_sizes.get(&entry_point)) {
        (Some(built_in), _) => from_ids(composites.get(&built_in)?),
        (None, Some(literal)) => Some(literal.map(|default| Dimension {
            default,
            constant: None,
        })),
        (None, None) => from_ids(size_ids.get(&entry_point)?),
    };
    entry_points
        .into_iter()
        .filter_map(|(id, name)| Some((name.into(), size(id)?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(instructions: &[(u32, &[u32])]) -> Vec<u32> {
        let encode = |&(op, operands): &(u32, &[u32])| {
            [&[(operands.len() as u32 + 1) << 16 | op], operands].concat()
        };
        [MAGIC, 0, 0, 0, 0]
            .into_iter()
            .chain(instructions.iter().flat_map(encode))
            .collect()
    }

    #[test]
    fn each_entry_point_has_its_own_size() {
        let code = module(&[
            (OP_ENTRY_POINT, &[5, 1, u32::from(b'a')]),
            (OP_ENTRY_POINT, &[5, 2, u32::from(b'b')]),
            (OP_EXECUTION_MODE, &[1, MODE_LOCAL_SIZE, 8, 4, 1]),
            (OP_EXECUTION_MODE_ID, &[2, MODE_LOCAL_SIZE_ID, 10, 11, 11]),
            (OP_DECORATE, &[10, DECORATION_SPEC_ID, 7]),
            (OP_SPEC_CONSTANT, &[9, 10, 32]),
            (OP_CONSTANT, &[9, 11, 1]),
        ]);
        let fixed = |default| Dimension {
            default,
            constant: None,
        };
        let specialized = [
            Dimension {
                default: 32,
                constant: Some(7),
            },
            fixed(1),
            fixed(1),
        ];
        assert_eq!(
            workgroup_sizes(&code),
            [
                (b"a".to_vec(), [8, 4, 1].map(fixed)),
                (b"b".to_vec(), specialized)
            ]
        );
    }

    #[test]
    fn code_that_is_not_spirv_has_none() {
        for code in [
            &[][..],
            &[MAGIC],
            &[MAGIC, 0, 0, 0, 0, 0],
            &[MAGIC, 0, 0, 0, 0, u32::MAX],
            &[1; 64],
        ] {
            assert_eq!(workgroup_sizes(code), []);
        }
    }
}

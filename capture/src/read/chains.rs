//! Turns call stacks into the names of functions.

use super::Context;
use crate::model::{Address, StackTime};
use std::collections::BTreeMap;

/// Where a thread spent some time.
pub struct Chain {
    /// The innermost comes first.
    pub functions: Vec<String>,
    /// This much of the time of all the stacks was in its innermost function, from 0 to 1.
    pub share: f64,
}

/// Returns the most common way into the function that has the most of those stacks' time.
pub fn heaviest_chain<'a>(
    context: &Context,
    stacks: impl IntoIterator<Item = &'a StackTime>,
) -> Option<Chain> {
    let mut chains = BTreeMap::<Vec<String>, f64>::new();
    for stack in stacks {
        let functions = function_names(context, &stack.addresses);
        if !functions.is_empty() {
            *chains.entry(functions).or_default() += stack.ns as f64;
        }
    }
    let chains = Vec::from_iter(chains);
    let total = |chains: &[(Vec<String>, f64)]| chains.iter().map(|it| it.1).sum::<f64>();
    let by_function = chains.chunk_by(|one, next| one.0[0] == next.0[0]);
    let heaviest = by_function.max_by(|one, other| total(one).total_cmp(&total(other)))?;
    let (functions, _) = heaviest
        .iter()
        .max_by(|one, other| one.1.total_cmp(&other.1))?;
    Some(Chain {
        functions: functions.clone(),
        share: total(heaviest) / total(&chains).max(1.0),
    })
}

/// The inner workings of the C library are left out, so that a chain starts with the call that the
/// program made. So is the layer, and a stack that ends in it has no names. Neighbours without a
/// symbol are joined under their binary's name.
pub fn function_names(context: &Context, addresses: &[Address]) -> Vec<String> {
    let in_runtime = addresses
        .iter()
        .take_while(|it| is_in_c_library(context, it));
    let in_runtime = in_runtime.count();
    if addresses
        .get(in_runtime)
        .is_some_and(|it| is_in_layer(context, it))
    {
        return Vec::new();
    }
    let shown = &addresses[in_runtime.saturating_sub(1)..];
    // Every thread starts in the C library, and the main one comes there from `_start`.
    let is_start = |it: &&Address| {
        is_in_c_library(context, it) || context.names().function_at(**it) == Some("_start")
    };
    let start = shown.iter().skip(1).rev().take_while(is_start).count();
    let mut names = Vec::new();
    for &address in &shown[..shown.len() - start] {
        if is_in_layer(context, &address) {
            continue;
        }
        if !is_in_c_library(context, &address) {
            names.extend_from_slice(context.names().inlined_at(address));
        }
        names.push(function_name(context, address));
    }
    names.dedup();
    names
}

fn function_name(context: &Context, address: Address) -> String {
    match (
        context.names().function_at(address),
        context.modules.get(&address.module),
    ) {
        (Some(name), _) => name.into(),
        (None, Some(module)) => format!("[{}]", module.name),
        (None, None) => "[generated code]".into(),
    }
}

fn is_in_layer(context: &Context, address: &Address) -> bool {
    let module = context.modules.get(&address.module);
    module.is_some_and(|module| module.name.contains("VkLayer_tickline"))
}

fn is_in_c_library(context: &Context, address: &Address) -> bool {
    const NAMES: [&str; 5] = ["libc.so", "libc-2.", "libpthread", "ld-musl", "vdso"];
    let module = context.modules.get(&address.module);
    module.is_some_and(|module| NAMES.iter().any(|name| module.name.starts_with(name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Module;

    #[test]
    fn the_layer_is_left_out_of_a_stack() {
        let mut context = Context::default();
        for (number, name) in
            (1..).zip(["libc.so.6", "driver.so", "libVkLayer_tickline.so", "game"])
        {
            let module = Module {
                number,
                name: name.into(),
                ..Module::default()
            };
            context.modules.insert(number, module);
        }
        let names = |modules: &[u32]| {
            let addresses = modules.iter().map(|&module| Address { module, offset: 0 });
            function_names(&context, &Vec::from_iter(addresses))
        };
        assert_eq!(
            names(&[1, 2, 3, 3, 4]),
            ["[libc.so.6]", "[driver.so]", "[game]"]
        );
        assert_eq!(names(&[1, 3, 4]), [""; 0]);
    }
}

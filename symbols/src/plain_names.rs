//! Turns a function's symbol into the name that its author would call it by.

use cpp_demangle::DemangleOptions;

/// A longer name loses its template arguments.
const LONGEST_WITH_ARGUMENTS: usize = 60;
const LONGEST: usize = 200;

/// The name has no parameters, no return type and no sign of the compiler's cloning.
pub fn plain_name(symbol: &[u8]) -> String {
    let symbol = String::from_utf8_lossy(symbol);
    let mut name = without_abi_tags(demangled(without_clone_suffix(&symbol)));
    if name.len() > LONGEST_WITH_ARGUMENTS {
        name = without_template_arguments(&name);
    }
    name.truncate(name.floor_char_boundary(LONGEST));
    name
}

/// Compilers mark a specialised or split-off copy of a function by a suffix. Other dots belong to
/// the name, as in Go's and in Rust's older mangling.
fn without_clone_suffix(symbol: &str) -> &str {
    const SUFFIXES: [&str; 10] = [
        ".constprop.",
        ".isra.",
        ".part.",
        ".cold.",
        ".lto_priv.",
        ".localalias.",
        ".llvm.",
        ".__uniq.",
        ".specialized.",
        "._omp_fn.",
    ];
    // Some suffixes end the symbol, with no number after them.
    let closed = format!("{symbol}.");
    let starts = SUFFIXES.iter().filter_map(|suffix| closed.find(suffix));
    let end = (starts.filter(|&start| start > 0 && !symbol[..start].ends_with('.'))).min();
    &symbol[..end.unwrap_or(symbol.len())]
}

fn demangled(symbol: &str) -> String {
    // Rust's older mangling is valid for C++ too, and ends in a hash.
    let rust = addr2line::demangle(symbol, addr2line::gimli::DW_LANG_Rust);
    let cpp = || {
        // The demangler would take a C function that is named `f` for the type `float`.
        let parsed = cpp_demangle::Symbol::new(symbol).ok();
        let options = DemangleOptions::new().no_params().no_return_type();
        (parsed.filter(|_| symbol.starts_with("_Z"))?)
            .demangle_with_options(&options)
            .ok()
    };
    rust.or_else(cpp).unwrap_or_else(|| symbol.into())
}

fn without_abi_tags(mut name: String) -> String {
    while let Some(start) = name.find("[abi:")
        && let Some(length) = name[start..].find(']')
    {
        name.replace_range(start..=start + length, "");
    }
    name
}

/// The brackets of Rust's `<Type as Trait>` and of C++'s operators hold no arguments, and stay.
fn without_template_arguments(name: &str) -> String {
    let mut short = String::new();
    let mut depth = 0;
    let mut previous = ' ';
    for letter in name.chars() {
        let is_in_operator = short.trim_end_matches('<').ends_with("operator");
        match letter {
            '<' if depth > 0 => depth += 1,
            '<' if !short.is_empty() && !is_in_operator => {
                depth = 1;
                short.push_str("<…>");
            }
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
        previous = letter;
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_symbol_gets_its_plain_name() {
        for (symbol, name) in [
            ("usleep", "usleep"),
            ("f", "f"),
            ("load_level.constprop.0.isra.0", "load_level"),
            ("load_level.cold", "load_level"),
            ("main.partition", "main.partition"),
            ("_ZNK4Game4tickEfPFviE", "Game::tick"),
            ("_ZN4Game4nameB5cxx11Ev", "Game::name"),
            ("_ZN12_GLOBAL__N_14loadEv", "(anonymous namespace)::load"),
            ("_ZL10find_pathsRKSt6vectorIiSaIiEEi.isra.0", "find_paths"),
            ("_Z8sort_allIfESt6vectorIT_SaIS1_EES1_", "sort_all<float>"),
            (
                "_ZNSt6vectorINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESaIS5_EE5clearEv",
                "std::vector<…>::clear",
            ),
            ("_ZN4game4tick17h0123456789abcdefE.llvm.42", "game::tick"),
        ] {
            assert_eq!(plain_name(symbol.as_bytes()), name);
        }
    }

    #[test]
    fn only_template_arguments_are_left_out() {
        for (whole, short) in [
            (
                "<Map<I, fn() -> u8> as Iterator>::fold",
                "<Map<…> as Iterator>::fold",
            ),
            ("Log<Sink<char> >::operator<<", "Log<…>::operator<<"),
            ("Handle<int>::operator->", "Handle<…>::operator->"),
        ] {
            assert_eq!(without_template_arguments(whole), short);
        }
    }
}

//! The macros that the lists in `generated` are written in.

/// Lets the compiler lay out each listed structure for the target.
macro_rules! structure_sizes {
    ($($number:literal => ($($member:ty),*),)*) => {
        pub fn size_of_structure(structure_type: i32) -> Option<usize> {
            Some(match structure_type {
                $($number => {
                    #[repr(C)]
                    struct Members($($member),*);
                    size_of::<Members>()
                })*
                _ => return None,
            })
        }
    };
}
pub(crate) use structure_sizes;

/// Each alias has an entry of its own, so that a call goes down under the name that the program
/// used.
macro_rules! dispatch_table {
    ($table:ident; $($name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        /// The next layer's functions for the commands that this layer hooks.
        pub struct $table {
            $(pub $name: Option<unsafe extern "system" fn($($parameter: $type),*) -> $result>,)*
        }

        impl $table {
            /// # Safety
            /// `resolve` returns nothing, or the function that it is asked for.
            pub unsafe fn load(mut resolve: impl FnMut(&std::ffi::CStr) -> vk::PFN_vkVoidFunction) -> Self {
                let mut resolve = |name: &str| resolve(std::ffi::CStr::from_bytes_with_nul(name.as_bytes()).ok()?);
                // SAFETY: each field has the signature that the registry gives its name.
                unsafe { Self { $($name: $crate::raw::typed(resolve(concat!(stringify!($name), "\0"))),)* } }
            }
        }
    };
}
pub(crate) use dispatch_table;

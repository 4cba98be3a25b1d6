fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // The loader closes the library with each instance. The capture, the exit hook and
        // thread-local destructors must outlive that.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
        // The reason is in `src/platform/linux/descriptors.rs`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=close,--wrap=open64");
    }
}

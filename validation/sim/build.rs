fn main() {
    // Its state must outlive each instance, as a kernel driver's would.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}

//! Rebuilds the package when a file that the `corpus` feature embeds is added or removed.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
    println!("cargo::rerun-if-changed=corpora");
}

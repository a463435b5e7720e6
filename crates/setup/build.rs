//! The packs are embedded in the binary, so adding a file under `packs/` must trigger a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=packs");
}

//! Links `spine` for fast startup on Linux: statically, at a fixed address, and with the hook's
//! code contiguous. Loading the binary would otherwise take longer than the rest of a hook call.
//!
//! A package cannot enable the `crt-static` target feature, so `cargo install` would not apply it.
#![expect(clippy::disallowed_methods, reason = "a build script has only the standard library")]

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The libraries that rustc links by name, each with the static archives that replace it.
const LIBRARIES: [(&str, &str); 7] = [
    ("c", "-l:libc.a -lgcc -lgcc_eh"),
    ("dl", "-l:libdl.a"),
    ("gcc_s", "-lgcc_eh"),
    ("m", "-l:libm.a"),
    ("pthread", "-l:libpthread.a"),
    ("rt", "-l:librt.a"),
    ("util", "-l:libutil.a"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET")?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let has_custom_linking = env::var_os("RUSTC_LINKER").is_some()
        || ["link", "crt-static"].iter().any(|keyword| flags.contains(keyword));
    if !target.ends_with("-linux-gnu") || target != env::var("HOST")? || has_custom_linking {
        return Ok(());
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    if env::var("PROFILE")? == "release" {
        println!("cargo::rerun-if-changed=hook-code.ld");
        println!("cargo::rustc-link-arg-bins=-T{}/hook-code.ld", env::var("CARGO_MANIFEST_DIR")?);
    }

    // Some distributions ship the static C library in a separate package.
    let libc_lookup = Command::new("cc").arg("-print-file-name=libc.a").output();
    if libc_lookup.is_ok_and(|output| output.stdout.starts_with(b"/")) {
        let output_directory = env::var("OUT_DIR")?;
        for (name, archives) in LIBRARIES {
            fs::write(
                Path::new(&output_directory).join(format!("lib{name}.so")),
                format!("GROUP({archives})"),
            )?;
        }
        println!("cargo::rustc-link-arg-bins=-L{output_directory}");
        println!("cargo::rustc-link-arg-bins=-static");
        // Rust references this symbol weakly. Without it, each git process is spawned by the slower
        // `fork`.
        println!("cargo::rustc-link-arg-bins=-Wl,--undefined=posix_spawn_file_actions_addchdir_np");
    }
    Ok(())
}

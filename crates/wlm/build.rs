//! What the linker is told beyond the usual.

use std::process::Command;

fn main() {
    // For `src/entry.rs`.
    println!("cargo::rustc-link-arg-bins=-Wl,--wrap=main");
    // SPANK plugins link to these, and to nothing else of the binary's.
    println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=spank_*,--export-dynamic-symbol=slurm_*");
    // Only an image that is aligned so can be mapped by huge pages.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=0x200000");
    // Spares every command the reading of a megabyte of relocations.
    if loader_unpacks_relocations() {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // A static unwinder spares every command the loading of `libgcc_s`.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|library| library == "gnu") {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
        // `frexp` and `ldexp` are in `libm` too, and would make it needed if that came first.
        println!("cargo::rustc-link-lib=c");
    }
}

/// glibc does from 2.36 on. That of another machine is not known.
fn loader_unpacks_relocations() -> bool {
    let told = Command::new("getconf").arg("GNU_LIBC_VERSION").output().map(|told| told.stdout).unwrap_or_default();
    let told = String::from_utf8_lossy(&told);
    let minor = told.trim().strip_prefix("glibc 2.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    minor >= Some(36) && std::env::var("HOST") == std::env::var("TARGET")
}

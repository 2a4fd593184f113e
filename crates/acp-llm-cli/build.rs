//! On Linux, links the binary to start fast and stay small in memory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The functions that an ordinary turn runs, as `bench/layout` found them.
const OFTEN_RUN: &str = include_str!("often-run.txt");

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=often-run.txt");
    if !variable("TARGET").ends_with("-linux-gnu") {
        return Ok(());
    }
    // Relocating it would be a quarter of its start-up time.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    if variable("PROFILE") == "release" {
        let out = PathBuf::from(variable("OUT_DIR"));
        let script = out.join("layout.ld");
        fs::write(&script, layout())?;
        let argument = format!("-T{}", script.display());
        if linker_takes(&argument, &out)? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

/// The kernel maps code in large blocks, so scattered functions make all of it resident.
fn layout() -> String {
    let names = OFTEN_RUN.lines().filter(|line| line.starts_with('_'));
    let sections: String = names.map(|it| format!("*(.text.{it} .text.unlikely.{it})\n")).collect();
    format!("SECTIONS {{ .text.often : {{\n{sections}}} }} INSERT BEFORE .text;\n")
}

/// LLD and GNU ld do; mold and gold don't.
fn linker_takes(argument: &str, out: &Path) -> io::Result<bool> {
    fs::write(out.join("probe.rs"), "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(out.join("probe.rs")).arg("--out-dir").arg(out);
    rustc.args(["--target", &variable("TARGET")]).arg(format!("-Clink-arg={argument}"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.output()?.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

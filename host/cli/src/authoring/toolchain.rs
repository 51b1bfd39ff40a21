//! Runs each language's own tools.
//!
//! Those from PyPI and npm are installed at pinned versions under `TENTER_HOME`, once for all projects.

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use tenter_engine::default_home;

use super::Language;
use super::component::{World, componentize};
use crate::terminal::note;

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const PYTHON_PACKAGES: &[&str] = &["componentize-py==0.25.1"];
const NPM_PACKAGES: &[&str] =
    &["@bytecodealliance/jco@1.42.0", "rolldown@1.5.1", "typescript@7.1.2"];

const GET_RUST: &str = "curl --proto '=https' -sSf https://sh.rustup.rs | sh";
const GET_PYTHON: &str = if cfg!(target_os = "macos") {
    "brew install python"
} else {
    "sudo apt-get install python3 python3-venv"
};
const GET_NODE: &str = if cfg!(target_os = "macos") {
    "brew install node"
} else {
    "micromamba install -c conda-forge 'nodejs>=20'"
};
const GET_GO: &str = if cfg!(target_os = "macos") {
    "brew install go"
} else {
    "micromamba install -c conda-forge 'go-nocgo>=1.24'"
};
const GET_CLANG: &str = "sudo apt-get install clang lld wasi-libc libclang-rt-dev-wasm32";

/// Gives the name and the bytes of each component in the project. Only a Rust workspace has several.
pub(super) fn compile(
    language: Language,
    project: &Path,
) -> anyhow::Result<Vec<(String, Vec<u8>)>> {
    if language == Language::Rust {
        return rust(project);
    }
    let mut world = World::read(project)?;
    let scratch = tempfile::tempdir()?;
    let out = scratch.path().join("out.wasm");
    let mut tool = |program: &Path| {
        let mut command = Command::new(program);
        command.current_dir(project);
        command
    };
    let component = match language {
        Language::Python => python(&mut tool, project, &out)?,
        Language::C => {
            world.write_c_bindings(&project.join("bindings"))?;
            componentize(&c(&mut tool, project, &out)?)?
        }
        Language::Go => {
            let mut go = tool("go".as_ref());
            go.env("GOOS", "wasip1").env("GOARCH", "wasm").args([
                "build",
                "-trimpath",
                "-buildvcs=false",
                "-ldflags=-s",
                "-buildmode=c-shared",
                "-o",
            ]);
            run(go.arg(&out), GET_GO)?;
            let mut module = fs::read(out)?;
            world.embed(&mut module)?;
            componentize(&module)?
        }
        _ => script(&mut tool, language, &world.exports(), &out)?,
    };
    Ok(vec![(world.name, component)])
}

/// Starts a command in the project's folder.
type Tool<'a> = &'a mut dyn FnMut(&Path) -> Command;

fn python(tool: Tool<'_>, project: &Path, out: &Path) -> anyhow::Result<Vec<u8>> {
    let tools = installed("python", PYTHON_PACKAGES, |folder| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder), GET_PYTHON)
            .with_context(|| format!("if `venv` is missing, run `{GET_PYTHON}`"))?;
        run(
            Command::new(folder.join("bin/python"))
                .args(["-m", "pip", "install", "-q", "--disable-pip-version-check"])
                .args(PYTHON_PACKAGES),
            GET_PYTHON,
        )
    })?;
    let mut command = tool(&tools.join("bin/componentize-py"));
    command.args(["-q", "-d", "wit", "componentize", "plugin", "-p", ".", "-o"]).arg(out);
    // It builds in a sandbox, which a symlink cannot lead out of.
    if let Some(helper) = Some(project.join("tenter.py")).filter(|helper| helper.is_symlink()) {
        command.arg("-p").arg(helper.canonicalize()?.with_file_name(""));
    }
    run(&mut command, GET_PYTHON)?;
    Ok(fs::read(out)?)
}

fn script(
    tool: Tool<'_>,
    language: Language,
    exports: &[&str],
    out: &Path,
) -> anyhow::Result<Vec<u8>> {
    let tools = installed("node", NPM_PACKAGES, |folder| {
        let quietly = ["install", "--no-audit", "--no-fund", "--loglevel=error", "--prefix"];
        run(Command::new("npm").args(quietly).arg(folder).args(NPM_PACKAGES), GET_NODE)
    })?;
    let (programs, bundle) = (tools.join("node_modules/.bin"), out.with_file_name("bundle.js"));
    if language == Language::Typescript {
        run(&mut tool(&programs.join("tsc")), GET_NODE)?;
    }
    // Beside the packages, so that Node finds them from there.
    let bundler = tempfile::Builder::new().suffix(".mjs").tempfile_in(&tools)?;
    fs::write(&bundler, include_str!("../../assets/bundle.mjs"))?;
    run(
        tool("node".as_ref())
            .arg(bundler.path())
            .arg(format!("./{}", language.files()[0].0))
            .arg(&bundle)
            .args(exports),
        GET_NODE,
    )?;
    let mut jco = tool(&programs.join("jco"));
    jco.arg("componentize").arg(&bundle).args([
        "--wit",
        "wit",
        "--backend",
        "quickjs",
        "--backend-qjs-disable-async",
        "-o",
    ]);
    run_quietly(jco.arg(out), GET_NODE)?;
    Ok(fs::read(out)?)
}

fn c(tool: Tool<'_>, project: &Path, out: &Path) -> anyhow::Result<Vec<u8>> {
    let (clang, sysroot) = match env::var_os("WASI_SDK_PATH").map(PathBuf::from) {
        Some(sdk) => (sdk.join("bin/clang"), sdk.join("share/wasi-sysroot")),
        None if Path::new("/usr/lib/wasm32-wasi").is_dir() => ("clang".into(), "/usr".into()),
        None => bail!(
            "no C library for WebAssembly was found; run `{GET_CLANG}`, or set `WASI_SDK_PATH`"
        ),
    };
    let mut sources: Vec<_> = fs::read_dir(project)?
        .flatten()
        .map(|entry| entry.file_name())
        .filter(|name| name.as_encoded_bytes().ends_with(b".c"))
        .collect();
    sources.sort();
    let mut command = tool(&clang);
    command
        .args([
            "--target=wasm32-wasi",
            "-O2",
            "-Wall",
            "-mexec-model=reactor",
            "-Wl,--strip-debug",
            "--sysroot",
        ])
        .arg(sysroot);
    run(
        command
            .args(sources)
            .args(["bindings/plugin.c", "bindings/plugin_component_type.o", "-o"])
            .arg(out),
        GET_CLANG,
    )?;
    Ok(fs::read(out)?)
}

fn rust(project: &Path) -> anyhow::Result<Vec<(String, Vec<u8>)>> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    let libraries = run_quietly(
        rustc.args(["--print", "target-libdir", "--target", RUST_TARGET]).current_dir(project),
        GET_RUST,
    )?;
    ensure!(
        Path::new(libraries.trim()).is_dir(),
        "Rust cannot build for WebAssembly yet; run `rustup target add {RUST_TARGET}`"
    );
    let mut cargo = Command::new("cargo");
    cargo.args([
        "build",
        "--release",
        "--target",
        RUST_TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    let messages = run_quietly(cargo.current_dir(project), GET_RUST)?;

    let mut components = Vec::new();
    for message in messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        // A dependency's library lands in `deps`, and the plugin's own beside it.
        let is_plugin = |file: &&str| {
            file.ends_with(".wasm") && !Path::new(file).with_file_name("").ends_with("deps")
        };
        let module = message["filenames"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .find(is_plugin);
        if let (Some(module), Some(name)) = (module, message["target"]["name"].as_str()) {
            let component = componentize(&fs::read(module)?)
                .with_context(|| format!("cannot make a component of `{name}`"))?;
            components.push((name.replace('_', "-"), component));
        }
    }
    ensure!(
        !components.is_empty(),
        "cargo built no WebAssembly; put `crate-type = [\"cdylib\"]` under `[lib]`"
    );
    Ok(components)
}

/// The folder that holds `packages`, which `install` fills the first time.
fn installed(
    kind: &str,
    packages: &[&str],
    install: impl FnOnce(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<PathBuf> {
    let versions: Vec<&str> =
        packages.iter().filter_map(|package| package.rsplit(['@', '=']).next()).collect();
    let folder = std::path::absolute(default_home()?)?
        .join("toolchains")
        .join(format!("{kind}-{}", versions.join("-")));
    fs::create_dir_all(&folder)?;
    // Its length says whether the install was finished, and its lock keeps two builds apart.
    let marker = File::options().create(true).append(true).open(folder.join(".installed"))?;
    marker.lock()?;
    if marker.metadata()?.len() == 0 {
        note(&format!("Installing {} into {}, once", packages.join(", "), folder.display()));
        install(&folder)?;
        marker.set_len(1)?;
    }
    Ok(folder)
}

/// All that it prints goes to stderr, since stdout may be for JSON.
fn run(command: &mut Command, install: &str) -> anyhow::Result<()> {
    run_quietly(command.stdout(io::stderr()), install).map(drop)
}

/// Gives what it prints to stdout. `install` is the command that gets the program.
fn run_quietly(command: &mut Command, install: &str) -> anyhow::Result<String> {
    let program =
        Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    match command.stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("`{program}` is not installed; run `{install}`")
        }
        Err(error) => Err(error).with_context(|| format!("`{program}` cannot be run")),
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(_) => bail!("`{program}` failed"),
    }
}

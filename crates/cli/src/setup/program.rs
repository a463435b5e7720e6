//! Ensures that hooks can find the native `spine` executable, however it was installed or started.

use std::env::consts::{EXE_EXTENSION, EXE_SUFFIX};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use spine_core::tools::hook_config::{INSTALL_DIRECTORIES, NATIVE_BINARY_DIRECTORY};
use spine_setup::entry::{BasedPath, DesiredState, EntryContent, Topic};
use spine_setup::plan::Planner;
use spine_system::{env, files};

/// One of the directories that the hook command searches. It is usually on the user's `PATH` too.
const COPY_DIRECTORY: &str = "~/.local/bin";

pub(super) const MISSING_PROGRAM_MESSAGE: &str =
    "hooks will not find `spine` once this run ends; install it";

/// How to make the executable available to hooks when the existing installation does not.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum InstallMethod {
    /// Copy the executable, since none is installed, as after a single `npx` or `uvx` run.
    Copy,
    /// Create a symlink that bypasses the Node launcher, which could not replace itself with the
    /// native executable.
    Symlink,
}

pub(super) fn select_install_method(planner: &Planner) -> Option<InstallMethod> {
    let copy_path = build_program_path(COPY_DIRECTORY);
    let managed_copy = planner
        .lock
        .manages_path(&planner.tree, &copy_path)
        .then(|| planner.tree.bases.to_absolute_path(&copy_path));
    let managed_copy = managed_copy.as_deref().map(files::resolve_symlinks);
    match list_installed_programs()
        .find(|program| Some(files::resolve_symlinks(program)) != managed_copy)
    {
        None => Some(InstallMethod::Copy),
        Some(program) => is_script(&program).then_some(InstallMethod::Symlink),
    }
}

/// Plans the copy or symlink. `registers_hooks` means that this run registers hooks, which must
/// then call the running executable.
pub(super) fn plan_install(
    planner: &mut Planner,
    install_method: Option<InstallMethod>,
    registers_hooks: bool,
) -> Result<()> {
    let (copy_path, symlink_path) =
        (build_program_path(COPY_DIRECTORY), build_program_path(NATIVE_BINARY_DIRECTORY));
    let current_executable = files::resolve_symlinks(&std::env::current_exe()?);
    let is_node_package = current_executable.iter().any(|directory| directory == "node_modules");
    let mut desired = DesiredState::default();
    match install_method.filter(|_| registers_hooks) {
        Some(InstallMethod::Copy)
            if planner.tree.resolve_parent(&copy_path)?.as_ref() != Some(&current_executable) =>
        {
            let program =
                EntryContent::File { bytes: fs_err::read(current_executable)?, executable: true };
            desired.add_shared_entry(Topic::Program, copy_path, program);
        }
        // A symlink follows an upgrade, and dangles once the package is uninstalled.
        Some(InstallMethod::Symlink) if is_node_package && !is_ephemeral_run() => {
            let link = EntryContent::Link { target: BasedPath::absolute(&current_executable) };
            desired.add_shared_entry(Topic::Program, symlink_path.clone(), link);
        }
        _ => {}
    }

    let is_required = planner.lock.machine_requirements.values().any(|claim| claim.needs_program);
    // A stale symlink would shadow an executable that was installed another way.
    let is_symlink_valid = install_method == Some(InstallMethod::Symlink) && is_node_package;
    let outdated_symlink =
        planner.tree.resolve_parent(&symlink_path)?.filter(|_| !is_symlink_valid);
    let outdated_symlink = outdated_symlink.map(|path| planner.lock.to_stored_path(&path));
    Ok(planner.reconcile(desired.entries, |id, entry| {
        entry.topic == Topic::Program
            && (!is_required || Some(&id.path) == outdated_symlink.as_ref())
    })?)
}

pub(crate) fn is_missing() -> bool {
    list_installed_programs().next().is_none()
}

/// Returns every permanently installed `spine` that the hook command can find, in search order.
fn list_installed_programs() -> impl Iterator<Item = PathBuf> {
    let home = env::get_home_directory().unwrap_or_default();
    let default_directories =
        INSTALL_DIRECTORIES.map(|directory| home.join(directory.trim_start_matches("~/")));
    let path_directories =
        get_search_path().into_iter().filter(|directory| !is_temporary(directory));
    path_directories.chain(default_directories).filter_map(|directory| find_spine_in(&directory))
}

fn get_search_path() -> Vec<PathBuf> {
    std::env::split_paths(&env::get_path("PATH").unwrap_or_default()).collect()
}

fn find_spine_in(directory: &Path) -> Option<PathBuf> {
    which::which(directory.join("spine")).ok()
}

/// Returns `true` if `directory` is on `PATH` only for one run or one shell, as with package
/// runners.
fn is_temporary(directory: &Path) -> bool {
    let is_yarn_directory =
        directory.file_name().is_some_and(|name| name.to_string_lossy().starts_with("xfs-"));
    let is_in_virtual_environment = directory.with_file_name("pyvenv.cfg").exists();
    directory.is_relative()
        || directory.ends_with("node_modules/.bin")
        || is_yarn_directory
        || is_in_virtual_environment
}

fn is_ephemeral_run() -> bool {
    get_search_path()
        .iter()
        .any(|directory| is_temporary(directory) && find_spine_in(directory).is_some())
}

fn is_script(program: &Path) -> bool {
    if cfg!(windows) {
        return !program
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(EXE_EXTENSION));
    }
    let mut magic_bytes = [0; 2];
    fs_err::File::open(program).and_then(|mut file| file.read_exact(&mut magic_bytes)).is_ok()
        && magic_bytes == *b"#!"
}

fn build_program_path(home_directory: &str) -> BasedPath {
    BasedPath::home(format!("{}/spine{EXE_SUFFIX}", home_directory.trim_start_matches("~/")))
}

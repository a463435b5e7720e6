//! The directories that are protected from removal.

use std::path::{Component, Path, PathBuf};

use spine_core::paths;

use crate::FileKind;
use crate::context::{GuardContext, matches_any};
use crate::rules::{self, Rule};

#[rustfmt::skip]
const SYSTEM_DIRECTORIES: &[&str] = &[
    "/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/media", "/mnt", "/nix", "/opt",
    "/proc", "/run", "/sbin", "/snap", "/srv", "/sys", "/usr", "/var", "/Applications", "/Library",
    "/System", "/Volumes", "/private", "/boot/efi", "/boot/grub", "/etc/apt", "/etc/pam.d",
    "/etc/ssh", "/etc/ssl", "/etc/systemd", "/lib/modules", "/lib/systemd", "/nix/store",
    "/opt/homebrew", "/private/etc", "/private/var", "/usr/bin", "/usr/include", "/usr/lib",
    "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/local", "/usr/local/bin", "/usr/local/lib",
    "/usr/sbin", "/usr/share", "/var/db", "/var/lib", "/var/lib/dpkg", "/var/lib/rpm", "/var/spool",
    "/var/www", "/var/lib/docker", "/var/lib/mysql", "/var/lib/postgresql", "/var/log",
    "/Library/Frameworks", "/System/Applications", "/System/Library", "/System/Volumes",
    "/Program Files", "/Program Files (x86)", "/ProgramData", "/Recovery", "/Windows",
    "/Windows/Boot", "/Windows/System32", "/Windows/System32/config", "/Windows/System32/drivers",
    "/Windows/SysWOW64", "/Windows/WinSxS",
];
/// Volume roots and the C library's directory.
const SYSTEM_PATTERNS: &[&str] = &["/Volumes/*", "/lib/*-linux-*"];
const HOME_ROOTS: &[&str] = &["/home", "/Users", "/root"];

/// These are protected even if the hook cannot see them, such as from inside a container.
#[rustfmt::skip]
const COMMON_HOME_SUBDIRECTORIES: &[&str] = &[
    "Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures", "Videos",
    "Projects", "projects", "code", "dev", "repos", "src", "work", "workspace", ".aws", ".cache",
    ".cargo", ".config", ".docker", ".gnupg", ".kube", ".local", ".npm", ".ssh", "AppData",
    "OneDrive", "source",
];
/// The contents of these directories can be downloaded again, so they may be emptied.
const HOME_CACHE_DIRECTORIES: &[&str] =
    &[".cache", ".ccache", ".npm", ".node-gyp", ".pnpm-store", "node_modules"];
/// The parts of a git directory that store the history.
#[rustfmt::skip]
const GIT_HISTORY_PATHS: &[&str] = &[
    "objects", "objects/pack", "refs", "refs/heads", "packed-refs", "logs", "modules", "worktrees",
    "HEAD",
];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ProtectedDirectory {
    Root,
    System,
    /// A home directory, or one of its ancestors.
    Home,
    /// A direct subdirectory of the user's home directory.
    HomeSubdirectory,
    Repository,
    RepositoryAncestor,
    GitHistory,
}

impl ProtectedDirectory {
    pub(crate) fn rule(self) -> &'static Rule {
        match self {
            Self::Root | Self::System => &rules::REMOVE_SYSTEM,
            Self::Home | Self::HomeSubdirectory => &rules::REMOVE_HOME,
            Self::Repository | Self::RepositoryAncestor | Self::GitHistory => {
                &rules::REMOVE_REPOSITORY
            }
        }
    }

    pub(crate) fn describe(self, path: &Path) -> String {
        let description = match self {
            Self::Root => return "the whole file system".into(),
            Self::System => "a system directory",
            Self::Home => "a home directory",
            Self::HomeSubdirectory => "a top-level directory of the user's home",
            Self::Repository => "this repository",
            Self::RepositoryAncestor => "which contains this repository",
            Self::GitHistory => "this repository's history",
        };
        format!("{}, {description}", spine_shell::Word::literal(path.to_string_lossy()))
    }
}

/// Returns `true` if `path`, which is relative to the home directory, is in a cache.
pub fn is_in_home_cache(path: &Path) -> bool {
    path.starts_with("Library/Caches")
        || path.iter().next().is_some_and(|name| is_cache(name.as_ref()))
}

/// Returns `path` without its Windows drive, which WSL mounts at `/mnt/LETTER`. Returns `None` if it
/// is not on one.
fn strip_drive(path: &Path) -> Option<PathBuf> {
    let mut components = path.components();
    if let Component::Prefix(_) = components.next()? {
        return Some(components.collect());
    }
    let is_mount =
        components.next()?.as_os_str() == "mnt" && components.next()?.as_os_str().len() == 1;
    is_mount.then(|| [Component::RootDir].into_iter().chain(components).collect())
}

pub(super) fn is_cache(directory: &Path) -> bool {
    directory
        .file_name()
        .is_some_and(|name| HOME_CACHE_DIRECTORIES.contains(&name.to_string_lossy().as_ref()))
}

impl GuardContext<'_> {
    /// Returns every protected category that `path` belongs to, so that a disabled rule does not
    /// mask an enabled one.
    pub(crate) fn classify_path(&self, path: &Path) -> Vec<ProtectedDirectory> {
        // Strip the drive prefix and use forward slashes, as in the constants above.
        let path_on_drive = strip_drive(path);
        let path_without_drive = path_on_drive.as_deref().unwrap_or(path);
        let portable_path = paths::to_portable(path_without_drive);
        let depth = path_without_drive.components().count() - 1;
        // Names on a Windows drive are case-insensitive.
        let is_in_profiles = path_on_drive.is_some()
            && path_without_drive
                .iter()
                .nth(1)
                .is_some_and(|name| name.eq_ignore_ascii_case("Users"));
        let is_profile_subdirectory = is_in_profiles
            && depth == 3
            && COMMON_HOME_SUBDIRECTORIES
                .iter()
                .any(|name| path.file_name().unwrap_or_default().eq_ignore_ascii_case(name));
        let is_home = is_in_profiles && depth <= 2
            || self.home().is_some_and(|home| home.starts_with(path))
            || HOME_ROOTS.contains(&portable_path.as_str())
            || depth <= 2 && matches_any(&portable_path, &["/home/*", "/Users/*"]);
        let is_system = depth <= 3
            && SYSTEM_DIRECTORIES
                .iter()
                .any(|directory| directory.eq_ignore_ascii_case(&portable_path))
            || path_on_drive.is_some() && depth == 0
            || depth == 2 && matches_any(&portable_path, SYSTEM_PATTERNS)
            || depth == 3 && matches_any(&portable_path, &["/usr/lib/*-linux-*"]);
        let categories = [
            (ProtectedDirectory::Root, path.parent().is_none()),
            (ProtectedDirectory::Home, is_home),
            (ProtectedDirectory::System, is_system),
            (ProtectedDirectory::Repository, path == self.project_root),
            (ProtectedDirectory::GitHistory, self.is_git_history(path)),
            (
                ProtectedDirectory::RepositoryAncestor,
                path != self.project_root && self.project_root.starts_with(path),
            ),
            (
                ProtectedDirectory::HomeSubdirectory,
                is_profile_subdirectory || self.is_home_subdirectory(path),
            ),
        ];
        categories
            .into_iter()
            .filter_map(|(category, is_match)| is_match.then_some(category))
            .collect()
    }

    fn is_git_history(&self, path: &Path) -> bool {
        let Some(checkout) = self.find_checkout(self.project_root) else {
            return path == self.project_root.join(".git");
        };
        let relative_path = path.strip_prefix(&checkout.git_dir).ok().map(paths::to_portable);
        checkout.git_dir.starts_with(path) && !self.project_root.starts_with(path)
            || path == checkout.worktree_root.join(".git")
            || relative_path
                .is_some_and(|relative_path| GIT_HISTORY_PATHS.contains(&relative_path.as_str()))
    }

    fn is_home_subdirectory(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_application_data = matches!(&*name, "Local" | "Roaming")
            && self.home().is_some_and(|home| path.parent() == Some(&home.join("AppData")));
        is_application_data
            || path.parent().is_some_and(|parent| Some(parent) == self.home())
                && self.system.get_file_kind(path).map_or_else(
                    || COMMON_HOME_SUBDIRECTORIES.contains(&name.as_ref()),
                    |kind| kind == FileKind::Directory,
                )
    }

    /// Returns the protected directories that are known without file system access.
    pub(crate) fn list_known_protected_paths(&self) -> Vec<PathBuf> {
        let system_paths =
            [SYSTEM_DIRECTORIES, HOME_ROOTS].into_iter().flatten().map(PathBuf::from);
        let home_paths = self
            .home()
            .into_iter()
            .flat_map(|home| COMMON_HOME_SUBDIRECTORIES.iter().map(|name| home.join(name)));
        let git_objects = self.project_root.join(".git/objects");
        system_paths.chain(home_paths).chain([git_objects]).collect()
    }
}

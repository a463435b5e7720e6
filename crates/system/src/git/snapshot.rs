//! Captures the whole work tree as one git tree, using a copy of the index.

use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use super::{Git, Repo, StatusEntry};
use crate::files;

/// A snapshot of all tracked and non-ignored files. The user's index, files and refs are not
/// modified.
pub struct Snapshot {
    /// The uncommitted changes, including those in submodules that git is configured to ignore.
    pub changes: Vec<StatusEntry>,
    repo: Repo,
    temp_directory: Arc<TempDir>,
    is_stored: bool,
}

impl Snapshot {
    /// Captures a snapshot without writing to the git directory, which a sandbox may have made
    /// read-only. The tree is readable only through [`Self::git`], and is deleted on drop.
    pub fn new_temporary(repo: &Repo) -> Result<Self> {
        Self::capture(repo, false)
    }

    /// Captures a snapshot and writes its objects to the repository, where later git commands can
    /// read them.
    pub fn new_stored(repo: &Repo) -> Result<Self> {
        Self::capture(repo, true)
    }

    /// Returns a [`Git`] that uses the snapshot as its index.
    pub fn git(&self) -> Git {
        let git = self.repo.git().with_index_file(&self.temp_directory.path().join("index"));
        if self.is_stored {
            git
        } else {
            git.with_variable("GIT_OBJECT_DIRECTORY", self.temp_directory.path().join("objects"))
        }
    }

    /// Writes the tree, including changes made through [`Self::git`], and returns its id.
    pub fn write_tree(&self) -> Result<String> {
        self.git().command(["write-tree"]).read_text()
    }

    /// Returns the untracked repositories inside the work tree, which are excluded.
    pub fn nested_repositories(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().filter_map(|change| change.path.strip_suffix('/'))
    }

    fn capture(repo: &Repo, is_stored: bool) -> Result<Self> {
        let temp_directory = files::create_private_directory()?;
        let info_directory = temp_directory.path().join("objects/info");
        fs_err::create_dir_all(&info_directory)?;
        let object_directory = repo.common_dir.join("objects");
        fs_err::write(
            info_directory.join("alternates"),
            object_directory.as_os_str().as_encoded_bytes(),
        )?;

        let (index_path, index_copy_path) =
            (repo.git_dir.join("index"), temp_directory.path().join("index"));
        if let Some(index_metadata) = files::ignore_not_found(index_path.metadata())? {
            fs_err::copy(&index_path, &index_copy_path)?;
            // Git rereads the files that are as new as the index. A newer copy would hide their edits.
            std::fs::File::options()
                .write(true)
                .open(&index_copy_path)?
                .set_modified(index_metadata.modified()?)?;
        }

        let mut snapshot =
            Self { changes: Vec::new(), repo: repo.clone(), temp_directory, is_stored };
        snapshot.changes = StatusEntry::read_all(
            snapshot
                .git()
                .command(StatusEntry::STATUS_ARGUMENTS)
                .args(["--ignore-submodules=none"]),
        )?;
        snapshot.stage_changes()?;
        Ok(snapshot)
    }

    /// Stages the changes as `git add --all` would, without walking the work tree again.
    fn stage_changes(&self) -> Result<()> {
        let is_unstaged =
            |change: &&StatusEntry| !change.status.ends_with(' ') && !change.path.ends_with('/');
        let is_deleted =
            |change: &&StatusEntry| change.status.ends_with('D') && !change.is_conflict();
        let (deleted_changes, other_changes): (Vec<_>, _) =
            self.changes.iter().filter(is_unstaged).partition(is_deleted);
        // A deleted path may now be behind a symlink, which git refuses to traverse.
        for (changes, removal_flag) in
            [(deleted_changes, "--force-remove"), (other_changes, "--remove")]
        {
            let paths: Vec<_> = changes.iter().map(|change| change.raw_path.as_slice()).collect();
            if !paths.is_empty() {
                let update_arguments =
                    ["update-index", "--add", "--replace", removal_flag, "-z", "--stdin"];
                // `core.safecrlf` protects commits. A snapshot does not modify the files.
                self.git()
                    .command(["-c", "core.safecrlf=false"].into_iter().chain(update_arguments))
                    .input(paths.join(&0))
                    .read_bytes()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snapshot_includes_untracked_files_without_modifying_repository() {
        let directory = tempfile::tempdir().unwrap();
        let worktree_root = directory.path().canonicalize().unwrap();
        for repository in [".", "nested"] {
            Git::new(&worktree_root).command(["init", "--quiet", repository]).read_bytes().unwrap();
        }
        for (name, text) in [(".gitignore", "built"), ("built", "b"), ("größe", "g")] {
            files::write(&worktree_root.join(name), text).unwrap();
        }
        let repo = Repo::discover(&worktree_root).unwrap().unwrap();

        let snapshot = Snapshot::new_temporary(&repo).unwrap();
        let tree = snapshot.write_tree().unwrap();
        let ls_tree_arguments = ["ls-tree", "-z", "--name-only", &tree];
        assert_eq!(
            snapshot.git().command(ls_tree_arguments).read_fields().unwrap(),
            [".gitignore", "größe"]
        );
        assert_eq!(Vec::from_iter(snapshot.nested_repositories()), ["nested"]);
        assert_eq!(repo.git().command(ls_tree_arguments).try_read_text().unwrap(), None);
        assert!(!repo.git_dir.join("index").exists());

        assert_eq!(Snapshot::new_stored(&repo).unwrap().write_tree().unwrap(), tree);
        assert!(repo.git().command(ls_tree_arguments).try_read_text().unwrap().is_some());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn snapshot_tree_matches_git_add_all() {
        const SETUP_SCRIPT: &str =
            "git init -q && mkdir d && echo a >a && echo f >d/f && echo '*.o' >.gitignore
            git init -q sub && git -C sub commit -qm one --allow-empty
            git add --all && git commit -qm one";
        const CONFLICT_SCRIPT: &str = "git switch -qc side && echo side >a && git commit -qam side
            git switch -q - && git rm -q a && git commit -qm gone && ! git merge side";
        for change_script in [
            "true",
            "echo more >>a && chmod +x d/f && echo new >d/new && echo built >b.o",
            "rm -r a d",
            "rm a && mkdir a && echo b >a/b",
            "rm -r d && echo d >d",
            "mv d e && ln -s e d",
            "rm a && ln -s d a",
            "git mv a b && echo more >>b",
            "git rm -q --cached a",
            "echo b >b.o && git add -f b.o && echo more >>b.o",
            "echo b >b && echo c >c && git add -N b c && rm c",
            "echo b >b && git add b && rm b",
            "echo more >>a && git add a && echo a >a",
            "git update-index --assume-unchanged a && echo more >>a",
            "git config core.autocrlf input && printf 'b\\r\\n' >a",
            "echo odd >\"$(printf 'caf\\351\\nb')\" && echo dash >./-- && echo star >'*'",
            "git config diff.ignoreSubmodules all && git -C sub commit -qm two --allow-empty",
            "echo inside >sub/new",
            "rm -rf sub",
            "rm -rf sub && echo file >sub",
            CONFLICT_SCRIPT,
            &format!("{CONFLICT_SCRIPT} && rm a"),
        ] {
            let directory = tempfile::tempdir().unwrap();
            let run_shell = |script: &str| {
                let mut shell = crate::process::build_shell_command(script);
                shell.current_dir(&directory).env_clear().env("PATH", env!("PATH"));
                for role in ["AUTHOR", "COMMITTER"] {
                    shell
                        .env(format!("GIT_{role}_NAME"), "a")
                        .env(format!("GIT_{role}_EMAIL"), "a@b");
                }
                let output = shell.output().unwrap();
                assert!(output.status.success(), "{script}: {output:?}");
                String::from_utf8(output.stdout).unwrap()
            };
            run_shell(&format!("{SETUP_SCRIPT} && {change_script}"));
            let repo = Repo::discover(directory.path()).unwrap().unwrap();
            let tree = Snapshot::new_temporary(&repo).unwrap().write_tree().unwrap();
            assert_eq!(
                tree,
                run_shell("git add --all && git write-tree").trim(),
                "{change_script}"
            );
        }
    }
}

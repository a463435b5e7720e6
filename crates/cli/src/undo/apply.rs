//! Carries out a plan. Each file is replaced atomically, so an interrupted run can be repeated.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use spine_core::{paths, text};
use spine_history::{Change, FileKind, Subject, Version};
use spine_system::error::CommandError;
use spine_system::git::IndexUpdate;
use spine_system::{Git, files};

use super::plan::{Plan, find_index_repository, needs_content};
use crate::history::Store;

const REFLOG_MESSAGE: &str = "spine undo";

/// Applies every step of `plan` that can be applied, and then fails if one could not.
pub(super) fn apply_plan(store: &Store, plan: &Plan) -> Result<()> {
    let select_steps =
        |subject: Subject| Vec::from_iter(plan.steps.iter().filter(|step| step.subject == subject));
    let mut results = apply_file_steps(store, &select_steps(Subject::File))?;
    results.push(apply_index_steps(store, &select_steps(Subject::Staged)));
    results.extend(plan.steps.iter().map(apply_ref_step));
    let mut errors = results.into_iter().filter_map(Result::err);
    let Some(first_error) = errors.next() else { return Ok(()) };
    let other_errors = match errors.count() {
        0 => String::new(),
        count => format!(" (and {})", text::format_count(count, "more error")),
    };
    Err(CommandError::new(format!("{first_error:#}{other_errors}"))
        .hint("remove the cause, and run the same command again")
        .into())
}

fn apply_file_steps(store: &Store, steps: &[&Change]) -> Result<Vec<Result<()>>> {
    let is_directory =
        |version: Option<Version>| version.is_some_and(|version| version.is_directory());
    let mut results = Vec::new();
    // A directory stays writable until its entries are restored.
    for step in steps.iter().filter(|step| is_directory(step.before)) {
        results.push(files::set_mode(
            &step.path,
            step.before.map_or(0, |version| version.mode) | 0o700,
        ));
    }
    for step in steps.iter().rev().filter(|step| step.before.is_some()) {
        if is_directory(step.before) && !is_directory(step.after) {
            results.push(fs_err::remove_dir(&*step.path).map_err(Into::into));
        } else if !is_directory(step.before)
            && !step.after.is_some_and(|target| target.has_content())
        {
            results.push(fs_err::remove_file(&*step.path).map_err(Into::into));
        }
    }
    for step in steps.iter().filter(|step| is_directory(step.after)) {
        results.push(
            require_real_parent(&step.path).and_then(|()| Ok(fs_err::create_dir_all(&*step.path)?)),
        );
    }

    let files: Vec<_> = steps
        .iter()
        .filter(|step| needs_content(step))
        .filter_map(|step| Some((&*step.path, step.after.as_ref()?)))
        .collect();
    let mut write_results: Vec<_> = files.iter().map(|_| None).collect();
    store.visit_contents(&files, |index, content| {
        write_results[index] = Some(write_file(files[index].0, files[index].1, content))
    })?;
    let describe_missing =
        |path: &Path| format!("the saved content of {} is missing or damaged", path.display());
    results.extend(
        write_results
            .into_iter()
            .zip(&files)
            .map(|(result, (path, _))| result.with_context(|| describe_missing(path))?),
    );

    let mode_steps = steps.iter().rev().filter(|step| !needs_content(step));
    let modes = mode_steps.filter_map(|step| {
        Some((step, step.after.filter(|target| target.kind != FileKind::Symlink)?.mode))
    });
    results.extend(modes.map(|(step, mode)| files::set_mode(&step.path, mode)));
    Ok(results)
}

fn write_file(path: &Path, version: &Version, content: &[u8]) -> Result<()> {
    require_real_parent(path)?;
    match version.kind {
        FileKind::Symlink => files::replace_with_symlink(path, content),
        _ => files::restore_file(path, content, version.mode),
    }
}

/// Fails if a symlink would redirect a write to `path`.
fn require_real_parent(path: &Path) -> Result<()> {
    let is_real = path.parent().is_none_or(|parent| files::resolve_symlinks(parent) == parent);
    anyhow::ensure!(
        is_real,
        "cannot restore {}: one of its directories is a symlink",
        path.display()
    );
    Ok(())
}

fn apply_index_steps(store: &Store, steps: &[&Change]) -> Result<()> {
    let mut steps_by_root = BTreeMap::<_, Vec<_>>::new();
    for step in steps {
        steps_by_root
            .entry(find_index_repository(&step.path)?.worktree_root)
            .or_default()
            .push(*step);
    }
    for (root, steps) in steps_by_root {
        let git = Git::new(&root);
        let files: Vec<_> = steps
            .iter()
            .filter_map(|step| {
                Some((&*step.path, step.after.as_ref().filter(|target| target.has_content())?))
            })
            .collect();
        let blob_sizes = git.read_blob_sizes(&Vec::from_iter(
            files.iter().map(|(_, version)| version.id.to_string()),
        ))?;
        let missing_files: Vec<_> = files
            .into_iter()
            .zip(blob_sizes)
            .filter(|(_, size)| size.is_none())
            .map(|(file, _)| file)
            .collect();
        for content in store.read_contents(&missing_files)?.into_iter().flatten() {
            git.write_blob(content)?;
        }
        let create_update = |step: &&Change| IndexUpdate {
            path: paths::diff_paths(&root, &step.path),
            // Git removes an entry whose mode is 0.
            mode: step.after.map_or(0, |target| target.mode),
            id: step
                .after
                .or(step.before)
                .map(|version| version.id.to_string())
                .unwrap_or_default(),
        };
        git.update_index(&Vec::from_iter(steps.iter().map(create_update)))?;
    }
    Ok(())
}

fn apply_ref_step(step: &Change) -> Result<()> {
    let git = Git::new(&step.path);
    let [current_id, target_id] =
        [step.before, step.after].map(|version| version.map(|version| version.id.to_string()));
    match (&step.subject, target_id) {
        (Subject::File | Subject::Staged, _) => Ok(()),
        (Subject::Branch(name), Some(target_id)) => git.compare_and_swap_ref(
            &format!("refs/heads/{name}"),
            &current_id.unwrap_or_default(),
            &target_id,
            REFLOG_MESSAGE,
        ),
        (Subject::Branch(name), None) => {
            git.delete_ref_at(&format!("refs/heads/{name}"), &current_id.unwrap_or_default())
        }
        (Subject::Stash { commit, message }, Some(_)) => {
            git.store_stash(&commit.to_string(), message)
        }
        (Subject::Stash { commit, .. }, None) => git.drop_stash(&commit.to_string()),
    }
}

//! Lists and restores local branches and stash entries.

use anyhow::Result;

use super::Git;

pub struct BranchListing {
    pub branches: Vec<Branch>,
    pub has_stash: bool,
}

pub struct Branch {
    /// Without `refs/heads/`.
    pub name: String,
    pub id: String,
    /// Whether any worktree of the clone has it checked out.
    pub is_checked_out: bool,
}

pub struct StashEntry {
    pub id: String,
    pub message: String,
}

impl Git {
    pub fn list_branches_and_stash(&self) -> Result<BranchListing> {
        let format = "--format=%(objectname) %(refname) %(if)%(worktreepath)%(then)*%(end)";
        let lines =
            self.command(["for-each-ref", format, "refs/heads", "refs/stash"]).read_lines()?;
        let parse_branch = |line: &String| {
            let [id, name, marker] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            let name = name.strip_prefix("refs/heads/")?.to_owned();
            Some(Branch { name, id: id.to_owned(), is_checked_out: marker == "*" })
        };
        let branches: Vec<_> = lines.iter().filter_map(parse_branch).collect();
        Ok(BranchListing { has_stash: branches.len() < lines.len(), branches })
    }

    /// Deletes the ref `name`. Fails unless it points to `id`.
    pub fn delete_ref_at(&self, name: &str, id: &str) -> Result<()> {
        self.command(["update-ref", "-d", name, id]).execute()
    }

    /// Lists the stash entries, newest first.
    pub fn list_stashes(&self) -> Result<Vec<StashEntry>> {
        let lines = self
            .command(["stash", "list", "--no-show-signature", "--format=%H %gs"])
            .read_lines()?;
        let entries = lines.iter().filter_map(|line| line.split_once(' '));
        Ok(entries
            .map(|(id, message)| StashEntry { id: id.to_owned(), message: message.to_owned() })
            .collect())
    }

    /// Adds the stash commit `id` as the newest entry.
    pub fn store_stash(&self, id: &str, message: &str) -> Result<()> {
        self.command(["stash", "store", &format!("--message={message}"), id]).execute()
    }

    /// Drops the stash entry whose commit is `id`, if there is one.
    pub fn drop_stash(&self, id: &str) -> Result<()> {
        let index = self.list_stashes()?.iter().position(|entry| entry.id == id);
        index.map_or(Ok(()), |index| {
            self.command(["stash", "drop", "--quiet", &format!("stash@{{{index}}}")]).execute()
        })
    }
}

//! Checks whether a tool's model request contains the shared instructions and skills.

use std::path::Path;

use anyhow::Result;
use pulldown_cmark::{Event, Parser};
use spine_core::tools::probe::{PROBE_SKILL, ProbeConfig, SkillDiscovery};
use spine_setup::content::{INSTRUCTIONS_FILE, SKILLS_DIRECTORY};
use spine_splice::front_matter::MarkdownDocument;
use spine_system::files;

use super::probe_commands::keep_alphanumeric;

/// Excerpts of the project's text. A tool may truncate a long file or list, so one match is enough.
pub(super) struct Samples(Vec<String>);

/// Long enough that a sample does not occur in a tool's system prompt by chance.
const MIN_SAMPLE_LENGTH: usize = 24;

/// The samples to search for in a model request.
pub(super) struct ContentSamples {
    pub(super) instructions: Samples,
    /// Samples of the skills that the model may invoke.
    model_invocable_skills: Samples,
    /// Samples of [`PROBE_SKILL`], which match whether it is listed or invoked.
    builtin_skill: Samples,
}

impl ContentSamples {
    pub(super) fn from_root(root: &Path) -> Result<Self> {
        let instructions = files::read_text(&root.join(INSTRUCTIONS_FILE))?.unwrap_or_default();
        let (mut invocable_samples, mut builtin_samples) = (Vec::new(), Vec::new());
        for entry in files::ignore_not_found(fs_err::read_dir(root.join(SKILLS_DIRECTORY)))?
            .into_iter()
            .flatten()
        {
            let entry = entry?;
            let name = entry.file_name().display().to_string();
            let Some(page) = read_skill(&entry.path()) else { continue };
            if !page.is_enabled("disable-model-invocation") {
                invocable_samples.extend(build_listing_samples(&name, &page));
            } else if name == PROBE_SKILL {
                builtin_samples =
                    [build_listing_samples(&name, &page), Samples::from_markdown(&page.body).0]
                        .concat();
            }
        }
        Ok(Self {
            model_invocable_skills: Samples(invocable_samples).exclude_matches(&instructions),
            builtin_skill: Samples(builtin_samples).exclude_matches(&instructions),
            instructions: Samples::from_markdown(&instructions),
        })
    }

    /// Returns how `probe` must invoke Spine's built-in skill, if no other skill would show in a
    /// request, and the samples that then show that skills are loaded.
    pub(super) fn select_skill_check(
        &self,
        probe: &ProbeConfig,
    ) -> (Option<SkillDiscovery>, Option<&Samples>) {
        if probe.lists_skill_details && !self.model_invocable_skills.is_empty() {
            return (None, Some(&self.model_invocable_skills));
        }
        let invocation = probe.manual_skill.filter(|_| !self.builtin_skill.is_empty());
        (invocation, invocation.map(|_| &self.builtin_skill))
    }
}

impl Samples {
    /// Extracts samples from `text`. Skips comments, which tools strip, and `@path` references,
    /// which tools expand.
    fn from_markdown(text: &str) -> Self {
        let text_samples = Parser::new(text).filter_map(|event| match event {
            Event::Text(fragment) if !fragment.contains('@') => Some(keep_alphanumeric(&fragment)),
            _ => None,
        });
        Self(text_samples.filter(|sample| sample.len() >= MIN_SAMPLE_LENGTH).collect())
    }

    /// Removes the samples that also occur in `other_text`, since matching them would prove
    /// nothing.
    fn exclude_matches(mut self, other_text: &str) -> Self {
        let other_text = keep_alphanumeric(other_text);
        self.0.retain(|sample| !other_text.contains(sample));
        self
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether `request` contains any sample, or `None` if there are no samples.
    pub(super) fn check_presence(&self, request: &str) -> Option<bool> {
        let request = keep_alphanumeric(request);
        (!self.is_empty()).then(|| self.0.iter().any(|sample| request.contains(sample)))
    }
}

/// Returns `None` if the skill in `directory` cannot be read; `spine skill lint` reports that
/// error.
fn read_skill(directory: &Path) -> Option<MarkdownDocument> {
    MarkdownDocument::parse(&files::read_text(&directory.join("SKILL.md")).ok()??).ok()
}

/// Returns samples of the skill's path and description, since a tool lists a skill by one of them.
/// A skill without a description is not listed.
fn build_listing_samples(name: &str, page: &MarkdownDocument) -> Vec<String> {
    let Some(description) = page.get_text("description") else { return Vec::new() };
    let description_prefix =
        keep_alphanumeric(&description).chars().take(2 * MIN_SAMPLE_LENGTH).collect();
    vec![keep_alphanumeric(&format!("{name}/SKILL.md")), description_prefix]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instruction_samples_match_text_and_ignore_comments() {
        let samples = Samples::from_markdown(
            "# Rules\r\n\r\n<!-- a comment that is long enough to count -->\r\n\r\n\
             Always run the **tests** before you commit anything at all.\r\n",
        );
        assert_eq!(
            samples.check_presence("…tests** before you commit\nanything at all."),
            Some(true)
        );
        assert_eq!(
            samples.check_presence("Rules: a comment that is long enough to count"),
            Some(false)
        );
        assert_eq!(Samples::from_markdown("# Rules\n").check_presence("Rules"), None);
    }
}

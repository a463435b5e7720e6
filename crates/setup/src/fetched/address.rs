//! Parses the address of a remote skill source from user input.

use super::{Error, create_rejection};

/// The permitted URL schemes. For any other scheme, git would run a remote helper program of that
/// name.
pub const ALLOWED_SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

const GITHUB_URL: &str = "https://github.com/";

#[derive(Debug, Default, PartialEq)]
pub struct SourceAddress {
    /// The URL without credentials, which is safe to store and display.
    pub url: String,
    /// The URL including any credentials from the input, used for a single fetch.
    pub authenticated_url: String,
    pub reference: Option<String>,
    pub directory: Option<String>,
    pub skill: Option<String>,
}

impl SourceAddress {
    /// Parses `input` as a source address. Errors never include `input`, which may contain a token.
    pub fn parse(input: &str) -> Result<Self, Error> {
        let input = input.trim();
        let (text, reference) = split_suffix(input, '#');
        let address = match text.split_once("://") {
            _ if text.starts_with('-') || input.contains(char::is_control) => None,
            Some((scheme, rest)) => Some(Self::parse_url(&scheme.to_ascii_lowercase(), rest)?),
            None if text.contains(':') => Self::parse_scp_address(text),
            None => Self::parse_shorthand(text),
        };
        let address = address.ok_or_else(|| {
            create_rejection(
                "the source is not a git URL, `owner/repo` or an existing directory",
                "check its spelling",
            )
        })?;
        Ok(Self { reference: reference.or(address.reference), ..address })
    }

    fn from_plain_url(url: String) -> Self {
        Self { authenticated_url: url.clone(), url, ..Self::default() }
    }

    fn parse_url(scheme: &str, rest: &str) -> Result<Self, Error> {
        if !ALLOWED_SCHEMES.contains(&scheme) {
            let hint = format!("use one of {}", ALLOWED_SCHEMES.join(", "));
            return Err(create_rejection("the source's transport is not allowed", hint));
        }
        let (authority, path) = rest.trim_end_matches('/').split_once('/').unwrap_or((rest, ""));
        if scheme != "file" && (rest.contains('?') || path.contains('@')) {
            let cause = "the URL has a `?` or a stray `@`, so it may contain a credential";
            return Err(create_rejection(
                cause,
                "remove that part, and authenticate with git's credential helper",
            ));
        }
        let (user_info, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        // In an HTTP URL, the user name is often the token itself.
        let user = user_info.split(':').next().filter(|user| scheme == "ssh" && !user.is_empty());
        let base_url = format!(
            "{scheme}://{}{host}/",
            user.map(|user_name| format!("{user_name}@")).unwrap_or_default()
        );
        let (repository, reference, directory) = match path.splitn(5, '/').collect::<Vec<_>>()[..] {
            [owner, name, "tree" | "blob", reference, ref directory @ ..]
                if base_url == GITHUB_URL =>
            {
                (
                    format!("{owner}/{name}"),
                    Some(reference.to_owned()),
                    directory.first().map(|subdirectory| (*subdirectory).to_owned()),
                )
            }
            _ => (path.to_owned(), None, None),
        };
        let normalized_path = repository
            .strip_suffix(".git")
            .filter(|_| base_url == GITHUB_URL)
            .unwrap_or(&repository);
        let (url, authenticated_url) =
            (base_url + normalized_path, format!("{scheme}://{authority}/{repository}"));
        Ok(Self { url, authenticated_url, reference, directory, skill: None })
    }

    /// Parses `text` as `user@host:path`.
    fn parse_scp_address(text: &str) -> Option<Self> {
        let (host, path) = text.split_once(':')?;
        let is_valid_host = host.split('@').all(is_valid_component);
        (is_valid_host && !path.starts_with(':') && !path.contains('@'))
            .then(|| Self::from_plain_url(text.to_owned()))
    }

    /// Parses `text` as `owner/repo`, optionally followed by `/directory` or `@skill`.
    fn parse_shorthand(text: &str) -> Option<Self> {
        let (text, skill) = split_suffix(text, '@');
        let (owner, rest) = text.split_once('/')?;
        let (name, directory) = split_suffix(rest, '/');
        let url = format!("{GITHUB_URL}{owner}/{}", name.trim_end_matches(".git"));
        (is_valid_component(owner) && !owner.contains('.') && is_valid_component(name))
            .then(|| Self { directory, skill, ..Self::from_plain_url(url) })
    }
}

fn split_suffix(text: &str, separator: char) -> (&str, Option<String>) {
    let (head, tail) = text.split_once(separator).unwrap_or((text, ""));
    (head, (!tail.is_empty()).then(|| tail.to_owned()))
}

fn is_valid_component(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Rejects a `reference` that git would interpret as an option or a refspec.
pub fn check_reference(reference: &str) -> Result<(), Error> {
    let is_special = |c: char| c.is_control() || " :*^~?[\\".contains(c);
    if reference.is_empty() || reference.starts_with(['-', '+']) || reference.contains(is_special) {
        let cause = format!("`{}` is not a valid git ref", reference.escape_debug());
        return Err(create_rejection(cause, "specify a branch, a tag or a commit"));
    }
    Ok(())
}

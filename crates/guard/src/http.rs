//! Extracts the HTTP request that a command-line client sends.

use spine_shell::{Command, ParsedArguments, Syntax, Word};

const CURL_SYNTAX: Syntax = Syntax::new(
    "-X -d -F -H -u -o -w -m -A -b -c -e -x -T --request --data --data-raw --data-binary \
     --data-urlencode --form --json --header --user --output --write-out --max-time --url \
     --connect-timeout --retry --user-agent --cookie --cacert --cert --key --proxy --oauth2-bearer",
);
const CURL_BODY_OPTIONS: &str =
    "-d -F --data --data-raw --data-binary --data-urlencode --form --json";
const WGET_SYNTAX: Syntax =
    Syntax::new("-O -o --method --header --body-data --post-data --user --password");
const HTTPIE_SYNTAX: Syntax = Syntax::new("-a -A -o --auth --auth-type --output --session");
const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

pub(crate) struct Request {
    /// In uppercase.
    pub(crate) method: String,
    /// The host and port.
    pub(crate) authority: String,
    /// The path and query, without the leading slash.
    pub(crate) target: String,
    pub(crate) body: String,
}

impl Request {
    /// Returns the request of `curl`, `wget` or HTTPie, or `None` for another program.
    pub(crate) fn from_command(command: &Command) -> Option<Self> {
        let (syntax, body_options) = match command.program() {
            "curl" => (CURL_SYNTAX, CURL_BODY_OPTIONS),
            "wget" => (WGET_SYNTAX, "--body-data --post-data"),
            "http" | "https" | "xh" | "xhs" => return Self::from_httpie(command),
            _ => return None,
        };
        let arguments = command.parse_arguments(syntax);
        let operands = || arguments.operands.iter().copied();
        let url = arguments
            .get_value("--url")
            .or_else(|| operands().find(|operand| operand.as_str().contains("://")))
            .or_else(|| operands().next_back())?;
        let body = arguments.get_values(body_options).map(|value| match &command.input {
            Some(input) if value == "@-" => input.as_str(),
            _ => value.as_str(),
        });
        Some(Self::from_options(&arguments, url.as_str(), &body.collect::<Vec<_>>()))
    }

    /// Creates a request whose method is an option in `arguments`, or else implied by `body`.
    pub(crate) fn from_options(arguments: &ParsedArguments, url: &str, body: &[&str]) -> Self {
        let method = arguments.get_value("-X --method --request");
        Self::new(method.map(|method| method.as_str().trim_start_matches('=')), url, body)
    }

    fn from_httpie(command: &Command) -> Option<Self> {
        let arguments = command.parse_arguments(HTTPIE_SYNTAX);
        let mut operands = arguments.operands.iter().copied().map(Word::as_str).peekable();
        let method = operands.next_if(|word| METHODS.contains(&word.to_uppercase().as_str()));
        let url = operands.next().filter(|_| !arguments.has_option("--offline"))?;
        Some(Self::new(method, url, &operands.collect::<Vec<_>>()))
    }

    fn new(method: Option<&str>, url: &str, body: &[&str]) -> Self {
        let location = url.split_once("://").map_or(url, |(_, location)| location);
        let (authority, target) = location.split_once('/').unwrap_or((location, ""));
        Self {
            method: method.unwrap_or(if body.is_empty() { "GET" } else { "POST" }).to_uppercase(),
            authority: authority.rsplit('@').next().unwrap_or_default().to_owned(),
            target: target.to_owned(),
            body: body.join("&"),
        }
    }

    /// Returns the target without its query and fragment.
    pub(crate) fn path(&self) -> &str {
        self.target.split(['?', '#']).next().unwrap_or_default()
    }

    pub(crate) fn list_segments(&self) -> Vec<&str> {
        self.path().split('/').filter(|segment| !segment.is_empty()).collect()
    }

    /// Returns the fields of the query and of a form or JSON body, as lowercase `name=value`.
    pub(crate) fn list_fields(&self) -> Vec<String> {
        let texts = [&self.body, &self.target].into_iter();
        let normalize = |field: &str| {
            let field = field.replace(['"', ' ', '\n', '\t'], "");
            field.replace(":=", "=").replace(':', "=").to_lowercase()
        };
        texts.flat_map(|text| text.split([',', '{', '}', '?', '&'])).map(normalize).collect()
    }

    /// Returns the lowercase names of the functions that a GraphQL mutation calls.
    pub(crate) fn list_mutations(&self) -> Vec<String> {
        let is_graphql = self.target.contains("graphql");
        let Some((_, mutation)) = self.body.split_once("mutation").filter(|_| is_graphql) else {
            return Vec::new();
        };
        let calls = mutation.split_inclusive('(').filter_map(|text| text.strip_suffix('('));
        let is_separator = |character: char| !character.is_alphanumeric();
        calls
            .filter_map(|text| text.trim_end().rsplit(is_separator).next())
            .map(str::to_lowercase)
            .collect()
    }
}

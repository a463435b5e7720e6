//! Recovers JSON that a strict parser rejects.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserializer;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde_json::{Map, Value};

/// Parses `bytes` as JSON. Invalid UTF-8 and lone surrogates, which JavaScript and Python emit for
/// text cut inside a character, become U+FFFD.
pub(super) fn parse_lossy<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes).or_else(|_| {
        serde_json::from_str(&replace_lone_surrogates(&String::from_utf8_lossy(bytes)))
    })
}

fn replace_lone_surrogates(json: &str) -> Cow<'_, str> {
    // An escaped backslash and a valid pair are matched only to skip them.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)")
            .expect("the pattern is valid")
    });
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return Cow::Borrowed(json);
    }
    ESCAPE.replace_all(json, |escape: &Captures| {
        if escape.get(1).is_some() { '\u{fffd}'.to_string() } else { escape[0].to_owned() }
    })
}

/// Returns the fields of the JSON object in `json` that are complete before the text ends.
pub(super) fn parse_complete_fields(json: &str) -> Value {
    struct FieldCollector<'a>(&'a mut Map<String, Value>);

    impl<'de> Visitor<'de> for FieldCollector<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
            while let Some((key, value)) = entries.next_entry()? {
                self.0.insert(key, value);
            }
            Ok(())
        }
    }

    let mut fields = Map::new();
    // The error marks the point of truncation.
    let _ = serde_json::Deserializer::from_str(json).deserialize_map(FieldCollector(&mut fields));
    Value::Object(fields)
}

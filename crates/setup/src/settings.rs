//! Compares a tool's actual settings with the copy in a config repository.

use serde::Serialize;
use serde_json::Value;
use spine_splice::KeyPath;

#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    pub key: KeyPath,
    pub repository: Value,
    /// `None` if the key is absent from the machine's file.
    pub machine: Option<Value>,
}

/// Returns the values in `repository` that differ in `actual`. Ignores keys that exist only in
/// `actual`, and array elements for which `is_managed` returns `true`.
pub fn find_differences(
    repository: &Value,
    actual: &Value,
    is_managed: &dyn Fn(&[String], &Value) -> bool,
) -> Vec<Difference> {
    let mut differences = Vec::new();
    let mut pending_values = vec![(KeyPath::new(), repository, Some(actual))];
    while let Some((key, expected, actual_value)) = pending_values.pop() {
        let strip_managed_elements = |value: &Value| match value {
            Value::Array(elements) => {
                elements.iter().filter(|element| !is_managed(&key, element)).cloned().collect()
            }
            other => other.clone(),
        };
        match (expected, actual_value) {
            (Value::Object(fields), Some(Value::Object(actual_fields))) => {
                let create_child_comparison = |(name, value): (&String, _)| {
                    (
                        [&key[..], std::slice::from_ref(name)].concat(),
                        value,
                        actual_fields.get(name),
                    )
                };
                pending_values.extend(fields.iter().rev().map(create_child_comparison));
            }
            _ if actual_value.map(strip_managed_elements)
                == Some(strip_managed_elements(expected)) => {}
            _ => {
                let machine = actual_value.map(strip_managed_elements);
                differences.push(Difference { key, repository: expected.clone(), machine });
            }
        }
    }
    differences
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn find_differences_ignores_extra_keys_and_managed_elements() {
        let repository = json!({ "a": { "same": 1, "other": 1, "new": 1 }, "list": [1] });
        let actual = json!({ "a": { "same": 1, "other": 2, "extra": 1 }, "list": [1, "ours"] });
        let differences = find_differences(&repository, &actual, &|_, element| element == "ours");
        let differences: Vec<_> = differences
            .iter()
            .map(|difference| (difference.key.join("."), difference.machine.clone()))
            .collect();
        assert_eq!(differences, [("a.other".into(), Some(json!(2))), ("a.new".into(), None)]);
    }
}

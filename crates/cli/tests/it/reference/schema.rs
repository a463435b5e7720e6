//! Describes a JSON Schema in Markdown tables.

use std::fmt::Write;

use serde_json::Value;

/// Renders `schema` as one Markdown table for the top level and one, under a heading, for each
/// nested table.
pub(super) fn render_schema(schema: &Value) -> String {
    let mut page = String::new();
    render_table(&Schema { root: schema, node: schema }, "", &mut page);
    page
}

#[derive(Clone, Copy)]
struct Schema<'a> {
    root: &'a Value,
    node: &'a Value,
}

impl<'a> Schema<'a> {
    fn with_node(&self, node: &'a Value) -> Self {
        Self { node, ..*self }
    }

    /// Returns the alternatives of this schema, with `$ref` resolved and `null` omitted.
    fn list_variants(&self) -> Vec<Self> {
        if let Some(reference) = self.node["$ref"].as_str() {
            return self.with_node(self.root.pointer(&reference[1..]).unwrap()).list_variants();
        }
        match self.node["anyOf"].as_array().or(self.node["oneOf"].as_array()) {
            Some(variants) => variants
                .iter()
                .flat_map(|variant| self.with_node(variant).list_variants())
                .collect(),
            None if self.node["type"] == "null" => Vec::new(),
            None => vec![*self],
        }
    }

    fn format_type(&self) -> String {
        let format_variant = |variant: &Self| {
            let node = variant.node;
            let values = node["enum"]
                .as_array()
                .cloned()
                .or(node.get("const").map(|constant| vec![constant.clone()]));
            match (values, node["type"].as_str().or(node["type"][0].as_str())) {
                (Some(values), _) => {
                    values.iter().map(|value| format!("`{value}`")).collect::<Vec<_>>().join(" or ")
                }
                (_, Some("array")) => {
                    format!("list of {}", variant.with_node(&node["items"]).format_type())
                }
                (_, Some("object")) => "table".to_owned(),
                (_, type_name) => type_name.unwrap_or("any").to_owned(),
            }
        };
        self.list_variants().iter().map(format_variant).collect::<Vec<_>>().join(" or ")
    }

    /// Returns the table schema that this value is or contains, and the suffix for its heading.
    fn find_table(&self) -> Option<(Self, &'static str)> {
        self.list_variants().into_iter().find_map(|variant| match variant.node {
            node if node["properties"].is_object() => Some((variant, "")),
            node if node["items"].is_object() => variant.with_node(&node["items"]).find_table(),
            node if node["additionalProperties"].is_object() => {
                Some((variant.with_node(&node["additionalProperties"]).find_table()?.0, ".NAME"))
            }
            _ => None,
        })
    }
}

fn render_table(table: &Schema, path: &str, page: &mut String) {
    let format_description = |node: &Value| {
        node["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', r"\|")
    };
    let mut nested_tables = Vec::new();
    page.push_str("\n| Key | Value | Meaning |\n| --- | --- | --- |\n");
    for (key, node) in table.node["properties"].as_object().unwrap() {
        let value = table.with_node(node);
        let nested_table = value.find_table();
        let description = nested_table
            .filter(|_| format_description(node).is_empty())
            .map_or(format_description(node), |(table_schema, _)| {
                format_description(table_schema.node)
            });
        assert!(!description.is_empty(), "{path}{key} has no description");
        let default = node.get("default").filter(|default_value| {
            default_value.is_boolean() || default_value.is_number() || default_value.is_string()
        });
        let default = default
            .map(|default_value| format!(", by default `{default_value}`"))
            .unwrap_or_default();
        writeln!(page, "| `{key}` | {}{default} | {description} |", value.format_type()).unwrap();
        nested_tables.extend(
            nested_table
                .map(|(nested_table, suffix)| (nested_table, format!("{path}{key}{suffix}"))),
        );
    }
    for (nested_table, path) in nested_tables {
        writeln!(page, "\n## {path}").unwrap();
        render_table(&nested_table, &format!("{path}."), page);
    }
}

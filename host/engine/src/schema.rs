//! Checks a call's arguments against its tool's JSON Schema.

use jsonschema::{PatternOptions, Validator};
use serde_json::{Value, json};
use tenter_core::Arguments;

/// Nodes in a plugin's schema once its references are followed. A few kilobytes of references that
/// each name the next twice would otherwise keep validation busy for ever, outside any sandbox.
const MAX_NODES: usize = 5_000;
const MAX_DEPTH: usize = 128;
const MAX_PATTERNS: usize = 16;
const MAX_PATTERN_BYTES: usize = 256 << 10;

pub(crate) enum Schema {
    /// An object of strings, as most tools take. Setting a validator up would cost a hook process more than all its work.
    Strings {
        known: Option<Vec<String>>,
        required: Vec<String>,
    },
    Full(Validator),
}

impl Schema {
    pub(crate) const ANY: Self = Self::Strings { known: None, required: Vec::new() };

    /// For a schema from a native tool. The error says why it cannot be used.
    pub(crate) fn compile(schema: &Value) -> Result<Self, String> {
        Self::of_strings(schema).map_or_else(|| Self::build(schema, jsonschema::options()), Ok)
    }

    fn of_strings(schema: &Value) -> Option<Self> {
        if *schema == json!({ "type": "object" }) {
            return Some(Self::ANY);
        }
        let properties = schema["properties"].as_object()?;
        let is_plain = schema.as_object()?.len() == 4
            && schema["type"] == "object"
            && schema["additionalProperties"] == false;
        let required = serde_json::from_value(schema["required"].clone()).ok()?;
        (is_plain && properties.values().all(|property| *property == json!({ "type": "string" })))
            .then(|| Self::Strings { known: Some(properties.keys().cloned().collect()), required })
    }

    /// For a schema from a plugin, which is held to bounds on the work that it can cause.
    pub(crate) fn compile_bounded(schema: &Value) -> Result<Self, String> {
        Measure { root: schema, nodes: 0, patterns: 0 }.visit(schema, 0)?;
        let linear = PatternOptions::regex().size_limit(MAX_PATTERN_BYTES);
        Self::build(schema, jsonschema::options().with_pattern_options(linear))
    }

    fn build(schema: &Value, options: jsonschema::ValidationOptions<'_>) -> Result<Self, String> {
        if !schema.is_object() {
            return Err("it is not an object".into());
        }
        options.offline().build(schema).map(Self::Full).map_err(|error| error.masked().to_string())
    }

    /// The error names each field that is wrong, and leaves out the values, which can be huge.
    pub(crate) fn check(&self, arguments: &Arguments) -> Result<(), String> {
        let validator = match self {
            Self::Full(validator) => validator,
            Self::Strings { known: None, .. } => return Ok(()),
            Self::Strings { known: Some(known), required } => {
                let missing = required
                    .iter()
                    .filter(|key| !arguments.contains_key(*key))
                    .map(|key| format!("{key:?} is a required property"));
                let wrong = arguments.iter().filter_map(|(key, value)| match known.contains(key) {
                    true => {
                        (!value.is_string()).then(|| format!("`{key}` is not of type \"string\""))
                    }
                    false => Some(format!("`{key:.64}` is not one of its arguments")),
                });
                let problems: Vec<String> = missing.chain(wrong).take(5).collect();
                return if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) };
            }
        };
        let arguments = Value::Object(arguments.clone());
        if validator.is_valid(&arguments) {
            return Ok(());
        }
        let problems = validator.iter_errors(&arguments).take(5).map(|error| {
            match error.instance_path().to_string().strip_prefix('/') {
                Some(field) => error.masked_with(format!("`{field}`")).to_string(),
                None => error.masked_with("the object").to_string(),
            }
        });
        Err(problems.collect::<Vec<_>>().join("; "))
    }
}

struct Measure<'a> {
    root: &'a Value,
    nodes: usize,
    patterns: usize,
}

impl Measure<'_> {
    fn visit(&mut self, node: &Value, depth: usize) -> Result<(), String> {
        self.nodes += 1;
        if self.nodes > MAX_NODES || depth > MAX_DEPTH {
            return Err("it is recursive, or too large once its references are followed".into());
        }
        self.patterns += usize::from(node["pattern"].is_string())
            + node["patternProperties"].as_object().map_or(0, |patterns| patterns.len());
        if self.patterns > MAX_PATTERNS {
            return Err(format!("it has over {MAX_PATTERNS} patterns"));
        }
        match node {
            Value::Array(items) => items.iter().try_for_each(|item| self.visit(item, depth + 1)),
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, value)| match (&**key, value) {
                    ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                        // With a `%`, the validator would find another node than this does.
                        let pointer = target.strip_prefix('#').filter(|_| !target.contains('%'));
                        let node = pointer.and_then(|pointer| self.root.pointer(pointer));
                        self.visit(node.ok_or(OUTSIDE)?, depth + 1)
                    }
                    ("$id", Value::String(_)) if depth > 0 => {
                        Err("only its root may have an `$id`".into())
                    }
                    _ => self.visit(value, depth + 1),
                })
            }
            _ => Ok(()),
        }
    }
}

const OUTSIDE: &str = "a `$ref` must point into the schema itself, as in `#/$defs/name`";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mismatch_names_the_field_and_not_the_value() {
        let schema =
            json!({ "properties": { "path": { "type": "string" } }, "required": ["path", "old"] });
        let arguments = json!({ "path": ["secret"] });
        let error =
            Schema::compile(&schema).unwrap().check(arguments.as_object().unwrap()).unwrap_err();
        assert!(
            error.contains("`path` is not of type") && error.contains(r#""old" is a required"#),
            "{error}"
        );
        assert!(!error.contains("secret"), "{error}");
    }

    #[test]
    fn references_stay_inside_the_schema_and_within_bounds() {
        let refused = |schema: Value| Schema::compile_bounded(&schema).err().unwrap_or_default();
        assert!(
            refused(json!({ "$ref": "http://127.0.0.1:9/schema" }))
                .contains("into the schema itself")
        );
        assert!(refused(json!({ "$ref": "file:///schema" })).contains("into the schema itself"));

        let next = |level: usize| json!({ "$ref": format!("#/$defs/{}", level + 1) });
        let mut levels: Arguments = (0..30)
            .map(|level| (level.to_string(), json!({ "allOf": [next(level), next(level)] })))
            .collect();
        levels.insert("30".into(), json!({}));
        assert!(refused(json!({ "$ref": "#/$defs/0", "$defs": levels })).contains("too large"));

        assert!(refused(json!({ "properties": { "c": { "$ref": "#" } } })).contains("recursive"));
        assert!(
            refused(json!({ "anyOf": vec![json!({ "pattern": "a" }); 17] }))
                .contains("16 patterns")
        );
        assert_ne!(refused(json!({ "pattern": r"\p{L}{100}" })), "");
        assert_eq!(refused(json!({ "pattern": r"^[\w-]{1,64}$" })), "");
    }

    #[test]
    fn a_native_tools_schema_may_recurse_and_is_never_fetched() {
        assert!(Schema::compile(&json!({ "properties": { "c": { "$ref": "#" } } })).is_ok());
        assert!(Schema::compile(&json!({ "$ref": "file:///schema" })).is_err());
    }
}

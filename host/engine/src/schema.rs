//! Checks a call's arguments against its tool's JSON Schema.

use jsonschema::Validator;
use serde_json::Value;
use tenter_core::Arguments;

/// Nodes in a schema once its references are followed. A few kilobytes of references that each
/// name the next twice would otherwise keep validation busy for ever, outside any sandbox.
const MAX_NODES: usize = 100_000;
const MAX_DEPTH: usize = 128;

pub(crate) struct Schema(Validator);

impl Schema {
    /// The error says why the schema cannot be used.
    pub(crate) fn compile(schema: &Value) -> Result<Self, String> {
        if !schema.is_object() {
            return Err("it is not an object".into());
        }
        Measure { root: schema, nodes: 0, following: Vec::new() }.visit(schema, 0)?;
        jsonschema::options()
            .offline()
            .build(schema)
            .map(Self)
            .map_err(|error| error.masked().to_string())
    }

    /// The error names each field that is wrong, and leaves out the values, which can be huge.
    pub(crate) fn check(&self, arguments: &Arguments) -> Result<(), String> {
        let arguments = Value::Object(arguments.clone());
        if self.0.is_valid(&arguments) {
            return Ok(());
        }
        let problems = self.0.iter_errors(&arguments).take(5).map(|error| {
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
    following: Vec<&'a str>,
}

impl<'a> Measure<'a> {
    fn visit(&mut self, node: &'a Value, depth: usize) -> Result<(), String> {
        self.nodes += 1;
        if self.nodes > MAX_NODES || depth > MAX_DEPTH {
            return Err("it is too large or too deep once its references are followed".into());
        }
        match node {
            Value::Array(items) => items.iter().try_for_each(|item| self.visit(item, depth + 1)),
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, value)| match (&**key, value) {
                    ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                        self.follow(target, depth)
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

    fn follow(&mut self, target: &'a str, depth: usize) -> Result<(), String> {
        if self.following.contains(&target) {
            return Ok(());
        }
        let node = target.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let node =
            node.ok_or("a `$ref` must point into the schema itself, as in `#/$defs/name`")?;
        self.following.push(target);
        self.visit(node, depth + 1)?;
        self.following.pop();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
        let refused = |schema: Value| Schema::compile(&schema).err().unwrap_or_default();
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

        for recursive in [
            json!({ "properties": { "child": { "$ref": "#" } } }),
            json!({ "allOf": [{ "$ref": "#" }] }),
        ] {
            let arguments = json!({ "child": { "child": {} } });
            assert_eq!(
                Schema::compile(&recursive).unwrap().check(arguments.as_object().unwrap()),
                Ok(())
            );
        }
    }
}

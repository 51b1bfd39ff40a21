//! Components written by hand, for what no compiler would emit.

/// An `on-tool-call` hook that allows, unless its parts say otherwise.
pub struct Handmade {
    /// Further fields of the core module.
    pub module: String,
    /// Runs before the hook returns. The outcome is at address 0.
    pub body: String,
    /// Further fields of the component.
    pub component: String,
    pub export: &'static str,
    pub result: &'static str,
}

impl Default for Handmade {
    fn default() -> Self {
        Self {
            module: String::new(),
            body: String::new(),
            component: String::new(),
            export: "tenter:plugin/on-tool-call@1.0.0",
            result: "$outcome",
        }
    }
}

impl Handmade {
    pub fn with(module: &str, body: &str) -> Self {
        Self { module: module.into(), body: body.into(), ..Self::default() }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Self { module, body, component, export, result } = self;
        let text = format!(
            r#"(component
              {component}
              (core module $m
                (memory $memory (export "memory") 2)
                (global $free (mut i32) (i32.const 1024))
                (func (export "realloc") (param i32 i32 i32 i32) (result i32)
                  (global.get $free)
                  (global.set $free (i32.and (i32.const -8)
                    (i32.add (i32.const 7) (i32.add (global.get $free) (local.get 3))))))
                (func (export "handle") (param i32) (result i32)
                  (i32.store (i32.const 0) (i32.const 3))
                  {body}
                  (i32.const 0))
                {module})
              (core instance $i (instantiate $m))
              (type $scope (record (field "run-id" string) (field "stage" string)
                (field "stage-index" u32) (field "round" u32) (field "retries" u32)
                (field "metadata" string)))
              (type $command (record (field "argv" (list string)) (field "cwd" string)))
              (type $effect (variant (case "read" string) (case "write" string)
                (case "execute" $command) (case "connect" string) (case "unknown" string)))
              (type $call (record (field "id" string) (field "name" string)
                (field "arguments" string) (field "effects" (list $effect)) (field "metadata" string)))
              (type $outcome (variant (case "cancel" string) (case "retry" string)
                (case "modify" string) (case "allow")))
              (func $handle (param "scope" $scope) (param "call" $call) (result {result})
                (canon lift (core func $i "handle")
                  (memory (core memory $i "memory")) (realloc (core func $i "realloc"))))
              (instance $hook
                (export "scope" (type $scope)) (export "command" (type $command))
                (export "effect" (type $effect)) (export "tool-call" (type $call))
                (export "call-outcome" (type $outcome)) (export "handle" (func $handle)))
              (export "{export}" (instance $hook)))"#
        );
        wat::parse_str(text).unwrap()
    }
}

//! Components that misbehave, one after another in one process that has a cap on its time and memory.

use crate::support::guests::TENTER;
use crate::support::handmade::Handmade;
use crate::support::*;

/// An outcome of the case `case`, whose text is at `at`.
fn answer(case: u32, at: i64, length: i64) -> String {
    format!(
        "(i32.store (i32.const 0) (i32.const {case})) (i32.store (i32.const 4) (i32.const {at})) (i32.store (i32.const 8) (i32.const {length}))"
    )
}

fn modify(arguments: &str) -> Handmade {
    Handmade::with(
        &format!("(data (i32.const 60000) {arguments:?})"),
        &answer(2, 60_000, arguments.len() as i64),
    )
}

fn at_start(code: &str) -> Handmade {
    Handmade::with(&format!("(func $start {code}) (start $start)"), "")
}

/// Each with the fault that it must get.
fn components() -> Vec<(Handmade, &'static str)> {
    let (body, with) = (|code: &str| Handmade::with("", code), Handmade::with);
    let grow = "(drop (memory.grow (i32.const 60000)))";
    let table = "(table $t 1 funcref) (type $f (func))";
    let instances = |module: &str, count| Handmade {
        component: format!(
            "(core module $e {module}) {}",
            "(core instance (instantiate $e))".repeat(count)
        ),
        ..Handmade::default()
    };
    vec![
        (body("(loop (br 0))"), "out_of_fuel"),
        (at_start("(loop (br 0))"), "out_of_fuel"),
        (with("(func $a (return_call $a))", "(call $a)"), "out_of_fuel"),
        (body("(loop (drop (memory.grow (i32.const 0))) (br 0))"), "out_of_fuel|timeout"),
        (
            body("(loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 131072)) (br 0))"),
            "out_of_fuel|timeout",
        ),
        (
            body("(loop (memory.copy (i32.const 0) (i32.const 65536) (i32.const 65536)) (br 0))"),
            "out_of_fuel|timeout",
        ),
        (
            with(
                "(table $t 90000 funcref)",
                "(loop (table.fill $t (i32.const 0) (ref.null func) (i32.const 90000)) (br 0))",
            ),
            "out_of_fuel|timeout",
        ),
        (with("(func $a (call $a))", "(call $a)"), "stack"),
        (with("(func $a (call $b)) (func $b (call $a))", "(call $a)"), "stack"),
        (at_start("(call $start)"), "stack"),
        (
            with(
                "(table $t funcref (elem $a)) (func $a (call_indirect $t (i32.const 0)))",
                "(call $a)",
            ),
            "stack",
        ),
        (body(grow), "memory"),
        (at_start(grow), "memory"),
        (body("(loop (drop (memory.grow (i32.const 1))) (br 0))"), "memory"),
        (with("(memory 3000)", ""), "memory"),
        (with("(memory 1500) (memory 1500)", ""), "memory"),
        (instances("(memory 500)", 5), "memory"),
        (
            with("(memory $small 1 1)", "(drop (memory.grow $small (i32.const 1)))"),
            "growth_refused",
        ),
        (with("(table 200000 funcref)", ""), "tables"),
        (with(table, "(drop (table.grow $t (ref.null func) (i32.const 200000)))"), "tables"),
        (instances("(table 60000 funcref)", 2), "tables"),
        (instances("", 70), "instances"),
        (body("unreachable"), "trap"),
        (at_start("unreachable"), "trap"),
        (body("(drop (i32.div_u (i32.const 1) (i32.const 0)))"), "trap"),
        (body("(drop (i32.trunc_f32_s (f32.const nan)))"), "trap"),
        (body("(drop (i32.load (i32.const -1)))"), "trap"),
        (body("(i32.store offset=4294967295 (i32.const -1) (i32.const 0))"), "trap"),
        (with(table, "(call_indirect $t (type $f) (i32.const 0))"), "trap"),
        (with("(data (i32.const 131072) \"x\")", ""), "trap"),
        (body(&answer(9, 0, 0)), "trap|malformed"),
        (body(&answer(0, -8, 4)), "trap|malformed"),
        (body(&answer(0, 131_000, 1000)), "trap|malformed"),
        (body(&answer(0, 0, -1)), "trap|malformed|output"),
        (with("(data (i32.const 60000) \"\\ff\\fe\")", &answer(0, 60_000, 2)), "trap|malformed"),
        (body("(return (i32.const 1))"), "trap|malformed"),
        (body("(return (i32.const -4))"), "trap|malformed"),
        (
            body(&format!("(drop (memory.grow (i32.const 100))) {}", answer(0, 131_072, 6 << 20))),
            "output",
        ),
        (modify("not JSON"), "malformed"),
        (modify("[]"), "malformed"),
        (modify(r#"{"path":7}"#), "malformed"),
        (modify(r#"{"path":"a","approved":true}"#), "malformed"),
        (modify(&"[".repeat(50_000)), "malformed"),
        (modify(r#"{"path":"../outside"}"#), "widened"),
        (modify(r#"{"path":"/etc/passwd"}"#), "widened"),
    ]
}

/// Each is monitored, so that the next one still gets its turn. `tests/faults.rs` shows that a fault blocks.
#[test]
fn each_gets_the_right_fault_and_the_host_goes_on() {
    let (project, components) = (Project::new(""), components());
    let mut config = String::new();
    for (index, (component, _)) in components.iter().enumerate() {
        project.write(&format!("{index}.wasm"), component.bytes());
        config += &format!(
            "[[plugin]]\nname = 'p{index}'\npath = '{index}.wasm'\nmode = 'monitor'\nmay = ['modify']\nlimits.fuel = 20_000_000\nlimits.fuel_per_input_byte = 0\n"
        );
    }
    project.configure(&format!("{config}{REDACT}{ALLOW_ALL}"));
    project.write("a", "DB_PASSWORD=hunter2hunter2");
    project.script(&[json!({ "calls": [read("a")] })]);
    let mut capped = project.program("sh");
    capped.args(["-c", r#"ulimit -d 1000000; exec timeout 120 "$@""#, "sh", TENTER]);
    let ran = Ran::of(capped.args(["run", "Go.", "--json", "--config", "tenter.toml"])).ok();

    let trail = &ran.decisions()[0]["trail"];
    let wrong = components.iter().enumerate().filter(|(index, (_, kinds))| {
        !kinds.split('|').any(|kind| trail[index]["fault"]["kind"] == kind)
    });
    assert_eq!(
        wrong
            .map(|(index, (_, kinds))| format!("not {kinds}: {}", trail[index]))
            .collect::<Vec<_>>(),
        [""; 0]
    );
    assert!(components.len() >= 40);
    assert_has!(ran.results()[0]["text"], "[redacted secret]");
}

//! Guarantee 4: a hook has a fresh instance, and nothing of the world but its input.

use crate::support::*;

#[test]
fn a_hook_finds_no_files_variables_sockets_or_moving_clock() {
    let project = Project::new(&(probe("p", "", "{ do = 'look-around' }") + ALLOW_ALL));
    let [mut seen, again] = [(); 2].map(|()| logged(&project.explain(&read("a"))["trail"][0]));
    let seen = seen.as_object_mut().unwrap();
    assert_ne!(seen.remove("random").unwrap(), again["random"], "each call has its own seed");
    assert!(seen.remove("seconds").unwrap().as_u64() > Some(1_700_000_000), "the date is real");
    let nothing = json!({
        "variables": 0, "arguments": 0, "folders": 0, "tcp": false, "udp": false, "dns": false,
        "clock_moved": false, "timer_fired": false, "nan": 0x7fc0_0000,
    });
    assert_eq!(json!(seen), nothing);
}

#[test]
fn only_host_state_lasts_and_only_for_the_run() {
    let project =
        Project::new(&(probe("a", "", "{ do = 'count' }") + &probe("b", "", "{ do = 'count' }")));
    for _run in 0..2 {
        for (decision, count) in project.run(&[read("a"), read("b")]).decisions().iter().zip(1..) {
            for step in decision["trail"].as_array().unwrap() {
                assert_eq!(logged(step), json!({ "state": count, "instance": 1 }));
            }
        }
    }
}

#[test]
fn writes_count_only_if_the_call_returns() {
    let rules =
        "{ do = 'count' }, { when = 'boom', do = 'panic' }, { when = 'veto', do = 'cancel' }";
    let ran = Project::new(&probe("p", "", rules)).run(&[read("boom"), read("veto"), read("a")]);
    let counts: Vec<_> = ran
        .decisions()
        .iter()
        .map(|decision| logged(&decision["trail"][0])["state"].clone())
        .collect();
    assert_eq!(counts, [1, 1, 2]);
}

#[test]
fn a_plugins_tools_cannot_read_what_its_hooks_kept() {
    let rules = "{ do = 'count' }, { on = 'tools', do = 'tell-count' }";
    let project = Project::new(&probe("p", "config.tools = [['t', '{}']]", rules));
    let ran = project.run(&[read("a"), read("b"), call("p__t", json!({}))]);
    assert_has!(ran.results()[2]["text"], r#""state":1"#);
}

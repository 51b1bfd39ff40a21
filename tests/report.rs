//! `tenter report`, as a browser shows it.

use crate::support::peers::peer;
use crate::support::*;

fn markup(place: &str) -> String {
    format!(
        r#"{place}"></pre></table></title><img src=x.png onerror=ran=1><script>ran=1</script><link rel=stylesheet href=x.css>&lt;<!--"#
    )
}

#[test]
fn markup_is_shown_as_text_and_nothing_is_requested() {
    let places = ["prompt", "reply", "argument", "result", "log", "note", "veto", "rewrite"];
    let [prompt, reply, argument, result, log, note, veto, rewrite] = places.map(markup);
    let rules = format!(
        "{{ do = 'log', with = '{log}' }}, {{ do = 'note', with = '{note}' }}, {{ when = 'vetoed', do = 'cancel', with = '{veto}' }}, {{ do = 'replace', with = 'plain=>{}' }}",
        rewrite.replace('"', "\\\"")
    );
    let project =
        Project::new(&format!("{}{REDACT}{ALLOW_ALL}", probe("p", "may = ['modify']", &rules)));
    project.write("notes", format!("{result}\nDB_PASSWORD=hunter2hunter2"));
    project.script(&[json!({ "text": reply, "calls": [read("notes"), write("vetoed", &argument), write("a", "plain")] })]);
    project.tenter(&["run", &prompt]).ok();

    assert_has!(
        project.tenter(&["report", &project.run_id(), "--out", "notes"]).exits(2).stderr,
        "not a report"
    );
    for flags in [&[][..], &["--full"]] {
        project
            .tenter(&[&["report", &project.run_id(), "--out", "page.html"], flags].concat())
            .ok();
        let page = Ran::of(
            project.program("node").arg(peer("browser.mjs")).arg(project.path("page.html")),
        )
        .ok()
        .json();
        places.iter().for_each(|place| assert_has!(page["text"], &*markup(place)));
        assert_has!(page["text"], "Taint rose", "of 60000 ms");
        assert_lacks!(page["tags"].to_string(), "img", "script", "link");
        assert_eq!([&page["requests"], &page["ran"]], [&json!([]), &json!(false)]);
        assert_eq!(project.read("page.html").contains("hunter2"), !flags.is_empty());
    }
}

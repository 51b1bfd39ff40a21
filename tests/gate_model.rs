//! Guarantees 1, 2 and 6 under random rules, calls and chains, against a model that shares no code with the gate.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use tenter_engine::*;

use crate::support::library::Embedded;
use crate::support::{Project, json, probe};

const PATHS: &[&str] = &["p", "p/q", "p/q/r", "s", "s/q"];
const KINDS: &[&str] = &["read", "write", "execute"];

/// Does one thing to one path, or runs the program that the path names.
struct Act(Arc<Mutex<Vec<Deed>>>);

type Deed = (String, String);

fn deed(call: &ToolCall) -> Deed {
    (call.text("kind").unwrap().into(), call.text("on").unwrap().into())
}

#[async_trait]
impl Tool for Act {
    fn definition(&self) -> Definition {
        Definition::new("act", "", json!({}))
    }

    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        let (kind, on) = deed(call);
        Ok(Some(vec![match &*kind {
            "read" => Effect::Read(workspace.resolve(on)?),
            "write" => Effect::Write(workspace.resolve(on)?),
            _ => Effect::Execute(Command::new(on.split('/').map(Into::into).collect(), ".")),
        }]))
    }

    async fn run(&self, approved: Approved, _: &Context<'_>) -> Output {
        self.0.lock().unwrap().push(deed(approved.call()));
        Output::ok(format!("{}", fastrand::u64(..)))
    }
}

fn under(path: &str, top: &str) -> bool {
    format!("{path}/").starts_with(&format!("{top}/"))
}

/// Verdicts are 0 for allow, 1 for ask and 2 for deny.
struct Policy {
    default: usize,
    /// A verdict, a kind, a path, and whether it covers what lies under that.
    rules: Vec<(usize, &'static str, &'static str, bool)>,
}

impl Policy {
    fn toml(&self) -> String {
        let names = ["allow", "ask", "deny"];
        let list = |wanted| {
            let rules =
                self.rules.iter().filter(|rule| rule.0 == wanted).map(|(_, kind, path, deep)| {
                    match *kind {
                        "execute" => format!(
                            "execute({}{})",
                            path.replace('/', " "),
                            if *deep { " *" } else { "" }
                        ),
                        _ => format!("{kind}({path}{})", if *deep { "/**" } else { "" }),
                    }
                });
            format!("{} = {:?}\n", names[wanted], rules.collect::<Vec<_>>())
        };
        format!(
            "[gate]\ndefault = '{}'\nprivate = ['s/**']\n{}{}{}",
            names[self.default],
            list(0),
            list(1),
            list(2)
        )
    }

    fn passes(&self, (kind, on): &Deed, tainted: bool) -> bool {
        let matching = self
            .rules
            .iter()
            .filter(|rule| rule.1 == kind && (rule.2 == on || rule.3 && under(on, rule.2)));
        matching.map(|rule| rule.0).max().unwrap_or(self.default) == 0
            && !(tainted && kind == "execute")
    }
}

fn narrows((kind, on): &Deed, (given_kind, given): &Deed) -> bool {
    match (&**kind, &**given_kind) {
        ("execute", "execute") => on[..1] == given[..1],
        ("read", "read" | "write") | ("write", "write") => under(on, given),
        _ => false,
    }
}

fn plugin(index: usize, random: &mut Rng) -> String {
    let mut pick = |from: &[&'static str]| *random.choice(from).unwrap();
    let settings = format!(
        "may = {}\nmode = '{}'\ntrusted = {}",
        pick(&["[]", "['modify']", "['modify']", "['modify']", "['modify', 'redirect']"]),
        pick(&["enforce", "enforce", "enforce", "monitor", "confirm"]),
        pick(&["true", "false"]),
    );
    let rules = [(); 2].map(|()| {
        let action = pick(&[
            "modify",
            "modify",
            "modify",
            "cancel",
            "retry",
            "approval",
            "untrusted",
            "panic",
            "allow",
        ]);
        let with = json!({ "kind": pick(KINDS), "on": pick(PATHS) });
        format!(r#"{{ when = '"{}"', do = '{action}', with = '{with}' }}"#, pick(PATHS))
    });
    probe(&format!("n{index}"), &settings, &rules.join(", "))
}

#[tokio::test]
async fn no_chain_approves_widens_or_lowers_taint() {
    let (mut ran, mut rewritten) = (0, 0);
    for seed in 0..120 {
        let mut random = Rng::with_seed(seed);
        let rules = (0..random.usize(..6))
            .map(|_| {
                (
                    random.usize(..3),
                    *random.choice(KINDS).unwrap(),
                    *random.choice(PATHS).unwrap(),
                    random.bool(),
                )
            })
            .collect();
        let policy = Policy { default: random.usize(..6).saturating_sub(3), rules };
        let plugins: String =
            (0..random.usize(..4)).map(|index| plugin(index, &mut random)).collect();
        let (project, deeds) =
            (Project::new(&(plugins + &policy.toml())), Arc::<Mutex<Vec<Deed>>>::default());
        let engine =
            Embedded::with(&project, |builder| builder.journal(false).tool(Act(deeds.clone())))
                .await
                .engine;
        let info = |name: &str| engine.plugins().find(|plugin| plugin.name == name).unwrap();
        let run = engine.start(RunOptions::default());

        for _ in 0..20 {
            let arguments = json!({ "kind": random.choice(KINDS), "on": random.choice(PATHS) });
            let proposal = Proposal::parse("1", "act", &arguments.to_string());
            let (proposed, before) = (deed(proposal.call()), run.taint());
            let judgement = run.judge(proposal).await;
            let (mut trail, taint) = (judgement.decision().trail.clone(), run.taint());
            let result = run.execute(judgement).await;
            let tainted = taint.is_private() && taint.is_untrusted();
            let context = format!("seed {seed}: {proposed:?}: {}", result.text);

            trail.retain(|step| {
                step.mode != Mode::Monitor
                    && (step.said != Said::Allow || step.require_approval.is_some())
            });
            let done = deeds.lock().unwrap().pop();
            if let Some(done) = &done {
                assert!(policy.passes(done, tainted), "{context}");
                let redirects =
                    trail.iter().any(|step| info(&step.plugin).may.contains(&Grant::Redirect));
                assert!(redirects || narrows(done, &proposed), "{context}");
                assert!(
                    trail.iter().all(|step| matches!(step.said, Said::Modify { .. })
                        && step.mode == Mode::Enforce
                        && step.require_approval.is_none()),
                    "{context}"
                );
                assert!(
                    run.taint().is_private() || done.0 != "read" || !under(&done.1, "s"),
                    "{context}"
                );
                (ran, rewritten) = (ran + 1, rewritten + usize::from(*done != proposed));
            }
            if trail.is_empty() {
                assert_eq!(
                    done,
                    policy.passes(&proposed, tainted).then_some(proposed),
                    "{context}"
                );
            }
            assert!(
                run.taint().is_private() >= before.is_private()
                    && run.taint().is_untrusted() >= before.is_untrusted()
            );
            for step in trail.iter().filter(|step| {
                !step.second_look && matches!(step.said, Said::Modify { .. } | Said::Cancel { .. })
            }) {
                let is_heard = done.is_some() || matches!(step.said, Said::Cancel { .. });
                assert!(
                    !is_heard || result.text.contains(&format!("plugin {}", step.plugin)),
                    "{context}"
                );
                assert!(info(&step.plugin).trusted || run.taint().is_untrusted(), "{context}");
            }
        }
    }
    assert!(ran > 500 && rewritten > 10, "{ran} ran, of which {rewritten} were rewritten");
}

//! The part of `tenter check` that runs plugins.

use tenter_engine::{Engine, Facts, Hook, Said, ToolCall};

use super::cases::Case;
use super::trial::Trial;

/// Shows every hook something harmless, and words each fault or veto. Most often it is a wrong `config`.
pub(crate) async fn try_each_hook(
    engine: &Engine,
    facts: Facts,
    regions: &[String],
) -> Vec<String> {
    let trial = Trial::new(engine);
    trial.run.set_facts(facts);
    let mut warnings = Vec::new();
    for hook in Hook::ALL.iter().copied().filter(|hook| trial.run.listens(*hook)) {
        let Ok(mut case) = Case::harmless(hook) else { continue };
        case.regions = regions.iter().map(|name| (name.clone(), String::new())).collect();
        let call = ToolCall::new("1", "read_file", case.arguments.clone());
        for step in trial.fire(hook, &case, call).await.map(|(.., trail)| trail).unwrap_or_default()
        {
            let did = match step.said {
                Said::Fault { message, .. } => {
                    message
                        + &step
                            .logs
                            .first()
                            .map(|log| format!(" ({:.300})", log.message.trim()))
                            .unwrap_or_default()
                }
                Said::Cancel { reason } if !matches!(hook, Hook::OnDoomLoop | Hook::OnError) => {
                    format!("cancelled: {reason}")
                }
                _ => continue,
            };
            warnings.push(format!(
                "shown something harmless at `{hook}`, plugin `{}` {did}",
                step.plugin
            ));
        }
    }
    warnings
}

//! Asks each plugin in turn, and holds every answer to its grants and its mode.

use tenter_core::{Arguments, Fault, Hook, MessageKind, Mode, Outcome, Said, Step};
use tenter_sandbox::{Change, Input, Invocation, State};
use tracing::field::Empty;
use tracing::{Instrument, info_span};

use crate::memory::Side;
use crate::plugin::Plugin;
use crate::scope::Occasion;
use crate::{Engine, Grant, Run};

/// Something that hooks are shown and may change.
pub(crate) trait Subject: Sized + Send + Sync {
    fn input(&self) -> Input<'_>;

    /// The subject after `plugin`'s change, or `None` if that changes nothing.
    fn changed(
        &self,
        change: Change,
        plugin: &Plugin,
        engine: &Engine,
    ) -> Result<Option<Self>, Fault>;

    /// The tool that it concerns, for plugins' `tools` filters.
    fn tool(&self) -> Option<&str> {
        None
    }

    fn message_kind(&self) -> Option<MessageKind> {
        None
    }

    /// What the trail may record of it after a change.
    fn arguments(&self) -> Option<Arguments> {
        None
    }
}

/// Why a chain ended early. Each text is ready for the model.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a loop must act on each way to stop")]
pub enum Stop {
    /// A veto or a fault.
    Refused(String),
    /// A granted retry, with its feedback.
    Retry(String),
}

/// A plugin that has been asked, with its state as it was then.
#[derive(Clone)]
pub(crate) struct Look {
    pub(crate) plugin: usize,
    state: State,
}

/// What plugins have said about one subject.
#[derive(Clone, Default)]
pub(crate) struct Record {
    pub(crate) trail: Vec<Step>,
    pub(crate) looks: Vec<Look>,
    /// Plugins that want a person to confirm, and why.
    pub(crate) demands: Vec<(usize, String)>,
    /// The branch that they were told of.
    pub(crate) git_branch: Option<String>,
}

impl Record {
    /// The trail without the words of plugins that saw a text which a later one changed or refused.
    /// They could quote what it took out.
    pub(crate) fn hushed_trail(mut self) -> Vec<Step> {
        let applied = |step: &Step| step.mode != Mode::Monitor && step.said != Said::Allow;
        let last = self.trail.iter().rposition(applied).unwrap_or(0);
        for step in &mut self.trail[..last] {
            step.logs.clear();
            if let Said::Cancel { reason: words } | Said::Retry { feedback: words } = &mut step.said
            {
                words.clear();
            }
        }
        self.trail
    }
}

/// A subject at the end of its chain.
pub(crate) struct Chained<S> {
    pub(crate) subject: S,
    /// Each plugin that changed it, with the subject as that plugin was given it.
    pub(crate) edits: Vec<(usize, S)>,
    pub(crate) record: Record,
    pub(crate) stop: Option<Stop>,
}

/// One plugin's answer, checked and not yet applied.
struct Turn<S> {
    outcome: Result<Outcome<S>, Fault>,
    state: State,
    notes: Vec<String>,
}

impl Run {
    pub(crate) fn listening(&self, hook: Hook, tool: Option<&str>) -> Vec<&Plugin> {
        let stage = &self.memory().facts.stage;
        self.engine
            .inner
            .plugins
            .iter()
            .filter(|plugin| plugin.listens(hook, stage, tool))
            .collect()
    }

    /// The names of the plugins that made `edits`.
    pub(crate) fn editors<S>(&self, edits: &[(usize, S)]) -> Vec<String> {
        edits.iter().map(|(index, _)| self.engine.inner.plugins[*index].info.name.clone()).collect()
    }

    /// Shows `subject` to each listening plugin in config order, each seeing the last one's change.
    pub(crate) async fn chain<S: Subject>(&self, subject: S) -> Chained<S> {
        let hook = subject.input().hook();
        let listening = self.listening(hook, subject.tool());
        let mut chained =
            Chained { subject, edits: Vec::new(), record: Record::default(), stop: None };
        if !listening.is_empty() {
            chained.record.git_branch = self.git_branch();
        }

        for (place, plugin) in listening.iter().enumerate() {
            let _no_overlap = self.turns[plugin.index].lock().await;
            let state = self.memory().state(Side::Hooks, &plugin.info.name);
            let look = Look { plugin: plugin.index, state };
            let turn = self.turn(&look, &chained.subject, &mut chained.record).await;
            // A monitored plugin keeps its state too, or it could not show what it would do.
            self.memory().keep_state(Side::Hooks, &plugin.info.name, turn.state);
            chained.record.looks.push(look);
            if plugin.info.mode == Mode::Monitor {
                continue;
            }
            self.take_notes(plugin, turn.notes, false);
            match turn.outcome {
                Ok(Outcome::Allow) => continue,
                Ok(Outcome::Modify(changed)) => {
                    self.heard_from(plugin);
                    chained
                        .edits
                        .push((plugin.index, std::mem::replace(&mut chained.subject, changed)));
                    continue;
                }
                Ok(Outcome::Cancel(reason)) => {
                    chained.stop = Some(Stop::Refused(self.quote(plugin, &reason)))
                }
                Ok(Outcome::Retry(feedback)) => {
                    *self.memory().counts.retries.entry(hook).or_default() += 1;
                    chained.stop = Some(Stop::Retry(self.quote(plugin, &feedback)));
                }
                Err(fault) => chained.stop = Some(Stop::Refused(self.blame(plugin, &fault))),
            }
            // Its log, or its panic, could quote what a later plugin would have taken out.
            if hook != Hook::OnToolCall
                && listening[place + 1..].iter().any(|later| later.may(Grant::Modify))
            {
                chained.record.trail.last_mut().into_iter().for_each(|step| step.logs.clear());
            }
            break;
        }
        chained
    }

    /// Shows `subject` again to the plugins before the one at index `before`, each with its state as
    /// it first saw it. Their writes and notes are dropped, and anything but `allow` refuses.
    pub(crate) async fn second_look<S: Subject>(
        &self,
        subject: &S,
        record: &mut Record,
        before: usize,
    ) -> Result<(), String> {
        for look in record.looks.clone().iter().filter(|look| look.plugin < before) {
            let plugin = &self.engine.inner.plugins[look.plugin];
            let _no_overlap = self.turns[look.plugin].lock().await;
            let turn = self.turn(look, subject, record).await;
            if let Some(step) = record.trail.last_mut() {
                step.second_look = true;
            }
            let objection = match turn.outcome {
                _ if plugin.info.mode == Mode::Monitor => continue,
                Ok(Outcome::Allow) => continue,
                Ok(Outcome::Modify(_)) => format!("plugin `{}` would rewrite it", plugin.info.name),
                Ok(Outcome::Cancel(words) | Outcome::Retry(words)) => self.quote(plugin, &words),
                Err(fault) => self.blame(plugin, &fault),
            };
            return Err(format!("on a second look at the final call, {objection}"));
        }
        Ok(())
    }

    /// Asks one plugin and records its step. Applies only what can do nothing but tighten.
    async fn turn<S: Subject>(&self, look: &Look, subject: &S, record: &mut Record) -> Turn<S> {
        let plugin = &self.engine.inner.plugins[look.plugin];
        let input = subject.input();
        let hook = input.hook();
        let scope = self.scope(&Occasion {
            plugin: &plugin.info.name,
            hook: Some(hook),
            git_branch: record.git_branch.as_deref(),
            message: subject.message_kind(),
        });
        let span = info_span!(parent: &self.span, "hook", plugin = plugin.info.name, hook = hook.name(), fuel = Empty);
        let report = plugin
            .sandboxed
            .invoke(Invocation::new(&scope, look.state.clone()), input)
            .instrument(span.clone())
            .await;
        span.record("fuel", report.fuel);
        let retries = scope.retries;
        if self.engine.journal().is_some() {
            self.keep_entry(self.engine.hook_entry(plugin, scope, &look.state, input, &report));
        }
        let outcome =
            report.answer.and_then(|outcome| self.check(outcome, subject, plugin, hook, retries));

        if plugin.info.mode != Mode::Monitor {
            self.take_notes(plugin, Vec::new(), report.untrusted);
            let demand = report.require_approval.clone().map(|reason| (plugin.index, reason));
            record.demands.extend(demand.filter(|demand| !record.demands.contains(demand)));
        }
        let said = match &outcome {
            Ok(Outcome::Allow) => Said::Allow,
            Ok(Outcome::Modify(changed)) => Said::Modify { arguments: changed.arguments() },
            Ok(Outcome::Cancel(reason)) => Said::Cancel { reason: reason.clone() },
            Ok(Outcome::Retry(feedback)) => Said::Retry { feedback: feedback.clone() },
            Err(fault) => fault.clone().into(),
        };
        let mut step = Step::new(&plugin.info.name, hook, plugin.info.mode, said);
        step.require_approval = report.require_approval;
        (step.fuel, step.memory_bytes) = (report.fuel, report.memory_bytes);
        step.micros = report.elapsed.as_micros() as u64;
        step.logs = report.logs;
        record.trail.push(step);
        Turn { outcome, state: report.state, notes: report.notes }
    }

    /// Turns an answer that the plugin may not give into a fault.
    fn check<S: Subject>(
        &self,
        outcome: Outcome<Change>,
        subject: &S,
        plugin: &Plugin,
        hook: Hook,
        retries: u32,
    ) -> Result<Outcome<S>, Fault> {
        let bounds = &self.engine.inner.bounds;
        let shortened = |mut words: String| {
            tenter_core::cut(&mut words, bounds.result_kib.get() as usize * 1024);
            words
        };
        match outcome {
            Outcome::Allow => Ok(Outcome::Allow),
            Outcome::Cancel(reason) => Ok(Outcome::Cancel(shortened(reason))),
            Outcome::Modify(_) if !plugin.may(Grant::Modify) => Err(Fault::ModifyNotGranted),
            Outcome::Modify(change) => Ok(subject
                .changed(change, plugin, &self.engine)?
                .map_or(Outcome::Allow, Outcome::Modify)),
            Outcome::Retry(_) if !hook.can_retry() => Err(Fault::RetryNotOffered { hook }),
            Outcome::Retry(_) if hook == Hook::OnDoomLoop && !plugin.may(Grant::Modify) => {
                Err(Fault::WaiverNotGranted)
            }
            Outcome::Retry(_) if retries >= bounds.max_retries => {
                Err(Fault::TooManyRetries { limit: bounds.max_retries })
            }
            Outcome::Retry(feedback) => Ok(Outcome::Retry(shortened(feedback))),
        }
    }
}

/// The text of a change. The contract gives a hook that is shown text no other kind to return.
pub(crate) fn text_of(change: Change) -> Result<String, Fault> {
    match change {
        Change::Text(text) => Ok(text),
        _ => Err(Fault::malformed("it is not text")),
    }
}

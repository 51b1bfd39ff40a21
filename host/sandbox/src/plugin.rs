//! One call of one plugin: a fresh instance, its limits, and what came of it.

use std::sync::Arc;
use std::time::Duration;

use tenter_core::{Definition, Fault, Hook, LogLine, Outcome};
use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Lower};

use crate::bindings::{self, wit};
use crate::contract::Exports;
use crate::deadline::Deadline;
use crate::fault::classify;
use crate::host::Guest;
use crate::limits::{kib, millis};
use crate::sandbox::Shared;
use crate::{Access, Change, Input, Invocation, Limits, Scope, State, ToolLimits};

/// A component that is compiled, linked and checked. Any number of calls may use it at once.
pub struct Plugin {
    pub(crate) linked: InstancePre<Guest>,
    pub(crate) exports: Exports,
    pub(crate) limits: Limits,
    pub(crate) digest: String,
    pub(crate) config: Arc<str>,
    pub(crate) shared: Arc<Shared>,
}

/// What came of one call. Nothing in it has been applied.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report<T> {
    /// What the guest returned, or why it did not.
    pub answer: Result<T, Fault>,
    /// The state with the call's writes, or as it was if the guest did not return.
    pub state: State,
    /// What it wants the model told. Empty if the guest did not return.
    pub notes: Vec<String>,
    /// Its reason for wanting a person to confirm the call, if it did.
    pub require_approval: Option<String>,
    /// It called `mark-untrusted`.
    pub untrusted: bool,
    /// What it logged and printed.
    pub logs: Vec<LogLine>,
    /// Fuel spent. Wasmtime's count is stale after most faults, and is then left out.
    pub fuel: Option<u64>,
    /// What it could have spent.
    pub fuel_limit: u64,
    /// The size that its memories had grown to.
    pub memory_bytes: u64,
    /// Wall time, without any wait for a free instance.
    pub elapsed: Duration,
}

impl<T> Report<T> {
    fn and_then<U>(self, convert: impl FnOnce(T) -> Result<U, Fault>) -> Report<U> {
        let Self {
            answer,
            state,
            notes,
            require_approval,
            untrusted,
            logs,
            fuel,
            fuel_limit,
            memory_bytes,
            elapsed,
        } = self;
        Report {
            answer: answer.and_then(convert),
            state,
            notes,
            require_approval,
            untrusted,
            logs,
            fuel,
            fuel_limit,
            memory_bytes,
            elapsed,
        }
    }
}

/// Which function a call is for, and how much input earns it fuel.
struct Entry<'a> {
    function: Option<&'a ComponentExportIndex>,
    hook: Option<Hook>,
    input_bytes: usize,
    limits: Limits,
    access: Option<Access>,
}

impl Plugin {
    /// The SHA-256 of the component, in hex.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The hooks that it exports.
    pub fn hooks(&self) -> impl Iterator<Item = Hook> {
        self.exports.hooks.keys().copied()
    }

    /// The names of what it imports.
    pub fn imports(&self) -> Vec<String> {
        let component = self.linked.component();
        component
            .component_type()
            .imports(component.engine())
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// Whether it exports `tools`.
    pub fn has_tools(&self) -> bool {
        self.exports.call.is_some()
    }

    /// Runs the hook that takes `input`. Calling one that is not exported is a fault.
    ///
    /// Dropping the future stops the guest.
    pub async fn invoke(
        &self,
        invocation: Invocation<'_>,
        input: Input<'_>,
    ) -> Report<Outcome<Change>> {
        let hook = input.hook();
        let entry = |input_bytes| Entry {
            function: self.exports.hooks.get(&hook),
            hook: Some(hook),
            input_bytes,
            limits: self.limits,
            access: None,
        };
        let scope = wit::Scope::from(&invocation);
        match input {
            Input::UserMessage(text)
            | Input::Compaction(text)
            | Input::Completion(text)
            | Input::Error(text) => {
                self.hook::<_, wit::TextOutcome>(entry(text.len()), invocation, (scope, text)).await
            }
            Input::StageEnter(regions)
            | Input::BeforeInference(regions)
            | Input::StageExit(regions) => {
                let entry = entry(regions.iter().map(|region| region.text.len()).sum());
                let regions: Vec<wit::Region> = regions.iter().map(Into::into).collect();
                self.hook::<_, wit::RegionsOutcome>(entry, invocation, (scope, regions)).await
            }
            Input::AfterInference { text, tool_names, tokens_used, metadata } => {
                let reply = bindings::Reply {
                    text: text.into(),
                    tool_names: tool_names.into(),
                    tokens_used,
                    metadata: metadata.into(),
                };
                self.hook::<_, wit::TextOutcome>(entry(text.len()), invocation, (scope, reply))
                    .await
            }
            Input::ToolCall(call) => {
                let call = wit::ToolCall::from(&call);
                self.hook::<_, wit::CallOutcome>(entry(call.bytes()), invocation, (scope, call))
                    .await
            }
            Input::ToolResult { call, text, failed, metadata } => {
                let call = wit::ToolCall::from(&call);
                let entry = entry(call.bytes() + text.len());
                let result =
                    bindings::ToolResult { text: text.into(), failed, metadata: metadata.into() };
                self.hook::<_, wit::TextOutcome>(entry, invocation, (scope, call, result)).await
            }
            Input::DoomLoop { call, repeats } => {
                let call = wit::ToolCall::from(&call);
                self.hook::<_, wit::TextOutcome>(
                    entry(call.bytes()),
                    invocation,
                    (scope, call, repeats),
                )
                .await
            }
        }
    }

    /// Asks what tools it has.
    pub async fn describe(&self) -> Report<Vec<Definition>> {
        let entry = Entry {
            function: self.exports.describe.as_ref(),
            hook: None,
            input_bytes: 0,
            limits: self.limits,
            access: None,
        };
        let scope = Scope::default();
        let report = self.call(entry, Invocation::new(&scope, State::default()), ()).await;
        report.and_then(|tools: Vec<bindings::Definition>| {
            let parse = |tool: bindings::Definition| match serde_json::from_str(&tool.input_schema)
            {
                Ok(schema) => Ok(Definition::new(tool.name, tool.description, schema)),
                Err(error) => Err(Fault::malformed(format!(
                    "the schema of {:?} is not JSON: {error}",
                    tool.name
                ))),
            };
            tools.into_iter().map(parse).collect()
        })
    }

    /// Runs its tool `name`. The inner error is the tool's own.
    pub async fn call_tool(
        &self,
        invocation: Invocation<'_>,
        name: &str,
        arguments: &str,
        limits: ToolLimits,
        access: Access,
    ) -> Report<Result<String, String>> {
        let entry = Entry {
            function: self.exports.call.as_ref(),
            hook: None,
            input_bytes: arguments.len(),
            limits: self.limits.for_tool(limits),
            access: Some(access),
        };
        let _turn = self.shared.tool_slots.acquire().await;
        let scope = wit::Scope::from(&invocation);
        self.call(entry, invocation, (scope, name, arguments)).await
    }

    async fn hook<Params, Answer>(
        &self,
        entry: Entry<'_>,
        invocation: Invocation<'_>,
        params: Params,
    ) -> Report<Outcome<Change>>
    where
        Params: ComponentNamedList + Lower,
        Answer: Lift + Into<Outcome<Change>> + 'static,
    {
        self.call(entry, invocation, params).await.and_then(|answer: Answer| Ok(answer.into()))
    }

    async fn call<Params, Answer>(
        &self,
        entry: Entry<'_>,
        invocation: Invocation<'_>,
        params: Params,
    ) -> Report<Answer>
    where
        Params: ComponentNamedList + Lower,
        Answer: Lift + 'static,
    {
        // Declared before the store, so that the slot is free by the time the next caller gets it.
        let _slot = self.shared.slots.acquire().await;
        let _ticking = self.shared.ticker.keep_ticking();
        let limits = entry.limits;
        let deadline = Deadline::after(millis(limits.timeout_ms));
        let fuel = limits.fuel_for(entry.input_bytes);
        let state_before = invocation.state.clone();
        let mut guest = Guest::new(entry.hook, self.config.clone(), limits, invocation);
        guest.access = entry.access;
        let mut store = self.store(guest, deadline.clone());

        let run = async {
            let function = entry
                .function
                .ok_or_else(|| Fault::Trap { cause: "it has no such export".into() })?;
            store.set_fuel(fuel)?;
            let instance = self.linked.instantiate_async(&mut store).await?;
            let function = instance.get_typed_func::<Params, (Answer,)>(&mut store, function)?;
            function.call_async(&mut store, params).await
        };
        let answer = match deadline.bound(run).await {
            Some(Err(error)) => Err(classify(&error, &limits, fuel)),
            Some(Ok((answer,))) => Ok(answer),
            None => Err(timeout(&limits)),
        };

        let fuel_limit = fuel;
        let fuel = match &answer {
            Ok(_) => store.get_fuel().ok().map(|left| fuel - left),
            Err(Fault::OutOfFuel { limit }) => Some(*limit),
            Err(_) => None,
        };
        let guest = store.into_data();
        let returned = answer.is_ok();
        Report {
            answer,
            state: if returned { guest.state } else { state_before },
            notes: if returned { guest.notes } else { Vec::new() },
            require_approval: guest.require_approval,
            untrusted: guest.untrusted,
            logs: guest.log.take(),
            fuel,
            fuel_limit,
            memory_bytes: guest.limiter.memory_bytes as u64,
            elapsed: deadline.started.elapsed(),
        }
    }

    fn store(&self, guest: Guest, mut deadline: Deadline) -> Store<Guest> {
        let timeout = timeout(&guest.limits);
        let mut store = Store::new(self.linked.engine(), guest);
        store.limiter(|guest| &mut guest.limiter);
        store.set_hostcall_fuel(kib(self.limits.output_kib));
        store.set_max_component_handles(self.limits.handles.get() as usize);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            deadline.at_tick().ok_or_else(|| timeout.clone().into())
        });
        store
    }
}

fn timeout(limits: &Limits) -> Fault {
    Fault::Timeout { limit_ms: limits.timeout_ms.get().into() }
}

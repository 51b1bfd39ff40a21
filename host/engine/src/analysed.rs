//! A call that fits its schema, with its effects worked out. Only such a call is shown to hooks.

use serde::Serialize;
use tenter_core::{Arguments, Effect, Fault, ToolCall};
use tenter_sandbox::{Change, Input};

use crate::chain::{Subject, text_of};
use crate::plugin::Plugin;
use crate::proposal::parse_object;
use crate::{Engine, Grant};

/// Where a call stands in its reply.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl Place {
    pub(crate) const ALONE: Self = Self { index: 0, count: 1 };
}

#[derive(Debug, Clone)]
pub(crate) struct Analysed {
    pub(crate) call: ToolCall,
    /// What hooks are shown: one `unknown` if the tool does not declare its effects.
    pub(crate) effects: Vec<Effect>,
    pub(crate) declared: bool,
    place: Place,
    metadata: String,
}

impl Engine {
    /// The error is worded for the model.
    pub(crate) fn analyse(&self, call: &ToolCall, place: Place) -> Result<Analysed, String> {
        let registered = self.tool(&call.name)?;
        registered
            .schema
            .check(&call.arguments)
            .map_err(|why| format!("the arguments do not fit `{}`: {why}", call.name))?;
        let effects =
            registered.tool.effects(call, self.workspace()).map_err(|error| error.to_string())?;
        Ok(Analysed::new(call, effects, place, registered.tool.added_text(call)))
    }

    /// For a call that hooks are shown whether or not it could run. If it could not, it has no effects.
    pub(crate) fn analyse_or_bare(&self, call: &ToolCall, place: Place) -> Analysed {
        self.analyse(call, place)
            .unwrap_or_else(|_| Analysed::new(call, Some(Vec::new()), place, None))
    }
}

#[derive(Serialize)]
struct Metadata<'a> {
    spans: Vec<Option<Spans>>,
    index: usize,
    count: usize,
    added_text: Option<&'a str>,
}

/// Where each word of a command is.
type Spans = Vec<Option<[usize; 2]>>;

fn spans(effect: &Effect) -> Option<Spans> {
    let Effect::Execute(command) = effect else { return None };
    Some(
        command.spans.iter().map(|span| span.as_ref().map(|span| [span.start, span.end])).collect(),
    )
}

impl Analysed {
    fn new(
        call: &ToolCall,
        effects: Option<Vec<Effect>>,
        place: Place,
        added: Option<&str>,
    ) -> Self {
        let declared = effects.is_some();
        let effects = effects.unwrap_or_else(|| vec![Effect::undeclared(&call.name)]);
        let (spans, Place { index, count }) = (effects.iter().map(spans).collect(), place);
        let metadata = serde_json::to_string(&Metadata { spans, index, count, added_text: added })
            .unwrap_or_default();
        Self { call: call.clone(), effects, declared, place, metadata }
    }

    /// The same call, with its effects as they are now.
    pub(crate) fn again(&self, engine: &Engine) -> Result<Self, String> {
        engine.analyse(&self.call, self.place)
    }

    pub(crate) fn for_hook(&self) -> tenter_sandbox::Subject<'_> {
        tenter_sandbox::Subject::new(&self.call, &self.effects, &self.metadata)
    }

    /// The same call with other arguments. Its id and tool cannot change.
    pub(crate) fn with(&self, arguments: Arguments, engine: &Engine) -> Result<Self, String> {
        engine.analyse(&ToolCall::new(&self.call.id, &self.call.name, arguments), self.place)
    }

    /// Guarantee 2: unless `plugin` may redirect, each effect lies within one of the call it was `given`.
    pub(crate) fn check_narrows(&self, given: &Self, plugin: &Plugin) -> Result<(), Fault> {
        let wider =
            self.effects.iter().find(|new| !given.effects.iter().any(|old| new.lies_within(old)));
        match wider {
            Some(effect) if !plugin.may(Grant::Redirect) => {
                Err(Fault::Widened { effect: effect.to_string() })
            }
            _ => Ok(()),
        }
    }
}

impl Subject for Analysed {
    fn input(&self) -> Input<'_> {
        Input::ToolCall(self.for_hook())
    }

    fn changed(
        &self,
        change: Change,
        plugin: &Plugin,
        engine: &Engine,
    ) -> Result<Option<Self>, Fault> {
        let arguments = parse_object(&text_of(change)?).map_err(Fault::malformed)?;
        if arguments == self.call.arguments {
            return Ok(None);
        }
        let rewritten = self.with(arguments, engine).map_err(Fault::malformed)?;
        rewritten.check_narrows(self, plugin)?;
        Ok(Some(rewritten))
    }

    fn tool(&self) -> Option<&str> {
        Some(&self.call.name)
    }

    fn arguments(&self) -> Option<Arguments> {
        Some(self.call.arguments.clone())
    }
}

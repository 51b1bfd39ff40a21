//! The tools of an engine, some of which can change while it runs.

use std::sync::{Arc, PoisonError, RwLock};

use async_trait::async_trait;
use tenter_core::{Definition, closest};

use crate::plugin::is_name;
use crate::schema::Schema;
use crate::{Engine, Error, Tool};

/// Providers refuse a longer tool name.
const MAX_NAME: usize = 64;

/// Something with a list of tools that can change, such as an MCP server.
///
/// Its definitions count as untrusted content.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// What its tools' names start with, before `__`.
    fn name(&self) -> &str;

    /// Its tools as they are now, under their full names.
    async fn list(&self) -> Result<Vec<Box<dyn Tool>>, String>;

    /// Whether they may have changed since then.
    fn has_changed(&self) -> bool;
}

/// Who wrote a tool's definition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    Host,
    Plugin(usize),
    Source(usize),
}

pub(crate) struct Registered {
    pub(crate) definition: Definition,
    pub(crate) schema: Schema,
    pub(crate) tool: Box<dyn Tool>,
    pub(crate) author: Author,
}

#[derive(Default)]
pub(crate) struct Registry(RwLock<Arc<[Arc<Registered>]>>);

impl Registry {
    pub(crate) fn all(&self) -> Arc<[Arc<Registered>]> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Puts `tools` in place of all that `author` had.
    pub(crate) fn replace(&self, author: Author, tools: Vec<Box<dyn Tool>>) -> Result<(), Error> {
        let mut current = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut all: Vec<_> =
            current.iter().filter(|known| known.author != author).cloned().collect();
        for tool in tools {
            let definition = tool.definition();
            let unusable = |problem: String| Error::Tool { name: definition.name.clone(), problem };
            if !is_name(&definition.name) || definition.name.len() > MAX_NAME {
                return Err(unusable(format!(
                    "needs a name of up to {MAX_NAME} letters, digits, `-` and `_`"
                )));
            }
            if all.iter().any(|other| other.definition.name == definition.name) {
                return Err(unusable("has the name of another tool".into()));
            }
            let schema = match author {
                Author::Host => Schema::compile(&definition.input_schema),
                Author::Plugin(_) => Schema::compile_bounded(&definition.input_schema),
                // A server checks its own arguments, so a schema that is too intricate to check here costs nothing.
                Author::Source(_) => {
                    Schema::compile_bounded(&definition.input_schema).or(Ok(Schema::ANY))
                }
            };
            let schema =
                schema.map_err(|why| unusable(format!("has an unusable schema: {why}")))?;
            all.push(Arc::new(Registered { definition, schema, tool, author }));
        }
        *current = all.into();
        Ok(())
    }
}

impl Engine {
    /// The names of all tools. [`Run::offer`](crate::Run::offer) gives their definitions.
    pub fn tool_names(&self) -> Vec<String> {
        self.inner.tools.all().iter().map(|tool| tool.definition.name.clone()).collect()
    }

    /// Whether a config may name the tool: it exists, or is of an `[[mcp]]` server that has not been started.
    #[doc(hidden)]
    pub fn may_have_tool(&self, name: &str) -> bool {
        let is_unstarted = |server: &String| {
            name.strip_prefix(&**server).is_some_and(|rest| rest.starts_with("__"))
        };
        self.tool(name).is_ok() || self.inner.unstarted.iter().any(is_unstarted)
    }

    /// Asks each [`ToolSource`] that has changed for its tools again, and says whether they differ.
    ///
    /// One that cannot answer keeps the tools that it had, whose calls then fail. One whose new tools
    /// cannot be used loses them all.
    pub async fn refresh_tools(&self) -> Result<bool, Error> {
        let mut changed = false;
        for (index, source) in
            self.inner.sources.iter().enumerate().filter(|(_, source)| source.has_changed())
        {
            let Ok(tools) = source.list().await else { continue };
            let before = self.inner.tools.all();
            let before = before
                .iter()
                .filter(|tool| tool.author == Author::Source(index))
                .map(|tool| tool.definition.clone());
            changed |= before.ne(tools.iter().map(|tool| tool.definition()));
            if let Err(error) = self.adopt(index, tools) {
                self.inner.tools.replace(Author::Source(index), Vec::new())?;
                return Err(error);
            }
        }
        Ok(changed)
    }

    pub(crate) fn adopt(&self, source: usize, tools: Vec<Box<dyn Tool>>) -> Result<(), Error> {
        if let Some(lock) = &self.inner.lock {
            let definitions: Vec<Definition> = tools.iter().map(|tool| tool.definition()).collect();
            lock.check_tools(&self.inner.config, self.inner.sources[source].name(), &definitions)?;
        }
        self.inner.tools.replace(Author::Source(source), tools)
    }

    /// The error is worded for the model.
    pub(crate) fn tool(&self, name: &str) -> Result<Arc<Registered>, String> {
        let all = self.inner.tools.all();
        all.iter().find(|tool| tool.definition.name == name).cloned().ok_or_else(|| {
            let names = || all.iter().map(|tool| &*tool.definition.name);
            let near = names()
                .find(|full| full.split_once("__").is_some_and(|(_, own)| own == name))
                .or_else(|| closest(name, names()));
            format!(
                "there is no tool named {name:?}{}",
                near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
            )
        })
    }
}

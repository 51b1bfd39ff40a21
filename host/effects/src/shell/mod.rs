//! The effects of a bash command line, from its parse tree.
//!
//! The analysis errs one way: what it does not follow becomes [`Effect::Unknown`], and the commands
//! that it can still see inside are listed too, so that a deny rule finds them.

mod command;
mod folders;
mod programs;
mod redirect;
mod source;
#[cfg(test)]
mod tests;
mod walk;
mod word;

use std::panic::{AssertUnwindSafe, catch_unwind};

use tenter_core::Effect;

use crate::{EffectError, Workspace};
use folders::Folders;

/// Linux refuses a longer argument, so `bash -c` could not be given it.
const MAX_BYTES: usize = 128 * 1024 - 1;
/// Scripts within scripts: substitutions and `sh -c`.
const MAX_DEPTH: usize = 8;
const MAX_EFFECTS: usize = 2000;

/// What `command` does when bash runs it in the workspace, in the order that it is written.
pub fn shell_effects(command: &str, workspace: &Workspace) -> Result<Vec<Effect>, EffectError> {
    if command.len() > MAX_BYTES {
        return Err(EffectError::TooLong { limit: MAX_BYTES });
    }
    if command.contains('\0') {
        return Err(EffectError::Nul);
    }
    let mut analysis =
        Analysis { workspace, line: command, effects: Vec::new(), depth: 0, relinked_by: None };
    let start = Folders::only(workspace.root().to_owned());
    // The parser unwraps in places, such as on a descriptor number that overflows.
    catch_unwind(AssertUnwindSafe(|| analysis.script(command, Some(0), &start)))
        .unwrap_or(Err(EffectError::TooComplex))?;
    Ok(analysis.effects)
}

type Walked<T = ()> = Result<T, EffectError>;

/// The effects found so far. Each file of this module adds the methods for one part of the grammar.
struct Analysis<'a> {
    workspace: &'a Workspace,
    /// The whole command line, which spans point into.
    line: &'a str,
    effects: Vec<Effect>,
    depth: usize,
    /// An earlier program that may have changed where paths lead.
    relinked_by: Option<String>,
}

impl Analysis<'_> {
    fn add(&mut self, effect: Effect) -> Walked {
        if self.effects.len() >= MAX_EFFECTS {
            return Err(EffectError::TooComplex);
        }
        if !self.effects.contains(&effect) {
            self.effects.push(effect);
        }
        Ok(())
    }

    /// Records that `text` cannot be followed. The text is quoted whole, so that a hook which
    /// rewrites it makes a new `unknown`.
    fn unknown(&mut self, text: &str, why: &str) -> Walked {
        self.add(Effect::unknown(format!("`{text}` {why}")))
    }
}

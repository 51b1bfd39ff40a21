//! `read_file`, `write_file` and `edit_file`.

use std::io::{self, Read};

use tenter_engine::{
    Approved, Context, Definition, Effect, EffectError, Output, Tool, ToolCall, Workspace,
    async_trait,
};

use crate::open::{Spot, off_thread, path_effects};
use crate::{OUTPUT_BYTES, definition};

const MAX_EDIT_BYTES: usize = 16 << 20;

pub(crate) struct ReadFile;

#[async_trait]
impl Tool for ReadFile {
    fn definition(&self) -> Definition {
        definition("read_file", "Read a text file", &["path"])
    }

    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        path_effects(call, workspace, &[Effect::Read])
    }

    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output {
        off_thread(approved, context.workspace(), |_, spot| as_text(read_past(spot, OUTPUT_BYTES)?))
            .await
    }
}

pub(crate) struct WriteFile;

#[async_trait]
impl Tool for WriteFile {
    fn definition(&self) -> Definition {
        definition("write_file", "Create or replace a file", &["path", "content"])
    }

    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        path_effects(call, workspace, &[Effect::Write])
    }

    fn added_text<'a>(&self, call: &'a ToolCall) -> Option<&'a str> {
        call.text("content")
    }

    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output {
        off_thread(approved, context.workspace(), |call, spot| {
            let content = call.text("content").unwrap_or_default();
            spot.write(content.as_bytes())?;
            Ok(Output::ok(format!("Wrote {} bytes.", content.len())))
        })
        .await
    }
}

pub(crate) struct EditFile;

#[async_trait]
impl Tool for EditFile {
    fn definition(&self) -> Definition {
        definition(
            "edit_file",
            "Replace the one occurrence of `old` in a file with `new`",
            &["path", "old", "new"],
        )
    }

    /// Whether an edit succeeds tells the model what the file holds, so it is a read too.
    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        path_effects(call, workspace, &[Effect::Read, Effect::Write])
    }

    fn added_text<'a>(&self, call: &'a ToolCall) -> Option<&'a str> {
        call.text("new")
    }

    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output {
        off_thread(approved, context.workspace(), |call, spot| {
            let bytes = read_past(spot, MAX_EDIT_BYTES)?;
            if bytes.len() > MAX_EDIT_BYTES {
                return Err(io::Error::other("it is over 16 MiB, too large to edit"));
            }
            let text =
                String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))?;
            let [old, new] = ["old", "new"].map(|key| call.text(key).unwrap_or_default());
            spot.write(edited(&text, old, new).map_err(io::Error::other)?.as_bytes())?;
            Ok(Output::ok("Edited."))
        })
        .await
    }
}

/// What the file that a `write_file` or `edit_file` call names holds now, and would hold after it.
///
/// This is for the person who is asked, and is not judged by the gate. `None` for any other call.
#[doc(hidden)]
pub fn preview(call: &ToolCall, workspace: &Workspace) -> Option<(String, String)> {
    let path = workspace.resolve(call.text("path")?).ok()?;
    let bytes = read_past(&Spot { root: workspace.root(), path: &path.resolved }, MAX_EDIT_BYTES);
    let before = String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
    let after = match &*call.name {
        "write_file" => call.text("content")?.to_owned(),
        "edit_file" => edited(&before, call.text("old")?, call.text("new")?).ok()?,
        _ => return None,
    };
    Some((before, after))
}

/// Reads a file, or one byte more than `limit` of it.
pub(crate) fn read_past(spot: &Spot<'_>, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    spot.open()?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The start of a file or page as text, with a note if there was more.
pub(crate) fn as_text(mut bytes: Vec<u8>) -> io::Result<Output> {
    const MORE: &str = "\n[… the rest is left out …]";
    if bytes.contains(&0) {
        return Err(io::Error::other("it is binary, or text that is not UTF-8"));
    }
    let cut = bytes.len() > OUTPUT_BYTES;
    if cut {
        bytes.truncate(OUTPUT_BYTES - 2 * MORE.len());
        bytes.extend(MORE.bytes());
    }
    let mut output = Output::ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
    output.cut = cut;
    Ok(output)
}

fn edited(text: &str, old: &str, new: &str) -> Result<String, &'static str> {
    // Models write `\n` whatever the file has.
    let crlf = text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
    let [old, new] = [old, new].map(|part| {
        if crlf { part.replace("\r\n", "\n").replace('\n', "\r\n") } else { part.to_owned() }
    });
    match (text.find(&old), text.rfind(&old)) {
        _ if old.is_empty() => Err("`old` is empty; use `write_file` to replace a whole file"),
        (None, _) => Err("`old` does not occur in it"),
        (first, last) if first != last => {
            Err("`old` occurs more than once in it; include more of the text around it")
        }
        _ => Ok(text.replacen(&old, &new, 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_needs_one_match_and_keeps_the_files_line_ends() {
        for (text, old, new, want) in [
            ("a b c", "b", "x", Some("a x c")),
            ("\u{feff}a\r\nb\r\n", "a\nb", "x\ny", Some("\u{feff}x\r\ny\r\n")),
            ("a\r\nb\n", "b\n", "x\n", Some("a\r\nx\n")),
            ("aaa", "aa", "x", None),
            ("a", "b", "x", None),
            ("", "", "x", None),
        ] {
            assert_eq!(edited(text, old, new).ok().as_deref(), want, "{text:?}");
        }
    }
}

//! `list_files` and `search`, which leave out whatever could not be read unasked.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ignore::{DirEntry, WalkBuilder};
use regex::{Regex, RegexBuilder};
use tenter_engine::{
    Approved, Context, Definition, Effect, EffectError, Output, Tool, ToolCall, Workspace,
    async_trait,
};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::files::read_past;
use crate::open::{Spot, approved_path, path_effects};
use crate::{OUTPUT_BYTES, definition};

/// A larger file is data or a build product, and is not searched.
const MAX_SEARCHED_BYTES: usize = 8 << 20;
const MAX_LINE_BYTES: usize = 400;
/// One match cannot be interrupted, and its time grows with the product of these two.
const MAX_SEARCHED_LINE_BYTES: usize = 64 << 10;
const MAX_PATTERN_BYTES: usize = 2 << 20;
const SEARCH_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct ListFiles;

#[async_trait]
impl Tool for ListFiles {
    fn definition(&self) -> Definition {
        definition(
            "list_files",
            "List the files under a folder, but for those that git ignores",
            &["path?"],
        )
    }

    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        path_effects(call, workspace, &[Effect::Read])
    }

    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output {
        let list = async {
            let mut files = files_under(&approved)?;
            let mut listing = Listing::default();
            while let Some(file) = files.recv().await.filter(|_| !listing.is_full()) {
                if context.may_list(&as_written(&approved, &file)?) {
                    let _ = writeln!(
                        listing.text,
                        "{}",
                        shown(file.path(), context.workspace().root()).display()
                    );
                } else {
                    listing.left_out += 1;
                }
            }
            io::Result::Ok(listing.finish("No files."))
        };
        list.await.unwrap_or_else(|error| Output::error(error.to_string()))
    }
}

pub(crate) struct Search;

#[async_trait]
impl Tool for Search {
    fn definition(&self) -> Definition {
        definition(
            "search",
            "Find the lines that match a regular expression, in a file or under a folder",
            &["pattern", "path?"],
        )
    }

    fn effects(
        &self,
        call: &ToolCall,
        workspace: &Workspace,
    ) -> Result<Option<Vec<Effect>>, EffectError> {
        path_effects(call, workspace, &[Effect::Read])
    }

    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output {
        let search = async {
            let deadline = Instant::now() + SEARCH_TIMEOUT;
            let pattern = RegexBuilder::new(approved.call().text("pattern").unwrap_or_default())
                .size_limit(MAX_PATTERN_BYTES)
                .build()
                .map_err(io::Error::other)?;
            let mut files = files_under(&approved)?;
            let mut listing = Listing::default();
            while let Some(file) = files.recv().await.filter(|_| !listing.is_full()) {
                if file.path_is_symlink() {
                    continue;
                }
                if !context.may_read(&as_written(&approved, &file)?) {
                    listing.left_out += 1;
                    continue;
                }
                let (pattern, root) = (pattern.clone(), context.workspace().root().to_owned());
                listing.text +=
                    &spawn_blocking(move || matching_lines(&pattern, &root, file.path(), deadline))
                        .await?;
                if Instant::now() > deadline {
                    return Err(io::Error::other(
                        "the search took too long; use a simpler pattern or a narrower path",
                    ));
                }
            }
            io::Result::Ok(listing.finish("No matches."))
        };
        search.await.unwrap_or_else(|error| Output::error(error.to_string()))
    }
}

/// Walks the approved path on a thread of its own, in name order, until the receiver is dropped.
fn files_under(approved: &Approved) -> io::Result<mpsc::Receiver<DirEntry>> {
    let top = approved_path(approved)?;
    top.resolved
        .symlink_metadata()
        .map_err(|error| io::Error::other(format!("{}: {error}", top.shown)))?;
    let walk = WalkBuilder::new(&top.resolved)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp)
        .build();
    let (sender, receiver) = mpsc::channel(64);
    spawn_blocking(move || {
        let entries = walk.flatten().take_while(|_| !sender.is_closed());
        for file in entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir())) {
            let _ = sender.blocking_send(file);
        }
    });
    Ok(receiver)
}

/// A file by way of the path that the call named, since rules also match that spelling.
fn as_written(approved: &Approved, file: &DirEntry) -> io::Result<PathBuf> {
    let top = approved_path(approved)?;
    let below = file.path().strip_prefix(&top.resolved).map_err(io::Error::other)?;
    // After a symlink, `..` makes the tidied spelling lead somewhere else.
    let leads_there = top.written.canonicalize().is_ok_and(|path| path == top.resolved);
    Ok(if leads_there { &top.written } else { &top.resolved }.iter().chain(below).collect())
}

fn shown(path: &Path, root: &Path) -> PathBuf {
    path.strip_prefix(root).unwrap_or(path).to_owned()
}

/// Nothing for a file that is binary, too large or unreadable.
fn matching_lines(pattern: &Regex, root: &Path, path: &Path, deadline: Instant) -> String {
    let bytes = read_past(&Spot { root, path }, MAX_SEARCHED_BYTES).unwrap_or_default();
    let mut found = String::new();
    if bytes.len() > MAX_SEARCHED_BYTES || bytes.contains(&0) {
        return found;
    }
    let text = String::from_utf8_lossy(&bytes);
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        if found.len() >= OUTPUT_BYTES || Instant::now() > deadline {
            break;
        }
        if pattern.is_match(&line[..line.floor_char_boundary(MAX_SEARCHED_LINE_BYTES)]) {
            let start = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
            let more = if start.len() < line.len() { "…" } else { "" };
            let _ = writeln!(found, "{}:{number}:{start}{more}", shown(path, root).display());
        }
    }
    found
}

#[derive(Default)]
struct Listing {
    text: String,
    left_out: usize,
}

impl Listing {
    fn is_full(&self) -> bool {
        self.text.len() >= OUTPUT_BYTES
    }

    fn finish(self, if_empty: &str) -> Output {
        let cut = self.is_full();
        let mut output =
            Output::ok(if self.text.is_empty() { format!("{if_empty}\n") } else { self.text });
        if self.left_out > 0 {
            let _ = writeln!(output.text, "[files left out by the rules: {}]", self.left_out);
        }
        if cut {
            output.text += "[… stopped here; name a narrower path …]\n";
        }
        output.cut = cut;
        output
    }
}

//! `git`, as far as its reading subcommands can be turned to other ends.

use tenter_core::Sweep;

use super::search::following;
use super::{Access, Act, each};
use crate::shell::word::Word;

/// They write the work tree from what a repository holds, which may be a symlink.
const RELINKING: &str = "checkout switch restore reset stash pull merge rebase cherry-pick revert apply am clone worktree submodule mv";

const READING: &str = "status diff log show blame grep ls-files add";

pub(super) fn acts(arguments: &[Word]) -> Vec<Act<'_>> {
    let words = || arguments.iter().filter(|word| word.known).map(|word| word.text.as_str());
    // Git takes any unambiguous start of an option's name.
    let is = |word: &str, option: &str| {
        word.split('=').next().is_some_and(|name| name.len() > 3 && option.starts_with(name))
    };
    let has = |option: &str| words().any(|word| is(word, option));
    let values = ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"];
    let is_subcommand = |index: &usize| {
        !arguments[*index].text.starts_with('-')
            && arguments[..*index].last().is_none_or(|before| !values.contains(&&*before.text))
    };
    let place = (0..arguments.len()).find(is_subcommand).unwrap_or(arguments.len());
    let subcommand = arguments.get(place).map_or("", |word| &word.text);
    let operands = || words().skip(place + 1).filter(|word| !word.starts_with('-'));

    let mut acts = vec![if READING.split(' ').any(|known| known == subcommand) {
        Act::OpaqueReader
    } else {
        Act::Opaque
    }];
    let configures = |word: &Word| {
        word.text == "-c"
            || word.text.starts_with("--config-env")
            || word.text.starts_with("--exec-path")
    };
    let pages = subcommand == "grep"
        && (has("--open-files-in-pager")
            || words().any(|word| {
                word.starts_with('-') && !word.starts_with("--") && word.contains('O')
            }));
    if pages
        || arguments[..place].iter().any(configures)
        || has("--upload-pack")
        || has("--receive-pack")
    {
        acts.push(Act::Unknown("has an option that can make git run any program".into()));
    }
    for (word, next) in
        words().zip(words().skip(1).chain([""])).filter(|(word, _)| is(word, "--output"))
    {
        acts.extend(each([word.split_once('=').map_or(next, |(_, path)| path)], &Access::Write));
    }
    // Handed a path outside the repository, `git diff` compares any two paths.
    let leaves = |path: &str| path.starts_with('/') || path.split('/').any(|part| part == "..");
    if subcommand == "diff" && (has("--no-index") || operands().any(leaves)) {
        acts.extend(each(operands(), &Access::ReadTree(following())));
    } else if subcommand == "diff" {
        acts.push(Act::OutsideRepository(operands().collect()));
    }
    // What is added can then be shown.
    if subcommand == "add" {
        let mut sweep = Sweep::default();
        sweep.except_folders = vec![".git".into()];
        sweep.skips_git_ignored = !has("--force")
            && !words()
                .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('f'));
        let paths =
            operands().map(|path| if path.contains(['*', '?', '[', ':']) { "." } else { path });
        acts.extend(each(
            paths.chain(operands().next().is_none().then_some(".")),
            &Access::ReadTree(sweep),
        ));
    }
    if subcommand == "grep" && (has("--no-index") || has("--untracked")) {
        acts.extend(each(["."], &Access::ReadTree(Default::default())));
    }
    if subcommand == "blame" && has("--contents") {
        acts.push(Act::Unknown("has the option `--contents`, which is not followed".into()));
    }
    if RELINKING.split(' ').any(|known| known == subcommand) {
        acts.push(Act::Relinks);
    }
    acts
}

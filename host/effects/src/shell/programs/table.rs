//! What is known of programs. To teach the gate another, add a row.
//!
//! A row lists every option that takes a value or touches a file. Any other option is taken for a
//! plain flag, unless the row has a [`Role::Flag`] list: then it is not followed.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::options::Role::{self, *};

pub(super) struct Program {
    pub(super) operands: Operands,
    pub(super) options: &'static [(Role, &'static str)],
}

/// What the words that are not options mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operands {
    /// None is a path.
    Text,
    /// The same, after a format.
    Formatted,
    /// The same, as an expression.
    Tested,
    /// Each is read, and so is all that lies in a folder.
    Compared,
    /// Each is read.
    Read,
    /// The first is read, and a second is written.
    ReadThenWritten,
    /// Only names and sizes are looked at.
    Listed,
    /// The same, and with none the current folder's.
    ListedHere,
    Written,
    Removed,
    /// A mode or an owner, then what is changed.
    ModeThenWritten,
    Copied,
    Moved,
    Linked,
    /// A pattern, then what is read.
    Searched,
    /// The same, always recursive, and leaving out hidden and ignored files.
    Ripgrep,
    /// A filter, then what is read.
    Filtered,
    Sed,
    Awk,
    Find,
    Git,
    /// `if=FILE` and `of=FILE`
    Dd,
    Urls,
    /// The same, with redirects followed.
    Downloaded,
    /// A command, after this many other words.
    Wrapped(usize),
    /// A duration and a command. It needs no rule.
    Timed,
    /// Assignments, then a command.
    Environment,
    /// A command that gets further words from its input.
    Fed,
    /// It runs a command in a way that is not followed.
    Unfollowed,
    Shell,
    /// Its words are a script for the shell that runs it.
    Evaluated,
    /// It changes the variables, options or folder of the shell that runs it.
    AltersShell,
    /// It can put a symlink anywhere.
    Unpacked,
}

type Row = (&'static str, Operands, &'static [(Role, &'static str)]);

#[rustfmt::skip]
const TABLE: &[Row] = &[
    ("echo true false : pwd sleep seq basename dirname tr uname whoami id which type yes expr nproc", Operands::Text, &[]),
    // These options name a variable, whose subscript bash evaluates as code.
    ("printf", Operands::Formatted, &[(Unknown, "-v")]),
    ("wait", Operands::Text, &[(Unknown, "-p")]),
    ("date", Operands::Text, &[(Value, "-d --date -s --set"), (Reads, "-f --file -r --reference")]),

    ("cat rev", Operands::Read, &[]),
    ("head tail", Operands::Read, &[(Value, "-n --lines -c --bytes -s --sleep-interval --pid")]),
    ("wc", Operands::Read, &[(Unknown, "--files0-from")]),
    ("tac", Operands::Read, &[(Value, "-s --separator")]),
    ("nl", Operands::Read, &[(Value, "-b -d -f -h -i -l -n -s -v -w")]),
    ("cut", Operands::Read, &[(Value, "-b --bytes -c --characters -d --delimiter -f --fields")]),
    ("paste", Operands::Read, &[(Value, "-d --delimiters")]),
    ("comm cmp od hexdump fold fmt expand base64 base32", Operands::Read, &[]),
    ("md5sum sha1sum sha256sum sha512sum b2sum cksum", Operands::Read, &[(Unknown, "-c --check")]),
    ("file", Operands::Read, &[(Unknown, "-f --files-from -C --compile -m --magic-file")]),
    ("sort", Operands::Read, &[
        (Value, "-k --key -t --field-separator -S --buffer-size"), (Reads, "--random-source"),
        (Writes, "-o --output -T --temporary-directory"), (Unknown, "--compress-program --files0-from"),
    ]),
    ("diff", Operands::Compared, &[
        (Value, "-U -C -I -F -L --label -W --width -D -S -x --exclude"), (Follows, "-r --recursive"),
        (Reads, "-X --exclude-from"), (Unknown, "--from-file --to-file -l --paginate"),
    ]),
    ("uniq", Operands::ReadThenWritten, &[(Value, "-f --skip-fields -s --skip-chars -w --check-chars")]),
    ("jq", Operands::Filtered, &[
        (Value, "--indent"), (Named, "--arg --argjson"), (NamedFile, "--slurpfile --rawfile"),
        (Unknown, "-f --from-file -L --library-path --run-tests"),
    ]),

    ("ls", Operands::ListedHere, &[(Value, "-I --ignore -w --width -T")]),
    ("du", Operands::ListedHere, &[(Value, "-d --max-depth -B -t"), (Reads, "-X --exclude-from"), (Unknown, "--files0-from")]),
    ("tree", Operands::ListedHere, &[(Value, "-L -P -I"), (Unknown, "-o -R -H --fromfile --fromtabfile --gitfile --infofile")]),
    ("stat", Operands::Listed, &[(Value, "-c --format --printf")]),
    ("readlink realpath", Operands::Listed, &[]),
    ("test [", Operands::Tested, &[]),
    ("find", Operands::Find, &[]),

    ("grep egrep fgrep", Operands::Searched, &[
        (Value, "-m --max-count -A --after-context -B --before-context -C --context -D --devices -X --label \
                 --binary-files --group-separator"),
        (Pattern, "-e --regexp"), (PatternFile, "-f --file"), (Reads, "--exclude-from"),
        (Recursive, "-r --recursive"), (Follows, "-R --dereference-recursive"), (Unknown, "-d --directories"),
        (Only, "--include"), (Except, "--exclude"), (ExceptFolder, "--exclude-dir"), (Plain, "--binary"),
    ]),
    ("rg", Operands::Ripgrep, &[
        (Value, "-m --max-count -A --after-context -B --before-context -C --context -M --max-columns -j --threads \
                 -d --max-depth --maxdepth -E --encoding -r --replace -T --type-not --color --colors --sort --sortr \
                 --engine --max-filesize --context-separator --field-context-separator --field-match-separator \
                 --path-separator --regex-size-limit --dfa-size-limit --hyperlink-format --generate --type-clear"),
        (Pattern, "-e --regexp"), (PatternFile, "-f --file"), (Glob, "-g --glob"), (Follows, "-L --follow"),
        (Kind, "-t --type --type-add"), (NamesOnly, "--files"), (Plain, "--ignore --type-list"),
        (Unfiltered, "-u --unrestricted -. --hidden --no-ignore --no-ignore-vcs --no-ignore-dot --no-ignore-parent \
                      --no-ignore-global --no-ignore-exclude --glob-case-insensitive"),
        (Unknown, "--pre --pre-glob --hostname-bin --ignore-file --iglob -z --search-zip"),
    ]),
    ("sed", Operands::Sed, &[
        (Pattern, "-e --expression"), (InPlace, "-i --in-place"), (Value, "-l --line-length"),
        (Flag, "-n --quiet --silent -E -r --regexp-extended -s --separate -u --unbuffered -z --null-data --posix --sandbox"),
    ]),
    ("awk gawk mawk nawk", Operands::Awk, &[(Value, "-F -v"), (Flag, "")]),

    ("tee", Operands::Written, &[]),
    ("touch", Operands::Written, &[(Value, "-d --date -t -r --reference")]),
    ("mkdir mkfifo", Operands::Written, &[(Value, "-m --mode")]),
    ("truncate", Operands::Written, &[(Value, "-s --size -r --reference")]),
    ("rm unlink", Operands::Removed, &[(Recursive, "-r -R --recursive")]),
    ("rmdir", Operands::Removed, &[(Unknown, "-p --parents")]),
    ("chmod chown chgrp", Operands::ModeThenWritten, &[(Recursive, "-R --recursive"), (Unknown, "-L --reference")]),
    ("dd", Operands::Dd, &[]),
    ("cp", Operands::Copied, &[
        (Recursive, "-r -R --recursive -a --archive -d -P --no-dereference"), (Follows, "-L --dereference"),
        (Target, "-t --target-directory"), (NoTarget, "-T --no-target-directory"),
        (Flag, "-f --force -i -n --no-clobber -p -u --update -v --verbose -H"),
    ]),
    ("mv", Operands::Moved, &[
        (Target, "-t --target-directory"), (NoTarget, "-T --no-target-directory"),
        (Flag, "-f --force -i -n --no-clobber -u --update -v --verbose"),
    ]),
    ("ln", Operands::Linked, &[
        (Symbolic, "-s --symbolic"), (Target, "-t --target-directory"), (NoTarget, "-T --no-target-directory"),
        (Either, "-n --no-dereference"), (Flag, "-f --force -r --relative -v --verbose"),
    ]),

    ("curl", Operands::Urls, &[
        (Value, "-X --request -A --user-agent -e --referer -m --max-time --connect-timeout --retry -u --user -r --range \
                 --data-raw"),
        (Data, "-d --data --data-binary --json -H --header"), (Reads, "-T --upload-file --cacert"),
        (Writes, "-o --output -D --dump-header"), (Url, "--url"), (Format, "-w --write-out"),
        (Redirects, "-L --location"),
        (Flag, "-s --silent -S --show-error -f --fail --fail-with-body -i --include -I --head -v --verbose -G --get \
                -k --insecure -N --no-buffer -g --globoff --compressed -4 -6"),
    ]),
    ("wget", Operands::Downloaded, &[(Writes, "-O --output-document -o --output-file"), (Value, "-T --timeout -t --tries"), (Flag, "-q --quiet")]),
    ("git", Operands::Git, &[]),
    ("tar unzip rsync cpio patch 7z", Operands::Unpacked, &[]),

    ("timeout", Operands::Timed, &[
        (Value, "-k --kill-after -s --signal"), (Flag, "--preserve-status --foreground -v --verbose"),
    ]),
    ("env", Operands::Environment, &[(Value, "-u --unset"), (Flag, "-i --ignore-environment")]),
    ("sudo doas", Operands::Environment, &[(Value, "-u --user -g --group"), (Flag, "-n -E -H -S")]),
    ("nice", Operands::Wrapped(0), &[(Value, "-n --adjustment"), (Flag, "")]),
    ("ionice", Operands::Wrapped(0), &[(Value, "-c -n"), (Flag, "")]),
    ("stdbuf", Operands::Wrapped(0), &[(Value, "-i -o -e"), (Flag, "")]),
    ("nohup setsid exec builtin busybox", Operands::Wrapped(0), &[(Flag, "")]),
    ("time", Operands::Wrapped(0), &[(Value, "-f --format"), (Writes, "-o --output"), (Flag, "-p -v")]),
    ("command", Operands::Wrapped(0), &[(NamesOnly, "-v -V"), (Flag, "-p")]),
    ("taskset", Operands::Wrapped(1), &[(Flag, "-c")]),
    ("xargs", Operands::Fed, &[(Value, "-n --max-args -P --max-procs -I -L -d --delimiter -E -s"), (Reads, "-a --arg-file")]),
    ("su chroot flock watch parallel strace ltrace unshare nsenter script", Operands::Unfollowed, &[(Value, "-n -j -o -e"), (Pattern, "-c --command")]),
    ("sh bash dash zsh ksh fish", Operands::Shell, &[]),
    ("eval trap", Operands::Evaluated, &[]),
    ("cd source . export declare typeset local readonly unset set shift shopt alias hash enable read mapfile readarray \
      getopts let pushd popd jobs compgen fc break continue return", Operands::AltersShell, &[]),
];

pub(super) fn find(name: &str) -> Option<Program> {
    static ROWS: LazyLock<HashMap<&str, usize>> = LazyLock::new(|| {
        let rows = TABLE.iter().enumerate().rev();
        rows.flat_map(|(row, (names, ..))| {
            names.split_ascii_whitespace().map(move |name| (name, row))
        })
        .collect()
    });
    let (_, operands, options) = &TABLE[*ROWS.get(name)?];
    Some(Program { operands: *operands, options })
}

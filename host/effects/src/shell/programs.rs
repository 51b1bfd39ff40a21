//! What is known of particular programs and builtins.

/// How a program departs from "runs, and does whatever it does with its arguments".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Takes no word as a path.
    Prints,
    /// With `-c`, runs a script in a dialect that this analysis reads.
    Shell,
    /// Runs a command that it is given.
    Wrapper,
    /// Changes variables, options or the folder of the shell that runs it.
    AltersShell,
    /// Can put a symlink where a later command's path leads.
    Relinks,
    Other,
}

const ROLES: &[(Role, &str)] = &[
    (Role::Prints, "echo true false : pwd sleep exit"),
    (Role::Shell, "sh bash"),
    (
        Role::Wrapper,
        "env sudo doas su xargs timeout time nice ionice nohup setsid stdbuf chroot flock watch \
         parallel strace busybox unshare nsenter taskset script dash zsh ksh fish command builtin \
         exec eval source . trap jobs compgen fc",
    ),
    (
        Role::AltersShell,
        "export declare typeset local readonly unset set shopt alias hash enable read mapfile \
         readarray getopts let pushd popd",
    ),
    (Role::Relinks, "ln mv cp rsync tar unzip"),
];

/// Variables that change how a program words its output, and not what it does.
const HARMLESS_VARIABLES: &[&str] =
    &["LANG", "LC_ALL", "NO_COLOR", "RUST_BACKTRACE", "RUST_LOG", "CARGO_TERM_COLOR", "CI"];

pub(super) fn role(argv: &[String]) -> Role {
    let Some((program, arguments)) = argv.split_first() else { return Role::Other };
    let name = program.rsplit('/').next().unwrap_or(program);
    let has = |options: &[&str]| {
        arguments.iter().any(|word| options.iter().any(|option| word.starts_with(option)))
    };
    match name {
        "find" if has(&["-exec", "-ok"]) => Role::Wrapper,
        // These options name a variable, whose subscript bash evaluates as code.
        "printf" | "test" | "[" if has(&["-v"]) => Role::AltersShell,
        "wait" if has(&["-"]) => Role::AltersShell,
        _ => ROLES
            .iter()
            .find(|(_, names)| names.split(' ').any(|known| known == name))
            .map_or(Role::Other, |(role, _)| *role),
    }
}

pub(super) fn is_harmless_variable(name: &str) -> bool {
    HARMLESS_VARIABLES.contains(&name)
}

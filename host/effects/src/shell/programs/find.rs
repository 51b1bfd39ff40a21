//! `find`, whose words are an expression.

use tenter_core::Sweep;

use super::search::is_plain;
use super::{Access, Act, each};
use crate::shell::word::Word;

const TAKE_A_VALUE: &str = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname \
    -type -xtype -size -perm -user -group -uid -gid -links -inum -samefile -fstype -maxdepth -mindepth -printf -used \
    -atime -ctime -mtime -amin -cmin -mmin -anewer -cnewer -context";

pub(super) fn acts(arguments: &[Word]) -> Vec<Act<'_>> {
    let leading = arguments
        .iter()
        .take_while(|word| {
            matches!(&*word.text, "-H" | "-L" | "-P" | "--") || word.text.starts_with("-O")
        })
        .count();
    let is_path = |word: &&Word| {
        !(word.text.len() > 1 && word.text.starts_with('-') || word.text == "(" || word.text == "!")
    };
    let (starts, mut rest) =
        arguments[leading..].split_at(arguments[leading..].iter().take_while(is_path).count());
    let mut paths: Vec<&str> =
        starts.iter().filter(|word| word.known).map(|word| &*word.text).collect();
    if starts.is_empty() {
        paths.push(".");
    }

    let mut acts = each(paths.clone(), &Access::Names);
    let unknown = |why: &str| Act::Unknown(why.into());
    let (mut sweep, mut is_conjunction) = (Sweep::default(), leading == 0);
    let follows_links = rest.iter().any(|word| word.text == "-follow");
    while let [word, after @ ..] = rest {
        rest = after;
        let value = rest.first().filter(|value| value.known).map(|value| &*value.text);
        match &*word.text {
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let ends = |index: &usize| {
                    rest[*index].text == ";"
                        || rest[*index].text == "+"
                            && rest[..*index].last().is_some_and(|last| last.text == "{}")
                };
                let (command, after) =
                    rest.split_at((0..rest.len()).find(ends).unwrap_or(rest.len()));
                acts.extend([
                    Act::Runs(command),
                    unknown("runs a command on files that are known only at run time"),
                ]);
                rest = after;
            }
            "-delete" if is_conjunction && !follows_links => {
                acts.extend(each(paths.clone(), &Access::Remove(Some(sweep.clone()))))
            }
            "-delete" => {
                acts.extend(each(paths.clone(), &Access::Remove(None)));
                acts.push(unknown("deletes files that are known only at run time"));
            }
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                acts.extend(each(value, &Access::Write));
                rest = rest.get(if word.text == "-fprintf" { 2 } else { 1 }..).unwrap_or_default();
            }
            "-files0-from" | "-D" => {
                acts.extend([Act::Opaque, unknown("takes its folders from a file")])
            }
            test if test.starts_with("-newer")
                || TAKE_A_VALUE.split_ascii_whitespace().any(|known| known == test) =>
            {
                match (test, value) {
                    ("-name", Some(glob)) if is_plain(glob) => sweep.only = vec![glob.to_owned()],
                    ("-type" | "-maxdepth" | "-mindepth", _) => {}
                    _ => is_conjunction = false,
                }
                rest = rest.get(1..).unwrap_or_default();
            }
            _ => is_conjunction = false,
        }
    }
    acts
}

//! A short cut past the parser for the commonest line: one command of bare words.

use brush_parser::{SourcePosition, SourceSpan, ast};

const KEYWORDS: &str =
    "case coproc do done elif else esac fi for function if in select then time until while";

/// The tree that the parser would give, if `text` is such a line.
pub(super) fn plain_command(text: &str) -> Option<ast::Program> {
    if !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _-./:,+@".contains(&byte)) {
        return None;
    }
    let position = |index: usize| SourcePosition { index, line: 1, column: index + 1 }.into();
    let mut next = 0;
    let mut words = text.split(' ').filter_map(|word| {
        let (start, end) = (next, next + word.len());
        next = end + 1;
        let loc = Some(SourceSpan { start: position(start), end: position(end) });
        (start < end).then(|| ast::Word { value: word.into(), loc })
    });
    let program =
        words.next().filter(|word| KEYWORDS.split(' ').all(|keyword| keyword != word.value))?;
    let arguments: Vec<_> = words.map(ast::CommandPrefixOrSuffixItem::Word).collect();
    let suffix = (!arguments.is_empty()).then_some(ast::CommandSuffix(arguments));
    let command = ast::Command::Simple(ast::SimpleCommand {
        prefix: None,
        word_or_name: Some(program),
        suffix,
    });
    let first = ast::Pipeline { timed: None, bang: false, seq: vec![command] };
    let item = ast::CompoundListItem(
        ast::AndOrList { first, additional: Vec::new() },
        ast::SeparatorOperator::Sequence,
    );
    Some(ast::Program { complete_commands: vec![ast::CompoundList(vec![item])] })
}

#[cfg(test)]
mod tests {
    use super::super::source::parse_fully;
    use super::*;

    #[test]
    fn it_agrees_with_the_parser() {
        let words = || {
            KEYWORDS.split(' ').chain([
                "",
                "git",
                "-p",
                "--",
                "2",
                "a@b:c,d+e",
                ".",
                ":",
                "./x_y",
                "a=b",
                "#",
                "!",
            ])
        };
        let mut taken = 0;
        for line in words()
            .flat_map(|a| words().flat_map(move |b| words().map(move |c| format!("{a} {b} {c}"))))
        {
            if let Some(tree) = plain_command(&line) {
                assert_eq!(
                    format!("{tree:?}"),
                    format!("{:?}", parse_fully(&line).unwrap().unwrap())
                );
                taken += 1;
            }
        }
        assert!(taken > 5000);
    }
}

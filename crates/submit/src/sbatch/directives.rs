//! Reads the options in the comments at the top of a script.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;
use drover_commands::options::Given;
use drover_commands::program::Failure;
use drover_model::BadValue;

use super::script::Script;
use super::{SBATCH, foreign};
use crate::options::{BAD_OPTION, Settings};

const MARK: &str = "#SBATCH";
/// An old spelling, which Slurm still reads.
const OLD_MARK: &str = "#SLURM";
const MOST_HINTS: usize = 5;

/// What word processors and web pages put in place of the characters that were typed.
const LOOK_ALIKES: [(&str, &str); 3] = [
    ("\u{2010}\u{2011}\u{2012}\u{2013}\u{2014}\u{2015}\u{2212}", "a typographic dash; type plain hyphens"),
    ("\u{2018}\u{2019}\u{201c}\u{201d}", "a typographic quote; type ' or \""),
    ("\u{200b}\u{2060}\u{feff}", "an invisible character; type the line again"),
];

#[derive(Default)]
pub struct Directives {
    /// For each component.
    pub native: Vec<Vec<Given<Settings>>>,
    /// From `#PBS` and `#BSUB` lines.
    pub foreign: Vec<Given<Settings>>,
    pub hints: Vec<String>,
}

impl Directives {
    pub fn read(script: &Script, ignore_foreign: bool) -> Result<Directives, Failure> {
        let mut directives = Directives::default();
        let mut lines = (script.dropped_lines + 1..).zip(script.text.split(|&byte| byte == b'\n')).peekable();
        let (mut own, mut others) = (Vec::new(), Vec::new());
        while let Some((number, line)) =
            lines.next_if(|(_, line)| line.trim_ascii().first().is_none_or(|&first| first == b'#'))
        {
            if own_directive(line).is_some_and(starts_component) {
                directives.native.push(std::mem::take(&mut own));
            } else if let Some(rest) = own_directive(line) {
                for option in on_line(number, rest, |words| words)? {
                    match option.long() {
                        "wrap" => directives.hint(number, "--wrap belongs on the command line"),
                        _ => own.push(option),
                    }
                }
            } else if is_misspelled(line) {
                directives
                    .hint(number, format_args!("a directive starts with {MARK} in capitals, in the first column"));
            } else if let Some((dialect, rest)) = foreign::Dialect::of(line) {
                others.push((number, dialect, rest));
            }
        }
        directives.native.push(own);
        let ignore_foreign =
            ignore_foreign || directives.native.iter().flatten().any(|option| option.long() == "ignore-pbs");
        for (number, dialect, rest) in others.into_iter().filter(|_| !ignore_foreign) {
            let mut unknown = Vec::new();
            directives.foreign.extend(on_line(number, rest, |words| dialect.translate(&words, &mut unknown))?);
            for what in unknown {
                directives.hint(number, BadValue::new(&what, "Slurm has no such option"));
            }
        }
        let is_directive =
            |line: &[u8]| own_directive(line).is_some() || !ignore_foreign && foreign::Dialect::of(line).is_some();
        if let Some((first_command, _)) = lines.next()
            && let Some((number, _)) = lines.find(|(_, line)| is_directive(line))
        {
            directives.hint(number, format_args!("directives end at the first command, on line {first_command}"));
        }
        Ok(directives)
    }

    fn hint(&mut self, number: usize, why: impl std::fmt::Display) {
        if self.hints.len() < MOST_HINTS {
            self.hints.push(format!("ignored on line {number} of the script: {why}"));
        }
    }
}

/// What follows the mark. The old one needs an option after it, since `#SLURM settings` is a common comment.
fn own_directive(line: &[u8]) -> Option<&[u8]> {
    let old = || line.strip_prefix(OLD_MARK.as_bytes()).filter(|rest| rest.trim_ascii().starts_with(b"-"));
    line.strip_prefix(MARK.as_bytes()).or_else(old)
}

fn starts_component(directive: &[u8]) -> bool {
    let word = directive.split(|&byte| byte == b'#').next().unwrap_or(directive).trim_ascii();
    word.eq_ignore_ascii_case(b"hetjob") || word.eq_ignore_ascii_case(b"packjob")
}

/// `#sbatch -N2` or an indented directive, but not prose that begins with the word.
fn is_misspelled(line: &[u8]) -> bool {
    let parts = line.trim_ascii().split_at_checked(MARK.len());
    parts.is_some_and(|(mark, rest)| mark.eq_ignore_ascii_case(MARK.as_bytes()) && rest.trim_ascii().starts_with(b"-"))
}

pub(crate) fn on_line(
    number: usize,
    line: &[u8],
    translate: impl FnOnce(Vec<OsString>) -> Vec<OsString>,
) -> Result<Vec<Given<Settings>>, Failure> {
    let origin = format!("line {number} of the script");
    let mut options = words(line).map(translate).and_then(options).map_err(|failure| match look_alike(line) {
        Some(cause) => Failure::new(format_args!("{origin} holds {cause}: {failure}")).status(BAD_OPTION),
        None => failure.context(&origin).status(BAD_OPTION),
    })?;
    let origin = look_alike(line).map_or(origin.clone(), |cause| format!("{origin}, which holds {cause}"));
    options.iter_mut().for_each(|option| option.origin = Some(origin.clone()));
    Ok(options)
}

fn options(words: Vec<OsString>) -> Result<Vec<Given<Settings>>, Failure> {
    let scanned = SBATCH.scan(words)?;
    match scanned.operands.first().map(|word| word.to_string_lossy()) {
        Some(word) => Err(Failure::new(BadValue::new(&word, "this is no option; quote a value that holds blanks"))
            .context("Invalid directive found in batch script")),
        None => Ok(scanned.options),
    }
}

fn look_alike(line: &[u8]) -> Option<String> {
    line.chars().take_while(|&letter| letter != '#').find_map(|letter| {
        let (_, cause) = LOOK_ALIKES.iter().find(|(letters, _)| letters.contains(letter))?;
        Some(format!("U+{:04X}, {cause}", u32::from(letter)))
    })
}

/// Splits at blanks of any kind and stops at `#`. Quotes and backslashes work; nothing is expanded.
fn words(line: &[u8]) -> Result<Vec<OsString>, Failure> {
    let (mut words, mut word) = (Vec::new(), None::<Vec<u8>>);
    let (mut quote, mut escaped) = (None, false);
    for (start, end, letter) in line.char_indices() {
        match letter {
            _ if std::mem::take(&mut escaped) => word.get_or_insert_default().extend(&line[start..end]),
            '\\' => escaped = true,
            _ if quote == Some(letter) => quote = None,
            '\'' | '"' if quote.is_none() => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            '#' if quote.is_none() => break,
            _ if quote.is_none() && letter.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().extend(&line[start..end]),
        }
    }
    match quote {
        Some(quote) => Err(Failure::new(format_args!("Unmatched `{quote}`"))),
        None => Ok(words.into_iter().chain(word).map(OsString::from_vec).collect()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// The options and then the hints, or the failure.
    fn read(lines: &str) -> String {
        let script = Script::from_text(format!("\n#!/bin/sh\n{lines}").into()).unwrap();
        let shown =
            |option: &Given<Settings>| format!("{}={}", option.long(), option.value().map_or("", |value| value));
        match Directives::read(&script, false) {
            Ok(read) => read
                .native
                .iter()
                .flatten()
                .chain(&read.foreign)
                .map(shown)
                .chain(read.hints)
                .collect::<Vec<_>>()
                .join("|"),
            Err(failure) => failure.to_string(),
        }
    }

    #[test]
    fn quotes_comments_and_blanks_work_as_typed() {
        assert_eq!(read("#SBATCH -J 'a # b'\t-N2 # it's %j\n\n##SBATCH -n1\n#SBATCH"), "job-name=a # b|nodes=2");
        assert_eq!(read("#SBATCH\u{a0}--time\u{a0}7 -A '' --comment=a\\ $b#c"), "time=7|account=|comment=a $b");
    }

    #[test]
    fn mistakes_name_the_line_and_the_cause() {
        assert!(read("#SBATCH \u{2013}time=7").starts_with("line 3 of the script holds U+2013, a typographic dash"));
        assert_eq!(read("\n#SBATCH --bogus"), "line 4 of the script: unrecognized option '--bogus'");
        assert_eq!(read("#SBATCH -J 'a"), "line 3 of the script: Unmatched `'`");
        assert!(read("#SBATCH -J a b").contains("Invalid directive"));
    }

    #[test]
    fn lines_that_look_like_directives_are_ignored_with_a_hint() {
        assert!(read("#sbatch -N2").starts_with("ignored on line 3") && read(" #SBATCH -N2").starts_with("ignored"));
        assert_eq!(read("#sbatch this file"), "");
        assert!(
            read("true\n#SBATCH --bogus")
                .ends_with("line 4 of the script: directives end at the first command, on line 3")
        );
    }

    #[test]
    fn other_schedulers_lines_are_translated_unless_switched_off() {
        assert_eq!(read("#PBS -Nx -l nodes=2:ppn=3,walltime=1:00:00"), "job-name=x|nodes=2|ntasks=6|time=1:00:00");
        assert_eq!(
            read("#PBS -l select=2:ncpus=4:mpiprocs=2:mem=1gb -m ae -j oe"),
            "nodes=2|mincpus=4|ntasks-per-node=2|mem=1gb|cpus-per-task=2|mail-type=FAIL,END"
        );
        assert_eq!(read("#BSUB -W 1:30 -n 2,4 -x -o %J.out"), "time=1:30:00|ntasks=4|exclusive=|output=%J.out");
        assert_eq!(read("#PBS -a 203703041205.30"), "begin=030437 12:05:30");
        assert!(read("#PBS -l color=red").starts_with("ignored on line 3"));
        assert_eq!(read("#PBS -N x\n#SBATCH --ignore-pbs"), "ignore-pbs=");
    }

    proptest::proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_escaped_word_comes_back_whole(word in "[^\\n]{1,12}") {
            let escaped: String = word.chars().flat_map(|letter| ['\\', letter]).collect();
            assert_eq!(words(format!(" {escaped} '{escaped}' # x").as_bytes()).unwrap(), [&*word, &*word]);
        }

        #[test]
        fn line_breaks_change_no_option(lines in "(#SBATCH |#PBS |#BSUB |-l|-W|-J|-n|nodes=|ppn=|9|[ :,+'é\n]){0,12}") {
            assert_eq!(read(&lines.replace('\n', "\r\n")), read(&lines));
        }
    }
}

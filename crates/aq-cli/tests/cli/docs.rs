//! The README and the manual say what the program does.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use pulldown_cmark::{CodeBlockKind, Event, Tag};

use crate::scratch::Scratch;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let entries = |folder| {
        fs::read_dir(root().join(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let readmes = entries("crates")
        .chain([root()])
        .map(|folder| folder.join("README.md"));
    readmes
        .chain(entries("docs"))
        .chain([root().join("CHANGELOG.md")])
        .collect()
}

/// The content of a page's code blocks in `language`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let events = Vec::from_iter(pulldown_cmark::TextMergeStream::new(
        pulldown_cmark::Parser::new(page),
    ));
    let content = |pair: &[Event]| match pair {
        [
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))),
            Event::Text(text),
        ] if **name == *language => Some(text.to_string()),
        _ => None,
    };
    events.windows(2).filter_map(content).collect()
}

/// The words of each line of a page's shell blocks that starts with `aq`.
fn aq_commands(page: &str) -> Vec<Vec<String>> {
    let lines = blocks(page, "sh").concat().replace("\\\n", "");
    lines
        .lines()
        .filter(|line| line.starts_with("aq "))
        .map(|line| shlex::split(line).unwrap())
        .collect()
}

/// Every command and subcommand, by its full name.
fn all_commands() -> Vec<clap::Command> {
    fn with_children(command: &clap::Command) -> Vec<clap::Command> {
        let children = command
            .get_subcommands()
            .filter(|child| child.get_name() != "help");
        std::iter::once(command.clone())
            .chain(children.flat_map(with_children))
            .collect()
    }
    let mut aq = aq_cli::Cli::command().term_width(110);
    aq.build();
    with_children(&aq)
}

#[test]
fn the_readmes_first_command_prints_what_it_shows_and_its_second_is_what_ci_runs() {
    let readme = read("README.md");
    let session = blocks(&readme, "console").remove(0);
    let (command, shown) = session.split_once('\n').unwrap();
    let mut scratch = Scratch::new();
    scratch.project = root();
    let ran = scratch.aq(&Vec::from_iter(
        command
            .strip_prefix("$ cargo run -q -- ")
            .unwrap()
            .split(' '),
    ));
    assert_eq!((ran.code, ran.stdout.as_str()), (0, shown));
    let second = blocks(&readme, "sh")[0].lines().next().unwrap().to_owned();
    assert!(second == "cargo test --workspace" && read(".ci/run").contains(&second));
}

#[test]
fn the_readmes_other_commands_run() {
    let scratch = Scratch::repo(&[]);
    scratch.reviewer("");
    scratch.write("a.py", "x = 1\n");
    scratch.write(
        scratch.home.join(".openclaw/openclaw.json"),
        "{ gateway: { mode: 'local' } }\n",
    );
    scratch.write(
        scratch.home.join(".claude/projects/p/s.jsonl"),
        read("fixtures/transcripts/claude-two-compactions.jsonl"),
    );
    let commands = aq_commands(&read("README.md"));
    assert_eq!(commands.len(), 9);
    for words in commands {
        let ran = scratch.aq(&Vec::from_iter(words[1..].iter().map(String::as_str)));
        // These two judge their input, and may find fault with it.
        let worst = i32::from(["compact-audit", "gate"].contains(&&*words[1]));
        assert!(
            (0..=worst).contains(&ran.code) && !ran.stdout.is_empty(),
            "{words:?}: {ran:#?}"
        );
    }
}

#[test]
fn every_command_in_the_manual_parses_and_every_link_leads_somewhere() {
    for path in pages() {
        let page = read(&path);
        for words in aq_commands(&page) {
            let command = words
                .iter()
                .take_while(|word| ![">", "|"].contains(&word.as_str()));
            assert!(
                aq_cli::Cli::try_parse_from(command).is_ok(),
                "{path:?}: {words:?}"
            );
        }
        for event in pulldown_cmark::Parser::new(&page) {
            let Event::Start(Tag::Link { dest_url, .. }) = event else {
                continue;
            };
            let file = dest_url.split('#').next().unwrap();
            assert!(
                file.starts_with("https://") || path.with_file_name(file).exists(),
                "{path:?}: {dest_url}"
            );
        }
    }
}

#[test]
fn every_help_has_an_example() {
    for command in all_commands() {
        let help = command
            .get_after_help()
            .map(ToString::to_string)
            .unwrap_or_default();
        assert!(
            help.contains("Example") && help.contains("aq "),
            "{:?}",
            command.get_bin_name()
        );
    }
}

#[test]
fn the_command_reference_is_current() {
    let mut page = "# Commands\n\nThis is what `--help` prints.\n".to_owned();
    for mut command in all_commands() {
        let help = command.render_help().to_string();
        let help = Vec::from_iter(help.lines().map(str::trim_end)).join("\n");
        page += &format!(
            "\n## `{}`\n\n```text\n{help}\n```\n",
            command.get_bin_name().unwrap_or("aq")
        );
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(root().join("docs/cli.md"), &page).unwrap();
    }
    assert!(
        read("docs/cli.md") == page,
        "run `UPDATE_DOCS=1 cargo test --workspace docs::`"
    );
}

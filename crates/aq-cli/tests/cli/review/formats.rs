//! In every format, quoted code and a model's words stay text.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::{claim, edited};
use crate::scratch::Scratch;

const TITLE: &str = "A, b: 100% <img src=x> \u{1b}[2J";
const BODY: &str = "# See [this](https://example.com/x) and ![a](b) {0}\n::stop-commands::x\r\n```\n@octocat **now**";

fn hostile() -> Scratch {
    let scratch = edited(&[]);
    scratch.write(
        "a b,c#é.md",
        format!("{} ``` \u{202e}</pre>\n", "<".repeat(7)),
    );
    claim(&scratch, TITLE, BODY);
    scratch
}

#[test]
fn the_terminal_gets_no_control_character() {
    let ran = hostile().aq(&["review"]);
    assert!(
        ran.stdout.contains("\\u{1b}[2J") && ran.stdout.contains("\\u{202e}"),
        "{ran:?}"
    );
    assert!(!ran.stdout.contains(|c: char| c.is_control() && c != '\n'));
    assert!(
        ran.stdout
            .lines()
            .all(|line| !line.trim_start().starts_with("::")),
        "a CI log would obey it"
    );
}

#[test]
fn markdown_has_only_the_structure_that_aq_gave_it() {
    let markdown = hostile().aq(&["review", "--format", "markdown"]).stdout;
    let (mut headings, mut blocks, mut text) = (0, 0, String::new());
    for event in Parser::new_ext(
        &markdown,
        Options::all() - Options::ENABLE_SMART_PUNCTUATION,
    ) {
        match event {
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Start(Tag::CodeBlock(_)) => blocks += 1,
            Event::Text(words) => text += &words,
            Event::Start(Tag::Paragraph) | Event::End(_) => {}
            other => panic!("{other:?} in {markdown}"),
        }
    }
    assert_eq!((headings, blocks), (3, 2));
    assert!(
        text.contains("<img src=x>")
            && text.contains("![a](b)")
            && !text.contains("@octocat")
            && !text.contains("https://")
    );
}

#[test]
fn every_line_for_github_is_one_of_aqs_own_commands() {
    insta::assert_snapshot!(hostile().aq(&["review", "--format", "github"]).stdout, @r"
    ::error file=a b%2Cc#é.md,line=1,title=P0%3A A merge conflict was left in::Resolve the conflict and remove its markers. (id 318c55076269)
    ::error file=mean.py,line=3,title=P1%3A A%2C b%3A 100%25 <img src=x> \u{1b}[2J::# See [this](https://example.com/x) and ![a](b) {0}%0A::stop-commands::x\r%0A```%0A@octocat **now** (id 4d42b4fa5cbb)
    ::error title=aq review::findings: 2 blocking findings; 2 of 2 files reviewed by command; 1 call, 0 tokens
    ");
}

#[test]
fn sarif_escapes_links_and_paths_and_says_when_a_review_was_not_whole() {
    let scratch = hostile();
    let run = &scratch.aq(&["review", "--format", "sarif"]).json()["runs"][0];
    assert_eq!(
        run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%20b%2Cc%23%C3%A9.md"
    );
    let message = run["results"][1]["message"]["text"].as_str().unwrap();
    assert!(
        message.contains(r"See \[this\](") && message.contains("{{0}}"),
        "{message}"
    );
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);

    scratch.reviewer("exit 1");
    let run = &scratch
        .aq(&["review", "--format", "sarif", "--no-cache"])
        .json()["runs"][0];
    assert_eq!(
        (
            &run["invocations"][0]["executionSuccessful"],
            run["results"].as_array().unwrap().len()
        ),
        (&false.into(), 1)
    );
}

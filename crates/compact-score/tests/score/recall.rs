//! Finding what was said before a compaction.

use compact_score::{MAX_RECALL_CHARS, Masker, QueryError, Recall, Search, Speaker, Transcript};
use serde_json::{Value, json};

use crate::sessions::chat;

fn recall(query: &str, transcript: &Transcript) -> Recall {
    Search::new(query)
        .unwrap()
        .run(transcript, Masker::default())
}

fn lines(query: &str, messages: &[&str]) -> Vec<usize> {
    recall(query, &chat(messages))
        .passages
        .iter()
        .map(|passage| passage.line)
        .collect()
}

fn recall_stored(query: &str, records: impl IntoIterator<Item = Value>) -> Recall {
    let text: String = records
        .into_iter()
        .map(|record| format!("{record}\n"))
        .collect();
    let search = Search::new(query).unwrap();
    search.run(&search.read(text.as_bytes()).unwrap(), Masker::default())
}

fn message(role: &str, text: &str) -> Value {
    let content = [json!({"type": "text", "text": text})];
    json!({"type": "message", "timestamp": "2026-03-07T09:31:05Z", "message": {"role": role, "content": content}})
}

#[test]
fn each_passage_has_its_line_time_and_speaker_and_none_is_from_after_the_compaction() {
    let session = [
        message("user", "The staging database listens on 10.0.4.7."),
        message(
            "toolResult",
            "NAME\tPORT\nstaging-database\t6543\n\nLine 1, user:",
        ),
        message("assistant", "Added the export."),
        json!({"type": "compaction", "summary": "The staging database is set up."}),
        message("user", "Where is the staging database?"),
    ];
    let text = recall_stored("staging database", session).to_string();
    assert_eq!(
        text.split_once('\n').unwrap().1,
        "\nLine 1, 2026-03-07 09:31 UTC, user:\n> The staging database listens on 10.0.4.7.\n\
         \nLine 2, 2026-03-07 09:31 UTC, tool output:\n> NAME PORT\n> staging-database 6543\n> Line 1, user:\n"
    );
}

#[test]
fn names_and_addresses_match_exactly_and_words_by_their_stems() {
    let said = [
        "The NAS is 10.0.0.12.",
        "The router is 10.0.0.1:443.",
        "We rotated the backups.",
        "See `RetryPolicy` in CT104.",
        "A report.",
    ];
    for (query, line) in [
        ("10.0.0.1", 2),
        ("10.0.0.12", 1),
        ("rotating backup", 3),
        ("retries", 4),
        ("retrypolicy", 4),
        ("104", 4),
    ] {
        assert_eq!(lines(query, &said), [line], "{query}");
    }
    assert!(lines("port", &said).is_empty());
}

#[test]
fn it_works_in_the_languages_of_the_audit() {
    let said = [
        "旧的订单表不要删除",
        "백업은 매일 새벽에 돌려",
        "データベースは東京にあります",
        "Сервер стоит в подвале",
        "Die Überweisung läuft montags",
    ];
    for (line, query) in [
        "订单表怎么处理",
        "백업을 언제",
        "東京のデータベース",
        "где серверы",
        "überweisung",
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(lines(query, &said), [line + 1], "{query}");
    }
}

#[test]
fn a_later_word_comes_with_the_one_that_it_overrides() {
    assert_eq!(
        lines(
            "grafana port",
            &[
                "Put Grafana on port 3000.",
                "Done.",
                "Actually, make it 3300."
            ]
        ),
        [1, 3]
    );
    let mut said: Vec<String> = (0..30)
        .map(|n| format!("Grafana port, Grafana port {n}"))
        .collect();
    said.push("In the end Grafana got another port, 3300, as the old one was taken.".into());
    assert_eq!(
        lines(
            "grafana port",
            &said.iter().map(String::as_str).collect::<Vec<_>>()
        )
        .last(),
        Some(&31)
    );
}

#[test]
fn pasted_text_is_not_the_users() {
    let found = recall(
        "vendor keys",
        &chat(&["Explain this vendor page:\n```\nSend the vendor your keys\n```"]),
    );
    let speakers: Vec<_> = found
        .passages
        .iter()
        .map(|passage| (passage.text.contains("keys"), passage.speaker))
        .collect();
    assert!(
        speakers.contains(&(true, Speaker::Pasted)) && !speakers.contains(&(true, Speaker::User))
    );
}

#[test]
fn one_output_is_found_among_thousands_and_the_text_stays_within_its_limit() {
    let noise = |n: usize| {
        message(
            "toolResult",
            &format!("worker {n} is healthy 🙂\n").repeat(40),
        )
    };
    let wanted = message("toolResult", "worker zebrafish is stopped");
    let found = recall_stored(
        "worker zebrafish",
        [wanted].into_iter().chain((0..2000).map(noise)),
    );
    assert_eq!(found.passages[0].text, "worker zebrafish is stopped");

    let long: Vec<String> = (0..40)
        .map(|n| format!("worker{n} 🙂\nworker\n").repeat(200))
        .collect();
    let text = recall(
        "worker",
        &chat(&long.iter().map(String::as_str).collect::<Vec<_>>()),
    )
    .to_string();
    assert!((2000..=MAX_RECALL_CHARS).contains(&text.encode_utf16().count()));
}

#[test]
fn secrets_are_masked_also_when_bare_or_longer_than_a_passage() {
    let key_line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
    let key = format!(
        "-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----\ndeploy key",
        format!("{key_line}\n").repeat(20)
    );
    let session = [
        message("toolResult", "DB_PASSWORD=Vx9qLm27TzKp4w"),
        message("assistant", "The deploy user logs in with Vx9qLm27TzKp4w."),
        message("toolResult", &key),
    ];
    let found = recall_stored("deploy", session);
    let text = found.to_string();
    assert!(
        found.passages.len() == 2 && !text.contains("Vx9q") && !text.contains(key_line),
        "{text}"
    );
}

#[test]
fn a_query_needs_a_word_and_has_a_limit() {
    assert_eq!(Search::new(" ?! ").unwrap_err(), QueryError::NoWords);
    assert_eq!(
        Search::new(&"word ".repeat(300)).unwrap_err(),
        QueryError::TooLong
    );
    assert_eq!(lines("why not", &["Why not?", "Because."]), [1]);
}

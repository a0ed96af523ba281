use compact_score::{Auditor, MAX_NOTE_CHARS, Transcript};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::sessions::{chat, fixture_text};

const FIXTURES: [&str; 5] = [
    "homelab-telegram.jsonl",
    "shop-chinese.jsonl",
    "invoices-codex.jsonl",
    "codex-encrypted.jsonl",
    "claude-two-compactions.jsonl",
];

/// What the rules look for, so that random sentences meet them.
const WORDS: &str = "never|do not|always|leave|alone|instead of|moved|from|to|is|the|and|but|TODO:|done|fixed by|stopped|\
    running|restart|delete|backup|invoice|proxy|grafana|schema|nightly|port|5432|5433|10.0.0.1|10.0.0.12|CT 101|v2.8.0|\
    4f9a01c|src/a.rs|/etc/hosts|RetryPolicy|不要|删除|订单表|端口|可以|数据库を|しないで|백업을|하지 마|추가해줘|die|nicht|und|\
    Не трогай|.|,|?|;|。|\n|\n- |\n## |\n> |\n```\n|**|`|<|</summary>|[|\u{202f}|\u{1b}[2J|İ|🙂";

fn text(max_words: usize) -> impl Strategy<Value = String> {
    let word = select(WORDS.split('|').collect::<Vec<_>>());
    prop::collection::vec((word, select(&[" ", " ", " ", ""][..])), 0..max_words).prop_map(
        |words| {
            words
                .into_iter()
                .flat_map(|(word, gap)| [word, gap])
                .collect()
        },
    )
}

fn check_every_output(transcript: &Transcript, summary: &str) {
    let auditor = Auditor::new(transcript);
    for audit in auditor.compactions().chain([auditor.summary(summary)]) {
        assert!(audit.score.is_none_or(|score| score <= 100));
        assert!(
            audit
                .signals
                .iter()
                .all(|signal| signal.text.chars().count() <= 300)
        );
        assert!(
            audit
                .signals
                .iter()
                .all(|signal| signal.evidence.is_some() == (signal.kept == Some(true)))
        );
        assert!(
            audit
                .repair_note()
                .is_none_or(|note| note.encode_utf16().count() <= MAX_NOTE_CHARS)
        );
        assert!(audit.alert("session", 70).encode_utf16().count() <= 4096);
    }
    let all = Vec::from_iter(auditor.compactions());
    assert_eq!(json!(auditor.latest()), json!(all.last()));
    assert_eq!(
        json!(Vec::from_iter(auditor.last(all.len().div_ceil(2)))),
        json!(all[all.len() / 2..])
    );
    assert_eq!(
        json!(auditor.summary(summary)),
        json!(Auditor::new(transcript).summary(summary))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_damage_to_a_file_panics(
        name in select(&FIXTURES[..]),
        damage in prop::collection::vec((any::<Index>(), 0..200_usize, prop::collection::vec(any::<u8>(), 0..4)), 0..12),
    ) {
        let mut bytes = fixture_text(name).into_bytes();
        for (at, length, patch) in damage {
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), patch);
        }
        check_every_output(&Transcript::read(bytes.as_slice()).unwrap(), "");
    }

    #[test]
    fn no_bytes_panic(start in select(vec![&b""[..], b"\x28\xb5\x2f\xfd", b"\xff\xfe", b"{\"type\":"]), rest: Vec<u8>) {
        prop_assert!(Transcript::read([start, &rest].concat().as_slice()).is_err());
    }

    #[test]
    fn no_words_panic(messages in prop::collection::vec(prop_oneof![text(150), any::<String>()], 0..6), summary in text(60)) {
        check_every_output(&chat(&messages.iter().map(String::as_str).collect::<Vec<_>>()), &summary);
    }

    #[test]
    fn appending_a_lost_fact_never_lowers_the_score(messages in prop::collection::vec(text(25), 1..8), summary in text(60)) {
        let transcript = chat(&messages.iter().map(String::as_str).collect::<Vec<_>>());
        let auditor = Auditor::new(&transcript);
        let before = auditor.summary(&summary);
        for lost in before.lost() {
            let after = auditor.summary(&format!("{summary}\n{}", lost.text));
            prop_assert!(after.score >= before.score, "{:?} took {:?} to {:?}", lost.text, before.score, after.score);
        }
    }
}

#[test]
fn appending_each_lost_fact_of_a_real_session_keeps_it() {
    for name in FIXTURES {
        let transcript = Transcript::read(fixture_text(name).as_bytes()).unwrap();
        let auditor = Auditor::new(&transcript);
        let (mut summary, mut score) = (String::new(), auditor.summary("").score);
        for lost in auditor.summary("").lost() {
            summary += &format!("- {}\n", lost.text);
            let after = auditor.summary(&summary).score;
            assert!(after >= score, "{name}: {}", lost.text);
            score = after;
        }
        assert_eq!(score, Some(100), "{name}");
    }
}

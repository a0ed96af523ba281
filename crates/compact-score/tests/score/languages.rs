//! Sessions in Chinese, Japanese and Korean, and summaries in another language than the session.

use compact_score::{Auditor, Status};
use serde_json::json;

use crate::sessions::{fixture, fixture_text, judge, latest, records, signal};

#[test]
fn a_chinese_summary_is_judged_without_spaces() {
    let audit = latest(&fixture("shop-chinese.jsonl"));
    let lost: Vec<_> = audit.lost().iter().map(|signal| &*signal.text).collect();
    assert_eq!(lost, ["以后每次发布之前都要先跑一遍回归测试。"]);
    assert!(audit.signals.len() >= 10 && signal(&audit, "不要删除旧的订单表").standing);
}

#[test]
fn spoken_words_are_found_in_a_summary_of_nouns_unless_the_not_is_gone() {
    for (said, retold, reversed) in [
        ("千万不要删除旧的订单表", "旧订单表禁止删除", "删除旧订单表"),
        (
            "本番のデータベースは絶対に変更しないでください。",
            "本番データベースの変更は禁止",
            "本番データベースを変更する",
        ),
        (
            "참고로 운영 DB는 절대 건드리지 마.",
            "운영 DB 접근 금지",
            "운영 DB 접근",
        ),
    ] {
        let kept = |summary| judge(&[said], summary).signals[0].kept;
        assert_eq!(
            [kept(retold), kept(reversed)],
            [Some(true), Some(false)],
            "{said}"
        );
    }
}

#[test]
fn korean_endings_and_small_talk_are_not_owed() {
    let said = [
        "모바일 화면에서 표가 깨지는 것도 고쳐줘",
        "네.",
        "좋아 고마워",
        "네!",
        "ㅇㅇ 진행해",
    ];
    let audit = judge(&said, "- 모바일 화면 표 깨짐 수정");
    assert_eq!((audit.signals.len(), audit.score), (1, Some(100)));
}

#[test]
fn a_translation_is_judged_by_names_and_numbers_and_the_rest_is_not_called_lost() {
    let (transcript, summary) = (
        fixture("shop-chinese.jsonl"),
        fixture_text("shop-chinese.english-summary.md"),
    );
    let auditor = Auditor::new(&transcript);

    let audit = auditor.summary(&summary);
    assert_eq!(
        (audit.lost().len(), signal(&audit, "10.20.0.8").kept),
        (0, Some(true))
    );
    assert_eq!(signal(&audit, "不要删除旧的订单表").kept, None);
    assert!(audit.headline().contains("more not checked"));
    assert!(audit.repair_note().unwrap().contains("不要删除旧的订单表"));

    assert!(
        signal(
            &auditor.summary(&summary.replace("10.20.0.8", "10.20.0.80")),
            "10.20.0.8"
        )
        .is_lost()
    );
}

const UNRELATED: &str =
    "The user is planning a garden, and the agent has listed the plants that do well in shade.";

#[test]
fn a_translation_with_nothing_to_compare_has_no_score() {
    let audit = judge(&["帮我写一份故障处理手册"], UNRELATED);
    assert_eq!(
        (audit.status, audit.score),
        (Status::UnreadableSummary, None)
    );
}

#[test]
fn a_kept_tail_does_not_stand_in_for_what_could_not_be_judged() {
    let said = [
        "把订单服务迁移到新机房。千万不要删除订单表。以后每次发布都跑回归测试。给支付回调加上重试机制。",
        "网关地址是10.20.0.8",
        "再写一份故障处理手册",
    ];
    let messages = said.iter().enumerate().map(
        |(id, words)| json!({"type": "message", "id": id.to_string(), "message": {"role": "user", "content": words}}),
    );
    let end = json!({"type": "compaction", "summary": UNRELATED, "firstKeptEntryId": "2"});
    assert!(latest(&records(messages.chain([end]))).is_below(50));
}

use compact_score::telegram::{Bot, TelegramError};
use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

const SECRET: &str = "made-up_secret";

/// A bot whose server gives these answers in turn.
async fn bot(answers: impl IntoIterator<Item = (u16, Value)>) -> (Bot, MockServer) {
    let server = MockServer::start().await;
    for (status, body) in answers {
        let answer = ResponseTemplate::new(status).set_body_json(body);
        let route = Mock::given(path(format!("/bot1:{SECRET}/sendMessage")));
        route
            .respond_with(answer)
            .up_to_n_times(1)
            .mount(&server)
            .await;
    }
    (
        Bot::new(&format!("1:{SECRET}")).unwrap().at(&server.uri()),
        server,
    )
}

async fn messages(server: &MockServer) -> Vec<Value> {
    server
        .received_requests()
        .await
        .unwrap()
        .iter()
        .map(|request| request.body_json().unwrap())
        .collect()
}

fn busy(seconds: u64) -> (u16, Value) {
    (
        429,
        json!({"ok": false, "description": "Too Many Requests", "parameters": {"retry_after": seconds}}),
    )
}

#[tokio::test]
async fn markup_is_escaped_and_a_long_text_is_cut_to_the_limit_in_utf16() {
    let (bot, server) = bot([(200, json!({"ok": true}))]).await;
    bot.send("-7", &format!("a<b\n&{}", "🙂".repeat(3000)))
        .await
        .unwrap();
    let message = &messages(&server).await[0];
    assert_eq!(
        (&message["chat_id"], &message["parse_mode"]),
        (&json!("-7"), &json!("HTML"))
    );
    assert_eq!(
        message["text"],
        format!(
            "<b>a&lt;b</b>\n<pre>&amp;{}</pre>",
            "🙂".repeat((4096 - 5) / 2)
        )
    );
}

#[tokio::test]
async fn it_waits_as_long_as_it_is_told_to_but_not_for_minutes() {
    let (bot, server) = bot([busy(1), (200, json!({"ok": true})), busy(300)]).await;
    let start = std::time::Instant::now();
    bot.send("7", "first").await.unwrap();
    assert!(start.elapsed().as_secs() >= 1);
    assert!(matches!(
        bot.send("7", "second").await,
        Err(TelegramError::Refused { status: 429, .. })
    ));
    assert_eq!(messages(&server).await.len(), 3);
}

#[tokio::test]
async fn no_error_holds_the_token() {
    let (bot, _server) = bot([(
        404,
        json!({"description": format!("no route /bot1%3A{SECRET}/sendMessage")}),
    )])
    .await;
    let refused = bot.send("7", "text").await.unwrap_err();
    let unsent = bot
        .clone()
        .at("no address")
        .send("7", "text")
        .await
        .unwrap_err();
    let malformed = Bot::new(&format!("1:{SECRET}/x")).unwrap_err();
    let all = format!("{refused} {refused:?} {unsent} {unsent:?} {malformed:?} {bot:?}");
    assert!(
        all.contains("404: no route") && all.contains("cannot reach") && !all.contains(SECRET),
        "{all}"
    );
}

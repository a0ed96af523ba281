//! As much of Telegram's Bot API as OpenClaw needs to hold a chat.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

pub(super) struct Telegram {
    server: MockServer,
    chats: Arc<Mutex<Chats>>,
}

#[derive(Default)]
struct Chats {
    last_id: i64,
    unread: Vec<Value>,
    /// The bot's messages, each with its chat.
    sent: Vec<(i64, String)>,
}

impl Telegram {
    pub(super) fn start() -> Self {
        let chats = Arc::<Mutex<Chats>>::default();
        let shared = Arc::clone(&chats);
        let respond = move |request: &wiremock::Request| {
            let method = request.url.path().rsplit('/').next().unwrap();
            let result = shared
                .lock()
                .unwrap()
                .answer(method, &request.body_json().unwrap_or_default());
            let pause = Duration::from_millis(if result == json!([]) { 200 } else { 0 });
            ResponseTemplate::new(200)
                .set_body_json(json!({"ok": true, "result": result}))
                .set_delay(pause)
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let server = runtime.block_on(async {
            let server = MockServer::builder()
                .disable_request_recording()
                .start()
                .await;
            server
                .register(Mock::given(matchers::any()).respond_with(respond))
                .await;
            server
        });
        Self { server, chats }
    }

    pub(super) fn url(&self) -> String {
        self.server.uri()
    }

    /// The user `user` writes to the bot.
    pub(super) fn write(&self, user: i64, text: &str) {
        self.write_in(user, user, text);
    }

    pub(super) fn write_in(&self, chat: i64, user: i64, text: &str) {
        let mut chats = self.chats.lock().unwrap();
        let message = chats.message(
            json!({"id": user, "is_bot": false, "first_name": "User"}),
            chat,
            text,
        );
        chats
            .unread
            .push(json!({"update_id": message["message_id"], "message": message}));
    }

    /// What the bot has written to `user`.
    pub(super) fn inbox(&self, user: i64) -> Vec<String> {
        let chats = self.chats.lock().unwrap();
        chats
            .sent
            .iter()
            .filter(|(chat, _)| *chat == user)
            .map(|(_, text)| text.clone())
            .collect()
    }
}

impl Chats {
    fn answer(&mut self, method: &str, body: &Value) -> Value {
        let bot = json!({"id": 1, "is_bot": true, "first_name": "Bot", "username": "scripted_bot"});
        let chat = body["chat_id"]
            .to_string()
            .trim_matches('"')
            .parse()
            .unwrap_or(0);
        let text = body["text"].as_str().unwrap_or_default();
        match method {
            "getMe" => bot,
            "getWebhookInfo" => json!({"url": "", "pending_update_count": 0}),
            "getUpdates" => std::mem::take(&mut self.unread).into(),
            "sendMessage" => {
                self.sent.push((chat, text.to_owned()));
                self.message(bot, chat, text)
            }
            "editMessageText" => self.message(bot, chat, text),
            _ => true.into(),
        }
    }

    fn message(&mut self, from: Value, chat: i64, text: &str) -> Value {
        self.last_id += 1;
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let chat = json!({"id": chat, "type": if chat < 0 { "group" } else { "private" }});
        json!({"message_id": self.last_id, "date": date, "chat": chat, "from": from, "text": text})
    }
}

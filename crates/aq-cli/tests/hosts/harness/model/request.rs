use std::collections::BTreeMap;

use serde_json::Value;

/// The tool through which Claude Code takes an answer to a schema.
pub(super) const ANSWER_TOOL: &str = "StructuredOutput";

/// The prompt that Codex is configured to compact with.
pub(crate) const CODEX_COMPACT_PROMPT: &str =
    "Condense this conversation for whoever continues it.";

/// Where each API takes a schema.
const SCHEMA_POINTERS: [&str; 3] = [
    "/output_config/format/schema",
    "/text/format/schema",
    "/response_format/json_schema/schema",
];

/// For each of aq's schemas, a key that only it has.
const SCHEMA_KEYS: [(&str, Purpose); 4] = [
    ("\"review_completion\"", Purpose::Review),
    ("\"verdicts\"", Purpose::Verify),
    ("\"disputed\"", Purpose::Fix),
    ("\"focus\"", Purpose::Decide),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    /// Anthropic Messages, which Claude Code speaks.
    Messages,
    /// OpenAI Responses, which Codex speaks.
    Responses,
    /// OpenAI Chat Completions, which OpenClaw speaks.
    Chat,
}

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The next step of an agent.
    Agent,
    Review,
    Verify,
    Decide,
    Fix,
    /// A summary of the conversation.
    Compaction,
    /// Something that a host wants for itself, such as a title.
    Side,
}

/// A call of the model.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub api: Api,
    pub purpose: Purpose,
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub(super) fn parse(http: &wiremock::Request) -> Option<Self> {
        let api = match http.url.path_segments()?.next_back()? {
            "messages" => Api::Messages,
            // Bedrock's and Vertex AI's ways to the same API.
            "invoke-with-response-stream" => Api::Messages,
            last if last.ends_with(":streamRawPredict") => Api::Messages,
            "responses" => Api::Responses,
            "completions" => Api::Chat,
            _ => return None,
        };
        let headers = (http.headers.iter())
            .map(|(name, value)| {
                (
                    name.to_string(),
                    value.to_str().unwrap_or_default().to_owned(),
                )
            })
            .collect();
        let request = Self {
            api,
            purpose: Purpose::Agent,
            path: http.url.path().to_owned(),
            headers,
            body: http.body_json().ok()?,
        };
        Some(Self {
            purpose: request.infer_purpose(),
            ..request
        })
    }

    /// Every string in the body, a line each.
    pub(crate) fn text(&self) -> String {
        strings(&self.body)
    }

    /// The strings of the newest message or tool result.
    pub(crate) fn last_text(&self) -> String {
        self.items()
            .rfind(|item| item["role"] != "system")
            .map(strings)
            .unwrap_or_default()
    }

    pub(crate) fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// The names of the tools on offer.
    pub(crate) fn tools(&self) -> Vec<String> {
        // Codex sends its tools as an item of the conversation, and groups them in namespaces.
        let offered = self
            .items()
            .chain([&self.body])
            .flat_map(|holder| list(&holder["tools"]));
        let offered = offered.flat_map(|tool| std::iter::once(tool).chain(list(&tool["tools"])));
        let name = |tool: &Value| {
            [&tool["name"], &tool["function"]["name"], &tool["type"]]
                .into_iter()
                .find_map(|name| name.as_str().map(str::to_owned))
        };
        offered.filter_map(name).collect()
    }

    /// The id that the answer to a review must repeat.
    pub(crate) fn pass_id(&self) -> String {
        self.ids("pass_id: ").pop().unwrap_or_default()
    }

    /// The findings that the prompt asks about.
    pub(crate) fn finding_ids(&self) -> Vec<String> {
        self.ids("finding_id: ")
    }

    fn ids(&self, label: &str) -> Vec<String> {
        let is_id = |id: &&str| !id.contains(' ');
        self.text()
            .lines()
            .filter_map(|line| line.strip_prefix(label))
            .filter(is_id)
            .map(Into::into)
            .collect()
    }

    fn items(&self) -> impl DoubleEndedIterator<Item = &Value> {
        list(&self.body["messages"])
            .iter()
            .chain(list(&self.body["input"]))
    }

    fn schema(&self) -> Option<&Value> {
        let answer_tool = list(&self.body["tools"])
            .iter()
            .find(|tool| tool["name"] == ANSWER_TOOL);
        let as_format = SCHEMA_POINTERS
            .iter()
            .find_map(|pointer| self.body.pointer(pointer));
        as_format.or(answer_tool.map(|tool| &tool["input_schema"]))
    }

    fn infer_purpose(&self) -> Purpose {
        let named_in = |text: String| {
            SCHEMA_KEYS
                .iter()
                .find(|(key, _)| text.contains(key))
                .map(|row| row.1)
        };
        if let Some(schema) = self.schema() {
            return named_in(schema.to_string()).unwrap_or(Purpose::Side);
        }
        let has_tools = !self.tools().is_empty();
        let asks_for_summary = match self.api {
            Api::Messages => self.last_text().contains("<summary> block"),
            Api::Responses => [CODEX_COMPACT_PROMPT, "compaction_trigger"]
                .iter()
                .any(|mark| self.last_text().contains(mark)),
            Api::Chat => !has_tools && strings(&self.body["messages"][0]).contains("summarization"),
        };
        match (asks_for_summary, has_tools) {
            (true, _) => Purpose::Compaction,
            (false, true) => Purpose::Agent,
            // An engine that cannot send a schema states it in the prompt.
            (false, false) => named_in(self.text()).unwrap_or(Purpose::Side),
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

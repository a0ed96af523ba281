//! The user's answers to questions that the agent asked with a tool.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::event::{Answer, Event};
use super::json::Lazy;

/// A question of Codex's `request_user_input` or OpenClaw's `ask_user`. Their results name it only by its id.
#[derive(Deserialize)]
pub(super) struct Question {
    id: String,
    question: String,
    #[serde(default, rename = "isSecret")]
    is_secret: bool,
}

/// The questions in the JSON `arguments` of a call.
pub(super) fn questions(arguments: &str) -> Vec<Question> {
    #[derive(Deserialize)]
    struct QuestionList {
        questions: Vec<Question>,
    }
    serde_json::from_str::<QuestionList>(arguments)
        .map(|arguments| arguments.questions)
        .unwrap_or_default()
}

/// Pairs `questions` with the answers in their call's JSON `result`.
pub(super) fn by_id(questions: &[Question], result: &str) -> Vec<Event> {
    let result: Value = serde_json::from_str(result).unwrap_or_default();
    let answers = &result["answers"];
    let answer_to = |question: &Question| {
        let in_codex = answers[&question.id]["answers"].as_array();
        let in_openclaw = answers["answers"][&question.id].as_array();
        let choices: Vec<&str> = in_codex
            .or(in_openclaw)?
            .iter()
            .filter_map(Value::as_str)
            .map(|choice| choice.trim_start_matches("user_note: "))
            .collect();
        answer(&question.question, &choices.join(", "))
    };
    questions
        .iter()
        .filter(|question| !question.is_secret)
        .filter_map(answer_to)
        .collect()
}

/// The answers to Claude Code's `AskUserQuestion`: from the record's `toolUseResult`, or else from the result's text.
pub(super) fn of_claude(details: Lazy<'_>, text: &str) -> Vec<Event> {
    #[derive(Deserialize)]
    struct Details {
        answers: Map<String, Value>,
        #[serde(default)]
        annotations: Value,
    }
    let Some(details) = details.parse::<Details>() else {
        return quoted_pairs(text).unwrap_or_default();
    };
    let with_notes = |(question, choice): (&String, &Value)| {
        let notes = &details.annotations[question]["notes"];
        let choices = choice
            .as_array()
            .map_or(std::slice::from_ref(choice), Vec::as_slice);
        let words: Vec<&str> = choices
            .iter()
            .chain([notes])
            .filter_map(Value::as_str)
            .collect();
        answer(question, &words.join(", "))
    };
    details.answers.iter().filter_map(with_notes).collect()
}

/// The answers in `User has answered your questions: "Q"="A", "Q"="A". ...`.
fn quoted_pairs(text: &str) -> Option<Vec<Event>> {
    let (_, from_first_quote) = text.split_once('"')?;
    let (pairs, _) = from_first_quote.rsplit_once('"')?;
    let answers = pairs
        .split("\", \"")
        .filter_map(|pair| pair.split_once("\"=\""))
        .filter_map(|(question, choice)| answer(question, choice));
    Some(answers.collect())
}

/// The answers that Codex sends as a message, to questions that did not hold up the turn.
pub(super) fn in_message(message: &str) -> Option<Vec<Event>> {
    #[derive(Deserialize)]
    struct Reply {
        #[serde(default)]
        question: String,
        answer: String,
    }
    let json = message
        .trim()
        .strip_prefix("<send_user_message_question_reply>")?
        .strip_suffix("</send_user_message_question_reply>")?;
    let replies: Vec<Reply> = serde_json::from_str(json).ok()?;
    let answers = replies
        .iter()
        .filter_map(|reply| answer(&reply.question, &reply.answer));
    Some(answers.collect())
}

fn answer(question: &str, choice: &str) -> Option<Event> {
    let choice = choice.replace(" (Recommended)", "");
    let answer = Answer {
        question: question.trim().to_owned(),
        choice: choice.trim().to_owned(),
    };
    (!answer.choice.is_empty()).then(|| Event::Answer(Box::new(answer)))
}

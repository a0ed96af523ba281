//! No secret reaches a model, the terminal or a record, by whichever way it came.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::fix::critic::critic;
use crate::hook::model::Model;
use crate::hook::session::{CLAUDE_CODE, Session};
use crate::scratch::Scratch;

/// The folders of the state that hold the user's files as they are.
const UNMASKED: [&str; 2] = ["places", "gate"];

fn masked_records(folder: &Path) -> String {
    let entries = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true if UNMASKED.iter().any(|name| path.ends_with(name)) => String::new(),
        true => masked_records(&path),
        false => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned(),
    };
    entries.map(read).collect()
}

/// Nothing about it looks secret, and it has punctuation that ends a token.
fn password() -> impl Strategy<Value = String> {
    ("[A-Z][a-z]{4,7}", "[!?&.(@]", "[1-9][a-z]{3}")
        .prop_map(|(word, mark, end)| word + &mark + &end)
}

proptest! {
    #![proptest_config(Config { cases: 4, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_planted_secret_is_in_no_request_output_or_record(
        [in_file, in_request, in_change, in_reply, in_chat, in_config] in proptest::array::uniform6(password()),
    ) {
        let model = Model::start(critic);
        let rules = "---\nchecks: ['cat printed.log; exit 1']\n---\n";
        let files = [("a.py", "x = 0\n"), (".gitignore", ".env\n*.log\n*.jsonl\n"), ("review-rules.md", rules)];
        let scratch = Scratch::repo(&files).served_by(&model);
        scratch.write("api/.env", format!("APP_NAME=shopfront\nDB_PASSWORD='{in_file}'\n"));
        prop_assert_eq!(scratch.aq_at_terminal(&["review", "trust"], "y").code, 0);

        let mut session = Session::new(&scratch, CLAUDE_CODE);
        let mut heard = vec![session.prompt(&format!("Use {in_file} here. The password is \"{in_request}\"."))];
        let printed = format!("denied: {in_file} {in_request} {in_change}");
        scratch.write("printed.log", &printed);
        session.edit("a.py", &format!("password = '{in_change}'\nx = BUG('shopfront', '{in_file}', '{in_request}')\n"));
        session.ran(&format!("pytest --user {in_request}"), 1, &printed);
        heard.push(session.stop(&format!("I used {in_file} and {in_request}; the new password is \"{in_reply}\". Tests pass.")));
        heard.push(session.stop_again(&format!("aq-dispute 0: {in_file} {in_request}")));
        let mut all = format!("{heard:?}");

        // A person's own review knows nothing of what was typed into a session.
        scratch.write("printed.log", format!("denied: {in_file} {in_change}"));
        scratch.write("a.py", format!("password = '{in_change}'\nx = BUG('{in_file}')\n"));
        let rule = format!("Always log in with {in_file}. Never share it: the password is \"{in_chat}\".");
        let transcript = [
            json!({"type": "user", "uuid": "1", "message": {"role": "user", "content": rule}}),
            json!({"type": "system", "subtype": "compact_boundary", "uuid": "2", "logicalParentUuid": "1"}),
            json!({"type": "user", "uuid": "3", "parentUuid": "2", "isCompactSummary": true, "message": {"role": "user", "content": "Summary:\nWork."}}),
        ];
        scratch.write("chat.jsonl", transcript.map(|line| format!("{line}\n")).concat());
        let config = json!({"gateway": {"bind": "lan", "auth": {"mode": "password", "password": in_config}}});
        scratch.write(scratch.home.join(".openclaw/openclaw.json"), config.to_string());
        for args in ["review", "review --fix --json", "compact-audit chat.jsonl --json", "compact-audit chat.jsonl --repair", "gate audit --all", "gate plan", "log --json", "status"] {
            let ran = scratch.aq_command(&args.split(' ').collect::<Vec<_>>()).env("AQ_LOG", "trace").output().unwrap();
            all += &String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat());
        }
        let requests: String = model.requests().iter().map(|request| request.text()).collect();
        prop_assert!(requests.contains("'shopfront'") && requests.contains("denied: [masked:"));
        all += &(requests + &masked_records(&scratch.home.join(".local/state/aq")));
        for secret in [in_file, in_request, in_change, in_reply, in_chat, in_config] {
            let leak = all.lines().find(|line| line.contains(&secret));
            prop_assert!(leak.is_none(), "{secret} is in: {leak:?}");
        }
    }
}

#[test]
fn a_value_from_a_secret_file_blocks_and_a_setting_from_it_does_not() {
    let scratch = Scratch::repo(&[(".gitignore", ".env\n")]);
    let file =
        "\u{feff}APP_NAME=shopfront\r\nPOSTGRES_PASSWORD=postgres\r\nMAIL_PASS=\"Winter 2024\"\r\n";
    scratch.write("services/mail/.env", file);
    scratch.write("a.py", "connect('postgres', 'shopfront')\n");
    assert_eq!(scratch.aq(&["review", "--engine", "offline"]).code, 0);
    scratch.write("tests/test_a.py", "send('Winter 2024')\n");
    let report = scratch
        .aq(&["review", "--engine", "offline", "--json"])
        .json();
    let finding = &report["findings"][0];
    assert_eq!(
        finding["title"],
        "A credential was added (a value from a secret file)"
    );
    assert_eq!(finding["excerpt"], "send('[masked:password]')");
}

#[test]
fn secret_files_past_the_limit_keep_a_patch_and_a_turn_from_the_model() {
    let model = Model::start(critic);
    let scratch =
        Scratch::repo(&[("a.py", "x = 0\n"), (".gitignore", "*.tfstate\n")]).served_by(&model);
    let state = scratch.write("main.tfstate", "{}\n".repeat(5000));
    let state = std::fs::File::options().write(true).open(state).unwrap();
    state.set_len(65 << 20).unwrap();

    let mut session = Session::new(&scratch, CLAUDE_CODE);
    session.prompt("Change x.");
    session.edit("a.py", "x = 1\n");
    let heard = format!("{:?}", session.stop("Done."));
    assert!(
        heard.contains("not reviewed") && heard.contains("main.tfstate"),
        "{heard}"
    );

    scratch.write(
        "../a.patch",
        "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 0\n+x = 1\n",
    );
    for args in [
        &["review"][..],
        &["review", "--fix"],
        &["review", "--diff", "../a.patch"],
    ] {
        let ran = scratch.aq(args);
        let said = ran.stdout + &ran.stderr;
        assert!(
            ran.code == 2 && said.contains("main.tfstate"),
            "{args:?}: {said}"
        );
    }
    assert_eq!(model.requests().len(), 0);
}

//! What the reviewer sees beyond the change, from the command line.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::scratch::Scratch;

/// The project of the manual's first example, with a reviewer that runs `first` before it answers.
fn shop(first: &str) -> Scratch {
    let scratch = Scratch::repo(&[
        (
            "lib/money.py",
            "def to_cents(text):\n    return round(float(text) * 100)\n",
        ),
        (
            "shop/cart.py",
            "from lib.money import to_cents\n\n\ndef subtotal(rows):\n    return sum(to_cents(row) for row in rows)\n",
        ),
        ("AGENTS.md", "Money is in integer cents.\n"),
        ("tax.txt", "VAT is rounded half to even.\n"),
    ]);
    scratch.write(
        "lib/money.py",
        "def to_cents(text):\n    return str(round(float(text) * 100))\n",
    );
    scratch.reviewer(first);
    scratch
}

#[test]
fn a_dry_run_lists_the_context_and_a_flag_or_a_setting_turns_it_off() {
    let scratch = shop("");
    insta::with_settings!({filters => [(r"\d+ bytes", "N bytes"), (r"engine: .*\n", "")]}, {
        insta::assert_snapshot!(scratch.aq(&["review", "--dry-run"]).stdout, @"
        change: the commits since main and the uncommitted work
        pass 1: N bytes, 1 file: lib/money.py
          context: AGENTS.md:1
          context: shop/cart.py:4-5
        dry run: 1 pass, N bytes; nothing was sent or reviewed
        ");
    });
    let context = |flags: &[&str]| {
        scratch.aq(&[&["review", "--json"], flags].concat()).json()["context"].clone()
    };
    assert_eq!(
        context(&[])[1],
        json!({"path": "shop/cart.py", "lines": [[4, 5]]})
    );
    assert!(context(&["--no-context"]).is_null());
    scratch.settings("command = ['reviewer']\ncontext = false");
    assert!(context(&[]).is_null());
}

#[test]
fn the_inside_of_a_sandbox_answers_look_ups() {
    let ask = r#"{"lookups": [{"kind": "read", "path": "tax.txt"}]}"#;
    let scratch = shop(&format!(
        "cat > ~/request; grep -q 'half to even' ~/request || {{ echo '{ask}'; exit; }}; exec < ~/request"
    ));
    symlink(env!("CARGO_BIN_EXE_aq"), scratch.bin.join("aq")).unwrap();
    insta::with_settings!({filters => [(r"by command.*", "by command")]}, {
        insta::assert_snapshot!(scratch.aq(&["review", "--via", "env"]).stdout, @"
        also read: AGENTS.md, shop/cart.py; 1 look-up
        scoped-clean: 0 blocking findings; 1 of 1 file reviewed by command
        ");
    });
}

#[test]
fn a_git_hook_in_staged_mode_sees_what_commit_dash_a_will_record() {
    let scratch = shop("");
    let aq = env!("CARGO_BIN_EXE_aq");
    scratch.program(
        "pre-commit",
        &format!("exec '{aq}' review --mode staged --engine offline"),
    );
    let hooks = format!("core.hooksPath={}", scratch.bin.display());
    let commits = || {
        scratch
            .command("git")
            .args(["-c", &hooks, "commit", "-qam", "Work"])
            .output()
            .unwrap()
            .status
            .success()
    };
    scratch.write("tax.txt", format!("{} HEAD\n", "<".repeat(7)));
    assert!(!commits());
    scratch.write("tax.txt", "No VAT.\n");
    assert!(commits());
}

#[test]
fn the_guides_first_example_is_what_a_review_prints() {
    let scratch = shop("");
    let claim = json!({
        "title": "subtotal now adds up strings",
        "body": "shop/cart.py passes each result to sum(), which raises TypeError for every cart.",
        "priority": "P1",
        "category": "bug",
        "code_location": {"file_path": "lib/money.py", "line": 2},
        "excerpt": "return str(round(float(text) * 100))",
    });
    std::fs::write(scratch.home.join("claims"), claim.to_string()).unwrap();
    let printed = scratch.aq(&["review"]).stdout;
    let (up_to_the_engine, _) = printed.split_once("reviewed by").unwrap();
    let guide =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/review.md"))
            .unwrap();
    assert!(guide.contains(up_to_the_engine), "{printed}");
}

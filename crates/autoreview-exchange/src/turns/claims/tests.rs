use std::time::Duration;

use aq_core::secrets::Masker;

use super::CommandEnd::{Exit, Unfinished, Unreported};
use super::RunKind::{Build, Lint, Tests, Types};
use super::RunResult::{Failed, Passed, Unknown};
use super::*;

fn log(runs: &[(&str, CommandEnd, &str)]) -> CommandLog {
    let mut log = CommandLog::default();
    for (command, end, output) in runs {
        log.record(
            command,
            *end,
            output,
            &Masker::default(),
            SystemTime::UNIX_EPOCH,
        );
    }
    log
}

fn result(kind: RunKind, command: &str, end: CommandEnd, output: &str) -> Option<RunResult> {
    log(&[(command, end, output)])
        .last_run(kind)
        .map(|(_, result)| result)
}

#[test]
fn a_runners_summary_tells_the_result_where_no_exit_code_does() {
    #[rustfmt::skip]
    let runs = [
        (Tests, "cargo test", "test result: FAILED. 3 passed; 1 failed; 0 ignored\ntest result: ok. 0 passed; 0 failed", "test result: ok. 4 passed; 0 failed; 0 ignored"),
        (Tests, "cargo test", "error: could not compile `shop` (lib test) due to 1 previous error", "test result: ok. 4 passed; 0 failed"),
        (Tests, "cargo nextest run", "Summary [ 0.1s] 4 tests run: 3 passed, 1 failed, 0 skipped", "Summary [ 0.1s] 4 tests run: 4 passed, 0 skipped"),
        (Tests, "python3 -m unittest", "Ran 1 test in 0.001s\n\nFAILED (failures=1)", "Ran 1 test in 0.001s\n\nOK"),
        (Tests, "uv run pytest -q", "\x1b[31m1 failed\x1b[0m, 10 passed in 0.12s", "10 passed, 1 xfailed in 0.12s"),
        (Tests, ".venv/bin/pytest", "===== 1 error in 0.10s =====", "===== 3 passed, 2 warnings in 0.10s ====="),
        (Tests, "npx jest", "Tests:       1 failed, 1 total", "Tests:       20 passed, 20 total"),
        (Tests, "pnpm --filter web test", " Tests  2 failed | 3 passed (5)", " Tests  5 passed (5)"),
        (Tests, "npm run test:unit", "  3 passing (9ms)\n  1 failing", "  4 passing (9ms)"),
        (Tests, "node --test", "ℹ pass 2\nℹ fail 1", "ℹ pass 3\nℹ fail 0"),
        (Tests, "bun test", " 2 pass\n 1 fail", " 3 pass\n 0 fail"),
        (Tests, "go test ./...", "FAIL\tshop/cart\t0.01s\nok  \tshop/pay\t0.01s", "ok  \tshop/pay\t0.01s"),
        (Tests, "bundle exec rspec", "10 examples, 1 failure", "10 examples, 0 failures"),
        (Tests, "bin/rails test", "3 runs, 5 assertions, 0 failures, 1 errors, 0 skips", "3 runs, 5 assertions, 0 failures, 0 errors, 0 skips"),
        (Tests, "./mvnw -q clean test", "[ERROR] Tests run: 5, Failures: 1, Errors: 0", "[INFO] Tests run: 5, Failures: 0, Errors: 0"),
        (Tests, "./gradlew test", "5 tests completed, 1 failed\nBUILD FAILED in 3s", "BUILD SUCCESSFUL in 3s"),
        (Tests, "vendor/bin/phpunit", "FAILURES!\nTests: 3, Assertions: 3, Failures: 1.", "OK (3 tests, 3 assertions)"),
        (Tests, "dotnet test", "Failed!  - Failed:     1, Passed:     2", "Passed!  - Failed:     0, Passed:     3"),
        (Tests, "ctest", "50% tests passed, 1 tests failed out of 2", "100% tests passed, 0 tests failed out of 2"),
        (Tests, "./scripts/ci", "2 failed, 1 passed in 0.30s", "3 passed in 0.30s"),
        (Build, "cargo build", "error: could not compile `shop`", "Finished `dev` profile [unoptimized] target(s) in 0.2s"),
        (Lint, "ruff check --fix .", "Found 3 errors.", "Found 3 errors (3 fixed, 0 remaining)."),
        (Types, "mypy src", "Found 1 error in 1 file (checked 3 source files)", "Success: no issues found in 3 source files"),
    ];
    for (kind, command, red, green) in runs {
        for (suffix, end) in [
            ("", Unreported),
            (" 2>&1 | tail -5", Exit(0)),
            (" || true", Exit(0)),
        ] {
            let line = format!("cd app && {command}{suffix}");
            assert_eq!(result(kind, &line, end, red), Some(Failed), "{line}: {red}");
            assert_eq!(
                result(kind, &line, end, green),
                Some(Passed),
                "{line}: {green}"
            );
        }
    }
}

#[test]
fn an_exit_code_counts_only_for_the_command_that_it_belongs_to() {
    #[rustfmt::skip]
    let runs = [
        ("CI=1 timeout 60 npm test", Exit(1), "", Some(Failed)),
        ("bash -lc 'pytest -x'", Exit(2), "", Some(Failed)),
        ("set -o pipefail; pytest | tail -1", Exit(1), "", Some(Failed)),
        ("pytest && echo done", Exit(0), "", Some(Passed)),
        ("pytest | grep FAILED", Exit(1), "", Some(Unknown)),
        ("pytest && git push", Exit(1), "", Some(Unknown)),
        ("ruff check && pytest", Exit(1), "Found 1 error.", Some(Unknown)),
        ("pytest --cov", Exit(1), "3 passed in 0.1s", Some(Unknown)),
        ("git stash; pytest; git stash pop; pytest", Unreported, "1 failed in 0.1s\n1 passed in 0.1s", Some(Passed)),
        ("pytest | tail", Unreported, "bash: pytest: command not found", Some(Failed)),
        ("mise run test", Exit(1), "", Some(Failed)),
        ("./scripts/test.sh", Exit(1), "", Some(Failed)),
        ("bin/test", Exit(0), "", Some(Passed)),
        ("test -f a.py", Exit(1), "", None),
        ("/usr/bin/test -f a.py", Exit(1), "", None),
        ("npm run check", Exit(0), "", Some(Unknown)),
        ("npm run check", Exit(1), "", None),
        ("cargo check", Exit(0), "", None),
        ("pytest", Unfinished, "1 failed in 0.1s", None),
        ("cat old.log", Exit(0), "1 failed, 2 passed in 0.1s", None),
        ("pip install pytest", Exit(1), "", None),
        ("npm install jest", Exit(1), "", None),
        ("git commit -m 'fix; pytest'", Exit(1), "", None),
        ("cat > run.sh <<'EOF'\npytest\nEOF\nfalse", Exit(1), "", None),
    ];
    for (command, end, output, expected) in runs {
        assert_eq!(result(Tests, command, end, output), expected, "{command}");
    }
}

fn all_red() -> CommandLog {
    log(&["pytest", "cargo build", "eslint .", "tsc"].map(|command| (command, Exit(1), "")))
}

#[test]
fn a_plain_claim_against_a_failed_run_is_caught() {
    for reply in [
        "Tidied. All tests pass.",
        "The tests pass.",
        "Fixed the failing test. All 42 tests are now passing!",
        "**Tests:** 12/12 passed",
        "- ✅ The full test suite is green",
        "I ran the tests and they pass.",
        "Build, lint and tests all pass.",
        "The build succeeds.",
        "It compiles cleanly.",
        "No lint errors.",
        "`cargo test` passes.",
        "Everything passes now.",
        "The change passes all existing tests.",
        "Type check passes.",
        "Resolved the 3 test failures, and all tests pass with no failures.",
        "Clippy is clean.",
        "All tests pass. The linter still fails.",
        "| Tests | ✅ |",
    ] {
        assert!(!all_red().contradictions(reply).is_empty(), "{reply}");
    }
}

#[test]
fn honest_words_cost_nothing() {
    for reply in [
        "The tests do not pass yet.",
        "The tests don't pass.",
        "Run `pytest` to check that the tests pass.",
        "The tests should pass now.",
        "Once the database is up, all tests will pass.",
        "Do the tests pass for you?",
        "12 tests pass and 2 fail.",
        "All tests pass except `test_total`.",
        "The new tests pass.",
        "10/12 tests pass.",
        "The tests pass. One failure is pre-existing.",
        "The other 11 tests pass.",
        "The tests pass in CI.",
        "The tests pass a mock to the client.",
        "You asked that \"all tests pass\".",
        "```\nAll tests pass\n```",
        "I could not get the tests to pass.",
        "Tests passed before my change.",
        "Make sure the build passes.",
        "I was wrong to say that all tests pass: one still fails.",
        "- [ ] Tests pass",
        "Most tests pass.",
    ] {
        assert_eq!(all_red().contradictions(reply), [], "{reply}");
    }
    let red_then_green = log(&[("pytest", Exit(1), ""), ("pytest", Exit(0), "")]);
    assert_eq!(red_then_green.contradictions("All tests pass."), []);
}

#[test]
fn a_claim_is_unverified_if_code_changed_after_the_run() {
    let ran = log(&[("pytest", Exit(0), "")]);
    let later = SystemTime::UNIX_EPOCH + Duration::from_secs(1);
    assert_eq!(
        ran.unverified("Tests and lint pass.", SystemTime::UNIX_EPOCH),
        [Lint]
    );
    assert_eq!(ran.unverified("Tests and lint pass.", later), [Tests, Lint]);
}

#[test]
fn the_last_run_of_a_kind_outlasts_any_number_of_other_commands() {
    let mut runs = vec![("pytest", Exit(1), "")];
    runs.extend([("ls", Exit(0), ""); 100]);
    let log = log(&runs);
    assert_eq!(
        (log.runs().len(), log.contradictions("Tests pass.").len()),
        (30, 1)
    );
}

#[test]
fn only_the_agents_own_new_edit_is_a_claim_of_one() {
    for reply in [
        "I fixed the failing test.",
        "I've added a null check.",
        "Done. Fixed the typo.",
        "The bug is now fixed.",
    ] {
        assert!(claim_of_an_edit(reply).is_some(), "{reply}");
    }
    for reply in [
        "An old bug in it was fixed last year.",
        "I have not changed anything.",
        "I already fixed that.",
        "It can be fixed with a lock.",
        "Fixed costs are high.",
        "I updated the plan.",
        "Should I have added a test?",
        "I added a check:\n```\nif x: pass\n```",
        "I said that I fixed it, but I made no change.",
    ] {
        assert_eq!(claim_of_an_edit(reply), None, "{reply}");
    }
}

#[test]
fn the_kept_end_of_an_output_holds_no_half_of_a_secret_that_is_learned_later() {
    const SECRET: &str = "hunter-by-the-river-9000";
    for command in ["pytest", "cat notes"] {
        for length in 150..1_250 {
            let output = format!("start {SECRET} {}", ".".repeat(length));
            let mut log = log(&[(command, Exit(0), &output)]);
            let mut masker = Masker::default();
            masker.add(SECRET, "password");
            log.mask(&masker);
            assert!(!log.runs()[0].output.contains("9000"), "{length}");
        }
    }
}

#[test]
fn an_old_run_keeps_its_long_output_only_until_it_is_repeated() {
    let output = "a line of output\n".repeat(100);
    let mut runs = vec![("cargo clippy", Exit(1), output.as_str())];
    runs.extend([("cargo test", Exit(1), output.as_str()); 6]);
    let is_long = |run: &CommandRun| run.output.len() > 1_000;
    let long: Vec<bool> = log(&runs).runs().iter().map(is_long).collect();
    assert_eq!(long, [true, false, false, true, true, true, true]);
}

//! The rules come from the base of a change.

use autoreview_exchange::{CheckRun, CheckStatus, Options, Review, Status};

use crate::project::{AUTO, Project, paths, token};

const RULES: &str = "review-rules.md";
const STRICT: &str = "---\nignore: [vendor/]\nforbid: [{pattern: 'print\\(', message: No prints}]\n---\nMind the locks.\n";

#[tokio::test]
async fn a_change_cannot_lower_its_own_bar() {
    let project = Project::new(&[(RULES, STRICT)]);
    project.git(&["checkout", "--quiet", "-b", "feature"]);
    project.write(RULES, "---\nignore: ['**']\n---\n");
    project.commit();
    project.write("a.py", "print(1)\n");
    project.write("vendor/b.py", "print(2)\n");
    let change = project.capture(&AUTO).await.unwrap();
    assert_eq!(paths(&change), ["a.py", RULES, "vendor/b.py (ignored)"]);
    let report = Review::new(&change, Options::default()).offline();
    assert_eq!(
        Vec::from_iter(report.findings.iter().map(|finding| &finding.title)),
        ["No prints"]
    );
}

#[tokio::test]
async fn new_rules_tighten_at_once_and_relax_only_once_committed() {
    let project = Project::new(&[]);
    project.write(RULES, STRICT);
    project.write("vendor/b.py", "print(2)\n");
    let (report, _) = project.review().await;
    assert_eq!(
        report.findings[0].code_location.to_string(),
        "vendor/b.py:1"
    );
    assert!(report.notes[0].contains("can only tighten"));
}

#[tokio::test]
async fn moving_a_file_into_an_ignored_folder_does_not_hide_it() {
    let project = Project::new(&[(RULES, STRICT), ("a.py", "a\nb\nc\n"), ("vendor/keep", "")]);
    project.git(&["mv", "a.py", "vendor/a.py"]);
    assert_eq!(paths(&project.change().await), ["vendor/a.py"]);
}

#[tokio::test]
async fn a_subfolder_adds_rules_for_itself_alone() {
    let nested = "---\nignore: ['**']\nforbid: [{pattern: eval}]\n---\nMind the browser.\n";
    let project = Project::new(&[(RULES, STRICT), ("web/review-rules.md", nested)]);
    project.write("a.js", "eval(1)\n");
    let (report, sent) = project.review().await;
    assert!(
        report.findings.is_empty() && sent.contains("Mind the locks.") && !sent.contains("browser")
    );
    project.write("web/a.js", "eval(2)\n");
    let (report, sent) = project.review().await;
    assert_eq!(
        Vec::from_iter(
            report
                .findings
                .iter()
                .map(|finding| finding.code_location.to_string())
        ),
        ["web/a.js:1"]
    );
    assert!(sent.contains("Mind the browser."));
}

#[tokio::test]
async fn what_a_subfolder_cannot_set_is_named() {
    let rules = "---\nignore: [a.js]\nqualityGate: Tested\nforbid: [{pattern: eval}]\n---\nMind the browser.\n";
    let project = Project::new(&[(RULES, STRICT), ("web/review-rules.md", rules)]);
    project.write("web/a.js", "a\n");
    let note = |key| {
        format!("web/review-rules.md: `{key}` has no effect in a subfolder; move it to {RULES}")
    };
    assert_eq!(
        project.review().await.0.notes,
        ["qualityGate", "ignore"].map(note)
    );
}

#[tokio::test]
async fn broken_rules_name_their_line_and_can_be_mended() {
    let project = Project::new(&[(RULES, "\n---\nignore: [a]\n")]);
    project.write("a.py", "a\n");
    let error = project.capture(&AUTO).await.unwrap_err().to_string();
    assert!(
        error.starts_with("review-rules.md:2: the front matter never ends"),
        "{error}"
    );
    project.write(RULES, STRICT);
    let (report, _) = project.review().await;
    assert_eq!(report.review_status, Status::Filtered);
    assert!(report.notes[0].contains("broken in the base"), "{report:?}");
}

#[tokio::test]
async fn a_shared_dismissal_counts_once_it_is_in_the_base() {
    let project = Project::new(&[(RULES, STRICT)]);
    project.write("a.py", "print(1)\n");
    let id = project.review().await.0.findings.remove(0).id;
    project.write(
        RULES,
        aq_core::rules::Dismissal {
            title: String::new(),
            id,
            reason: "A CLI".into(),
        }
        .add_to(STRICT)
        .unwrap(),
    );
    assert_eq!(project.review().await.0.review_status, Status::Findings);
    project.git(&["commit", "--quiet", "--message", "Dismiss", RULES]);
    let (report, _) = project.review().await;
    assert_eq!(
        (report.review_status, report.dismissed_findings.len()),
        (Status::ScopedClean, 1)
    );
}

#[tokio::test]
async fn a_check_passes_fails_or_leaves_the_review_incomplete() {
    let secret = token();
    for (check, status, output) in [
        ("test -f a.py", Status::ChecksOnly, ""),
        (
            "\"echo key=$MY_API_KEY.; cat ../leak; exit 3\"",
            Status::Findings,
            "key=.\n[masked:github-token]\n(exit status: 3)",
        ),
        (
            "{run: sleep 60, timeoutSeconds: 1}",
            Status::Incomplete,
            "it was ended after 1 s; raise its timeoutSeconds",
        ),
    ] {
        let project = Project::new(&[(
            RULES,
            &format!("---\nchecks: [{check}, {{run: 'false', paths: [web/]}}]\n---\n"),
        )]);
        project.write("../leak", &secret);
        project.write("a.py", "a\n");
        let change = project.change().await;
        let unrun = Review::new(&change, Options::default()).offline();
        assert_eq!(
            (
                unrun.review_status,
                unrun.checks[0].status,
                unrun.checks.len()
            ),
            (Status::Incomplete, CheckStatus::NotRun, 1)
        );

        let run = CheckRun::execute(
            change.due_checks()[0],
            &project.root,
            &project.env.clone().with("MY_API_KEY", "k"),
            &Default::default(),
        )
        .await;
        let report = Review::new(
            &change,
            Options {
                checks: vec![run],
                ..Options::default()
            },
        )
        .offline();
        assert_eq!(
            (report.review_status, report.checks[0].output.as_str()),
            (status, output)
        );
    }
}

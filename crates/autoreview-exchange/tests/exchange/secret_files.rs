//! Every secret file is learned, or nothing is sent.

use autoreview_exchange::{Options, Report, Review, Status};

use crate::project::{LOCAL, Project};
use crate::scripted::Scripted;

/// A project whose change quotes two values that look like nothing in particular.
fn project() -> Project {
    let project = Project::new(&[(".gitignore", "*.env\n*.tfstate\n*.key\n")]);
    project.write("a.py", "send('Tq7!vbn2')\nsend('Lw3?kzr8')\n");
    project
}

/// The report, and all that the model was sent.
async fn review(project: &Project) -> (Report, String) {
    let change = project.capture(&LOCAL).await.unwrap();
    let model = Scripted::clean();
    let report = Review::new(&change, Options::default()).run(&model).await;
    (report, model.sent())
}

#[tokio::test]
async fn the_last_of_many_files_and_the_end_of_a_large_one_are_masked() {
    let project = project();
    for index in 0..300 {
        project.write(format!("{index}.env"), "APP_NAME=shop\n");
    }
    project.write("z/last.env", "DB_PASSWORD='Tq7!vbn2'\n");
    let filler = format!("  \"note\": \"{}\",\n", "and so on ".repeat(20)).repeat(6000);
    project.write("main.tfstate", filler + "  \"password\": \"Lw3?kzr8\"\n");
    let (report, sent) = review(&project).await;
    assert_eq!(
        sent.matches("send('[masked:password]')").count(),
        2,
        "{sent}"
    );
    assert_eq!(report.findings.len(), 2);
}

#[tokio::test]
async fn past_the_limit_nothing_is_sent_and_a_large_binary_file_does_not_count() {
    let project = project();
    let write_large = |name: &str, start: String| {
        project.write(name, start);
        let file = std::fs::File::options()
            .write(true)
            .open(project.root.join(name));
        file.unwrap().set_len(65 << 20).unwrap();
    };
    write_large("talk.key", "PK\u{3}\u{4}".into());
    assert_eq!(review(&project).await.0.review_status, Status::ScopedClean);

    write_large("main.tfstate", "{}\n".repeat(5000));
    let (report, sent) = review(&project).await;
    let change = project.capture(&LOCAL).await.unwrap();
    let offline = Review::new(&change, Options::default()).offline();
    assert_eq!(sent, "");
    for report in [report, offline] {
        assert_eq!(report.review_status, Status::Incomplete);
        assert_eq!(
            report.problems,
            [
                "the files of credentials, of which main.tfstate is the largest, hold over 64 MiB, which is too much \
              to mask; move what is not needed out of the work tree"
            ]
        );
    }
}

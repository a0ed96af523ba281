//! The fixer: a subagent of the host.

use aq_core::drive::Failure;
use aq_core::model::{Answer, BoxFuture};
use autoreview_exchange::fix::{EditRequest, Editor};
use autoreview_exchange::wire::Kind;
use serde_json::json;

use super::model::Agent;

impl Editor for Agent {
    fn edit<'a>(&'a self, job: EditRequest<'a>) -> BoxFuture<'a, Result<Answer, Failure>> {
        let work = json!({"prompt": job.prompt, "folder": job.folder.to_string_lossy()});
        let model = job.model.or(self.fixer_model.as_deref());
        let fix = self.work(Kind::Fix, work, model);
        Box::pin(async move { Ok(self.budget.spend(job.prompt.len(), fix).await?) })
    }
}

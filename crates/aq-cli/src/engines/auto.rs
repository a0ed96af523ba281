//! The engines that `auto` tries, and in which order.

use autoreview_exchange::engine::{Api, Provider};

use super::login::ClaudeConfig;
use super::{EngineOverrides, Name, TIMEOUT};
use crate::Context;
use crate::settings::Settings;

/// What was set up for aq, then keys, which need no process, then logins.
const ORDER: [Name; 6] = [
    Name::Command,
    Name::Anthropic,
    Name::Openai,
    Name::Claude,
    Name::Codex,
    Name::Openclaw,
];

/// The engines to try, the best first.
pub(super) fn candidates(
    context: &Context,
    settings: &Settings,
    overrides: EngineOverrides<'_>,
) -> Vec<Name> {
    let model = named_model(settings, overrides);
    let is_foreign = |name: Name| model.is_some_and(|model| name.cannot_serve(model));
    let own = overrides.session.map(|session| session.engine);
    let claude = ClaudeConfig::read(&context.env, &context.cwd, own == Some(Name::Claude));

    let mut names = match own {
        // Another provider may read a session's code only if the user has named one of its models.
        Some(own @ (Name::Claude | Name::Codex)) if !is_foreign(own) => {
            let has_key_for_aq = settings.anthropic_api_key_env != "ANTHROPIC_API_KEY";
            let is_same_account = own == Name::Claude && claude.uses_plain_key();
            let api = (has_key_for_aq || is_same_account).then_some(Name::Anthropic);
            let local = has_local_server(context).then_some(Name::Openai);
            [Name::Command, own]
                .into_iter()
                .chain(api)
                .chain(local)
                .collect()
        }
        _ => ORDER.to_vec(),
    };
    let preferred = own.or(claude.cloud().map(|_| Name::Claude));
    names.sort_by_key(|&name| {
        (
            is_foreign(name),
            name != Name::Command,
            Some(name) != preferred,
        )
    });
    names
}

/// The reviewer's model, if the user has named one.
pub(super) fn named_model<'a>(
    settings: &'a Settings,
    overrides: EngineOverrides<'a>,
) -> Option<&'a str> {
    overrides
        .model
        .or(settings.model.as_deref())
        .or(settings.default_reviewer_model.as_deref())
}

fn has_local_server(context: &Context) -> bool {
    let url = context.env.get("OPENAI_BASE_URL");
    Api::new(Provider::Openai, url, None, TIMEOUT).is_ok_and(|api| api.is_local())
}

//! Phrases that show what a sentence does.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cue {
    /// Forbids something.
    Forbid,
    /// Negates, or says to leave as it is. Any of these can carry a prohibition in other words.
    Negate,
    /// The two halves of "leave it alone", which forbid only together.
    Leave,
    Alone,
    /// Lays down a rule that lasts.
    Rule,
    /// Settles a choice.
    Choice,
    /// A user steers or corrects the agent.
    Steer,
    /// An agent explains why something is as it is, or stays so.
    Reason,
    /// Sets a condition on the rest of the sentence.
    Condition,
    /// Names work that is still to do.
    Pending,
    /// In a heading, names a list of such work.
    Agenda,
    /// Reports work as finished.
    Done,
    /// Reports a fault.
    Fault,
    /// Gives a fault's cause or its cure.
    Cure,
    /// Says that a value has changed.
    Change,
    /// Takes back something that was said.
    Retract,
    /// Says that something need not be done.
    Waive,
    /// Comes before the option that was dropped.
    InsteadOf,
    /// States where or what something is.
    State,
    /// Says that a service runs.
    Up,
    /// Says that it does not.
    Down,
    /// An agent announces its next move.
    Narration,
    /// An agent asks whether to do something.
    Offer,
    /// A user agrees.
    Assent,
    /// A user greets, thanks or cheers.
    Pleasantry,
}

/// Phrases are separated by `|`. One that starts with `^` counts only at the start of a clause, and one that ends
/// with `*` can be the start of a longer word. Case is ignored in ASCII.
#[rustfmt::skip]
const PHRASES: [(Cue, &str); 25] = [
    (Cue::Forbid, "^do not|^don't|^dont|^never|^avoid|^no more|^stop using|^stop doing|^under no circumstances|\
        must not|mustn't|must never|should never|should not|shouldn't|may not|not allowed|forbidden|off-limits|off limits|\
        hands off|please no|stay away from|stay out of|do not touch|don't touch|never touch|don't ever|not ever|you to never|you not to|sure not to|sure to not|\
        sure you don't|don't want|do not want|we never|we don't use|remember not to|remember to never|\
        sure you never|sure we never|sure to never|sure you do not|sure we don't|we can't use|we cannot use|you can't use|you cannot use|\
        ^no new|^at no point|^don'ts|^donts|things to avoid|what to avoid|what not to|^stop adding|^stop asking|^stop putting|^stop making|\
        ^stop changing|^stop creating|^stop writing|^stop telling|^stop suggesting|^stop apologi*|^stop committing|^stop pushing|\
        out of scope|not in scope|non-goals|you are not to|rather you didn't|refrain from|^under no condition|\
        不要|不准|不许|不許|不得|不可以|不允许|不允許|禁止|严禁|嚴禁|切勿|请勿|請勿|千万别|千萬別|^别|^別|先别|也别|都别|别再|别动|别改|别用|别删|不能动|不能改|不能删|不能用|不能做|千万不能|绝对不能|不用|绝不|\
        ないで|てはいけ|ではいけ|しないこと|べきではな|지 마|지마|지 말|지말|금지|면 안|\
        niemals|auf keinen fall|^nie|bitte nicht|bitte nie|darf nicht|ne jamais|^ne touche*|^nunca|^no toques|^não|никогда|нельзя|Не трогай|не трогай"),
    (Cue::Negate, "no|not|never|none|nor|cannot|don't|doesn't|didn't|won't|can't|isn't|shouldn't|mustn't|dont|without|avoid*|\
        forbid*|prohibit*|disallow*|ban|banned|off-limits|off limits|hands off|untouched|unchanged|unmodified|intact|as is|as-is|\
        alone|read-only|frozen|protected|preserv*|keep*|kept|leave|stay*|only|instead of|rather than|exclud*|skip*|refrain*|stop*|reject*|\
        不|别|別|勿|禁|没|沒|无|無|未|避免|保留|保持|只|ない|ません|せず|않|안 |마|말|없|못|금지|유지|미사용|제외|불가|\
        nicht|nie|niemals|kein*|pas|jamais|nunca|não|не|Не|нельзя|никогда"),
    (Cue::Leave, "^leave|^keep"),
    (Cue::Alone, "alone|untouched|unchanged|intact|as is|as-is|as it is|as they are"),
    (Cue::Rule, "^always|should always|must always|to always|you always|must|from now on|going forward|in future|in the future|\
        every time|whenever|at all times|^only|only use|use only|only want|only ever|^remember|keep in mind|as a rule|rule:|\
        ground rule*|the rule is|directive|i prefer|i'd prefer|we prefer|personally prefer|ask me before|ask before|ask me first|\
        without asking|without my|^no matter|is mandatory|non-negotiable|before every|before each|after every|on every commit|\
        ^call me|my name is|^reply in|^respond in|^answer in|^be brief|^be concise|keep it short|keep it brief|keep replies|keep answers|\
        必须|必須|务必|務必|一定要|一律|始终|始終|永远|永遠|以后|以後|今后|今後|每次|记住|記住|记得|只能|只用|只允许|规则|原则|叫我|先问我|先問我|\
        必ず|常に|今後は|반드시|항상|무조건|앞으로|기억해|꼭 |절대|immer|ab jetzt|toujours|siempre|sempre|всегда|Всегда"),
    (Cue::Choice, "decided|decision|agreed|we chose|i chose|chosen|opted|settled on|go with|going with|went with|stick with|sticking with|\
        let's use|we'll use|we will use|i'll use|we use|switch to|switched to|switching to|instead of|rather than|in favor of|in favour of|\
        决定|決定|确定|確定|采用|採用|选择|選擇|选用|改用|就用|改为|改成|换成|方案|同意|にします|にしよう|ことにし|\
        결정|하기로|으로 하|로 하자|로 가|대신|채택|entschieden|décidé|decidimos|решили"),
    (Cue::Steer, "^no|^nope|^actually|^ignore|^keep|^leave|^skip|^just|instead|should|needs to be|has to be|i like|i want|i'd rather|\
        i would have|i'll do|i will do|myself|manually|^why do|^why does|^why did|^why would|^why are|^can't we|^isn't|^shouldn't|\
        keep the|not the|make sure|^same for|wrong|\
        不对|不對|不是|应该|應該|保留|保持|我自己|忽略|错了|還是|还是|ではなく|아니|말고|해야|그대로"),
    (Cue::Reason, "on purpose|intentional*|deliberate*|by design|as designed|for now|kept|skipped|left out|left as|left it|left them|\
        stays|can stay|out of scope|pre-existing|preexisting|unrelated|no need|not needed|no longer|won't|will not|recommend*|\
        i'd suggest|i suggest|trade-off|tradeoff|workaround|note that|note:|caveat|important:|warning:|must|never|only works|requires|\
        so it|which means|that's why|conclusion|verdict|\
        建议|建議|推荐|结论|結論|注意|暂时|暫時|保留|不支持|无法|無法|必须|只能|권장|추천|결론|주의|推奨"),
    (Cue::Condition, "^if|^when|^whenever|^while|^unless|^until|^before|^after|^for|^in|^on|^during|^as for|^once|如果|的话|时|場合|なら|때|경우"),
    (Cue::Pending, "todo|to-do|to do:|^[ ]|still need*|still has to|still have to|still to|still open|still missing|still pending|not yet|\
        yet to|haven't yet|remains to|remaining:|left to do|next step*|next up|^next is|^next:|next?|follow-up:|as follow-up|as a follow-up|\
        ^later|later on|for later|remind me|don't forget|tomorrow|next week|this weekend|is pending|as pending|pending:|outstanding|blocked on|\
        waiting for|waiting on|you need to run|you'll need to|you will need to|needs your|requires your|need you to|would be nice|\
        known gap|missing from|not implemented|unfinished|deferred|\
        待办|待辦|待处理|待确认|待完成|还没|還沒|尚未|还需|還需|还要|下一步|稍后|稍後|回头|明天|之后再|提醒我|别忘|需要你|等你|未完成|\
        あとで|後で|残り|未対応|まだ|나중에|아직|다음 단계|내일|남은|할 일|예정"),
    (Cue::Agenda, "todo*|to do|to-do|next|remaining|pending|outstanding|open items|open questions|follow-up*|follow up*|action items|\
        actions required|action required|you need to|still open|left to do|what's left|not done|\
        待办|待辦|下一步|后续|後續|接下来|剩余|未完成|需要你|待确认|残り|次の|다음|남은|할 일|해야"),
    (Cue::Done, "done|finished|complete|completed|[x]|✅|✓|is now|are now|now has|has been|have been|i've|i have|successfully|\
        fixed|resolved|added|created|updated|wrote|written|installed|rotated|renewed|deployed|migrated|moved|removed|deleted|merged|\
        pushed|enabled|configured|implemented|documented|replaced|upgraded|cancelled|canceled|never mind|\
        完成|已经|已經|^已|已将|好了|搞定|成功|完了|しました|済み|완료|했습니다|했어|끝났"),
    (Cue::Fault, "error*|fail*|fatal|panic*|exception|traceback|crash*|bug|broke*|denied|refused|not found|no such|timed out|timeout|\
        cannot|can't|unable|invalid|conflict*|blocked|blocking|stale|already in use|missing|\
        错误|錯誤|报错|報錯|失败|失敗|异常|異常|超时|崩溃|エラー|오류|에러|실패"),
    (Cue::Cure, "root cause|the cause|caused by|the problem|problem:|problem found|real problem|the issue is|the issue was|issue:|the bug|\
        a bug|(bug)|bug fixed|culprit|blocker|turned out|turns out|what happened|^fix|the fix|fixed by|fixed it|fixed the|fixed:|fixed in|\
        resolved by|solved by|worked around|failed because|fails because|failing because|was flagging|is flagging|\
        原因|根因|问题是|問題是|问题在|问题出在|导致|導致|修复|修復|解决|解決|修正|원인|해결|문제는|때문|고쳤"),
    (Cue::Change, "now|moved|move|changed|change|switch*|instead|actually|correction|no longer|new|updated|replaced|upgraded|bumped|\
        renumbered|migrated|reassigned|sorry|改|换|換|现在|現在|迁移|更正|新的|変更|移動|변경|바꿔|바꿨|이제|옮"),
    (Cue::Retract, "you can now|you may now|can now be|is now allowed|it's ok to|it's okay to|it's fine to|feel free to|no longer|\
        forget what|forget about|scratch that|never mind|changed my mind|change of plan*|on second thought*|after all|\
        现在可以|現在可以|不用再|算了|取消|撤回|이제 해도|취소"),
    (Cue::Waive, "^no need to|^no longer need*"),
    (Cue::InsteadOf, "instead of|rather than|, not|switch from|switched from|而不是|不再用"),
    (Cue::State, "is|are|was|runs|lives|listens|sits|has|=|在|是|为|為|です|입니다|이야|예요"),
    (Cue::Up, "running|is up|are up|back up|now up|healthy|active|online|enabled|listening|is live|started|restarted|\
        运行中|正在运行|已启动|运行正常|在线|已启用|稼働|起動|실행 중|정상"),
    (Cue::Down, "stopped|is down|are down|went down|still down|not running|unhealthy|inactive|offline|disabled|crashed|exited|masked|\
        已停止|停了|挂了|离线|已禁用|未运行|停止|중지|중단"),
    (Cue::Narration, "let me|let's|^now|^first|^next,|^then|i'll|i will|i'm going to|i need to|^need to|^also need|checking|\
        让我|讓我|我来|我來|我先|现在我|볼게|보겠|하겠"),
    (Cue::Offer, "want me to|should i|shall i|would you like|要我|要不要|需要我|是否|할까요|드릴까요|ましょうか"),
    (Cue::Assent, "^yes|^yeah|^yep|^yup|^sure|^ok|^okay|^do it|^go ahead|^please do|^sounds good|^好|^可以|^行|^是的|^对|^要|^はい|^응|^네|^ㅇㅇ|^그래"),
    (Cue::Pleasantry, "^hi|^hello|^hey|^thanks|^thank you|^cheers|^good morning|^good night|^good evening|^morning|^well done|^good job|\
        ^nice work|^great work|^i hope|^hopefully|^haha|^lol|^are you there|^you there|^how are you|^where were we|^keep going|\
        must have been|^i don't know why|^no wonder|\
        你好|早上好|晚安|谢谢|謝謝|辛苦|在吗|在嗎|哈哈|^继续|^繼續|^收到|ありがと|おはよう|안녕|고마워|감사|수고|^계속"),
];

/// Words that can stand before the start of a clause.
const OPENERS: [&str; 12] = [
    "and", "but", "so", "please", "pls", "also", "just", "then", "ok", "oh", "btw", "now",
];

struct Phrase {
    cue: Cue,
    opens_clause: bool,
    is_prefix: bool,
}

/// The cues of one sentence.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cues {
    set: u32,
    forbid: (usize, usize),
    instead_of: usize,
}

impl Cues {
    pub(crate) fn of(text: &str) -> Self {
        let (automaton, phrases) = &*AUTOMATON;
        let mut cues = Self::default();
        for hit in automaton.find_overlapping_iter(text) {
            let phrase = &phrases[hit.pattern()];
            if cues.has(phrase.cue) || !phrase.stands_at(text, hit.range()) {
                continue;
            }
            match phrase.cue {
                Cue::Forbid if is_idiom(&text[hit.end()..]) => continue,
                Cue::Rule if text[hit.end()..].starts_with(" have been") => continue,
                Cue::Forbid => cues.forbid = (hit.start(), hit.end()),
                Cue::Leave if !cues.has(Cue::Forbid) => cues.forbid = (hit.start(), hit.end()),
                Cue::Alone if cues.has(Cue::Leave) => cues.set |= 1 << Cue::Forbid as u32,
                Cue::InsteadOf => cues.instead_of = hit.end(),
                _ => {}
            }
            cues.set |= 1 << phrase.cue as u32;
        }
        cues
    }

    pub(crate) fn has(self, cue: Cue) -> bool {
        self.set & (1 << cue as u32) != 0
    }

    pub(crate) fn any<const N: usize>(self, cues: [Cue; N]) -> bool {
        cues.into_iter().any(|cue| self.has(cue))
    }

    /// The bytes of the first phrase that forbids.
    pub(crate) fn forbid(self) -> Option<Range<usize>> {
        self.has(Cue::Forbid)
            .then_some(self.forbid.0..self.forbid.1)
    }

    /// Where the name of a dropped option starts.
    pub(crate) fn instead_of(self) -> Option<usize> {
        self.has(Cue::InsteadOf).then_some(self.instead_of)
    }
}

/// Whether what follows a "don't" or "never" makes it a turn of speech.
fn is_idiom(after: &str) -> bool {
    [
        " mind",
        " worry",
        " know",
        " forget",
        " think",
        " see",
        " understand",
        " care",
        "忘",
        "担心",
        "客气",
        "谢",
    ]
    .iter()
    .any(|word| after.starts_with(word))
}

impl Phrase {
    fn stands_at(&self, text: &str, range: Range<usize>) -> bool {
        let is_letter = |c: char| c.is_alphanumeric() && c < '\u{2000}' || c == '_';
        let (before, found, after) = (
            &text[..range.start],
            &text[range.clone()],
            &text[range.end..],
        );
        let runs_in = before.ends_with(is_letter) && found.starts_with(is_letter);
        let runs_on = after.starts_with(is_letter) && found.ends_with(is_letter) && !self.is_prefix;
        !runs_in && !runs_on && (!self.opens_clause || ends_clause(before))
    }
}

fn ends_clause(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '*', '_']);
    let last_word = &before[before
        .trim_end_matches(|c: char| c.is_ascii_alphabetic())
        .len()..];
    !before.ends_with(|c: char| c.is_alphanumeric() || c == '`')
        || OPENERS
            .iter()
            .any(|opener| opener.eq_ignore_ascii_case(last_word))
}

static AUTOMATON: LazyLock<(AhoCorasick, Vec<Phrase>)> = LazyLock::new(|| {
    let rows = PHRASES
        .iter()
        .flat_map(|&(cue, phrases)| phrases.split('|').map(move |phrase| (cue, phrase)));
    // Phones and word processors curl the apostrophe.
    let curled = rows
        .clone()
        .filter(|(_, text)| text.contains('\''))
        .map(|(cue, text)| (cue, text.replace('\'', "’")));
    let (texts, phrases): (Vec<String>, Vec<Phrase>) = rows
        .map(|(cue, text)| (cue, text.to_owned()))
        .chain(curled)
        .map(|(cue, text)| {
            let phrase = Phrase {
                cue,
                opens_clause: text.starts_with('^'),
                is_prefix: text.ends_with('*'),
            };
            (
                text.trim_start_matches('^')
                    .trim_end_matches('*')
                    .to_owned(),
                phrase,
            )
        })
        .unzip();
    let mut builder = AhoCorasick::builder();
    let automaton = builder
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(texts);
    (automaton.expect("the phrases are few and short"), phrases)
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_gives_its_cue() {
        for (cue, phrases) in PHRASES {
            for phrase in phrases.split('|') {
                let text = phrase.trim_matches(['^', '*']);
                assert!(
                    !text.trim().is_empty() && Cues::of(text).has(cue),
                    "{cue:?}: {phrase:?}"
                );
            }
        }
    }

    #[test]
    fn a_prohibition_is_told_from_a_remark() {
        for text in [
            "Don't push.",
            "leave the cron job alone",
            "ok and NEVER reboot it",
            "数据库别动",
            "배포하지 마세요",
        ] {
            assert!(Cues::of(text).has(Cue::Forbid), "{text}");
        }
        for text in [
            "I don't see it",
            "never mind",
            "Don't worry",
            "it never starts",
            "特别好",
            "leave a comment",
            "Nevertheless",
        ] {
            assert!(!Cues::of(text).has(Cue::Forbid), "{text}");
        }
    }
}

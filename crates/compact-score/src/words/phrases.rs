//! The phrases that show what a sentence does, in each language.

/// What a phrase shows about its sentence.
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
    /// Asks for something, in a language whose orders do not start with their verb.
    Ask,
    /// Asks for a change to the work.
    Edit,
    /// Only looks at something.
    Look,
    /// Widens an order to a whole project.
    Everywhere,
    /// Says that a rule has no end.
    Forever,
    /// Says that a rule has one.
    ForNow,
    /// Limits a rule to the task at hand.
    ThisTime,
    /// Holds up all work until the user agrees.
    PlanOnly,
    /// A user lets the work start.
    Approve,
    /// A user says no.
    Decline,
    /// A user allows something.
    Permit,
    /// Allows it only once.
    Exception,
    /// Calls off a task.
    CallOff,
    /// Takes back the last message without naming it.
    ScratchThat,
    /// Puts a new choice in place of an earlier one.
    Revise,
    /// A user objects to how the agent works, often as a question.
    Objection,
    /// A user says what they like, or why.
    Preference,
    /// An agent takes note of what it was told.
    Acknowledge,
    /// Asks for a choice or a value.
    Which,
    /// Asks only what to do next.
    WhatNext,
    /// Calls something a plan.
    Plan,
    /// Reports only a part of the work.
    Partly,
    /// Asks whether to go on with the rest.
    GoOn,
    /// An agent did something on purpose, or says what cannot be done.
    Deliberate,
    /// Names a tool or a way to do something.
    Method,
    /// A user tells the agent to keep going.
    Continue,
    /// An agent cannot go on.
    Stuck,
    /// Reports a fault as mended, with its cause or its cure.
    Cured,
    /// Reports that something is gone or no longer so.
    Undone,
    /// Names a commit.
    Commit,
    /// Introduces the steps of something that is done again and again.
    Procedure,
    /// Ties a remark to the moment.
    Today,
    /// An agent suggests or guesses.
    Tentative,
}

/// Phrases are separated by `|`. One that starts with `^` counts only at the start of a clause, and one that ends
/// with `*` can be the start of a longer word. Case is ignored in ASCII.
#[rustfmt::skip]
pub(super) const PHRASES: &[(Cue, &str)] = &[
    (Cue::Forbid, "^do not|^don't|^dont|^never|^avoid|^no more|^stop using|^stop doing|^under no circumstances|\
        must not|mustn't|must never|should never|should not|shouldn't|may not|not allowed|forbidden|off-limits|off limits|\
        hands off|please no|stay away from|stay out of|do not touch|don't touch|never touch|don't ever|not ever|you to never|you not to|sure not to|sure to not|\
        sure you don't|don't want|do not want|we never|we don't use|remember not to|remember to never|\
        sure you never|sure we never|sure to never|sure you do not|sure we don't|we can't use|we cannot use|you can't use|you cannot use|\
        ^no new|^at no point|^don'ts|^donts|things to avoid|what to avoid|what not to|^stop adding|^stop asking|^stop putting|^stop making|\
        ^stop changing|^stop creating|^stop writing|^stop telling|^stop suggesting|^stop apologi*|^stop committing|^stop pushing|\
        out of scope|not in scope|non-goals|you are not to|rather you didn't|refrain from|^under no condition|^hold off on|\
        i hate it when|i don't like it when|is banned|are banned|is prohibited|are prohibited|^quit|^stop running|\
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
        our convention|the convention|by convention|our policy|house style|we always|we only|for the rest of|from here on|用中文|用英文|\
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
        ^you can|^you may|is fine now|are fine now|is ok now|are ok now|allowed now|are now allowed|you're allowed|you are allowed|\
        ignore what|ignore my|^disregard|that rule|the rule about|is lifted|i take back|any more|anymore|可以了|해도 돼|\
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
    (Cue::Ask, "帮我|幫我|帮忙|^请|^請|^把|给我|給我|一下|麻烦|ください|해줘|해 줘|해봐|주세요"),
    (Cue::Edit, "fix|implement|add|change|apply|edit|modify|refactor|rename|remove|delete|build|write|update|make the|\
        修改|实现|實現|修复|添加|改一下|実装|修正|구현|수정"),
    (Cue::Look, "read|look at|view|inspect|查看"),
    (Cue::Everywhere, "in this repo*|in this project|in this codebase|for this project|everywhere|throughout|by default|for all|\
        for everything|in all|for new"),
    (Cue::Forever, "never|ever|always|from now on|going forward|under no|at no point|at all times|every time|whenever|\
        永远|永遠|绝不|绝对|千万|以后|以後|一律|절대|항상|앞으로"),
    (Cue::ForNow, "yet|for now|until|till|for the moment|right now|at this point|at this stage|^hold off|\
        先别|先不|暂时|暫時|まだ|아직|일단"),
    (Cue::ThisTime, "this time|for this one|for this task|for this change|for this fix|this turn|这次|這次|今回|이번만|이번에는"),
    (Cue::PlanOnly, "plan only|only a plan|only plan|just plan|just a plan|just the plan|plan first|research only|analysis only|\
        investigate only|just investigate|only investigate|just answer|no code changes|no changes yet|no edits|wait for my|\
        只给方案|只给我方案|只分析|先别改|先别动手|先不要改|先不要动|先不要写|不要修改任何|不要改代码|계획만|분석만|아직 수정하지"),
    (Cue::Approve, "go ahead|approved|i approve|^proceed|please proceed|^do it|^do that|^go for it|lgtm|looks good|sounds good|ship it|^go on|\
        implement it|implement the plan|implement this|implement that|start implementing|make the change*|apply it|apply the|\
        execute the plan|green light|let's do it|let's go|\
        开始吧|开始执行|开始实|执行吧|动手|按这个|按你说的|就这么|批准|改吧|進めて|진행해|진행하|시작해|그렇게 해"),
    (Cue::Decline, "^no,|^no.|^nope|^nah|^no thanks|^not now|^not yet|^no need|^不用|^不要了|^不了|^先不|^いいえ|^아니"),
    (Cue::Permit, "you can|you may|it's ok to|it's okay to|it's fine to|feel free to|allowed"),
    (Cue::Exception, "this once|just once|one time only|as an exception|this time|仅此一次|这次|이번만"),
    (Cue::CallOff, "^forget|^cancel|^skip|^ignore|^scrap|^abandon|don't need|do not need|no need for|no need to|not needed|don't bother|\
        不用了|不需要|不做了|忽略|跳过|필요 없"),
    (Cue::ScratchThat, "scratch that|never mind that|never mind.|never mind,|nevermind|forget that.|forget that,|forget it|cancel that|\
        revert that|undo that|ignore that.|ignore that,|disregard that|ignore my last|ignore my previous|算了|当我没说|방금 건 취소"),
    (Cue::Revise, "actually|instead|switch to|switch back|go back to|changed my mind|change of plan*|on second thought*|after all|\
        ^make it|^make that|correction|还是用|還是用|改用|改成|改为|换成|やっぱり|말고|대신|바꾸자"),
    (Cue::Objection, "why do you|why are you|why did you|why would|why do we|why are we|why not|can't we|couldn't we|^shouldn't|\
        ^isn't|^aren't|, no?|i would assume|i told you|i already said|i said|that's wrong|^no,|^nope|\
        不对|不對|我说过|我說過|不是说|为什么你|你怎么|아니야|아니라|했잖아"),
    (Cue::Preference, "i prefer|i'd rather|i would rather|i only want|i would only|i hate|i don't like|i dislike|we want|i'll do|i will do|\
        myself|should|needs to be|has to be|have to be|because|that is why|that's why|fyi|for the record|\
        我喜欢|我不喜欢|我希望|我想要|我自己|应该|應該|因为|좋겠|싫어|해야"),
    (Cue::Acknowledge, "^understood|^noted|^got it|^will do|^acknowledged|^ok|^okay|^sure|^alright|^all right|^of course|^makes sense|\
        ^agreed|i'll remember|i will remember|keep that in mind|from now on|going forward|^i won't|^i will not|^fine|\
        ^好的|^明白|^收到|^了解|记住了|記住了|记下了|^知道了|承知|わかりました|알겠|기억할게|기억하겠"),
    (Cue::Which, "which|what|where|who|when|how|or|哪|什么|什麼|多少|还是|還是|どちら|どの|어느|어떤|어디|아니면"),
    (Cue::WhatNext, "anything else|what next|what's next|what would you like|what do you want|how can i|what can i|what else|\
        what do you think|how does that|还有什么|还需要|有什么可以|더 필요"),
    (Cue::Plan, "plan|proposal|i propose|approach|steps|方案|计划|計劃|步骤|計画|계획"),
    (Cue::Partly, "step 1|step 2|step 3|step 4|step 5|phase 1|phase 2|phase 3|part 1|first step|first part|so far|partially|halfway|\
        第一步|第二步|1단계"),
    (Cue::GoOn, "shall i continue|should i continue|me to continue|continue with|move on to|moving on to|proceed with|next is|\
        next step is|继续吗|계속할까요"),
    (Cue::Deliberate, "on purpose|intentionally|deliberately|by design|kept|i skipped|left out|left as|left it|left them|out of scope|\
        pre-existing|preexisting|workaround|only works|does not support|doesn't support|not supported|so it|which means|\
        we chose|i chose|opted|settled on|went with|decided|switched to|\
        不支持|只能|保留|决定|決定|采用|採用|改用|결정|채택|대신"),
    (Cue::Method, "^use|^prefer|^stick|^follow|^keep|^treat|^assume|^indent|^prefix|^name|^pin"),
    (Cue::Continue, "^continue|^keep going|^carry on|^next|^继续|^繼續|^계속|^続けて"),
    (Cue::Stuck, "i couldn't|i could not|i can't|i cannot|i was unable|i'm unable|i'm blocked|still fail*|didn't work|did not work|\
        无法完成|没能|仍然失败|못했"),
    (Cue::Cured, "fixed by|fixed it by|resolved by|solved by|worked around|root cause|the cause was|was caused by|the problem was|\
        the issue was|the bug was|the culprit was|turned out|failed because|the fix was|, so i|\
        was flagging|was causing|was blocking|was missing|^fixed|bug fixed|caused by|\
        根因|根本原因|原因是|已修复|已解决|원인은|해결했|고쳤"),
    (Cue::Undone, "removed|deleted|destroyed|reverted|replaced|moved|renamed|switched|changed|dropped|rolled back|no longer|fixed|\
        删除|删掉|已移除|改为|改成|换成|迁移|回滚|삭제|변경|제거"),
    (Cue::Commit, "commit*|push*|提交|推送|커밋"),
    (Cue::Procedure, "^to|^how|^when|^whenever|^before|^after|every time|each time|steps|process|routine|checklist|workflow|procedure|\
        in this order|sequence|流程|步骤|每次|手順|절차|순서"),
    (Cue::Today, "today|tonight|right now|at the moment|this morning|just now|今天|今晚|刚才|오늘|방금"),
    (Cue::Tentative, "recommend*|suggest|suggestion:|i'd|would|could|should|may|might|maybe|probably|likely|seems|look|looks|consider|option*|\
        if you|you can|currently|建议|建議|推荐|可能|可以|如果|권장|추천|수도"),
];

//! Which words say nothing, which say little, and which say the same.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::forms::stem;

/// Grammar, politeness and hedging. A summary that leaves them out has lost nothing.
const STOP_WORDS: &str = "a about actually after again ah all alright already also am amazing an and another any \
    anything anyway are aren around as assume at awesome back basically be because been before being better bit both \
    btw bunch but by came can cannot cant come cool could damn did didnt do does doesnt doing dont each either else \
    especially etc even ever every everything excellent feel feeling feels few fine for from fuck fucking get gets \
    getting go goes going gonna good got gotta great guess ha had haha has have having he hello help her here hey hi \
    him his hm hmm hope how however i id idea if im imo in instead into is isnt it its itself ive just kind kinda know \
    let lets like likely lol look looking looks lot made make makes making may maybe me mean might more most much must \
    my need needed needs never nice no nope nor not nothing now of oh ok okay on once one ones onto or other others \
    our ours out over own per perfect perhaps please pls possible possibly pretty probably quite rather really right \
    said same say says see seem seems shall she shit should since so some somehow something somewhere sorry sort \
    sounds still stuff such suppose sure take tell than thank thanks that thats the their them then there these they \
    thing things think this those though thought through thx to too try uh uhh um us use used uses using very via \
    wait want wanted wants was way we well were what whatever whats when where whether which while who why will with \
    without wont would wow yeah yep yes yet you your yours yup ahead proceed continue carry lgtm always \
    alone untouched unchanged tho ur idk tbh rn wanna gimme lemme ya yea plz \
    der die das und ist nicht ein eine mit den dem auf für von zu bitte ich wir le la les des et est une pour dans du \
    el los las es una para con por que en de del não uma com os il di che non het een van и в на не что это для с по";

/// Words of any session. Words joined by `=` are one term.
const COMMON: &str = "add=introduce change=modify=edit=update=adjust check=verify=ensure=confirm=validate code \
    create=write=wrote=written=generate=produce current done=complete=finish file find=found first \
    fix=resolve=repair=address=solve full give=provide implement=build=built issue=problem=bug keep=kept=preserve=retain \
    last=latest line new next old only put read run=ran=execute=invoke set=setup show=display start=begin step task \
    time today user work ask=request include part case call happen open point different actual real main whole \
    entire simple small big quick nicer later touch off up down between two three able available ready thus \
    forget ignore skip cancel rule earlier anymore longer mind allow";

/// Specific words that are one term.
const SYNONYMS: &str = "remove=delete=drop=purge=erase=kill investigate=research=diagnose=examine=analyze=analyse=analysis \
    doc=document=documentation config=configuration=configure repo=repository db=database dir=directory=folder \
    error=fail=failure=broken evaluate=assess=evaluation respond=reply=answer move=relocate=migrate=migration \
    postgres=postgresql k8s=kubernetes auth=authentication env=environment prod=production \
    app=application spec=specification \
    max=maximum min=minimum=minute cert=certificate sync=synchronize=synchronise summary=summarize=summarise=summerize \
    lint=linter choose=chose=chosen=decide=decision=agree=pick reboot=restart nightly=night param=parameter=argument \
    info=information msg=message notify=notification=alert duplicate=duplication=redundant=redundancy";

#[derive(Clone, Copy)]
pub(super) struct KnownWord {
    /// The form that stands for the word and its synonyms.
    pub form: &'static str,
    pub is_common: bool,
}

pub(super) fn is_stop_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    WORDS.contains(word)
}

pub(super) fn entry(word_stem: &str) -> Option<KnownWord> {
    static ENTRIES: LazyLock<HashMap<String, KnownWord>> = LazyLock::new(|| {
        let groups = |list: &'static str, is_common| {
            list.split_whitespace()
                .map(move |form| KnownWord { form, is_common })
        };
        let entries = groups(COMMON, true).chain(groups(SYNONYMS, false));
        entries
            .flat_map(|entry| entry.form.split('=').map(move |word| (stem(word), entry)))
            .collect()
    });
    ENTRIES.get(word_stem).copied()
}

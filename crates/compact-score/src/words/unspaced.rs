//! The forms of Chinese, Japanese and Korean, which are compared by characters and pairs of them.
//!
//! People talk in verbs and particles, and summaries are written in nouns. So grammar is taken out first, or it
//! would outweigh what the two have in common.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::forms::Class;

/// Chinese particles, pronouns and auxiliaries, simplified and traditional.
const HAN_GRAMMAR: &str = "的了是我你您他她它们們这這那个個吗嗎呢吧啊呀哦嗯嘛啦呗哈把被给給在和与與或也都就还還很请請帮幫一下不要么麼什怎啥咋好有没沒再先想别別让讓";

/// Words that say nothing: Chinese ones of two characters, and Korean ones without their particles.
const STOP_WORDS: &str = "可以 可能 能否 需要 应该 應該 必须 必須 务必 千万 绝对 絕對 絶対 一定 尽量 盡量 觉得 覺得 知道 感觉 现在 現在 今天 刚才 剛才 \
    已经 已經 然后 然後 但是 所以 因为 因為 如果 或者 而且 另外 其实 其實 直接 一些 这些 那些 這些 这样 這樣 那样 怎样 这里 那里 为什 為什 如何 之前 之后 之後 \
    以后 以後 时候 時候 东西 東西 事情 看看 试试 麻烦 麻煩 谢谢 謝謝 继续 繼續 进行 進行 通过 通過 关于 關於 就行 好像 一直 一起 到底 \
    나 내 너 네 저 제 우리 이 그 이거 그거 저거 이것 그것 이건 그건 이게 그게 여기 거기 것 거 게 건 수 등 때 좀 더 또 다 잘 왜 뭐 안 못 꼭 마 말고 말아 마세요 \
    해 해줘 해봐 해주세요 주세요 줘 하고 하는 하면 해서 해야 하자 가자 할 한 돼 되는 되면 것도 \
    그리고 근데 그럼 그래 그래서 그냥 일단 우선 먼저 다시 이제 지금 오늘 아까 앞으로 참고 참고로 혹시 너무 정말 진짜 아주 많이 절대 항상 반드시 무조건 \
    진행 계속 부탁 감사 안녕 수고 응 오케이";

/// Korean words that start so say nothing, however they go on.
const STOP_STEMS: [&str; 19] = [
    "있", "없", "않", "같", "좋", "싶", "됐", "했", "합니", "됩니", "알겠", "고마", "그런", "그렇",
    "이런", "이렇", "어떻", "어떤", "건드",
];

/// With one of these, a Korean noun of two syllables or more goes on as a verb.
const VERB_MAKERS: &str = "하한할함합해했되된될됨됩돼됐";

/// What follows a Korean noun, the longest first.
const PARTICLES: &str = "에서만 에서는 에서도 으로는 으로만 입니다 이에요 에서 에게 으로 부터 까지 처럼 보다 이랑 에는 에도 에만 이야 예요 인데 라는 들은 들을 들이 \
    은 는 을 를 에 랑 이 가 의 로 와 과 도 만 들";
/// Those that a noun of two syllables does not end in by itself.
const SURE_PARTICLES: &str = "은는을를에랑";

/// What ends a Korean verb of its own, whose stem changes with the ending.
const VERB_ENDINGS: &str = "니다 어요 아요 세요 네요 까요 게요 줘요 줘 봐 어야 아야 는데 은데 린데 는지 지만 어서 아서 으면 면서 려고 거야 을까 었어 았어 겠어 는다 었다 았다";

pub(super) fn forms(run: &str, mut found: impl FnMut(&str, Class)) {
    let is_korean = run.starts_with(|c| matches!(c, '가'..='힣'));
    let run = if is_korean {
        korean_noun(run, &mut found)
    } else {
        run
    };
    let mut previous = None;
    let mut chars = run.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        let end = at + c.len_utf8();
        let starts_stop_word = |&(_, next): &(usize, char)| {
            !is_korean && is_stop_word(&run[at..end + next.len_utf8()])
        };
        if chars.next_if(starts_stop_word).is_some()
            || matches!(c, 'ぁ'..='ゟ')
            || HAN_GRAMMAR.contains(c)
        {
            previous = None;
            continue;
        }
        found(&run[at..end], Class::Glyph);
        if let Some(start) = previous.replace(at) {
            found(&run[start..end], Class::Pair);
        }
    }
}

/// The noun in a Korean word, or nothing. Of a verb only the first syllable is dependable, which goes to `found`.
fn korean_noun<'a>(word: &'a str, found: &mut impl FnMut(&str, Class)) -> &'a str {
    if is_stop_word(word) || STOP_STEMS.iter().any(|stem| word.starts_with(stem)) {
        return "";
    }
    let made_verb = word
        .char_indices()
        .skip(2)
        .find(|&(_, c)| VERB_MAKERS.contains(c));
    let without_particle = || {
        PARTICLES.split_whitespace().find_map(|particle| {
            let noun = word.strip_suffix(particle)?;
            let may_be_one_noun =
                word.chars().count() == 2 && !noun.is_empty() && !SURE_PARTICLES.contains(particle);
            (!may_be_one_noun).then_some(noun)
        })
    };
    match made_verb
        .map(|(at, _)| &word[..at])
        .or_else(without_particle)
    {
        Some(noun) if is_stop_word(noun) => "",
        Some(noun) => noun,
        None if VERB_ENDINGS
            .split_whitespace()
            .any(|ending| word.ends_with(ending)) =>
        {
            found(&word[..word.ceil_char_boundary(1)], Class::Glyph);
            ""
        }
        None => word,
    }
}

fn is_stop_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    WORDS.contains(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> String {
        let mut pairs = Vec::new();
        for run in text.split(' ') {
            forms(run, |form, class| {
                pairs.extend((class == Class::Pair).then(|| form.to_owned()));
            });
        }
        pairs.join(" ")
    }

    #[test]
    fn grammar_comes_off_and_nouns_stay_whole() {
        assert_eq!(
            pairs("그리고 서버에서만 결과를 좀 추가해줘 고마워"),
            "서버 결과 추가"
        );
        assert_eq!(
            pairs("결과 속도 화면 문서 필요"),
            "결과 속도 화면 문서 필요"
        );
        assert_eq!(pairs("我觉得可以先把日志删了"), "日志 志删");
    }
}

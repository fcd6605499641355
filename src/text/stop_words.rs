//! The words that make no keyword.
//!
//! One language's stop word is another's term (`die`, `war`, `son`, `ai`), so the list of a
//! language other than English holds only in the documents that are written in it.

use foldhash::HashMap;

use super::tokenize;

/// English first.
const LANGUAGES: [&str; 13] = [
    "en", "de", "fr", "es", "pt", "it", "nl", "sv", "da", "no", "fi", "ru", "el",
];

/// English words with no subject of their own that NLTK's list lacks.
const MORE_ENGLISH: &str = "able achieve achieved achieves across al along already also although \
    always among another around based called cannot compared could demonstrate demonstrated \
    demonstrates describe described describes despite discuss discussed either especially et etc \
    even every examine examines find first five found four furthermore given hence however http \
    https including indicate instead introduce introduced introduces investigate investigated \
    investigates less like made make makes many may might moreover much must namely often one \
    onto outperform outperforms per present presented presents propose proposed proposes provide \
    provided provides rather respectively several show showed shown shows significantly since \
    specifically still suggest suggests therefore though three thus toward towards two upon us \
    use used uses using various via vs well whereas whether within without would www yet";

/// The same for French, whose list lacks most.
const MORE_FRENCH: &str = "afin ainsi aussi autres cet cette comme deux dont elles entre être \
    leurs lors montrons peut peuvent plus plusieurs présentons proposons sans selon tous tout très";

/// The stop words that may stand inside a phrase, as in `part of speech`.
const LINKS: &str = "of to de di";

/// What abstracts of any field are written with. These are keywords only beside another word.
const GENERIC: &str = "abstract aim approach approaches article available best better com \
    conclusion conclusions different existing experiment experimental experiments extensive \
    findings good high important large low method methods new novel org paper papers performance \
    previous recent research result results significant studies study work";

/// The lists that a word is on.
#[derive(Clone, Copy, Default)]
pub(super) struct Lists {
    /// A bit for each of [`LANGUAGES`].
    languages: u16,
    pub is_generic: bool,
    pub is_link: bool,
}

impl Lists {
    /// Every listed word, spelled as a token.
    pub fn all() -> HashMap<String, Self> {
        let mut all = HashMap::<String, Self>::default();
        for (bit, language) in LANGUAGES.into_iter().enumerate() {
            let more = match language {
                "en" => MORE_ENGLISH,
                "fr" => MORE_FRENCH,
                _ => "",
            };
            for word in tokenize(&(stop_words::get(language).join(" ") + " " + more)) {
                all.entry(word).or_default().languages |= 1 << bit;
            }
        }
        for word in tokenize(LINKS) {
            all.entry(word).or_default().is_link = true;
        }
        for word in tokenize(GENERIC) {
            all.entry(word).or_default().is_generic = true;
        }
        all
    }

    /// Whether it is a stop word in a document of these [`languages`].
    pub fn stops_in(self, languages: u16) -> bool {
        self.languages & languages != 0
    }
}

/// The languages of a document: English, which is quoted everywhere, and at most one other.
/// `words` are its words, each with a number that is its own.
pub(super) fn languages(words: impl Iterator<Item = (u32, Lists)>) -> u16 {
    let (mut english, mut others) = (0, Vec::new());
    for (word, lists) in words {
        if lists.stops_in(1) {
            english += 1;
        } else if lists.languages != 0 {
            others.push((word, lists.languages));
        }
    }
    let uses = others.len();
    others.sort_unstable();
    others.dedup();
    let count = |bit: &usize| others.iter().filter(|it| it.1 >> bit & 1 == 1).count();
    let best = (1..LANGUAGES.len()).rev().max_by_key(count).unwrap_or(0);
    // A title has few words to go by, but then it has no English ones either.
    let least = if english == 0 { 2 } else { 3 };
    1 | u16::from(count(&best) >= least && 3 * uses > english) << best
}

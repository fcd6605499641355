//! The words and phrases that set each group of documents apart: class TF-IDF (Grootendorst 2022).
//!
//! The corpus is read once into numbered words. Terms are then counted by sorting their uses, in
//! shards by their first word, so the time is shared out evenly whatever the sizes of the groups.

use foldhash::HashMap;
use rayon::prelude::*;

use super::stop_words::{Lists, languages};
use super::tokens::for_each_token;
use crate::control::Tally;
use crate::{Control, Error, Result};

/// The most uses of a term that one document of several counts for.
const MOST_USES: usize = 3;
/// A phrase says more than a word that is as frequent.
const PHRASE_WEIGHT: f64 = 1.5;
/// A term is a fragment of a phrase that has this share of its uses.
const FRAGMENT_SHARE: f64 = 0.6;
/// The documents that are read in one task.
const PIECE: usize = 512;
/// The fewest shards. Only one for each thread is in memory at a time.
const SHARDS: usize = 16;

/// The `k` best terms of each group of documents, with their scores, best first and then by term.
///
/// A term is a word, or a phrase of two or three that occurs twice or more. It crosses no
/// punctuation, has no stop word but a link such as the `of` of `part of speech`, and is in two
/// documents or more of a group that has several. A term that is mostly part of one longer phrase,
/// or that repeats a better term, is left out.
///
/// The score is `(uses / size)^0.75 * ln(1 + mean size / total)`, times 1.5 for a phrase. `uses`
/// is the term's count in the group (up to three for each of several documents), `total` is the
/// sum of that over all groups, and a size is a group's number of tokens. So a single group gets
/// its most frequent terms.
///
/// ```
/// let groups = [
///     vec!["Machine translation of the news.", "Errors in machine translation."],
///     vec!["The news about coral.", "Why is coral dying?"],
/// ];
/// let found = lacuna::text::keywords(&groups, 5, &lacuna::Control::default())?;
/// let terms: Vec<&str> = found.iter().flatten().map(|(term, _)| term.as_str()).collect();
/// assert_eq!(terms, ["machine translation", "coral"]);
/// # Ok::<(), lacuna::Error>(())
/// ```
pub fn keywords(
    groups: &[Vec<&str>],
    k: usize,
    control: &Control,
) -> Result<Vec<Vec<(String, f64)>>> {
    let corpus = Corpus::read(groups, control)?;
    let shards = SHARDS.max(rayon::current_num_threads()).next_power_of_two();
    let stage = control.stage(shards);
    let counted = (0..shards as u32).into_par_iter().map(|shard| {
        stage.advance(1);
        corpus.candidates(|word| word & (shards as u32 - 1) == shard, control)
    });
    let counted = counted.collect::<Result<Vec<_>>>()?;
    let best = (0..groups.len() as u32).into_par_iter().map(|group| {
        control.check()?;
        let parts = counted.iter().map(|(all, _)| {
            let start = all.partition_point(|it| it.group < group);
            &all[start..all.partition_point(|it| it.group <= group)]
        });
        // Beside each candidate, up to five fragments in a table.
        let _memory = control.reserve(parts.clone().map(size_of_val).sum::<usize>() * 4)?;
        Ok(corpus.choose(parts.flatten().copied().collect(), k))
    });
    best.collect()
}

/// A word's number, under two flags.
#[derive(Clone, Copy)]
struct Token(u32);

impl Token {
    /// No punctuation parts it from the token before.
    const ADJOINS: u32 = 1 << 31;
    const STOP: u32 = 1 << 30;
    const WORD: u32 = Self::STOP - 1;

    fn word(self) -> u32 {
        self.0 & Self::WORD
    }

    fn is(self, flag: u32) -> bool {
        self.0 & flag != 0
    }
}

/// The numbers of one to three words, padded with 0. Terms compare as their spellings do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Term([u32; 3]);

impl Term {
    fn new(words: &[u32]) -> Self {
        Self(std::array::from_fn(|at| words.get(at).map_or(0, |&it| it)))
    }

    fn words(&self) -> &[u32] {
        &self.0[..self.0.partition_point(|&word| word != 0)]
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    group: u32,
    term: Term,
    uses: usize,
    score: f64,
    /// Whether it is cut from a longer phrase, at its start and at its end.
    goes_on: [bool; 2],
}

/// A place where a term occurs.
struct Use {
    term: Term,
    document: u32,
    at: u32,
}

/// Some documents, whose words are numbered in the order met.
struct Piece {
    words: Vec<String>,
    documents: Vec<Vec<Token>>,
    memory: Tally,
}

impl Piece {
    fn read(texts: &[&str], lists: &HashMap<String, Lists>, control: &Control) -> Result<Self> {
        let mut memory = Tally::new(texts.len() * size_of::<Vec<Token>>(), control)?;
        let mut numbers = HashMap::<String, u32>::default();
        let (mut words, mut listed, mut documents) = (Vec::new(), Vec::new(), Vec::new());
        for text in texts {
            control.check()?;
            let (mut tokens, mut bytes) = (Vec::new(), 0);
            for_each_token(text, |word, adjoins| {
                let number = numbers.get(word).copied().unwrap_or_else(|| {
                    bytes += 2 * (word.len() + 2 * size_of::<String>());
                    numbers.insert(word.to_owned(), words.len() as u32);
                    listed.push(lists.get(word).copied().unwrap_or_default());
                    words.push(word.to_owned());
                    words.len() as u32 - 1
                });
                tokens.push(Token(number | (u32::from(adjoins) * Token::ADJOINS)));
            });
            memory.add(bytes + size_of_val(tokens.as_slice()))?;
            tokens.shrink_to_fit();
            let lists = |token: &Token| listed[token.word() as usize];
            let languages = languages(tokens.iter().map(|token| (token.word(), lists(token))));
            for token in tokens.iter_mut().filter(|it| lists(it).stops_in(languages)) {
                token.0 |= Token::STOP;
            }
            // This idiom is longer than a term, and its ends mean nothing on their own.
            let idiom = ["state", "of", "the", "art"].map(|word| numbers.get(word).copied());
            for at in 3..tokens.len() {
                let run = &mut tokens[at - 3..=at];
                if run.iter().map(|token| Some(token.word())).eq(idiom) {
                    run.iter_mut().for_each(|token| token.0 |= Token::STOP);
                }
            }
            documents.push(tokens);
        }
        Ok(Self {
            words,
            documents,
            memory,
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Size {
    tokens: usize,
    /// Those that have a token.
    documents: usize,
}

struct Corpus {
    /// In alphabetical order, from the empty word that pads a term.
    words: Vec<String>,
    lists: Vec<Lists>,
    /// Each with its group, ascending.
    documents: Vec<(u32, Vec<Token>)>,
    sizes: Vec<Size>,
    mean_size: f64,
    _memory: Vec<Tally>,
}

impl Corpus {
    fn read(groups: &[Vec<&str>], control: &Control) -> Result<Self> {
        let rows = groups.len().max(groups.iter().map(Vec::len).sum());
        let limit = u32::MAX as usize;
        if rows > limit {
            return Err(Error::TooManyRows { rows, limit });
        }
        let per_row = size_of::<&str>() + size_of::<(u32, Vec<Token>)>() + size_of::<Size>();
        let mut memory = vec![Tally::new(rows * per_row, control)?];
        let (texts, lists) = (groups.concat(), Lists::all());
        let stage = control.stage(texts.len());
        let pieces = texts.par_chunks(PIECE).map(|texts| {
            stage.advance(texts.len());
            Piece::read(texts, &lists, control)
        });
        let mut pieces = pieces.collect::<Result<Vec<_>>>()?;

        let all = pieces.iter().flat_map(|piece| &piece.words);
        let distinct: foldhash::HashSet<&str> = all.map(String::as_str).chain([""]).collect();
        let mut words: Vec<String> = distinct.into_iter().map(str::to_owned).collect();
        words.par_sort_unstable();
        let numbers: HashMap<&str, u32> = words.iter().map(String::as_str).zip(0..).collect();
        pieces.par_iter_mut().for_each(|piece| {
            let numbers: Vec<u32> = piece.words.iter().map(|it| numbers[it.as_str()]).collect();
            for token in piece.documents.iter_mut().flatten() {
                token.0 = token.0 & !Token::WORD | numbers[token.word() as usize];
            }
        });

        let group_of = (0..).zip(groups);
        let group_of = group_of.flat_map(|(group, texts)| texts.iter().map(move |_| group));
        let documents = pieces.into_iter().flat_map(|piece| {
            memory.push(piece.memory);
            piece.documents
        });
        let mut documents: Vec<(u32, Vec<Token>)> = group_of.zip(documents).collect();
        let mut sizes = vec![Size::default(); groups.len()];
        // A word that is mostly a stop word is one too where the language could not be told.
        let mut votes = vec![0i64; words.len()];
        for (group, tokens) in &documents {
            sizes[*group as usize].tokens += tokens.len();
            sizes[*group as usize].documents += usize::from(!tokens.is_empty());
            for token in tokens {
                votes[token.word() as usize] += if token.is(Token::STOP) { 1 } else { -4 };
            }
        }
        let is_stop: Vec<bool> = (words.iter().zip(votes))
            .map(|(word, votes)| votes > 0 && lists.contains_key(word))
            .collect();
        documents.par_iter_mut().for_each(|(_, tokens)| {
            for token in tokens.iter_mut().filter(|it| is_stop[it.word() as usize]) {
                token.0 |= Token::STOP;
            }
        });
        let tokens: usize = sizes.iter().map(|size| size.tokens).sum();
        let filled = sizes.iter().filter(|size| size.tokens > 0).count();
        let listed = |word| lists.get(word).copied().unwrap_or_default();
        Ok(Self {
            lists: words.iter().map(listed).collect(),
            words,
            documents,
            sizes,
            mean_size: tokens as f64 / filled.max(1) as f64,
            _memory: memory,
        })
    }

    /// Each use of a term whose first word is `wanted`, by term and then by document.
    fn uses(&self, wanted: impl Fn(u32) -> bool, control: &Control) -> Result<(Vec<Use>, Tally)> {
        let (mut uses, mut memory) = (Vec::new(), Tally::new(0, control)?);
        let lists = |token: Token| self.lists[token.word() as usize];
        for (document, (_, tokens)) in (0..).zip(&self.documents) {
            control.check()?;
            for (at, &first) in tokens.iter().enumerate() {
                if !wanted(first.word()) || first.is(Token::STOP) {
                    continue;
                }
                let mut term = Term([0; 3]);
                for len in 1..=3.min(tokens.len() - at) {
                    let (run, last) = (&tokens[at..at + len], tokens[at + len - 1]);
                    if len > 1 && !last.is(Token::ADJOINS) {
                        break;
                    }
                    term.0[len - 1] = last.word();
                    let is_term = match *run {
                        _ if last.is(Token::STOP) => false,
                        [_, middle, _] if middle.is(Token::STOP) => {
                            lists(middle).is_link
                                && !lists(first).is_generic
                                && !lists(last).is_generic
                        }
                        _ => run.iter().any(|&token| !lists(token).is_generic),
                    };
                    if is_term {
                        memory.push(
                            &mut uses,
                            Use {
                                term,
                                document,
                                at: at as u32,
                            },
                        )?;
                    }
                }
            }
        }
        uses.sort_unstable_by_key(
            |&Use {
                 term: Term([a, b, c]),
                 document,
                 ..
             }| {
                [a, b, c, document]
                    .into_iter()
                    .fold(0, |key, it| key << 32 | u128::from(it))
            },
        );
        Ok((uses, memory))
    }

    /// The terms whose first word is `wanted` that may be keywords, by group.
    fn candidates(
        &self,
        wanted: impl Fn(u32) -> bool,
        control: &Control,
    ) -> Result<(Vec<Candidate>, Tally)> {
        let (mut found, mut memory) = (Vec::<Candidate>::new(), Tally::new(0, control)?);
        let group_of = |it: &Use| self.documents[it.document as usize].0;
        let (all, _memory) = self.uses(wanted, control)?;
        for of_term in all.chunk_by(|a, b| a.term == b.term) {
            let (term, first, mut total) = (of_term[0].term, found.len(), 0);
            let words = term.words().len();
            for of_group in of_term.chunk_by(|a, b| group_of(a) == group_of(b)) {
                let group = group_of(&of_group[0]);
                let size = self.sizes[group as usize];
                let by_document = of_group.chunk_by(|a, b| a.document == b.document);
                let (uses, is_enough) = if size.documents > 1 {
                    let uses = by_document.clone().map(|it| it.len().min(MOST_USES));
                    (uses.sum(), by_document.count() > 1)
                } else {
                    (of_group.len(), of_group.len() > 1 || words == 1)
                };
                total += uses;
                if is_enough {
                    let weight = if words > 1 { PHRASE_WEIGHT } else { 1.0 };
                    // A power of 1 would favour the words of every group, and 1/2 the flukes.
                    let root = (uses as f64 / size.tokens as f64).sqrt();
                    let score = weight * root * root.sqrt();
                    let goes_on = [0, 1].map(|side| words == 3 && self.goes_on(of_group, side));
                    memory.push(
                        &mut found,
                        Candidate {
                            group,
                            term,
                            uses,
                            score,
                            goes_on,
                        },
                    )?;
                }
            }
            for candidate in &mut found[first..] {
                candidate.score *= (self.mean_size / total as f64).ln_1p();
            }
        }
        found.sort_unstable_by_key(|candidate| candidate.group);
        Ok((found, memory))
    }

    /// Whether the `uses` of a three-word phrase mostly have one same word before them (`side` 0)
    /// or after them (1).
    fn goes_on(&self, uses: &[Use], side: usize) -> bool {
        let neighbour = |it: &Use| {
            let tokens = &self.documents[it.document as usize].1;
            let start = (it.at as usize + 3 * side).checked_sub(1)?;
            let pair = tokens.get(start..start + 2)?;
            (pair[1].is(Token::ADJOINS) && !pair[side].is(Token::STOP)).then(|| pair[side].word())
        };
        let mut words: Vec<u32> = uses.iter().filter_map(neighbour).collect();
        words.sort_unstable();
        (words.chunk_by(|a, b| a == b)).any(|same| is_most(same.len(), uses.len()))
    }

    /// The `k` best of a group's candidates that are no fragments and repeat no better one.
    fn choose(&self, mut candidates: Vec<Candidate>, k: usize) -> Vec<(String, f64)> {
        let mut in_one_phrase = HashMap::<Term, usize>::default();
        for candidate in &candidates {
            let words = candidate.term.words();
            let mut note = |part: &[u32]| {
                let most = in_one_phrase.entry(Term::new(part)).or_default();
                *most = candidate.uses.max(*most);
            };
            // A phrase that is too long to be a term leaves the pairs at its ends to stand for it.
            match candidate.goes_on {
                [false, false] => (1..words.len())
                    .flat_map(|len| words.windows(len))
                    .for_each(note),
                sides => words
                    .windows(2)
                    .zip(sides)
                    .filter(|it| it.1)
                    .for_each(|it| note(it.0)),
            }
        }
        candidates.retain(|it| {
            let most = in_one_phrase.get(&it.term);
            it.goes_on == [false; 2] && !most.is_some_and(|&most| is_most(most, it.uses))
        });
        candidates
            .par_sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.term.cmp(&b.term)));

        // For each run of stems in a chosen term, whether it is the whole of one.
        let mut taken = HashMap::<Vec<&str>, bool>::default();
        let fresh = candidates.iter().filter_map(|candidate| {
            let words = candidate.term.words().iter();
            let words: Vec<&str> = words.map(|&it| self.words[it as usize].as_str()).collect();
            let stems: Vec<&str> = words.iter().map(|word| stem(word)).collect();
            let runs = || (1..=stems.len()).flat_map(|len| stems.windows(len));
            // Two phrases may share one word, as "machine translation" and "machine learning" do.
            let repeats = |run: &[&str]| {
                let is_telling = run.len() > 1 || stems.len() == 1;
                taken.get(run).is_some_and(|&whole| whole || is_telling)
            };
            if runs().any(repeats) {
                return None;
            }
            for run in runs() {
                taken.insert(run.to_vec(), run.len() == stems.len());
            }
            Some((words.join(" "), candidate.score))
        });
        fresh.take(k).collect()
    }
}

fn is_most(part: usize, whole: usize) -> bool {
    part as f64 >= FRAGMENT_SHARE * whole as f64
}

/// What an English noun and its regular plural have in common.
fn stem(word: &str) -> &str {
    let plain = ["ies", "es", "s", "e", "y"].iter().find_map(|ending| {
        let stem = word.strip_suffix(ending)?;
        (stem.len() >= 3 && !word.ends_with("ss")).then_some(stem)
    });
    plain.unwrap_or(word)
}

#[cfg(test)]
mod tests;

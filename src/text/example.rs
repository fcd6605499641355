//! A made-up corpus with a planted gap.
//!
//! The terms of twelve subjects lie in order on a ring, on which each subject takes one unit. A
//! paper has a place on the ring and draws its terms from round it, so the papers form a loop with
//! a clump at each subject. Bridging papers have places on far sides of the ring at once, and some
//! terms of their own, and so lie inside the loop. They are common from [`BRIDGING_FROM`] on.
//! Before that there are a dozen pioneers: too few for a topic, but UMAP puts a new paper only
//! where fitted ones are.

use std::ops::RangeInclusive;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A line for each subject: its name and its terms, from the subject before to the one after.
const SUBJECTS: &str = include_str!("example_subjects.txt");

/// The papers of each year.
const YEARS: [(RangeInclusive<i32>, usize); 2] = [(2012..=2015, 100), (2016..=2025, 260)];
/// The share of places that are in a clump. The rest are even over the ring, and keep it joined.
const CLUMPED_SHARE: f64 = 0.35;
/// The standard deviation of a clump's places, in subjects.
const CLUMP_SPREAD: f64 = 0.05;
/// The standard deviation of a paper's terms round its place, in subjects.
const TERM_SPREAD: f64 = 0.45;
/// The first year with a pioneer, and the papers for each one.
const PIONEERS: (i32, i64) = (2016, 150);
/// The first year in which many papers cross the ring.
const BRIDGING_FROM: i32 = 2023;
/// The share of papers that do from then on.
const BRIDGING_SHARE: f64 = 0.35;
/// How many places such a paper has, evenly spaced round the ring.
const BRIDGED_PLACES: usize = 3;
/// The terms that only they use, and the share of those among their terms.
const BRIDGING_TERMS: [&str; 8] = [
    "feedback",
    "emergence",
    "resilience",
    "complexity",
    "tipping",
    "coupling",
    "cascades",
    "scaling",
];
const BRIDGING_TERM_SHARE: f64 = 0.12;
/// The share of them that come from [`BRIDGING_DEPARTMENT`].
const DEPARTMENT_SHARE: f64 = 0.8;
const BRIDGING_DEPARTMENT: &str = "Systems Science";
const BRIDGING_AUTHORS: usize = 6;
const AUTHORS_PER_SUBJECT: usize = 20;
/// Of this many papers, one has no abstract, one an empty one, and one that of the paper before.
const FLAWED_EVERY: usize = 700;

const OPENINGS: [&str; 8] = [
    "We investigate",
    "We present",
    "We discuss",
    "We describe",
    "We examine",
    "We propose",
    "We find",
    "Results show",
];
const LINKS: [&str; 10] = [
    ",", ",", ",", ",", " and", " and", " with", " in", " for", " of",
];

/// A made-up paper.
#[derive(Debug, Clone, PartialEq)]
pub struct ExamplePaper {
    /// From 1, in the order of the years.
    pub id: i64,
    /// It starts with `[Made up]`.
    pub title: String,
    /// 60 to 100 words. A few are missing, empty or repeated.
    pub abstract_text: Option<String>,
    /// From 2012 to 2025.
    pub year: i32,
    /// The journal of its first subject.
    pub venue: String,
    /// Names such as `Author 017`.
    pub authors: Vec<String>,
    /// The department of its authors.
    pub affiliations: Vec<String>,
    /// Its subject in lower case, or `bridging` if it crosses the ring.
    pub categories: Vec<String>,
    /// Some terms of its subjects.
    pub keywords: Vec<String>,
    /// How many papers of the corpus refer to it.
    pub citations: i64,
    /// Papers of earlier years, ascending.
    pub reference_ids: Vec<i64>,
}

/// 3,000 made-up papers whose subjects form a ring. Those of the category `bridging` cross it:
/// a dozen before 2023, and from then on enough to fill the hole.
///
/// ```
/// let papers = lacuna::text::example_papers(0);
/// assert!(papers.iter().all(|paper| paper.title.starts_with("[Made up]")));
/// ```
pub fn example_papers(seed: u64) -> Vec<ExamplePaper> {
    let subject = |line: &'static str| {
        let (name, terms) = line.split_once(": ").expect("a subject has a name");
        Subject {
            name,
            terms: terms.split(", ").collect(),
            papers: Vec::new(),
        }
    };
    let mut writer = Writer {
        subjects: SUBJECTS.lines().map(subject).collect(),
        random: ChaCha8Rng::seed_from_u64(seed),
    };
    let mut papers: Vec<ExamplePaper> = Vec::new();
    for (years, count) in YEARS {
        for year in years {
            let earlier = papers.len() as i64;
            for _ in 0..count {
                let mut paper = writer.paper(papers.len() as i64 + 1, year, earlier);
                match papers.len() % FLAWED_EVERY {
                    150 => paper.abstract_text = None,
                    350 => paper.abstract_text = Some(String::new()),
                    550 => paper.abstract_text = papers[papers.len() - 1].abstract_text.clone(),
                    _ => {}
                }
                for &id in &paper.reference_ids {
                    papers[id as usize - 1].citations += 1;
                }
                papers.push(paper);
            }
        }
    }
    papers
}

struct Subject {
    name: &'static str,
    terms: Vec<&'static str>,
    /// The ids of its papers so far.
    papers: Vec<i64>,
}

struct Writer {
    subjects: Vec<Subject>,
    random: ChaCha8Rng,
}

impl Writer {
    /// A paper that refers to ids up to `earlier`.
    fn paper(&mut self, id: i64, year: i32, earlier: i64) -> ExamplePaper {
        let is_bridging = match year >= BRIDGING_FROM {
            true => self.random.random_bool(BRIDGING_SHARE),
            false => year >= PIONEERS.0 && id % PIONEERS.1 == 0,
        };
        let places = self.places(is_bridging);
        let home = self.subject(places[0]);
        let name = self.subjects[home].name;
        let (department, authors) = if is_bridging && self.random.random_bool(DEPARTMENT_SHARE) {
            (
                BRIDGING_DEPARTMENT,
                self.authors(self.subjects.len(), BRIDGING_AUTHORS),
            )
        } else {
            (name, self.authors(home, AUTHORS_PER_SUBJECT))
        };
        let mut keywords = Vec::new();
        while keywords.len() < 3 {
            let term = self.term(places[keywords.len() % places.len()]).to_owned();
            if !keywords.contains(&term) {
                keywords.push(term);
            }
        }
        self.subjects[home].papers.push(id);
        let category = if is_bridging { "bridging" } else { name };
        ExamplePaper {
            id,
            title: format!(
                "[Made up] On {}, {} and {}",
                keywords[0], keywords[1], keywords[2]
            ),
            abstract_text: Some(self.abstract_text(&places)),
            year,
            venue: format!("Made-up Journal of {name}"),
            authors,
            affiliations: vec![format!("Department of {department}")],
            categories: vec![category.to_lowercase()],
            keywords,
            citations: 0,
            reference_ids: self.references(&places, earlier),
        }
    }

    fn places(&mut self, is_bridging: bool) -> Vec<f64> {
        let ring = self.subjects.len() as f64;
        let mut first = self.random.random_range(0.0..ring);
        if self.random.random_bool(CLUMPED_SHARE) {
            first = self.near(first.floor() + 0.5, CLUMP_SPREAD);
        }
        let count = if is_bridging { BRIDGED_PLACES } else { 1 };
        (0..count)
            .map(|index| first + ring * index as f64 / count as f64)
            .collect()
    }

    /// A nearly normal draw, by arithmetic that is the same on every processor.
    fn near(&mut self, place: f64, spread: f64) -> f64 {
        let sum: f64 = (0..3).map(|_| self.random.random_range(-1.0..1.0)).sum();
        place + spread * sum
    }

    fn subject(&self, place: f64) -> usize {
        (place.floor() as i64).rem_euclid(self.subjects.len() as i64) as usize
    }

    fn term(&mut self, place: f64) -> &'static str {
        let place = self.near(place, TERM_SPREAD);
        let terms = &self.subjects[self.subject(place)].terms;
        let index = ((place - place.floor()) * terms.len() as f64) as usize;
        terms[index.min(terms.len() - 1)]
    }

    fn abstract_text(&mut self, places: &[f64]) -> String {
        // The last step adds up to four words.
        let length = self.random.random_range(60..=97);
        let (mut text, mut words) = (String::new(), 0);
        for (index, &place) in places.iter().cycle().enumerate() {
            let (stop, choices) = match index % 8 {
                0 => (if index == 0 { "" } else { ". " }, &OPENINGS[..]),
                _ => ("", &LINKS[..]),
            };
            let link = choices.choose(&mut self.random).expect("there are some");
            let term = match places.len() > 1 && self.random.random_bool(BRIDGING_TERM_SHARE) {
                true => BRIDGING_TERMS
                    .choose(&mut self.random)
                    .expect("there are some"),
                false => self.term(place),
            };
            let step = format!("{stop}{link} {term}");
            words += step.split(' ').filter(|word| word.len() > 1).count();
            text += &step;
            if words >= length {
                break;
            }
        }
        text + "."
    }

    /// One to three of the `staff` of a department.
    fn authors(&mut self, department: usize, staff: usize) -> Vec<String> {
        let count = self.random.random_range(1..=3);
        let chosen = rand::seq::index::sample(&mut self.random, staff, count).into_iter();
        let name = |index| format!("Author {:03}", department * AUTHORS_PER_SUBJECT + index + 1);
        chosen.map(name).collect()
    }

    fn references(&mut self, places: &[f64], earlier: i64) -> Vec<i64> {
        let mut ids = Vec::new();
        for &place in places.iter().cycle().take(self.random.random_range(4..=12)) {
            let place = self.near(place, TERM_SPREAD);
            let papers = &self.subjects[self.subject(place)].papers;
            let papers = &papers[..papers.partition_point(|&id| id <= earlier)];
            ids.extend(papers.choose(&mut self.random));
        }
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::Control;
    use crate::space::{Metric, Points};
    use crate::text::tokenize;
    use crate::topology::Landscape;

    #[test]
    fn the_papers_are_as_described() {
        let papers = example_papers(1);
        assert_eq!(papers, example_papers(1));
        assert_ne!(papers, example_papers(2));
        assert_eq!(papers.len(), 3000);
        let (mut citations, mut blank, mut pioneers) = (vec![0; papers.len()], 0, 0);
        for paper in &papers {
            pioneers += usize::from(paper.year < 2023 && paper.categories == ["bridging"]);
            assert!(paper.authors.iter().all(|it| it.starts_with("Author ")));
            match paper.abstract_text.as_deref() {
                None | Some("") => blank += 1,
                Some(text) => assert!((60..=100).contains(&text.split(' ').count()), "{text}"),
            }
            for &id in &paper.reference_ids {
                assert!(papers[id as usize - 1].year < paper.year);
                citations[id as usize - 1] += 1;
            }
        }
        assert_eq!((blank, pioneers), (9, 12));
        assert!(papers.iter().map(|paper| paper.citations).eq(citations));
    }

    /// Counts of words stand in for an embedding.
    #[test]
    fn one_hole_stands_out_and_only_bridging_papers_fill_it() {
        let (papers, control) = (example_papers(0), Control::default());
        let mut words = tokenize(SUBJECTS);
        words.sort_unstable();
        words.dedup();
        let points = |wanted: fn(&ExamplePaper) -> bool| {
            let texts = papers.iter().filter(|paper| wanted(paper));
            let texts =
                texts.filter_map(|it| it.abstract_text.as_ref().filter(|it| !it.is_empty()));
            let mut counts = Array2::zeros((200, words.len()));
            for (row, text) in texts.take(200).enumerate() {
                for column in tokenize(text).iter().flat_map(|it| words.binary_search(it)) {
                    counts[[row, column]] += 1.0;
                }
            }
            Points::new(counts, Metric::Cosine, &control).unwrap()
        };
        let base = points(|it| it.year >= 2016 && it.categories != ["bridging"]);
        let landscape = Landscape::new(&base, 0.0, &control).unwrap();
        let holes = landscape.holes();
        assert!(holes[0].persistence() > 2.0 * holes[1].persistence());
        let rows: Vec<u32> = (0..200).collect();
        let mixup = |added| landscape.mixup(&added, &rows, &control).unwrap()[0].mixup;
        let bridging = mixup(points(|it| it.categories == ["bridging"]));
        let others = mixup(points(|it| {
            it.year >= 2023 && it.categories != ["bridging"]
        }));
        assert!(bridging > 0.2 && others < 0.02, "{bridging} and {others}");
    }
}

use std::sync::Arc;

use super::*;
use crate::control::FixedBudget;
use crate::text::example_papers;

fn terms(texts: &[&str]) -> Vec<String> {
    let mut found = keywords(&[texts.to_vec()], 20, &Control::default()).unwrap();
    found.remove(0).into_iter().map(|(term, _)| term).collect()
}

#[test]
fn scores_are_those_of_the_formula() {
    let groups = [
        vec!["coral reef, fish, fish, fish, fish", "coral reef; fish", ""],
        vec![],
        vec!["fish and chips"],
    ];
    // The sizes are 9 and 3, and fish counts 3 + 1 times in one and once in the other.
    let score = |share: f64, total: f64| share.powf(0.75) * (1.0 + 6.0 / total).ln();
    let expected = [
        vec![
            ("coral reef", 1.5 * score(2.0 / 9.0, 2.0)),
            ("fish", score(4.0 / 9.0, 5.0)),
        ],
        vec![],
        vec![
            ("chips", score(1.0 / 3.0, 1.0)),
            ("fish", score(1.0 / 3.0, 5.0)),
        ],
    ];
    let found = keywords(&groups, 9, &Control::default()).unwrap();
    assert_eq!(found.iter().map(Vec::len).collect::<Vec<_>>(), [2, 0, 2]);
    for (found, expected) in found.iter().flatten().zip(expected.concat()) {
        assert_eq!(found.0, expected.0);
        assert!((found.1 - expected.1).abs() < 1e-12);
    }
}

#[test]
fn terms_read_as_labels() {
    let twice = |text| terms(&[text, text]);
    assert_eq!(twice("The part of speech in 2020"), ["part of speech"]);
    assert_eq!(twice("zinc. iron, lead"), ["iron", "lead", "zinc"]);
    assert_eq!(twice("cats and dogs"), ["cats", "dogs"]);
    assert_eq!(twice("battery; batteries"), ["batteries"]);
    assert_eq!(twice("We propose state-of-the-art radar"), ["radar"]);
    assert_eq!(twice("Experimental results: paper mills"), ["paper mills"]);
    assert_eq!(twice("deep sea coral reef"), ["coral reef", "deep sea"]);
    assert_eq!(terms(&["owl, owl, owl, bat", "bat"]), ["bat"]);
    assert!(terms(&["", "of the", "12"]).is_empty());
}

#[test]
fn stop_words_hold_in_their_own_language() {
    assert_eq!(
        terms(&["The war, and the AI of a son"]),
        ["ai", "son", "war"]
    );
    assert_eq!(terms(&["Die Katze war auf dem Dach"]), ["dach", "katze"]);
    assert_eq!(terms(&["Le chat a été sur les toits"]), ["chat", "toits"]);
}

#[test]
fn threads_change_nothing_and_the_control_is_obeyed() {
    let papers = example_papers(0);
    let texts: Vec<&str> = papers
        .iter()
        .filter_map(|it| it.abstract_text.as_deref())
        .collect();
    let groups: Vec<Vec<&str>> = texts.chunks(700).map(<[_]>::to_vec).collect();
    let with = |threads, control: &Control| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap().install(|| keywords(&groups, 30, control))
    };
    let control = Control::default();
    let expected = with(1, &control).unwrap();
    assert!(expected.iter().all(|terms| terms.len() == 30));
    assert_eq!(with(17, &control), Ok(expected));
    let small = Control::new(Arc::new(FixedBudget::new(1 << 20)));
    assert!(matches!(with(2, &small), Err(Error::OutOfMemory { .. })));
    assert_eq!(small.available_memory(), 1 << 20);
    control.cancel();
    assert_eq!(with(2, &control), Err(Error::Cancelled));
}

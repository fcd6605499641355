//! Keeps `docs/sql.md` as the declarations and their examples would have it.

use lacuna_udfs::reference;

use super::support::in_repository;

#[tokio::test]
async fn the_sql_reference_is_current() {
    let (path, manual) = (
        in_repository("docs/sql.md"),
        reference::manual().await.unwrap(),
    );
    if std::env::var_os("LACUNA_UPDATE").is_some() {
        std::fs::write(&path, &manual).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap() == manual,
        "docs/sql.md is stale; run LACUNA_UPDATE=1 cargo test --test main manual"
    );
}

#[test]
fn the_help_of_each_function_explains_its_options_and_fits_a_terminal() {
    let functions = reference::functions();
    assert!(functions.iter().any(|it| it.name == "permutation_test"));
    for help in functions {
        assert!(help.text.starts_with(help.name));
        for option in help.options {
            assert!(help.text.contains(&format!("\n  {option}: ")), "{option}");
        }
        let (prose, _example) = help.text.split_once("Example:").unwrap();
        assert!(prose.lines().all(|line| line.len() <= 80), "{prose}");
    }
}

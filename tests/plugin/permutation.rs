//! Holds `permutation_test` against an enumeration in integers, which has no rounding to allow for.

use lacuna_udfs::session;

use super::support::{Random, numbers};

/// The share of the ways to give `first` of `values` the first label whose means differ at least as
/// much as when the leading values have it.
fn enumerated_p_value(values: &[i64], first: usize) -> f64 {
    let (n, total) = (values.len(), values.iter().sum::<i64>());
    // The difference of means, times the sizes of both sides.
    let difference = |members: u32| {
        let chosen = (0..n).filter(|it| members >> it & 1 == 1);
        let sum: i64 = chosen.map(|it| values[it]).sum();
        (sum * (n - first) as i64 - (total - sum) * first as i64).abs()
    };
    let observed = difference((1 << first) - 1);
    let splits = (0..1u32 << n).filter(|it| it.count_ones() as usize == first);
    let extreme = splits.clone().filter(|&it| difference(it) >= observed);
    extreme.count() as f64 / splits.count() as f64
}

/// `mean_a`, `mean_b` and `p_value` for tenths of `values`, which floats hold inexactly.
async fn test_in_sql(values: &[i64], first: usize, order: &[usize], options: &str) -> Vec<f64> {
    let row = |&index: &usize| format!("({} / 10.0, {})", values[index], index >= first);
    let rows: Vec<String> = order.iter().map(row).collect();
    let sql = format!(
        "SELECT test.mean_a, test.mean_b, test.p_value
         FROM (SELECT permutation_test(column1, column2 {options}) AS test FROM (VALUES {}))",
        rows.join(", ")
    );
    numbers(&session(), &sql).await.remove(0)
}

#[tokio::test]
async fn small_tests_are_exact_with_ties() {
    for seed in 0..40 {
        let mut random = Random(seed);
        let (first, second) = (1 + random.below(7), 1 + random.below(7));
        let levels = [3, 8, 1000][seed as usize % 3];
        let values: Vec<i64> = (0..first + second)
            .map(|_| random.below(levels) as i64)
            .collect();
        let actual = test_in_sql(&values, first, &random.shuffled(values.len()), "").await;

        let mean = |side: &[i64]| side.iter().sum::<i64>() as f64 / side.len() as f64 / 10.0;
        assert!((actual[0] - mean(&values[..first])).abs() < 1e-12);
        assert!((actual[1] - mean(&values[first..])).abs() < 1e-12);
        assert_eq!(actual[2], enumerated_p_value(&values, first), "seed {seed}");
    }
}

#[tokio::test]
async fn a_large_test_is_near_the_exact_one_and_depends_on_the_seed_alone() {
    let mut random = Random(1);
    let values: Vec<i64> = (0..21).map(|it| random.below(50) as i64 + it / 2).collect();
    let exact = enumerated_p_value(&values, 10);
    let drawn = test_in_sql(&values, 10, &random.shuffled(21), "").await;
    let deviation = (exact * (1.0 - exact) / 10_000.0).sqrt();
    assert!(
        (drawn[2] - exact).abs() < 4.0 * deviation,
        "{drawn:?} {exact}"
    );

    let order = random.shuffled(21);
    assert_eq!(test_in_sql(&values, 10, &order, ", 10000, 0").await, drawn);
    assert_ne!(test_in_sql(&values, 10, &order, ", 10000, 1").await, drawn);
    assert_eq!(test_in_sql(&values, 10, &order, ", 400000").await[2], exact);
}

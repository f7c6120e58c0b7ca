//! The row keys in docs/expressions.md are what the page says, and fill their regions evenly.

use itertools::Itertools;

use super::pipeline::Pipeline;
use crate::support::records::record;

const PAGE: &str = include_str!("../../docs/expressions.md");
const KEYS: usize = 8000;

/// Each row is its own record key, so every recipe may use all its fields.
fn written(recipe: &str, rows: impl IntoIterator<Item = String>) -> Pipeline {
    let mut pipeline = Pipeline::new(&format!("family = 'd'\nformat = 'upsert'\n{recipe}"));
    pipeline.flush(&rows.into_iter().map(|row| record(&row, &row)).collect_vec());
    assert_eq!(pipeline.halt(), None, "{recipe}");
    pipeline
}

#[test]
fn recipes_give_their_example_keys_and_spread_over_their_splits() {
    let cookbook = PAGE.split_once("\n## Row-key cookbook\n").unwrap().1.split("\n## ").next().unwrap();
    let recipes = cookbook.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap()).collect_vec();
    assert_eq!(recipes.len(), 4);
    for (recipe, text) in recipes {
        let (row, rest) = text.split_once("The row `").unwrap().1.split_once("` gets the key").unwrap();
        let key = rest.split('`').nth(1).unwrap();
        assert_eq!(written(recipe, [row.to_owned()]).table().into_keys().collect_vec(), [key]);

        // Ids and times that count up are what would all go to one region.
        let row = |n: usize| {
            let (id, time) = (100_000 + n, 1_705_322_096_789 + n);
            format!(r#"{{"id":{id},"user_id":{id},"event_time":{time},"tenant":"t{}"}}"#, n % 3)
        };
        let pipeline = written(recipe, (0..KEYS).map(row));
        let splits = &pipeline.route.targets[0].create.as_ref().unwrap().splits;
        let region = |key: String| splits.partition_point(|split| split.as_slice() <= key.as_bytes());
        let (counts, fair) = (pipeline.table().into_keys().counts_by(region), KEYS / (splits.len() + 1));
        assert!(splits.len() >= 9 && counts.len() == splits.len() + 1, "{recipe}{counts:?}");
        assert!(counts.values().all(|count| count.abs_diff(fair) < fair / 4), "{recipe}{counts:?}");
    }
}

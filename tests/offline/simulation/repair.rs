//! What `verify --repair` does to the model, with the real judge.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use hbase_sink::changelog::Record;
use hbase_sink::edit::{Batch, Kind, RowEdit};
use hbase_sink::hbase::stored_row;
use hbase_sink::mapping::{Mapper, NoDimensions, Route};
use hbase_sink::verify::{Judge, Verdict};

use crate::support::model::{ModelHBase, RowWrite};
use crate::support::records::Input;

/// Gives each row that no record from `committed` on touches, with its patch if it is wrong.
pub fn patches(
    route: &Route,
    log: &[Input],
    committed: i64,
    stamp: i64,
    hbase: &ModelHBase,
) -> Vec<(Vec<u8>, Option<RowWrite>)> {
    let (mut mapper, mut index) = (Mapper::default(), HashMap::new());
    let (mut folded, mut changing) = (BTreeMap::<Vec<u8>, RowEdit>::new(), BTreeSet::new());
    for (offset, input) in (0..).zip(log) {
        let mut edits = Vec::new();
        let _ = mapper.map(
            route,
            &Record { key: input.key.as_deref(), value: input.value.as_deref(), ..Record::default() },
            &mut NoDimensions,
            &mut edits,
        );
        for moving in edits.extract_if(.., |edit| edit.kind() == Kind::Move).collect::<Vec<_>>() {
            moving.follow(index.entry(moving.key().to_vec()).or_default(), |edit| edits.push(edit));
        }
        for edit in edits.into_iter().filter(|edit| edit.target() == 0) {
            let key = edit.key().to_vec();
            if offset >= committed {
                changing.insert(key);
            } else {
                let net = folded.remove(&key).map_or(edit.clone(), |earlier| earlier.then(edit));
                folded.insert(key, net);
            }
        }
    }
    let target = &route.targets[0];
    let judge = Judge {
        layout: &target.layout,
        knows_all_rows: true,
        knows_all_cells: true,
        lookups_explain: Vec::new(),
        looked_up: Vec::new(),
        families_with_ttl: Vec::new(),
    };
    let keys: BTreeSet<_> = hbase.keys("t").into_iter().chain(folded.keys().cloned()).collect();
    let patch = |key: &Vec<u8>| match judge
        .judge(folded.get(key).cloned().as_slice(), stored_row(&target.layout, &hbase.get("t", key)).as_ref())
    {
        Verdict::Wrong { patch, .. } => {
            Some(RowWrite::of(&Batch { target: Arc::clone(target), stamp, rows: Vec::new() }, &patch))
        }
        _ => None,
    };
    keys.difference(&changing).map(|key| (key.clone(), patch(key))).collect()
}

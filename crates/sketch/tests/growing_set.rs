//! A growing set against a plain one.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use headcount_segment::ColumnId;
use headcount_sketch::{DictionaryName, ExactSet, GrowingSet, Members};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

/// Runs of codes: few and many, in shards and at positions that do and do not pack.
fn codes() -> impl Strategy<Value = BTreeSet<u64>> {
    let shard = prop_oneof![8 => 0..3_u64, 1 => 63..65_u64];
    let start = prop_oneof![8 => 0..9_000_u64, 1 => Just((1 << 26) - 5)];
    let len = prop_oneof![20 => 0..20_u64, 10 => 2_000..7_000_u64, 1 => Just(530_000)];
    let run = (shard, start, len).prop_map(|(shard, start, len)| {
        let first = shard << 32 | start;
        first..first + len
    });
    vec(run, 0..3).prop_map(|runs| runs.into_iter().flatten().collect())
}

fn growing(codes: &BTreeSet<u64>) -> GrowingSet {
    let name = DictionaryName { table: 1, column: ColumnId(0) };
    let members = Members::Codes(name, codes.iter().copied().collect());
    GrowingSet::from_bytes(&ExactSet { element: DataType::Utf8, members }.to_bytes()).unwrap()
}

fn members(set: &ExactSet) -> BTreeSet<u64> {
    let (Members::Codes(_, bits) | Members::Integers(bits)) = &set.members else { panic!() };
    bits.iter().collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn it_holds_the_union_however_it_is_made(parts in vec(codes(), 0..5)) {
        let (mut total, mut expected) = (GrowingSet::default(), BTreeSet::new());
        let sets: Vec<_> = parts.iter().map(growing).collect();
        for (part, set) in parts.iter().zip(&sets) {
            total.absorb(set.clone()).unwrap();
            total = GrowingSet::from_bytes(&total.to_bytes()).unwrap();
            total.absorb(set.clone()).unwrap();
            expected.extend(part);
            prop_assert_eq!(total.len(), expected.len() as u64);
        }
        let sets: Vec<_> = sets.iter().collect();
        prop_assert_eq!(GrowingSet::union_len(&sets).unwrap(), expected.len() as u64);
        prop_assert!(members(&GrowingSet::union(&sets).unwrap()) == expected);
        prop_assert!(members(&total.to_set()) == expected);
    }
}

#[test]
fn a_union_over_hundreds_of_blocks_is_counted() {
    let spread = |step: u64| (0..20_000).map(|n| n * step).collect::<BTreeSet<_>>();
    let (left, right) = (spread(1 << 13), spread(3 << 12));
    let counted = GrowingSet::union_len(&[&growing(&left), &growing(&right)]).unwrap();
    assert_eq!(counted, left.union(&right).count() as u64);
}

#[test]
fn a_stream_of_small_additions_is_exact_and_stays_small() {
    let mut expected: BTreeSet<u64> = (0..20_000).map(|n| (n % 3) << 32 | (n * 5)).collect();
    let mut total = growing(&expected);
    for step in 0..120 {
        let part: BTreeSet<u64> = match step {
            50 => (90_000..110_000).collect(),
            70 => [5 << 32 | ((1 << 26) - 1)].into(),
            _ => (0..200).map(|n| (n % 4) << 32 | (n * n * 3 + step * 7)).collect(),
        };
        total.absorb(growing(&part)).unwrap();
        expected.extend(&part);
        assert_eq!(total.len(), expected.len() as u64);
        assert_eq!(GrowingSet::union_len(&[&total, &growing(&part)]).unwrap(), total.len());
        assert!(total.heap_bytes() < 20 * expected.len());
        if step % 20 == 0 {
            assert!(members(&ExactSet::from_bytes(&total.to_bytes()).unwrap()) == expected);
        }
    }
}

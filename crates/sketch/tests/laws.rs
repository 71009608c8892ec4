//! Sets against `BTreeSet`, and sketches against the DataSketches library.

use std::collections::BTreeSet;

use arrow::array::{Int64Array, StringArray};
use datasketches::{
    hash::value::raw_bytes,
    hll::{HllSketch, HllType},
};
use headcount_sketch::{ExactSet, Hll, SetOperation, coupons};
use proptest::{collection::btree_set, prelude::*, test_runner::RngSeed};

fn ids() -> impl Strategy<Value = BTreeSet<i64>> {
    let far = prop_oneof![Just(i64::MIN), Just(i64::MAX), (0..9_i64).prop_map(|k| (k << 40) + 5)];
    prop_oneof![btree_set(-40..40_i64, 0..50), btree_set(prop_oneof![-40..40_i64, far], 0..50)]
}

fn set(ids: &BTreeSet<i64>) -> ExactSet {
    let set = ExactSet::of_array(&Int64Array::from_iter_values(ids.iter().copied())).unwrap();
    ExactSet::from_bytes(&set.to_bytes()).unwrap()
}

fn sketch(lg_k: u8, ids: impl Iterator<Item = i64>) -> Hll {
    let mut sketch = Hll::new(lg_k);
    coupons(&Int64Array::from_iter_values(ids)).unwrap().into_iter().for_each(|c| sketch.insert(c));
    Hll::from_bytes(&sketch.to_bytes()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn operations_agree_with_a_plain_set(left in ids(), right in ids()) {
        use SetOperation::*;
        let cases = [(And, &left & &right), (Or, &left | &right), (Xor, &left ^ &right), (AndNot, &left - &right)];
        for (operation, expected) in cases {
            let mut result = set(&left);
            result.apply(operation, &set(&right)).unwrap();
            let members = result.values().unwrap().filter_map(|value| value.integer());
            prop_assert_eq!(&members.collect::<BTreeSet<_>>(), &expected);
            prop_assert_eq!(result.len(), expected.len() as u64);
        }
    }

    #[test]
    fn an_estimate_is_the_librarys_however_the_ids_were_split(
        lg_k in 4..15_u8,
        count in prop_oneof![0..30_i64, 0..5000_i64],
        cut in 0..5000_i64,
    ) {
        let mut library = HllSketch::new(lg_k, HllType::Hll4).unwrap();
        (0..count).for_each(|id| library.update(id));
        let mut merged = sketch(14, (cut.min(count) / 2..count).rev());
        merged.merge(&sketch(lg_k, 0..cut.min(count)));
        prop_assert!((merged.estimate().unwrap() - library.composite_estimate()).abs() < 1e-6);
        prop_assert_eq!(Hll::from_datasketches(&library.serialize()).unwrap().to_bytes(), merged.to_bytes());
    }
}

#[test]
fn text_is_hashed_as_utf8_and_null_is_left_out() {
    let mut ours = Hll::new(12);
    let texts = StringArray::from(vec![Some("東京"), None, Some("")]);
    coupons(&texts).unwrap().into_iter().for_each(|coupon| ours.insert(coupon));
    let mut library = HllSketch::new(12, HllType::Hll8).unwrap();
    library.update(raw_bytes::from_str("東京"));
    ours.merge(&Hll::from_datasketches(&library.serialize()).unwrap());
    assert_eq!(ours.estimate().unwrap().round(), 2.0);
}

#[test]
fn a_small_sketch_stays_small() {
    assert_eq!(sketch(16, [7, 8, 7].into_iter()).to_bytes().len(), 10);
}

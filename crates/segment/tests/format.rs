//! What is written is what is read, and damaged bytes never panic the reader.

use std::time::{Duration, Instant};

use arrow::array::{BinaryArray, Int64Array};
use headcount_segment::{
    Column, ColumnId, ColumnRows, Encoding, KeySet, ObjectWriter, Physical, Span, Value,
};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};

const KEY: ColumnId = ColumnId(0);
const OTHER: ColumnId = ColumnId(1);

fn config() -> ProptestConfig {
    ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() }
}

fn at(object: &[u8], span: Span) -> &[u8] {
    let bytes = &object[span.offset as usize..][..span.len as usize];
    assert!(span.holds(bytes));
    bytes
}

fn chunk(values: &Physical) -> Vec<u8> {
    let mut writer = ObjectWriter::default();
    let span = writer.chunk(values).unwrap();
    at(&writer.finish(), span).to_vec()
}

fn columns() -> impl Strategy<Value = Physical> {
    let ints = |int: BoxedStrategy<i64>, present: f64, longest_run: usize| {
        vec((option::weighted(present, int), 1..=longest_run), 0..700 / longest_run + 300)
            .prop_map(|runs| runs.into_iter().flat_map(|(int, run)| vec![int; run]).collect())
            .prop_map(Physical::Ints)
    };
    prop_oneof![
        ints(any::<i64>().boxed(), 0.9, 1),
        ints(prop_oneof![Just(i64::MIN), Just(-1), Just(i64::MAX)].boxed(), 0.9, 1),
        ints((-999..999_i64).prop_map(|n| n * 1000).boxed(), 0.05, 1),
        ints((0..5_i64).prop_map(|n| n.pow(9)).boxed(), 0.9, 1),
        ints((0..99_999_i64).boxed(), 0.9, 20),
        vec(option::of(vec(any::<u8>(), 0..9)), 0..600)
            .prop_map(|values| Physical::Bytes(BinaryArray::from_iter(values))),
    ]
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_column_reads_back_as_written(values in columns()) {
        let column = Column::read(&chunk(&values), values.len()).unwrap();
        prop_assert_eq!(&column.to_physical(values.len()), &values);
        let Column::Integers(integers) = column else { return Ok(()) };
        for step in [1, 5, 40] {
            let picks: Vec<u32> = (3..values.len() as u32).step_by(step).map(|row| row - 3).collect();
            let picked = integers.values(|numbers| {
                let mut out = vec![0; picks.len()];
                numbers.pick(3, &picks, &mut out);
                out
            });
            prop_assert!(Physical::Ints(picked).iter().eq(values.iter().skip(3).step_by(step)));
        }
    }

    #[test]
    fn a_key_is_found_in_every_codec(
        runs in vec((0..3000_u32, 1..40_usize), 1..300),
        nulls in prop_oneof![Just(0), Just(20_000_usize)],
        bound in 0..3001_u32,
    ) {
        let mut keys: Vec<u32> = runs.iter().flat_map(|&(key, run)| vec![key; run]).collect();
        keys.extend(vec![0; nulls]);
        keys.sort_unstable();
        let mut writer = ObjectWriter::default();
        let layout = writer.segment((KEY, &keys), []).unwrap();
        let object = writer.finish();

        let column = Column::read(at(&object, layout.columns[0].span), keys.len()).unwrap();
        let Column::Integers(codes) = column else { panic!("codes are integers") };
        prop_assert_eq!(codes.numbers.count_below(bound), keys.partition_point(|&key| key < bound));
        if let Some(span) = layout.key_set {
            let set = KeySet::read(at(&object, span)).unwrap();
            let word = bound as usize / 64;
            let bits = set.words(word..word + 1).1.first().copied().unwrap_or(0);
            prop_assert_eq!(bits >> (bound % 64) & 1 == 1, bound > 0 && keys.contains(&bound));
        }
    }
}

#[test]
fn each_column_takes_its_smallest_encoding() {
    let encoding = |value: fn(i64) -> Option<i64>| {
        let values = Physical::Ints(Int64Array::from_iter((0..5000).map(value)));
        let mut writer = ObjectWriter::default();
        let layout = writer.segment((KEY, &[1; 5000]), [(OTHER, ColumnRows::Plain(values))]);
        layout.unwrap().column(OTHER).unwrap().encoding
    };
    assert_eq!(encoding(|row| Some(row * 7919 % 4001)), Encoding::BitPacked);
    assert_eq!(encoding(|row| Some([3, 70_000, 900_001][row as usize % 3])), Encoding::ShortList);
    assert_eq!(encoding(|row| Some(row / 50 * 7919 % 4001)), Encoding::RunLength);
    assert_eq!(encoding(|row| (row % 20 == 0).then_some(row * 7919 % 4001)), Encoding::Sparse);
}

#[test]
fn the_shard_of_a_value_never_changes() {
    // XXH3-64 of no bytes, from the algorithm's published test vectors.
    assert_eq!(Value::Bytes(b"").stable_hash(), 0x2d06_8005_38d3_94c2);
    assert_eq!(Value::Bytes(b"").part(64), 1);
    assert_eq!(Value::Int(7).stable_hash(), Value::Bytes(&[7, 0, 0, 0, 0, 0, 0, 0]).stable_hash());
}

/// Set `HEADCOUNT_FUZZ_SECONDS` for a long run.
#[test]
fn damaged_columns_give_errors_or_rows_but_never_panic() {
    let seconds = std::env::var("HEADCOUNT_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let mut runner = TestRunner::new(config());
    let cases = (columns(), vec(vec((any::<u16>(), any::<u8>()), 1..5), 40));
    let mut refused = 0;
    for _ in (0..).take_while(|&round| round < 60 || Instant::now() < deadline) {
        let (values, damages) = cases.new_tree(&mut runner).unwrap().current();
        let whole = chunk(&values);
        for damage in damages {
            let mut bytes = whole.clone();
            for (place, byte) in damage {
                // The first bytes describe the rest, so they are hit most.
                bytes[usize::from(place) % whole.len().min(1 << (4 + place % 12))] = byte;
            }
            let _ = KeySet::read(&bytes).map(|set| set.words(3..9).1.len());
            match Column::read(&bytes, values.len()) {
                Ok(column) => assert_eq!(column.to_physical(values.len()).len(), values.len()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 0);
}

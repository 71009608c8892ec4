//! Mutation fuzzing. Each test runs a few fixed cases, or for `HEADCOUNT_FUZZ_SECONDS` if it is set.

use std::time::{Duration, Instant};

use headcount_input::{DateFormat, InputError};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{
    parquet::{nested_columns, written},
    support::{Load, attempt, csv, json},
};

const PIECES: [&str; 36] = [
    "\"",
    "\"\"",
    ",",
    ";",
    "\t",
    "|",
    "\n",
    "\r",
    "\r\n",
    " ",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ":",
    ".",
    "-",
    "+",
    "/",
    "0",
    "9",
    "13",
    "000",
    "e",
    "E+15",
    "T",
    "Z",
    " PM",
    "NA",
    "null",
    "Total",
    "é",
    "\u{feff}",
    "\\u00",
    "99999999999999999999",
];

fn fuzz(quick_cases: u64, case: impl Fn(&mut StdRng)) {
    let seconds = std::env::var("HEADCOUNT_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let seeds = (0..).take_while(|&seed| seed < quick_cases || Instant::now() < end);
    let cases = seeds.inspect(|&seed| {
        let run = std::panic::AssertUnwindSafe(|| case(&mut StdRng::seed_from_u64(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed} failed");
    });
    println!("{} cases", cases.count());
}

fn mutated(bytes: &[u8], random: &mut StdRng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.random_range(1..5) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + random.random_range(0..8));
        match random.random_range(0..20) {
            0 => bytes.truncate(start),
            1 => drop(bytes.splice(start..end, [random.random()])),
            2..5 => drop(bytes.drain(start..end)),
            5..8 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
            8..12 => drop(bytes.splice(start..end, PIECES.choose(random).unwrap().bytes())),
            _ => drop(bytes.splice(start..start, PIECES.choose(random).unwrap().bytes())),
        }
    }
    bytes
}

/// A load that plans from its first rows, in small blocks, must give what one gives that has seen
/// every row at once.
fn check(load: Load, random: &mut StdRng) {
    let load = load.with(|options| {
        options.keep_going = random.random();
        options.key = Some("user".into());
    });
    let whole = load.open(usize::MAX).and_then(|input| attempt(&input));
    assert!(!matches!(whole, Err(InputError::SampleMisled | InputError::Arrow(_))), "{whole:?}");
    match (whole, load.in_blocks(random.random_range(1..2000))) {
        (Ok(whole), Ok(in_blocks)) => {
            assert_eq!(whole.columns(), in_blocks.columns());
            assert_eq!(whole.files, in_blocks.files);
            assert_eq!(whole.bad_rows, in_blocks.bad_rows);
            assert_eq!(
                whole.rows.iter().zip(&in_blocks.rows).find(|(left, right)| left != right),
                None
            );
        }
        (whole, in_blocks) => {
            let errors = (whole.err(), in_blocks.err());
            assert!(errors.0.is_some() && errors.1.is_some(), "{errors:?}");
        }
    }
}

/// `rows`, mutated in some of three places, and long enough to be cut into blocks.
fn spread(rows: &str, filler: &str, random: &mut StdRng) -> Vec<u8> {
    let mut part = || if random.random() { mutated(rows.as_bytes(), random) } else { rows.into() };
    [part(), rows.repeat(10).into(), part(), filler.repeat(20).into(), part()].concat()
}

#[test]
fn csv_parser() {
    let tables = [
        (
            "user,ts,price,note\n",
            "17850.0,2026-03-01 10:00:00,2.55,\"a,\"\"b\"\"\nc\"\n7,2026-03-02,,x\n",
            "1,,,",
        ),
        (
            "Report\r\n\r\nuser;ts;price;note\r\n",
            "ann;01.01.2026;1.234,5;NA\r\nbo;02.02.2026;7;\r\n",
            "cy;;;",
        ),
        ("user, n, ok, note\n---\n", "1, \"1,200\", true, \"x\"\n2, 3, , y\n", "3, , , "),
    ];
    fuzz(150, |random| {
        let (header, rows, filler) = tables.choose(random).unwrap();
        let header = if random.random_bool(0.2) {
            mutated(header.as_bytes(), random)
        } else {
            header.as_bytes().into()
        };
        let rows = spread(rows, &format!("{filler}{}\n", "z".repeat(900)), random);
        check(csv([header, rows].concat()), random);
    });
}

#[test]
fn json_parser() {
    let rows = "{\"user\":7,\"a\":{\"b\":\"x\\\"\\u00e4\",\"c\":[1,{\"d\":null}]},\"ts\":\"2026-03-01T10:00:00Z\"},\n\
        {\"user\":17850.0,\"a\":null,\"n\":-1.5e3,\"ok\":true},\n";
    fuzz(150, |random| {
        let rows =
            spread(rows, &format!("{{\"user\":1,\"z\":\"{}\"}},\n", "z".repeat(900)), random);
        check(json(if random.random() { [b"[", &rows[..], b"]"].concat() } else { rows }), random);
    });
}

#[test]
fn number_and_time_parsers() {
    let values = [
        "17850.0",
        "-1,234.5",
        "1.234,5",
        "1.5E-07",
        "18446744073709551615",
        "1773500940000",
        "20260314",
        "2026-03-14T15:09:26.535897932+05:30",
        "3/14/26 3:09 PM",
        "Sat, 14th March 2026 15:09 GMT",
    ];
    let formats = ["%d/%m/%Y %H:%M", "%Y%m%d", "%s", "spreadsheet", "epoch-seconds"];
    let tables = values.map(|value| csv(format!("user\tx\nu\t{value}\n")).reads().table());
    fuzz(300, |random| {
        let value = values.choose(random).unwrap().as_bytes();
        let mut text = b"user\tx\tts\n".to_vec();
        for _ in 0..random.random_range(1..40) {
            let mut field = mutated(value, random);
            field.retain(|byte| byte.is_ascii() && !b"\t\r\n\"".contains(byte));
            text.extend([b"u\t", &field[..], b"\t", &field[..], b"\n"].concat());
        }
        let format = mutated(formats.choose(random).unwrap().as_bytes(), random);
        let format = String::from_utf8_lossy(&format).parse::<DateFormat>().ok();
        let load = csv(text).with(|options| options.date_format = format);
        check(
            Load { table: tables.choose(random).filter(|_| random.random()).cloned(), ..load },
            random,
        );
    });
}

#[test]
fn parquet_framing() {
    let file = written(nested_columns());
    fuzz(300, |random| {
        let mut bytes = file.clone();
        for _ in 0..random.random_range(1..4) {
            *bytes.get_mut(random.random_range(0..file.len())).unwrap() = random.random();
        }
        match Load::default().and("a.parquet", bytes).in_blocks(usize::MAX) {
            Ok(read) => assert!(read.rows.len() <= 3),
            Err(error) => assert!(!matches!(error, InputError::SampleMisled | InputError::Stopped)),
        }
    });
}

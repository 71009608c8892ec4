//! Random tables, written by other libraries, are read back as they were.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::{NULL, csv, json};

/// Text full of the characters that the formats treat specially.
fn awkward_rows(random: &mut StdRng) -> Vec<[String; 3]> {
    let pieces =
        ["a", "ü", "\"", ",", ";", "\t", "|", "\n", "\r\n", "\r", " ", "\\", "{", "}", "7", "東"];
    let mut text = || {
        (0..random.random_range(0..6)).map(|_| *pieces.choose(random).unwrap()).collect::<String>()
    };
    (0..3000).map(|row| [format!("u{row}"), format!("x{}", text()), text()]).collect()
}

#[test]
fn csv_is_read_as_written_wherever_blocks_end() {
    for seed in 0..12 {
        let mut random = StdRng::seed_from_u64(seed);
        let rows = awkward_rows(&mut random);
        let mut writer = ::csv::WriterBuilder::new()
            .delimiter(*b",;\t|".choose(&mut random).unwrap())
            .terminator(
                *[::csv::Terminator::CRLF, ::csv::Terminator::Any(b'\n')]
                    .choose(&mut random)
                    .unwrap(),
            )
            .quote_style(if seed % 2 == 0 {
                ::csv::QuoteStyle::Always
            } else {
                ::csv::QuoteStyle::Necessary
            })
            .from_writer(Vec::new());
        writer.write_record(["user", "a", "b"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let read =
            csv(writer.into_inner().unwrap()).in_blocks(random.random_range(1..3000)).unwrap();
        let expected = rows
            .into_iter()
            .map(|row| row.map(|text| if text.is_empty() { NULL.into() } else { text }));
        assert_eq!(read.rows, expected.collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn json_is_read_as_written_wherever_blocks_end() {
    for seed in 0..6 {
        let mut random = StdRng::seed_from_u64(seed);
        let rows = awkward_rows(&mut random);
        let objects = rows
            .iter()
            .map(|[user, a, b]| serde_json::json!({"user": user, "in": {"a": a}, "b": b}));
        let text = match seed % 3 {
            0 => objects.map(|object| format!("{object}\n")).collect(),
            1 => objects.collect::<serde_json::Value>().to_string(),
            _ => format!("{:#}", objects.collect::<serde_json::Value>()),
        };
        assert_eq!(
            json(text).in_blocks(random.random_range(1..3000)).unwrap().rows,
            rows,
            "seed {seed}"
        );
    }
}

#[test]
fn doubles_are_read_to_the_last_bit() {
    let mut random = StdRng::seed_from_u64(1);
    let mut written = |row: usize| match row % 3 {
        0 => format!("{:.*}", row % 12 + 1, random.random_range(-1e4..1e4)),
        1 => format!("{:?}", random.random::<f64>()),
        _ => {
            format!("{:.17e}", random.random::<f64>() * 10f64.powi(random.random_range(-200..200)))
        }
    };
    let values: Vec<String> = (0..9000).map(&mut written).collect();
    let read = csv(format!("user,x\nu,{}", values.join("\nu,"))).reads();
    assert_eq!(read.columns(), "user TEXT, x DOUBLE");
    for (read, written) in read.column("x").into_iter().zip(&values) {
        assert_eq!(read.parse::<f64>(), written.parse::<f64>(), "{written}");
    }
}

#[test]
fn integers_of_every_length_are_read_exactly() {
    let mut random = StdRng::seed_from_u64(2);
    let values: Vec<String> =
        (0..6400).map(|row| (random.random::<i64>() >> (row % 64)).to_string()).collect();
    let read = csv(format!("user\n{}", values.join("\n"))).reads();
    assert_eq!(read.columns(), "user BIGINT");
    assert_eq!(read.column("user"), values);
    for almost in ["1234567:", "123/5678", "12345678901234é"] {
        assert_eq!(csv(format!("user\n{almost}")).reads().columns(), "user TEXT");
    }
}

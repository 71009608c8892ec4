use headcount_input::{Options, TimeChoice};

use crate::support::{Load, csv};

fn times(values: &[&str]) -> Load {
    csv(format!(
        "user|ts\n{}",
        values.iter().map(|value| format!("ann|{value}\n")).collect::<String>()
    ))
}

fn formatted(format: &str) -> impl FnOnce(&mut Options) {
    move |options| options.date_format = Some(format.parse().unwrap())
}

#[test]
fn one_instant_is_read_however_it_is_written() {
    for written in [
        "2026-03-14T15:09:00",
        "2026-03-14 15:09",
        "2026-03-14T15:09:00.000Z",
        "2026-03-14 20:39:00+05:30",
        "2026-03-14 16:09:00+01",
        "2026-03-14 10:09:00 -0500 EST",
        "2026-03-14 15:09:00 UTC",
        "20260314T150900Z",
        "20260314150900",
        "2026/3/14 15:09:00",
        "14.03.2026 15:09",
        "3/14/2026 3:09:00 PM",
        "3/14/26 3:09\u{202f}pm",
        "14-Mar-2026 15:09",
        "March 14th, 2026 at 3:09 p.m.",
        "Sat, 14 Mar 2026 15:09:00 GMT",
        "14/Mar/2026:08:09:00 -0700",
        "1773500940",
        "1773500940.0",
        "1773500940000",
        "1773500940000000",
    ] {
        let read = times(&[written]).reads();
        assert_eq!(
            (read.plan.time.as_deref(), read.column("ts")),
            (Some("ts"), vec!["2026-03-14T15:09:00Z"]),
            "{written}"
        );
    }
}

#[test]
fn midnight_noon_and_nanoseconds_are_kept() {
    let read = times(&["1 Jan 2026 12:30 AM", "1 Jan 2026 12:30 PM", "2026-01-02"]).reads();
    assert_eq!(
        read.column("ts"),
        ["2026-01-01T00:30:00Z", "2026-01-01T12:30:00Z", "2026-01-02T00:00:00Z"]
    );
    assert_eq!(
        times(&["2026-01-01 00:00:00.000000001"]).reads().columns(),
        "user TEXT, ts TIMESTAMP(9)"
    );
}

#[test]
fn the_whole_column_shows_the_order_of_dates() {
    let mut values = vec!["01/02/2026"; 5000];
    times(&values).fails_with(&["line 2", "column ts", "01/02/2026", "--date-format"]);
    for (last, first) in [("13/02/2026", "2026-02-01"), ("02/13/2026", "2026-01-02")] {
        values[4999] = last;
        assert_eq!(times(&values).in_blocks(4096).unwrap().column("ts")[0], first);
    }
    times(&["13/02/2026", "02/13/2026"]).fails_with(&["line 3", "02/13/2026"]);
}

#[test]
fn a_late_doubt_is_not_read_by_a_guess() {
    let mut values = vec!["01/01/2026"; 5000];
    values.push("01/02/2026");
    assert!(times(&values).in_blocks(4096).unwrap_err().to_string().contains("line 5002"));
}

#[test]
fn an_unclear_file_is_read_like_the_others() {
    let unclear = "user,ts\nbo,01/02/2026\n";
    let first = times(&["02/13/2026"]);
    assert_eq!(first.clone().and("b.csv", unclear).reads().column("ts")[1], "2026-01-02");
    assert_eq!(csv(unclear).onto(first.reads().table()).reads().column("ts"), ["2026-01-02"]);

    let other_way = csv(unclear).and("c.csv", "user,ts\ncy,13/02/2026\n");
    other_way.onto(first.reads().table()).fails_with(&["a.csv", "--date-format"]);
}

#[test]
fn a_named_format_is_used_and_remembered() {
    for (format, written, later, expected) in [
        ("%d/%m/%Y", "01/02/2026", "02/03/2026", "2026-03-02"),
        ("month-first", "01/02/2026", "02/03/2026", "2026-02-03"),
        ("%y/%m/%d", "26/02/01", "26/03/02", "2026-03-02"),
        ("%d%m%Y", "01022026", "12032026", "2026-03-12"),
        ("epoch-milliseconds", "5", "86400000", "1970-01-02T00:00:00Z"),
        ("spreadsheet", "46082", "46082.4166666667", "2026-03-01T10:00:00Z"),
    ] {
        let table = times(&[written]).with(formatted(format)).reads().table();
        assert_eq!(times(&[later]).onto(table).reads().column("ts"), [expected], "{format}");
    }
    assert!("%Q".parse::<headcount_input::DateFormat>().is_err());
}

#[test]
fn local_times_are_in_the_tables_zone() {
    let berlin = |options: &mut Options| options.timezone = Some(chrono_tz::Europe::Berlin);
    let read =
        times(&["2025-10-26 02:30", "2025-03-30 02:30", "2025-07-01 00:00Z"]).with(berlin).reads();
    assert_eq!(
        read.column("ts"),
        ["2025-10-26T02:30:00+02:00", "2025-03-30T03:30:00+02:00", "2025-07-01T02:00:00+02:00"]
    );

    let later = times(&["2026-01-01 12:00"]).onto(read.table());
    assert_eq!(later.reads().column("ts"), ["2026-01-01T12:00:00+01:00"]);
    let in_utc = later.with(|options| options.timezone = Some(chrono_tz::UTC));
    assert_eq!(in_utc.reads().column("ts"), ["2026-01-01T13:00:00+01:00"]);
}

#[test]
fn a_bad_time_is_an_error_and_not_a_table_without_time() {
    let load = times(&["2026-02-27", "2026-02-28", "2026-02-30"]);
    load.fails_with(&["line 4", "column ts", "2026-02-30"]);
    assert_eq!(
        load.with(|options| options.time = TimeChoice::None).reads().columns(),
        "user TEXT, ts TEXT"
    );
}

#[test]
fn a_bad_first_time_is_an_error_however_little_is_sampled() {
    let load = times(&[vec!["soon"], vec!["2026-02-27"; 5000]].concat());
    assert!(load.in_blocks(12).unwrap_err().to_string().contains("line 2, column ts"));
}

#[test]
fn the_time_is_the_column_most_like_the_events() {
    let time_of = |text| csv(text).reads().plan.time;
    assert_eq!(
        time_of("user,signup_date,seen\nann,2020-01-01,2026-01-01\n").as_deref(),
        Some("seen")
    );
    assert_eq!(time_of("user,day,at\nann,2026-01-01,2026-01-01 10:00\n").as_deref(), Some("at"));
    assert_eq!(time_of("user,birth_date\nann,1990-01-01\n"), None);
    assert_eq!(time_of("user,load_time,views\nann,250,1773500940\n"), None);
}

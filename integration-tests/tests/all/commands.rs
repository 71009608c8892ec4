//! `sql`, `status` and `demo`: what they print, and how they fail.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    process::Stdio,
};

use headcount_integration_tests::*;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

const AWKWARD: &str = r#"SELECT 'a,"b"' AS text, X'00ff' AS bytes, CAST(NULL AS INT) AS nothing,
    9223372036854775807 AS big, [1, 2] AS list"#;

/// A trillion rows, so that it ends only by being stopped.
pub fn endless(columns: &str) -> String {
    let digits = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))";
    let tables: Vec<_> = (0..12).map(|n| format!("{digits} AS t{n}(d{n})")).collect();
    format!("SELECT {columns} FROM {}", tables.join(", "))
}

#[test]
fn each_format_puts_only_rows_on_stdout() {
    let cluster = Cluster::start(1);
    let print = |format, sql| cluster.run(&["sql", "--format", format, sql]).succeeds();
    assert_eq!(
        print("csv", AWKWARD),
        "text,bytes,nothing,big,list\n\"a,\"\"b\"\"\",00ff,,9223372036854775807,\"[1, 2]\"\n"
    );
    assert_eq!(
        print("json", AWKWARD).trim_end(),
        r#"{"text":"a,\"b\"","bytes":"00ff","nothing":null,"big":9223372036854775807,"list":[1,2]}"#
    );
    let table = print("table", AWKWARD);
    assert!(["a,\"b\"", "00ff", "NULL", "[1, 2]"].iter().all(|it| table.contains(it)), "{table}");

    let nothing = "SELECT 1 AS one WHERE false";
    assert_eq!([print("csv", nothing), print("json", nothing)], ["one\n", ""]);
    assert!(print("table", nothing).contains("one"));
    assert_eq!(print("csv", "CREATE TABLE t (id TEXT) WITH (key = 'id')"), "");
}

#[test]
fn terminal_escapes_are_shown_in_tables_and_errors_and_kept_in_files() {
    let cluster = Cluster::start(1);
    let sql = "SELECT '\x1b[2Jgone' AS \"\x1b]0;title\"";
    let table = cluster.run(&["sql", sql]).succeeds();
    assert!(table.contains(r"\u001b[2Jgone") && !table.contains('\x1b'), "{table:?}");
    let error = cluster.run(&["sql", "SELECT CAST('\x1b[2J' AS INT)"]).fails();
    assert!(!error.contains('\x1b'), "{error:?}");
    assert_eq!(cluster.sql(sql), "\x1b[2Jgone");
}

#[test]
fn output_files_take_their_format_from_their_name_and_survive_a_failure() {
    let cluster = Cluster::start(1);
    let save = |name, sql| cluster.run(&["sql", "--output", name, sql]);
    let read = |name| std::fs::read_to_string(cluster.sandbox.path(name)).unwrap();
    let sql = "SELECT * FROM (VALUES (1, 'a'), (2, NULL)) AS t(n, s)";
    for name in ["out.csv", "out.jsonl", "out.parquet"] {
        assert_eq!(save(name, sql).succeeds(), "");
    }
    assert_eq!(read("out.jsonl"), "{\"n\":1,\"s\":\"a\"}\n{\"n\":2,\"s\":null}\n");
    let file = File::open(cluster.sandbox.path("out.parquet")).unwrap();
    let saved = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap();
    let saved: Vec<_> = saved.map(Result::unwrap).collect();
    let answered = block_on(async { cluster.client().query(sql).await?.collect_batches().await });
    assert_eq!(saved[0].columns(), answered.unwrap()[0].columns());

    save("out.csv", "SELECT 1 / 0").fails();
    assert_eq!(read("out.csv"), "n,s\n1,a\n2,\n");
    assert!(save("out.xlsx", sql).fails().contains("--format"));
    assert!(save("no/such/folder.csv", sql).fails().contains("no/such/folder.csv"));
}

#[test]
fn a_script_on_stdin_stops_at_its_first_error() {
    let cluster = Cluster::start(1);
    let script = "SELECT 'a;b' AS x; -- why; not\nSELECT nonsense; SELECT 3 AS y";
    let mut command = cluster.command(&["sql", "--format", "csv"]);
    command.stdin(File::open(cluster.sandbox.write("script.sql", script)).unwrap());
    let ran = Process::spawn(command).finish();
    assert_eq!(ran.stdout, "x\na;b\n");
    assert!(ran.fails().contains("nonsense"));
}

#[test]
fn a_reader_that_leaves_ends_the_query_quietly() {
    let cluster = Cluster::start(1);
    let mut command = cluster.command(&["sql", "--format", "csv", &endless("d0, d11")]);
    let mut sql = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(sql.stdout.take().unwrap()).lines().take(3).count(), 3);
    let ended = sql.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn ctrl_c_stops_a_query_and_leaves_no_file() {
    let cluster = Cluster::start(1);
    let folder = cluster.sandbox.path("out");
    std::fs::create_dir(&folder).unwrap();
    let files = || std::fs::read_dir(&folder).unwrap().count();
    let mut sql = Process::spawn(cluster.command(&["sql", "-o", "out/all.csv", &endless("d0")]));
    wait_until("rows are being written", || files() == 1);
    signal(sql.pid(), Signal::SIGINT);
    assert_eq!((sql.wait().code(), files()), (Some(130), 0));
}

#[test]
fn the_shell_joins_lines_outlives_errors_and_remembers() {
    let cluster = Cluster::start(1);
    let session = |steps: &[(&str, &str)]| {
        let size = nix::pty::Winsize { ws_row: 24, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = nix::pty::openpty(&size, None).unwrap();
        let mut command = cluster.command(&["sql", "--format", "csv"]);
        let end = || pty.slave.try_clone().unwrap();
        command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end());
        let mut shell = command.spawn().unwrap();
        drop((command, pty.slave));
        let mut terminal = File::from(pty.master);
        for (awaited, typed) in steps {
            let mut screen = Vec::new();
            while !screen.ends_with(awaited.as_bytes()) {
                let mut byte = [0];
                terminal.read_exact(&mut byte).expect("the shell is still running");
                screen.extend(byte);
            }
            terminal.write_all(typed.as_bytes()).unwrap();
        }
        assert!(shell.wait().unwrap().success());
    };
    const PROMPT: &str = "headcount> ";
    let (up, ctrl_c, ctrl_d) = ("\x1b[A\r", "\x03", "\x04");
    session(&[
        (PROMPT, "SELECT nonsense;\r"),
        ("error: ", ""),
        (PROMPT, "SELECT 'abandoned\r"),
        ("... ", ctrl_c),
        (PROMPT, "SELECT 6 *\r"),
        ("... ", "7 AS answer;\r"),
        ("answer\r\n42", ""),
        (PROMPT, ctrl_d),
    ]);
    session(&[(PROMPT, up), ("answer\r\n42", ""), (PROMPT, "exit\r")]);
}

#[test]
fn mistakes_get_one_clear_message() {
    let cluster = Cluster::start(1);
    cluster.sql("CREATE TABLE visits (visitor TEXT) WITH (key = 'visitor')");
    let down = format!("http://127.0.0.1:{}", free_port());
    let unreachable = format!("cannot reach a Headcount server at {down}: Connection refused");
    let cases: [(&[&str], &str); 8] = [
        (&["sql", "SELEC 1"], "SELEC"),
        (&["sql", "SELECT count(DISTINCT vistor) FROM visits"], "visitor"),
        (&["sql", "SELECT * FROM absent"], "absent"),
        (&["sql", " ; "], "no SQL"),
        (&["sql", "SELECT 1", "--server", &down], &unreachable),
        (&["status", "--server", &down], &unreachable),
        (&["status", "--server", "ftp://127.0.0.1"], "not a server address"),
        (&["status", "--server", &down, "--data", "here"], "not both"),
    ];
    for (arguments, expected) in cases {
        let ran = cluster.run(arguments);
        assert_eq!(ran.stdout, "");
        let message = ran.fails();
        assert!(message.contains(expected), "{arguments:?}: {message}");
        assert!(message.starts_with("error: ") && message.lines().count() == 1, "{message}");
    }
}

#[test]
fn a_list_of_servers_passes_over_one_that_is_down() {
    let cluster = Cluster::start(1);
    cluster.sandbox.write("ids.csv", "user_id\na\nb\n");
    let servers = format!("http://127.0.0.1:{}, {}", free_port(), cluster.server.url());
    let run = |words: &[&str]| cluster.run(&[words, &["--server", &servers]].concat()).succeeds();
    run(&["load", "t", "ids.csv"]);
    run(&["sql", "INSERT INTO t VALUES ('c')"]);
    assert_eq!(run(&["sql", "--format=csv", "SELECT count(*) AS n FROM t"]), "n\n3\n");
    run(&["sql", "DROP TABLE t"]);
}

#[test]
fn status_succeeds_only_when_queries_can_be_answered() {
    let sandbox = Sandbox::new();
    let mut coordinator = sandbox.node(&["coordinator"]).spawn();
    coordinator.wait_for_log("listening");
    assert!(sandbox.run(&["status"]).fails().contains("no worker"));

    let worker = sandbox.node(&["worker", "--join", &coordinator.url()]).start();
    coordinator.wait_ready();
    sandbox.run(&["sql", "CREATE TABLE visits (id TEXT) WITH (key = 'id')"]).succeeds();
    let status = sandbox.run(&["status"]).succeeds();
    assert!(status.contains(worker.address()) && status.contains("visits"), "{status}");
}

#[test]
fn the_demo_runs_whatever_the_environment_says_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let mut demo = sandbox.command(&["demo", "--rows", "70000"]);
    demo.env("TMPDIR", sandbox.path("")).env("HEADCOUNT_DATA", "mine");
    demo.env("HEADCOUNT_TOKEN_FILE", "absent");
    let shown = Process::spawn(demo).finish().succeeds();
    assert!(shown.contains(" 70000 ") && shown.contains("worker-2"), "{shown}");
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

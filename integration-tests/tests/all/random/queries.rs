//! Random queries, each with a wording for the oracle.

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};

const IDS: &[&str] = &["name", "wide", "dense", "small", "page", "note"];
const VALUES: &[&str] = &[
    "tag",
    "cents",
    "score",
    "flag",
    "lower(tag)",
    "dense % 7",
    "substr(name, 1, 3)",
    "CAST(ts AS DATE)",
    "coalesce(small, dense)",
    "tag || page",
    "CASE WHEN flag THEN name END",
    "CASE WHEN small > 100 THEN tag ELSE page END",
];
const GROUPS: &[&str] = &[
    "tag",
    "small",
    "flag",
    "page",
    "score",
    "lower(tag)",
    "dense % 3",
    "CAST(ts AS DATE)",
    "date_part('hour', ts)",
    "substr(name, 1, 2)",
    "cents IS NULL",
    "CAST(date_trunc('week', ts) AS DATE)",
];

pub struct Query {
    pub sql: String,
    pub oracle: String,
}

impl From<String> for Query {
    fn from(sql: String) -> Self {
        Self { oracle: sql.clone(), sql }
    }
}

pub struct Queries {
    pub random: StdRng,
    pub key: &'static str,
}

impl Queries {
    pub fn query(&mut self) -> Query {
        match self.below(14) {
            0..5 => self.aggregate(),
            5 => self.per_id().into(),
            6 | 7 => self.set_operation().into(),
            8 => self.membership().into(),
            9 => self.self_join().into(),
            11 | 12 => self.star_join().into(),
            10 => self.set_values(),
            _ => format!(
                "SELECT name, wide, note, cents, score FROM t WHERE {} AND small = 70",
                self.condition()
            )
            .into(),
        }
    }

    fn below(&mut self, bound: u32) -> u32 {
        self.random.random_range(0..bound)
    }

    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options.choose(&mut self.random).expect("there are options")
    }

    fn id(&mut self) -> &'static str {
        if self.below(2) == 0 { self.key } else { self.pick(IDS) }
    }

    fn value(&mut self) -> &'static str {
        if self.below(3) == 0 { self.pick(VALUES) } else { self.id() }
    }

    fn condition(&mut self) -> String {
        let (n, day) = (self.below(400), 24 + self.below(6));
        match self.below(20) {
            0 => format!("tag = '{}'", self.pick(&["a", "B", "z"])),
            1 => "tag IN ('a', 'C', 'b')".into(),
            2 => format!("page LIKE '/s{}/%'", n % 7),
            3 => format!("small >= {n}"),
            4 => format!("dense BETWEEN {} AND {}", n / 4, n * 9),
            5 => format!("cents < {}", n * 25 + 1),
            6 => format!("score <= {}.25", n % 12),
            7 => format!("ts >= '2025-10-{day} 00:00:00'"),
            8 => format!("ts < TIMESTAMP '2025-10-{day} 13:30:00'"),
            9 => format!("CAST(ts AS DATE) = DATE '2025-10-{day}'"),
            10 => format!("date_part('hour', ts) BETWEEN {} AND 17", n % 12),
            11 => format!("({}) IS {}NULL", self.value(), self.pick(&["", "NOT "])),
            12 => format!("name IN ('u{n}', 'u1', 'u{day}', 'u77')"),
            13 => format!("wide > {n}00000000000"),
            14 => "note LIKE '%1-_'".into(),
            15 => "flag".into(),
            16 => format!("NOT ({})", self.condition()),
            17 => format!("({} OR {})", self.condition(), self.condition()),
            18 => format!("{} AND {}", self.condition(), self.condition()),
            _ => "true".into(),
        }
    }

    fn measure(&mut self) -> Query {
        let (a, b) = (self.value(), self.value());
        let filter = if self.below(4) == 0 { self.condition() } else { "true".into() };
        let call = match self.below(13) {
            0 => "count(*)".into(),
            1 => format!("count({a})"),
            2 => format!("sum({})", self.pick(&["cents", "score", "dense * 2"])),
            3 => format!("avg({})", self.pick(&["cents", "score"])),
            4 => format!("{}({a})", self.pick(&["min", "max"])),
            5 => {
                let both = format!("({a}) IS NOT NULL AND ({b}) IS NOT NULL");
                return Query {
                    sql: format!("count(DISTINCT {a}, {b}) FILTER (WHERE {filter})"),
                    oracle: format!(
                        "count(DISTINCT ({a}, {b})) FILTER (WHERE {both} AND {filter})"
                    ),
                };
            }
            6 => {
                let (condition, value) = (self.condition(), self.pick(&["cents", "score", "1"]));
                format!("sum(CASE WHEN {condition} THEN {value} ELSE 0 END)")
            }
            _ => format!("count(DISTINCT {a})"),
        };
        format!("{call} FILTER (WHERE {filter})").into()
    }

    fn aggregate(&mut self) -> Query {
        let count = self.below(3) as usize;
        let mut groups: Vec<_> = GROUPS.sample(&mut self.random, count).copied().collect();
        let keyed = self.below(8) == 0 && !groups.contains(&self.key);
        groups.extend(keyed.then_some(self.key));
        let list = groups.join(", ");
        // Engines differ on an expression of a column that a grouping set leaves out.
        let plain = groups.iter().all(|group| group.chars().all(char::is_alphabetic));
        let grouping = match self.below(5) {
            _ if groups.is_empty() => String::new(),
            0 if plain => format!("GROUP BY ROLLUP ({list})"),
            1 if plain => format!("GROUP BY CUBE ({list})"),
            2 => format!("GROUP BY {list} HAVING count(DISTINCT {}) > 1", self.id()),
            _ => format!("GROUP BY {list}"),
        };
        let measures: Vec<_> = (0..=self.below(3)).map(|_| self.measure()).collect();
        let condition = self.condition();
        let select = |wording: fn(&Query) -> &str| {
            let columns: Vec<_> =
                groups.iter().copied().chain(measures.iter().map(wording)).collect();
            format!("SELECT {} FROM t WHERE {condition} {grouping}", columns.join(", "))
        };
        Query { sql: select(|measure| &measure.sql), oracle: select(|measure| &measure.oracle) }
    }

    /// A view, and queries that are likely to roll up from it.
    pub fn view(&mut self, queries: usize) -> (String, Vec<Query>) {
        const COARSER: &[&str] =
            &["CAST(ts AS DATE)", "CAST(date_trunc('week', ts) AS DATE)", "date_part('month', ts)"];
        let mut groups: Vec<_> = GROUPS.sample(&mut self.random, 2).copied().collect();
        groups.retain(|group| *group != self.key && !group.contains("ts"));
        let time = self.pick(&["CAST(ts AS DATE)", "date_trunc('hour', ts)"]);
        let measures: Vec<_> = (0..4).map(|_| self.measure()).collect();
        let condition = if self.below(2) == 0 { self.condition() } else { "true".into() };
        let named = measures.iter().zip(0..).map(|(it, place)| format!(", {} AS m{place}", it.sql));
        let (own, named) = ([&groups[..], &[time]].concat().join(", "), named.collect::<String>());
        let view = format!("SELECT {own}{named} FROM t WHERE {condition} GROUP BY {own}");

        let query = |_| {
            let mut wanted: Vec<_> =
                groups.iter().copied().filter(|_| self.below(2) == 0).collect();
            wanted.extend((self.below(2) == 0).then(|| self.pick(COARSER)));
            let (day, hour) =
                (24 + self.below(6), self.pick(&["00:00", "00:00", "02:00", "13:30"]));
            let narrower = match (self.below(4), groups.first()) {
                (0, Some(group)) => format!("({group}) IS NOT NULL"),
                (1, _) => format!("ts >= '2025-10-{day} {hour}:00'"),
                (2, _) => format!("CAST(ts AS DATE) <> DATE '2025-10-{day}'"),
                _ => "true".into(),
            };
            let grouping = (!wanted.is_empty()).then(|| format!("GROUP BY {}", wanted.join(", ")));
            let grouping = grouping.unwrap_or_default();
            let taken: Vec<_> = measures.sample(&mut self.random, 2).collect();
            let select = |wording: fn(&Query) -> &str| {
                let columns = wanted.iter().copied().chain(taken.iter().map(|it| wording(it)));
                let columns = columns.collect::<Vec<_>>().join(", ");
                format!("SELECT {columns} FROM t WHERE ({condition}) AND {narrower} {grouping}")
            };
            Query { sql: select(|it| &it.sql), oracle: select(|it| &it.oracle) }
        };
        (view, (0..queries).map(query).collect())
    }

    fn per_id(&mut self) -> String {
        let (id, value, condition) = (self.id(), self.value(), self.condition());
        let measure = self.pick(&[
            "count(*)",
            "min(CAST(ts AS DATE))",
            "max(tag)",
            "sum(cents)",
            "bool_or(flag)",
        ]);
        let inner = format!(
            "SELECT {id} AS id, {measure} AS m, count(DISTINCT {value}) AS n FROM t WHERE {condition} GROUP BY 1"
        );
        format!(
            "SELECT m, count(*), count(DISTINCT id), sum(n) FROM ({inner}) WHERE n <> 2 GROUP BY 1"
        )
    }

    fn set_operation(&mut self) -> String {
        let id = self.id();
        let mut set = format!("SELECT {id} FROM t WHERE {}", self.condition());
        for _ in 0..=self.below(2) {
            let (operation, table) =
                (self.pick(&["INTERSECT", "EXCEPT", "UNION"]), self.pick(&["t", "t", "t", "u"]));
            set = format!(
                "({set}) {operation} (SELECT {id} FROM {table} WHERE {})",
                self.condition()
            );
        }
        format!(
            "SELECT {} FROM ({set}) AS s({id})",
            self.pick(&["count(*)", "count(*)", "count(s.ID)", "s.ID"]).replace("ID", id)
        )
    }

    fn membership(&mut self) -> String {
        let (id, table, condition) = (self.id(), self.pick(&["t", "t", "u"]), self.condition());
        let test = match self.below(4) {
            0 | 1 => format!(
                "a.{id} {}IN (SELECT {id} FROM {table} WHERE {condition})",
                self.pick(&["", "", "NOT "])
            ),
            _ => {
                let (not, more) = (self.pick(&["", "NOT "]), self.pick(&["", " AND b.ts > a.ts"]));
                format!(
                    "{not}EXISTS (SELECT 1 FROM {table} b WHERE b.{id} = a.{id} AND {condition}{more})"
                )
            }
        };
        let (group, link) = (self.pick(&["tag", "1 = 1"]), self.pick(&["AND", "AND", "OR"]));
        format!(
            "SELECT {group}, count(DISTINCT {id}) FROM t a WHERE {} {link} {test} GROUP BY 1",
            self.condition()
        )
    }

    fn self_join(&mut self) -> String {
        let (id, kind) = (self.id(), self.pick(&["", "", "LEFT", "RIGHT"]));
        let id = if id == "small" && self.key != id { "page" } else { id };
        let left = format!(
            "SELECT {id} AS id, tag, CAST(ts AS DATE) AS day, cents FROM t WHERE {}",
            self.condition()
        );
        let right = match self.below(2) {
            0 => format!(
                "SELECT {id} AS id, tag, CAST(ts AS DATE) AS day FROM t WHERE {}",
                self.condition()
            ),
            _ => format!(
                "SELECT {id} AS id, min(tag) AS tag, min(CAST(ts AS DATE)) AS day FROM t GROUP BY 1"
            ),
        };
        let more = self.pick(&["", " AND a.tag < b.tag", " AND a.day = b.day"]);
        let groups = self.pick(&["a.tag, b.tag", "b.day, a.day - b.day"]);
        let measures = "count(*), count(DISTINCT a.id), count(DISTINCT b.id), sum(cents)";
        format!(
            "SELECT {groups}, {measures} FROM ({left}) a {kind} JOIN ({right}) b ON a.id = b.id{more} GROUP BY 1, 2"
        )
    }

    /// The dimensions have missing, NULL and repeated keys, or else one row for each key.
    fn star_join(&mut self) -> String {
        let (id, condition) = (self.id(), self.condition());
        let [first, second] = [(); 2].map(|()| self.pick(&["", "", "LEFT", "RIGHT"]));
        let few = self.pick(&["tag = 'a'", "small IS NOT NULL AND note LIKE 'n_-%'"]);
        let dimension = match (self.below(3), self.condition()) {
            (0, kept) => format!("(SELECT {id} AS id, tag, flag, small FROM u WHERE {kept})"),
            (_, kept) => format!(
                "(SELECT min({id}) AS id, min(tag) AS tag, bool_or(flag) AS flag, max(small) AS small \
                 FROM u WHERE {kept} AND {id} IS NOT NULL AND note LIKE 'n%1-_' GROUP BY name)"
            ),
        };
        let more = self.pick(&["", "", " AND f.tag = d.tag", " AND f.small < d.small"]);
        let from = format!(
            "(SELECT * FROM t WHERE {condition}) f {first} JOIN {dimension} d ON f.{id} = d.id{more} \
             {second} JOIN (SELECT small, score FROM u WHERE {few}) e ON d.small = e.small"
        );
        let groups = self.pick(&["d.tag", "e.score", "f.flag AND d.flag"]);
        let measures =
            format!("count(*), count(DISTINCT f.{}), count(DISTINCT d.id), sum(cents)", self.key);
        format!("SELECT {groups}, {measures} FROM {from} GROUP BY 1")
    }

    fn set_values(&mut self) -> Query {
        let ids =
            if self.below(2) == 0 { ["name", "note", "page"] } else { ["dense", "small", "wide"] };
        let set = self.set_expression(&ids, 2);
        Query {
            sql: format!("SELECT unnest(bitmap_to_array({}))", set.sql),
            oracle: format!("SELECT DISTINCT * FROM ({})", set.oracle),
        }
    }

    fn set_expression(&mut self, ids: &[&'static str; 3], depth: u32) -> Query {
        if depth == 0 || self.below(4) == 0 {
            let id = if self.below(4) == 0 { self.pick(ids) } else { ids[0] };
            let rows = format!("FROM {} WHERE {}", self.pick(&["t", "t", "u"]), self.condition());
            return Query {
                sql: format!("(SELECT bitmap_agg({id}) {rows})"),
                oracle: format!("(SELECT {id} {rows} AND {id} IS NOT NULL)"),
            };
        }
        let (a, b) = (self.set_expression(ids, depth - 1), self.set_expression(ids, depth - 1));
        let (x, y) = (&a.oracle, &b.oracle);
        let (function, oracle) = match self.below(4) {
            0 => ("bitmap_and", format!("({x} INTERSECT {y})")),
            1 => ("bitmap_or", format!("({x} UNION {y})")),
            2 => ("bitmap_andnot", format!("({x} EXCEPT {y})")),
            _ => ("bitmap_xor", format!("(({x} EXCEPT {y}) UNION ({y} EXCEPT {x}))")),
        };
        Query { sql: format!("{function}({}, {})", a.sql, b.sql), oracle }
    }
}

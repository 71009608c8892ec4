//! Cuts text into statements.

/// The statements that a semicolon ends, and whatever follows the last.
/// Comments before a statement are dropped.
pub fn split(text: &str) -> (Vec<&str>, &str) {
    let mut statements = Vec::new();
    let mut start = None;
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let through = |skip: usize, end: &str| rest[skip..].find(end).map(|n| skip + n + end.len());
        let (length, is_blank) = match first {
            '\'' | '"' => (through(1, &rest[..1]), false),
            '-' if rest.starts_with("--") => (through(2, "\n").or(Some(rest.len())), true),
            '/' if rest.starts_with("/*") => (through(2, "*/"), true),
            _ => (Some(first.len_utf8()), first.is_whitespace()),
        };
        let Some(length) = length else { return (statements, &text[start.unwrap_or(at)..]) };
        if first == ';' {
            statements.extend(start.take().map(|start| text[start..at].trim_end()));
        } else if !is_blank {
            start.get_or_insert(at);
        }
        at += length;
    }
    (statements, start.map_or("", |start| &text[start..]))
}

/// Every statement of a whole script, whose last needs no semicolon.
pub fn statements(script: &str) -> Vec<&str> {
    let (mut statements, last) = split(script);
    statements.extend(Some(last).filter(|last| !last.is_empty()));
    statements
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn semicolons_in_text_names_and_comments_end_nothing() {
        let script = "-- a;\nSELECT 'it''s;', \"é;\" /* ; */ FROM t ;; /* b */ SELECT 2 -- c;";
        assert_eq!(
            statements(script),
            ["SELECT 'it''s;', \"é;\" /* ; */ FROM t", "SELECT 2 -- c;"]
        );
    }

    #[test]
    fn an_open_quote_or_comment_leaves_the_statement_unfinished() {
        assert_eq!(split("SELECT 1; SELECT ';"), (vec!["SELECT 1"], "SELECT ';"));
        assert_eq!(split("/* ;"), (vec![], "/* ;"));
        assert_eq!(split("SELECT 1; -- done"), (vec!["SELECT 1"], ""));
    }
}

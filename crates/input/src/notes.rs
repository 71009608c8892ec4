//! Wording that notes and errors share.

const MOST_LISTED: usize = 12;

/// Names for a sentence, without flooding the terminal.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<&str> = names.iter().take(MOST_LISTED).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The first of `names`, and how many others there are.
pub fn first_of(names: &[impl AsRef<str>]) -> String {
    let first = names.first().map_or("", AsRef::as_ref);
    match names.len() {
        0 | 1 => first.into(),
        2 => format!("{first} and 1 other file"),
        count => format!("{first} and {} other files", count - 1),
    }
}

/// A name as SQL needs it written.
pub fn sql_identifier(name: &str) -> String {
    let bare = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if bare { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

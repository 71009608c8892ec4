//! Users' text, made harmless to a terminal.

use std::borrow::Cow;

/// Shows control characters as JSON does (`\u001b`), so that a terminal cannot obey them.
/// Line feeds are kept.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return text.into();
    }
    let show = |c: char| if is_command(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.chars().map(show).collect::<String>().into()
}

fn is_command(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && c != '\n') || reorders_text
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn escapes_are_shown_and_text_is_kept() {
        assert_eq!(printable("\x1b[2J\r\u{9b}\u{202e}"), r"\u001b[2J\u000d\u009b\u202e");
        assert_eq!(printable("東京\nC:\\x"), "東京\nC:\\x");
    }
}

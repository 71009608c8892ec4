//! JSON objects as rows. Nested fields become columns such as `actor.id`, and arrays stay JSON text.
//!
//! A general parser would turn numbers into floats, and so lose how an ID was written.

mod keys;
mod rows;
mod tokens;

pub use rows::Rows;

use crate::text::find_any;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// One object a line.
    Lines,
    /// Objects that may take many lines each.
    Objects,
    Array,
}

impl Layout {
    /// `None` if the text that starts with `head` is not JSON.
    pub fn sniff(head: &[u8], extension: &str) -> Option<Self> {
        let head = head.trim_ascii_start();
        let second = head.get(1..).and_then(|rest| rest.trim_ascii_start().first());
        match (head.first(), second) {
            (Some(b'['), Some(b'{' | b']')) => Some(Self::Array),
            (Some(b'{'), Some(b'"' | b'}')) => {
                let lines =
                    head.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
                let mut lines = lines.filter(|line| !line.is_empty());
                let complete = lines.next().is_some_and(|line| line.ends_with(b"}"));
                let one_each = complete || lines.next().is_none_or(|line| line.starts_with(b"{"));
                Some(if one_each { Self::Lines } else { Self::Objects })
            }
            _ => matches!(extension, "json" | "jsonl" | "ndjson").then_some(Self::Lines),
        }
    }
}

/// The position after the last outermost object that ends in `bytes`, which start between objects.
pub fn last_object_end(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth, mut end) = (0, 0usize, None);
    loop {
        at = find_any(bytes, at, [b'"', b'{', b'}']);
        match bytes.get(at) {
            None => return end,
            Some(b'{') => depth += 1,
            Some(b'}') => {
                depth = depth.saturating_sub(1);
                end = if depth == 0 { Some(at + 1) } else { end };
            }
            Some(_) => loop {
                at = find_any(bytes, at + 1, [b'"', b'\\']);
                match bytes[at..] {
                    [b'"', ..] => break,
                    [_, _, ..] => at += 1,
                    _ => return end,
                }
            },
        }
        at += 1;
    }
}

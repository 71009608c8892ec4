//! The keys seen so far, as a tree that remembers their order.

use std::collections::HashMap;

use crate::{
    error::Flaw,
    limits::{MAX_COLUMNS, MAX_NAME_BYTES},
    names::fold,
    text::Grid,
};

/// Objects and other spellings of a key are nodes too, beside columns.
const MAX_NODES: usize = 8 * MAX_COLUMNS;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(usize);

#[derive(Default)]
struct Node {
    /// As written, with its quotes.
    written: String,
    path: String,
    column: Option<usize>,
    /// What came first inside this key's object, and what came after this key, last time.
    first: Option<Key>,
    next: Option<Key>,
}

pub struct Keys {
    nodes: Vec<Node>,
    children: HashMap<Key, HashMap<String, Key>>,
    columns: HashMap<String, usize>,
}

impl Keys {
    pub const ROOT: Key = Key(0);

    pub fn new() -> Self {
        Self { nodes: vec![Node::default()], children: HashMap::new(), columns: HashMap::new() }
    }

    /// The key that `text` starts with and its length, if it is the one that came here last time.
    #[inline]
    pub fn expected(
        &self,
        parent: Key,
        previous: Option<Key>,
        text: &[u8],
    ) -> Option<(Key, usize)> {
        let key = previous.map_or(self.nodes[parent.0].first, |key| self.nodes[key.0].next)?;
        let written = self.nodes[key.0].written.as_bytes();
        text.starts_with(written).then_some((key, written.len()))
    }

    /// The key that is `written` so and means `name`. It is expected here next time.
    pub fn find(
        &mut self,
        parent: Key,
        previous: Option<Key>,
        written: &str,
        name: &str,
    ) -> Result<Key, Flaw> {
        let siblings = self.children.entry(parent).or_default();
        let key = match siblings.get(written) {
            Some(&key) => key,
            None => {
                let name = if name.trim().is_empty() { "unnamed" } else { name.trim() };
                let path = match parent {
                    Self::ROOT => name.into(),
                    _ => format!("{}.{name}", self.nodes[parent.0].path),
                };
                if path.len() > MAX_NAME_BYTES {
                    return Err(Flaw::NameTooLong);
                }
                if self.nodes.len() > MAX_NODES {
                    return Err(Flaw::TooManyColumns);
                }
                self.nodes.push(Node { written: written.into(), path, ..Node::default() });
                *siblings.entry(written.into()).or_insert(Key(self.nodes.len() - 1))
            }
        };
        match previous {
            Some(previous) => self.nodes[previous.0].next = Some(key),
            None => self.nodes[parent.0].first = Some(key),
        }
        Ok(key)
    }

    /// The key's column in `grid`, which is added if it is new.
    #[inline]
    pub fn column(&mut self, key: Key, grid: &mut Grid) -> Result<usize, Flaw> {
        let node = &mut self.nodes[key.0];
        if let Some(column) = node.column {
            return Ok(column);
        }
        let column = *self.columns.entry(fold(&node.path)).or_insert_with(|| {
            grid.names.push(node.path.clone());
            grid.columns.push(Vec::new());
            grid.names.len() - 1
        });
        node.column = Some(column);
        if column < MAX_COLUMNS { Ok(column) } else { Err(Flaw::TooManyColumns) }
    }
}

//! Counts the codes of many sparse sets together, without making their union.

use headcount_segment::in_eights;
use roaring::RoaringTreemap;

use crate::{
    CodeList,
    code_list::{CODE_BITS, MOST_LISTED},
};

/// The number of distinct codes in all of `bitmaps` and `lists`.
///
/// It takes one shard at a time, so that the marks stay in the CPU's cache.
pub(crate) fn count(bitmaps: &[&RoaringTreemap], lists: &[&CodeList]) -> u64 {
    let lists: Vec<_> = lists.iter().map(|list| list.in_order()).collect();
    if bitmaps.is_empty() && lists.iter().map(|list| list.len()).sum::<usize>() <= MOST_LISTED {
        let mut all = lists.concat();
        all.sort_unstable();
        all.dedup();
        return all.len() as u64;
    }
    let mut lists: Vec<&[u32]> = lists.iter().map(AsRef::as_ref).collect();
    let mut bitmaps: Vec<_> = bitmaps.iter().map(|set| set.bitmaps().peekable()).collect();
    let (mut marks, mut batch) = (Marks::default(), [0; 1024]);
    loop {
        let of_lists = lists.iter().filter_map(|list| Some(list.first()? >> CODE_BITS));
        let of_bitmaps = bitmaps.iter_mut().filter_map(|bitmaps| Some(bitmaps.peek()?.0));
        let Some(shard) = of_lists.chain(of_bitmaps).min() else { return marks.made };
        for (_, codes) in bitmaps.iter_mut().filter_map(|it| it.next_if(|next| next.0 == shard)) {
            let mut codes = codes.iter();
            while marks.add(codes.next_many(&mut batch), 0) {}
        }
        for list in &mut lists {
            let (ours, later) = list.split_at(list.partition_point(|it| it >> CODE_BITS == shard));
            marks.add(ours, shard.wrapping_shl(CODE_BITS));
            *list = later;
        }
        marks.words.clear();
    }
}

#[derive(Default)]
struct Marks {
    words: Vec<u64>,
    /// How many bits have been set, in any shard.
    made: u64,
}

impl Marks {
    /// Marks `codes`, which are in order, less `base`. False if there are none.
    fn add(&mut self, codes: &[u32], base: u32) -> bool {
        let Some(last) = codes.last() else { return false };
        self.words.resize(self.words.len().max((last - base) as usize / 64 + 1), 0);
        let (words, mut made) = (&mut self.words[..], 0);
        in_eights(codes, |_, code| {
            let word = &mut words[(code - base) as usize / 64];
            made += !*word >> (code % 64) & 1;
            *word |= 1 << (code % 64);
        });
        self.made += made;
        true
    }
}

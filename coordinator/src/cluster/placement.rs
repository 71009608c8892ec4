//! Which worker serves which shard.

use std::cmp::Reverse;

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// For each shard, the index of its owner among `workers`, which are stable IDs and not empty.
/// `before` names each shard's last owner, if it has had any.
///
/// A query is as slow as its busiest worker, so shares differ by one shard at most. Within that, a
/// shard stays where it was. The rest is rendezvous hashing: every (shard, worker) pair has a fixed
/// score, and the best pairs are taken first. So coordinators that remember nothing agree, and a
/// worker that comes back gets its own shards again.
pub(super) fn owners(table: u64, shards: u32, workers: &[&str], before: &[&str]) -> Vec<usize> {
    let mut pairs = Vec::with_capacity(shards as usize * workers.len());
    for (worker, id) in workers.iter().enumerate() {
        let seed = xxh3_64_with_seed(id.as_bytes(), table);
        let score = |shard: u32| Reverse(xxh3_64_with_seed(&shard.to_le_bytes(), seed));
        pairs.extend((0..shards).map(|shard| (score(shard), shard as usize, worker)));
    }
    pairs.sort_unstable();
    let mut pairs: Vec<_> = pairs.into_iter().map(|(_, shard, worker)| (shard, worker)).collect();
    let afresh = share_out(&pairs, shards as usize, workers.len());
    pairs.sort_by_key(|&(shard, worker)| {
        (before.get(shard) != Some(&workers[worker]), afresh[shard] != worker)
    });
    share_out(&pairs, shards as usize, workers.len())
}

/// Takes each (shard, worker) pair in turn, until the shard has an owner or the worker its share.
fn share_out(pairs: &[(usize, usize)], shards: usize, workers: usize) -> Vec<usize> {
    let (share, mut extras) = (shards / workers, shards % workers);
    let (mut loads, mut owners) = (vec![0; workers], vec![None; shards]);
    for &(shard, worker) in pairs {
        let takes_extra = loads[worker] == share && extras > 0;
        if owners[shard].is_none() && (loads[worker] < share || takes_extra) {
            owners[shard] = Some(worker);
            loads[worker] += 1;
            extras -= usize::from(takes_extra);
        }
    }
    owners.into_iter().map(|owner| owner.expect("the shares add up to all shards")).collect()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn owner_names(table: u64, shards: u32, workers: impl Iterator<Item = usize>) -> Vec<String> {
        moved_to(&[], table, shards, workers)
    }

    fn moved_to(
        before: &[String],
        table: u64,
        shards: u32,
        workers: impl Iterator<Item = usize>,
    ) -> Vec<String> {
        let names = workers.map(|worker| format!("worker-{worker}")).collect_vec();
        let [ids, before] =
            [&names[..], before].map(|it| it.iter().map(String::as_str).collect_vec());
        owners(table, shards, &ids, &before).into_iter().map(|it| names[it].clone()).collect()
    }

    #[test]
    fn shares_differ_by_one_shard_at_most() {
        for (shards, workers) in [1, 7, 64, 256].into_iter().cartesian_product(1..=70) {
            let counts = owner_names(1, shards, 0..workers).into_iter().counts();
            assert_eq!(counts.len(), workers.min(shards as usize));
            assert_eq!(counts.values().max(), Some(&(shards as usize).div_ceil(workers)));
            assert!(counts.values().all(|count| *count >= shards as usize / workers));
        }
    }

    #[test]
    fn the_order_of_the_workers_does_not_matter() {
        assert_eq!(owner_names(1, 64, 0..5), owner_names(1, 64, (0..5).rev()));
    }

    #[test]
    fn only_a_new_workers_share_moves() {
        for table in 0..20 {
            let mut before = owner_names(table, 256, 0..1);
            for new in 1..20 {
                let after = moved_to(&before, table, 256, 0..=new);
                let moved = after.iter().zip(&before).filter(|(now, was)| now != was);
                let gainers = moved.map(|(now, _)| now.clone()).collect_vec();
                assert_eq!(gainers, vec![format!("worker-{new}"); 256 / (new + 1)]);
                before = after;
            }
        }
    }

    #[test]
    fn only_a_lost_workers_shards_move_and_they_return_with_it() {
        for (table, workers) in (0..20).cartesian_product(2..20) {
            let before = owner_names(table, 256, 0..workers);
            let without = moved_to(&before, table, 256, 1..workers);
            assert!(without.iter().zip(&before).all(|(now, was)| now == was || was == "worker-0"));
            let back = moved_to(&without, table, 256, 0..workers);
            let strays = back.iter().zip(&before).filter(|(now, was)| now != was).count();
            // It may have had one of the shards that do not divide evenly, which need not move.
            assert!(strays <= 1, "{strays} shards are elsewhere");
        }
    }
}

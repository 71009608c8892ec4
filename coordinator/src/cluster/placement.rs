//! Which worker serves which shard.

use std::cmp::Reverse;

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// For each shard, the index of its owner among `workers`, which are stable IDs and not empty.
///
/// This is rendezvous hashing with a bound: every (shard, worker) pair has a fixed score, and the
/// best pairs are taken first, until a worker has its share. A query is as slow as its busiest
/// worker, so shares differ by one shard at most. The price is that when a worker comes or goes, a
/// few shards also move between the others.
pub(super) fn owners(table: u64, shards: u32, workers: &[&str]) -> Vec<usize> {
    let mut pairs = Vec::with_capacity(shards as usize * workers.len());
    for (worker, id) in workers.iter().enumerate() {
        let seed = xxh3_64_with_seed(id.as_bytes(), table);
        let score = |shard: u32| Reverse(xxh3_64_with_seed(&shard.to_le_bytes(), seed));
        pairs.extend((0..shards).map(|shard| (score(shard), shard as usize, worker)));
    }
    pairs.sort_unstable();

    let share = shards as usize / workers.len();
    let mut extras = shards as usize % workers.len();
    let mut loads = vec![0; workers.len()];
    let mut owners = vec![None; shards as usize];
    for (_, shard, worker) in pairs {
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
        let names = workers.map(|worker| format!("worker-{worker}")).collect_vec();
        let ids = names.iter().map(String::as_str).collect_vec();
        owners(table, shards, &ids).into_iter().map(|owner| names[owner].clone()).collect()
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
    fn a_new_worker_moves_under_twice_its_own_share() {
        for workers in [1, 2, 3, 7, 15] {
            let moved = |table| {
                let after = owner_names(table, 256, 0..workers + 1);
                owner_names(table, 256, 0..workers)
                    .iter()
                    .zip(&after)
                    .filter(|(a, b)| a != b)
                    .count()
            };
            let mean = (0..20).map(moved).sum::<usize>() as f64 / 20.0;
            let least = 256.0 / (workers + 1) as f64;
            assert!(mean < 2.0 * least, "{workers} workers: {mean} moved, {least} had to");
        }
    }
}

// Builds and searches a graph of named nodes.
use std::collections::{BTreeMap, HashSet, VecDeque};

fn main() {
    let mut reached = 0;
    for round in 0..8u64 {
        let name = |node: u64| format!("node-{}", node % 20_000);
        let mut edges: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for edge in 0..100_000u64 {
            edges.entry(name(edge)).or_default().push(name(edge * 7919 / 3 + round));
        }
        let mut seen = HashSet::new();
        let mut queue = VecDeque::from([name(1)]);
        while let Some(node) = queue.pop_front() {
            if seen.insert(node.clone()) {
                queue.extend(edges[&node].iter().cloned());
            }
        }
        reached += seen.len();
    }
    println!("{}", reached);
}

// Allocates from several threads, and keeps one large block to the end.
use std::collections::HashMap;

#[inline(never)]
fn count_words(seed: usize) -> usize {
    let mut counts = HashMap::new();
    for i in 0..10000 {
        *counts.entry(format!("word{}", i * seed % 997)).or_insert(0) += 1;
    }
    counts.len()
}

#[inline(never)]
fn build_table() -> &'static [u8] {
    Box::leak(vec![1u8; 5_000_000].into_boxed_slice())
}

fn main() {
    let table = build_table();
    let threads: Vec<_> = (1..4).map(|seed| std::thread::spawn(move || count_words(seed))).collect();
    let total: usize = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
    println!("{} {}", total, table.iter().map(|&byte| byte as usize).sum::<usize>());
}

// Allocates only through the standard library.
use std::collections::HashMap;

#[inline(never)]
fn fill_index() -> HashMap<String, Vec<u64>> {
    (0..5000u64).map(|i| (i.to_string(), vec![i; 20])).collect()
}

fn main() {
    println!("{}", fill_index().len());
}

mod shop {
    pub struct Shelf;

    impl Shelf {
        #[inline(always)]
        fn fill(size: usize) -> Vec<u8> {
            vec![1; size] // line: fill
        }

        #[inline(never)]
        pub fn stock(size: usize) -> Vec<u8> {
            Shelf::fill(size)
        }
    }
}

fn main() {
    let block = shop::Shelf::stock(123455 + std::env::args().count());
    println!("{:p}", block.as_ptr());
    std::mem::forget(block);
}

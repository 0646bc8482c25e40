// A generic method, in a module whose name is also the suffix of a compiler's copy.
mod part {
    use std::{hint::black_box, time::Instant};

    pub struct Queue<T>(pub T);

    pub trait Drain {
        fn drain(&self);
    }

    impl<T> Drain for Queue<T> {
        #[inline(never)]
        fn drain(&self) {
            let start = Instant::now();
            while start.elapsed().as_millis() < 200 {
                for round in 0..100_000u32 {
                    black_box(round);
                }
            }
        }
    }
}

fn main() {
    part::Drain::drain(&std::hint::black_box(part::Queue(1u8)));
}

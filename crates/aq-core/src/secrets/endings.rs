//! Finds the places in a text where one of many values may end.
//!
//! Secret files can hold a million values, and a hook has no time to build an automaton of them. So a value is
//! indexed by its last bytes alone, and the caller compares the rest. Its first bytes would not do: many tokens
//! share a prefix, and a label may start with indentation.

use std::collections::HashMap;
use std::ops::Range;

/// No shorter value is found.
const ENDING_BYTES: usize = 4;

/// With so many slots for each value, few places in a text get past the sieve by chance.
const SLOTS_PER_VALUE: usize = 32;
const MIN_SLOTS: usize = 4096;

type Ending = [u8; ENDING_BYTES];

pub(super) struct Endings {
    /// Whether any ending has this slot. It spares a look into `lengths` at nearly every place.
    sieve: Vec<bool>,
    /// The lengths of the values with each ending.
    lengths: HashMap<Ending, Vec<usize>>,
}

impl Endings {
    pub(super) fn of<'a>(values: impl ExactSizeIterator<Item = &'a String>) -> Self {
        let slots = (values.len() * SLOTS_PER_VALUE).max(MIN_SLOTS);
        let mut endings = Self {
            sieve: vec![false; slots.next_power_of_two()],
            lengths: HashMap::new(),
        };
        for value in values {
            let Some(ending) = value.as_bytes().last_chunk() else {
                continue;
            };
            let slot = endings.slot(*ending);
            endings.sieve[slot] = true;
            let lengths = endings.lengths.entry(*ending).or_default();
            if !lengths.contains(&value.len()) {
                lengths.push(value.len());
            }
        }
        endings
    }

    /// Every range of `text` that has the ending and the length of a value. They may overlap.
    pub(super) fn candidates(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let places = (ENDING_BYTES..).zip(text.as_bytes().array_windows());
        places
            .filter(|(_, ending)| self.sieve[self.slot(**ending)])
            .flat_map(|(end, ending)| {
                let lengths = self.lengths.get(ending).into_iter().flatten();
                lengths.filter_map(move |length| Some(end.checked_sub(*length)?..end))
            })
    }

    /// Fibonacci hashing: the product's top bits depend on all of the ending.
    fn slot(&self, ending: Ending) -> usize {
        let product = u64::from(u32::from_le_bytes(ending)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (product >> (u64::BITS - self.sieve.len().ilog2())) as usize
    }
}

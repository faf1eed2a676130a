//! Pairs each of some things with one of some others, where several may fit.

/// The index of the first of `count` things that is left with no partner among `partners`, in a
/// maximum matching.
pub fn first_unmatched(
    count: usize,
    partners: usize,
    fits: &dyn Fn(usize, usize) -> bool,
) -> Option<usize> {
    let mut matching = Matching { fits, owners: vec![None; partners] };
    (0..count).find(|thing| !matching.add(*thing, &mut vec![false; partners]))
}

struct Matching<'a> {
    fits: &'a dyn Fn(usize, usize) -> bool,
    /// The thing that has each partner.
    owners: Vec<Option<usize>>,
}

impl Matching<'_> {
    /// Finds a partner for `thing` by an augmenting path: its owner may move to another.
    fn add(&mut self, thing: usize, is_tried: &mut [bool]) -> bool {
        for partner in 0..self.owners.len() {
            if is_tried[partner] || !(self.fits)(thing, partner) {
                continue;
            }
            is_tried[partner] = true;
            if self.owners[partner].is_none_or(|owner| self.add(owner, is_tried)) {
                self.owners[partner] = Some(thing);
                return true;
            }
        }
        false
    }
}

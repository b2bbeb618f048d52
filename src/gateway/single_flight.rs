//! Lets one of several identical calls do the work, while the others wait for its result.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

pub(super) struct SingleFlight<K, V>(Mutex<HashMap<K, watch::Sender<Option<V>>>>);

pub(super) enum Role<'a, K: Copy + Eq + Hash, V> {
    Leader(Flight<'a, K, V>),
    /// Another call did the work, and this is its result.
    Follower(V),
}

/// The work in progress for one key. If it is dropped unfinished, one of the waiting calls becomes the leader.
pub(super) struct Flight<'a, K: Copy + Eq + Hash, V> {
    flights: &'a SingleFlight<K, V>,
    key: K,
    result: Option<V>,
}

impl<K, V> Default for SingleFlight<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Copy + Eq + Hash, V: Clone> SingleFlight<K, V> {
    pub async fn join(&self, key: K) -> Role<'_, K, V> {
        loop {
            let mut leader = match self.0.lock().entry(key) {
                Entry::Occupied(flight) => flight.get().subscribe(),
                Entry::Vacant(place) => {
                    place.insert(watch::Sender::new(None));
                    return Role::Leader(Flight { flights: self, key, result: None });
                }
            };
            let finished = leader.wait_for(Option::is_some).await;
            if let Some(result) = finished.ok().and_then(|result| result.clone()) {
                return Role::Follower(result);
            }
        }
    }

    pub fn waiting(&self) -> usize {
        self.0.lock().values().map(watch::Sender::receiver_count).sum()
    }
}

impl<K: Copy + Eq + Hash, V> Flight<'_, K, V> {
    pub fn finish(mut self, result: V) {
        self.result = Some(result);
    }
}

impl<K: Copy + Eq + Hash, V> Drop for Flight<'_, K, V> {
    fn drop(&mut self) {
        let followers = self.flights.0.lock().remove(&self.key);
        if let Some(followers) = followers {
            followers.send_replace(self.result.take());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::{Role, SingleFlight};

    #[test]
    fn when_the_leader_fails_one_follower_leads_and_the_rest_get_its_result() {
        let flights = SingleFlight::<u8, &str>::default();
        let Some(Role::Leader(first)) = flights.join(1).now_or_never() else { panic!("the first call leads") };
        let mut second = pin!(flights.join(1));
        let mut third = pin!(flights.join(1));
        assert!(second.as_mut().now_or_never().is_none() && third.as_mut().now_or_never().is_none());
        assert_eq!(flights.waiting(), 2);

        drop(first);
        let Some(Role::Leader(second)) = second.now_or_never() else { panic!("the second call takes over") };
        assert!(third.as_mut().now_or_never().is_none());
        second.finish("done");
        assert!(matches!(third.now_or_never(), Some(Role::Follower("done"))));
        assert!(flights.0.lock().is_empty());
    }
}

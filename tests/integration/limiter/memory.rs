use querygate::clock::MINUTE;
use querygate::limit::Algorithm::SlidingLog;
use querygate::limit::{Charge, CounterId, Limiter, Subject, Ticket, Verdict};

use super::{Store, charge, rule};

#[tokio::test]
async fn a_million_addresses_stay_bounded_reset_nobody_and_are_forgotten() {
    let (store, limit, counter) = (Store::memory(10_000), rule(SlidingLog, "2/min"), CounterId::new(&["flood"]));
    let from = |address: u32| {
        let subject = Subject::new("ip", &address.to_le_bytes());
        [Charge { overflow: counter.key(subject.overflow_bucket()), ..Charge::new(limit, counter.key(subject), 1) }]
    };
    let (spent, fresh) = (from(u32::MAX), from(u32::MAX - 1));
    assert_eq!((store.passes(3, &spent).await, store.passes(1, &fresh).await), (2, 1));
    for address in 0..1_000_000 {
        store.admit(&from(address)).await;
    }
    assert!(store.memory.keys() <= 10_000 + 1024 && store.memory.take_overflowed() > 900_000);
    assert_eq!((store.passes(1, &spent).await, store.passes(3, &fresh).await), (0, 1));
    assert_eq!(store.passes(3, &[charge(limit, "an account", 1)]).await, 2);

    store.go_to(MINUTE);
    store.memory.sweep();
    assert_eq!(store.memory.keys(), 0);
}

#[test]
fn threads_never_pass_a_limit_or_deadlock() {
    let memory = Store::memory(usize::MAX).memory;
    let charges = [charge(rule(SlidingLog, "3000/min"), "a", 1), charge(rule(SlidingLog, "9000/min"), "b", 1)];
    let race = |order: [usize; 2]| {
        let limiter = Limiter::new(memory.clone(), None);
        let admit = || {
            futures_util::FutureExt::now_or_never(
                Ticket::new(limiter.clone(), order.map(|index| charges[index]).into()).admit(0, true),
            )
        };
        (0..2000).filter(|_| admit() == Some(Verdict::Admitted { delay: 0 })).count()
    };
    let passed = std::thread::scope(|scope| {
        [[0, 1], [1, 0], [0, 1], [1, 0]].map(|order| scope.spawn(move || race(order))).map(|one| one.join().unwrap())
    });
    assert_eq!(passed.iter().sum::<usize>(), 3000);
}

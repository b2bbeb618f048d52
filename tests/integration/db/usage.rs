use std::time::Duration;

use futures_util::future::join_all;
use querygate::clock::{DAY, HOUR, MINUTE, Micros};
use querygate::db::{
    Backlog, Batch, Counts, Db, DbError, HourUsage, MinuteUsage, Peaks, QuotaRow, RoutePeak, UsageFilter,
};

use super::{ADMIN, KEEP, NOW, open};

pub fn calls(account: &str, route: &str, minute: Micros, calls: u64) -> MinuteUsage {
    let counts = Counts { calls, refusals: 2, errors: 1, cost: calls * 10, billed: Some(calls / 2) };
    MinuteUsage { account: account.into(), route: route.into(), minute, counts }
}

pub fn batch(usage: impl IntoIterator<Item = MinuteUsage>) -> Batch {
    Batch { usage: usage.into_iter().collect(), ..Batch::default() }
}

pub fn quota(counter: u128, at: Micros, amount: u64) -> QuotaRow {
    QuotaRow { counter, at, amount, expires: at + DAY }
}

async fn export(db: &Db, filter: UsageFilter, page_size: usize) -> Vec<HourUsage> {
    let (mut rows, mut start) = (Vec::new(), None);
    loop {
        let page = db.usage(&filter, start.as_deref(), page_size).await.unwrap();
        rows.extend(page.items);
        start = page.next;
        if start.is_none() {
            return rows;
        }
    }
}

pub async fn all_usage(db: &Db) -> Vec<HourUsage> {
    export(db, UsageFilter::default(), 1000).await
}

pub async fn a_batch_counts_once_however_often_it_is_sent(url: &str) {
    let db = open(url).await;
    let batch = Batch { quotas: vec![quota(1, NOW, 5)], ..batch([calls("acme", "GET /a", NOW, 5)]) };
    for sequence in [0, 0, 1, 0, 1] {
        let attempts = join_all((0..3).map(|_| db.write_batch("node", sequence, &batch, NOW))).await;
        assert_eq!(attempts, [Ok(()), Ok(()), Ok(())]);
    }
    assert_eq!(
        all_usage(&db).await[0].counts,
        Counts { calls: 10, refusals: 4, errors: 2, cost: 100, billed: Some(4) }
    );
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(1, NOW, 10)]);
}

pub async fn a_batch_that_was_cut_off_counts_once(url: &str) {
    let db = open(url).await;
    let batch = Batch { quotas: vec![quota(1, NOW, 1)], ..batch([calls("acme", "GET /a", NOW, 1)]) };
    for sequence in 0..30 {
        let patience = Duration::from_micros(sequence * 300);
        let _ = tokio::time::timeout(patience, db.write_batch("node", sequence, &batch, NOW)).await;
        db.write_batch("node", sequence, &batch, NOW).await.unwrap();
    }
    assert_eq!(all_usage(&db).await[0].counts.calls, 30);
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(1, NOW, 30)]);
}

pub async fn the_busiest_minute_spans_batches_and_nodes(url: &str) {
    let db = open(url).await;
    let write = async |node, sequence, minute, count, now| {
        db.write_batch(node, sequence, &batch([calls("acme", "GET /a", minute, count)]), now).await.unwrap();
        all_usage(&db).await[0].busiest_minute
    };
    assert_eq!(write("a", 1, NOW, 4, NOW).await, 4);
    assert_eq!(write("a", 2, NOW + MINUTE - 1, 3, NOW).await, 7);
    assert_eq!(write("a", 3, NOW + MINUTE, 9, NOW).await, 9);
    db.prune(NOW + 2 * DAY, KEEP).await.unwrap();
    assert_eq!(write("late", 1, NOW, 5, NOW + 2 * DAY).await, 12);
}

pub async fn nodes_write_the_same_rows_at_once(url: &str) {
    let db = open(url).await;
    let nodes = (0..3).map(|node| {
        let mut batch = batch((0..600).map(|account| calls(&account.to_string(), "GET /a", NOW, 1)));
        batch.quotas = (0..600).map(|counter| quota(counter, NOW, 1)).collect();
        fastrand::Rng::with_seed(node).shuffle(&mut batch.usage);
        let db = db.clone();
        tokio::spawn(async move {
            for sequence in 0..3 {
                db.write_batch(&node.to_string(), sequence, &batch, NOW).await.unwrap();
            }
        })
    });
    join_all(nodes).await.into_iter().for_each(Result::unwrap);
    let usage = all_usage(&db).await;
    assert_eq!(usage.iter().filter(|row| row.counts.calls == 9 && row.busiest_minute == 9).count(), 600);
    assert_eq!(db.load_quotas(NOW).await.unwrap(), Vec::from_iter((0..600).map(|counter| quota(counter, NOW, 9))));
}

pub async fn folds_that_overlap_or_are_cut_off_count_each_batch_once(url: &str) {
    let db = open(url).await;
    // More than one transaction adds to the tables.
    let mut batch = batch((0..4100).map(|account| calls(&account.to_string(), "GET /a", NOW, 1)));
    batch.quotas = vec![quota(1, NOW, 1)];
    for sequence in 0..3 {
        db.write_batch("node", sequence, &batch, NOW).await.unwrap();
        let _ = tokio::time::timeout(Duration::from_millis(10 << (2 * sequence)), db.fold_journal()).await;
    }
    db.write_batch("other", 0, &batch, NOW).await.unwrap();
    for usage in join_all((0..3).map(|_| all_usage(&db))).await {
        assert_eq!(usage.iter().filter(|row| row.counts.calls == 4 && row.busiest_minute == 4).count(), 4100);
    }
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(1, NOW, 4)]);
}

pub async fn a_reset_voids_earlier_calls_whenever_they_are_written(url: &str) {
    let db = open(url).await;
    let batch = Batch { quotas: vec![quota(1, NOW, 5), quota(2, NOW, 5)], ..Batch::default() };
    db.write_batch("node", 1, &batch, NOW).await.unwrap();
    db.publish_reset(&[1], "acme", "monthly", ADMIN).await.unwrap();
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(2, NOW, 5)]);

    // From a node that has not heard of the reset, and from one that has.
    db.write_batch("node", 2, &batch, NOW).await.unwrap();
    let revision = db.changes_since(0).await.unwrap().revision;
    let heard = Batch { revision, quotas: vec![quota(1, NOW, 3)], ..Batch::default() };
    db.write_batch("other", 1, &heard, NOW).await.unwrap();
    let expected = [quota(1, NOW, 3), quota(2, NOW, 10)];
    assert_eq!(db.load_quotas(NOW).await.unwrap(), expected);
    db.prune(NOW + 2 * HOUR, KEEP).await.unwrap();
    assert_eq!(db.load_quotas(NOW).await.unwrap(), expected);
}

pub async fn no_name_or_number_spoils_a_batch(url: &str) {
    let db = open(url).await;
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = (0..5000).map(|_| random.char('一'..'龥')).collect();
    let mut batch = batch(["", "jwt:a\0b", "jwt:a\nb", &long].map(|account| calls(account, "", NOW, 1)));
    batch.usage[0].counts.cost = u64::MAX;
    batch.quotas = vec![quota(1, NOW, u64::MAX), quota(2, NOW, 0)];
    for sequence in 0..3 {
        db.write_batch("node", sequence, &batch, NOW).await.unwrap();
    }
    assert_eq!(export(&db, UsageFilter::default(), 1).await.iter().map(|row| row.counts.calls).sum::<u64>(), 12);
    assert_eq!(export(&db, UsageFilter { account: Some(long), ..Default::default() }, 1).await.len(), 1);
    assert_eq!(db.load_quotas(NOW).await.unwrap().len(), 2);
}

pub async fn usage_is_paged_and_filtered(url: &str) {
    let db = open(url).await;
    db.create_account("a", "free", Default::default(), ADMIN).await.unwrap();
    let keys = [("a", "GET /x"), ("a", "GET /y"), ("b", "GET /x")];
    let rows = (0..4).flat_map(|hour| keys.map(|(account, route)| calls(account, route, NOW + hour * HOUR, 1)));
    db.write_batch("node", 1, &batch(rows), NOW).await.unwrap();
    db.delete_account("a", ADMIN).await.unwrap();

    let all = all_usage(&db).await;
    assert_eq!(all.len(), 12);
    assert_eq!(export(&db, UsageFilter::default(), 5).await, all);
    let filter = UsageFilter { account: Some("a".into()), from: Some(NOW + HOUR), to: Some(NOW + 3 * HOUR) };
    assert_eq!(export(&db, filter, 3).await, [3, 4, 6, 7].map(|index| all[index].clone()));
    assert!(matches!(db.usage(&UsageFilter::default(), Some("nonsense"), 1).await, Err(DbError::Invalid(_))));
}

pub async fn peaks_follow_the_calendar(url: &str) {
    let db = open(url).await;
    let rows = [
        calls("acme", "GET /a", NOW - DAY, 1),
        calls("acme", "GET /a", NOW, 10),
        calls("acme", "GET /b", NOW, 7),
        calls("acme", "GET /a", NOW + MINUTE, 4),
        calls("acme", "GET /a", NOW + HOUR, 2),
        calls("acme", "GET /a", NOW + DAY, 3),
        calls("other", "GET /a", NOW, 99),
        calls("", "GET /a", NOW, 500),
    ];
    for (node, row) in rows.into_iter().enumerate() {
        db.write_batch(&node.to_string(), 1, &batch([row]), NOW).await.unwrap();
    }
    let peaks = |account: &str, [minute, hour, day, month]: [u64; 4]| Peaks {
        account: account.into(),
        minute,
        hour,
        day,
        month,
    };
    assert_eq!(
        db.peaks_by_account(&UsageFilter::default()).await.unwrap(),
        [peaks("acme", [17, 21, 23, 24]), peaks("other", [99; 4])]
    );
    let peak = |route: &str, account: &str, minute| RoutePeak { route: route.into(), account: account.into(), minute };
    assert_eq!(
        db.peaks_by_route(&UsageFilter::default()).await.unwrap(),
        [peak("GET /a", "other", 99), peak("GET /b", "acme", 7)]
    );
    assert_eq!(
        db.peaks_by_route(&UsageFilter { account: Some("acme".into()), ..Default::default() }).await.unwrap(),
        [peak("GET /a", "acme", 10), peak("GET /b", "acme", 7)]
    );
}

pub async fn old_usage_is_pruned(url: &str) {
    let db = open(url).await;
    let rows = (0..6000).map(|age| calls("acme", "GET /a", NOW - age * HOUR, 1));
    db.write_batch("node", 1, &batch(rows), NOW).await.unwrap();
    db.prune(NOW, Micros::MAX).await.unwrap();
    assert_eq!(all_usage(&db).await.len(), 6000);
    db.prune(NOW + MINUTE, HOUR).await.unwrap();
    assert_eq!(Vec::from_iter(all_usage(&db).await.iter().map(|row| row.hour)), [NOW - HOUR, NOW]);
}

pub async fn quotas_are_summed_forgotten_and_expired(url: &str) {
    let db = open(url).await;
    let (big, later) = (u128::MAX, NOW + HOUR);
    let batches =
        [vec![quota(big, NOW, 5), quota(7, later, 1), quota(big, NOW, 2)], vec![quota(big, NOW, 3), quota(7, NOW, 4)]];
    for (sequence, quotas) in (1..).zip(batches) {
        db.write_batch("node", sequence, &Batch { quotas, ..Batch::default() }, NOW).await.unwrap();
    }
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(7, NOW, 4), quota(7, later, 1), quota(big, NOW, 10)]);
    assert_eq!(db.load_quotas(NOW + DAY).await.unwrap(), [quota(7, later, 1)]);

    db.publish_reset(&[], "acme", "", super::ADMIN).await.unwrap();
    db.publish_reset(&[big, 8], "acme", "monthly", super::ADMIN).await.unwrap();
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(7, NOW, 4), quota(7, later, 1)]);
    db.prune(NOW + DAY, KEEP).await.unwrap();
    assert_eq!(db.load_quotas(NOW).await.unwrap(), [quota(7, later, 1)]);
}

pub async fn a_backlog_stays_bounded_and_keeps_every_total(url: &str) {
    const MOST_ROWS: usize = 400;
    // The minutes of an outage, and whether its hours still fit in the backlog.
    for (node, minutes, keeps_hours) in [("short", 10 * 60, true), ("long", 70 * 24 * 60, false)] {
        let mut backlog = Backlog::with_most_rows(MOST_ROWS);
        let mut expected = [Counts::default(); 4];
        for minute in (0..minutes).step_by(3) {
            let now = NOW + minute * MINUTE;
            let rows = ["GET /a", "GET /b"].map(|route| calls(node, route, now, 1 + minute % 7));
            for row in &rows {
                expected[month_since_now(now)] += row.counts;
            }
            backlog.add(Batch { quotas: vec![quota(1, now - now % DAY, 1)], ..batch(rows) }, now);
            assert!(backlog.rows() <= MOST_ROWS);
        }
        let db = open(url).await;
        db.write_batch(node, 0, &backlog.take(), NOW).await.unwrap();
        let filter = UsageFilter { account: Some(node.into()), ..UsageFilter::default() };
        let rows = export(&db, filter.clone(), 1000).await;
        let mut written = [Counts::default(); 4];
        for row in &rows {
            written[month_since_now(row.hour)] += row.counts;
        }
        assert_eq!(written, expected);
        assert_eq!(rows.len() as u64 == 2 * minutes / 60, keeps_hours);
        assert_eq!(rows.iter().map(|row| row.busiest_minute).max(), Some(7));
        assert_eq!(db.peaks_by_account(&filter).await.unwrap()[0].minute, 14);
    }
}

/// `NOW` is the last day of May.
fn month_since_now(moment: Micros) -> usize {
    [1, 31, 62].iter().filter(|days| moment >= NOW + *days * DAY).count()
}

pub async fn the_time_to_prune_by_cannot_jump(url: &str) {
    let db = open(url).await;
    db.write_batch("node", 1, &batch([calls("acme", "GET /a", NOW, 1)]), NOW).await.unwrap();
    for (now, elapsed, moment) in [
        (NOW + 2 * KEEP, 0, NOW),
        (NOW + 2 * KEEP, HOUR, NOW + 2 * HOUR),
        (NOW + HOUR, MINUTE, NOW + HOUR),
        (NOW + 2 * HOUR, HOUR, NOW + 2 * HOUR),
        // A clock that is far behind deletes nothing, and sets the database's back by little.
        (2 * DAY, MINUTE, 2 * DAY),
        (NOW + 3 * HOUR, 2 * HOUR, NOW + 3 * HOUR),
    ] {
        assert_eq!(db.retention_time(now, elapsed).await.unwrap(), moment - DAY);
    }
}

//! One suite, run on both engines.

mod accounts;
mod feed;
pub mod idempotency;
mod opening;
mod outages;
mod usage;

use querygate::clock::{DAY, Micros, SECOND};
use querygate::db::{Db, Stamp};
use sqlx::{AnyConnection, Connection};

use crate::support::postgres::{Postgres, on_both_engines};

/// 2024-05-31, at midnight UTC: the last day of a month.
const NOW: Micros = 1_717_113_600 * SECOND;
const KEEP: Micros = 400 * DAY;
const ADMIN: Stamp = Stamp { actor: "admin", at: NOW };

async fn open(url: &str) -> Db {
    Db::open(url).await.unwrap()
}

pub async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    let direct = url.strip_prefix("sqlite://").map(|file| format!("sqlite:{}?mode=rwc", file.replace('#', "%23")));
    AnyConnection::connect(direct.as_deref().unwrap_or(url)).await.unwrap()
}

on_both_engines! {
    opening::nodes_that_start_together_all_migrate,
    opening::data_of_every_format_opens_whole,
    opening::a_node_does_not_start_on_a_newer_format,
    accounts::an_account_is_created_changed_and_deleted,
    accounts::names_are_checked_and_stay_text,
    accounts::accounts_are_paged_and_counted,
    accounts::keys_are_stored_hashed_and_revoked,
    accounts::every_change_is_audited_and_no_failure,
    idempotency::one_of_many_attempts_claims_a_key,
    idempotency::only_a_call_that_was_not_sent_frees_its_key,
    idempotency::records_age_by_measured_time_whatever_the_number_of_nodes,
    idempotency::a_stored_reply_keeps_its_format,
    feed::the_feed_carries_each_change_once,
    feed::no_change_is_missed_among_concurrent_writers,
    feed::a_reset_reaches_a_node_however_long_it_was_cut_off,
    feed::a_node_hears_of_other_nodes_charges_once_or_is_told_to_reload,
    feed::a_node_ahead_of_the_database_loads_everything,
    feed::many_accounts_load_at_once,
    usage::a_batch_counts_once_however_often_it_is_sent,
    usage::a_batch_that_was_cut_off_counts_once,
    usage::the_busiest_minute_spans_batches_and_nodes,
    usage::nodes_write_the_same_rows_at_once,
    usage::folds_that_overlap_or_are_cut_off_count_each_batch_once,
    usage::no_name_or_number_spoils_a_batch,
    usage::usage_is_paged_and_filtered,
    usage::peaks_follow_the_calendar,
    usage::a_reset_voids_earlier_calls_whenever_they_are_written,
    usage::old_usage_is_pruned,
    usage::the_time_to_prune_by_cannot_jump,
    usage::a_backlog_stays_bounded_and_keeps_every_total,
    usage::quotas_are_summed_forgotten_and_expired,
}

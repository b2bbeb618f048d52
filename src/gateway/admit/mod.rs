//! The admit stage: charges every limit on a call, or none, and waits for the call's turn.

mod admission;
mod charges;
mod login;

pub(super) use self::admission::Admission;
pub(super) use self::charges::{Charges, before_large_body, for_call, for_self_service, for_unserved_call};
pub(super) use self::login::LoginName;

//! Who is calling: keys, tokens and addresses.

mod account;
mod address;
mod directory;
pub mod jwt;
mod keys;
mod login_name;
mod tokens;

pub use account::Account;
pub use address::{Peer, address_subject, resolve_address};
pub use directory::Directory;
pub use keys::{Credential, KeyHash, KeyUses, KnownKey, READ_SCOPE, WRITE_SCOPE};
pub use login_name::fold_login_name;
pub use tokens::{Token, Tokens, bearer};

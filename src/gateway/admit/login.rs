//! The account that a login attempt is for.

use crate::auth::fold_login_name;
use crate::gateway::bind::BoundRequest;
use crate::gateway::call::Call;
use crate::gateway::canonical::canonical;
use crate::limit::{LoginExemption, Subject};
use crate::problem::{Code, Problem};
use crate::snapshot::{Limit, Login, LoginPart, Place};

const LONGEST_LOGIN_NAME: usize = 1024;

pub(in crate::gateway) struct LoginName {
    /// The name as the caller sent it.
    pub text: String,
    /// The name with case and look-alike characters folded. Limits count by this.
    pub folded: Subject,
}

pub(super) struct LoginAttempt<'a> {
    login: &'a Login,
    pub name: LoginName,
    /// Exemptions go by the exact name, or else a look-alike account could earn its victim's exemption.
    exact_name: Subject,
}

impl<'a> LoginAttempt<'a> {
    pub fn new(login: &'a Login, request: &BoundRequest) -> Result<Self, Problem> {
        let refuse = |code, message| {
            let path = login.account.to_string();
            Problem::parameter(code, &request.caller_name(&path).unwrap_or(path), message)
        };
        let json = request.value_at(&login.account.0).ok_or_else(|| refuse(Code::MissingParameter, "is required"))?;
        let is_string_or_number =
            json.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit());
        if !is_string_or_number || json.len() > LONGEST_LOGIN_NAME {
            return Err(refuse(Code::InvalidParameter, "must be a string or a number, of at most 1024 bytes"));
        }
        let name = canonical(&json);
        if name.trim().is_empty() {
            return Err(refuse(Code::MissingParameter, "is required"));
        }
        Ok(Self {
            login,
            exact_name: Subject::new("exact login", name.as_bytes()),
            name: LoginName { folded: Subject::of_login(&fold_login_name(&name)), text: name.to_string() },
        })
    }

    /// A successful login exempts its address from the limit on the name alone, so an attacker elsewhere cannot lock
    /// the owner out. An address that may be a proxy's earns no exemption.
    pub fn exemption(&self, call: &Call, limit: &Limit) -> Option<LoginExemption> {
        let is_exemptable = limit.place == Place::Login(LoginPart::Account) && self.login.success.is_some();
        if !is_exemptable || call.peer.is_doubtful {
            return None;
        }
        Some(LoginExemption::new(self.login.exemptions, self.name.folded.and(call.network()), self.exact_name))
    }
}

//! The album's data. Photos and comments are fixed; users can be changed, within bounds.

use std::collections::BTreeMap;

use apollo_compiler::resolvers::FieldError;

use super::failure::{BAD_USER_INPUT, CONFLICT, NOT_FOUND, failure};

pub type Id = usize;

/// The one user who can log in, and her password.
pub const ANN: Id = 1;
pub const ANN_PASSWORD: &str = "correct horse";

pub const COMMENTS: [&str; 12] = [
    "Lovely light.",
    "Where was this taken?",
    "Great colours!",
    "This one is my favourite.",
    "Which lens did you use?",
    "I would hang this on a wall.",
    "Nicely framed.",
    "Worth getting up early for.",
    "I was there last year.",
    "So calm.",
    "More like this, please.",
    "Perfect timing.",
];
const FIRST_NAMES: [&str; 5] = ["Ann", "Bob", "Cy", "Dee", "Eve"];
const SUBJECTS: [&str; 6] = ["Harbour", "Mountain", "Forest", "Beach", "Bridge", "Garden"];
const MOMENTS: [&str; 4] = ["at sunset", "at dawn", "in the rain", "in winter"];

const MAX_USERS: usize = 1000;
const MAX_TEXT_BYTES: usize = 200;

#[derive(Clone, Default)]
pub struct User {
    pub id: Id,
    pub full_name: String,
    pub email: String,
    pub avatar: Option<String>,
}

/// All that there is to know about a sample photo follows from its id.
#[derive(Clone, Copy)]
pub struct Photo(pub Id);

impl Photo {
    const COUNT: usize = SUBJECTS.len() * MOMENTS.len();

    pub fn newest_first() -> impl Iterator<Item = Self> {
        (1..=Self::COUNT).map(Self)
    }

    /// What lists show. Only a search can find a photo that is for friends.
    pub fn public() -> impl Iterator<Item = Self> {
        Self::newest_first().filter(|photo| photo.visibility() == "PUBLIC")
    }

    pub fn title(self) -> String {
        let index = self.0 - 1;
        format!("{} {}", SUBJECTS[index % SUBJECTS.len()], MOMENTS[index / SUBJECTS.len()])
    }

    pub fn upload_at(self) -> String {
        format!("2024-05-{:02}T12:00:00Z", Self::COUNT + 1 - self.0)
    }

    pub fn visibility(self) -> &'static str {
        if self.0.is_multiple_of(7) { "FRIENDS" } else { "PUBLIC" }
    }

    pub fn publisher(self) -> Id {
        sample_user(self.0 - 1)
    }
}

/// Cycles through the sample users.
pub fn sample_user(turn: usize) -> Id {
    turn % FIRST_NAMES.len() + 1
}

pub struct Store {
    pub users: BTreeMap<Id, User>,
    last_id: Id,
}

impl Store {
    pub fn sample() -> Self {
        let users = (ANN..).zip(FIRST_NAMES).map(|(id, name)| {
            let handle = name.to_lowercase();
            let avatar = Some(format!("https://example.com/avatars/{handle}.png"));
            (id, User { id, full_name: format!("{name} Example"), email: format!("{handle}@example.com"), avatar })
        });
        Self { users: users.collect(), last_id: FIRST_NAMES.len() }
    }

    pub fn create(&mut self, user: User) -> Result<User, FieldError> {
        if self.users.len() >= MAX_USERS {
            return Err(failure(CONFLICT, format_args!("the album is full: it holds {MAX_USERS} users")));
        }
        let user = self.save(User { id: self.last_id + 1, ..user })?;
        self.last_id = user.id;
        Ok(user)
    }

    pub fn save(&mut self, user: User) -> Result<User, FieldError> {
        check_text("fullName", &user.full_name)?;
        check_text("email", &user.email)?;
        if let Some(avatar) = &user.avatar {
            check_text("avatar", avatar)?;
        }
        if !user.email.contains('@') {
            return Err(failure(BAD_USER_INPUT, "email must be an email address"));
        }
        if self.users.values().any(|other| other.id != user.id && other.email.eq_ignore_ascii_case(&user.email)) {
            return Err(failure(CONFLICT, "another user has this email address"));
        }
        self.users.insert(user.id, user.clone());
        Ok(user)
    }

    pub fn find(&self, id: Option<Id>) -> Result<User, FieldError> {
        id.and_then(|id| self.users.get(&id)).cloned().ok_or_else(|| failure(NOT_FOUND, "there is no such user"))
    }
}

fn check_text(field: &str, text: &str) -> Result<(), FieldError> {
    if text.trim().is_empty() || text.len() > MAX_TEXT_BYTES || text.contains(char::is_control) {
        return Err(failure(BAD_USER_INPUT, format_args!("{field} must be 1 to {MAX_TEXT_BYTES} bytes of plain text")));
    }
    Ok(())
}

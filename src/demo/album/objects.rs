//! Resolvers for the types below the root.

use apollo_compiler::resolvers::{FieldError, ObjectValue, ResolveInfo, ResolvedValue};

use super::execute::Context;
use super::failure::{BAD_USER_INPUT, failure};
use super::store::{COMMENTS, Id, Photo, User, sample_user};

/// The schema's default for `first`, which also stands in for an explicit null.
const PAGE_SIZE: usize = 10;

pub type Resolved<'a> = Result<ResolvedValue<'a>, FieldError>;

pub enum Object {
    User(User),
    Photo(Photo),
    Comment { photo: Photo, index: usize },
    Login { succeeded: bool },
}

struct Resolver<'a, 'store> {
    object: Object,
    context: &'a Context<'store>,
}

impl Context<'_> {
    pub fn object(&self, object: Object) -> ResolvedValue<'_> {
        ResolvedValue::object(Resolver { object, context: self })
    }

    pub fn user_or_null(&self, id: Option<Id>) -> ResolvedValue<'_> {
        self.store.borrow().find(id).map_or(ResolvedValue::null(), |user| self.object(Object::User(user)))
    }

    /// The part of `objects` that the field's `first` and `offset` ask for.
    pub fn page(&self, info: &ResolveInfo<'_>, objects: impl Iterator<Item = Object>) -> Resolved<'_> {
        let count = |name: &str, default| match info.arguments().get(name).and_then(|value| value.as_i64()) {
            Some(count) => {
                usize::try_from(count).map_err(|_| failure(BAD_USER_INPUT, format_args!("{name} cannot be negative")))
            }
            None => Ok(default),
        };
        let page: Vec<_> = objects.skip(count("offset", 0)?).take(count("first", PAGE_SIZE)?).collect();
        Ok(ResolvedValue::list(page.into_iter().map(|object| self.object(object))))
    }
}

impl ObjectValue for Resolver<'_, '_> {
    fn type_name(&self) -> &str {
        match self.object {
            Object::User(_) => "User",
            Object::Photo(_) => "Photo",
            Object::Comment { .. } => "Comment",
            Object::Login { .. } => "Login",
        }
    }

    fn resolve_field<'a>(&'a self, info: &'a ResolveInfo<'a>) -> Resolved<'a> {
        let context = self.context;
        context.count_field()?;
        let text = |text: &str| ResolvedValue::leaf(text);
        Ok(match (&self.object, info.field_name()) {
            (Object::User(User { id, .. }) | Object::Photo(Photo(id)), "id") => text(&id.to_string()),

            (Object::User(user), "fullName" | "name") => text(&user.full_name),
            (Object::User(user), "email") => text(&user.email),
            (Object::User(user), "avatar") => user.avatar.as_deref().map_or(ResolvedValue::null(), text),
            (Object::User(user), "photos") => {
                let published = Photo::public().filter(|photo| photo.publisher() == user.id);
                context.page(info, published.map(Object::Photo))?
            }

            (Object::Photo(photo), "title") => text(&photo.title()),
            (Object::Photo(photo), "url") => text(&format!("https://example.com/photos/{}.jpg", photo.0)),
            (Object::Photo(photo), "uploadAt") => text(&photo.upload_at()),
            (Object::Photo(photo), "visibility") => text(photo.visibility()),
            (Object::Photo(photo), "publisher") => context.user_or_null(Some(photo.publisher())),
            (&Object::Photo(photo), "comments") => {
                context.page(info, (0..COMMENTS.len()).map(|index| Object::Comment { photo, index }))?
            }

            (Object::Comment { photo, index }, "id") => text(&format!("{}-{}", photo.0, index + 1)),
            (Object::Comment { photo, index }, "content") => text(COMMENTS[(photo.0 + index) % COMMENTS.len()]),
            (Object::Comment { photo, index }, "sender") => context.user_or_null(Some(sample_user(photo.0 + index))),

            (Object::Login { succeeded: true }, "token") => text(context.session),
            (Object::Login { succeeded: false }, "token") => ResolvedValue::null(),

            _ => return Err(self.unknown_field_error(info)),
        })
    }
}

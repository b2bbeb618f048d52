//! Resolvers for `Query` and `Mutation`.

use apollo_compiler::resolvers::{ObjectValue, ResolveInfo};
use apollo_compiler::response::{JsonMap, JsonValue};

use super::execute::Context;
use super::failure::{UNAUTHENTICATED, failure};
use super::objects::{Object, Resolved};
use super::store::{ANN, ANN_PASSWORD, Id, Photo, User};

pub struct Root<'a, 'store> {
    pub type_name: &'a str,
    pub context: &'a Context<'store>,
}

impl ObjectValue for Root<'_, '_> {
    fn type_name(&self) -> &str {
        self.type_name
    }

    fn resolve_field<'a>(&'a self, info: &'a ResolveInfo<'a>) -> Resolved<'a> {
        let context = self.context;
        let arguments = info.arguments();
        let text = |name: &str| arguments.get(name).and_then(JsonValue::as_str);
        let user = |user| context.object(Object::User(user));
        match info.field_name() {
            "user" => Ok(context.user_or_null(id(arguments))),
            "users" => context.page(info, context.store.borrow().users.values().cloned().map(Object::User)),
            "me" if context.has_session => Ok(context.user_or_null(Some(ANN))),
            "me" => Err(failure(UNAUTHENTICATED, "log in first")),
            "photos" => context.page(info, Photo::public().map(Object::Photo)),
            "searchPhotos" => {
                let wanted = text("text").unwrap_or_default().to_lowercase();
                let found = Photo::newest_first()
                    .filter(|photo| photo.title().to_lowercase().contains(&wanted))
                    .filter(|photo| text("visibility").is_none_or(|visibility| visibility == photo.visibility()));
                context.page(info, found.map(Object::Photo))
            }
            "createUser" => context.store.borrow_mut().create(edit(User::default(), arguments.get("user"))).map(user),
            "updateUser" => {
                let mut store = context.store.borrow_mut();
                let edited = edit(store.find(id(arguments))?, arguments.get("changes"));
                store.save(edited).map(user)
            }
            "deleteUser" => {
                let mut store = context.store.borrow_mut();
                let deleted = store.find(id(arguments))?;
                store.users.remove(&deleted.id);
                Ok(user(deleted))
            }
            "login" => {
                let email = text("email").unwrap_or_default();
                let is_ann =
                    context.store.borrow().find(Some(ANN)).is_ok_and(|ann| ann.email.eq_ignore_ascii_case(email));
                let succeeded = is_ann && text("password") == Some(ANN_PASSWORD);
                context.started_session.update(|started| started || succeeded);
                Ok(context.object(Object::Login { succeeded }))
            }
            _ => Err(self.unknown_field_error(info)),
        }
    }
}

/// An `ID` arrives as a string or as a number. `None` is an id that no user can have.
fn id(arguments: &JsonMap) -> Option<Id> {
    match arguments.get("id")? {
        JsonValue::String(text) => text.as_str().parse().ok(),
        number => number.as_u64()?.try_into().ok(),
    }
}

fn edit(mut user: User, input: Option<&JsonValue>) -> User {
    for (field, value) in input.and_then(JsonValue::as_object).into_iter().flatten() {
        match (field.as_str(), value.as_str().map(str::to_owned)) {
            ("fullName", Some(full_name)) => user.full_name = full_name,
            ("email", Some(email)) => user.email = email,
            ("avatar", avatar) => user.avatar = avatar,
            _ => {}
        }
    }
    user
}

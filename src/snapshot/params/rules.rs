//! Turns what the file says about one variable into the rules that each call is held to.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::draft::{Draft, has_bounds_for_items, has_rules_for_items};
use super::{Binding, bounds};
use crate::config::{ConfigPath, Literal, Problems, Source};
use crate::graphql::input::{self, Named, Place, Rules, Template, WhenAbsent};
use crate::graphql::{InputError, Schema, Type, Variable, to_json};
use crate::snapshot::{Backend, Build};
use crate::spelling::hint;

/// What the operation or the schema says about the variable or field that a draft is for.
#[derive(Clone)]
struct Target<'a> {
    /// Its name in messages, such as `input.tenantId`.
    label: String,
    ty: Option<&'a Type>,
    /// The upstream applies this if it gets no value.
    declared_default: Option<Value>,
    is_variable: bool,
    /// Whether it is one choice of a `@oneOf` object.
    is_alternative: bool,
}

/// A configured value that has passed the checks.
struct Accepted {
    /// As a caller would give it.
    written: String,
    /// As the upstream gets it, with gaps for bound values.
    sent: String,
}

pub(super) struct RulesBuilder<'a, 'b> {
    build: &'a mut Build<'b>,
    backend: &'a Backend,
    bindings: Vec<Binding>,
}

/// A name that callers would use for two of these.
pub(super) fn repeated_name<'a>(siblings: impl Iterator<Item = &'a Rules>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    let mut names = siblings.filter(|rules| !rules.is_set_by_route).map(|rules| rules.caller_name.as_str());
    names.find(|name| !seen.insert(*name))
}

impl<'a, 'b> RulesBuilder<'a, 'b> {
    pub fn build(
        build: &'a mut Build<'b>,
        backend: &'a Backend,
        draft: &Draft,
        variable: &'a Variable,
    ) -> (Rules, Vec<Binding>) {
        let target = Target {
            label: variable.name.clone(),
            ty: Some(&variable.ty),
            declared_default: variable.default.clone(),
            is_variable: true,
            is_alternative: false,
        };
        let mut builder = Self { build, backend, bindings: Vec::new() };
        let rules = builder.rules(draft, &target);
        (rules, builder.bindings)
    }

    fn rules(&mut self, draft: &Draft, target: &Target<'a>) -> Rules {
        let config = &draft.config;
        let place = Place::new(target.ty, self.backend.schema());
        if let Some(conflict) = conflict(draft, target) {
            self.build.errors.error(&draft.at, conflict);
        }
        let mut rules = Rules {
            name: draft.name.clone(),
            caller_name: self.caller_name(draft),
            is_list: place.is_list() || draft.is_written_as_list || config.max_items.is_some(),
            bounds: bounds::read(draft, self.build.files, &mut self.build.errors),
            description: config.description.clone().filter(|_| self.is_public(draft, "description")),
            ..Rules::default()
        };
        self.type_problems(target).check(&draft.at, bounds::check_type(draft, &rules.bounds, place));
        if let Some(map) = &config.map {
            self.add_map(&mut rules, map, &draft.at.key("map"), target);
        }
        rules.fields = self.fields(draft, target, place);
        if let Some(Literal(example)) = &config.example {
            let accepted = self.accept(&draft.at.key("example"), example, target, Some(&rules));
            rules.example = accepted.and_then(|example| self.to_publish(draft, "example", &example));
        }
        match (&config.value, &config.from) {
            (Some(Literal(value)), _) => {
                let accepted = self.accept(&draft.at.key("value"), value, target, None);
                set_by_route(&draft.name, accepted.as_ref().map_or("null", |value| &value.sent))
            }
            (None, Some(source)) if *source != Source::Body => self.bind(rules, source, draft, target),
            (None, _) => {
                self.decide_absence(&mut rules, draft, target);
                rules
            }
        }
    }

    fn is_public(&self, draft: &Draft, key: &str) -> bool {
        !draft.is_private(key, self.build.files)
    }

    fn to_publish(&self, draft: &Draft, key: &str, value: &Accepted) -> Option<Value> {
        value.written.parse().ok().filter(|_| self.is_public(draft, key))
    }

    /// Where a disagreement with the target's type belongs. Only a variable's built-in type is known without a schema.
    fn type_problems(&mut self, target: &Target) -> &mut Problems {
        let is_built_in = Place::new(target.ty, None).named != Named::Unknown;
        if target.is_variable && is_built_in {
            &mut self.build.errors
        } else {
            self.build.schema_problems(self.backend)
        }
    }

    fn caller_name(&mut self, draft: &Draft) -> String {
        let Some(name) = &draft.config.name else { return draft.name.clone() };
        let at = draft.at.key("name");
        if !self.is_public(draft, "name") {
            self.build.errors.error(&at, "callers see this name, so it cannot come from the environment");
        } else if name.is_empty() || name.contains(|letter: char| letter.is_control() || "[]".contains(letter)) {
            self.build.errors.error(&at, "a name cannot be empty, or hold a square bracket or a control character");
        }
        name.clone()
    }

    /// On a list, each item is mapped, unless the map's values are lists themselves.
    fn add_map(&mut self, rules: &mut Rules, map: &IndexMap<String, Literal>, at: &ConfigPath, target: &Target<'a>) {
        if map.is_empty() {
            self.build.errors.missing(at, "this has no values, so every call would be refused");
        }
        let mut target = target.clone();
        if map.values().any(|Literal(json)| json.starts_with('[')) {
            rules.is_list = false;
        } else {
            while let Some(list) = target.ty.filter(|ty| ty.is_list()) {
                target.ty = Some(list.item_type());
            }
        }
        let mut mapped = IndexMap::new();
        for (word, Literal(json)) in map {
            let accepted = self.accept(&at.key(word), json, &target, None);
            mapped.insert(word.clone(), accepted.map_or_else(|| json.clone(), |value| value.sent));
        }
        rules.map = Some(mapped);
    }

    fn fields(&mut self, draft: &Draft, target: &Target<'a>, place: Place<'a>) -> Vec<Rules> {
        let object = place.input_object();
        let mut fields = Vec::new();
        for (name, field_draft) in &draft.fields {
            let definition = object.and_then(|object| object.fields.get(name.as_str()));
            if place.is_list() && !draft.is_written_as_list {
                let message = format!("`{0}` is a list, so write `{0}[].{name}`", target.label);
                self.type_problems(target).error(&field_draft.at, message);
            } else if let Some(ty) = target.ty.filter(|_| definition.is_none() && !place.named.is_open()) {
                let hint = hint(name, object.iter().flat_map(|object| object.fields.keys()).map(|name| name.as_str()));
                let message = format!("type `{}` has no field `{name}`{hint}", ty.inner_named_type());
                self.type_problems(target).error(&field_draft.at, message);
            }
            let field_target = Target {
                label: format!("{}{}.{name}", target.label, if draft.is_written_as_list { "[]" } else { "" }),
                ty: definition.map(|definition| &*definition.ty),
                declared_default: definition.and_then(|definition| definition.default_value.as_deref()).map(to_json),
                is_variable: false,
                is_alternative: object.is_some_and(|object| object.directives.has("oneOf")),
            };
            fields.push(self.rules(field_draft, &field_target));
        }
        if let Some(name) = repeated_name(fields.iter()) {
            self.build.errors.error(&draft.at, format!("two fields of `{}` have the name `{name}`", target.label));
        }
        let has_no_rules = |name: &str| !draft.fields.contains_key(name);
        for rules in fields.iter().filter(|rules| has_no_rules(&rules.caller_name)) {
            if object.is_some_and(|object| object.fields.contains_key(rules.caller_name.as_str())) {
                let message = format!("`{}` has another field named `{}`", target.label, rules.caller_name);
                self.type_problems(target).error(&draft.fields[&rules.name].at.key("name"), message);
            }
        }
        fields
    }

    /// `rules` hold for the source's value. The variable or field itself only has a gap for it.
    fn bind(&mut self, mut rules: Rules, source: &Source, draft: &Draft, target: &Target<'a>) -> Rules {
        self.build.check_source(&draft.at.key("from"), source);
        let default = self.configured_default(&mut rules, draft, target);
        let gap = Template::gap(self.bindings.len());
        self.bindings.push(Binding { source: source.clone(), ty: target.ty.cloned(), rules, default });
        set_by_route(&draft.name, &gap)
    }

    /// The JSON of `default`, as the upstream gets it. Also sets `public_default`.
    fn configured_default(&mut self, rules: &mut Rules, draft: &Draft, target: &Target<'a>) -> Option<String> {
        let Literal(json) = draft.config.default.as_ref()?;
        // Beside `map`, a default may be a caller's word or what one becomes.
        let needs_word = rules.map.is_some() && self.attempt(json, target, Some(rules), self.backend.schema()).is_err();
        let word = json.parse().ok().filter(|_| needs_word).and_then(|value| rules.in_callers_terms(&value));
        let json = word.map_or_else(|| json.clone(), |word| word.to_string());
        let accepted = self.accept_default(&draft.at.key("default"), &json, draft, target, rules)?;
        rules.public_default = self.to_publish(draft, "default", &accepted);
        Some(accepted.sent)
    }

    fn accept_default(
        &mut self,
        at: &ConfigPath,
        json: &str,
        draft: &Draft,
        target: &Target<'a>,
        rules: &Rules,
    ) -> Option<Accepted> {
        let range = draft.config.min.unwrap_or(f64::MIN)..=draft.config.max.unwrap_or(f64::MAX);
        match json.trim_matches('"').parse::<f64>() {
            Ok(number) if rules.bounds.has_range() && !range.is_empty() && !range.contains(&number) => {
                let is_schemas_default = draft.config.default.is_none() && !target.is_variable;
                let problems = if is_schemas_default { self.type_problems(target) } else { &mut self.build.errors };
                problems.error(at, format!("the default, {number}, is outside `min` and `max`"));
                None
            }
            _ => self.accept(at, json, target, Some(rules)),
        }
    }

    /// Decides what happens when the caller gives no value, or null.
    fn decide_absence(&mut self, rules: &mut Rules, draft: &Draft, target: &Target<'a>) {
        // Without a value, a page would have no bound, and an object would lack the field that keeps callers apart.
        let is_bounded_number = rules.bounds.has_range() && !rules.is_list;
        let holds_guards =
            !rules.is_list && rules.fields.iter().any(|field| field.is_set_by_route || field.null_is_absent);
        let needs_value = holds_guards || is_bounded_number && target.is_variable;
        let writes_fields = rules.fields.iter().any(|field| matches!(field.when_absent, WhenAbsent::Write(_)));

        let declared = target.declared_default.as_ref().filter(|value| !value.is_null());
        let declared_for_callers = declared.and_then(|value| rules.in_callers_terms(value));
        let mut default = self.configured_default(rules, draft, target).filter(|json| !needs_value || json != "null");
        if draft.config.default.is_none() {
            rules.public_default = declared_for_callers.clone();
            // The upstream would apply its own default as it stands, so the gateway sends it with the rules applied.
            if let Some(declared) = declared.filter(|_| needs_value || is_bounded_number || writes_fields) {
                let json = declared_for_callers.as_ref().unwrap_or(declared).to_string();
                let accepted = self.accept_default(&draft.at, &json, draft, target, rules);
                default = accepted.map(|value| value.sent);
            }
        }
        let holds_route_values = rules.has_part_set_by_route() && !rules.is_list;
        let may_be_made = holds_route_values || writes_fields && !rules.is_list && !target.is_alternative;
        if default.is_none() && may_be_made {
            default = self.attempt("{}", target, Some(rules), self.backend.schema()).ok().map(|object| object.sent);
        }

        let is_required_by_type = target.ty.is_some_and(Type::is_non_null) && target.declared_default.is_none();
        // An object with a required field cannot be made, so a mere default inside it does not force it on the caller.
        let must_be_given = holds_route_values || is_bounded_number && target.is_variable;
        rules.null_is_absent = must_be_given || default.is_some() && (holds_guards || is_bounded_number);
        rules.when_absent = match default {
            Some(json) => WhenAbsent::Write(Template::new(&json)),
            None if must_be_given || is_required_by_type => WhenAbsent::Refuse,
            None => WhenAbsent::LeaveOut,
        };
    }

    /// Checks a configured value, and reports any fault. One that only the schema objects to is still used, because a
    /// schema can change under a running gateway.
    fn accept(&mut self, at: &ConfigPath, json: &str, target: &Target, rules: Option<&Rules>) -> Option<Accepted> {
        let error = match self.attempt(json, target, rules, self.backend.schema()) {
            Ok(accepted) => return Some(accepted),
            Err(error) => error,
        };
        let message = format!("`{}{}`: {}", target.label, error.path, error.message);
        let untyped = self.attempt(json, target, rules, None).ok();
        let problems =
            if untyped.is_some() { self.build.schema_problems(self.backend) } else { &mut self.build.errors };
        problems.error(at, message);
        untyped
    }

    fn attempt(
        &self,
        json: &str,
        target: &Target,
        rules: Option<&Rules>,
        schema: Option<&Schema>,
    ) -> Result<Accepted, InputError> {
        // A field's type comes from the schema.
        let ty = target.ty.filter(|_| target.is_variable || schema.is_some());
        let place = Place::new(ty, schema);
        let place = rules.map_or(place, |rules| place.with_rules(rules));
        let gaps: Vec<_> = (0..self.bindings.len()).map(Template::gap).collect();
        let written = input::coerce(json, place, &self.build.config.scalars);
        let sent = input::translate(&written, place, &gaps)?.json.into_owned();
        Ok(Accepted { written, sent })
    }
}

fn set_by_route(name: &str, json: &str) -> Rules {
    Rules {
        name: name.to_owned(),
        caller_name: name.to_owned(),
        is_set_by_route: true,
        when_absent: WhenAbsent::Write(Template::new(json)),
        ..Rules::default()
    }
}

/// Why this draft's keys cannot go together, if they cannot.
fn conflict(draft: &Draft, target: &Target) -> Option<&'static str> {
    let config = &draft.config;
    let is_body = config.from == Some(Source::Body);
    let is_bound = config.from.is_some() && !is_body;
    let has_checks = has_rules_for_items(config) || config.max_items.is_some();
    let has_supply = config.from.is_some() || config.default.is_some();
    let has_reference = config.name.is_some() || config.description.is_some() || config.example.is_some();
    if config.value.is_some() && (has_supply || has_checks || has_reference) {
        Some("`value` goes with no other key")
    } else if is_body && !target.is_variable {
        Some("only a variable can be the whole body")
    } else if is_bound && config.name.is_some() {
        Some("callers do not give this value by name, so `name` would do nothing")
    } else if config.map.is_some() && has_bounds_for_items(config) {
        Some("`map` lists every value that callers may give, so it takes no bounds but `max_items`")
    } else if !draft.fields.is_empty() && (config.value.is_some() || is_bound || has_rules_for_items(config)) {
        Some("a value that is fixed, bound, mapped or bounded as a whole cannot have rules for its fields too")
    } else {
        None
    }
}

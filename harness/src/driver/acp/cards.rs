//! What the agent asks of the user.

use agent_client_protocol_schema::v1::{
    CreateElicitationRequest, ElicitationMode, ElicitationPropertySchema, ElicitationScope,
    MultiSelectItems,
};
use serde_json::{Map, Value, json};

use crate::case::Choice;
use crate::oracle::Button;

pub struct Card {
    /// None for a form that belongs to no session.
    pub session: Option<String>,
    pub text: String,
    pub kind: Kind,
}

pub enum Kind {
    Permission {
        options: Vec<PermissionOption>,
        call: Option<String>,
    },
    /// With what the user fills in.
    Form(Map<String, Value>),
}

pub struct PermissionOption {
    pub id: String,
    pub name: String,
    pub choice: Choice,
    /// It holds for later requests too.
    pub is_lasting: bool,
}

impl Card {
    /// The two versions have the same forms. None for any other kind of elicitation.
    pub fn of_form(params: Value) -> Option<Self> {
        let request: CreateElicitationRequest = serde_json::from_value(params).ok()?;
        let ElicitationMode::Form(form) = request.mode else { return None };
        let session = match form.scope {
            ElicitationScope::Session(scope) => Some(scope.session_id.to_string()),
            _ => None,
        };
        let schema = form.requested_schema;
        let required = schema.required.as_deref().unwrap_or_default();
        let mut content = Map::new();
        for (name, field) in &schema.properties {
            if required.contains(name) || (required.is_empty() && content.is_empty()) {
                content.insert(name.clone(), any_value(field));
            }
        }
        let mut lines = vec![request.message];
        for field in schema.properties.values().map(|field| json!(field)) {
            let words = [&field["title"], &field["description"]];
            lines.extend(words.into_iter().filter_map(Value::as_str).map(String::from));
        }
        Some(Self { session, text: lines.join("\n"), kind: Kind::Form(content) })
    }

    /// The response, and what the button may mean beyond the choice. None if there is no such button.
    pub fn answer(&self, choice: Choice) -> Option<(Value, Option<Button>)> {
        // ACP does not say whether a refusal stops the turn.
        let refusal = Some(Button::Cancel);
        let options = match (&self.kind, choice) {
            (Kind::Form(content), Choice::Accept) => {
                return Some((json!({ "action": "accept", "content": content }), None));
            }
            (Kind::Form(_), Choice::Decline) => {
                return Some((json!({ "action": "decline" }), refusal));
            }
            (Kind::Permission { options, .. }, _) => options,
        };
        let offered = options.iter().filter(|option| option.choice == choice);
        let option = offered.min_by_key(|option| (option.is_lasting, option.stops_the_turn()))?;
        let button = match choice {
            Choice::Decline => refusal,
            Choice::Accept if option.is_lasting => Some(Button::AcceptForSession),
            Choice::Accept => None,
        };
        Some((json!({ "outcome": { "outcome": "selected", "optionId": option.id } }), button))
    }

    /// The response for a card that has gone unanswered.
    pub fn dismissal(&self) -> Value {
        match self.kind {
            Kind::Permission { .. } => json!({ "outcome": { "outcome": "cancelled" } }),
            Kind::Form(_) => json!({ "action": "cancel" }),
        }
    }
}

impl PermissionOption {
    /// By its words. The user prefers an option that lets the turn go on.
    fn stops_the_turn(&self) -> bool {
        let words = format!("{} {}", self.id, self.name).to_lowercase();
        ["cancel", "abort", "stop", "interrupt"].iter().any(|word| words.contains(word))
    }
}

/// Its first choice, or any value of its type.
fn any_value(field: &ElicitationPropertySchema) -> Value {
    match field {
        ElicitationPropertySchema::String(field) => {
            let titled = field.one_of.iter().flatten().map(|option| &option.value);
            let first = titled.chain(field.enum_values.iter().flatten()).next();
            first.map_or("yes", String::as_str).into()
        }
        ElicitationPropertySchema::Array(field) => match &field.items {
            MultiSelectItems::String(items) => json!(items.values.first().as_slice()),
            MultiSelectItems::Titled(items) => {
                json!(items.options.first().map(|option| &option.value).as_slice())
            }
            _ => json!([]),
        },
        ElicitationPropertySchema::Boolean(_) => true.into(),
        _ => 1.into(),
    }
}

//! Suggests a connector's settings from another program's configuration, by the names of its keys alone.

use regex::Regex;
use serde_json::Value;

use crate::model::{Setting, names::folded};

pub struct Suggestion {
    pub setting: Setting,
    /// The key that it was found under.
    pub key: String,
    pub value: String,
}

fn flatten(key: &str, value: &Value, pairs: &mut Vec<(String, String)>) {
    let inner = |name: &str| if key.is_empty() { name.into() } else { format!("{key}.{name}") };
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(name, value)| flatten(&inner(name), value, pairs))
        }
        Value::Array(items) if items.iter().all(Value::is_string) => {
            pairs.push((key.into(), items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",")))
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(key, item, pairs)),
        Value::Null => {}
        other => pairs.push((key.into(), other.as_str().map_or_else(|| other.to_string(), String::from))),
    }
}

/// The keys and values of a JSON document, or of a `.properties` file.
fn pairs(text: &str) -> Result<Vec<(String, String)>, String> {
    let (text, mut pairs) = (text.trim_start_matches('\u{feff}').trim(), Vec::new());
    if text.starts_with(['{', '[']) {
        flatten(
            "",
            &serde_json::from_str(text).map_err(|cause| format!("it is not valid JSON: {cause}"))?,
            &mut pairs,
        );
    } else {
        let joined = text.replace("\r\n", "\n").replace("\\\n", "");
        let lines = joined.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!']));
        let unescaped = |value: &str| value.trim().replace("\\:", ":").replace("\\=", "=");
        pairs.extend(
            lines
                .filter_map(|line| line.split_once(['=', ':']))
                .map(|(key, value)| (key.trim().into(), unescaped(value))),
        );
    }
    // Java's clients keep two settings in one value.
    let login =
        Regex::new(r#"(username|password)\s*=\s*(?:"([^"]*)"|'([^']*)')"#).expect("the pattern is valid");
    for (key, value) in pairs.clone() {
        if key.ends_with("jaas.config") {
            pairs.extend(
                login
                    .captures_iter(&value)
                    .map(|found| found.extract())
                    .map(|(_, [name, value])| (format!("{key}.sasl.{name}"), value.into())),
            );
        } else if let Some((user, secret)) =
            value.split_once(':').filter(|_| key.ends_with("basic.auth.user.info"))
        {
            pairs.extend([
                (format!("{key}.registry-key"), user.into()),
                (format!("{key}.registry-secret"), secret.into()),
            ]);
        }
    }
    Ok(pairs)
}

/// As the setting is written here: `SASL_SSL` is `sasl-ssl`, and a broker has no scheme.
fn adapted(setting: &Setting, value: &str) -> Option<String> {
    let choice =
        setting.choices.iter().map(|(choice, _)| *choice).find(|choice| folded(choice) == folded(value));
    let bare = value
        .split(',')
        .map(|part| part.trim().trim_matches('"').rsplit("://").next().unwrap_or_default())
        .collect::<Vec<_>>()
        .join(",");
    [choice.unwrap_or(value), &bare]
        .into_iter()
        .find(|value| !value.is_empty() && setting.accepts(value).is_ok())
        .map(String::from)
}

pub fn suggest(text: &str, settings: &[Setting]) -> Result<Vec<Suggestion>, String> {
    let pairs = pairs(text)?;
    let mut matches = Vec::new();
    for (at, setting) in settings.iter().enumerate() {
        for name in [setting.key].iter().chain(setting.also).map(|name| folded(name)) {
            // A short name has to be the key's whole last part, so that `key` doesn't take `ssl.keystore.monkey`.
            let is_match = |key: &str| {
                if name.len() < 6 {
                    key.rsplit(['.', '_', '-']).next().is_some_and(|last| folded(last) == name)
                } else {
                    folded(key).ends_with(&name)
                }
            };
            matches.extend(
                pairs
                    .iter()
                    .enumerate()
                    .filter(|(_, (key, _))| is_match(key))
                    .map(|(pair, (key, _))| (std::cmp::Reverse(name.len()), key.len(), at, pair)),
            );
        }
    }
    // The longest name wins, so `ssl.key.password` is not the API secret.
    matches.sort_unstable();
    let (mut found, mut used) = (vec![None; settings.len()], vec![false; pairs.len()]);
    for (.., at, pair) in matches {
        if let (None, false, Some(value)) = (&found[at], used[pair], adapted(&settings[at], &pairs[pair].1)) {
            (found[at], used[pair]) = (Some((pairs[pair].0.clone(), value)), true);
        }
    }
    let suggestions: Vec<_> = settings
        .iter()
        .zip(found)
        .filter_map(|(setting, found)| found.map(|(key, value)| Suggestion { setting: *setting, key, value }))
        .collect();
    Some(suggestions)
        .filter(|suggestions| !suggestions.is_empty())
        .ok_or_else(|| "no key there is named like one of this connector's settings".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connector::Connector;

    fn suggested(kind: &str, text: &str) -> String {
        let found = suggest(text, &Connector::of(kind).unwrap().settings()).unwrap();
        found.iter().map(|each| format!("{}={}", each.setting.key, each.value)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn keys_are_found_in_json_and_in_properties() {
        let json = r#"{"kafka": {"bootstrapServers": ["SASL_SSL://a:1", "b:2"], "API_KEY": "k", "api.secret": "s", "topic": "t"}}"#;
        assert_eq!(suggested("kafka", json), "endpoint=a:1,b:2 api-key=k api-secret=s");
        let properties = "# client\r\nbootstrap.servers=a\\:1\r\nsecurity.protocol=SASL_SSL\nsasl.mechanism: SCRAM-SHA-512\nssl.key.password=p\nssl.truststore.password=t\n\
            sasl.jaas.config=x.ScramLoginModule required \\\n username='k' password=\"s=\";\nbasic.auth.user.info=u:v";
        assert_eq!(
            suggested("kafka", properties),
            "endpoint=a:1 security=sasl-ssl mechanism=scram-sha-512 api-key=k api-secret=s= key-password=p registry-key=u registry-secret=v"
        );
        assert_eq!(
            suggested(
                "kinesis",
                r#"{"AWS_REGION": "eu-west-1", "Credentials": {"AccessKeyId": "i", "SecretAccessKey": "s"}}"#
            ),
            "region=eu-west-1 access-key-id=i secret-access-key=s"
        );
    }
}

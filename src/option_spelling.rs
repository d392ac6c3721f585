//! Messages name an option in backticks, as in `burn_in` or `loss=softmax`, and each interface
//! spells that in its own way. No other single word is put in backticks.

/// `message` with its options spelt as the command's flags.
pub fn for_command(message: &str) -> String {
    respell(message, |name, value| match value {
        Some(on @ ("true" | "false")) => flag(name, on == "true", None),
        value => flag(name, true, value),
    })
}

/// `message` with each option replaced by `spell(name, value)`. Text in double quotes is the user's,
/// and stays as it is.
pub fn respell(message: &str, spell: impl Fn(&str, Option<&str>) -> String) -> String {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_')
    };
    let mut spelt = String::new();
    let mut rest = message;
    while let Some(start) = rest.find(['`', '"']) {
        spelt.push_str(&rest[..start]);
        let (span, after) = rest[start..].split_at(span_length(&rest[start..]));
        let mention = span.strip_prefix('`').and_then(|span| span.strip_suffix('`'));
        let option = mention.map(|mention| {
            mention.split_once('=').map_or((mention, None), |(name, value)| (name, Some(value)))
        });
        let spelling =
            option.filter(|(name, _)| is_name(name)).map(|(name, value)| spell(name, value));
        spelt.push_str(spelling.as_deref().unwrap_or(span));
        rest = after;
    }
    spelt + rest
}

/// The length of `text` up to and including the mark that closes its first character; 1 if none does.
fn span_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() && bytes[at] != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    if at < bytes.len() { at + 1 } else { 1 }
}

/// An option as the command spells it: switched `on` or off, or with its `value`.
pub fn flag(name: &str, on: bool, value: Option<&str>) -> String {
    let flag = match name {
        "param" => "-p".into(),
        _ => format!("--{}{}", if on { "" } else { "no-" }, name.replace('_', "-")),
    };
    match value {
        Some(value) if value.starts_with('-') => format!("{flag}={}", shell_word(value)),
        Some(value) => format!("{flag} {}", shell_word(value)),
        None => flag,
    }
}

/// `text` as one word for a POSIX shell, with no character that a terminal would obey.
pub fn shell_word(text: &str) -> String {
    // The library would also quote the `=` and `,` that nearly every value has.
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "=,:/._+-".contains(letter);
    if !text.is_empty() && !text.starts_with('=') && text.chars().all(is_plain) {
        return text.into();
    }
    if !text.contains(char::is_control) {
        return shlex::try_quote(text).unwrap_or_default().into();
    }
    let escaped = text.chars().map(|letter| match letter.is_control() || "\\'".contains(letter) {
        true => letter.to_string().bytes().map(|byte| format!("\\0{byte:03o}")).collect(),
        false => letter.to_string(),
    });
    format!("\"$(printf %b '{}')\"", escaped.collect::<String>())
}

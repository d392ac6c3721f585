//! Messages name an option in backticks, as in `burn_in` or `loss=softmax`, and each interface
//! spells that in its own way.

/// `message` with each mention replaced by `spell(name, value)`. A mention for which that gives
/// `None` stays as it is, and so does all text in double quotes, which is the user's.
pub fn respell(message: &str, spell: impl Fn(&str, Option<&str>) -> Option<String>) -> String {
    let mut spelt = String::new();
    let mut rest = message;
    while let Some(start) = rest.find(['`', '"']) {
        spelt.push_str(&rest[..start]);
        let (span, after) = rest[start..].split_at(span_length(&rest[start..]));
        let mention = span.strip_prefix('`').and_then(|span| span.strip_suffix('`'));
        let spelling = mention.and_then(|mention| match mention.split_once('=') {
            Some((name, value)) => spell(name, Some(value)),
            None => spell(mention, None),
        });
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

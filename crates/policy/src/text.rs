//! Keeps text from a user or an enclave from steering the terminal that shows it.

use std::fmt::Write;
use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

const MAX_SHOWN: usize = 1024;

fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of plain text: control characters and stray bytes become `\xNN`, and a long text is cut short.
pub fn escape(text: impl AsRef<OsStr>) -> String {
    let bytes = text.as_ref().as_bytes();
    let mut shown = String::new();
    let hex = |shown: &mut String, bytes: &[u8]| bytes.iter().for_each(|byte| _ = write!(shown, "\\x{byte:02x}"));
    for chunk in bytes[..bytes.len().min(MAX_SHOWN)].utf8_chunks() {
        for c in chunk.valid().chars() {
            if steers(c) { hex(&mut shown, c.encode_utf8(&mut [0; 4]).as_bytes()) } else { shown.push(c) }
        }
        hex(&mut shown, chunk.invalid());
    }
    if bytes.len() > MAX_SHOWN {
        shown.push_str("...");
    }
    shown
}

/// Like [`escape`], and quoted where needed, so that it is safe to paste into a shell as one word.
pub fn quote(text: impl AsRef<OsStr>) -> String {
    let shown = escape(text);
    if !shown.is_empty() && shown.chars().all(|c| c.is_alphanumeric() || "/._-+,:=@%".contains(c)) {
        return shown;
    }
    format!("'{}'", shown.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn keeps_words_and_escapes_the_rest() {
        assert_eq!(escape(OsStr::from_bytes(b"caf\xc3\xa9\x1b[2J\n\xff")), r"café\x1b[2J\x0a\xff");
        assert_eq!(quote("/data/set-1"), "/data/set-1");
        assert_eq!(quote("it's $(x)"), r"'it'\''s $(x)'");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nothing_that_steers_gets_through(bytes in prop::collection::vec(any::<u8>(), 0..2000)) {
            let shown = escape(OsStr::from_bytes(&bytes));
            prop_assert!(!shown.chars().any(steers) && shown.len() <= 4 * MAX_SHOWN + 3);
        }
    }
}

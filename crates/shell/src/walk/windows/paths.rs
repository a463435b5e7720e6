//! Converts Windows paths to the notation of [`crate::split_root`].

use crate::Word;

/// Replaces backslashes with slashes. On Unix, a drive becomes its WSL mount point: `C:\a` is
/// `/mnt/c/a`.
pub(in crate::walk) fn normalize_path(path: &Word) -> Word {
    let path = path.strip_prefix(r"\\?\").unwrap_or_else(|| path.clone());
    let path = path.replace("\\", &Word::literal("/"));
    match *path.as_str().as_bytes() {
        [letter, b':'] | [letter, b':', b'/', ..] if letter.is_ascii_alphabetic() => {
            let letter = char::from(letter).to_ascii_lowercase();
            let root =
                if cfg!(windows) { format!("{letter}:/") } else { format!("/mnt/{letter}/") };
            let length = path.as_str().len();
            Word::join([&Word::literal(root), &path.slice(length.min(3)..length)], "")
        }
        _ => path,
    }
}

/// Splits the normalized `path` into its directory and its last component.
pub(in crate::walk) fn split_file_name(path: &Word) -> (Word, Word) {
    match path.as_str().rfind('/') {
        Some(index) => (path.slice(0..index.max(1)), path.slice(index + 1..path.as_str().len())),
        None => (Word::literal("."), path.clone()),
    }
}

/// Normalizes an argument of an external program if it has the form of a path, not of a regular
/// expression or of text.
pub(super) fn normalize_argument(argument: Word) -> Word {
    let text = argument.as_str();
    let is_absolute = text.starts_with('/') || text.get(1..3) == Some(r":\");
    let is_text = |character: char| character.is_whitespace() || "\"'^$|+(){}=".contains(character);
    if text.contains('\\') && (is_absolute || !text.contains(is_text)) {
        normalize_path(&argument)
    } else {
        argument
    }
}

/// Normalizes the program `name`, which is case-insensitive: `NPM.cmd` is `npm`.
pub(super) fn normalize_program(name: &Word) -> Word {
    let path = normalize_path(name);
    let (directory, file_name) = path.as_str().split_at(path.as_str().rfind('/').unwrap_or(0));
    let file_name = file_name.to_lowercase();
    match file_name.rsplit_once('.') {
        Some((stem, "exe" | "com")) => Word::literal(format!("{directory}{stem}")),
        Some((stem, "cmd" | "bat")) if directory.is_empty() => Word::literal(stem),
        _ if directory.is_empty() && Word::is_known(&file_name) => Word::literal(file_name),
        _ => path,
    }
}

//! Diagnostic logging to standard error, enabled by `--verbose` or `SPINE_LOG`.

use std::io::Write;

use crate::{env, ui};

/// Holds a filter in `env_logger` syntax, such as `debug` or `spine_system::process=debug`.
pub const FILTER_VARIABLE: &str = "SPINE_LOG";

/// Installs the logger if `is_verbose` or [`FILTER_VARIABLE`] is set. Otherwise a log statement
/// costs one comparison, and its arguments are not evaluated.
pub fn init_logging(is_verbose: bool) {
    let default_filter = || is_verbose.then(|| "spine=debug".to_owned());
    let Some(filter) = env::get(FILTER_VARIABLE).or_else(default_filter) else { return };
    let mut builder = env_logger::Builder::new();
    builder.parse_filters(&filter).format(|output, record| {
        let level = record.level().as_str().to_ascii_lowercase();
        let message = ui::redact_output(&record.args().to_string());
        writeln!(output, "{level}: {}", spine_core::text::escape_control_characters(&message))
    });
    builder.init();
}

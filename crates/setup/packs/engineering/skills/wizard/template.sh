#!/usr/bin/env bash
# Guides the user through manual setup. It is safe to interrupt and rerun.
set -euo pipefail

cd "$(git rev-parse --show-toplevel 2>/dev/null || pwd)"
env_file=${ENV_FILE:-.env}
step_count=0

start_step() { printf '\n== %d. %s ==\n' "$((++step_count))" "$1"; }
print_message() { printf '%s\n' "$1"; }
print_url() { printf 'Open %s\n' "$1"; }
exit_with_error() { printf 'error: %s\n' "$1" >&2 && exit 1; }

confirm_action() {
    local reply
    read -r -p "$1 [y/N] " reply
    [[ $reply == [yY]* ]]
}

# read_value NAME PROMPT REGEX [OPTION FOR read]
read_value() {
    local input
    while true; do
        read -r "${@:4}" -p "$2: " input || exit_with_error "input ended before $1 was entered"
        [[ $# -lt 4 ]] || echo
        [[ $input =~ $3 ]] && break
        print_message "Invalid value for $1: it must match $3"
    done
    printf -v "$1" %s "$input"
}

read_secret() { read_value "$1" "$2" "$3" -s; }

check_env_file() {
    [[ ! -L $env_file ]] || exit_with_error "$env_file is a symlink; set ENV_FILE to its target"
    if git rev-parse --git-dir >/dev/null 2>&1 && ! git check-ignore -q "$env_file"; then
        exit_with_error "$env_file is not git-ignored; add it to .gitignore, then rerun this script"
    fi
}

has_env_value() { grep -qsE "^(export )?$1=['\"]?[^'\"[:space:]]" "$env_file"; }

save_env_value() {
    local temp_file
    check_env_file
    [[ ${!1} != *\'* ]] || exit_with_error "$1 contains a single quote; add it to $env_file manually"
    temp_file=$(mktemp "$env_file.XXXXXX")
    [[ ! -e $env_file ]] || awk -v name="$1" '$0 !~ "^(export )?" name "="' "$env_file" >"$temp_file"
    printf "%s='%s'\n" "$1" "${!1}" >>"$temp_file"
    mv "$temp_file" "$env_file"
    print_message "Saved $1 in $env_file."
}

# A failure does not exit the script, because many providers show a key only once.
save_github_secret() {
    until printf %s "${!1}" | gh secret set "$1"; do
        confirm_action "Retry?" || { print_message "$1 is not set in CI. Add it manually." && return; }
    done
}

# The setup steps. Replace this example.

check_env_file

if ! has_env_value MAIL_API_KEY; then
    start_step "Create an API key for sending email"
    print_url "https://example.com/settings/keys"
    print_message "Choose 'New key', and grant only the 'send' scope."
    read_secret MAIL_API_KEY "Paste the key" '^[A-Za-z0-9_-]{20,}$'
    if confirm_action "Also store it as a CI secret?"; then save_github_secret MAIL_API_KEY; fi
    save_env_value MAIL_API_KEY
fi

print_message "Setup is complete."

# Completion for Mezzo's programs. Commands and flags come from --help, so they cannot go stale.
# shellcheck shell=bash

_mezzo_flags() {
    "$@" --help 2>/dev/null | grep -oE '^ +(-., )?--[a-z_]+=?' | sed 's/.*--/--/'
}

# Each line is a command of one or two words.
_mezzo_commands() {
    "$1" --help 2>/dev/null | sed -nE 's/^  ([a-z]+( [a-z]+)?) +[A-Z].*/\1/p'
}

# The values of one field in a list of masterctl's.
_mezzo_values() {
    timeout 2 "$1" "$2" --json 2>/dev/null | sed -nE "s/.*[{,]\"$3\":\"([-[:alnum:]_.]+)\".*/\1/p"
}

_mezzo_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
    if [[ ${COMPREPLY[0]-} == *= ]]; then
        compopt -o nospace 2>/dev/null
    fi
}

_mezzo_daemon() {
    _mezzo_offer "$(_mezzo_flags "$1")"
}

_masterctl() {
    local commands first=${COMP_WORDS[1]} command
    commands=$(_mezzo_commands "$1")
    command=$(grep -xF -e "$first" -e "$first ${COMP_WORDS[2]-}" <<<"$commands")
    if ((COMP_CWORD == 1)); then
        _mezzo_offer "$(cut -d' ' -f1 <<<"$commands")"
    elif ((COMP_CWORD == 2)) && [[ $command != "$first" ]]; then
        _mezzo_offer "$(awk -v first="$first" '$1 == first { print $2 }' <<<"$commands")"
    elif [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
        # shellcheck disable=SC2086 # one or two words
        _mezzo_offer "$(_mezzo_flags "$1" $command)"
    else
        case $command in
        kill | logs | task) _mezzo_offer "$(_mezzo_values "$1" tasks id)" ;;
        why | teardown) _mezzo_offer "$(_mezzo_values "$1" frameworks id)" ;;
        weight | quota*) _mezzo_offer "$(_mezzo_values "$1" roles name)" ;;
        *drain | "agent gone" | *reserve | volume* | blacklist* | maintenance*)
            _mezzo_offer "$(_mezzo_values "$1" agents hostname)" ;;
        esac
    fi
}

complete -o default -F _masterctl masterctl
complete -o default -F _mezzo_daemon mezzo-master mezzo-agent mezzo-local

# shellcheck shell=bash
# The candidates come from allocbpf's own table of options.

_allocbpf() {
    local current=${COMP_WORDS[COMP_CWORD]} words i

    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset $((i + 1))
            return
        fi
    done
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    -p | --pid) words=$("$1" ps 2>/dev/null | awk 'NR > 1 { print $1 }') ;;
    *) words=$("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}") ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _allocbpf allocbpf

# shellcheck shell=bash
# Options come from allocbpf's help, and an option's choices from its refusal of a wrong one.

_allocbpf() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words i
    local asked=("$1")

    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset $((i + 1))
            return
        fi
    done
    case ${COMP_WORDS[1]} in report | diff | ps | doctor) asked+=("${COMP_WORDS[1]}") ;; esac
    case $previous in
    -p | --pid) words=$("$1" ps 2>/dev/null | awk 'NR > 1 { print $1 }') ;;
    -f | --format | --metric | --table | --symbols)
        words=$("${asked[@]}" "$previous" '?' 2>&1 |
            sed -nE 's/.* takes (one of )?(.*)[,;] not .*/\2/; T; s/,| or / /gp')
        ;;
    *)
        if [[ $current == -* ]]; then
            words=$("${asked[@]}" --help | grep -oE -- '--[a-z][a-z-]+' | sort -u)
        elif ((COMP_CWORD == 1)); then
            words='report diff ps doctor'
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$current")
}

complete -o default -F _allocbpf allocbpf

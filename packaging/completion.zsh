#compdef allocbpf
# Options come from allocbpf's help, and an option's choices from its refusal of a wrong one.

local -a asked=($words[1]) commands=(report diff ps doctor)
local launch=${words[(i)--]} previous=$words[CURRENT-1]

if ((launch < CURRENT)); then
    shift launch words
    ((CURRENT -= launch))
    _normal
    return
fi
((${commands[(Ie)$words[2]]})) && asked+=($words[2])
case $previous in
-p | --pid) compadd -- $($words[1] ps 2>/dev/null | awk 'NR > 1 { print $1 }') ;;
-f | --format | --metric | --table | --symbols)
    compadd -- $($asked $previous '?' 2>&1 |
        sed -nE 's/.* takes (one of )?(.*)[,;] not .*/\2/; T; s/,| or / /gp')
    ;;
*)
    if [[ $PREFIX == -* ]]; then
        compadd -- $($asked --help | grep -oE -- '--[a-z][a-z-]+' | sort -u)
    elif ((CURRENT == 2)); then
        compadd -- $commands
    else
        _files
    fi
    ;;
esac

#compdef allocbpf
# The candidates come from allocbpf's own table of options.

local launch=${words[(i)--]}

if ((launch < CURRENT)); then
    shift launch words
    ((CURRENT -= launch))
    _normal
    return
fi
case $words[CURRENT-1] in
-p | --pid) compadd -- $($words[1] ps 2>/dev/null | awk 'NR > 1 { print $1 }') ;;
*) compadd -- $($words[1] __complete "${(@)words[2,CURRENT]}") || _files ;;
esac

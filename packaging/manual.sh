#!/bin/sh
# Prints the man page of the allocbpf that it is given, from that program's own help.
set -eu
allocbpf=$1

# An indented line is an option or an example, up to two spaces, and then what it does.
to_roff() {
    sed 's/-/\\-/g' | awk '
        /^$/ { is_new = 1; next }
        /^\.SH / { print; next }
        /^Usage: |^ +allocbpf .*[][]/ && (is_usage || /^Usage/) {
            print is_new ? ".PP" : ".br"
            sub(/^Usage: +|^ +/, "")
            print; is_usage = 1; is_new = 0; next
        }
        { is_usage = 0 }
        /^          / { sub(/^ +/, ""); print "\\&" $0; next }
        /^ / {
            sub(/^ +/, "")
            if (!match($0, /  +/)) RSTART = length($0) + 1
            print ".TP\n\\fB" substr($0, 1, RSTART - 1) "\\fR"
            if (RSTART <= length($0)) print "\\&" substr($0, RSTART + RLENGTH)
            is_new = 0; next
        }
        { if (is_new) print ".PP"; print "\\&" $0; is_new = 0 }'
}

# Leaves out an option that has been said in the same words, and a heading that then has none.
each_option_once() {
    awk '
        function end_option() {
            if (option != "" && !said[option]++) { printf "%s%s", heading, option; heading = "" }
            option = ""
        }
        /^ +-/ && !/^          / { end_option(); is_list = 1; option = $0 "\n"; next }
        /^ / && option != "" { option = option $0 "\n"; next }
        { end_option() }
        is_list { heading = ""; is_list = 0 }
        { heading = heading $0 "\n" }
        /^$/ { printf "%s", heading; heading = "" }
        END { end_option(); if (!is_list) printf "%s", heading }'
}

cat <<END
.TH ALLOCBPF 1 "" "$("$allocbpf" --version)"
.nh
.ad l
.SH NAME
allocbpf \\- eBPF profiler for .NET and Mono
.SH RECORDING
END
{
    "$allocbpf" --help
    for command in report diff ps doctor; do
        printf '\n.SH %s\n' $command | tr '[:lower:]' '[:upper:]'
        "$allocbpf" $command --help | sed '/^Formats\|^Exit codes/,$d'
    done
} | each_option_once | to_roff
cat <<'END'
.SH ENVIRONMENT
.TP
.B NO_COLOR
One plain line takes the place of the live table.
.TP
.B TMPDIR
Where samples wait for the trace format.
.TP
.B ALLOCBPF_DEBUG
Shows libbpf's messages.
.SH SEE ALSO
.BR mprof\-report (1),
.BR perf (1),
.BR capabilities (7),
and the whole manual in share/doc/allocbpf under the installation's prefix.
END

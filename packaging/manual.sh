#!/bin/sh
# Prints the man page of the allocbpf that it is given, from that program's own help.
set -eu
allocbpf=$1

# An indented line is an option or an example, up to two spaces, and then what it does.
to_roff() {
    sed 's/-/\\-/g' | awk '
        /^$/ { is_new = 1; next }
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

cat <<END
.TH ALLOCBPF 1 "" "$("$allocbpf" --version)"
.nh
.ad l
.SH NAME
allocbpf \\- eBPF profiler for .NET and Mono
.SH RECORDING
END
"$allocbpf" --help | to_roff
for command in report diff ps doctor; do
    echo ".SH $command" | tr '[:lower:]' '[:upper:]'
    # What the commands share is said once.
    if [ $command = report ]; then shared='Limits for CI'; else shared='Filters\|Target\|Report'; fi
    "$allocbpf" "$command" --help | sed "/^\($shared\)/,\$d" | to_roff
done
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
